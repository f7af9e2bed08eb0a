//! What can be asked before a launch: the blocks, the workspace, and why a problem is refused.

use gemm_codegen::generate;
use gemm_dsl::ElementType::{Bf16, F16, F32, I8, I32};
use gemm_dsl::{Expr, KernelSpec, ListKind, PolicyKind, Role, Split, Tile, TileOrder};
use gemm_runtime::check::{Case, Fill, Problem};
use gemm_runtime::profile::{Pipe, ProfileOptions, profile};
use gemm_runtime::{Arguments, Buffer, Device, ErrorKind, Geometry, LaunchOptions, Requirements, Result};

use crate::{Rig, Signature, gemm};

const LONGEST: usize = i32::MAX as usize;

impl Rig {
    /// Room for any of these tests' matrices. It is never touched, so the simulator does not map it.
    fn room(&self) -> Buffer<gemm_dsl::f16> {
        self.stream.uninitialized(LONGEST + 1).unwrap()
    }

    fn needs_of<G: Into<Geometry>>(&self, [a, b, c]: [G; 3], options: LaunchOptions) -> Result<Requirements> {
        let (input, mut output) = (self.room(), self.room());
        let arguments = Arguments::new().matrix("a", &input, a).matrix("b", &input, b).matrix_mut("c", &mut output, c);
        self.kernel.requirements(&arguments, &options)
    }

    fn needs(&self, [m, n, k]: [usize; 3], blocks: impl Into<Option<u32>>) -> Result<Requirements> {
        let columns = if self.kernel.spec().gated().is_some() { n / 2 } else { n };
        self.needs_of([(m, k), (k, n), (m, columns)], LaunchOptions::new().blocks(blocks))
    }
}

#[track_caller]
fn refused(outcome: Result<Requirements>, words: &str) {
    let error = outcome.expect_err(words);
    assert!(error.kind() == ErrorKind::Input && error.to_string().contains(words), "{error}");
}

#[test]
fn blocks_default_to_the_cores_that_have_work() {
    let rig = Rig::new(&gemm(F16, F16));
    let cores = rig.stream.device().cube_cores();
    for (shape, blocks) in [([0, 9, 9], 0), ([9, 9, 0], 1), ([129, 513, 9], 6), ([LONGEST, 1, 1], cores)] {
        let needs = rig.needs(shape, None).unwrap();
        assert_eq!((needs.blocks(), needs.workspace_bytes()), (blocks, 0), "{shape:?}");
    }
    assert_eq!(rig.needs([9, 9, 9], 48).unwrap().blocks(), 48);
    refused(rig.needs([9, 9, 9], 0), "1 to 65535 blocks, not 0");
}

#[test]
fn groups_and_the_pieces_of_a_last_round_spread_over_all_cores() {
    let device = Device::simulator().unwrap();
    let multiplying = |spec: KernelSpec, problem: Problem| {
        let profile = profile(&device.load(&spec).unwrap(), &problem, ProfileOptions::new().blocks(20)).unwrap();
        profile.estimate().cores().iter().filter(|core| core.busy_us(Pipe::M) > 0.0).count()
    };
    let (dense, five_tiles) = (gemm(F16, F16), Problem::new(5 * 128, 256, 64));
    let two_tiles_each = Problem::new(10, 512, 64).with_groups(&[1; 10]);
    assert_eq!(multiplying(dense.grouped(Split::M, ListKind::Counts), two_tiles_each), 20);
    assert_eq!(multiplying(dense, five_tiles.clone()), 5);
    assert_eq!(multiplying(dense.with_swizzle(TileOrder::ASWT), five_tiles), 20);
}

#[test]
fn matrices_that_disagree_are_refused_with_both_numbers() {
    let (rig, options) = (Rig::new(&gemm(F16, F16)), LaunchOptions::new);
    refused(rig.needs_of([(4, 8), (9, 5), (4, 5)], options()), "`a` has 8 columns and `b` has 9 rows");
    refused(rig.needs_of([(4, 8), (8, 5), (3, 5)], options()), "`a` has 4 rows and `c` has 3 rows");
    refused(rig.needs_of([(4, 8), (8, 5), (4, 6)], options()), "`b` has 5 columns and `c` has 6 columns");
    refused(rig.needs_of([(2, 4, 8), (2, 8, 5), (2, 4, 5)], options()), "for a batch, set `batched`");
    refused(rig.needs([LONGEST + 1, 1, 1], None), "the limit on each side is 2147483647");
    refused(rig.needs_of([(4, 8), (8, 5), (4, 5)], options().tile(Tile::new(16, 16, 16))), "its tile compiled in");
}

