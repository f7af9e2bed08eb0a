//! Twenty-five ways in which silicon differs from a naive model. In each kernel, `bug` = 0 is the twin that is right.

use gemm_sim::FaultKind::*;
use half::{bf16, f16};

use crate::support::*;

#[test]
fn t01_pipes_overlap() {
    let kernel = Kernel::new(
        CUBE,
        "DataCopy(l1(), gm<half>(in), 256);
        if (bug != 1) pass<HardEvent::MTE2_MTE1>();
        LoadData(l0a(), l1(), {0, 1, 1, 0, 0, false, 0});
        DataCopy(l1(512), gm<half>(in), 256);
        if (bug != 2) pass<HardEvent::MTE1_MTE2>();
        PipeBarrier<PIPE_MTE2>();
        DataCopy(l1(480), gm<half>(in), 16);",
    );
    kernel.passes(0);
    kernel.fails(1, Race, "SetFlag<HardEvent::MTE2_MTE1>");
    let fault = kernel.fails(2, Race, "");
    assert_eq!(
        fault.to_string(),
        "race on cube core 0: nothing orders two accesses to L1 bytes 0x1e0..0x200
  test.cpp:4: LoadData on PIPE_MTE1 reads L1 bytes 0x0..0x200
      LoadData(l0a(), l1(), {0, 1, 1, 0, 0, false, 0});
  test.cpp:8: DataCopy on PIPE_MTE2 writes L1 bytes 0x1e0..0x200
      DataCopy(l1(480), gm<half>(in), 16);
  help: put SetFlag<HardEvent::MTE1_MTE2>(id) after the first, and its WaitFlag before the second"
    );
}

#[test]
fn t02_a_pipe_overlaps_with_itself() {
    let vector = Kernel::new(
        VECTOR,
        "Duplicate(ub(), 1.0f, 64);
        if (!bug) PipeBarrier<PIPE_V>();
        Adds(ub(256), ub(), 1.0f, 64);",
    );
    vector.passes(0);
    vector.fails(1, Race, "PipeBarrier<PIPE_V>");
    assert!(vector.launch(1, |launch| launch.assume_auto_sync(true)).is_ok());

    let cube = Kernel::new(
        CUBE,
        "InitConstValue(l1(), {1, 16, 0, half(0)});
        if (!bug) PipeBarrier<PIPE_MTE2>();
        DataCopy(l1(), gm<half>(in), 16);",
    );
    cube.passes(0);
    cube.fails(1, Race, "PipeBarrier<PIPE_MTE2>");
    assert!(cube.launch(1, |launch| launch.assume_auto_sync(true)).is_err());
}

#[test]
fn t03_small_accumulating_mmads_race() {
    let kernel = Kernel::new(
        CUBE,
        "ones();
        const int m = bug == 2 ? 32 : 48, n = bug == 2 ? 80 : 48;
        Mmad(l0c(), l0a(), l0b(), shape(m, n, 16));
        if (!bug) PipeBarrier<PIPE_M>();
        Mmad(l0c(), l0a(), l0b(), shape(m, n, 16, false));",
    );
    kernel.passes(0);
    kernel.fails(1, Race, "PipeBarrier<PIPE_M>");
    // Ten fractals.
    kernel.passes(2);
}

#[test]
fn t04_an_event_is_one_bit() {
    let kernel = Kernel::new(
        CUBE,
        "const int id = bug == 2 ? 6 : bug == 3 ? 8 : 5;
        SetFlag<HardEvent::MTE1_M>(id);
        if (bug == 1) SetFlag<HardEvent::MTE1_M>(id);
        WaitFlag<HardEvent::MTE1_M>(id);
        if (bug != 4) pass<HardEvent::M_MTE1>();
        pass<HardEvent::MTE1_M>(id);
        if (bug == 5) WaitFlag<HardEvent::MTE1_M>(id);",
    );
    kernel.passes(0);
    kernel.fails(1, Event, "runs twice");
    kernel.warns(2, Event, "id 6 is reserved");
    kernel.fails(3, Event, "id 8 does not exist");
    kernel.warns(4, Event, "may fire before the last WaitFlag");
    kernel.fails(5, Deadlock, "WaitFlag<HardEvent::MTE1_M>(5) never ends");
}

