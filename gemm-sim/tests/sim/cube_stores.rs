//! The ways out of L0C: layouts, several matrices, L1, scales, and the registers that DataCopy reads.

use gemm_sim::FaultKind::*;
use half::f16;

use crate::support::*;

/// Leaves `100 * row + column - 20` in 16 x 64 floats of L0C. Bytes from 1024 on of the input are `extra`.
fn counting(body: &str, extra: &[u64]) -> Kernel {
    let start = "DataCopy(l1<float>(), gm(in), 256);
        drain();
        DataCopy(bt(), l1<float>(512), 64);
        LoadData(l0a<float>(), l1<float>(), {0, 1, 1, 0, 0, false, 0});
        Fill(l0b<float>(), {1, 4, 0, 1.0f});
        drain();
        Mmad(l0c(), l0a<float>(), l0b<float>(), bt(), shape(16, 64, 1, false));
        drain();";
    let floats: Vec<f32> = (0..256).map(|at| if at < 128 { at / 8 * 100 } else { at - 148 } as f32).collect();
    let input = [bytemuck::cast_slice::<_, u8>(&floats), bytemuck::cast_slice(extra)].concat();
    Kernel::new(CUBE, &format!("{start} {body}")).input(&input)
}

fn value(row: usize, column: usize) -> f32 {
    (100 * row + column) as f32 - 20.0
}

fn scale(factor: f32, offset: i64, signed: bool) -> u64 {
    u64::from(factor.to_bits()) | (offset as u64 & 0x1ff) << 37 | u64::from(signed) << 46
}

#[test]
fn a_channel_split_makes_strips_of_eight() {
    let kernel = counting(
        "FixpipeParamsV220 params(bug == 1 ? 20 : 24, 3, 16, bug == 2 ? 2 : 3, false, NoQuant, 0, 1, 0, 0, 0, true);
        if (bug == 3) Fixpipe(gm(out), l0c(), params);
        else Fixpipe<float, float, CFG_NZ>(gm(out), l0c(), params);",
        &[],
    );
    let expected: Vec<_> = (0..72).map(|at| value(at / 8 % 3, at / 24 * 8 + at % 8)).collect();
    assert_eq!(kernel.passes(0).output::<f32>(72), expected);
    kernel.fails(1, Misaligned, "a multiple of 8, not 20");
    kernel.fails(2, Race, "writes some bytes of GM twice");
    kernel.fails(3, Unsupported, "a channel split");
}

#[test]
fn several_matrices_leave_in_one_call() {
    // Strips 0 and 2 of L0C, side by side.
    let kernel = counting(
        "FixpipeParamsV220 params(5, 3, 16, 10, false, NoQuant, 0, 2, bug == 2 ? 513 : 2, bug == 1 ? 4 : 5, 0);
        if (bug == 0 || bug == 4) {
            if (bug == 0) SetFixpipeNz2ndFlag(2, 2, 5);
            DataCopy(gm(out), l0c(), DataCopyCO12DstParams(5, 3, 10, 16, NoQuant, 0, false, true));
        } else Fixpipe(gm(out), l0c(), params);",
        &[],
    );
    let expected: Vec<_> = (0..30).map(|at| value(at / 10, at % 10 / 5 * 32 + at % 5)).collect();
    assert_eq!(kernel.passes(0).output::<f32>(30), expected);
    assert_eq!(kernel.passes(3).output::<f32>(30), expected);
    kernel.fails(1, Race, "dstNdStride is too small");
    kernel.fails(2, FieldRange, "srcNdStride is 513");
    kernel.fails(4, Uninitialized, "SetFixpipeNz2ndFlag");
}

#[test]
fn the_older_parameters_count_strips_and_gaps() {
    // Strips 0 and 2 of L0C, with two rows each.
    let kernel = counting(
        "FixpipeParams<float> params(2, 4, 1, bug ? 20 : 0);
        if (bug) params.nz2ndParams = {true, 1, 0, 0, 20};
        params.quantParams = {F322F16};
        Fixpipe(gm<half>(out), l0c(), params);",
        &[],
    );
    let strips = halves((0..64).map(|at| value(at / 16 % 2, at / 32 * 32 + at % 16)));
    assert_eq!(kernel.passes(0).output::<f16>(64), strips);
    let rows = halves((0..40).map(|at| value(at / 20, at % 20 / 16 * 16 + at % 20)));
    assert_eq!(kernel.passes(1).output::<f16>(40), rows);
}

