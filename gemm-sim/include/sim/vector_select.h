// Comparisons, and Select, which takes their bits from UB or from the comparison register.
#pragma once

namespace AscendC {
enum class CMPMODE : uint8_t { LT, GT, EQ, LE, GE, NE };
enum class SELMODE : uint8_t { VSEL_CMPMASK_SPR, VSEL_TENSOR_SCALAR_MODE, VSEL_TENSOR_TENSOR_MODE };
} // namespace AscendC

namespace sim {

// A comparison into UB ignores the mask, and always takes whole repeats.
inline Cover wholeRepeats(int64_t repeats) { return {Cover::Bits, ~0ull, ~0ull, repeats}; }

// Without `dst`, the result goes to the comparison register.
inline void compare(AscendC::CMPMODE mode, const Cover& cover, const Operand* dst, const Lanes& a, const Lanes& b,
                    Site at) {
    const Operand to = dst ? *dst : a.operand;
    record(Op::Vector, at,
           {int64_t(Function::Compare), int64_t(mode), dst != nullptr, SIM_WORDS(to), SIM_LANES(a), SIM_LANES(b),
            SIM_COVER(cover)});
}

inline void compareScalar(AscendC::CMPMODE mode, const Cover& cover, Operand dst, const Lanes& a, int64_t scalar,
                          Site at) {
    record(Op::Vector, at,
           {int64_t(Function::CompareScalar), int64_t(mode), true, SIM_WORDS(dst), SIM_LANES(a), scalar,
            SIM_COVER(cover)});
}

inline void setComparison(Function owner, Operand src, Site at) {
    record(Op::Vector, at, {int64_t(Function::SetCmpMask), int64_t(owner), SIM_WORDS(src)});
}

struct Selection {
    // What a lane whose bit is 0 gets.
    enum Otherwise { Tensor, Scalar, Register } otherwise;
    AscendC::SELMODE mode;
    Operand bits;
    Site at;
    int64_t scalar = 0;

    void emit(const Cover& cover, const Lanes& dst, const Lanes& a, const Lanes& b) const {
        record(Op::Vector, at,
               {int64_t(Function::Select), int64_t(mode), otherwise, scalar, SIM_WORDS(bits), SIM_LANES(dst),
                SIM_LANES(a), SIM_LANES(b), SIM_COVER(cover)});
    }
    // CANN first loads the comparison register, in two modes through UB's last 8 KiB, and then has a barrier.
    // The 950's scratch space lies past what kernels can address.
    const Selection& prepare() const {
        constexpr Operand reserved{int64_t(AscendC::TPosition::VECCALC) | element<uint8_t> << 8, 184 << 10};
        if (mode == AscendC::SELMODE::VSEL_CMPMASK_SPR) setComparison(Function::Select, bits, at);
        else if (!SIM_950) scribble(Function::Select, reserved, 64, at);
        AscendC::PipeBarrier<PIPE_V>(at);
        return *this;
    }
};

} // namespace sim

