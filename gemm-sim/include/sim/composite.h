// The small functions of CANN's high-level library that most kernels use, made of basic calls as they are there. They
// follow the manual's formulas, so their last bits and their use of scratch may differ from the device's.
#pragma once

namespace sim {

using AscendC::LocalTensor;

inline LocalTensor<uint8_t> spare(Site at) {
    LocalTensor<uint8_t> rest;
    AscendC::PopStackBuffer<uint8_t, TPosition::VECCALC>(rest, at);
    return rest;
}

// How many pieces of `bytes` the scratch holds.
inline uint32_t pieces(const LocalTensor<uint8_t>& scratch, uint32_t bytes, Site at) {
    if (scratch.GetSize() < bytes) misuse(Misuse::PoolOverflow, bytes, scratch.GetSize(), at);
    return scratch.GetSize() / bytes;
}

inline void settle(Site at) { AscendC::PipeBarrier<PIPE_V>(at); }

// 1 + exp(-beta * src)
template <class T> void logisticDivisor(const LocalTensor<T>& dst, const LocalTensor<T>& src, float beta, uint32_t count, Site at) {
    Muls(dst, src, T(-beta), count, at), settle(at);
    Exp(dst, dst, count, at), settle(at);
    Adds(dst, dst, T(1), count, at), settle(at);
}

enum class Fold { Sum, Max, Min };

template <Fold fold, class T, class... Rest> void combine(const LocalTensor<T>& dst, const Rest&... rest) {
    if constexpr (fold == Fold::Sum) Add(dst, dst, rest...);
    else if constexpr (fold == Fold::Max) Max(dst, dst, rest...);
    else Min(dst, dst, rest...);
}

// Folds each row onto one repeat, in place or in the scratch, and then reduces that.
template <Fold fold, class T>
void reduceRows(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LocalTensor<uint8_t>& scratch, bool inPlace,
                uint32_t rows, uint32_t columns, uint32_t stride, Site at) {
    constexpr uint32_t lanes = 256 / sizeof(T);
    inPlace |= columns <= lanes;
    const uint32_t blocks = stride * sizeof(T) / 32, width = min(columns, lanes);
    const uint32_t step = blocks > 255 ? 1 : inPlace ? 255 : min(255u, pieces(scratch, 256, at));
    const uint32_t from = step > 1 ? blocks : 0, to = inPlace ? from : 8;
    for (uint32_t row = 0; row < rows; row += step) {
        const uint32_t count = min(step, rows - row);
        const LocalTensor<T> first = src[row * stride], work = inPlace ? first : scratch.ReinterpretCast<T>();
        if (!inPlace) Copy(work, first, lanes, count, {1, 1, to, from}, at), settle(at);
        for (uint32_t done = lanes; done < columns; done += lanes) {
            combine<fold>(work, first[done], min(lanes, columns - done), count, AscendC::BinaryRepeatParams(1, 1, 1, to, to, from), at);
            settle(at);
        }
        constexpr auto order = AscendC::ReduceOrder::ORDER_ONLY_VALUE;
        if constexpr (fold == Fold::Sum) WholeReduceSum(dst[row], work, width, count, 1, 1, to, at);
        else if constexpr (fold == Fold::Max) WholeReduceMax(dst[row], work, width, count, 1, 1, to, order, at);
        else WholeReduceMin(dst[row], work, width, count, 1, 1, to, order, at);
        settle(at);
    }
    resetMask();
}

template <Fold fold, bool alongRows, class T>
void reduceAxis(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LocalTensor<uint8_t>& scratch, bool inPlace,
                const uint32_t shape[], bool isPadded, Site at) {
    const uint32_t stride = AscendC::AlignUp(shape[1], 32 / sizeof(T));
    if (!isPadded && stride != shape[1]) return notModelled("a reduction of rows that are not padded to 32 bytes", at);
    if (alongRows) return reduceRows<fold>(dst, src, scratch, inPlace, shape[0], shape[1], stride, at);
    Adds(dst, src, T(0), shape[1], at), settle(at);
    for (uint32_t row = 1; row < shape[0]; ++row) combine<fold>(dst, src[row * stride], shape[1], at), settle(at);
}

template <char sign, class T> template <class Dst> void Arithmetic<sign, T>::into(const Dst& dst) const {
    if constexpr (sign == '+') Add(dst, left, right, dst.GetSize(), at);
    else if constexpr (sign == '-') Sub(dst, left, right, dst.GetSize(), at);
    else if constexpr (sign == '*') Mul(dst, left, right, dst.GetSize(), at);
    else if constexpr (sign == '/') Div(dst, left, right, dst.GetSize(), at);
    else if constexpr (sign == '&') And(dst, left, right, dst.GetSize(), at);
    else if constexpr (sign == '|') Or(dst, left, right, dst.GetSize(), at);
    else Compare(dst, left, right, AscendC::CMPMODE(sign), left.GetSize(), at);
}

} // namespace sim