#[test]
fn one_call_lowers_the_unit_flags_of_several_matrices() {
    let kernel = Kernel::new(
        CUBE,
        "ones();
        for (int i = 0; i < 2; ++i) Mmad(l0c(2048 * i), l0a(), l0b(), shape(16, 32, 3 + i, true, 3));
        Fixpipe(gm(out), l0c(), FixpipeParamsV220(32, 16, 16, 32, false, NoQuant, 0, bug == 1 ? 1 : 2, 2, 512, 3));",
    );
    assert_eq!(kernel.passes(0).output::<f32>(1024), [[3.0; 512], [4.0; 512]].concat());
    kernel.fails(1, UncleanExit, "unit flag");
}

#[test]
fn a_unit_flag_orders_what_came_before_its_product() {
    // The store reaches the bytes that the load read.
    let kernel = Kernel::new(
        CUBE,
        "ones();
        DataCopy(l1(8192), gm<half>(in), 16);
        if (bug == 0) pass<HardEvent::MTE2_M>();
        Mmad(l0c(), l0a(), l0b(), shape(16, 16, 1, true, 3));
        Fixpipe(gm(out), l0c(), tile(1, 1, 3));
        PipeBarrier<PIPE_FIX>();
        Fixpipe(gm(in), l0c(), tile(1, 1));",
    );
    let kernel = kernel.input(&[0_u8; 32]);
    kernel.passes(0);
    kernel.fails(1, Race, "DataCopy");
}

#[test]
fn the_unit_flags_of_unread_fractals_can_be_lowered() {
    let kernel = Kernel::new(
        CUBE,
        "ones();
        for (int k = 1; k <= 2; ++k) {
            Mmad(l0c(), l0a(), l0b(), shape(16, 32, k, true, 3));
            Fixpipe(gm(out)[k - 1], l0c(), tile(1, 1, 3));
            SetFixPipeConfig(l0c(), bug == 0);
            PipeBarrier<PIPE_M>();
        }",
    );
    assert_eq!(kernel.passes(0).output::<f32>(2), [1.0, 2.0]);
    kernel.fails(1, UnitFlag, "no Fixpipe lowers");
}

#[test]
fn a_result_goes_back_to_l1_with_its_dirt() {
    let kernel = counting(
        "if (bug == 3) Mmad(l0c(), l0a<float>(), l0b<float>(), shape(16, 31, 1));
        drain();
        FixpipeParamsV220 params(32, 4, 16, 4, true);
        if (bug == 2) Fixpipe<float, float, CFG_NZ>(l1<float>(2048), l0c(), params);
        params.quantPre = F322F16;
        Fixpipe<half, float, CFG_NZ>(l1(2048), l0c(), params);
        if (bug != 1) drain();
        DataCopy(gm<half>(out), l1(2048), 128);",
        &[],
    );
    let expected = halves((0..128).map(|at| value(at / 16 % 4, at / 64 * 16 + at % 16).max(0.0)));
    assert_eq!(kernel.passes(0).output::<f16>(128), expected);
    kernel.fails(1, Race, "Fixpipe on PIPE_FIX writes L1");
    kernel.fails(2, Unsupported, "float to L1");
    kernel.fails(3, Uninitialized, "element 79");
}

