//! Chooses the tile of the small policy, in which every core has at most one.

use gemm_dsl::Tile;
use gemm_dsl::internal::{Number, Pipeline};

use super::{Checked, Machine, Sizes, Tiling};

/// Spreading a problem any thinner than this saves less than a core costs to start.
const LEAST_SIDE: u64 = 32;

const ONE_TILE: &str = "the small policy gives each core one tile";
const WAY_OUT: &str = "use the pingpong or auto policy";

/// What the validator's rules come to for a tile that is multiplied whole.
struct Room {
    unit: [u64; 3],
    /// Of m and of n.
    longest: [u64; 2],
    /// Elements in L1, in one stage of L0A or L0B, and in one of L0C.
    l1: u64,
    l0: u64,
    l0c: u64,
    /// What each row and each column takes of L1 besides its elements of k.
    beside: [u64; 2],
    deepest_step: u64,
}

impl Room {
    fn new(pipeline: &Pipeline) -> Self {
        let (sizes, format) = (pipeline.capacities, pipeline.element.format());
        let sums = format.accumulator.expect("the cube multiplies it").format();
        let unit = [pipeline.unit.m(), pipeline.unit.n(), pipeline.unit.k()].map(u64::from);
        let l0 = format.elements_in(sizes.l0 / u64::from(pipeline.l0_stages));
        let longest = [(unit[0], pipeline.swapped), (unit[1], !pipeline.swapped)].map(|(least, goes_to_l0b)| {
            let in_l0 = (l0 / unit[2]).max(least);
            if pipeline.table_bias && goes_to_l0b { in_l0.min(sums.elements_in(sizes.bias_table)) } else { in_l0 }
        });
        let (fixed, per_lane) = pipeline.l1_beside_operands(1);
        let (l1, per_lane) = (format.elements_in(sizes.l1 - fixed), format.elements_in(per_lane));
        let beside = if pipeline.swapped { [per_lane, 0] } else { [0, per_lane] };
        let l0c = sums.elements_in(sizes.l0c / u64::from(pipeline.l0c_stages));
        Self { unit, longest, l1, beside, l0, l0c, deepest_step: sizes.max_mmad.into() }
    }

    fn fits<N: Number>(&self, m: N, n: N) -> N::Truth {
        let in_l0 = m.at_most(self.longest[0]) & n.at_most(self.longest[1]);
        in_l0 & (m * n).at_most(self.l0c) & ((m + n) * self.unit[2] + self.beside(m, n)).at_most(self.l1)
    }

    fn beside<N: Number>(&self, m: N, n: N) -> N {
        m * self.beside[0] + n * self.beside[1]
    }
}

/// `given` has passed the validator's rules.
pub(crate) fn tiling<M: Machine>(
    machine: &mut M,
    pipeline: &Pipeline,
    sizes: &Sizes<M::Number>,
    cores: M::Number,
    given: Option<Tile>,
) -> Checked<Tiling<M::Number>> {
    let Some(tile) = given else { return choose(machine, &Room::new(pipeline), sizes, cores) };
    let (Sizes { m, n, count, .. }, tiling) = (*sizes, Tiling::of(&pipeline.retiled(tile), 1).numbers::<M::Number>());
    let tiles = machine.define("tiles", m.div_ceil(tiling.m) * n.div_ceil(tiling.n) * count);
    require!(machine, tiles.at_most(cores), [tiles, cores]
        "{ONE_TILE}, but this is {tiles} tiles of {tile} on {cores} cores");
    Ok(tiling)
}