#[test]
fn t05_leftovers_reach_the_next_kernel() {
    let kernel = Kernel::new(
        MIXED,
        "if ASCEND_IS_AIC {
            ones();
            if (bug == 1) SetFlag<HardEvent::M_FIX>(0);
            Mmad(l0c(), l0a(), l0b(), shape(16, 16, 16, true, bug == 2 ? 3 : 0));
            CrossCoreSetFlag<2, PIPE_FIX>(0);
            if (bug == 4) return;
        } else if (bug != 3) CrossCoreWaitFlag(0);",
    );
    kernel.passes(0);
    kernel.fails(1, UncleanExit, "an event");
    kernel.fails(2, UncleanExit, "unit flags");
    kernel.fails(3, UncleanExit, "cross-core flag 0");
    kernel.warns(4, UncleanExit, "PipeBarrier<PIPE_ALL>");
}

#[test]
fn t06_a_live_tpipe_holds_three_events() {
    let kernel = Kernel::new(
        CUBE,
        "TPipe pipe;
        if (!bug) pipe.Destroy();
        pass<HardEvent::M_MTE1>(bug == 2 ? 3 : 2);",
    );
    kernel.passes(0);
    kernel.fails(1, Event, "a TPipe holds this event");
    kernel.passes(2);
}

#[test]
fn t07_the_wrong_core_drops_instructions() {
    let kernel = Kernel::new(
        MIXED,
        "if (g_coreType == AIV || bug == 1) pass<HardEvent::MTE2_V>();
        if (g_coreType == AIV || bug == 2) Duplicate(ub(), 0.0f, 8);
        if (g_coreType == AIC || bug == 3) Mmad(l0c(), l0a(), l0b(), shape(16, 16, 16));",
    );
    kernel.passes(0);
    kernel.fails(1, WrongCore, "PIPE_V");
    kernel.fails(2, WrongCore, "Duplicate needs UB");
    kernel.fails(3, WrongCore, "ASCEND_IS_AIC");
}

#[test]
fn t08_one_row_is_read_as_a_flat_vector() {
    let kernel = Kernel::new(
        CUBE,
        "InitConstValue(l0b(), {1, 2, 0, half(1)});
        if (bug == 2) DataCopy(l1(), gm<half>(in), 32);
        else DataCopy(l1(), gm<half>(in), Nd2NzParams(1, 1, 32, 0, 32, 16, 1, 0));
        drain();
        LoadData(l0a(), l1(), {0, 2, 1, 0, 0, false, 0});
        drain();
        Mmad(l0c(), l0a(), l0b(), shape(bug ? 1 : 16, 16, 32));
        drain();
        Fixpipe(gm(out), l0c(), tile(1, 16));",
    )
    .input(&halves(ramp(32)));
    assert_eq!(kernel.passes(0).output::<f32>(16), [496.0; 16]);
    kernel.fails(1, Uninitialized, "Fixpipe stores row 0");
    assert_eq!(kernel.passes(2).output::<f32>(16), [496.0; 16]);
}

#[test]
fn t09_mmad_derives_its_strides_from_its_shape() {
    // A transposed f32 A is padded to 16 along k. Element (p, i) of the input is 32 p + i.
    let kernel = Kernel::new(
        CUBE,
        "InitConstValue(l0b<float>(), {1, 1, 0, 1.0f});
        DataCopy(l1<float>(), gm(in), Nd2NzParams(1, 8, 32, 0, 32, 16, 1, 0));
        drain();
        LoadData3DParamsV2<float> load;
        load.l1H = 1, load.l1W = 16, load.channelSize = 32, load.mExtension = 16, load.kExtension = 32;
        load.enTranspose = true;
        LoadData(l0a<float>(), l1<float>(), load);
        MmadParams params = shape(32, 1, 8);
        params.kDirectionAlign = !bug;
        product<float>(out, params);",
    )
    .input(&ramp(256));
    let sums: Vec<f32> = ramp(32).iter().map(|i| 896.0 + 8.0 * i).collect();
    assert_eq!(kernel.passes(0).output::<f32>(32), sums);
    kernel.fails(1, Uninitialized, "row 16");
}

