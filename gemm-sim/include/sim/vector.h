// Vector instructions, each in its count form and in its form with a lane count and repeats.
#pragma once

namespace AscendC {

struct UnaryRepeatParams {
    sim::U16 dstBlkStride = 1, srcBlkStride = 1;
    sim::U8 dstRepStride = 8, srcRepStride = 8;

    UnaryRepeatParams() {}
    UnaryRepeatParams(sim::U16 dstBlock, sim::U16 srcBlock, sim::U8 dstRepeat, sim::U8 srcRepeat)
        : dstBlkStride(dstBlock), srcBlkStride(srcBlock), dstRepStride(dstRepeat), srcRepStride(srcRepeat) {}
};

struct BinaryRepeatParams {
    sim::U8 dstBlkStride = 1, src0BlkStride = 1, src1BlkStride = 1, dstRepStride = 8, src0RepStride = 8,
            src1RepStride = 8;

    BinaryRepeatParams() {}
    BinaryRepeatParams(sim::U8 dstBlock, sim::U8 src0Block, sim::U8 src1Block, sim::U8 dstRepeat, sim::U8 src0Repeat,
                       sim::U8 src1Repeat)
        : dstBlkStride(dstBlock), src0BlkStride(src0Block), src1BlkStride(src1Block), dstRepStride(dstRepeat),
          src0RepStride(src0Repeat), src1RepStride(src1Repeat) {}
};

struct BrcbRepeatParams {
    sim::U16 dstBlkStride = 1, dstRepStride = 8;

    BrcbRepeatParams() {}
    BrcbRepeatParams(sim::U16 block, sim::U16 repeat) : dstBlkStride(block), dstRepStride(repeat) {}
};

} // namespace AscendC

namespace sim {

// The crate's `Function` lists these in the same order.
enum class Function { Add, Sub, Mul, Div, Max, Min, Adds, Muls, Maxs, Mins, Abs, Relu, Exp, Sqrt, Duplicate, Cast };

struct Lanes {
    Operand operand;
    int64_t blockStride, repeatStride;
};

// `constant` is a scalar operand's bits, or Cast's rounding mode.
struct Call {
    Function function;
    int64_t constant;
    Site at;

    void counted(int64_t count, Operand dst, Operand a = {}, Operand b = {}) const {
        emit(false, count, 0, {dst}, {a}, {b});
    }
    void repeated(bool setsMask, int64_t mask, U8 repeats, Lanes dst, Lanes a = {}, Lanes b = {}) const {
        if (!setsMask) notModelled("isSetMask = false", at);
        emit(true, mask, repeats.value, dst, a, b);
    }
    void unary(bool setsMask, int64_t mask, U8 repeats, Operand dst, Operand src,
               const AscendC::UnaryRepeatParams& p) const {
        repeated(setsMask, mask, repeats, {dst, p.dstBlkStride.value, p.dstRepStride.value},
                 {src, p.srcBlkStride.value, p.srcRepStride.value});
    }
    void emit(bool repeating, int64_t lanes, int64_t repeats, Lanes dst, Lanes a, Lanes b) const {
        record(Op::Vector, at,
               {int64_t(function), constant, repeating, lanes, repeats, SIM_WORDS(dst.operand), dst.blockStride,
                dst.repeatStride, SIM_WORDS(a.operand), a.blockStride, a.repeatStride, SIM_WORDS(b.operand),
                b.blockStride, b.repeatStride});
    }
};

} // namespace sim

namespace AscendC {

#define SIM_BINARY(Name)                                                                                              \
    template <class T>                                                                                                \
    inline void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src0, const LocalTensor<T>& src1,               \
                     sim::I32 count, SIM_HERE) {                                                                      \
        sim::Call{sim::Function::Name, 0, at}.counted(count.value, dst.simOperand, src0.simOperand, src1.simOperand); \
    }                                                                                                                 \
    template <class T, bool isSetMask = true>                                                                         \
    inline void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src0, const LocalTensor<T>& src1,               \
                     uint64_t mask, sim::U8 repeatTimes, const BinaryRepeatParams& p, SIM_HERE) {                     \
        sim::Call{sim::Function::Name, 0, at}.repeated(                                                               \
            isSetMask, mask, repeatTimes, {dst.simOperand, p.dstBlkStride.value, p.dstRepStride.value},               \
            {src0.simOperand, p.src0BlkStride.value, p.src0RepStride.value},                                          \
            {src1.simOperand, p.src1BlkStride.value, p.src1RepStride.value});                                         \
    }
SIM_BINARY(Add)
SIM_BINARY(Sub)
SIM_BINARY(Mul)
SIM_BINARY(Div)
SIM_BINARY(Max)
SIM_BINARY(Min)
#undef SIM_BINARY

