//! Ascend 950's chips and instructions, with the worked examples of its manual. The kernels are in `kernels/ascend_950.h`.

use std::sync::LazyLock;

use gemm_sim::FaultKind::*;
use gemm_sim::{Error, Soc};
use half::{bf16, f16};

use crate::inputs_950::*;
use crate::support::*;

/// In the order of the file's `CASES`.
enum Case {
    TileLoad = 1,
    Transposes,
    ColumnsToL1,
    SmallProducts,
    LongScales,
    WideBias,
    QuantModes,
    Layouts,
    ThroughL1,
    Waits,
    Relay,
    Rates,
    Vectors,
}

fn kernel(case: Case) -> Kernel {
    static KERNEL: LazyLock<Kernel> = LazyLock::new(|| Kernel::shared(ascend_950(), "ascend_950"));
    KERNEL.case(case as u64).input(&half_input())
}

/// L0A's 16-bit elements, with `None` for a dirty one.
fn l0a(kernel: &Kernel) -> Vec<Option<u16>> {
    let run = kernel.launch(0, |launch| launch.keep_l0()).unwrap();
    run.report.l0()[0].chunks(2).map(|pair| Some(u16::from_le_bytes([pair[0]?, pair[1]?]))).collect()
}

#[test]
fn chips_are_named_in_any_case_and_know_their_architecture() {
    let soc: Soc = "ascend950pr_958B".parse().unwrap();
    assert_eq!(
        (soc.name(), soc.architecture(), soc.cube_cores(), soc.l2_bytes()),
        ("950PR_958b", "ascend-950", 32, 112 << 20)
    );
    assert_eq!([ascend_950().name(), Soc::default_for("atlas-a2").unwrap().name()], ["950PR_9589", "910B3"]);
    assert!(
        Soc::default_for("950").is_err()
            && "950PR_0000".parse::<Soc>().is_err()
            && Soc::of_device("Ascend950", 8).is_err()
    );
    let unlisted = Soc::of_device("Ascend950DT_95B1", 40).unwrap();
    assert_eq!((unlisted.name(), unlisted.architecture(), unlisted.cube_cores()), ("950DT_95B1", "ascend-950", 40));
    let teraflops = |bits| 2e-12 * ascend_950().multiply_adds_per_second_by_bits(bits, false);
    for (bits, expected) in [(32, 27.03), (16, 432.5), (8, 865.1), (4, 1730.2)] {
        assert_near(teraflops(bits), expected, 1e-3);
    }
}

#[test]
fn each_run_in_a_process_has_its_own_chips_sizes_and_rules() {
    let body = "if ASCEND_IS_AIC {
            if (bug == 1) Mmad(l0c(), l0a(), l0b(), shape(256, 256, 16));
            if (bug == 2) Fill(l0a(), {1, 1, 0, half(0)});
            CrossCoreSetFlag<2, PIPE_FIX>(0);
        } else {
            CrossCoreWaitFlag(0);
            Duplicate(ub(bug == 3 ? 192 << 10 : 0), 1.0f, 8);
            Duplicate(ub(256), float(__NPU_ARCH__), 8);
            if (bug != 4) PipeBarrier<PIPE_V>();
            Adds(ub(512), ub(256), 0.0f, 8);
            drain();
            DataCopy(gm(out)[8 * GetSubBlockIdx()], ub(512), 8);
        }";
    let (old, new) = (Kernel::new(MIXED, body), Kernel::on(ascend_950(), MIXED, body));
    for _ in 0..2 {
        assert_eq!([0, 2].map(|bug| old.passes(bug).output::<f32>(1)), [[2201.0]; 2]);
        old.fails(1, OutOfBounds, "L0C ends at 0x20000");
        old.fails(3, OutOfBounds, "UB ends at 0x30000");
        old.fails(4, Race, "PipeBarrier<PIPE_V>");
        assert_eq!([0, 1, 3, 4].map(|bug| new.passes(bug).output::<f32>(1)), [[3510.0]; 4]);
        new.fails(2, Unsupported, "its destination in L0A");
    }
    let refusal = |kernel: Kernel, soc| match kernel.soc(soc).launch(0, |launch| launch) {
        Err(Error::InvalidArgument(message)) => message,
        _ => panic!("it ran on a {soc}"),
    };
    assert_eq!(refusal(old, ascend_950()), "the kernel was compiled for atlas-a2, but a 950PR_9589 is ascend-950");
    assert_eq!(refusal(new, Soc::default()), "the kernel was compiled for ascend-950, but a 910B3 is atlas-a2");
}

