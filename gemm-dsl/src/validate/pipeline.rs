//! Derives the tiles and depths of the cube pipeline, and checks that it fits the core.

use super::elements::cube_operand;
use super::finish::finish;
use super::footprint::{Feed, MOST_SCALED_ON_CHIP, Overflow, Pipeline, WIDEST_IN_GROUPS};
use super::method::method_of;
use super::scales::MX_BLOCK;
use crate::const_util::{max, min};
use crate::error::Culprit;
use crate::{KernelSpec, LayoutKind, Operand, PolicyKind, SpecError, Tile, Widening};

/// Also answers for an invalid spec, with no panic.
pub(crate) const fn pipeline_of(spec: &KernelSpec) -> Pipeline {
    let (settings, resolved) = (&spec.settings, spec.resolved());
    let (element, support) = cube_operand(spec);
    let (a_layout, b_layout, swapped) = match spec.arguments() {
        [a, b, c, ..] => (a.layout(), b.layout(), c.layout().is_transposed()),
        _ => (LayoutKind::RowMajor, LayoutKind::RowMajor, false),
    };
    let method = method_of(spec);
    // No block of `c` that has a scale spans two tiles.
    let block = or!(spec.result_block(), 0).saturating_mul(1 + resolved.interleaved() as u32);
    let unit = Tile::new(
        if a_layout.is_transposed() { support.transposed_unit } else { support.unit.m },
        max(
            if b_layout.is_transposed() { support.unit.n } else { support.transposed_unit },
            min(block, WIDEST_IN_GROUPS),
        ),
        if method.is_mx { 2 * MX_BLOCK } else { support.unit.k },
    );
    let on_cube = finish(spec).on_cube();
    let untiled = Pipeline {
        capacities: spec.arch().capacities(),
        element,
        l1: unit,
        l0: unit,
        unit,
        padded_to: if support.pads_to_squares { [unit.m, unit.n] } else { [support.unit.m, support.unit.n] },
        a: Feed { stages: resolved.a_stages(), depth: unit.k },
        b: Feed { stages: resolved.b_stages(), depth: unit.k },
        l0_stages: resolved.l0_stages(),
        l0c_stages: resolved.l0c_stages(),
        unit_flag: resolved.unit_flag(),
        swapped,
        pushed: matches!(method.widening, Widening::Ring) && spec.arch().capacities().has_direct_paths,
        is_mx: method.is_mx,
        scales_on_chip: method.scales_on_chip(),
        table_bias: on_cube.table_bias.is_some(),
        row_bias: false,
        scales: on_cube.scales.is_some(),
    };
    let ([default_m, default_n], default_k) =
        (spec.arch().description().default_tile, spec.arch().full_rate_depth(element));
    let l1 = match (settings.l1, settings.l0) {
        (Some(l1), _) => l1,
        (None, Some(l0)) => Tile { k: max(untiled.shrunk(Tile { k: default_k, ..l0 }).k, l0.k), ..l0 },
        (None, None) => untiled.shrunk(Tile::new(default_m, default_n, default_k)),
    };
    let mut pipeline = untiled.retiled(l1);
    pipeline.l0 = or!(settings.l0, pipeline.l0);
    pipeline.a.depth = or!(settings.a_depth, l1.k);
    pipeline.b.depth = or!(settings.b_depth, l1.k);
    pipeline.row_bias = on_cube.row_bias.is_some() && Pipeline { row_bias: true, ..pipeline }.l1_overflow().is_none();
    // A resident operand takes what is left of L1.
    let spare = pipeline.capacities.l1.saturating_sub(pipeline.l1_bytes());
    let footprint = pipeline.footprint();
    match settings.resident {
        Some(Operand::A) if settings.a_depth.is_none() => pipeline.a.depth *= 1 + times(spare, footprint.l1_a),
        Some(Operand::B) if settings.b_depth.is_none() => pipeline.b.depth *= 1 + times(spare, footprint.l1_b),
        _ => {}
    }
    pipeline
}

