// Element-wise vector instructions, each in its count form and in its form with a mask and repeats.
#pragma once

namespace sim {

struct ElementWise {
    Function function;
    Site at;
    // A scalar operand's bits, and Cast's rounding mode or ShiftRight's `roundEn`.
    int64_t scalar = 0, option = 0;

    void emit(const Cover& cover, const Lanes& dst) const {
        record(Op::Vector, at, {int64_t(function), scalar, option, SIM_LANES(dst), SIM_COVER(cover)});
    }
    void emit(const Cover& cover, const Lanes& dst, const Lanes& a) const {
        record(Op::Vector, at, {int64_t(function), scalar, option, SIM_LANES(dst), SIM_LANES(a), SIM_COVER(cover)});
    }
    void emit(const Cover& cover, const Lanes& dst, const Lanes& a, const Lanes& b) const {
        record(Op::Vector, at,
               {int64_t(function), scalar, option, SIM_LANES(dst), SIM_LANES(a), SIM_LANES(b), SIM_COVER(cover)});
    }
};

// On A2 the count form of And and Or takes tensors of any type, and still counts 16-bit elements.
template <Function function, class T> inline Lanes dense(const AscendC::LocalTensor<T>& tensor) {
    if constexpr (!SIM_950 && (function == Function::And || function == Function::Or)) {
        return {tensor.template ReinterpretCast<uint16_t>().simOperand};
    } else {
        return {tensor.simOperand};
    }
}

} // namespace sim

namespace AscendC {

// The variadic part is the template's type parameters: T for the destination, and maybe another for the sources.
#define SIM_BINARY(Name, Does, Source, ...)                                                                           \
    template <__VA_ARGS__>                                                                                            \
    inline void Name(const LocalTensor<T>& dst, const LocalTensor<Source>& src0, const LocalTensor<Source>& src1,     \
                     sim::I32 count, SIM_HERE) {                                                                      \
        constexpr auto does = sim::Function::Does;                                                                    \
        sim::ElementWise{does, at}.emit(sim::counted(count.value), sim::dense<does>(dst), sim::dense<does>(src0),     \
                                        sim::dense<does>(src1));                                                      \
    }                                                                                                                 \
    template <__VA_ARGS__, bool isSetMask = true>                                                                     \
    inline void Name(const LocalTensor<T>& dst, const LocalTensor<Source>& src0, const LocalTensor<Source>& src1,     \
                     sim::Mask mask, sim::U8 repeatTimes, const BinaryRepeatParams& p, SIM_HERE) {                    \
        sim::ElementWise{sim::Function::Does, at}.emit(sim::repeated(isSetMask, mask, repeatTimes.value),             \
                                                       SIM_STRIDED(dst, p, dst), SIM_STRIDED(src0, p, src0),          \
                                                       SIM_STRIDED(src1, p, src1));                                   \
    }
#define SIM_ONE_TYPE(Name) SIM_BINARY(Name, Name, T, class T)
#define SIM_TWO_TYPES(Name) SIM_BINARY(Name, Name, U, class T, class U)
SIM_ONE_TYPE(Add)
SIM_ONE_TYPE(Sub)
SIM_ONE_TYPE(Mul)
SIM_ONE_TYPE(Div)
SIM_ONE_TYPE(Max)
SIM_ONE_TYPE(Min)
SIM_ONE_TYPE(And)
SIM_ONE_TYPE(Or)
SIM_ONE_TYPE(AddRelu)
SIM_ONE_TYPE(SubRelu)
SIM_ONE_TYPE(FusedMulAdd)
SIM_ONE_TYPE(FusedMulAddRelu)
SIM_BINARY(MulAddRelu, FusedMulAddRelu, T, class T)
SIM_TWO_TYPES(MulAddDst)
SIM_TWO_TYPES(AddReluCast)
SIM_TWO_TYPES(SubReluCast)
SIM_TWO_TYPES(MulCast)
#undef SIM_TWO_TYPES
#undef SIM_ONE_TYPE
#undef SIM_BINARY

// With isSetMask = false, the count form is one repeat under whatever the mask register says.
#define SIM_WITH_SCALAR(Name, Source, ...)                                                                            \
    template <__VA_ARGS__, bool isSetMask = true>                                                                     \
    inline void Name(const LocalTensor<T>& dst, const LocalTensor<Source>& src, const Source& scalar, sim::I32 count, \
                     SIM_HERE) {                                                                                      \
        sim::ElementWise{sim::Function::Name, at, sim::bitCast<int64_t>(scalar)}.emit(                                \
            isSetMask ? sim::counted(count.value) : sim::masked(1), {dst.simOperand}, {src.simOperand});              \
    }                                                                                                                 \
    template <__VA_ARGS__, bool isSetMask = true>                                                                     \
    inline void Name(const LocalTensor<T>& dst, const LocalTensor<Source>& src, const Source& scalar, sim::Mask mask, \
                     sim::U8 repeatTimes, const UnaryRepeatParams& p, SIM_HERE) {                                     \
        sim::ElementWise{sim::Function::Name, at, sim::bitCast<int64_t>(scalar)}.emit(                                \
            sim::repeated(isSetMask, mask, repeatTimes.value), SIM_STRIDED(dst, p, dst), SIM_STRIDED(src, p, src));   \
    }
SIM_WITH_SCALAR(Adds, T, class T)
SIM_WITH_SCALAR(Muls, T, class T)
SIM_WITH_SCALAR(Maxs, T, class T)
SIM_WITH_SCALAR(Mins, T, class T)
SIM_WITH_SCALAR(LeakyRelu, T, class T)
SIM_WITH_SCALAR(ShiftLeft, T, class T)
SIM_WITH_SCALAR(ShiftRight, T, class T)
SIM_WITH_SCALAR(Axpy, U, class T, class U)
#undef SIM_WITH_SCALAR

template <class T, bool isSetMask = true>
inline void ShiftRight(const LocalTensor<T>& dst, const LocalTensor<T>& src, const T& scalar, sim::Mask mask,
                       sim::U8 repeatTimes, const UnaryRepeatParams& p, bool roundEn, SIM_HERE) {
    sim::ElementWise{sim::Function::ShiftRight, at, sim::bitCast<int64_t>(scalar), roundEn}.emit(
        sim::repeated(isSetMask, mask, repeatTimes.value), SIM_STRIDED(dst, p, dst), SIM_STRIDED(src, p, src));
}

#define SIM_UNARY(Name)                                                                                               \
    template <class T>                                                                                                \
    inline void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src, sim::I32 count, SIM_HERE) {                \
        sim::ElementWise{sim::Function::Name, at}.emit(sim::counted(count.value), {dst.simOperand},                   \
                                                       {src.simOperand});                                             \
    }                                                                                                                 \
    template <class T, bool isSetMask = true>                                                                         \
    inline void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src, sim::Mask mask, sim::U8 repeatTimes,       \
                     const UnaryRepeatParams& p, SIM_HERE) {                                                          \
        sim::ElementWise{sim::Function::Name, at}.emit(sim::repeated(isSetMask, mask, repeatTimes.value),             \
                                                       SIM_STRIDED(dst, p, dst), SIM_STRIDED(src, p, src));           \
    }