#[test]
fn a_tile_load_moves_the_manuals_fractals() {
    let found = l0a(&kernel(Case::TileLoad).input(&(0..25 * 256).map(|at| at / 256).collect::<Vec<u16>>()));
    let sources: Vec<_> = found.chunks(256).take(9).map(|fractal| fractal[255]).collect();
    assert_eq!(sources, [Some(12), Some(13), None, Some(17), Some(18), None, Some(22), Some(23), None]);
}

#[test]
fn a_tile_load_transposes_half_and_float() {
    let values = scattered(1 << 15);
    let expected =
        |b: usize| product([40, 16, 70], |i, p| values[p * 40 + i].into(), |j, p| values[b + j * 70 + p].into());
    assert_eq!(kernel(Case::Transposes).passes(0).output::<f32>(640), expected(B_AT / 2));
    let floats = kernel(Case::Transposes).input(&values);
    assert_eq!(floats.passes(1).output::<f32>(640), expected(B_AT / 4));
    floats.fails(2, Misaligned, "kStep must be a multiple of 2, not 5");
}

#[test]
fn dn2nz_transposes_and_fills_each_row_with_zeros() {
    let found = l0a(&kernel(Case::ColumnsToL1).input(&(1..=1024).collect::<Vec<u16>>()));
    let mut expected = vec![None; found.len()];
    for (matrix, row, column) in (0..2 * 8 * 32).map(|at| (at / 256, at / 32 % 8, at % 32)) {
        let value = if column < 23 { 1 + matrix * 400 + column * 16 + row } else { 0 };
        expected[matrix * 320 + (column / 16 * 37 + row * 2) * 16 + column % 16] = Some(value as u16);
    }
    assert_eq!(found, expected);
}

#[test]
fn small_floats_multiply_in_each_pairing() {
    let pairs = [
        ([E4M3, E5M2], 33),
        ([E5M2, E4M3], 33),
        ([HIF8; 2], 33),
        ([E5M2, E4M3], 33),
        ([E2M1, E1M2], 33),
        ([E4M3; 2], 1),
    ];
    for (variant, (formats, m)) in (0..).zip(pairs) {
        let small = Small::new(formats);
        let found = kernel(Case::SmallProducts).input(&small.bytes).passes(variant).output::<f32>(m * 40);
        assert_eq!(found, small.product([m, 40, 192], 192, variant >= 3), "variant {variant}");
    }
    let kernel = kernel(Case::SmallProducts);
    kernel.fails(6, Unsupported, "fp8_e4m3fn_t times fp4x2_e2m1_t");
    kernel.fails(7, Unsupported, "hifloat8_t times fp8_e4m3fn_t");
    kernel.fails(8, Unsupported, "int4b_t times int4b_t");
    kernel.fails(9, NotModelled, "set disableGemv");
    kernel.fails(10, Uninitialized, "never written");
    kernel.fails(11, Misaligned, "not a multiple of 1024 bytes");
    kernel.warns(12, Unsupported, "kDirectionAlign");
}

#[test]
fn scales_at_the_ends_of_their_range_cancel() {
    for (variant, formats) in [(3, [E5M2, E4M3]), (4, [E2M1, E1M2])] {
        for distance in [105, 126] {
            let mut small = Small::new(formats);
            let expected = small.product([33, 40, 192], 192, true);
            small.bytes[SCALES_AT[0]..SCALES_AT[1]].iter_mut().for_each(|scale| *scale += distance);
            small.bytes[SCALES_AT[1]..].iter_mut().for_each(|scale| *scale -= distance);
            let found = kernel(Case::SmallProducts).input(&small.bytes).passes(variant).output::<f32>(33 * 40);
            assert_eq!(found, expected, "variant {variant}, {distance} apart");
        }
    }
}