/// Of the ways to cut m x n into tiles that fit, takes the one that loads least for each step of k.
fn choose<N: Number, M: Machine<Number = N>>(
    machine: &mut M,
    room: &Room,
    sizes: &Sizes<N>,
    cores: N,
) -> Checked<Tiling<N>> {
    let (Sizes { m, n, k, count, .. }, [unit_m, unit_n, unit_k]) = (*sizes, room.unit);
    let side = |length: N, cuts: N, unit: u64| length.div_ceil(cuts).max(length.min(LEAST_SIDE)).round_up(unit);
    let tiles = machine.define("tilesEach", cores / count.max(1));
    let [mut best_m, mut best_n] = ["bestM", "bestN"].map(|name| machine.variable(name, 0));
    machine.each("cuts", tiles.min(m.div_ceil(LEAST_SIDE)), |machine, cuts| {
        let rows = machine.define("rows", side(m, cuts + 1, unit_m));
        let columns = machine.define("columns", side(n, tiles / (cuts + 1), unit_n));
        let loads_less = best_m.equals(0) | (rows + columns).below(best_m + best_n);
        let is_better = machine.define("isBetter", N::select(room.fits(rows, columns) & loads_less, 1, 0)).equals(1);
        for (best, size) in [(&mut best_m, rows), (&mut best_n, columns)] {
            machine.assign(best, N::select(is_better, size, *best));
        }
        Ok(())
    })?;
    let (is_found, is_single) = (best_m.above(0) | (m * n * count).equals(0), count.equals(1));
    require!(machine, is_found | !is_single, [m, n, cores] "{ONE_TILE}, and {m}x{n} does not fit {cores} of them; {WAY_OUT}");
    require!(machine, is_found | is_single, [count, m, n, cores]
        "{ONE_TILE}, and {count} problems of {m}x{n} do not fit {cores} of them; {WAY_OUT}");
    let (m, n) = (machine.define("tileM", best_m.max(unit_m)), machine.define("tileN", best_n.max(unit_n)));

    // With one stage nothing overlaps, so the fewer loads the better: all of k, or as much as L1 holds.
    let l1 = N::from(room.l1) - room.beside(m, n);
    let k = machine.define("tileK", k.max(1).round_up(unit_k).min(l1 / (m + n) / unit_k * unit_k));
    let deepest = machine.define("deepest", (N::from(room.l0) / m.max(n)).min(room.deepest_step));
    let mut power = machine.variable("powerOfTwo", unit_k);
    machine.each("doubling", u64::from((room.deepest_step / unit_k).ilog2()).into(), |machine, _| {
        let doubled = N::select((power * 2).at_most(deepest), power * 2, power);
        machine.assign(&mut power, doubled);
        Ok(())
    })?;
    Ok(Tiling {
        m,
        n,
        k,
        step: N::select(k.at_most(deepest), k, power),
        depths: [k; 2],
        stages: [1.into(); 2],
        splits: 1.into(),
    })
}

#[cfg(test)]
mod tests {
    use gemm_dsl::KernelSpec;
    use gemm_dsl::internal::Saturating;

    use super::*;
    use crate::host::machine::Evaluator;

    #[test]
    fn its_limits_and_its_step_are_the_validators() {
        let bias = "bias = { type = 'f32', per = 'column' }";
        for text in [
            "args = { a = 'f16', b = 'f16', c = 'f16' }".to_owned(),
            "args = { a = 'f32', b = 'f32', c = 'f32' }".to_owned(),
            "args = { a = { type = 'i8', layout = 'column-major' }, b = 'i8', c = 'i32' }".to_owned(),
            format!("epilogue = 'acc + bias'\nargs = {{ a = 'f16', b = 'f16', c = 'f16', {bias} }}"),
            format!("epilogue = 'acc + bias'\nargs = {{ a = 'f16', b = 'f16', c = 'f16', {bias} }}")
                .replace("'f16'", "'bf16'")
                .replace("f32", "bf16"),
        ] {
            let pipeline =
                KernelSpec::from_toml(&format!("policy = 'small'\n{text}")).unwrap().design().unwrap().pipeline;
            let room = Room::new(&pipeline);
            for (m, n) in (1..=40).flat_map(|m| (1..=40).map(move |n| (32 * m, 32 * n))) {
                let suits = pipeline.retiled(Tile::new(m, n, pipeline.unit.k())).suits_run_time_tiles();
                let [m, n, k, count, pairs] = [m.into(), n.into(), 3 * u64::from(m + n), 1, 0].map(Saturating);
                assert_eq!(room.fits(m, n), suits, "{m}x{n} of {text}");
                let sizes = Sizes { m, n, k, count, pairs, all_columns: n };
                let Ok(chosen) = choose(&mut Evaluator(&[]), &room, &sizes, 1.into()) else { continue };
                let retiled = pipeline.retiled(Tile::new(chosen.m.0 as u32, chosen.n.0 as u32, chosen.k.0 as u32));
                assert!(
                    retiled.suits_run_time_tiles() && chosen.step.0 == retiled.l0.k().into(),
                    "{chosen:?} of {text}"
                );
            }
        }
    }
}
