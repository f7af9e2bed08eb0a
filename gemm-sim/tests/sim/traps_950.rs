//! Twenty-one ways in which code compiles for Ascend 950 and is wrong. The kernels are in `kernels/traps_950.h`, where
//! `bug` = 0 is the twin that is right. A trap that breaks no rule gives the wrong values that the chip would.

use std::sync::LazyLock;

use gemm_sim::FaultKind::*;

use crate::inputs_950::*;
use crate::support::*;

fn trap(number: u64) -> Kernel {
    static KERNEL: LazyLock<Kernel> = LazyLock::new(|| Kernel::shared(ascend_950(), "traps_950"));
    KERNEL.case(number).input(&half_input())
}

fn floats(kernel: &Kernel, bug: u32, count: usize) -> Vec<f32> {
    kernel.passes(bug).output(count)
}

fn on_floats(number: u64, first: &[f32]) -> Kernel {
    trap(number).input(&[first, &[0.0; 64]].concat())
}

#[test]
fn t01_l0a_is_zn() {
    let kernel = trap(1);
    assert_eq!(floats(&kernel, 0, 1024), half_product([32, 32, 32]));
    assert_ne!(floats(&kernel, 1, 1024), half_product([32, 32, 32]));
    assert_eq!(floats(&kernel, 2, 512), half_product([16, 32, 32]), "one fractal high, zZ is zN");
}

#[test]
fn t02_m_sets_the_stride_of_a() {
    assert_eq!(floats(&trap(2), 0, 512), half_product([16, 32, 32]));
    assert_ne!(floats(&trap(2), 1, 512), half_product([16, 32, 32]));
}

#[test]
fn t03_paths_that_are_gone_move_nothing() {
    let (kernel, values) = (trap(3), scattered(1 << 15));
    let expected = product([16; 3], |i, p| values[p * 16 + i].into(), |j, p| values[B_AT / 2 + j * 16 + p].into());
    assert_eq!(floats(&kernel, 0, 256), expected);
    kernel.fails(1, Unsupported, "its destination in L0A; it must be in L0B");
    kernel.fails(2, Unsupported, "its destination in L0A; it must be in L1");
    kernel.fails(3, Unsupported, "its source in GM");
    kernel.fails(4, Unsupported, "data from L1 to GM");
    kernel.fails(5, Unsupported, "a sparse B");
}

#[test]
fn t04_start_index_counts_strides() {
    let (kernel, values) = (trap(4), scattered(1 << 15));
    let from = |row: usize, step: usize| {
        product([16; 3], |i, p| values[(row + i) * 32 + step + p].into(), |j, p| values[B_AT / 2 + j * 32 + p].into())
    };
    assert_eq!(floats(&kernel, 0, 256), from(16, 0));
    kernel.warns(1, FieldRange, "startIndex counts source strides");
    assert_eq!(kernel.launch(1, |launch| launch).unwrap().output::<f32>(256), from(0, 16));
    kernel.fails(2, Unsupported, "the device would ignore it");
}

#[test]
fn t05_bias_blocks_are_32_bytes() {
    let kernel = trap(5).input(&half_input_with(&ramp(256)));
    let expected: Vec<_> =
        half_product([16, 256, 16]).iter().zip(ramp(256).iter().cycle()).map(|(a, b)| a + b).collect();
    assert_eq!(floats(&kernel, 0, 4096), expected);
    kernel.fails(1, Uninitialized, "row 0, element 128");
    kernel.fails(2, Misaligned, "an even blockLen, not 31");
}

#[test]
fn t06_old_fixpipe_strides_pass_into_new_units() {
    let (kernel, sums) = (trap(6), half_product([16, 32, 16]));
    let strips: Vec<_> = (0..512).map(|at| sums[at / 16 % 16 * 32 + at / 256 * 16 + at % 16]).collect();
    assert_eq!([0, 2].map(|bug| floats(&kernel, bug, 512)), [strips.clone(), strips.clone()]);
    kernel.fails(1, Race, "dstStride is too small");
    assert_eq!(floats(&kernel, 3, 512)[256..], strips[16..272], "the second matrix starts one row in");
}