const fn times(spare: u64, stage: u64) -> u32 {
    or!(spare.checked_div(stage), 0) as u32
}

pub(super) const fn check(spec: &KernelSpec, pipeline: &Pipeline) -> Result<(), SpecError> {
    attempt!(check_stages(spec, pipeline));
    attempt!(check_alignment(spec, pipeline));
    attempt!(check_capacity(spec, pipeline));
    let (l1, l0) = (pipeline.l1, pipeline.l0);
    if l0.m > l1.m || l0.n > l1.n || l0.k > l1.k {
        refuse!(Setting "l0", "the L0 tile #x#x# is larger than the L1 tile #x#x#"; l0.m, l0.n, l0.k, l1.m, l1.n, l1.k);
    }
    if method_of(spec).has_ones && l1.n < 2 * pipeline.unit.n {
        refuse!(Setting spec.settings.first_written(&["l1", "l0"]), "zero points take # of a tile's columns, so its n must be # or more";
            pipeline.unit.n, 2 * pipeline.unit.n);
    }
    if method_of(spec).group.is_some() && l1.n > WIDEST_IN_GROUPS {
        refuse!(Setting spec.settings.first_written(&["l1", "l0"]), "vector cores scale the groups of a tile of at most # columns"; WIDEST_IN_GROUPS);
    }
    if !pipeline.suits_scaling() {
        let error = SpecError::new(
            Culprit::Setting(spec.settings.first_written(&["l1", "l0"])),
            "vector cores scale each group's sums in UB, which takes a tile of at most # rows and # elements, multiplied whole",
            &[],
            &[pipeline.tallest() as u64, MOST_SCALED_ON_CHIP as u64],
        );
        return Err(suggest(error, pipeline.shrunk(l1)));
    }
    let max_mmad = pipeline.capacities.max_mmad;
    if l0.k > max_mmad {
        refuse!(Setting "l0", "the L0 tile's k is #; one cube instruction takes at most #"; l0.k, max_mmad);
    }
    if spec.policy().has_run_time_tiles() && !pipeline.suits_run_time_tiles() {
        refuse!(Setting "l1", "the small policy multiplies its whole tile at once, and L0 holds only #x# of it"; l0.m, l0.n);
    }
    Ok(())
}

const fn check_stages(spec: &KernelSpec, pipeline: &Pipeline) -> Result<(), SpecError> {
    let settings = &spec.settings;
    let (a, b, ids) = (pipeline.a, pipeline.b, pipeline.capacities.event_ids);
    let limits: &[(&str, Option<u32>, u32)] = &[
        ("stages", settings.stages, ids),
        ("a_stages", settings.a_stages, ids),
        ("b_stages", settings.b_stages, ids),
        ("l0_stages", settings.l0_stages, 4),
        ("l0c_stages", settings.l0c_stages, 4),
    ];
    for_each!((key, stages, most) in limits => {
        if let Some(stages) = *stages && (stages == 0 || stages > *most) {
            refuse!(Setting key, "$ is #; it must be from 1 to #", key; stages, *most);
        }
    });
    if (a.stages != b.stages || a.depth != b.depth) && a.stages + b.stages > ids {
        let key = settings.first_written(&["a_stages", "b_stages", "stages"]);
        refuse!(Setting key, "`a` and `b` load apart, so their # and # stages need # event ids; $ has #", spec.arch().name();
            a.stages, b.stages, a.stages + b.stages, ids);
    }
    match settings.resident {
        Some(Operand::A) if a.stages != 1 => refuse!(Setting "a_stages", "a resident operand has one stage"),
        Some(Operand::B) if b.stages != 1 => refuse!(Setting "b_stages", "a resident operand has one stage"),
        _ => {}
    }
    if pipeline.unit_flag {
        let (element, support) = cube_operand(spec);
        if support.pads_to_squares {
            refuse!(Setting "unit_flag", "$ kernels cannot use the unit flag: their tiles round up to #, which would leave flags set",
                element.name(); support.transposed_unit);
        }
        if pipeline.l0c_stages > 1 || matches!(spec.policy(), PolicyKind::Small) {
            refuse!(Setting "unit_flag", "the unit flag goes with neither a second accumulator nor the small policy");
        }
    }
    Ok(())
}

