// The high-level library's functions of one element. As on the device, most work in float whatever they are given.
#pragma once

namespace sim {

using Floats = LocalTensor<float>;

// Calls `formula(y, x, spare, count)` on as much at a time as the scratch holds. y may be x.
template <int spares, class T, class Formula>
void inFloat(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LocalTensor<uint8_t>& scratch, uint32_t count,
             Formula formula, Site at) {
    static_assert(AscendC::SupportType<T, half, float>(), "this function takes half and float");
    constexpr bool widens = sizeof(T) == 2;
    constexpr uint32_t arrays = spares + widens, unit = 32 / sizeof(T);
    const uint32_t step = arrays ? unit * pieces(scratch, 4 * unit * arrays, at) : count;
    const Floats spare = scratch.ReinterpretCast<float>(), wide = spare[spares * step];
    for (uint32_t done = 0; done < count; done += step) {
        const uint32_t now = min(step, count - done);
        settle(at);
        if constexpr (widens) {
            Cast(wide, src[done], AscendC::RoundMode::CAST_NONE, now, at), settle(at);
            formula(wide, wide, spare, now), settle(at);
            Cast(dst[done], wide, AscendC::RoundMode::CAST_NONE, now, at);
        } else {
            formula(dst[done], src[done], spare, now);
        }
    }
    settle(at);
}

} // namespace sim

namespace AscendC {

// Each has four forms: with or without scratch, and with or without a count.
#define SIM_FORMULA(name, spares, ...)                                                                                \
    template <class T, bool isReuseSource = false, bool = false>                                                      \
    void name(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LocalTensor<uint8_t>& scratch,              \
              uint32_t count, SIM_HERE) {                                                                             \
        const auto formula = [at](const auto& y, const auto& x, const auto& spare, uint32_t n) { __VA_ARGS__; };      \
        sim::inFloat<spares>(dst, src, scratch, count, formula, at);                                                  \
    }                                                                                                                 \
    template <class T, bool isReuseSource = false, bool = false>                                                      \
    void name(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LocalTensor<uint8_t>& scratch, SIM_HERE) {  \
        name(dst, src, scratch, src.GetSize(), at);                                                                   \
    }                                                                                                                 \
    template <class T, bool isReuseSource = false, bool = false>                                                      \
    void name(const LocalTensor<T>& dst, const LocalTensor<T>& src, uint32_t count, SIM_HERE) {                       \
        name(dst, src, sim::spare(at), count, at);                                                                    \
    }                                                                                                                 \
    template <class T, bool isReuseSource = false, bool = false>                                                      \
    void name(const LocalTensor<T>& dst, const LocalTensor<T>& src, SIM_HERE) {                                       \
        name(dst, src, src.GetSize(), at);                                                                            \
    }
#define SIM_THEN , sim::settle(at),

SIM_FORMULA(Sigmoid, 1, Duplicate(spare, 1.0f, n, at), sim::logisticDivisor(y, x, 1, n, at), Div(y, spare, y, n, at))
// From 8.8 on, the result is 1 in float.
SIM_FORMULA(Tanh, 1, Mins(y, x, 8.8f, n, at) SIM_THEN Maxs(y, y, -8.8f, n, at) SIM_THEN
            sim::logisticDivisor(spare, y, -2, n, at), Adds(y, spare, -2.0f, n, at) SIM_THEN Div(y, y, spare, n, at))
// x * sigmoid(1.59576912 * (x + 0.044715 * x^3))
SIM_FORMULA(Gelu, 1, Mul(spare, x, x, n, at) SIM_THEN Muls(spare, spare, 0.044715f, n, at) SIM_THEN
            Adds(spare, spare, 1.0f, n, at) SIM_THEN Mul(spare, spare, x, n, at) SIM_THEN
            sim::logisticDivisor(spare, spare, 1.59576912f, n, at), Div(y, x, spare, n, at))
SIM_FORMULA(Log, 0, Ln(y, x, n, at))
SIM_FORMULA(Log2, 0, Ln(y, x, n, at) SIM_THEN Muls(y, y, 1.44269504f, n, at))
SIM_FORMULA(Log10, 0, Ln(y, x, n, at) SIM_THEN Muls(y, y, 0.434294482f, n, at))
SIM_FORMULA(Floor, 0, Cast(y, x, RoundMode::CAST_FLOOR, n, at))
SIM_FORMULA(Ceil, 0, Cast(y, x, RoundMode::CAST_CEIL, n, at))
SIM_FORMULA(Round, 0, Cast(y, x, RoundMode::CAST_RINT, n, at))
SIM_FORMULA(Trunc, 0, Cast(y, x, RoundMode::CAST_TRUNC, n, at))
#undef SIM_THEN
#undef SIM_FORMULA

#define SIM_CLAMP(name, limit)                                                                                        \
    template <class T, bool isReuseSource = false>                                                                    \
    void name(const LocalTensor<T>& dst, const LocalTensor<T>& src, T bound, uint32_t count, SIM_HERE) {              \
        limit(dst, src, bound, count, at), sim::settle(at);                                                           \
    }                                                                                                                 \
    template <class T, bool isReuseSource = false>                                                                    \
    void name(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LocalTensor<uint8_t>&, T bound,             \
              uint32_t count, SIM_HERE) {                                                                             \
        name(dst, src, bound, count, at);                                                                             \
    }
SIM_CLAMP(ClampMax, Mins)
SIM_CLAMP(ClampMin, Maxs)
#undef SIM_CLAMP

} // namespace AscendC
