// The kernels of ascend_950.rs. `bug` picks a variant.
#include <initializer_list>

#include "prelude_950.h"

// Each block of the input holds its own number, so L0A shows where each fractal came from.
inline void tileLoad(const Case& c) {
    DataCopy(l1(), gm<half>(c.in), 25 * 256);
    drain();
    LoadData(l0a(), l1(), LoadData2DParamsV2(2, 2, 2, 3, 5, 3, false, 0));
}

// A of 40 x 70, stored by columns, times B of 16 x 70.
template <class T> void transposed(const Case& c, LoadData2DParamsV2 params) {
    operands<T>(c, 16, 16, 70);
    toL1(c, 0, 70, bytes<T>(40), 80);
    drain();
    LoadData(l0a<T>(), l1<T>(), params);
    drain();
    Mmad(l0c(), l0a<T>(), l0b<T>(), shape(40, 16, 70));
    store(c, 40, 16);
}

inline void transposes(const Case& c) {
    if (c.bug == 0) transposed<half>(c, {0, 0, 5, 3, 5, 3, true, 0});
    else transposed<float>(c, {0, 0, 5, c.bug == 1 ? 6 : 5, 5, 3, true, 0});
}

inline void columnsToL1(const Case& c) {
    DataCopy(l1(), gm<half>(c.in), Dn2NzParams(2, 8, 23, 400, 16, 37, 2, 320));
    drain();
    LoadData(l0a(), l1(), LoadData2DParamsV2(0, 0, 5, 1, 5, 5, false, 0));
}

template <class A, class B, bool isScaled> void smallProduct(const Case& c, int m) {
    MmadParams params = shape(m, 40, 192);
    params.disableGemv = c.bug != 9;
    operands<A, B>(c, m, 40, 192);
    if constexpr (isScaled) {
        if (c.bug != 10) loadScaled<A, B>(c, m, 40, 192);
        MmadMx(l0c(), l0a<A>(c.bug == 11 ? 512 : 0), l0b<B>(), params);
    } else {
        params.kDirectionAlign = c.bug == 12;
        Mmad(l0c(), l0a<A>(), l0b<B>(), params);
    }
    store(c, m, 40);
}

inline void smallProducts(const Case& c) {
    using E4m3 = fp8_e4m3fn_t;
    using E5m2 = fp8_e5m2_t;
    if (c.bug == 0 || c.bug == 12) smallProduct<E4m3, E5m2, false>(c, 33);
    else if (c.bug == 1) smallProduct<E5m2, E4m3, false>(c, 33);
    else if (c.bug == 2) smallProduct<hifloat8_t, hifloat8_t, false>(c, 33);
    else if (c.bug == 3) smallProduct<E5m2, E4m3, true>(c, 33);
    else if (c.bug == 4) smallProduct<fp4x2_e2m1_t, fp4x2_e1m2_t, true>(c, 33);
    else if (c.bug == 6) smallProduct<E4m3, fp4x2_e2m1_t, true>(c, 33);
    else if (c.bug == 7) smallProduct<hifloat8_t, E4m3, false>(c, 33);
    else if (c.bug == 8) Mmad(l0c<int32_t>(), l0a<int4b_t>(), l0b<int4b_t>(), shape(16, 16, 64));
    else smallProduct<E4m3, E4m3, true>(c, 1);
}

// m = 48 and k = 1344 of fp4, whose scales are 3 bands of 21 blocks. Only the scales come from the input.
inline void longScales(const Case& c) {
    using Fp4 = fp4x2_e2m1_t;
    Fill(l1<uint16_t>(65536), {1, 48 * 21, 0, 0x2222});
    fetchScales(c, A_SCALES, 48, 21);
    fetchScales(c, B_SCALES, 48, 21);
    LoadData(l0a<Fp4>(), l1<Fp4>(65536), l1<fp8_e8m0_t>(A_SCALES), plain<Fp4>(48, 1344), {0, 0, 3, 21, 21, 21});
    LoadData(l0b<Fp4>(32768), l1<Fp4>(65536), l1<fp8_e8m0_t>(B_SCALES), plain<Fp4>(48, 1344), {0, 0, 3, 21, 21, 21});
    if (c.bug != 1) pass<HardEvent::MTE1_M>();
    MmadMx(l0c(), l0a<Fp4>(), l0b<Fp4>(32768), shape(48, 48, 1344));
    store(c, 48, 48);
}

