//! A project's C interface must launch exactly what the runtime would: the same kernel, slots, blocks and workspace.

mod comparison;

use fastrand::Rng;
use gemm_dsl::internal::Family;
use gemm_dsl::{KernelSpec, PolicyKind, Split, Tile, TuningTable};
use gemm_runtime::check::Problem;
use gemm_runtime::internal::catalogue;

use self::comparison::Comparison;

/// Each limit of the small policy's tile chooser binds in one of these.
const SMALL: [&str; 6] = [
    "name = 'small_given'\nl1 = [64, 128, 512]\nargs = { a = 'f16', b = 'f16', c = 'f16' }",
    "name = 'small_f32'\nbatched = true\nargs = { a = 'f32', b = 'f32', c = 'f32' }",
    "name = 'small_i8'\nargs = { a = { type = 'i8', layout = 'column-major' }, b = 'i8', c = 'i32' }",
    "name = 'small_bias'\nepilogue = 'acc + bias'\n[args]\na = 'f16'\nb = 'f16'\nc = 'f16'\nbias = { type = 'f32', per = 'column' }",
    "name = 'small_widened'\nbatched = true\nargs = { a = 'f16', b = 'i8', c = 'f16' }",
    "name = 'small_mixed'\nepilogue = 'acc.gelu()'\nargs = { a = 'f16', b = 'f16', c = 'f16' }",
];

/// Dense, grouped, batched and low-bit, on both chips.
const AUTO: [&str; 8] = [
    "name = 'dense'\nargs = { a = 'bf16', b = { type = 'bf16', layout = 'column-major' }, c = 'bf16' }",
    "name = 'experts'\nepilogue = 'acc * token'\n[args]\na = 'i8'\nb = { type = 'i8', layout = 'fractal-nz' }\nc = 'f16'\n\
     token = { type = 'f32', per = 'row' }\ngroups = { type = 'i64', split = 'm', list = 'counts' }",
    "name = 'batch'\nbatched = true\nargs = { a = 'f16', b = 'i8', c = 'f16' }",
    "name = 'w4a8'\n[args]\na = { type = 'bf16', quantise = 'i8' }\nb = { type = 'i4', layout = 'column-major' }\nc = 'bf16'\n\
     scales = { type = 'f32', scales = 'b', block = [128, 1] }\nzeros = { type = 'i4', zeros = 'b', block = [128, 1] }",
    "name = 'listed'\nbatch_invariant = true\n[args]\na = { type = 'f16', layout = 'column-major' }\n\
     b = { type = 'f16', list = true }\nc = 'f32'\ngroups = { type = 'i32', split = 'k', list = 'cumulative' }",
    "name = 'gelu_950'\narch = 'ascend-950'\nepilogue = 'acc.gelu()'\nargs = { a = 'f16', b = 'f16', c = 'f16' }",
    "name = 'mx_950'\narch = 'ascend-950'\n[args]\na = 'f8e4m3'\nb = { type = 'f4e2m1', layout = 'column-major' }\nc = 'bf16'\n\
     xs = { type = 'e8m0', scales = 'a', block = [1, 32] }\nws = { type = 'e8m0', scales = 'b', block = [32, 1] }\n\
     groups = { type = 'i64', split = 'm', list = 'sparse' }",
    "name = 'blocks_950'\narch = 'ascend-950'\n[args]\na = 'f8e4m3'\nb = { type = 'f8e4m3', layout = 'column-major' }\nc = 'bf16'\n\
     xs = { type = 'f32', scales = 'a', block = [1, 128] }\nws = { type = 'f32', scales = 'b', block = [128, 128] }",
];

fn spec(policy: &str, text: &str) -> KernelSpec {
    KernelSpec::from_toml(&format!("policy = '{policy}'\n{text}")).unwrap()
}

#[test]
fn the_c_interface_plans_as_the_runtime_does() {
    let small = SMALL.map(|text| (spec("small", text), Problem::new(1, 1, 1)));
    let samples = catalogue().into_iter().map(|sample| (sample.spec, sample.problem)).chain(small);
    let (mut comparison, mut rng) = (Comparison::new(), Rng::with_seed(4));
    for (spec, first) in samples.filter(|(spec, _)| spec.policy() != PolicyKind::Auto) {
        let draws = if spec.policy() == PolicyKind::Small { 60 } else { 5 };
        let problems: Vec<_> = [first].into_iter().chain((0..draws).map(|_| draw(&spec, &mut rng))).collect();
        comparison.add(&spec.into(), &problems, &mut rng);
    }
    let printed = comparison.check(&[]);
    let count = |outcome| printed.lines().filter(|line| *line == outcome).count();
    assert!(count("refused") > 0 && count("0") > 0 && count("refused") + count("0") < printed.lines().count() / 2);
}

