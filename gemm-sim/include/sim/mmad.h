// Mmad and its modes.
#pragma once

namespace sim {

// The crate's `mmad::decode` goes by these values.
enum class Product { Plain, Sparse, ScaledByType, Mx };

template <class A, class B> constexpr Product productOf() {
    static_assert(isScaled<A> == isScaled<B>, "either both of Mmad's inputs have an MX type, or neither");
    return isScaled<A> ? Product::ScaledByType : Product::Plain;
}

} // namespace sim

namespace AscendC {

struct MmadParams {
    sim::U16 m, n, k;
    bool isBias = false;
    // Both architectures ignore these four.
    int32_t fmOffset = 0;
    bool enSsparse = false, enWinogradA = false, enWinogradB = false;
    sim::U8 unitFlag;
    bool kDirectionAlign = false, cmatrixSource = false, cmatrixInitVal = true;
#if SIM_950
    bool disableGemv = false;
#else
    static constexpr bool disableGemv = false;
#endif

    MmadParams() {}
    MmadParams(sim::U16 rows, sim::U16 columns, sim::U16 depth, sim::U8 flag, bool fromBias, bool fromZero)
        : m(rows), n(columns), k(depth), unitFlag(flag), cmatrixSource(fromBias), cmatrixInitVal(fromZero) {}
    MmadParams(sim::U16 rows, sim::U16 columns, sim::U16 depth, bool adds, int32_t offset, bool sparse, bool winogradA,
               bool winogradB)
        : m(rows), n(columns), k(depth), isBias(adds), fmOffset(offset), enSsparse(sparse), enWinogradA(winogradA),
          enWinogradB(winogradB) {}
};

// Without a bias tensor, `cmatrixSource` means the start of the bias table.
#define SIM_MMAD(product, fromZero, hasBias, bias)                                                                    \
    sim::record(sim::Op::Mmad, at,                                                                                    \
                {int64_t(product), SIM_WORDS(c.simOperand), SIM_WORDS(a.simOperand), SIM_WORDS(b.simOperand),         \
                 p.m.value, p.n.value, p.k.value, p.unitFlag.value, p.kDirectionAlign, fromZero, p.disableGemv,       \
                 hasBias, bias})
#define SIM_BIAS_TABLE int64_t(TPosition::C2) | sim::element<C> << 8

template <class C, class A, class B, class Bias>
inline void Mmad(const LocalTensor<C>& c, const LocalTensor<A>& a, const LocalTensor<B>& b,
                 const LocalTensor<Bias>& bias, const MmadParams& p, SIM_HERE) {
    SIM_MMAD((sim::productOf<A, B>()), p.cmatrixInitVal && !(SIM_950 && p.isBias), true, SIM_WORDS(bias.simOperand));
}

template <class C, class A, class B>
inline void Mmad(const LocalTensor<C>& c, const LocalTensor<A>& a, const LocalTensor<B>& b, const MmadParams& p,
                 SIM_HERE) {
    SIM_MMAD((sim::productOf<A, B>()), p.cmatrixInitVal && !p.isBias, p.cmatrixSource, SIM_BIAS_TABLE);
}

template <class C = int32_t, class T = int8_t>
inline void MmadWithSparse(const LocalTensor<C>& c, const LocalTensor<T>& a, const LocalTensor<T>& b,
                           const MmadParams& p, SIM_HERE) {
    SIM_MMAD(sim::Product::Sparse, p.cmatrixInitVal, p.cmatrixSource, SIM_BIAS_TABLE);
}

#if SIM_950
template <class T> constexpr bool simTakesMx = SupportType<T, fp8_e4m3fn_t, fp8_e5m2_t, fp4x2_e2m1_t, fp4x2_e1m2_t>();

template <class C, class A, class B, class Bias>
inline void MmadMx(const LocalTensor<C>& c, const LocalTensor<A>& a, const LocalTensor<B>& b,
                   const LocalTensor<Bias>& bias, const MmadParams& p, SIM_HERE) {
    static_assert(simTakesMx<A> && simTakesMx<B>, "MmadMx takes the fp8_* and fp4x2_* types");
    SIM_MMAD(sim::Product::Mx, p.cmatrixInitVal && !p.isBias, true, SIM_WORDS(bias.simOperand));
}

template <class C, class A, class B>
inline void MmadMx(const LocalTensor<C>& c, const LocalTensor<A>& a, const LocalTensor<B>& b, const MmadParams& p,
                   SIM_HERE) {
    static_assert(simTakesMx<A> && simTakesMx<B>, "MmadMx takes the fp8_* and fp4x2_* types");
    SIM_MMAD(sim::Product::Mx, p.cmatrixInitVal && !p.isBias, p.cmatrixSource, SIM_BIAS_TABLE);
}
#endif
#undef SIM_MMAD
#undef SIM_BIAS_TABLE

enum class HF32Mode { ENABLE, DISABLE };
enum class HF32TransMode { NEAREST_ZERO, NEAREST_EVEN };

inline void SetHF32Mode(HF32Mode mode, SIM_HERE) { SetHF32Mode(mode == HF32Mode::ENABLE, at); }
inline void SetHF32TransMode(HF32TransMode mode, SIM_HERE) {
    SetHF32TransMode(mode == HF32TransMode::NEAREST_ZERO, at);
}
inline void SetMMRowMajor(SIM_HERE) { SetMMLayoutTransform(true, at); }
inline void SetMMColumnMajor(SIM_HERE) { SetMMLayoutTransform(false, at); }

} // namespace AscendC
