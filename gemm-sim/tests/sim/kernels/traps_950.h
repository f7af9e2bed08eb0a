// The kernels of traps_950.rs. In each, `bug` = 0 is the twin that is right.
#include "prelude_950.h"

inline void t01(const Case& c) {
    const int m = c.bug == 2 ? 16 : 32;
    operands(c, m, 32, 32);
    for (int band = 0; c.bug && band < m / 16; ++band) LoadData(l0a(1024 * band), l1(512 * band), {0, 2, m / 16, 0, 0, false, 0});
    drain();
    Mmad(l0c(), l0a(), l0b(), shape(m, 32, 32));
    store(c, m, 32);
}

inline void t02(const Case& c) {
    operands(c, 32, 32, 32);
    if (!c.bug) LoadData(l0a(), l1(), LoadData2DParamsV2(0, 0, 1, 2, 2, 1, false, 0));
    drain();
    Mmad(l0c(), l0a(), l0b(), shape(16, 32, 32));
    store(c, 16, 32);
}

inline void t03(const Case& c) {
    operands(c, 16, 16, 16);
    if (c.bug == 0) LoadData(l0a(), l1(), LoadData2DParamsV2(0, 0, 1, 1, 1, 1, true, 0));
    if (c.bug == 1) LoadDataWithTranspose(l0a(), l1(), {0, 1, 1, 0, 0});
    if (c.bug == 2) Fill(l0a(), {1, 1, 0, half(0)});
    if (c.bug == 3) LoadData(l0a(), gm<half>(c.in), {0, 1, 1, 0, 0, false, 0});
    if (c.bug == 4) DataCopy(gm<half>(c.out), l1(), 256);
    if (c.bug == 5) LoadDataWithSparse(l0b<int8_t>(), l1<int8_t>(), l1<uint8_t>(), {0, 1, 1, 0, 0, false, 0});
    drain();
    Mmad(l0c(), l0a(), l0b(), shape(16, 16, 16));
    store(c, 16, 16);
}

// Loads rows 16 to 31 of A.
inline void t04(const Case& c) {
    operands(c, 32, 16, 32);
    if (c.bug == 0) LoadData(l0a(), l1(512), {0, 2, 2, 0, 0, false, 0});
    if (c.bug == 1) LoadData(l0a(), l1(), {1, 1, 2, 0, 0, false, 0});
    if (c.bug == 2) LoadData(l0b(), l1(B_AT), {1, 1, 1, 0, 0, true, 0});
    drain();
    Mmad(l0c(), l0a(), l0b(), shape(16, 16, 16));
    store(c, 16, 16);
}

inline void t05(const Case& c) {
    operands(c, 16, 256, 16);
    DataCopy(l1<float>(A_SCALES), gm(c.in + A_SCALES), 256);
    drain();
    DataCopy(bt(), l1<float>(A_SCALES), DataCopyParams(1, c.bug == 0 ? 32 : c.bug == 1 ? 16 : 31, 0, 0));
    drain();
    Mmad(l0c(), l0a(), l0b(), bt(), shape(16, 256, 16, false));
    store(c, 16, 256);
}

// Each variant stores two fractals, one after the other.
inline void t06(const Case& c) {
    sums(c, 16, 32, 16);
    if (c.bug < 2) Fixpipe<float, float, CFG_NZ>(gm(c.out), l0c(), FixpipeParamsV220(32, 16, 16, c.bug ? 32 : 256, false));
    else Fixpipe(gm(c.out), l0c(), FixpipeParamsV220(16, 16, 16, 16, false, NoQuant, 0, 2, c.bug == 3 ? 1 : 16, 256, 0));
}

inline void t07(const Case& c) {
    if ASCEND_IS_AIC {
        sums(c, 16, 16, 16);
        if (c.bug == 0) Fixpipe<float, float, TO_UB>(ub(), l0c(), rows(16, 16));
        if (c.bug == 1) Fixpipe<float, float, CFG_ROW_MAJOR>(ub(), l0c(), rows(16, 16));
        if (c.bug == 2) Fixpipe<float, float, TO_UB>(l1<float>(), l0c(), rows(16, 16));
    }
    handOver();
    if (g_coreType == AIV && GetSubBlockIdx() == 0) dump(c, 1024);
}

inline void t08(const Case& c) {
    if ASCEND_IS_AIC {
        sums(c, 16, 16, 16);
        auto params = rows(c.bug == 3 ? 15 : 16, 16);
        params.dualDstCtl = c.bug == 4 ? 2 : 1;
        params.reluEn = c.bug == 2;
        if (c.bug == 1) params.quantPre = F322F16, Fixpipe<half, float, TO_UB>(ub<half>(), l0c(), params);
        else Fixpipe<float, float, TO_UB>(ub(), l0c(), params);
    }
    handOver();
    if ASCEND_IS_AIV dump(c, 512);
}