#[test]
fn t10_rounding_k_up_reads_dirty_rows() {
    let kernel = Kernel::new(
        CUBE,
        "ones();
        DataCopy(l1(), gm<half>(in), Nd2NzParams(1, 15, 16, 0, 16, 16, 1, 0));
        drain();
        LoadData(l0b(), l1(), {0, 1, 1, 0, 0, true, 0});
        product(out, shape(16, 16, bug ? 16 : 15));",
    )
    .input(&halves([1.0; 256]));
    assert_eq!(kernel.passes(0).output::<f32>(256), [15.0; 256]);
    kernel.fails(1, Uninitialized, "never written");
}

#[test]
fn t11_the_default_init_value_wipes_sums_and_bias() {
    let kernel = Kernel::new(
        CUBE,
        "DataCopy(l1<float>(), gm(in), 16);
        ones();
        DataCopy(bt(), l1<float>(), DataCopyParams(1, 1, 0, 0));
        drain();
        MmadParams first, second;
        first.m = first.n = first.k = second.m = second.n = second.k = 16;
        if (bug != 1) first.cmatrixInitVal = false;
        if (bug != 2) second.cmatrixInitVal = false;
        Mmad(l0c(), l0a(), l0b(), bt(), first);
        product(out, second);",
    )
    .input(&ramp(16));
    assert_eq!(kernel.passes(0).output::<f32>(3), [32.0, 33.0, 34.0]);
    assert_eq!(kernel.passes(1).output::<f32>(3), [32.0; 3]);
    assert_eq!(kernel.passes(2).output::<f32>(3), [16.0; 3]);
}

#[test]
fn t12_narrow_fields_wrap() {
    let kernel = Kernel::new(
        CUBE,
        "Nd2NzParams copy(1, 1, 16, 0, 16, 16, 1, 0);
        copy.srcDValue = 65535 + (bug == 1);
        DataCopy(l1(), gm<half>(in), copy);
        drain();
        LoadData2DParams load;
        load.repeatTimes = bug == 2 ? 256 : 128;
        LoadData(l0a(), l1(), load);",
    );
    kernel.passes(0);
    kernel.fails(1, FieldRange, "srcDValue is 65536, which wraps to 0 in 16 bits");
    kernel.fails(2, FieldRange, "repeatTimes is 256, which wraps to 0 in 8 bits");
}

#[test]
fn t13_legal_ranges_are_narrower_than_the_types() {
    let kernel = Kernel::new(
        CUBE,
        "DataCopy(l1(), gm<half>(in), DataCopyParams(4095 + (bug == 1), 0, 0, 0));
        DataCopy(l1(), gm<half>(in), Nd2NzParams(1, 1, 16, 0, 16, 16384 + (bug == 2), 1, 0));
        InitConstValue(l1(32), {1, 1, 32767 + (bug == 3), half(0)});
        Mmad(l0c(), l0a(), l0b(), shape(1, 0, 4095 + (bug == 4)));
        Fixpipe(gm(out), l0c(), tile(8192 + (bug == 5), 0));",
    );
    kernel.passes(0);
    for (bug, words) in (1..).zip(["blockCount is 4096", "is 16385", "dstGap is 32768", "k is 4096", "mSize is 8193"]) {
        kernel.fails(bug, FieldRange, words);
    }
}

#[test]
fn t14_data_copy_moves_whole_blocks() {
    let kernel = Kernel::new(
        VECTOR,
        "Duplicate(ub(), 1.0f, 16);
        drain();
        const auto last13 = gm(out)[16384 - 13];
        if (bug) DataCopy(last13, ub(), bug == 1 ? 13 : 16);
        else DataCopyPad(last13, ub(), {1, 13 * 4, 0, 0, 0});",
    );
    kernel.passes(0);
    kernel.fails(1, Misaligned, "drops the last 20 of 52");
    kernel.fails(2, OutOfBounds, "12 bytes past the allocation");
}

