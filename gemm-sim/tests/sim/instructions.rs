//! What instructions compute, against values worked out from the definitions in Huawei's manuals.

use gemm_sim::FaultKind::*;
use half::{bf16, f16};

use crate::support::*;

#[test]
fn nd_to_nz_zeroes_the_end_of_a_row() {
    // The manual's example: a 20 x 28 ramp.
    let kernel = Kernel::new(
        CUBE,
        "DataCopy(l1(), gm<half>(in), Nd2NzParams(1, 20, 28, 0, 28, bug == 2 ? 19 : 32, 1, 0));
        drain();
        DataCopy(gm<half>(out), l1(), DataCopyParams(2, 20 + bug, 12 - bug, 0));",
    )
    .input(&halves(ramp(560)));
    let element =
        |block: u16, row: u16, lane: u16| if 16 * block + lane < 28 { 28 * row + 16 * block + lane } else { 0 };
    let expected = (0..640).map(|at| element(at / 320, at / 16 % 20, at % 16).into());
    assert_eq!(kernel.passes(0).output::<f16>(640), halves(expected));
    kernel.fails(1, Uninitialized, "row 0, element 320");
    kernel.fails(2, Race, "writes some blocks of L1 twice");
}

#[test]
fn nd_to_nz_interleaves_matrices() {
    let kernel = Kernel::new(
        CUBE,
        "DataCopy(l1<float>(), gm(in), Nd2NzParams(2, 2, 16, 100, 20, 4, 2, 8));
        drain();
        DataCopy(gm(out), l1<float>(), 64);",
    )
    .input(&ramp(200));
    let starts: Vec<f32> = kernel.passes(0).output(64).into_iter().step_by(8).collect();
    assert_eq!(starts, [0.0, 100.0, 20.0, 120.0, 8.0, 108.0, 28.0, 128.0]);
}

#[test]
fn load_data_has_a_source_stride_and_a_destination_gap() {
    // Fractal f of L1 is all f + 1, and each band of 16 results sums one fractal's row.
    let kernel = Kernel::new(
        CUBE,
        "ones();
        for (int f = 0; f < 8; ++f) InitConstValue(l1(512 * f), {1, 16, 0, half(f + 2)});
        drain();
        LoadData(l0a(), l1(), {1, 2, 3, 0, 1, false, 0});
        product(out, shape(48, 1, 16));",
    );
    let bands: Vec<f32> = kernel.passes(0).output(48).into_iter().step_by(16).collect();
    assert_eq!(bands, [48.0, 16.0, 96.0]);
}

#[test]
fn the_3d_load_starts_anywhere_in_its_matrix() {
    let kernel = Kernel::new(
        CUBE,
        "InitConstValue(l0b<float>(), {1, 1, 0, 1.0f});
        DataCopy(l1<float>(), gm(in), Nd2NzParams(1, 32, 24, 0, 24, 32, 1, 0));
        drain();
        LoadData3DParamsV2<float> load;
        load.l1H = 1, load.l1W = 32, load.channelSize = 24, load.mExtension = 16, load.kExtension = 8;
        load.mStartPt = 16, load.kStartPt = bug == 1 ? 4 : 8, load.fMatrixCtrl = bug == 2;
        LoadData(l0a<float>(), l1<float>(), load);
        product<float>(out, shape(16, 1, 1));",
    )
    .input(&ramp(768));
    assert_eq!(kernel.passes(0).output::<f32>(3), [392.0, 416.0, 440.0]);
    kernel.fails(1, Misaligned, "kStartPt");
    kernel.fails(2, Uninitialized, "never set");
}

#[test]
fn fixpipe_applies_relu_and_writes_fractals() {
    let kernel = Kernel::new(
        CUBE,
        "DataCopy(l1(), gm<half>(in), 32);
        ones();
        DataCopy(bt(), l1(), DataCopyParams(1, 1, 0, 0));
        drain();
        Mmad(l0c(), l0a(), l0b(), bt(), shape(2, 32, 1, false));
        drain();
        FixpipeParamsV220 params(32, 2, 16, 2, true);
        params.quantPre = F322BF16;
        Fixpipe<bfloat16_t, float, CFG_NZ>(gm<bfloat16_t>(out), l0c(), params);",
    )
    .input(&halves(ramp(32).iter().map(|j| j - 5.0)));
    let expected = (0..64u8).map(|at| bf16::from_f32((f32::from(at / 32 * 16 + at % 16) - 4.0).max(0.0)));
    assert_eq!(kernel.passes(0).output::<bf16>(64), expected.collect::<Vec<_>>());
}