using Fp8 = fp8_e4m3fn_t;
using Fp4 = fp4x2_e2m1_t;

inline void t09(const Case& c) {
    fetch<Fp8>(c, 32, 32, 128);
    loadScaled<Fp8>(c, 32, 32, 128);
    if (c.bug == 0) MmadMx(l0c(), l0a<Fp8>(), l0b<Fp8>(), shape(32, 32, 128));
    if (c.bug == 1) Mmad(l0c(), l0a<Fp8>(), l0b<Fp8>(), shape(32, 32, 128));
    if (c.bug == 2) Mmad(l0c(), l0a<mx_fp8_e4m3_t>(), l0b<mx_fp8_e4m3_t>(), shape(32, 32, 128));
    store(c, 32, 32);
}

// k is 70, of which Nd2Nz pads the third block. The fourth is the last 512 bytes of each tile.
inline void t10(const Case& c) {
    fetch<Fp8>(c, 16, 16, 70);
    if (c.bug != 2) Fill(l1(1536), {1, 16, 0, half(0)});
    if (c.bug != 3) Fill(l1(B_AT + 1536), {1, 16, 0, half(0)});
    loadScaled<Fp8>(c, 16, 16, 128);
    MmadMx(l0c(), l0a<Fp8>(), l0b<Fp8>(), shape(16, 16, c.bug == 1 ? 70 : 128));
    store(c, 16, 16);
}

// Multiplies the first 64 of 128 steps.
inline void t11(const Case& c) {
    fetch<Fp8>(c, 32, 32, 128);
    loadScaled<Fp8>(c, 32, 32, 128);
    if (c.bug == 2) DataCopy(l1<uint8_t>(B_SCALES), gm<uint8_t>(c.in + B_SCALES), 128);
    drain();
    if (c.bug != 1) {
        LoadData(l0a<Fp8>(), l1<Fp8>(), l1<fp8_e8m0_t>(A_SCALES), plain<Fp8>(32, 64), {0, 0, 2, 1, 2, 1});
        LoadData(l0b<Fp8>(), l1<Fp8>(B_AT), l1<fp8_e8m0_t>(B_SCALES), plain<Fp8>(32, 64), {0, 0, 2, 1, 2, 1});
    }
    drain();
    MmadMx(l0c(), l0a<Fp8>(), l0b<Fp8>(), shape(32, 32, 64));
    store(c, 32, 32);
}

// B is found by its index in nibbles, and copied by its size in bytes.
inline void t12(const Case& c) {
    const int width = c.bug == 1 ? 128 : 64, index = c.bug == 2 ? B_AT : 2 * B_AT;
    toL1(c, 0, 32, 64, 32);
    DataCopy(l1<Fp4>(B_AT), gm<Fp4>(c.in)[index], Nd2NzParams(1, 32, width, 0, width, 32, 1, 0));
    loadScaled<Fp4>(c, 32, 32, 128);
    Mmad(l0c(), l0a<Fp4>(), l0b<Fp4>(), shape(32, 32, c.bug == 3 ? 64 : 128));
    store(c, 32, 32);
}

// An int8 A of 40 x 70, stored by columns. Its tile in L0A is 4608 bytes, and the next stage is in use.
inline void t13(const Case& c) {
    operands<int8_t>(c, 16, 16, 70);
    toL1(c, 0, 70, 40, 96);
    drain();
    const int next = c.bug == 3 ? 4608 : 8192, m = c.bug == 4 ? 64 : 40;
    Mmad(l0c<int32_t>(65536), l0a<int8_t>(next), l0b<int8_t>(), shape(16, 16, 32));
    if (c.bug == 1) LoadData(l0a<int8_t>(), l1<int8_t>(), LoadData2DParamsV2(0, 0, 6, 2, 6, 3, true, 0));
    else if (c.bug == 2 || c.bug == 4) LoadData(l0a<int8_t>(), l1<int8_t>(), LoadData2DParamsV2(0, 0, 6, 2, 6, 4, true, 0));
    else if (c.bug == 5) LoadData(l0a<int8_t>(), l1<int8_t>(), LoadData2DParamsV2(0, 0, 5, 2, 6, 4, true, 0));
    else for (int strip = 0; strip < 3; ++strip) {
        LoadData(l0a<int8_t>(1536 * strip), l1<int8_t>(), LoadData2DParamsV2(2 * strip, 0, 2, 2, 6, 3, true, 0));
    }
    drain();
    Mmad(l0c<int32_t>(), l0a<int8_t>(), l0b<int8_t>(), shape(m, 16, 70));
    drain();
    Fixpipe(gm<int32_t>(c.out), l0c<int32_t>(), FixpipeParamsArch3510<>(16, 40, up(m, 16), 16));
}

inline void splitRows(const Case& c) {
    auto params = rows(16, 16);
    params.dualDstCtl = 1;
    sums(c, 16, 16, 16);
    Fixpipe<float, float, TO_UB>(ub(), l0c(), params);
}