const fn check_alignment(spec: &KernelSpec, pipeline: &Pipeline) -> Result<(), SpecError> {
    const fn rounded(size: u32, unit: u32) -> u32 {
        max(size / unit, 1) * unit
    }
    let (settings, unit) = (&spec.settings, pipeline.unit);
    for_each!((key, tile) in &[("l1", settings.l1), ("l0", settings.l0)] as &[(&str, Option<Tile>)] => {
        if let Some(tile) = *tile && !pipeline.is_aligned(tile) {
            refuse!(Setting key, "$ is #x#x#, but with these $ layouts m, n and k must be positive multiples of #, # and #; try #x#x#",
                key, pipeline.element.name(); tile.m, tile.n, tile.k, unit.m, unit.n, unit.k,
                rounded(tile.m, unit.m), rounded(tile.n, unit.n), rounded(tile.k, unit.k));
        }
    });
    for_each!((key, depth) in &[("a_depth", pipeline.a.depth), ("b_depth", pipeline.b.depth)] as &[(&str, u32)] => {
        if *depth == 0 || !depth.is_multiple_of(pipeline.l1.k) {
            refuse!(Setting key, "$ is #; it must be a positive multiple of the L1 tile's k, #", key; *depth, pipeline.l1.k);
        }
    });
    Ok(())
}

const fn check_capacity(spec: &KernelSpec, pipeline: &Pipeline) -> Result<(), SpecError> {
    let settings = &spec.settings;
    let l1_that_fits = pipeline.shrunk(pipeline.l1);
    let l0_that_fits = pipeline.l0_for(Tile { k: min(l1_that_fits.k, pipeline.l0.k), ..l1_that_fits });
    // With no `l1`, the L0 tile has set it.
    let (sizing_key, sizing_tile) =
        if settings.l1.is_some() || settings.l0.is_none() { ("l1", l1_that_fits) } else { ("l0", l0_that_fits) };
    if let Some(overflow) = pipeline.l1_overflow() {
        if pipeline.retiled(pipeline.l1).l1_overflow().is_none() {
            let key = settings.first_written(&["a_depth", "b_depth"]);
            let error = too_large(spec, key, &overflow);
            return Err(error.and(". With both depths at # it fits", &[], &[pipeline.l1.k as u64]));
        }
        return Err(suggest(too_large(spec, sizing_key, &overflow), sizing_tile));
    }
    if let Some(overflow) = pipeline.l0_overflow() {
        return Err(suggest(too_large(spec, "l0", &overflow), pipeline.l0_for(pipeline.shrunk(pipeline.l0))));
    }
    if let Some(overflow) = pipeline.l0c_overflow() {
        // An L0 tile that does not divide the L1 tile wastes room, and may alone be at fault.
        let l1_fits = pipeline.retiled(pipeline.l1).l0c_overflow().is_none();
        let (key, tile) = if l1_fits { ("l0", l0_that_fits) } else { (sizing_key, sizing_tile) };
        return Err(suggest(too_large(spec, key, &overflow), tile));
    }
    Ok(())
}

const fn too_large(spec: &KernelSpec, key: &str, overflow: &Overflow) -> SpecError {
    let (stages, need) = if overflow.stages == 1 { ("stage", "needs") } else { ("stages", "need") };
    SpecError::new(
        Culprit::Setting(key),
        "# $ of $ $ # bytes; $ has #",
        &[stages, overflow.buffer, need, spec.arch().name()],
        &[overflow.stages as u64, overflow.needed, overflow.available],
    )
}

const fn suggest(error: SpecError, tile: Tile) -> SpecError {
    error.and(". A tile of #x#x# fits", &[], &[tile.m as u64, tile.n as u64, tile.k as u64])
}