#[test]
fn t07_the_config_chooses_between_l1_and_ub() {
    let kernel = trap(7);
    assert_eq!(floats(&kernel, 0, 256), half_product([16; 3]));
    kernel.fails(1, Unsupported, "the device would write L1");
    kernel.fails(2, Unsupported, "the device would write UB");
}

#[test]
fn t08_a_split_does_nothing_else() {
    let kernel = trap(8);
    assert_eq!(floats(&kernel, 0, 256), half_product([16; 3]));
    kernel.fails(1, Unsupported, "when it splits its result");
    kernel.fails(2, Unsupported, "when it splits its result");
    kernel.fails(3, Misaligned, "splits mSize, which must be a multiple of 2, not 15");
    kernel.fails(4, Misaligned, "splits nSize, which must be a multiple of 32, not 16");
}

#[test]
fn t09_mmad_on_fp8_ignores_scales() {
    let small = Small::new([E4M3; 2]);
    let kernel = trap(9).input(&small.bytes);
    for (bug, is_scaled) in [(0, true), (1, false), (2, true)] {
        assert_eq!(floats(&kernel, bug, 1024), small.product([32, 32, 128], 128, is_scaled), "bug {bug}");
    }
}

#[test]
fn t10_mx_needs_a_whole_and_clean_k() {
    let mut small = Small::new([E4M3; 2]);
    let kernel = trap(10).input(&small.bytes);
    assert_eq!(floats(&kernel, 0, 256), small.product([16, 16, 70], 70, true));
    kernel.fails(1, FieldRange, "k is 70; with MX scales it must be a multiple of 64");
    kernel.fails(2, Uninitialized, "never written");
    kernel.fails(3, Uninitialized, "never written");
    // The scale of row 0's padding.
    small.bytes[SCALES_AT[0] + 3] = 0xff;
    let spoilt = floats(&kernel.input(&small.bytes), 0, 256);
    assert!(spoilt.iter().enumerate().all(|(at, sum)| sum.is_nan() == (at < 16)));
}

#[test]
fn t11_scales_are_found_by_the_mmads_own_k() {
    let small = Small::new([E4M3; 2]);
    let (kernel, expected) = (trap(11).input(&small.bytes), small.product([32, 32, 64], 128, true));
    assert_eq!(floats(&kernel, 0, 1024), expected);
    let partly = floats(&kernel, 1, 1024);
    assert!(partly[..16] == expected[..16] && partly[16..32] != expected[16..32]);
    assert_ne!(floats(&kernel, 2, 1024), expected);
}

#[test]
fn t12_fp4_has_two_units() {
    let small = Small::new([E2M1; 2]);
    let (kernel, expected) = (trap(12).input(&small.bytes), small.product([32, 32, 128], 128, true));
    assert_eq!(floats(&kernel, 0, 1024), expected);
    (1..=3).for_each(|bug| assert_ne!(floats(&kernel, bug, 1024), expected, "bug {bug}"));
}

#[test]
fn t13_a_narrow_transpose_writes_whole_squares() {
    let values: Vec<_> = scattered(1 << 16).into_iter().map(|value| value as i8).collect();
    let kernel = trap(13).input(&values);
    let expected = product([40, 16, 70], |i, p| values[p * 40 + i].into(), |j, p| values[B_AT + j * 70 + p].into());
    let found = |bug| kernel.passes(bug).output::<i32>(640).into_iter().map(|sum| sum as f32).collect::<Vec<_>>();
    assert_eq!([found(0), found(4)], [expected.clone(), expected.clone()]);
    kernel.fails(1, Race, "dstStride must be at least 4");
    assert_ne!(found(2), expected);
    kernel.fails(3, Race, "L0A bytes 0x1200..0x1400");
    kernel.fails(5, Misaligned, "mStep must be a multiple of 2, not 5");
}