inline void t14(const Case& c) {
    if ASCEND_IS_AIC {
        splitRows(c);
        CrossCoreSetFlag<2, PIPE_FIX>(0);
    } else {
        if (c.bug == 0) CrossCoreWaitFlag<2, PIPE_MTE3>(0);
        else CrossCoreWaitFlag<2, PIPE_V>(0);
        if (c.bug == 2) pass<HardEvent::V_MTE3>();
        DataCopy(gm(c.out + 512 * GetSubBlockIdx()), ub(), 128);
    }
}

inline void t15(const Case& c) {
    if ASCEND_IS_AIC {
        splitRows(c);
        CrossCoreSetFlag<4, PIPE_FIX>(3);
        if (c.bug != 2) CrossCoreSetFlag<4, PIPE_FIX>(19);
        CrossCoreWaitFlag<4, PIPE_FIX>(5);
        if (c.bug != 3) CrossCoreWaitFlag<4, PIPE_FIX>(21);
        splitRows(c);
    } else {
        if (c.bug == 1) CrossCoreWaitFlag(3);
        else CrossCoreWaitFlag<4, PIPE_MTE3>(3);
        DataCopy(gm(c.out + 512 * GetSubBlockIdx()), ub(), 128);
        CrossCoreSetFlag<4, PIPE_MTE3>(5);
    }
}

inline void t16(const Case& c) {
    if ASCEND_IS_AIC {
        if (c.bug == 1) CrossCoreSetFlag<2, PIPE_MTE3>(0);
        else CrossCoreSetFlag<2, PIPE_FIX>(0);
    } else {
        if (c.bug == 2) CrossCoreWaitFlag<2, PIPE_FIX>(0);
        else CrossCoreWaitFlag<2, PIPE_MTE3>(0);
    }
}

inline void load(const Case& c) {
    DataCopy(ub(1024), gm(c.in), 64);
    drain();
}

inline void t17(const Case& c) {
    load(c);
    if (c.bug != 3) AscendCUtils::SetOverflow(c.bug != 2);
    if (c.bug == 0) Mins(ub(1024), ub(1024), 448.0f, 64);
    Cast(ub<Fp8>(), ub(1024), RoundMode::CAST_RINT, 64);
    dump(c, 64);
}

// Bit 50 keeps a NaN, and bit 48 clamps.
inline void t18(const Case& c) {
    load(c);
    SetCtrlSpr<48, 48>(0);
    if (c.bug) SetCtrlSpr<50, 50>(1);
    TPipe pipe;
    if (!c.bug) SetCtrlSpr<50, 50>(1);
    Cast(ub<Fp8>(), ub(1024), RoundMode::CAST_RINT, 64);
    dump(c, 64);
}

inline void t19(const Case& c) {
    load(c);
    if (c.bug == 1) Cast(ub<Fp4>(), ub(1024), RoundMode::CAST_RINT, 64);
    if (c.bug == 2) Cast(ub<Fp8>(), ub(1024), RoundMode::CAST_ROUND, 64);
    if (c.bug == 3) Cast(ub<half>(), ub<Fp8>(1024), RoundMode::CAST_NONE, 64);
    Cast(ub<bfloat16_t>(2048), ub(1024), RoundMode::CAST_RINT, 64);
    Cast(ub<Fp4>(), ub<bfloat16_t>(2048), RoundMode::CAST_RINT, 64);
    dump(c, 32);
}

// Halves its input, or takes its root or its exponential.
inline void t20(const Case& c) {
    load(c);
    Duplicate(ub(2048), 2.0f, 64);
    if (c.bug == 0) Muls(ub(), ub(1024), 0.5f, 64);
    if (c.bug == 1) Div(ub(), ub(1024), ub(2048), 64);
    if (c.bug == 2) Sqrt(ub(), ub(1024), 64);
    if (c.bug == 3) Exp(ub(), ub(1024), 64);
    dump(c, 256);
}

inline void t21(const Case& c) {
    SetHF32Mode(c.bug == 0 || c.bug == 3);
    if (c.bug == 3) InitSocState();
    for (int step = 0; step < 100; ++step) {
        if (c.bug == 2) Mmad(l0c(), l0a(), l0b(), shape(256, 256, 32));
        else Mmad(l0c(), l0a<float>(), l0b<float>(), shape(256, 256, 32));
    }
    SetHF32Mode(false);
}

CASES(ON_CUBE(t01), ON_CUBE(t02), ON_CUBE(t03), ON_CUBE(t04), ON_CUBE(t05), ON_CUBE(t06), t07, t08, ON_CUBE(t09),
      ON_CUBE(t10), ON_CUBE(t11), ON_CUBE(t12), ON_CUBE(t13), t14, t15, t16, ON_VECTOR(t17), ON_VECTOR(t18),
      ON_VECTOR(t19), ON_VECTOR(t20), ON_CUBE(t21))