#define SIM_WITH_SCALAR(Name)                                                                                         \
    template <class T, bool isSetMask = true>                                                                         \
    inline void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src, const T& scalar, sim::I32 count,           \
                     SIM_HERE) {                                                                                      \
        if (!isSetMask) sim::notModelled("isSetMask = false", at);                                                    \
        sim::Call{sim::Function::Name, sim::bitCast<int64_t>(scalar), at}.counted(count.value, dst.simOperand,        \
                                                                                  src.simOperand);                    \
    }                                                                                                                 \
    template <class T, bool isSetMask = true>                                                                         \
    inline void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src, const T& scalar, uint64_t mask,            \
                     sim::U8 repeatTimes, const UnaryRepeatParams& p, SIM_HERE) {                                     \
        sim::Call{sim::Function::Name, sim::bitCast<int64_t>(scalar), at}.unary(isSetMask, mask, repeatTimes,         \
                                                                                dst.simOperand, src.simOperand, p);   \
    }
SIM_WITH_SCALAR(Adds)
SIM_WITH_SCALAR(Muls)
SIM_WITH_SCALAR(Maxs)
SIM_WITH_SCALAR(Mins)
#undef SIM_WITH_SCALAR

#define SIM_UNARY(Name)                                                                                               \
    template <class T>                                                                                                \
    inline void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src, sim::I32 count, SIM_HERE) {                \
        sim::Call{sim::Function::Name, 0, at}.counted(count.value, dst.simOperand, src.simOperand);                   \
    }                                                                                                                 \
    template <class T, bool isSetMask = true>                                                                         \
    inline void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src, uint64_t mask, sim::U8 repeatTimes,        \
                     const UnaryRepeatParams& p, SIM_HERE) {                                                          \
        sim::Call{sim::Function::Name, 0, at}.unary(isSetMask, mask, repeatTimes, dst.simOperand, src.simOperand, p); \
    }
SIM_UNARY(Abs)
SIM_UNARY(Relu)
SIM_UNARY(Exp)
SIM_UNARY(Sqrt)
#undef SIM_UNARY

template <class T> inline void Duplicate(const LocalTensor<T>& dst, const T& scalar, sim::I32 count, SIM_HERE) {
    sim::Call{sim::Function::Duplicate, sim::bitCast<int64_t>(scalar), at}.counted(count.value, dst.simOperand);
}

template <class T, bool isSetMask = true>
inline void Duplicate(const LocalTensor<T>& dst, const T& scalar, uint64_t mask, sim::U8 repeatTimes,
                      sim::U16 dstBlockStride, sim::U8 dstRepeatStride, SIM_HERE) {
    sim::Call{sim::Function::Duplicate, sim::bitCast<int64_t>(scalar), at}.repeated(
        isSetMask, mask, repeatTimes, {dst.simOperand, dstBlockStride.value, dstRepeatStride.value});
}

template <class Dst, class Src>
inline void Cast(const LocalTensor<Dst>& dst, const LocalTensor<Src>& src, const RoundMode& mode, sim::U32 count,
                 SIM_HERE) {
    sim::Call{sim::Function::Cast, int64_t(mode), at}.counted(count.value, dst.simOperand, src.simOperand);
}

template <class Dst, class Src, bool isSetMask = true>
inline void Cast(const LocalTensor<Dst>& dst, const LocalTensor<Src>& src, const RoundMode& mode, uint64_t mask,
                 sim::U8 repeatTimes, const UnaryRepeatParams& p, SIM_HERE) {
    sim::Call{sim::Function::Cast, int64_t(mode), at}.unary(isSetMask, mask, repeatTimes, dst.simOperand,
                                                            src.simOperand, p);
}

template <class T>
inline void Brcb(const LocalTensor<T>& dst, const LocalTensor<T>& src, sim::U8 repeatTimes, const BrcbRepeatParams& p,
                 SIM_HERE) {
    sim::record(sim::Op::Brcb, at,
                {SIM_WORDS(dst.simOperand), SIM_WORDS(src.simOperand), repeatTimes.value, p.dstBlkStride.value,
                 p.dstRepStride.value});
}

template <class T, bool isSetMask = true>
inline void WholeReduceMax(const LocalTensor<T>& dst, const LocalTensor<T>& src, sim::I32 mask, sim::I32 repeatTimes,
                           sim::I32 dstRepStride, sim::I32 srcBlkStride, sim::I32 srcRepStride,
                           ReduceOrder order = ReduceOrder::ORDER_VALUE_INDEX, SIM_HERE) {
    if (!isSetMask) sim::notModelled("isSetMask = false", at);
    if (order != ReduceOrder::ORDER_ONLY_VALUE) sim::notModelled("WholeReduceMax that returns an index", at);
    sim::record(sim::Op::ReduceMax, at,
                {SIM_WORDS(dst.simOperand), SIM_WORDS(src.simOperand), mask.value, repeatTimes.value,
                 dstRepStride.value, srcBlkStride.value, srcRepStride.value});
}

} // namespace AscendC