namespace AscendC {

template <class T, bool isSetMask> void AscendCUtils::SetMask(int32_t len, sim::Site at) {
    if (isSetMask) SetVectorMask<T>(len, at);
}
template <class T, bool isSetMask> void AscendCUtils::SetMask(uint64_t high, uint64_t low, sim::Site at) {
    if (isSetMask) SetVectorMask<T>(high, low, at);
}
template <class> void AscendCUtils::SetMaskCount(sim::Site at) { AscendC::SetMaskCount(at); }
template <class> void AscendCUtils::SetMaskNorm(sim::Site at) { AscendC::SetMaskNorm(at); }

template <class T, bool isReuseSource = false>
inline void Swish(const LocalTensor<T>& dst, const LocalTensor<T>& src, uint32_t count, T beta, SIM_HERE) {
    sim::logisticDivisor(dst, src, beta, count, at);
    Div(dst, src, dst, count, at), sim::settle(at);
}
template <class T, bool isReuseSource = false>
inline void Silu(const LocalTensor<T>& dst, const LocalTensor<T>& src, uint32_t count, SIM_HERE) {
    Swish(dst, src, count, T(1), at);
}

// The device fills whole blocks, if there is more than one.
template <class T> inline void Arange(const LocalTensor<T>& dst, T first, T difference, int32_t count, SIM_HERE) {
    const uint32_t filled = count * sizeof(T) > 32 ? AlignUp(count, 32 / sizeof(T)) : count;
    CreateVecIndex(dst, T(0), filled, at), sim::settle(at);
    Muls(dst, dst, difference, filled, at), sim::settle(at);
    Adds(dst, dst, first, filled, at), sim::settle(at);
}
template <class T> inline void ArithProgression(const LocalTensor<T>& dst, T first, T difference, int32_t count, SIM_HERE) {
    Arange(dst, first, difference, count, at);
}

template <class T, int32_t rank, int32_t axis, bool isReuseSource = false>
inline void Broadcast(const LocalTensor<T>& dst, const LocalTensor<T>& src, const uint32_t dstShape[], const uint32_t srcShape[],
                      const LocalTensor<uint8_t>& scratch, SIM_HERE) {
    constexpr uint32_t lanes = 256 / sizeof(T);
    const uint32_t rows = rank == 1 ? 1 : dstShape[0], columns = dstShape[rank - 1], blocks = DivCeil(columns * sizeof(T), 32);
    if (sizeof(T) == 1 || (rows > 1 && columns * sizeof(T) % 32)) {
        return sim::notModelled("Broadcast of 8-bit types, or to rows that are not whole blocks", at);
    }
    // Along a row, each element first becomes a block.
    const bool spreads = srcShape[rank - 1] == 1, repeats = rank == 1 || srcShape[0] == 1;
    constexpr uint32_t group = 32 / sizeof(T);
    const uint32_t step = spreads && rows > 8 ? ::min(240u, group * sim::pieces(scratch, 32 * group, at)) : 240;
    const LocalTensor<T> spread = scratch.ReinterpretCast<T>();
    for (uint32_t row = 0; row < rows; row += step) {
        const uint32_t count = ::min(step, rows - row), first = repeats ? 0 : row;
        if (spreads) Brcb(spread, src[first], repeats ? 1 : DivCeil(count, 8), {1, 8}, at), sim::settle(at);
        for (uint32_t done = 0; done < columns; done += lanes) {
            Copy(dst[row * columns + done], spreads ? spread : src[first * columns + done], ::min(lanes, columns - done), count,
                 {1, !spreads, blocks, repeats ? 0 : spreads ? 1 : blocks}, at);
        }
        sim::settle(at);
    }
    sim::resetMask();
}
template <class T, int32_t rank, int32_t axis, bool isReuseSource = false>
inline void Broadcast(const LocalTensor<T>& dst, const LocalTensor<T>& src, const uint32_t dstShape[], const uint32_t srcShape[], SIM_HERE) {
    Broadcast<T, rank, axis>(dst, src, dstShape, srcShape, sim::spare(at), at);
}
template <class T, int32_t rank, int32_t axis, bool isReuseSource = false>
inline void BroadCast(const LocalTensor<T>& dst, const LocalTensor<T>& src, const uint32_t dstShape[], const uint32_t srcShape[],
                      const LocalTensor<uint8_t>& scratch, SIM_HERE) {
    Broadcast<T, rank, axis>(dst, src, dstShape, srcShape, scratch, at);
}
template <class T, int32_t rank, int32_t axis, bool isReuseSource = false>
inline void BroadCast(const LocalTensor<T>& dst, const LocalTensor<T>& src, const uint32_t dstShape[], const uint32_t srcShape[], SIM_HERE) {
    Broadcast<T, rank, axis>(dst, src, dstShape, srcShape, at);
}

namespace Pattern::Reduce {
struct AR { static constexpr bool simAlongRows = true; };
struct RA { static constexpr bool simAlongRows = false; };
} // namespace Pattern::Reduce

#define SIM_REDUCE_AXIS(fold)                                                                                         \
    template <class T, class Axes, bool isReuseSource = false, bool alongRows = Axes::simAlongRows>                   \
    inline void Reduce##fold(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LocalTensor<uint8_t>& scratch, \
                             const uint32_t shape[], bool srcInnerPad, SIM_HERE) {                                    \
        sim::reduceAxis<sim::Fold::fold, alongRows>(dst, src, scratch, isReuseSource, shape, srcInnerPad, at);        \
    }                                                                                                                 \
    template <class T, class Axes, bool isReuseSource = false, bool alongRows = Axes::simAlongRows>                   \
    inline void Reduce##fold(const LocalTensor<T>& dst, const LocalTensor<T>& src, const uint32_t shape[],            \
                             bool srcInnerPad, SIM_HERE) {                                                            \
        sim::reduceAxis<sim::Fold::fold, alongRows>(dst, src, sim::spare(at), isReuseSource, shape, srcInnerPad, at); \
    }
SIM_REDUCE_AXIS(Sum)
SIM_REDUCE_AXIS(Max)
SIM_REDUCE_AXIS(Min)
#undef SIM_REDUCE_AXIS

struct SumParams {
    uint32_t outter = 1, inner, n;
};
template <class T, int32_t reduceDim = -1, bool isReuseSource = false, bool isBasicBlock = false>
inline void Sum(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LocalTensor<uint8_t>& scratch, const SumParams& p, SIM_HERE) {
    sim::reduceRows<sim::Fold::Sum>(dst, src, scratch, false, p.outter, p.n, p.inner, at);
}
template <class T, int32_t reduceDim = -1, bool isReuseSource = false, bool isBasicBlock = false>
inline void Sum(const LocalTensor<T>& dst, const LocalTensor<T>& src, const SumParams& p, SIM_HERE) {
    Sum(dst, src, sim::spare(at), p, at);
}

} // namespace AscendC