#[test]
fn t15_data_copy_pad_leaves_filler() {
    // Rows of 3 floats: 4 bytes apart in GM, and a block apart in UB.
    let kernel = Kernel::new(
        VECTOR,
        "DataCopyPad(ub(), gm(in), {2, 12, 4, 1, 0}, {true, 0, bug ? 0 : 1, -1.0f});
        drain();
        DataCopyPad(gm(out), ub(), {2, 16, 1, 0, 0});",
    )
    .input(&ramp(8));
    assert_eq!(kernel.passes(0).output::<f32>(8), [0.0, 1.0, 2.0, -1.0, 4.0, 5.0, 6.0, -1.0]);
    kernel.fails(1, Uninitialized, "row 0, element 3");
}

#[test]
fn t16_each_type_has_its_own_transposing_load() {
    let kernel = Kernel::new(
        CUBE,
        "InitConstValue(l0a<float>(), {1, 2, 0, 1.0f});
        // A square's two fractals lie side by side only in a tile of 16 rows.
        DataCopy(l1<float>(), gm(in), Nd2NzParams(1, 16, 16, 0, 16, bug == 3 ? 32 : 16, 1, 0));
        drain();
        if (bug == 1) LoadData(l0b<float>(), l1<float>(), {0, 1, 1, 0, 0, true, 0});
        LoadData3DParamsV2<int8_t> window;
        window.l1H = 1, window.l1W = window.channelSize = window.mExtension = window.kExtension = 32;
        if (bug == 2) LoadData(l0b<int8_t>(), l1<int8_t>(), window);
        LoadDataWithTranspose(l0b<float>(), l1<float>(), {0, 1, 1, 1, 0});
        product<float>(out, shape(16, 16, 16));",
    )
    .input(&ramp(256));
    let sums: Vec<f32> = ramp(16).iter().map(|j| 1920.0 + 16.0 * j).collect();
    assert_eq!(kernel.passes(0).output::<f32>(16), sums);
    kernel.fails(1, Unsupported, "ifTranspose for float");
    kernel.fails(2, Unsupported, "int8_t to L0B");
    kernel.fails(3, Uninitialized, "element 8");
}

#[test]
fn t17_start_addresses_are_aligned() {
    let kernel = Kernel::new(
        MIXED,
        "if ASCEND_IS_AIC {
            DataCopy(l1(bug == 1 ? 16 : 32), gm<half>(in + 1), 16);
            drain();
            LoadData(l0a(bug == 2 ? 256 : 512), l1(), {0, 1, 1, 0, 0, false, 0});
            DataCopy(bt(bug == 3 ? 32 : 64), l1<float>(), 16);
            drain();
            Mmad(l0c(bug == 4 ? 512 : 1024), l0a(), l0b(), shape(16, 16, 16));
        } else Duplicate(ub()[bug == 5 ? 13 : 16], 0.0f, 13);",
    );
    kernel.passes(0);
    for (bug, words) in (1..).zip(["of 32 bytes", "of 512 bytes", "of 64 bytes", "of 1024 bytes", "UB address 0x34"]) {
        kernel.fails(bug, Misaligned, words);
    }
}

#[test]
fn t18_unit_flags_must_match_fractal_by_fractal() {
    let kernel = Kernel::new(
        CUBE,
        "ones();
        for (int step = 0; step < 2; ++step) {
            Mmad(l0c(), l0a(), l0b(), shape(16, 32, 16, true, bug == 1 ? 2 : bug == 4 ? 1 : 3));
            Fixpipe(gm(out), l0c(), tile(9, bug == 2 ? 16 : 17, bug == 3 ? 0 : 3));
        }
        drain();
        InitConstValue(l0a(), {1, 1, 0, half(0)});
        drain();
        Mmad(l0c<int32_t>(), l0a<int8_t>(), l0b<int8_t>(), shape(16, 32, 32, true, 3));
        Fixpipe(gm<int32_t>(out + 4096), l0c<int32_t>(), tile(16, bug == 5 ? 16 : 17, 3));",
    );
    assert_eq!(kernel.passes(0).output::<f32>(153), [16.0; 153]);
    assert!(
        kernel
            .launch(1, |launch| launch.hazards(false))
            .is_err_and(|error| error.to_string().contains("no Mmad raises"))
    );
    kernel.fails(2, UnitFlag, "no Fixpipe lowers");
    kernel.fails(3, Race, "M_FIX");
    kernel.fails(4, FieldRange, "unitFlag is 1");
    kernel.warns(5, UnitFlag, "padding unread");
}

