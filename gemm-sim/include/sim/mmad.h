// Mmad and its modes.
#pragma once

namespace AscendC {

struct MmadParams {
    sim::U16 m, n, k;
    bool isBias = false;
    // A2 ignores these four.
    int32_t fmOffset = 0;
    bool enSsparse = false, enWinogradA = false, enWinogradB = false;
    sim::U8 unitFlag;
    bool kDirectionAlign = false, cmatrixSource = false, cmatrixInitVal = true;

    MmadParams() {}
    MmadParams(sim::U16 rows, sim::U16 columns, sim::U16 depth, sim::U8 flag, bool fromBias, bool fromZero)
        : m(rows), n(columns), k(depth), unitFlag(flag), cmatrixSource(fromBias), cmatrixInitVal(fromZero) {}
    MmadParams(sim::U16 rows, sim::U16 columns, sim::U16 depth, bool adds, int32_t offset, bool sparse, bool winogradA,
               bool winogradB)
        : m(rows), n(columns), k(depth), isBias(adds), fmOffset(offset), enSsparse(sparse), enWinogradA(winogradA),
          enWinogradB(winogradB) {}
};

// Without a bias tensor, `cmatrixSource` means the start of the bias table.
#define SIM_MMAD(sparse, fromZero, hasBias, bias)                                                                     \
    sim::record(sim::Op::Mmad, at,                                                                                    \
                {sparse, SIM_WORDS(c.simOperand), SIM_WORDS(a.simOperand), SIM_WORDS(b.simOperand), p.m.value,        \
                 p.n.value, p.k.value, p.unitFlag.value, p.kDirectionAlign, fromZero, hasBias, bias})
#define SIM_BIAS_TABLE int64_t(TPosition::C2) | sim::element<C> << 8

template <class C, class A, class B, class Bias>
inline void Mmad(const LocalTensor<C>& c, const LocalTensor<A>& a, const LocalTensor<B>& b,
                 const LocalTensor<Bias>& bias, const MmadParams& p, SIM_HERE) {
    SIM_MMAD(false, p.cmatrixInitVal, true, SIM_WORDS(bias.simOperand));
}

template <class C, class A, class B>
inline void Mmad(const LocalTensor<C>& c, const LocalTensor<A>& a, const LocalTensor<B>& b, const MmadParams& p,
                 SIM_HERE) {
    SIM_MMAD(false, p.cmatrixInitVal && !p.isBias, p.cmatrixSource, SIM_BIAS_TABLE);
}

template <class C = int32_t, class T = int8_t>
inline void MmadWithSparse(const LocalTensor<C>& c, const LocalTensor<T>& a, const LocalTensor<T>& b,
                           const MmadParams& p, SIM_HERE) {
    SIM_MMAD(true, p.cmatrixInitVal, p.cmatrixSource, SIM_BIAS_TABLE);
}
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