SIM_UNARY(Abs)
SIM_UNARY(Relu)
SIM_UNARY(Exp)
SIM_UNARY(Ln)
SIM_UNARY(Sqrt)
SIM_UNARY(Rsqrt)
SIM_UNARY(Reciprocal)
SIM_UNARY(Not)
#undef SIM_UNARY

template <class T> inline void Duplicate(const LocalTensor<T>& dst, const T& scalar, sim::I32 count, SIM_HERE) {
    sim::ElementWise{sim::Function::Duplicate, at, sim::bitCast<int64_t>(scalar)}.emit(sim::counted(count.value),
                                                                                       {dst.simOperand});
}

template <class T, bool isSetMask = true>
inline void Duplicate(const LocalTensor<T>& dst, const T& scalar, sim::Mask mask, sim::U8 repeatTimes,
                      sim::U16 dstBlockStride, sim::U8 dstRepeatStride, SIM_HERE) {
    sim::ElementWise{sim::Function::Duplicate, at, sim::bitCast<int64_t>(scalar)}.emit(
        sim::repeated(isSetMask, mask, repeatTimes.value),
        {dst.simOperand, dstBlockStride.value, dstRepeatStride.value});
}

// CANN builds the ramp in steps with a barrier after each, except after a last, partial repeat.
template <class T> inline void CreateVecIndex(const LocalTensor<T>& dst, const T& first, sim::U32 count, SIM_HERE) {
    sim::ElementWise{sim::Function::CreateVecIndex, at, sim::bitCast<int64_t>(first)}.emit(sim::counted(count.value),
                                                                                           {dst.simOperand});
    constexpr uint32_t full = 256 / sizeof(T);
    if (count < full || count % full == 0) PipeBarrier<PIPE_V>(at);
}

template <class T>
inline void CreateVecIndex(const LocalTensor<T>& dst, const T& first, sim::Mask mask, sim::U8 repeatTimes,
                           sim::U16 dstBlkStride, sim::U8 dstRepStride, SIM_HERE) {
    sim::ElementWise{sim::Function::CreateVecIndex, at, sim::bitCast<int64_t>(first)}.emit(
        sim::repeated(true, mask, repeatTimes.value), {dst.simOperand, dstBlkStride.value, dstRepStride.value});
    PipeBarrier<PIPE_V>(at);
}

} // namespace AscendC
