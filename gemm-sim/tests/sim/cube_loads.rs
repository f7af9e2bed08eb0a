//! The cube's loads: convolution, repeats, int4 and the sparse B, against plain loops over the logical matrices.

use gemm_sim::FaultKind::*;

use crate::support::*;

/// Puts an identity in L0B, so that the product of `m` x `k` is what the 3D load left in L0A.
const SHOW_L0A: &str = "auto show = [&](int m, int k) {
        DataCopy(l1(32768), gm<half>(in)[4096], Nd2NzParams(1, k, k, 0, 160, (k + 15) / 16 * 16, 1, 0));
        drain();
        LoadData(l0b(), l1(32768), {0, (k + 15) / 16 * ((k + 15) / 16), 1, 0, 0, false, 0});
        product(out, shape(m, k, k));
    };";

/// A ramp from 1, and at element 4096 an identity of 160 x 160.
fn ramp_and_identity() -> Vec<half::f16> {
    let identity = (0..160 * 160).map(|at| f32::from(at % 161 == 0));
    halves((0..4096).map(|at| (at % 2048 + 1) as f32).chain(identity))
}

fn showing(body: &str) -> Kernel {
    Kernel::new(CUBE, &format!("{SHOW_L0A} DataCopy(l1(), gm<half>(in), 2048); drain(); {body}"))
        .input(&ramp_and_identity())
}

#[test]
fn the_3d_load_unfolds_a_padded_strided_and_dilated_filter() {
    // Two planes of 5 x 6 pixels, and a filter of 2 x 2.
    let kernel = showing(
        "const uint8_t pads[4] = {1, 2, 0, 1};
        LoadData3DParamsV2<half> load(pads, 5, 6, 32, 128, bug == 3 ? 48 : 20, 0, 0, 2, 1, 2, bug == 2 ? 7 : 2, 1, 1,
                                      false, bug == 4, half(-3));
        load.dilationFilterW = 2;
        static constexpr IsResetLoad3dConfig keepsPadding{true, false};
        SetLoadDataPaddingValue(half(-7));
        if (bug == 1) LoadData<half, keepsPadding>(l0a(), l1(), load);
        else LoadData(l0a(), l1(), load);
        show(20, 128);",
    );
    let expected = |filler: f32| -> Vec<f32> {
        let element = |row: i32, column: i32| {
            let (plane, tap, channel) = (column / 64, column / 16 % 4, column % 16);
            let (y, x) = (row / 4 + tap / 2, row % 4 * 2 + tap % 2 * 2 - 1);
            if y < 5 && (0..6).contains(&x) { (((plane * 5 + y) * 6 + x) * 16 + channel + 1) as f32 } else { filler }
        };
        (0..20 * 128).map(|at| element(at / 128, at % 128)).collect()
    };
    assert_eq!(kernel.passes(0).output::<f32>(20 * 128), expected(-3.0));
    assert_eq!(kernel.passes(1).output::<f32>(20 * 128), expected(-7.0));
    kernel.fails(2, FieldRange, "the filter is larger than the padded map");
    kernel.fails(3, FieldRange, "mStartPt + mExtension is 48");
    kernel.fails(4, Unsupported, "enSmallK");
}

#[test]
fn the_3d_load_packs_four_channels() {
    // The manual's case: a filter of 3 x 3 over 4 channels makes rows of 36.
    let kernel = showing(
        "const uint8_t pads[4] = {};
        Load3DSetFMatrixCal(4, 4, pads);
        const uint64_t filter = 0x0101'0303'0101;
        LoadData(l0a(), l1(), LoadData3DParamsV2Pro(bug == 1 ? 6 : 4, false, false, false, false, false, 4 << 16 | 36, filter));
        show(bug == 2 ? 5 : 4, 36);",
    );
    let element = |row: u16, column: u16| ((row / 2 + column / 12) * 4 + row % 2 + column / 4 % 3) * 4 + column % 4 + 1;
    let expected: Vec<f32> = (0..144).map(|at| element(at / 36, at % 36).into()).collect();
    assert_eq!(kernel.passes(0).output::<f32>(144), expected);
    kernel.fails(1, FieldRange, "channelSize 6");
    kernel.fails(2, Uninitialized, "row 4");
}