// A bias of bfloat16 in all 1024 columns, under the unit flag, in the upper half of L0C.
inline void wideBias(const Case& c) {
    Fill(l1(), {1, 1024, 0, half(1)});
    DataCopy(l1<bfloat16_t>(65536), gm<bfloat16_t>(c.in), 1024);
    drain();
    LoadData(l0a(), l1(), plain(16, 16));
    LoadData(l0b(), l1(), plain(1024, 16));
    DataCopy(bt(), l1<bfloat16_t>(65536), DataCopyParams(1, 64, 0, 0));
    pass<HardEvent::MTE1_M>();
    auto params = rows(16, c.bug ? 1008 : 1024);
    params.unitFlag = 3;
    Mmad(l0c(96 << 10), l0a(), l0b(), bt(), shape(16, 1024, 16, false, 3));
    Fixpipe(gm(c.out), l0c(96 << 10), params);
}

template <class T, class Sum = float> void scaled(const Case& c, QuantMode_t mode, bool perColumn) {
    auto params = rows(16, 16);
    params.quantPre = mode;
    // 0.75, but for bits that the hardware drops.
    params.deqScalar = 0x1f3f401fff;
    if (perColumn) Fixpipe(gm<T>(c.out), l0c<Sum>(), l1<uint64_t>(A_SCALES), params);
    else Fixpipe(gm<T>(c.out), l0c<Sum>(), params);
}

inline void quantModes(const Case& c) {
    DataCopy(l1<uint64_t>(A_SCALES), gm<uint64_t>(c.in + A_SCALES), 16);
    sums(c, 16, 16, 16);
    const bool each = c.bug % 2;
    if (c.bug / 2 == 0) scaled<float>(c, each ? VQF322F32_PRE : QF322F32_PRE, each);
    if (c.bug / 2 == 1) scaled<half>(c, each ? VQF322F16_PRE : QF322F16_PRE, each);
    if (c.bug / 2 == 2) scaled<bfloat16_t>(c, each ? VQF322BF16_PRE : QF322BF16_PRE, each);
    if (c.bug / 2 == 3) scaled<fp8_e4m3fn_t>(c, each ? VQF322FP8_PRE : QF322FP8_PRE, each);
    if (c.bug / 2 == 4) scaled<hifloat8_t>(c, each ? VQF322HIF8_PRE : QF322HIF8_PRE, each);
    if (c.bug / 2 != 5) return;
    Fill(l1<uint16_t>(), {1, 16, 0, 0x0303});
    drain();
    LoadData(l0a<int8_t>(), l1<int8_t>(), plain<int8_t>(16, 32));
    LoadData(l0b<int8_t>(), l1<int8_t>(), plain<int8_t>(16, 32));
    drain();
    Mmad(l0c<int32_t>(), l0a<int8_t>(), l0b<int8_t>(), shape(16, 16, 32));
    drain();
    scaled<bfloat16_t, int32_t>(c, each ? VQS322BF16_PRE : QS322BF16_PRE, each);
}