#[test]
fn hf32_rounds_inputs() {
    let kernel = Kernel::new(
        CUBE,
        "InitConstValue(l0a<float>(), {1, 1, 0, 1 + 0x1p-11f});
        InitConstValue(l0b<float>(), {1, 1, 0, 1.0f});
        SetHF32Mode(bug > 0);
        SetHF32TransMode(bug == 2);
        product<float>(out, shape(16, 1, 1));
        SetHF32Mode(false);",
    );
    let results = [0, 1, 2].map(|mode| kernel.passes(mode).output::<f32>(1)[0]);
    assert_eq!(results, [1.0 + 1.0 / 2048.0, 1.0, 1.0 + 1.0 / 1024.0]);
}

#[test]
fn integer_sums_saturate_and_stop_at_an_odd_k() {
    let kernel = Kernel::new(
        CUBE,
        "InitConstValue(l1<int32_t>(), {1, 2, 0, 2147483647 - 50});
        InitConstValue(l0a<int16_t>(), {1, 1, 0, 0x0303});
        InitConstValue(l0b<int16_t>(), {1, 1, 0, 0x0505});
        drain();
        DataCopy(bt<int32_t>(), l1<int32_t>(), 16);
        drain();
        Mmad(l0c<int32_t>(), l0a<int8_t>(), l0b<int8_t>(), bt<int32_t>(), shape(16, 16, 3 + bug, false));
        drain();
        Fixpipe(gm<int32_t>(out), l0c<int32_t>(), tile(1, 1));",
    );
    assert_eq!(kernel.passes(0).output::<i32>(1), [i32::MAX - 5]);
    assert_eq!(kernel.passes(1).output::<i32>(1), [i32::MAX]);
}

#[test]
fn element_wise_functions() {
    let kernel = Kernel::new(
        VECTOR,
        "const auto a = ub(), b = ub(512), c = ub(1024);
        DataCopy(a, gm(in), 256);
        drain();
        switch (bug) {
            case 0: Add(c, a, b, 100); break;
            case 1: Sub(c, a, b, 100); break;
            case 2: Mul(c, a, b, 100); break;
            case 3: Div(c, a, b, 100); break;
            case 4: Max(c, a, b, 100); break;
            case 5: Min(c, a, b, 100); break;
            case 6: Adds(c, a, 0.5f, 100); break;
            case 7: Muls(c, a, 0.5f, 100); break;
            case 8: Maxs(c, a, 0.5f, 100); break;
            case 9: Mins(c, a, 0.5f, 100); break;
            case 10: Abs(c, a, 100); break;
            case 11: Relu(c, a, 100); break;
            case 12: Exp(c, a, 100); break;
            case 13: Sqrt(c, b, 100); break;
            default: Add(c, a, b, 99);
        }
        drain();
        DataCopyPad(gm(out), c, {1, 400, 0, 0, 0});",
    );
    let mut rng = fastrand::Rng::with_seed(4);
    let input: Vec<f32> = (0..256).map(|at| if at < 128 { 4.0 * rng.f32() - 2.0 } else { 0.1 + rng.f32() }).collect();
    let kernel = kernel.input(&input);
    let functions: [fn(f64, f64) -> f64; 14] = [
        |a, b| a + b,
        |a, b| a - b,
        |a, b| a * b,
        |a, b| a / b,
        f64::max,
        f64::min,
        |a, _| a + 0.5,
        |a, _| a * 0.5,
        |a, _| a.max(0.5),
        |a, _| a.min(0.5),
        |a, _| a.abs(),
        |a, _| a.max(0.0),
        |a, _| a.exp(),
        |_, b| b.sqrt(),
    ];
    for (case, function) in (0..).zip(functions) {
        for (at, actual) in kernel.passes(case).output::<f32>(100).into_iter().enumerate() {
            let expected = function(input[at].into(), input[128 + at].into()) as f32;
            let ulps = actual.to_bits().abs_diff(expected.to_bits());
            assert!(ulps <= u32::from(case == 12), "case {case}, lane {at}: {actual} for {expected}");
        }
    }
    kernel.fails(14, Uninitialized, "element 99");
}