#[test]
fn the_3d_load_repeats_along_either_axis_and_wraps_at_its_boundary() {
    // A zN matrix of 48 x 32, or in variant 1 of 32 x 48.
    let kernel = showing(
        "LoadData3DParamsV2<half> load;
        load.l1H = 1, load.l1W = bug == 1 ? 32 : 48, load.channelSize = bug == 1 ? 48 : 32;
        load.mExtension = load.kExtension = 16, load.enTranspose = bug == 2;
        SetLoadDataRepeat({bug == 4 ? 3 : 2, 2, bug == 1});
        SetLoadDataBoundary(bug == 3 ? 1280 : bug == 5 ? 512 : 0);
        LoadData(l0a(), l1(), load);
        if (bug == 1 || bug == 2) show(16, 32);
        else show(32, 16);",
    );
    let check = |bug, columns: u16, index: &dyn Fn(u16, u16) -> u16| {
        let expected: Vec<f32> = (0..512).map(|at| (index(at / columns, at % columns) + 1).into()).collect();
        assert_eq!(kernel.passes(bug).output::<f32>(512), expected, "variant {bug}");
    };
    let along_m = |row: u16, column: u16| (row / 16 * 32 + row % 16) * 16 + column;
    check(0, 16, &along_m);
    check(1, 32, &|row, column| column / 16 * 1024 + row * 16 + column % 16);
    check(2, 32, &|row, column| along_m(column, row));
    check(3, 16, &|row, column| along_m(row, column) % 640);
    kernel.fails(4, FieldRange, "mStartPt + mExtension is 64");
    kernel.fails(5, FieldRange, "boundaryValue");
}

#[test]
fn a_filter_goes_to_l0b_transposed() {
    // Every other pixel of 32, as the rows of B.
    let kernel = Kernel::new(
        CUBE,
        "DataCopy(l1<float>(), gm(in), 512);
        InitConstValue(l0a<float>(), {1, 2, 0, 1.0f});
        drain();
        LoadData3DParamsV2<float> load;
        load.l1H = 1, load.l1W = 32, load.strideW = 2, load.channelSize = load.mExtension = load.kExtension = 16;
        LoadData(l0b<float>(), l1<float>(), load);
        product<float>(out, shape(16, 16, 11));",
    )
    .input(&ramp(512));
    let sum = |column: u16| (0..11).map(|row| f32::from(column / 8 * 256 + 16 * row + column % 8)).sum();
    assert_eq!(kernel.passes(0).output::<f32>(16), (0..16).map(sum).collect::<Vec<f32>>());
}

#[test]
fn a_strided_filter_races_only_on_the_pixels_that_it_reads() {
    let kernel = Kernel::new(
        CUBE,
        "LoadData3DParamsV2<half> load;
        load.l1H = 1, load.l1W = 32, load.strideW = 2, load.channelSize = load.mExtension = load.kExtension = 16;
        LoadData(l0a(), l1(), load);
        DataCopy(l1(32 * (5 + bug)), gm<half>(in), 16);",
    );
    kernel.passes(0);
    kernel.fails(1, Race, "L1 bytes 0xc0..0xe0");
}

#[test]
fn load_data_walks_down_through_gm() {
    let kernel = Kernel::new(
        CUBE,
        "LoadData(l1(), gm<half>(in), {4 - bug, 3, 2, 0, 0, false, 1});
        drain();
        DataCopy(gm<half>(out), l1(), 768);",
    )
    .input(&halves(ramp(1280)));
    let starts: Vec<half::f16> = kernel.passes(0).output(768).into_iter().step_by(256).collect();
    assert_eq!(starts, halves([1024.0, 512.0, 0.0]));
    kernel.fails(1, FieldRange, "going down from startIndex");
}

