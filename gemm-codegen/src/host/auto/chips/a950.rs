//! Ascend 950.

use super::Figures;
use crate::design::Side;
use crate::host::auto::recipes::Height::{Flat, Low, Middling, Tall};
use crate::host::auto::recipes::Recipe::{self, Full, Lowered, Narrowed};
use crate::host::auto::recipes::{Kind, Situation};
use crate::host::auto::requests::Requests;
use crate::host::auto::rule::Rule;

pub(super) static FIGURES: Figures = Figures {
    rule: include!("a950_rule.rs"),
    requests: Requests::Sectors,
    l0b_rate: 256.0,
    store_rate: 80.0,
    f32_slowdown: 16.0,
    full_tile: [256, 256],
    shuffles: false,
    pads: false,
    recipes,
};

fn recipes(Situation { kind, height, is_one_round }: Situation) -> &'static [Recipe] {
    let _ = (Flat, Low, Middling, Tall, Side::A, height);
    match (kind, is_one_round) {
        (Kind::Plain, true) => &[Narrowed(256, 256), Narrowed(128, 128), Full(64, 64)],
        (Kind::Plain, false) => &[Full(256, 256), Narrowed(256, 512), Lowered(256)],
        (Kind::Ring | Kind::Groups, _) => &[Narrowed(512, 256), Narrowed(256, 128)],
        (Kind::Split | Kind::SplitRing, true) => &[Full(128, 128)],
        (Kind::Holding(_), true) | (Kind::Split | Kind::SplitRing, false) => &[],
        _ => &[Full(256, 256)],
    }
}