#[test]
fn t19_scales_keep_ten_bits_and_modes_are_not_deduced() {
    let kernel = Kernel::new(
        CUBE,
        "InitConstValue(l0a<int16_t>(), {1, 1, 0, 0x0101});
        InitConstValue(l0b<int16_t>(), {1, 1, 0, 0x0101});
        DataCopy(l1<uint64_t>(), gm<uint64_t>(in), 4);
        drain();
        Mmad(l0c<int32_t>(), l0a<int8_t>(), l0b<int8_t>(), shape(16, 16, 32));
        drain();
        FixpipeParamsV220 params = tile(1, 2);
        if (bug != 1) params.quantPre = DEQF16;
        if (bug != 2) params.deqScalar = 0x3f801fff;
        Fixpipe(gm<half>(out), l0c<int32_t>(), params);
        params.quantPre = VDEQF16;
        Fixpipe(gm<half>(out + 4), l0c<int32_t>(), l1<uint64_t>(), params);",
    )
    .input(&[0x3f80_3fffu64, 0xc000_0000, 0, 0]);
    // The whole scale 0x3f801fff would give 32.03125.
    assert_eq!(kernel.passes(0).output::<f16>(4), halves([32.0, 32.0, 32.03125, -64.0]));
    kernel.fails(1, Unsupported, "int32_t to half with quantPre = NoQuant");
    kernel.fails(2, FieldRange, "deqScalar has no default");
}

#[test]
fn t20_overflow_clamps_or_not() {
    let kernel = Kernel::new(
        CUBE,
        "if (bug != 1) AscendCUtils::SetOverflow(bug == 0);
        InitConstValue(l0a(), {1, 1, 0, half(-100)});
        InitConstValue(l0b(), {1, 1, 0, half(100)});
        drain();
        Mmad(l0c(), l0a(), l0b(), shape(16, 16, 16));
        drain();
        FixpipeParamsV220 params = tile(1, 1);
        params.quantPre = F322F16;
        Fixpipe(gm<half>(out), l0c(), params);",
    );
    assert_eq!(kernel.passes(0).output::<f16>(1), [f16::NEG_INFINITY]);
    kernel.warns(1, Overflow, "too large for half");
    assert_eq!(kernel.launch(1, |launch| launch).unwrap().output::<f16>(1), [f16::NEG_INFINITY]);
    assert_eq!(kernel.passes(2).output::<f16>(1), [f16::MIN]);

    let unrounded = Kernel::new(
        CUBE,
        "if (bug != 1) AscendCUtils::SetOverflow(bug == 0);
        ones();
        InitConstValue(l0a(), {1, 1, 0, half(1e6f)});
        product(out, shape(16, 16, 16));",
    );
    assert_eq!(unrounded.passes(0).output::<f32>(1), [f32::INFINITY]);
    assert_eq!(unrounded.passes(1).output::<f32>(1), [f32::INFINITY]);
    unrounded.fails(2, NotModelled, "how Mmad clamps");
}

#[test]
fn t21_bfloat16_has_no_arithmetic() {
    let kernel = Kernel::new(
        VECTOR,
        "const auto narrow = ub<bfloat16_t>();
        Duplicate(narrow, bfloat16_t(1.5f), 16);
        drain();
        if (bug == 1) Add(narrow, narrow, narrow, 16);
        Cast(ub(256), narrow, RoundMode::CAST_NONE, 16);
        drain();
        Add(ub(256), ub(256), ub(256), 16);
        drain();
        Cast(narrow, ub(256), bug == 2 ? RoundMode::CAST_NONE : RoundMode::CAST_RINT, 16);
        drain();
        DataCopy(gm<bfloat16_t>(out), narrow, 16);",
    );
    assert_eq!(kernel.passes(0).output::<bf16>(16), [bf16::from_f32(3.0); 16]);
    kernel.fails(1, Unsupported, "Add cannot take bfloat16_t");
    kernel.fails(2, Unsupported, "use CAST_RINT");
}