#[test]
fn int4_multiplies_after_a_transposing_load() {
    // A of 20 x 70 at byte 0, and a row-major B of 70 x 64 at byte 2048. Rows take 64 and 32 bytes.
    let kernel = Kernel::new(
        CUBE,
        "using T = int4b_t;
        DataCopy(l1<T>(), gm<T>(in), Nd2NzParams(1, 20, 35, 0, 64, 32, 1, 0));
        DataCopy(l1<T>(4096), gm<T>(in + 2048), Nd2NzParams(1, 70, 32, 0, 32, 128, 1, 0));
        drain();
        for (int band = 0; band < 2; ++band) LoadData(l0a<T>(1024 * band), l1<T>(512 * band), {0, 2, 2, 0, 0, false, 0});
        if (bug == 6) LoadData(l0b<T>(), l1<T>(4096), {0, 1, 1, 0, 0, true, 0});
        LoadData3DParamsV2<T> window;
        window.l1H = 1, window.l1W = 64, window.channelSize = window.mExtension = window.kExtension = 64;
        if (bug == 9) LoadData(l0b<T>(), l1<T>(4096), window);
        LoadDataWithTranspose(bug == 3 ? l0a<T>() : l0b<T>(), l1<T>(4096), {0, 2, 1, bug == 4 ? 2 : 3, 0});
        product<T, int32_t>(out, shape(20, 64, 70 + bug % 3));",
    );
    let mut rng = fastrand::Rng::with_seed(4);
    let bytes: Vec<u8> = (0..8192).map(|_| rng.u8(..)).collect();
    let nibble = |at: usize| (i32::from(bytes[at / 2] >> (at % 2 * 4) & 15) ^ 8) - 8;
    let sum = |at: usize| (0..70).map(|p| nibble(at / 64 * 128 + p) * nibble(4096 + p * 64 + at % 64)).sum();
    let kernel = kernel.input(&bytes);
    assert_eq!(kernel.passes(0).output::<i32>(1280), (0..1280).map(sum).collect::<Vec<i32>>());
    kernel.fails(1, Unsupported, "an odd k of 71");
    kernel.fails(3, Unsupported, "int4b_t to L0A");
    kernel.fails(4, Race, "writes some fractals twice");
    kernel.fails(6, Unsupported, "ifTranspose for int4b_t");
    kernel.fails(9, Unsupported, "int4b_t to L0B");
}

#[test]
fn a_sparse_b_picks_two_of_every_four() {
    // The input is two fractals of A, one of B, and B's indices.
    let kernel = Kernel::new(
        CUBE,
        "DataCopy(l1<int8_t>(), gm<int8_t>(in), bug == 1 ? 1536 : 1664);
        drain();
        LoadData(l0a<int8_t>(), l1<int8_t>(), {0, 2, 1, 0, 0, false, 0});
        LoadDataWithSparse(l0b<int8_t>(512), l1<int8_t>(512), l1<uint8_t>(bug == 2 ? 0 : 1408), {1, 1, 0, 0, 0, false, 0});
        if (bug != 3) drain();
        MmadWithSparse(l0c<int32_t>(), l0a<int8_t>(), l0b<int8_t>(512), {bug == 4 ? 1 : 16, 16, 64, false, 0, false, false, false});
        drain();
        Fixpipe(gm<int32_t>(out), l0c<int32_t>(), tile(16, 16));",
    );
    // The manual's table: two indices, and the elements that they pick.
    let table = [(2, 2, [2, 3]), (1, 2, [1, 3]), (0, 2, [0, 3]), (1, 1, [1, 2]), (0, 1, [0, 2]), (0, 0, [0, 1])];
    let choice = |column: usize, four: usize| table[(column + 5 * four) % 6];
    let mut rng = fastrand::Rng::with_seed(5);
    let mut input: Vec<i8> = (0..1536).map(|_| rng.i8(..)).collect();
    input.extend((0..128).map(|at| {
        let [low, high] = [0, 1].map(|half| choice(at / 8, at % 8 * 2 + half));
        (low.0 | low.1 << 2 | high.0 << 4 | high.1 << 6) as i8
    }));
    let sum = |at: usize| {
        let term = |kept: usize| {
            let p = kept / 2 * 4 + choice(at % 16, kept / 2).2[kept % 2];
            i32::from(input[p / 32 * 512 + at / 16 * 32 + p % 32]) * i32::from(input[1024 + at % 16 * 32 + kept])
        };
        (0..32).map(term).sum()
    };
    let kernel = kernel.input(&input);
    assert_eq!(kernel.passes(0).output::<i32>(256), (0..256).map(sum).collect::<Vec<i32>>());
    kernel.fails(1, Uninitialized, "row 0, element 0");
    kernel.fails(2, FieldRange, "it must be 0 to 2");
    kernel.fails(3, Race, "MTE1_M");
    kernel.fails(4, Unsupported, "m = 1");
}

