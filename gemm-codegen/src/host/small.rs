//! Chooses the tile of the small policy, in which every core has at most one.
//!
//! `templates/project/small.cpp` makes the same choice for the C interface.

use gemm_dsl::Tile;
use gemm_dsl::internal::Pipeline;

use super::ShapeError;
use super::plan::{Choice, checked_tile};
use super::shapes::Size;
use crate::blueprint::Blueprint;

/// Spreading a problem any thinner than this saves less than a core costs to start.
pub(crate) const LEAST_SIDE: u64 = 32;

pub(super) fn choose(kernel: &Blueprint, size: &Size, cores: u32, given: Option<Tile>) -> Result<Choice, ShapeError> {
    let pipeline = &kernel.pipeline;
    let (m, n) = (size.m.max(1), size.n.max(1));
    let problems = if size.count == 1 { String::new() } else { format!("{} problems of ", size.count) };
    let tiles_of = |tile: Tile| (m.div_ceil(tile.m().into()) * n.div_ceil(tile.n().into())).saturating_mul(size.count);
    let tile = match given {
        _ if size.m == 0 || size.n == 0 || size.count == 0 => pipeline.unit,
        Some(tile) if tiles_of(checked_tile(pipeline, tile)?) > cores.into() => reject!(
            "the small policy gives each core one tile, but {problems}{m}x{n} is {} tiles of {tile} on {cores} cores",
            tiles_of(tile)
        ),
        Some(tile) => tile,
        None => match squarest(pipeline, m, n, u64::from(cores) / size.count) {
            Some(tile) => deepened(pipeline, tile, size.k),
            None => reject!(
                "the small policy gives each core one tile, and {problems}{m}x{n} does not fit {cores} of them; \
                 use the pingpong or auto policy"
            ),
        },
    };
    Ok(Choice::fixed(&pipeline.retiled(tile), 1))
}

/// Of the ways to cut m x n into at most `tiles` tiles that fit, the one that loads least for each step of k.
fn squarest(pipeline: &Pipeline, m: u64, n: u64, tiles: u64) -> Option<Tile> {
    let side = |length: u64, cuts: u64, unit: u32| {
        u32::try_from(length.div_ceil(cuts).max(length.min(LEAST_SIDE)).next_multiple_of(unit.into())).ok()
    };
    let unit = pipeline.unit;
    let mut best: Option<Tile> = None;
    for down in 1..=tiles.min(m.div_ceil(LEAST_SIDE)) {
        let tile = Tile::new(side(m, down, unit.m())?, side(n, tiles / down, unit.n())?, unit.k());
        let load = |tile: Tile| u64::from(tile.m()) + u64::from(tile.n());
        if best.is_none_or(|best| load(tile) < load(best)) && pipeline.retiled(tile).suits_run_time_tiles() {
            best = Some(tile);
        }
    }
    best
}

/// With one stage nothing overlaps, so the fewer loads the better: all of k, or as much as L1 holds.
fn deepened(pipeline: &Pipeline, tile: Tile, k: u64) -> Tile {
    let unit = u64::from(pipeline.unit.k());
    let room = pipeline.capacities.l1 - pipeline.footprint().l1_bias;
    let deepest = room / (u64::from(tile.m() + tile.n()) * pipeline.element.size() as u64) / unit * unit;
    Tile::new(tile.m(), tile.n(), k.max(1).next_multiple_of(unit).min(deepest) as u32)
}