#[test]
fn half_and_integer_arithmetic() {
    let kernel = Kernel::new(
        VECTOR,
        "Duplicate(ub<half>(), half(2049.0f), 16);
        Duplicate(ub<int16_t>(32), int16_t(-300), 16);
        drain();
        Muls(ub<half>(), ub<half>(), half(bug ? 32.0f : 0x1p-24f), 16);
        Maxs(ub<int16_t>(32), ub<int16_t>(32), int16_t(7), 8);
        drain();
        DataCopy(gm<half>(out), ub<half>(), 32);",
    );
    let run = kernel.passes(0);
    assert_eq!(run.output::<f16>(1), halves([1.0 / 8192.0]));
    assert_eq!(run.output::<i16>(32)[23..25], [7, -300]);
    assert_eq!(kernel.passes(1).output::<f16>(1), [f16::INFINITY]);
}

#[test]
fn integer_arithmetic_wraps() {
    let kernel = Kernel::new(
        VECTOR,
        "AscendCUtils::SetOverflow(1);
        const auto run = [&](auto most, auto least) {
            using T = decltype(most);
            Duplicate(ub<T>(256), most, 1);
            Duplicate(ub<T>(512), least, 1);
            Duplicate(ub<int32_t>(), 0, 40);
            drain();
            Add(ub<T>(), ub<T>(256), ub<T>(256), 1);
            Sub(ub<T>(32), ub<T>(512), ub<T>(256), 1);
            Mul(ub<T>(64), ub<T>(512), ub<T>(512), 1);
            Adds(ub<T>(96), ub<T>(512), least, 1);
            Muls(ub<T>(128), ub<T>(256), most, 1);
        };
        bug ? run(int16_t(INT16_MAX), int16_t(INT16_MIN)) : run(INT32_MAX, INT32_MIN);
        drain();
        DataCopy(gm<int32_t>(out), ub<int32_t>(), 40);",
    );
    // The manual's tables of boundary values, in INF/NAN mode.
    let expected = [-2, 1, 0, 0, 1];
    assert_eq!(kernel.passes(0).output::<i32>(40).into_iter().step_by(8).collect::<Vec<_>>(), expected);
    assert_eq!(kernel.passes(1).output::<i16>(80).into_iter().step_by(16).map(i32::from).collect::<Vec<_>>(), expected);
}

#[test]
fn a_row_maximum_is_broadcast_back_over_its_row() {
    // Eight rows of 13 lanes, 16 apart. The other lanes are dirty throughout.
    let kernel = Kernel::new(
        VECTOR,
        "DataCopyPad(ub(), gm(in), {8, 52, 0, 0, 0}, {});
        drain();
        WholeReduceMax(ub(1024), ub(), bug == 1 ? 14 : 13, 8, 1, 1, 2, ReduceOrder::ORDER_ONLY_VALUE);
        drain();
        Brcb(ub(2048), ub(1024), 1, {1, 8});
        drain();
        Sub(ub(), ub(), ub(2048), 16, 8, {1, 1, 0, 2, 2, 1});
        drain();
        DataCopyPad(gm(out), ub(), {8, 52, 0, 0, 0});",
    )
    .input(&ramp(104));
    let expected: Vec<f32> = (0..104u8).map(|at| f32::from(at % 13) - 12.0).collect();
    assert_eq!(kernel.passes(0).output::<f32>(104), expected);
    kernel.fails(1, Uninitialized, "row 0, element 0");
}

#[test]
fn cast_rounds_ties_by_its_mode() {
    let kernel = Kernel::new(
        VECTOR,
        "DataCopy(ub(), gm(in), 16);
        drain();
        Cast(ub<half>(256), ub(), RoundMode(bug), 16);
        drain();
        Cast(ub<int8_t>(288), ub<half>(256), RoundMode(bug % 6), 16);
        drain();
        DataCopyPad(gm<int8_t>(out), ub<int8_t>(256), {1, 48, 0, 0, 0});",
    );
    // The first is the manual's example: halfway between 0.5 and the next half.
    let (tie, up) = (0.5f32 + 1.0 / 4096.0, 0.5 + 1.0 / 2048.0);
    let mut input = vec![tie, -tie, 2.5, -2.5, 300.0];
    input.resize(16, 0.0);
    let kernel = kernel.input(&input);
    let modes = [
        ([0.5, -0.5], [2, -2]),
        ([0.5, -0.5], [2, -2]),
        ([0.5, -up], [2, -3]),
        ([up, -0.5], [3, -2]),
        ([up, -up], [3, -3]),
        ([0.5, -0.5], [2, -2]),
        ([up, -up], [2, -2]),
    ];
    for (mode, (floats, [positive, negative])) in (0..).zip(modes) {
        let run = kernel.passes(mode);
        assert_eq!(run.output::<f16>(2), halves(floats), "mode {mode}");
        assert_eq!(run.output::<i8>(37)[34..], [positive, negative, 127], "mode {mode}");
    }
}