#[test]
fn t14_a_wait_holds_only_its_pipe() {
    let kernel = trap(14);
    assert_eq!([0, 2].map(|bug| floats(&kernel, bug, 256)), [(); 2].map(|()| half_product([16; 3])));
    kernel.fails(1, Race, "CrossCoreWaitFlag<4, PIPE_MTE3>(id) before the second");
}

#[test]
fn t15_mode_4_has_its_own_counters_for_each_vector_core() {
    let kernel = trap(15);
    assert_eq!(floats(&kernel, 0, 256), half_product([16; 3]));
    kernel.fails(1, Deadlock, "mode 4 has counters of its own");
    kernel.fails(2, Deadlock, "id + 16");
    let race = kernel.fails(3, Race, "Fixpipe on PIPE_FIX writes UB");
    assert_eq!(race.message(), "nothing orders two accesses to UB bytes 0x0..0x200 of vector core 1");
    assert!(kernel.estimate(0).is_ok() && [1, 2].iter().all(|&bug| kernel.estimate(bug).is_err()));
}

#[test]
fn t16_a_flag_on_a_missing_pipe_is_dropped() {
    let kernel = trap(16);
    kernel.passes(0);
    kernel.fails(1, WrongCore, "CrossCoreSetFlag needs PIPE_MTE3");
    kernel.fails(2, WrongCore, "CrossCoreWaitFlag needs PIPE_FIX");
}

#[test]
fn t17_e4m3_overflows_to_nan() {
    let kernel = on_floats(17, &[448.0, 464.0, 465.0, 1e9]);
    assert_eq!([0, 2].map(|bug| kernel.passes(bug).output::<u8>(4)), [[0x7e; 4]; 2]);
    assert_eq!(kernel.passes(1).output::<u8>(4), [0x7e, 0x7e, 0x7f, 0x7f]);
    kernel.warns(3, Overflow, "too large for fp8_e4m3fn_t, and is stored as NaN");
}

#[test]
fn t18_a_tpipe_resets_all_of_ctrl_but_bit_48() {
    let kernel = on_floats(18, &[f32::NAN, 1e9]);
    assert_eq!([0, 1].map(|bug| kernel.passes(bug).output::<u8>(2)), [[0x7f, 0x7e], [0, 0x7e]]);
}

#[test]
fn t19_an_unlisted_cast_writes_nothing() {
    let kernel = on_floats(19, &[1.5, -6.0, 100.0, 0.25]);
    assert_eq!(kernel.passes(0).output::<u8>(2), [0xf3, 0x07]);
    kernel.fails(1, Unsupported, "float to fp4x2_e2m1_t");
    kernel.fails(2, Unsupported, "use CAST_RINT");
    kernel.fails(3, Unsupported, "fp8_e4m3fn_t to half");
}

#[test]
fn t20_slow_functions_flush_subnormals() {
    let least = f32::MIN_POSITIVE;
    let kernel = on_floats(20, &[least / 4.0, least, 4.0 * least, -100.0]);
    assert_eq!(floats(&kernel, 0, 3), [least / 8.0, least / 2.0, 2.0 * least]);
    assert_eq!(floats(&kernel, 1, 3), [0.0, 0.0, 2.0 * least]);
    assert_eq!(floats(&kernel, 2, 2), [0.0, least.sqrt()]);
    assert_eq!(floats(&kernel, 3, 4), [1.0, 1.0, 1.0, 0.0]);
}

#[test]
fn t21_fp32_runs_at_a_sixteenth_of_the_rate() {
    // HF32, fp32, half, and HF32 that InitSocState has turned off again.
    for (bug, each) in (0..).zip([1024.0, 8192.0, 512.0, 8192.0]) {
        assert_near(trap(21).cycles(bug), 100.0 * each, 0.025);
    }
}