// Ways to store the first 24 rows of a result of 64 x 32.
inline void layouts(const Case& c) {
    static constexpr FixpipeConfig NZ_TO_UB{CO2Layout::NZ, true};
    if ASCEND_IS_AIC {
        sums(c, 64, 32, 16);
        FixpipeParamsC310<CO2Layout::NZ> strips(32, 24, 64, 640);
        FixpipeParamsC310<CO2Layout::COLUMN_MAJOR> columns(32, 24, 64, 24);
        FixpipeParamsC310<> halves(c.bug == 5 ? 20 : 32, 24, 64, c.bug == 1 ? 16 : 32);
        strips.dualDstCtl = 1;
        columns.params.srcNzC0Stride = c.bug == 3;
        halves.dualDstCtl = c.bug == 1 ? 2 : 0;
        halves.subBlockId = true;
        if (c.bug == 0) Fixpipe<float, float, NZ_TO_UB>(ub(), l0c(), strips);
        else if (c.bug == 3 || c.bug == 4) Fixpipe<float, float, CFG_COLUMN_MAJOR>(gm(c.out), l0c(), columns);
        else Fixpipe<float, float, TO_UB>(ub(), l0c(), halves);
    }
    handOver();
    if (g_coreType == AIC) return;
    if (c.bug == 0) DataCopy(gm(c.out + 1536 * GetSubBlockIdx()), ub(), DataCopyParams(2, 24, 80 - 24, 0));
    if (c.bug == 1) dump(c, 1536);
    if (c.bug == 2 && GetSubBlockIdx() == 1 || c.bug == 6) dump(c, 3072);
}

// Each vector core doubles one fractal of A into L1, 20 times over, and the cube core adds up the products.
inline void throughL1(const Case& c) {
    const int part = GetSubBlockIdx();
    if ASCEND_IS_AIC {
        operands(c, 16, 16, 32);
        for (int step = 0; step < 20; ++step) {
            for (int id : {0, 16}) CrossCoreSetFlag<4, PIPE_MTE1>(id);
            for (int id : {1, 17}) if (c.bug != 1 || id == 1) CrossCoreWaitFlag<4, PIPE_MTE1>(id);
            LoadData(l0a(), l1(), plain(16, 32));
            pass<HardEvent::MTE1_M>();
            Mmad(l0c(), l0a(), l0b(), shape(16, 16, 32, step == 0));
            PipeBarrier<PIPE_M>();
            pass<HardEvent::M_MTE1>();
        }
        store(c, 16, 16);
        return;
    }
    DataCopy(ub<half>(), gm<half>(c.in)[16 * part], DataCopyParams(c.bug == 4 ? 15 : 16, 1, 1, 0));
    pass<HardEvent::MTE2_V>();
    Adds(ub<half>(512), ub<half>(), half(0), 256);
    Add(ub<half>(512), ub<half>(512), ub<half>(), 256);
    pass<HardEvent::V_MTE3>();
    for (int step = 0; step < 20; ++step) {
        if (c.bug == 2) CrossCoreWaitFlag<4, PIPE_V>(0);
        else CrossCoreWaitFlag<4, PIPE_MTE3>(0);
        DataCopy(l1(c.bug == 3 ? 0 : 512 * part), ub<half>(512), DataCopyParams(1, 16, 0, 0));
        CrossCoreSetFlag<4, PIPE_MTE3>(1);
    }
}

// The cube core signals after a long product. Meanwhile, a vector core has a long copy on another pipe.
inline void waits(const Case& c) {
    if ASCEND_IS_AIC {
        if (c.bug == 3) CrossCoreWaitFlag<4, PIPE_M>(1);
        for (int step = 0; step < 10; ++step) Mmad(l0c(), l0a(), l0b(), shape(256, 256, 64));
        for (int count = c.bug == 4 ? 16 : 1; count > 0; --count) CrossCoreSetFlag<4, PIPE_M>(0);
    } else if (GetSubBlockIdx() == 0) {
        if (c.bug == 1) CrossCoreWaitFlag<4, PIPE_S>(0);
        else CrossCoreWaitFlag<4, PIPE_V>(0);
        if (c.bug == 2) pass<HardEvent::V_MTE2>();
        // The signal depends on what comes after its wait.
        if (c.bug == 3) CrossCoreSetFlag<4, PIPE_MTE3>(1);
        DataCopy(ub(), gm(c.in), 16384);
    }
}