namespace AscendC {

template <class T, class U>
inline void Compare(const LocalTensor<U>& dst, const LocalTensor<T>& src0, const LocalTensor<T>& src1, CMPMODE mode,
                    sim::U32 count, SIM_HERE) {
    sim::compare(mode, {sim::Cover::Count, uint64_t(count.value)}, &dst.simOperand, {src0.simOperand},
                 {src1.simOperand}, at);
}

template <class T, class U, bool isSetMask = true>
inline void Compare(const LocalTensor<U>& dst, const LocalTensor<T>& src0, const LocalTensor<T>& src1, CMPMODE mode,
                    sim::Mask, sim::U8 repeatTimes, const BinaryRepeatParams& p, SIM_HERE) {
    sim::compare(mode, sim::wholeRepeats(repeatTimes.value), &dst.simOperand, SIM_STRIDED(src0, p, src0),
                 SIM_STRIDED(src1, p, src1), at);
}

template <class T, bool isSetMask = true>
inline void Compare(const LocalTensor<T>& src0, const LocalTensor<T>& src1, CMPMODE mode, sim::Mask mask,
                    const BinaryRepeatParams& p, SIM_HERE) {
    sim::compare(mode, sim::repeated(isSetMask, mask, 1), nullptr, SIM_STRIDED(src0, p, src0),
                 SIM_STRIDED(src1, p, src1), at);
}

#define SIM_COMPARE_SCALAR(Name)                                                                                      \
    template <class T, class U>                                                                                       \
    inline void Name(const LocalTensor<U>& dst, const LocalTensor<T>& src, T scalar, CMPMODE mode, sim::U32 count,    \
                     SIM_HERE) {                                                                                      \
        sim::compareScalar(mode, {sim::Cover::Count, uint64_t(count.value)}, dst.simOperand, {src.simOperand},        \
                           sim::bitCast<int64_t>(scalar), at);                                                        \
    }                                                                                                                 \
    template <class T, class U, bool isSetMask = true>                                                                \
    inline void Name(const LocalTensor<U>& dst, const LocalTensor<T>& src, T scalar, CMPMODE mode, sim::Mask,         \
                     sim::U8 repeatTimes, const UnaryRepeatParams& p, SIM_HERE) {                                     \
        sim::compareScalar(mode, sim::wholeRepeats(repeatTimes.value), dst.simOperand, SIM_STRIDED(src, p, src),      \
                           sim::bitCast<int64_t>(scalar), at);                                                        \
    }
SIM_COMPARE_SCALAR(CompareScalar)
SIM_COMPARE_SCALAR(Compares)
#undef SIM_COMPARE_SCALAR

template <class T> inline void SetCmpMask(const LocalTensor<T>& src, SIM_HERE) {
    sim::setComparison(sim::Function::SetCmpMask, src.simOperand, at);
}
template <class T> inline void GetCmpMask(const LocalTensor<T>& dst, SIM_HERE) {
    sim::record(sim::Op::Vector, at, {int64_t(sim::Function::GetCmpMask), SIM_WORDS(dst.simOperand)});
}

template <class T, class U>
inline void Select(const LocalTensor<T>& dst, const LocalTensor<U>& selMask, const LocalTensor<T>& src0,
                   const LocalTensor<T>& src1, SELMODE mode, sim::U32 count, SIM_HERE) {
    sim::Selection{sim::Selection::Tensor, mode, selMask.simOperand, at}.prepare().emit(
        sim::counted(count.value), {dst.simOperand}, {src0.simOperand}, {src1.simOperand});
    PipeBarrier<PIPE_V>(at);
}

template <class T, class U>
inline void Select(const LocalTensor<T>& dst, const LocalTensor<U>& selMask, const LocalTensor<T>& src0, T src1,
                   SELMODE mode, sim::U32 count, SIM_HERE) {
    sim::Selection{sim::Selection::Scalar, mode, selMask.simOperand, at, sim::bitCast<int64_t>(src1)}.prepare().emit(
        sim::counted(count.value), {dst.simOperand}, {src0.simOperand}, {src0.simOperand});
}

// These two set the mask whatever isSetMask says.
template <class T, class U, bool isSetMask = true>
inline void Select(const LocalTensor<T>& dst, const LocalTensor<U>& selMask, const LocalTensor<T>& src0,
                   const LocalTensor<T>& src1, SELMODE mode, sim::Mask mask, sim::U8 repeatTimes,
                   const BinaryRepeatParams& p, SIM_HERE) {
    sim::Selection{sim::Selection::Tensor, mode, selMask.simOperand, at}.prepare().emit(
        sim::repeated(true, mask, repeatTimes.value), SIM_STRIDED(dst, p, dst), SIM_STRIDED(src0, p, src0),
        SIM_STRIDED(src1, p, src1));
}

template <class T, class U, bool isSetMask = true>
inline void Select(const LocalTensor<T>& dst, const LocalTensor<U>& selMask, const LocalTensor<T>& src0, T src1,
                   SELMODE mode, sim::Mask mask, sim::U8 repeatTimes, const BinaryRepeatParams& p, SIM_HERE) {
    sim::Selection{sim::Selection::Scalar, mode, selMask.simOperand, at, sim::bitCast<int64_t>(src1)}.prepare().emit(
        sim::repeated(true, mask, repeatTimes.value), SIM_STRIDED(dst, p, dst), SIM_STRIDED(src0, p, src0),
        {src0.simOperand});
}

// The comparison register holds the bits, or their address in UB.
template <class T, SELMODE mode>
inline void Select(const LocalTensor<T>& dst, const LocalTensor<T>& src0, const LocalTensor<T>& src1,
                   sim::U8 repeatTimes, const BinaryRepeatParams& p, SIM_HERE) {
    sim::Operand bits = dst.simOperand;
    if (mode == SELMODE::VSEL_TENSOR_TENSOR_MODE) bits.address = sim::readRegister(sim::VectorRegister::Comparison, at);
    sim::Selection{sim::Selection::Tensor, mode, bits, at}.emit(
        sim::masked(repeatTimes.value), SIM_STRIDED(dst, p, dst), SIM_STRIDED(src0, p, src0), SIM_STRIDED(src1, p, src1));
}

// The comparison register holds the scalar.
template <class T, class U>
inline void Select(const LocalTensor<T>& dst, const LocalTensor<U>& selMask, const LocalTensor<T>& src0,
                   sim::U8 repeatTimes, const BinaryRepeatParams& p, SIM_HERE) {
    sim::Selection{sim::Selection::Register, SELMODE::VSEL_TENSOR_SCALAR_MODE, selMask.simOperand, at}.emit(
        sim::masked(repeatTimes.value), SIM_STRIDED(dst, p, dst), SIM_STRIDED(src0, p, src0), {src0.simOperand});
}

} // namespace AscendC