#[test]
fn mmad_starts_from_the_bias_table_or_from_its_result() {
    let kernel = Kernel::new(
        CUBE,
        "ones();
        DataCopy(l1<float>(), gm(in), 16);
        drain();
        DataCopy(bt(), l1<float>(), 16);
        Mmad(l0c(), l0a(), l0b(), shape(16, 16, 3));
        drain();
        MmadParams params(16, 16, 5, 0, bug == 0, bug == 1);
        params.isBias = bug == 1;
        if (bug < 2) Mmad(l0c(), l0a(), l0b(), params);
        else Mmad(l0c(), l0a(), l0b(), l0c(1024 * (bug - 2)), params);
        drain();
        Fixpipe(gm(out), l0c(), tile(1, 2));",
    )
    .input(&ramp(16));
    assert_eq!(kernel.passes(0).output::<f32>(2), [5.0, 6.0]);
    assert_eq!(kernel.passes(1).output::<f32>(2), [8.0, 8.0]);
    assert_eq!(kernel.passes(2).output::<f32>(2), [8.0, 8.0]);
    kernel.fails(3, NotModelled, "a bias in L0C");
}

#[test]
fn a_kernel_may_use_the_newer_core_macros_and_constant_classes() {
    let kernel = Kernel::from_text(
        "#include <type_traits>
        #include \"prelude.h\"
        extern \"C\" __global__ __mix__(1, 1) void entry(GM_ADDR in, GM_ADDR out, uint32_t bug, uint64_t sync) {
        #ifdef __DAV_CUBE__
            MmadParams params = shape(1, 1, 1);
            params.k = std::integral_constant<int, 7>();
            ones();
            product(out, params);
        #elif defined(__DAV_VEC__)
            Duplicate(ub(), 2.0f, 8);
            drain();
            DataCopy(gm(out)[8], ub(), 8);
        #endif
            drain();
        }",
    );
    let output = kernel.passes(0).output::<f32>(9);
    assert_eq!([output[0], output[8]], [7.0, 2.0]);
}

#[test]
fn loads_from_l1_land_in_order_but_fills_and_loads_from_gm_do_not() {
    let kernel = Kernel::new(
        CUBE,
        "ones();
        for (int f = 0; f < 2; ++f) Fill(l1(512 * f), {1, 16, 0, half(f + 2)});
        drain();
        const LoadData2DParams one(0, 1, 0, 0, 0, false, 0);
        if (bug == 0) LoadData(l0b(), l1(), one);
        if (bug == 1) Fill(l0b(), {1, 1, 0, half(2)});
        if (bug == 2) LoadData(l0b(), gm<half>(in), one);
        LoadData(l0b(), l1(512), one);
        product(out, shape(16, 16, 1));",
    );
    assert_eq!(kernel.passes(0).output::<f32>(1), [3.0]);
    kernel.fails(1, Race, "PipeBarrier<PIPE_MTE1>");
    kernel.fails(2, Race, "MTE2_MTE1");
}
