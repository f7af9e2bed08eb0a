//! Which tiles a launch weighs on each kernel. Weighing one takes about a sixth of a microsecond, so they are few.

use self::Recipe::{Full, Lowered, Narrowed};
use super::work::Work;
use crate::design::{KernelDesign, Scheduler, Side};

/// A way to cut `c`. The numbers are the most rows and columns of a tile.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Recipe {
    /// Even rows, and a power of two of columns.
    Full(u32, u32),
    /// Even rows, and the fewest columns that add no round of tiles.
    Narrowed(u32, u32),
    /// These columns, and the fewest rows that add no round.
    Lowered(u32),
}

/// What sets one of the policy's kernels apart.
enum Kind {
    Plain,
    Paired,
    Padded,
    Pieces,
    Holding(Side),
    Split,
    Streamed,
}

/// The rows of a product, by which the lists go.
enum Height {
    Flat,
    Low,
    Middling,
    Tall,
}

/// Each list was grown by the recipe that saved most time on the layers that the rule is fitted to.
pub(super) fn of(kernel: &KernelDesign, work: &Work) -> &'static [Recipe] {
    use Height::{Flat, Low, Middling, Tall};
    let kind = match (kernel.scheduler, kernel.resident()) {
        (Scheduler::SplitK, _) if kernel.has_ring() => return &[Full(128, 128), Full(128, 64)],
        _ if kernel.has_ring() => return &[Full(128, 256), Full(256, 128), Full(256, 64), Narrowed(256, 128)],
        _ if kernel.scales_groups() => return &[Full(128, 256), Full(128, 128), Full(64, 512), Narrowed(128, 128)],
        (_, Some(side)) => Kind::Holding(side),
        (Scheduler::SplitK, _) => Kind::Split,
        (Scheduler::StreamK, _) => Kind::Streamed,
        _ if kernel.spec.settings().padding.is_some() => Kind::Padded,
        _ if kernel.pipeline.l0c_stages > 1 => Kind::Paired,
        (Scheduler::Aswt, _) => Kind::Pieces,
        _ => Kind::Plain,
    };
    let height = match work.m {
        ..=32 => Flat,
        33..=128 => Low,
        129..=512 => Middling,
        _ => Tall,
    };
    let full_tiles = work.m.div_ceil(128).saturating_mul(work.problems).saturating_mul(work.n.div_ceil(256));
    if full_tiles <= work.cores {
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