#[test]
fn the_outputs_of_a_batch_may_interleave_but_not_overlap() {
    let rig = Rig::new(&gemm(F16, F16).with_batched(true));
    let with_c = |c: Geometry| rig.needs_of([(2, 4, 8).into(), (8, 5).into(), c.count(2)], LaunchOptions::new());
    with_c(Geometry::new(4, 5).leading(10).stride(5)).unwrap();
    refused(with_c(Geometry::new(4, 5).leading(10).stride(4)), "overlap");
    refused(with_c(Geometry::new(4, 5).stride(0)), "overlap");
    refused(rig.needs_of([(2, 4, 8), (3, 8, 5), (2, 4, 5)], LaunchOptions::new()), "`b` holds 3 matrices");
}

#[test]
fn epilogue_inputs_must_cover_their_axis_for_every_group() {
    let biased = gemm(F16, F16).input("bias", Role::PerColumn, F32).with_epilogue(Expr::ACC + Expr::input("bias"));
    let rig = Rig::new(&biased.grouped(Split::M, ListKind::Counts));
    let (input, mut output, groups) = (rig.room(), rig.room(), rig.stream.zeros::<i64>(3).unwrap());
    let mut with_bias = |len| {
        let bias = rig.stream.zeros::<f32>(len)?;
        let arguments = Arguments::new().matrix("a", &input, (4, 8)).matrix("b", &input, (3, 8, 5));
        let arguments = arguments.matrix_mut("c", &mut output, (4, 5)).vector("groups", &groups).vector("bias", &bias);
        rig.kernel.requirements(&arguments, &LaunchOptions::new())
    };
    with_bias(15).unwrap();
    refused(with_bias(5), "`bias` has 5 elements, but 3 problems of 5 columns take 15");
}

#[test]
fn only_an_unaligned_operand_is_copied() {
    let rig = Rig::new(&gemm(F16, F16).with_padding(256));
    let bytes = |shape| rig.needs(shape, None).unwrap().workspace_bytes();
    assert_eq!([bytes([7, 512, 256]), bytes([7, 512, 255]), bytes([7, 511, 256])], [0, 7 * 256 * 2, 256 * 512 * 2]);
}

#[test]
fn the_workspace_grows_with_the_cores_and_not_with_m() {
    for spec in [gemm(F16, F16).with_epilogue(Expr::ACC.gelu()), gemm(F16, F16).with_gated(Expr::GATE * Expr::UP)] {
        let rig = Rig::new(&spec);
        let bytes = |m, blocks| rig.needs([m, 512, 64], blocks).unwrap().workspace_bytes();
        assert_eq!(bytes(1 << 14, 16), bytes(1 << 21, 16));
        assert_eq!(bytes(1 << 14, 16), 2 * bytes(1 << 14, 8));
        // Rows enough to go round the workspace's slots more than once.
        rig.check(&Problem::new(4200, 6, 3), 1);
    }
}

#[test]
fn the_small_policy_takes_a_tile_at_launch_or_says_why_not() {
    let spec = gemm(F16, F16).with_policy(PolicyKind::Small);
    let (rig, shapes) = (Rig::new(&spec), [(40, 100), (100, 70), (40, 70)]);
    let with_tile = |m, n, k| LaunchOptions::new().tile(Tile::new(m, n, k));
    let case = Case::new(&spec, &Problem::new(40, 70, 100), Fill::Random, 0).unwrap();
    for (m, n, k, blocks) in [(48, 80, 112, 1), (16, 32, 32, 9)] {
        let needs = rig.needs_of(shapes, with_tile(m, n, k)).unwrap();
        assert_eq!((needs.blocks(), needs.workspace_bytes()), (blocks, 0));
        case.check(&rig.stream, &rig.kernel, with_tile(m, n, k)).unwrap();
    }
    refused(rig.needs_of(shapes, with_tile(16, 16, 16).blocks(14)), "is 15 tiles of 16x16x16 on 14 cores");
    refused(rig.needs_of(shapes, with_tile(40, 70, 100)), "multiples of 16x16x16");
    refused(rig.needs([4096, 4096, 16], None), "use the pingpong or auto policy");
}

#[test]
fn vector_cores_are_used_only_where_the_cube_core_cannot_finish() {
    let is_mixed = |spec: KernelSpec| generate(&spec).unwrap().units()[0].is_mixed();
    let biased = |spec: KernelSpec, role, element| {
        spec.input("bias", role, element).with_epilogue((Expr::input("bias") + Expr::ACC).relu())
    };
    assert!(!is_mixed(gemm(Bf16, Bf16).with_epilogue(Expr::ACC.relu())));
    assert!(!is_mixed(biased(gemm(F16, F16), Role::PerColumn, F16)));
    assert!(!is_mixed(biased(gemm(Bf16, Bf16), Role::PerColumn, F32)));
    assert!(!is_mixed(biased(gemm(I8, I32), Role::PerColumn, I32)));
    assert!(!is_mixed(biased(gemm(Bf16, Bf16), Role::PerColumn, Bf16)));
    assert!(is_mixed(biased(gemm(F16, F16), Role::PerColumn, Bf16)));
    assert!(is_mixed(biased(gemm(F16, F16), Role::PerRow, F32)));
}
