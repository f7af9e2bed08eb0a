//! Whatever validates must run clean. Each sweep draws a few kernels with some features, and many problems for each.

use fastrand::Rng;
use gemm_dsl::{KernelSpec, PolicyKind};
use gemm_runtime::check::{Case, Fill};
use gemm_runtime::{ErrorKind, LaunchOptions};

use crate::Rig;
use crate::draw::{self, *};
use crate::draw_floats::*;
use crate::draw_weights::*;

const PROBLEMS: usize = 10;

fn sweep(name: &str, kernels: u64, features: &[Feature]) {
    let first_seed = name.bytes().fold(0_u64, |seed, byte| seed.wrapping_mul(131).wrapping_add(byte.into()));
    let failures = (0..kernels * crate::widening()).filter_map(|index| {
        let mut rng = Rng::with_seed(first_seed.wrapping_add(index));
        let specs =
            std::iter::repeat_with(|| features.iter().fold(matrices(&mut rng), |spec, add| add(spec, &mut rng)));
        let spec = specs.take(10_000).find(|spec| spec.validate().is_ok()).expect("some such kernel is valid");
        exercise(&spec, &mut rng).err().map(|failure| format!("--- kernel {index}: {failure}\n{}", spec.to_toml()))
    });
    let failures: Vec<_> = failures.collect();
    assert!(failures.is_empty(), "{} kernels failed\n{}", failures.len(), failures.join("\n"));
}

fn exercise(spec: &KernelSpec, rng: &mut Rng) -> Result<(), String> {
    let rig = Rig::load(spec).map_err(|error| error.to_string())?;
    let is_small = spec.policy() == PolicyKind::Small;
    let (mut compared, mut undefined) = (0, 0);
    for fill in [Fill::WholeNumbers, Fill::Random].into_iter().cycle().take(PROBLEMS) {
        let problem = draw::problem(spec, rng);
        let blocks = pick(rng, &[None, None, Some(1), Some(2), Some(3), Some(7), Some(20)]).filter(|_| !is_small);
        let case = Case::new(spec, &problem, fill, rng.u64(..)).map_err(|error| format!("{problem}: {error}"))?;
        match case.check(&rig.stream, &rig.kernel, LaunchOptions::new().blocks(blocks)) {
            Ok(accuracy) => (compared, undefined) = (compared + accuracy.compared(), undefined + accuracy.undefined()),
            // Only this policy may find a problem too large.
            Err(error) if is_small && error.kind() == ErrorKind::Input && error.to_string().contains("small") => {}
            Err(error) => return Err(format!("{problem}, blocks {blocks:?}: {error}")),
        }
    }
    if compared > 100 * undefined {
        Ok(())
    } else {
        Err(format!("{compared} elements were judged, and {undefined} not"))
    }
}

macro_rules! sweeps {
    ($($name:ident: $kernels:literal x [$($feature:ident),*];)*) => {$(
        #[test]
        fn $name() {
            sweep(stringify!($name), $kernels, &[$($feature),*]);
        }
    )*};
}

sweeps! {
    default_tiles: 4 x [];
    tiles_stages_and_swizzles: 10 x [tiles, stages, swizzle];
    aswt_swizzle: 2 x [tiles, aswt];
    fractal_weights: 4 x [fractal, tiles];
    bias_and_relu: 4 x [bias, tiles];
    batches: 3 x [batched, bias, tiles];
    padded: 4 x [padding, tiles];
    run_time_tiles: 3 x [small];
    auto_policy: 2 x [auto];

    groups_of_rows: 4 x [split_m, bias, tiles];
    groups_of_depth: 3 x [groups_along_k, tiles];
    lists_of_rows: 3 x [split_m, some_lists, tiles, bypass_l2];
    lists_of_depth: 2 x [groups_along_k, some_lists, tiles];
    independent_products: 2 x [independent, tiles];

    random_epilogues: 10 x [epilogue, tiles];
    integer_epilogues: 2 x [integer_epilogue, tiles];
    sums_of_integers: 3 x [integer_sums, tiles];
    grouped_epilogues: 3 x [split_m, epilogue, tiles];
    quantised_weights_and_activations: 3 x [w8a8, tiles];
    quantised_weights: 3 x [w8a16, tiles];
    biases_as_rows: 4 x [row_bias, tiles];
    scales_in_fixpipe: 4 x [fixpipe_scales, tiles];
    gating: 2 x [gated, tiles];
    requantisation: 2 x [requantised, tiles];
    expert_layers: 2 x [split_m, w8a8, fractal, gated, requantised];
    interleaved_gating: 3 x [epilogue, interleaved, tiles];
    gating_two_weights: 3 x [two_weights, tiles];
    row_reductions: 4 x [epilogue, reductions, tiles];
    gated_reductions_and_outputs: 3 x [gated, reductions, outputs, tiles];
    further_outputs: 3 x [epilogue, outputs, tiles];
    prologues: 4 x [prologue, outputs, tiles];
    quantising_prologues: 3 x [w8a8, prologue, tiles, preload, depths];
    grouped_prologues: 2 x [split_m, prologue, tiles, preload];
    own_swizzles: 2 x [tiles, own_swizzle];

    low_bit_rings: 8 x [narrow_weights, tiles];
    low_bit_packed: 3 x [split_m, narrow_weights, fractal, tiles];
    low_bit_widened: 3 x [batched, narrow_weights, widened, tiles];
    low_bit_integers: 8 x [integer_weights, wide_tiles];
    low_bit_quantising: 3 x [split_m, integer_weights, fractal, prologue, wide_tiles, preload];
    low_bit_digits: 5 x [in_digits, wide_tiles];
    low_bit_gating: 2 x [narrow_weights, two_weights, prologue, tiles];
    low_bit_auto: 1 x [in_digits, auto];

    preloading: 4 x [tiles, preload, stages, shuffle_k];
    preloading_across_groups: 2 x [split_m, tiles, preload];
    separate_depths: 3 x [tiles, depths];
    resident_operands: 3 x [tiles, resident];
    split_along_k: 3 x [tiles, split_k];
    streamed_along_k: 3 x [tiles, stream_k];
    atomics: 2 x [atomic, tiles, split_k];

    combinations: 10 x [anything];
    more_combinations: 10 x [anything];

    ascend_950_layouts: 5 x [on_950, tiles, stages];
    ascend_950_epilogues: 4 x [on_950, epilogue, tiles];
    ascend_950_scaled_stores: 3 x [scaled_stores, tiles];
    ascend_950_rings: 5 x [on_950, bias, narrow_weights, tiles];
    ascend_950_packed_rings: 2 x [on_950, split_m, narrow_weights, fractal, tiles, depths];
    ascend_950_integer_weights: 3 x [on_950, integer_weights, wide_tiles];
    ascend_950_fp8: 4 x [bias, fp8, deep_tiles];
    ascend_950_mx: 8 x [mx, deep_tiles];
    ascend_950_mx_preloading: 3 x [mx, deep_tiles, preload, shuffle_k, depths];
    ascend_950_grouped_aswt: 4 x [split_m, mx, fractal, deep_tiles, aswt];
    ascend_950_fp8_in_groups: 4 x [fp8_in_groups, deep_tiles];
    ascend_950_quantising_prologues: 5 x [quantised_to_floats, prologue, deep_tiles];
    ascend_950_quantising_epilogues: 5 x [narrow_result, deep_tiles];
    ascend_950_auto: 1 x [mx, auto];
    ascend_950_combinations: 10 x [on_950, anything];
    ascend_950_more_combinations: 10 x [on_950, anything];
}