#[test]
fn t22_cross_core_counters_stop_at_15() {
    let kernel = Kernel::new(
        MIXED,
        "const int lead = bug == 1 ? 16 : 15;
        for (int step = 0; step < 40; ++step) {
            if ASCEND_IS_AIC {
                if (step >= lead) CrossCoreWaitFlag(1);
                CrossCoreSetFlag<2, PIPE_FIX>(0);
            } else {
                CrossCoreWaitFlag(0);
                if (step + lead < 40 && !(bug == 2 && GetSubBlockIdx() == 1)) CrossCoreSetFlag<2, PIPE_MTE3>(1);
            }
        }",
    );
    kernel.passes(0);
    kernel.fails(1, CrossCore, "counts only to 15");
    kernel.fails(2, Deadlock, "vector core 0 sets the flag, but vector core 1 does not");
}

#[test]
fn t23_a_cross_core_flag_covers_one_pipe() {
    let kernel = Kernel::new(
        MIXED,
        "if ASCEND_IS_AIC {
            ones();
            product(out + 1024, shape(16, 16, 16));
            if (bug == 1) CrossCoreSetFlag<2, PIPE_MTE2>(0);
            else CrossCoreSetFlag<2, PIPE_FIX>(0);
        } else {
            CrossCoreWaitFlag(0);
            DataCopy(ub(), gm(out + 1024), 8);
            drain();
            DataCopy(gm(out)[bug == 2 ? 0 : 8 * GetSubBlockIdx()], ub(), 8);
        }",
    );
    assert_eq!(kernel.passes(0).output::<f32>(16), [16.0; 16]);
    kernel.fails(1, Race, "CrossCoreSetFlag<mode, PIPE_FIX>");
    kernel.fails(2, Race, "on vector core 0");
    Kernel::new(CUBE, "CrossCoreSetFlag<0, PIPE_FIX>(0);").fails(0, CrossCore, "MIX type");
    Kernel::from_text(
        "#include \"kernel_operator.h\"
        extern \"C\" __global__ __mix__(0, 1) void entry(GM_ADDR, GM_ADDR, uint32_t, uint64_t) {
            AscendC::CrossCoreSetFlag<0, PIPE_MTE3>(0), AscendC::CrossCoreWaitFlag(0);
        }",
    )
    .warns(0, CrossCore, "SetSyncBaseAddr");
}

#[test]
fn t24_scalar_reads_can_be_stale() {
    let kernel = Kernel::new(
        VECTOR,
        "Duplicate(ub<int32_t>(), 21, 32);
        drain();
        DataCopy(gm<int32_t>(out), ub<int32_t>(), 32);
        if (bug != 2) drain();
        if (bug != 1) DataCacheCleanAndInvalid<int32_t, CacheLine::SINGLE_CACHE_LINE>(gm<int32_t>(out));
        drain();
        Duplicate(ub<int32_t>(), 2 * gm<int32_t>(out).GetValue(bug == 3 ? 16 : 15), 8);
        drain();
        DataCopy(gm<int32_t>(out), ub<int32_t>(), 8);",
    );
    assert_eq!(kernel.passes(0).output::<i32>(8), [42; 8]);
    (1..=3).for_each(|bug| drop(kernel.fails(bug, StaleRead, "DataCacheCleanAndInvalid")));
}

#[test]
fn t25_modes_are_sticky_and_l1_positions_alias() {
    let kernel = Kernel::new(
        CUBE,
        "SetAtomicAdd<float>();
        SetHF32Mode(true);
        if (bug != 1) SetAtomicNone();
        if (bug != 2) SetHF32Mode(false);
        DataCopy(LocalTensor<half>(TPosition::A1, 0, 16), gm<half>(in), 16);
        DataCopy(LocalTensor<half>(TPosition::B1, bug == 3 ? 0 : 32, 16), gm<half>(in), 16);",
    );
    kernel.passes(0);
    kernel.fails(1, UncleanExit, "SetAtomicNone");
    kernel.fails(2, UncleanExit, "SetHF32Mode(false)");
    kernel.fails(3, Race, "L1 bytes 0x0..0x20");
}
