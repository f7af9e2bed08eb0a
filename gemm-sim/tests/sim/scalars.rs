//! The scalar unit: its accesses to UB and GM, what the compiler orders for it, its helpers, and printing.

use gemm_sim::EstimateOptions;
use gemm_sim::FaultKind::*;

use crate::support::*;

#[test]
fn a_scalar_store_stays_in_the_cache_until_its_line_is_cleaned() {
    let kernel = Kernel::new(
        "MIX_AIV_1_0",
        "auto words = gm<int32_t>(out);
        const int own = GetBlockIdx() * (bug == 1 ? 8 : 16);
        words.SetValue(own, 5 + GetBlockIdx());
        words.SetValue(own + 1, 2 * words.GetValue(own));
        if (bug != 2) DataCacheCleanAndInvalid<int32_t, CacheLine::SINGLE_CACHE_LINE>(words[own]);
        if (bug != 3) SyncAll();
        DataCopyPad(ub<int32_t>(), words[16 - own], {1, 8, 0, 0}, {});
        drain();
        DataCopyPad(words[32 + 2 * GetBlockIdx()], ub<int32_t>(), {1, 8, 0, 0});",
    )
    .blocks(2);
    assert_eq!(kernel.passes(0).output::<i32>(36)[32..], [6, 12, 5, 10]);
    kernel.fails(1, Race, "whole 64-byte line");
    kernel.fails(2, Race, "call DataCacheCleanAndInvalid");
    kernel.fails(3, Race, "SetValue");
}

#[test]
fn a_store_that_passes_the_cache_needs_no_line_of_its_own() {
    let kernel = Kernel::new(
        "MIX_AIV_1_0",
        "int32_t* words = reinterpret_cast<int32_t*>(out);
        WriteGmByPassDCache(words + GetBlockIdx(), int32_t(7 + GetBlockIdx()));
        if (!bug) SyncAll();
        WriteGmByPassDCache(words + 2 + GetBlockIdx(), ReadGmByPassDCache(words + 1 - GetBlockIdx()));",
    )
    .blocks(2);
    assert_eq!(kernel.passes(0).output::<i32>(4), [7, 8, 8, 7]);
    kernel.fails(1, NotModelled, "polling");
}

#[test]
fn an_element_in_parentheses_is_a_reference() {
    let kernel = Kernel::new(
        VECTOR,
        "auto x = ub<int32_t>(), y = ub<int32_t>(32);
        for (int i = 0; i < 40; ++i) x(i % 4) = gm<int32_t>(in)(i % 4);
        const auto first = x(0);
        x(0) = 0;
        x(1) += x(2) * x(3);
        if (bug == 1) x(2) = y(0);
        if (bug == 2) Duplicate(y, 1, 8), x(2) = y(0);
        for (int i = 0; i < 4; ++i) gm<int32_t>(out)(i) = x(i);
        gm<int32_t>(out)(4) = first;",
    )
    .input(&[9, 1, 2, 3]);
    assert_eq!(kernel.passes(0).output::<i32>(5), [0, 7, 2, 3, 9]);
    kernel.fails(1, Uninitialized, "test.cpp:7");
    kernel.fails(2, Race, "V_S");
}

#[cfg(target_arch = "x86_64")]
#[test]
fn a_plain_pointer_stores_just_its_bytes() {
    let kernel = Kernel::new(
        VECTOR,
        "volatile int32_t* words = reinterpret_cast<int32_t*>(out) + GetBlockIdx() * (bug ? 8 : 16);
        words[0] = 0;
        words[2] = 20;
        words[2] += 1 + GetBlockIdx();
        reinterpret_cast<volatile int16_t*>(words)[6] = 0;",
    )
    .blocks(2);
    let words = kernel.passes(0).output::<i32>(20);
    // What was never written reads as ones.
    assert_eq!([&words[..4], &words[16..]], [[0, -1, 21, -65536], [0, -1, 22, -65536]]);
    kernel.fails(1, Race, "whole 64-byte line");
}

#[test]
fn the_compilers_scalar_events_order_what_follows_them() {
    let kernel = Kernel::new(
        VECTOR,
        "DataCopy(ub(), gm(in), 8);
        const float scale = bug ? 3 : ub().GetValue(3);
        Muls(ub(32), ub(), scale, 8);
        ub(32).SetValue(0, -1.0f);
        DataCopy(gm(out), ub(32), 8);",
    )
    .input(&ramp(8));
    kernel.fails(0, Race, "MTE2_S");
    let run = kernel.launch(0, |launch| launch.assume_auto_sync(true)).unwrap();
    assert_eq!(run.output::<f32>(4), [-1.0, 3.0, 6.0, 9.0]);
    let error = kernel.launch(1, |launch| launch.assume_auto_sync(true)).err().unwrap();
    assert!(error.to_string().contains("MTE2_V"), "{error}");
}

#[test]
fn a_loop_that_ends_on_a_computed_value_is_timed_as_it_ran() {
    let kernel = Kernel::new(
        VECTOR,
        "Duplicate(ub(), 1.0f, 8192);
        for (drain(); ub().GetValue(0) < 1 << bug; drain()) Add(ub(), ub(), ub(), 8192);",
    );
    let time = |doublings: u32| {
        let (memory, slots) = (gemm_sim::Memory::new().unwrap(), [0, 0, doublings.into(), 1]);
        let launch = gemm_sim::Launch::new(&kernel.program, &memory, Default::default(), 1, &slots);
        launch.run_and_estimate(EstimateOptions::new()).unwrap().1.unwrap().total_us()
    };
    let (none, ten, twenty) = (time(0), time(10), time(20));
    assert!(ten > none + 0.5 && (twenty - 2.0 * ten + none).abs() < 0.01, "{none}, {ten}, {twenty}");
}