#[test]
fn a_long_tile_finds_each_of_its_scales() {
    let bytes = Small::new([E2M1; 2]).bytes;
    let scale =
        |side: usize, line: usize, p: usize| 2f64.powi(i32::from(bytes[SCALES_AT[side] + 42 * line + p / 32]) - 127);
    let kernel = kernel(Case::LongScales).input(&bytes);
    assert_eq!(
        kernel.passes(0).output::<f32>(48 * 48),
        product([48, 48, 1344], |i, p| scale(0, i, p), |j, p| scale(1, j, p))
    );
    kernel.fails(1, Race, "MTE1_M");
}

#[test]
fn the_bias_table_and_the_unit_flags_are_larger() {
    let bias: Vec<_> = (0..1024).map(|column| bf16::from_f32((column % 251) as f32)).collect();
    let kernel = kernel(Case::WideBias).input(&bias);
    let expected: Vec<_> = bias.iter().cycle().take(16 * 1024).map(|bias| bias.to_f32() + 16.0).collect();
    assert_eq!(kernel.passes(0).output::<f32>(16 * 1024), expected);
    kernel.fails(1, UncleanExit, "unit flags");
}

#[test]
fn fixpipe_scales_floats_and_integers() {
    let each = |column: usize| 0.25 * (1 + column) as f32;
    let input = half_input_with(&(0..16).map(|column| u64::from(each(column).to_bits())).collect::<Vec<_>>());
    let (kernel, sums) = (kernel(Case::QuantModes).input(&input), half_product([16; 3]));
    for per_column in [0, 1] {
        let scale = |at: usize| if per_column == 1 { each(at % 16) } else { 0.75 };
        let exact: Vec<_> = sums.iter().enumerate().map(|(at, sum)| sum * scale(at)).collect();
        let run = |mode: u32| kernel.passes(2 * mode + per_column);
        assert_eq!(run(0).output::<f32>(256), exact);
        assert_eq!(run(1).output::<f16>(256), halves(exact.clone()));
        assert_eq!(run(2).output::<bf16>(256), exact.iter().map(|&value| bf16::from_f32(value)).collect::<Vec<_>>());
        assert_eq!(
            run(5).output::<bf16>(256),
            (0..256).map(|at| bf16::from_f32(288.0 * scale(at))).collect::<Vec<_>>()
        );
        for (mode, codes) in [(3, [0x3c, 0xbc, 0x4c]), (4, [0x0c, 0x8c, 0x24])] {
            let found = run(mode).output::<u8>(256);
            for (value, code) in [1.5, -1.5, 6.0].into_iter().zip(codes) {
                assert_eq!(found[exact.iter().position(|&other| other == value).unwrap()], code, "{value}");
            }
        }
    }
}

#[test]
fn fixpipe_writes_each_layout_to_either_ub() {
    let (kernel, sums) = (kernel(Case::Layouts), half_product([24, 32, 16]));
    let arranged =
        |place: fn(usize) -> (usize, usize)| (0..768).map(place).map(|(i, j)| sums[i * 32 + j]).collect::<Vec<_>>();
    let found = |variant| kernel.passes(variant).output::<f32>(1536);
    // Twelve rows of two strips in each UB.
    assert_eq!(found(0)[..768], arranged(|at| (at / 384 * 12 + at / 16 % 12, at / 192 % 2 * 16 + at % 16)));
    assert_eq!(found(1)[..768], arranged(|at| (at / 16 % 24, at / 384 * 16 + at % 16)));
    assert_eq!(found(2)[768..], sums);
    assert_eq!(found(3)[..768], arranged(|at| (at % 24, at / 24)));
    kernel.fails(4, NotModelled, "a srcNzC0Stride of 0");
    kernel.fails(5, Misaligned, "a line of 80 bytes");
    assert_eq!(kernel.fails(6, Uninitialized, "never written").core().to_string(), "vector core 0");
}