/// Each shape comes twice, so that some choices are remembered ones. The undefined-behaviour checks are for the
/// branches that C evaluates and Rust does not.
#[test]
fn the_auto_policy_chooses_in_c_as_in_the_runtime() {
    let (mut comparison, mut rng) = (Comparison::new(), Rng::with_seed(5));
    for spec in AUTO.map(|text| spec("auto", text)) {
        let problems: Vec<_> = (0..250).flat_map(|_| vec![draw(&spec, &mut rng); 2]).collect();
        let kernels = comparison.add(&spec.into(), &problems, &mut rng);
        let units = gemm_codegen::generate(&spec).unwrap().units().len();
        assert!(2 * kernels.len() >= units, "{} runs only {kernels:?} of {units}", spec.name());
    }
    comparison.check(&["-fsanitize=undefined,float-cast-overflow", "-fsanitize-undefined-trap-on-error"]);
}

#[test]
fn a_user_s_compiler_flags_change_no_bit_of_the_rule() {
    let (mut comparison, mut rng) = (Comparison::new(), Rng::with_seed(6));
    let spec = spec("auto", &format!("batch_invariant = true\n{}", AUTO[2]));
    comparison.add(&spec.into(), &(0..200).map(|_| draw(&spec, &mut rng)).collect::<Vec<_>>(), &mut rng);
    comparison.check(&["-O2", "-march=native", "-ffast-math"]);
}

#[test]
fn a_table_picks_in_c_what_it_picks_in_the_runtime() {
    let (mut comparison, mut rng) = (Comparison::new(), Rng::with_seed(7));
    for (text, fallback, entries) in [(AUTO[0], "auto", TuningTable::MAX_ENTRIES), (AUTO[4], "pingpong", 40)] {
        let (fallback, pingpong) = (spec(fallback, text), spec("pingpong", text));
        let preload = spec("preload", text).with_l1(Tile::new(32, 64, 128));
        let (padded, small) = (pingpong.with_padding(128), pingpong.with_policy(PolicyKind::Small));
        let mut tuned = vec![fallback, preload, padded, small, pingpong.with_split_k(3), preload.with_l0c_stages(2)];
        tuned.retain(|spec| spec.validate().is_ok());
        // Few values, so that entries share two sizes and crowd along the third.
        let size = |rng: &mut Rng, is_varying| if is_varying { rng.usize(..600) } else { 64 * rng.usize(1..5) };
        let varying = if text == AUTO[0] { 0 } else { 2 };
        let mut table = TuningTable::new(fallback);
        while table.entries().len() < entries {
            let shape = [0, 1, 2].map(|axis| size(&mut rng, axis == varying));
            if table.entries().all(|entry| entry.0 != shape) {
                table = table.with_entry(shape, tuned[rng.usize(..tuned.len())]).unwrap();
            }
        }
        // An entry's own size, the next, both sides of its lower end, and a shape that no entry has.
        let near = |([m, n, k], _): ([usize; 3], _)| {
            let (own, lowest) = ([m, n, k][varying], [m, n, k][varying].div_ceil(16) / 2 * 16);
            let at = |size| {
                if varying == 0 {
                    Problem::new(size, n, k)
                } else {
                    Problem::new(m, n, size).with_groups(&[size as u64])
                }
            };
            let elsewhere = if varying == 0 {
                Problem::new(m, n + 2, k)
            } else {
                Problem::new(m + 2, n, k).with_groups(&[k as u64])
            };
            [at(own), at(own + 1), at(lowest), at(lowest + 1), elsewhere]
        };
        let problems: Vec<_> = table.entries().step_by(entries / 40).flat_map(near).collect();
        let (kernels, units) =
            (comparison.add(&table, &problems, &mut rng), gemm_codegen::generate_table(&table).unwrap().units().len());
        assert!(
            kernels.contains(&0) && (units + 1 - tuned.len()..units).all(|unit| kernels.contains(&unit)),
            "{kernels:?}"
        );
    }
    comparison.check(&[]);
}

/// Sizes from 0 to several thousand, spread evenly over their orders of magnitude, and often whole lines long.
fn draw(spec: &KernelSpec, rng: &mut Rng) -> Problem {
    let (is_auto, unit) = (spec.policy() == PolicyKind::Auto, [1, 256][rng.usize(..2)]);
    let mut size = || rng.usize(..if is_auto { 32768 } else { 8192 }) >> rng.u32(..10);
    let sizes = [size(), (2 * size()).next_multiple_of(unit), size().next_multiple_of(unit)];
    let ([m, n, k], other) = (sizes, [size(), 2 * size(), size()]);
    let problem = match spec.design().unwrap().family {
        Family::Dense => Problem::new(m, n, k),
        Family::Batched => Problem::new(m, n, k).with_batch(rng.usize(..6)),
        Family::Independent => Problem::independent(&[sizes, other]),
        Family::Grouped(split, _) => {
            let whole = if split == Split::M { m } else { k } as u64;
            let empty = vec![0; rng.usize(1..12)];
            Problem::new(m, n, k).with_groups(&[&[whole / 3], &empty[..], &[whole - whole / 3]].concat())
        }
    };
    problem.with_gap(if unit == 1 { rng.usize(..3) } else { 0 })
}