/// The first five numbers are the manual's.
#[test]
fn scalar_helpers_printf_and_dump_tensor() {
    let kernel = Kernel::new(
        VECTOR,
        r#"printf("%ld %ld %ld %ld %ld|", GetSFFValue<1>(0x1000000000000100), GetSFFValue<0>(0xff), GetSFFValue<1>(0),
               CountBitsCntSameAsSignBit(0x0100000000000020), CountBitsCntSameAsSignBit(1));
        printf("%d %d %d %x|", Cast<float, int32_t, RoundMode::CAST_RINT>(2.5f), Cast<float, int32_t, RoundMode::CAST_ROUND>(2.5f),
               ScalarCast<float, int32_t, RoundMode::CAST_FLOOR>(-2.5f), Cast<float, half, RoundMode::CAST_ODD>(1.0001f).bits);
        printf("%5.2f %u %s 100%% %d %d %g\n", half(1.5f), -1, "text", min(3, 4l), GetBitCount<1>(7), sqrt(16.0f));
        Duplicate(ub<half>(), half(0.25f), 3);
        const uint32_t sizes[] = {2, 2};
        DumpTensor(ub<half>(), 7, 4, ShapeInfo(2, sizes));
        ascendc_assert(bug != 1, "bug is %u\n", bug);
        assert(bug != 2);
        if (bug == 3) Trap();
        if (bug == 4) *reinterpret_cast<volatile int*>(8) = 0;"#,
    );
    let text = "8 8 -1 6 62|2 3 -3 3c01| 1.50 4294967295 text 100% 3 3 4\n\
        DumpTensor: desc=7, position=UB, addr=0x0, size=4\n0.25 0.25\n0.25 ?\n";
    assert_eq!(kernel.passes(0).report.printed(), text);
    assert_eq!(kernel.fails(1, Assertion, "`bug != 1` is false: bug is 1\n  test.cpp:10").printed(), text);
    kernel.fails(2, Assertion, "`bug != 2` is false\n  test.cpp:11");
    kernel.fails(3, Assertion, "Trap");
    assert_eq!(kernel.fails(4, Crash, "bad pointer").printed(), text);
}

#[test]
fn tiling_data_and_lists_of_tensors_are_read_from_gm() {
    let kernel = Kernel::new(
        VECTOR,
        r#"struct Tiling { uint64_t offset; uint32_t rank, count; };
        struct Longer { uint64_t words[9]; };
        REGISTER_TILING_DEFAULT(Tiling);
        GET_TILING_DATA(tiling, in);
        GET_TILING_DATA_MEMBER(Tiling, count, count, in);
        if (bug) { GET_TILING_DATA_WITH_STRUCT(Longer, longer, in); }
        ListTensorDesc list(in);
        TensorDesc<float> second;
        uint64_t sizes[1];
        second.SetShapeAddr(sizes);
        list.GetDesc(second, 1);
        printf("%d %d %d %d %p %d", tiling.offset, count, list.GetSize(), second.GetShape(0), second.GetDataPtr(),
               GetUserWorkspace(out) - out);"#,
    )
    .input(&[40u64, 2 << 32 | 1, 11, 1, 22, 0x100, 0x200]);
    assert_eq!(kernel.passes(0).report.printed(), "40 2 2 22 0x200 16777216");
    kernel.fails(1, OutOfBounds, "past the allocation of 56 bytes");
}

#[test]
fn the_standard_header_leaves_assert_an_assertion() {
    let kernel = Kernel::from_text(
        r#"#include <cassert>
        #include "prelude.h"
        constexpr int halved(int even) { return assert(even % 2 == 0), even / 2; }
        __global__ __vector__ void entry(GM_ADDR, GM_ADDR, uint32_t bug, uint64_t) {
            assert(bug != halved(2) && "one is refused");
        #define NDEBUG
        #include <assert.h>
            assert(bug != 2);
        }"#,
    );
    kernel.passes(0);
    kernel.fails(1, Assertion, "one is refused\"` is false\n  test.cpp:5");
    kernel.passes(2);
}

#[test]
fn the_clock_counts_each_cores_calls_and_says_so() {
    let kernel = Kernel::new(
        VECTOR,
        r#"const int64_t start = GetSystemCycle();
        while (GetSystemCycle() - start < 5) {}
        printf("%ld ", GetSystemCycle());"#,
    )
    .blocks(2);
    kernel.warns(0, NotModelled, "not time\n  test.cpp:");
    assert_eq!(kernel.launch(0, |launch| launch).unwrap().report.printed(), "7 7 ");
}

#[test]
fn a_stale_read_of_another_cores_write_mentions_polling() {
    let kernel = Kernel::new(
        VECTOR,
        "auto flag = gm<int32_t>(out);
        if (GetBlockIdx() == 0) flag.SetValue(0, 1);
        do DataCacheCleanAndInvalid<int32_t, CacheLine::SINGLE_CACHE_LINE>(flag);
        while (flag.GetValue(0) != 1);",
    )
    .blocks(2);
    kernel.fails(0, StaleRead, "polls for the write is not modelled");
}