#[test]
fn vector_cores_write_the_cube_cores_l1() {
    let kernel = kernel(Case::ThroughL1);
    let expected: Vec<_> = half_product([16, 16, 32]).iter().map(|sum| 40.0 * sum).collect();
    assert_eq!(kernel.passes(0).output::<f32>(256), expected);
    kernel.fails(1, Race, "L1 bytes 0x200..0x400 of cube core 0");
    kernel.fails(2, Race, "DataCopy on PIPE_MTE3 writes L1");
    let both = kernel.fails(3, Race, "DataCopy on PIPE_MTE3 writes L1 bytes 0x0..0x200, on vector core 0");
    assert_eq!(both.help(), Some("give each vector core bytes of its own, by GetSubBlockIdx()"));
    kernel.fails(4, Uninitialized, "row 15, element 0");
    // Each of 20 steps takes two flags, a copy, a load and a product, one after the other.
    assert!((3000.0..12000.0).contains(&kernel.cycles(0)), "{}", kernel.cycles(0));
}

#[test]
fn a_wait_on_a_pipe_delays_only_what_depends_on_it() {
    let kernel = kernel(Case::Waits);
    let [beside, scalar, chained, early] = [0, 1, 2, 3].map(|variant| kernel.cycles(variant));
    assert_near(beside, 10240.0, 0.03);
    assert_near(early, beside, 0.02);
    assert_near(chained, scalar, 0.01);
    assert!(scalar > beside + 1024.0, "{scalar}");
    (0..4).for_each(|variant| drop(kernel.passes(variant)));
    kernel.fails(4, CrossCore, "flag 0 of mode 4 can be set 16 times");
}

#[test]
fn the_unit_flag_passes_on_what_the_cube_has_waited_for() {
    kernel(Case::Relay).passes(0);
    kernel(Case::Relay).fails(1, Race, "Duplicate on PIPE_V writes UB");
}

#[test]
fn each_unit_runs_at_its_published_rate() {
    for (variant, each) in (0..).zip([1024.0, 1024.0, 256.0, 320.0, 1024.0, 512.0, 2048.0]) {
        assert_near(kernel(Case::Rates).cycles(variant), 100.0 * each, 0.11);
    }
}

#[test]
fn vector_cores_convert_small_floats_and_compute_in_bfloat16() {
    let input = [2.5, -2.5, 0.3, 7e4].map(bf16::from_f32);
    let kernel = kernel(Case::Vectors).input(&input.repeat(16));
    let found = |variant| kernel.passes(variant).output::<bf16>(4).into_iter().map(f32::from).collect::<Vec<_>>();
    // RINT, FLOOR, CEIL, ROUND and TRUNC.
    let rounded = [[2.0, -2.0, 0.5], [2.0, -3.0, 0.0], [3.0, -2.0, 0.5], [3.0, -3.0, 0.5], [2.0, -2.0, 0.0]];
    (1..).zip(rounded).for_each(|(mode, [a, b, c])| assert_eq!(found(mode), [a, b, c, 6.0], "mode {mode}"));
    kernel.fails(0, Unsupported, "CAST_NONE from bfloat16_t to fp4x2_e2m1_t");
    assert_eq!(found(6), [2.5, -2.5, input[2].to_f32(), f32::INFINITY]);
    assert_eq!(found(7), [2.5, -2.5, 0.3125, f32::INFINITY]);
    // 2.5 is 0x4020.
    assert_eq!(found(8), [0.0, 2.0, 0.0, 4.0]);
    kernel.fails(9, Unsupported, "PIPE_V as the intrinsic");
    let large = 2f32.powi(120);
    assert_eq!(
        found(10),
        [2.5 * large, -2.5, input[2].to_f32() * large, f32::INFINITY],
        "SetOverflow(0) spares bfloat16"
    );
    assert_eq!(kernel.passes(11).output::<u8>(4), [0x20, 0x40, 0x20, 0]);
    kernel.fails(12, Unsupported, "Exp cannot take bfloat16_t");
}
