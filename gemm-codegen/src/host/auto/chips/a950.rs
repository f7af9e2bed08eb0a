//! Ascend 950.

use super::Figures;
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
    holds: false,
    pads: false,
    recipes,
};

fn recipes(Situation { kind, height, is_one_round }: Situation) -> &'static [Recipe] {
    match (kind, height) {
        (Kind::Groups, Flat | Low) => return &[Narrowed(128, 256), Full(128, 256), Full(128, 128), Full(64, 64)],
        (Kind::Groups, Middling | Tall) => return &[Full(256, 128), Narrowed(192, 192), Lowered(128), Lowered(64)],
        (Kind::Ring, Flat | Low) => return &[Narrowed(256, 256), Full(256, 128), Full(64, 64)],
        (Kind::Ring, Middling | Tall) => {
            return &[Narrowed(384, 256), Lowered(256), Lowered(192), Lowered(128), Lowered(64)];
        }
        (Kind::SplitRing, _) => return &[Full(256, 128), Full(192, 192), Full(128, 64)],
        _ => {}
    }
    if is_one_round {
        return match (kind, height) {
            (Kind::Plain, Flat | Low) => &[Narrowed(256, 256), Full(256, 256), Full(256, 128), Full(64, 64)],
            (Kind::Split, Flat | Low) => &[Full(128, 256), Full(128, 64)],
            (Kind::Streamed, Flat | Low) => &[Full(256, 128)],
            (Kind::Plain, Middling | Tall) => {
                &[Narrowed(192, 384), Narrowed(128, 256), Lowered(256), Lowered(128), Lowered(64)]
            }
            (Kind::Split, Middling | Tall) => &[Full(256, 192), Full(128, 128)],
            (Kind::Streamed, Middling | Tall) => &[Full(256, 256), Full(192, 256)],
            _ => &[],
        };
    }
    match (kind, height) {
        (Kind::Plain, Flat | Low) => &[Full(256, 512), Full(256, 256), Narrowed(256, 256), Narrowed(256, 64)],
        (Kind::Paired, Flat | Low) => &[Narrowed(256, 128)],
        (Kind::Pieces | Kind::Streamed, Flat | Low) => &[Full(256, 256)],
        (Kind::Plain, Middling | Tall) => &[Lowered(256), Narrowed(256, 256), Lowered(192), Narrowed(192, 384)],
        (Kind::Paired, Middling | Tall) => &[Full(256, 128)],
        (Kind::Pieces, Middling | Tall) => &[Full(256, 256)],
        (Kind::Streamed, Middling | Tall) => &[Full(256, 256), Narrowed(384, 256)],
        _ => &[],
    }
}
