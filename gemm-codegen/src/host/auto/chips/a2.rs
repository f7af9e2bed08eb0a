//! Atlas A2.

use super::Figures;
use crate::design::Side;
use crate::host::auto::recipes::Height::{Flat, Low, Middling, Tall};
use crate::host::auto::recipes::Recipe::{self, Full, Lowered, Narrowed};
use crate::host::auto::recipes::{Kind, Situation};
use crate::host::auto::requests::Requests;
use crate::host::auto::rule::Rule;

pub(super) static FIGURES: Figures = Figures {
    rule: include!("a2_rule.rs"),
    requests: Requests::ByAlignment,
    l0b_rate: 128.0,
    store_rate: 68.0,
    f32_slowdown: 4.0,
    full_tile: [128, 256],
    shuffles: true,
    holds: true,
    pads: true,
    recipes,
};

/// Each list for plain operands was grown by the recipe that saved most time on the layers that the rule is fitted to.
fn recipes(Situation { kind, height, is_one_round }: Situation) -> &'static [Recipe] {
    match kind {
        Kind::SplitRing => return &[Full(128, 128), Full(128, 64)],
        Kind::Ring => return &[Full(128, 256), Full(256, 128), Full(256, 64), Narrowed(256, 128)],
        Kind::Groups => return &[Full(128, 256), Full(128, 128), Full(64, 512), Narrowed(128, 128)],
        _ => {}
    }
    if is_one_round {
        return match (kind, height) {
            (Kind::Plain, Flat) => &[
                Full(128, 256),
                Full(128, 128),
                Narrowed(128, 512),
                Narrowed(128, 128),
                Full(128, 64),
                Narrowed(128, 32),
            ],
            (Kind::Split, Flat) => &[Full(128, 512)],
            (Kind::Streamed, Flat) => &[Full(128, 64)],
            (Kind::Plain, Low) => &[Full(128, 256), Narrowed(128, 256), Full(128, 128), Lowered(64)],
            (Kind::Holding(Side::A), Low) => &[Narrowed(48, 512)],
            (Kind::Split | Kind::Streamed, Low) | (Kind::Padded, Middling | Tall) => &[Full(128, 128)],
            (Kind::Plain, _) => {
                &[Full(128, 256), Narrowed(256, 512), Narrowed(96, 512), Full(128, 128), Lowered(128), Lowered(64)]
            }
            (Kind::Streamed, _) => &[Full(128, 256), Full(256, 512)],
            _ => &[],
        };
    }
    match (kind, height) {
        (Kind::Plain, Flat) => &[Narrowed(128, 512), Narrowed(128, 256), Narrowed(128, 128), Full(128, 64)],
        (Kind::Paired, Flat) => &[Full(128, 192)],
        (Kind::Pieces, Flat) => &[Full(128, 512)],
        (Kind::Holding(Side::A), Flat) => &[Full(128, 512), Narrowed(128, 32)],
        (Kind::Streamed, Flat) => &[Full(128, 64)],
        (Kind::Plain, Low) => &[Full(128, 256), Full(128, 512)],
        (Kind::Paired, Low) => &[Narrowed(128, 512), Narrowed(64, 512)],
        (Kind::Padded, Low) => &[Full(128, 128)],
        (Kind::Pieces, Low) => &[Full(128, 256), Narrowed(128, 512), Lowered(128)],
        (Kind::Streamed, Low) => &[Full(128, 512)],
        (Kind::Plain, Middling) => &[Full(128, 256), Narrowed(256, 512)],
        (Kind::Paired, Middling) => &[Narrowed(128, 256)],
        (Kind::Padded, Middling) => &[Full(256, 512), Narrowed(128, 512)],
        (Kind::Pieces, Middling) => &[Full(256, 512)],
        (Kind::Holding(Side::A), Middling) => &[Full(256, 512), Lowered(128)],
        (Kind::Streamed, Middling) => &[Full(256, 512), Narrowed(192, 512), Narrowed(192, 160)],
        (Kind::Plain, Tall) => &[Lowered(256), Lowered(128)],
        (Kind::Paired | Kind::Holding(Side::A), Tall) => &[Lowered(128)],
        (Kind::Padded, Tall) => &[Full(256, 512), Lowered(256)],
        (Kind::Pieces, Tall) => &[Narrowed(128, 512)],
        (Kind::Holding(Side::B), Tall) => &[Full(128, 128)],
        (Kind::Streamed, Tall) => &[Full(128, 256), Full(256, 512)],
        _ => &[],
    }
}