#[test]
fn bytes_merge_into_strips_of_32_and_saturate() {
    // The manual's shape of 48 columns: the last 16 stay a strip of their own.
    let kernel = counting(
        &format!(
            "if (bug != 2) SetFixpipePreQuantFlag(bug == 0 ? {}ull : {}ull);
            DataCopy(gm<int8_t>(out), l0c(), DataCopyCO12DstParams(48, 4, 4, 16, QF322B8_PRE, bug == 3 ? 2 : 0, false, false));",
            scale(0.5, -3, true),
            scale(1.0, 5, false)
        ),
        &[],
    );
    let sums = || (0..192).map(|at| if at < 128 { value(at / 32, at % 32) } else { value(at / 16 - 8, 32 + at % 16) });
    let signed: Vec<_> = sums().map(|sum| ((sum / 2.0).round_ties_even() - 3.0) as i8).collect();
    assert_eq!(kernel.passes(0).output::<i8>(192), signed);
    assert_eq!(kernel.passes(1).output::<u8>(192), sums().map(|sum| (sum + 5.0) as u8).collect::<Vec<_>>());
    kernel.fails(2, Uninitialized, "SetFixpipePreQuantFlag");
    kernel.fails(3, FieldRange, "reluPre is 2");
}

#[test]
fn each_column_has_its_scale_in_l1_or_in_the_fixpipe_buffer() {
    let scales: Vec<_> = (0..16).map(|column| scale(column as f32 / 4.0, column, true)).collect();
    let kernel = counting(
        "DataCopy(l1<uint64_t>(2048), gm<uint64_t>(in + 1024), 16);
        drain();
        FixpipeParamsV220 params = tile(1, 16);
        params.quantPre = bug == 4 ? QF322B8_PRE : VQF322B8_PRE;
        LocalTensor<uint64_t> table(TPosition::C2PIPE2GM, 128, 16);
        if (bug == 0 || bug == 4) Fixpipe(gm<int8_t>(out), l0c(), l1<uint64_t>(2048), params);
        else {
            if (bug != 2) DataCopy(table, l1<uint64_t>(2048), DataCopyParams(1, 1, 0, 0));
            if (bug != 3) SetFixPipeConfig(table);
            SetFixpipeNz2ndFlag(1, 0, 0);
            DataCopy(gm<int8_t>(out), l0c(), DataCopyCO12DstParams(16, 1, 16, 16, VQF322B8_PRE, 0, false, true));
            if (bug == 5) DataCopy(table, l1<uint64_t>(2048), 16);
        }",
        &scales,
    );
    let expected: Vec<_> =
        (0..16).map(|at| (value(0, at) * at as f32 / 4.0).round_ties_even() as i8 + at as i8).collect();
    assert_eq!(kernel.passes(0).output::<i8>(16), expected);
    assert_eq!(kernel.passes(1).output::<i8>(16), expected);
    kernel.fails(2, Uninitialized, "column 0's scale");
    kernel.fails(3, Uninitialized, "SetFixPipeConfig");
    kernel.fails(4, Unsupported, "the device would store nothing");
    kernel.fails(5, Race, "FB bytes 0x80..0x100");
}

#[test]
fn integer_sums_are_requantised() {
    // Each sum is 32 * 3 * -2.
    let kernel = Kernel::new(
        CUBE,
        &format!(
            "Fill(l0a<uint16_t>(), {{1, 1, 0, 0x0303}});
            Fill(l0b<uint16_t>(), {{1, 1, 0, 0xfefe}});
            drain();
            Mmad(l0c<int32_t>(), l0a<int8_t>(), l0b<int8_t>(), shape(16, 16, 32));
            drain();
            const uint64_t word = {}ull | uint64_t(bug == 2) << 36;
            Fixpipe(gm<int8_t>(out), l0c<int32_t>(), FixpipeParamsV220(1, 1, 16, 1, bug == 1, REQ8, word, 1, 0, 0, 0));",
            scale(2.0, 200, true)
        ),
    );
    // -384 stops at -256 before the offset is added.
    assert_eq!(kernel.passes(0).output::<i8>(1), [-56]);
    assert_eq!(kernel.passes(1).output::<i8>(1), [127]);
    kernel.fails(2, NotModelled, "shift");
}

#[test]
fn a_config_may_carry_the_flags_of_later_chips() {
    let kernel = counting(
        "static constexpr FixpipeConfig rows = {CO2Layout::ROW_MAJOR, false};
        Fixpipe<float, float, rows>(gm(out), l0c(), tile(2, 32));",
        &[],
    );
    let expected: Vec<_> = (0..64).map(|at| value(at / 32, at % 32)).collect();
    assert_eq!(kernel.passes(0).output::<f32>(64), expected);
}