// A vector core is done with its UB before the cube starts, or only before the second of two products.
inline void relay(const Case& c) {
    if ASCEND_IS_AIC {
        auto params = rows(16, 32);
        params.unitFlag = 3;
        operands(c, 16, 16, 16);
        if (c.bug == 0) CrossCoreWaitFlag<4, PIPE_M>(0);
        Mmad(l0c(), l0a(), l0b(), shape(16, 16, 16, true, 3));
        if (c.bug == 1) CrossCoreWaitFlag<4, PIPE_M>(0);
        Mmad(l0c(1024), l0a(), l0b(), shape(16, 16, 16, true, 3));
        Fixpipe<float, float, TO_UB>(ub(), l0c(), params);
    } else if (GetSubBlockIdx() == 0) {
        Duplicate(ub(), 1.0f, 8);
        CrossCoreSetFlag<4, PIPE_V>(0);
    }
}

inline void rates(const Case& c) {
    using Fp8 = fp8_e4m3fn_t;
    using Fp4 = fp4x2_e2m1_t;
    auto params = rows(256, 128);
    params.dualDstCtl = c.bug == 5;
    for (int step = 0; step < 100 && g_coreType == AIC; ++step) {
        if (c.bug == 0) MmadMx(l0c(), l0a<Fp8>(), l0b<Fp8>(), shape(256, 256, 128));
        if (c.bug == 1) MmadMx(l0c(), l0a<Fp4>(), l0b<Fp4>(), shape(256, 256, 256));
        if (c.bug == 2) LoadData(l0b<Fp8>(), l1<Fp8>(), plain<Fp8>(256, 256));
        if (c.bug == 3) LoadData(l0b<Fp8>(), l1<Fp8>(), l1<fp8_e8m0_t>(), plain<Fp8>(256, 256), allScales(256, 256));
        if (c.bug == 4 || c.bug == 5) Fixpipe<float, float, TO_UB>(ub(), l0c(), params);
    }
    for (int step = 0; step < 100 && g_coreType == AIV; ++step) {
        if (c.bug == 6) Exp(ub(), ub(), 32768);
    }
}

template <class To, class From> void cast(RoundMode mode, int to, int from) { Cast(ub<To>(to), ub<From>(from), mode, 64); }

// From bfloat16 at 1024, by way of another type, and back to 0.
inline void vectors(const Case& c) {
    using Bf16 = bfloat16_t;
    constexpr auto none = RoundMode::CAST_NONE, rint = RoundMode::CAST_RINT;
    DataCopy(ub<Bf16>(1024), gm<Bf16>(c.in), 64);
    drain();
    AscendCUtils::SetOverflow(c.bug < 10);
    if (c.bug <= 5) cast<fp4x2_e2m1_t, Bf16>(RoundMode(c.bug), 2048, 1024), cast<Bf16, fp4x2_e2m1_t>(none, 0, 2048);
    if (c.bug == 6) cast<half, Bf16>(rint, 2048, 1024), cast<Bf16, half>(rint, 0, 2048);
    if (c.bug == 7) {
        cast<float, Bf16>(none, 2048, 1024), cast<fp8_e5m2_t, float>(rint, 3072, 2048);
        cast<float, fp8_e5m2_t>(none, 2048, 3072), cast<Bf16, float>(rint, 0, 2048);
    }
    if (c.bug == 8) cast<Bf16, int4b_t>(none, 0, 1024);
    if (c.bug == 9) pipe_barrier(PIPE_V);
    if (c.bug == 10) {
        Muls(ub<Bf16>(2048), ub<Bf16>(1024), Bf16(0x1p120f), 64);
        PipeBarrier<PIPE_V>();
        Max(ub<Bf16>(), ub<Bf16>(2048), ub<Bf16>(1024), 64);
    }
    if (c.bug == 11) cast<int32_t, int8_t>(none, 2048, 1024), cast<uint8_t, int32_t>(none, 0, 2048), cast<uint8_t, int32_t>(none, 64, 2048);
    if (c.bug == 12) Exp(ub<Bf16>(), ub<Bf16>(1024), 64);
    dump(c, 128);
}

CASES(ON_CUBE(tileLoad), ON_CUBE(transposes), ON_CUBE(columnsToL1), ON_CUBE(smallProducts), ON_CUBE(longScales),
      ON_CUBE(wideBias), ON_CUBE(quantModes), layouts, throughL1, waits, relay, rates, ON_VECTOR(vectors))