#[test]
fn operands_coincide_or_are_disjoint() {
    let kernel = Kernel::new(
        VECTOR,
        "switch (bug) {
            case 0: Cast(ub<half>(), ub(), RoundMode::CAST_RINT, 1000); break;
            case 1: Cast(ub(), ub<half>(), RoundMode::CAST_NONE, 1000); break;
            case 2: Adds(ub(32), ub(), 1.0f, 64); break;
            case 3: Adds(ub(256), ub(), 1.0f, 128); break;
            case 4: Max(ub(), ub(256), ub(), 64, 4, {1, 1, 1, 0, 8, 0}); break;
            case 5: Max(ub(), ub(), ub(256), 64, 4, {1, 1, 1, 0, 0, 8}); break;
            case 6: Adds(ub(), ub(), 1.0f, 65, 1, {}); break;
            case 7: Adds(ub(), ub(), 1.0f, 2147483647); break;
            case 8: Adds(ub(), ub(), 1.0f, -1); break;
        }",
    );
    kernel.passes(0);
    kernel.fails(1, Race, "partly the same bytes");
    kernel.fails(2, Race, "partly the same bytes");
    kernel.fails(3, Race, "an earlier repeat");
    kernel.passes(4);
    kernel.fails(5, Race, "an earlier repeat");
    kernel.warns(6, FieldRange, "mask is 65");
    kernel.fails(7, OutOfBounds, "UB ends at 0x30000");
    kernel.fails(8, FieldRange, "the count is -1");
}

#[test]
fn the_scalar_unit_reads_and_writes_ub() {
    let kernel = Kernel::new(
        VECTOR,
        "DataCopy(ub(), gm(in), 8);
        if (bug != 1) pass<HardEvent::MTE2_S>();
        ub().SetValue(0, ub().GetValue(bug == 3 ? 8 : 7) + ub().GetValue(6));
        if (bug != 2) pass<HardEvent::S_MTE3>();
        pass<HardEvent::MTE2_MTE3>();
        DataCopy(gm(out), ub(), 8);",
    )
    .input(&ramp(8));
    assert_eq!(kernel.passes(0).output::<f32>(2), [13.0, 1.0]);
    kernel.fails(1, Race, "MTE2_S");
    kernel.fails(2, Race, "S_MTE3");
    kernel.fails(3, Uninitialized, "GetValue");
    assert!(
        kernel.launch(0, |launch| launch.values(false)).is_err_and(|error| error.to_string().contains("no values"))
    );
}

#[test]
fn atomic_adds_commute_and_have_a_fixed_order() {
    let kernel = Kernel::new(
        "MIX_AIV_1_0",
        "Duplicate(ub(), 0.0f, 16384);
        drain();
        if (GetBlockIdx() == 0 && bug != 1) DataCopy(gm(out), ub(), 16384);
        if (bug != 2) SyncAll();
        drain();
        Duplicate(ub(), 1.0f / (GetBlockIdx() + 3), 16384);
        drain();
        SetAtomicAdd<float>();
        if (bug == 3) DataCopy(gm<half>(out), ub<half>(), 16);
        DataCopy(gm(out), ub(), 16384);
        SetAtomicNone();",
    )
    .blocks(40);
    let sum = (3..43u8).fold(0.0, |sum, term| sum + 1.0 / f32::from(term));
    for threads in [1, 4] {
        assert_eq!(kernel.launch(0, |launch| launch.threads(threads)).unwrap().output::<f32>(16384), [sum; 16384]);
    }
    kernel.fails(1, Uninitialized, "atomic add");
    kernel.fails(2, Race, "adds to GM");
    kernel.fails(3, Unsupported, "SetAtomicAdd<float>");
}
