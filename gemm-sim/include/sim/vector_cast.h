// Cast, and the conversions that multiply by what SetDeqScale chose.
#pragma once

namespace sim {

// The DEQSCALE register, with a mark of which overload set it. The crate's `Scale` reads these.
struct DeqScale {
    enum Kind { Unset, Half, Uniform, Table } kind;
    uint64_t bits;

    int64_t word() const { return uint64_t(kind) << 56 | bits; }
};
__aicore__ inline DeqScale deqScale;

inline void resetDeqScale() { deqScale = {DeqScale::Half, 0x3c00}; }

inline uint64_t packScale(float scale, int16_t offset, bool isSigned) {
    return bitCast<uint32_t>(scale) | uint64_t(offset & 0x1ff) << 37 | uint64_t(isSigned) << 46;
}

template <class Dst, class Src> inline ElementWise cast(AscendC::RoundMode mode, Site at) {
    constexpr bool scaled = element<Src> == element<int32_t> && element<Dst> == element<half>;
    return {Function::Cast, at, scaled ? deqScale.word() : 0, int64_t(mode)};
}

template <class Dst, class Src>
inline void castDeq(bool perLane, bool upperHalf, const Cover& cover, const Lanes& dst, const Lanes& src, Site at) {
    if (sizeof(Src) == 4) return cast<Dst, Src>(AscendC::RoundMode::CAST_RINT, at).emit(cover, dst, src);
    record(Op::Vector, at,
           {int64_t(Function::CastDeq), deqScale.word(), perLane, upperHalf, SIM_LANES(dst), SIM_LANES(src),
            SIM_COVER(cover)});
}

} // namespace sim

namespace AscendC {

template <class Dst, class Src>
inline void Cast(const LocalTensor<Dst>& dst, const LocalTensor<Src>& src, const RoundMode& mode, sim::U32 count,
                 SIM_HERE) {
    sim::cast<Dst, Src>(mode, at).emit(sim::counted(count.value), {dst.simOperand}, {src.simOperand});
}

template <class Dst, class Src, bool isSetMask = true>
inline void Cast(const LocalTensor<Dst>& dst, const LocalTensor<Src>& src, const RoundMode& mode, sim::Mask mask,
                 sim::U8 repeatTimes, const UnaryRepeatParams& p, SIM_HERE) {
    sim::cast<Dst, Src>(mode, at).emit(sim::repeated(isSetMask, mask, repeatTimes.value), SIM_STRIDED(dst, p, dst),
                                       SIM_STRIDED(src, p, src));
}

constexpr int32_t VDEQ_TENSOR_SIZE = 16;

struct VdeqInfo {
    float vdeqScale[VDEQ_TENSOR_SIZE] = {};
    int16_t vdeqOffset[VDEQ_TENSOR_SIZE] = {};
    bool vdeqSignMode[VDEQ_TENSOR_SIZE] = {};

    VdeqInfo() {}
    VdeqInfo(const float* scales, const int16_t* offsets, const bool* signs) {
        __builtin_memcpy(vdeqScale, scales, sizeof vdeqScale);
        __builtin_memcpy(vdeqOffset, offsets, sizeof vdeqOffset);
        __builtin_memcpy(vdeqSignMode, signs, sizeof vdeqSignMode);
    }
};

inline void SetDeqScale(half scale) { sim::deqScale = {sim::DeqScale::Half, scale.bits}; }
inline void SetDeqScale(float scale, int16_t offset, bool signMode) {
    sim::deqScale = {sim::DeqScale::Uniform, sim::packScale(scale, offset, signMode)};
}
template <class T> inline void SetDeqScale(const LocalTensor<T>& vdeq, const VdeqInfo& info, SIM_HERE) {
    for (int lane = 0; lane < VDEQ_TENSOR_SIZE; ++lane) {
        vdeq.SetValue(lane, sim::packScale(info.vdeqScale[lane], info.vdeqOffset[lane], info.vdeqSignMode[lane]), at);
    }
    sim::deqScale = {sim::DeqScale::Table, uint32_t(vdeq.simOperand.address)};
}

#define SIM_CAST_DEQ(Name)                                                                                            \
    template <class Dst, class Src, bool isVecDeq = true, bool halfBlock = true>                                      \
    inline void Name(const LocalTensor<Dst>& dst, const LocalTensor<Src>& src, sim::U32 count, SIM_HERE) {            \
        sim::castDeq<Dst, Src>(isVecDeq, halfBlock, sim::counted(count.value), {dst.simOperand}, {src.simOperand},    \
                               at);                                                                                   \
    }                                                                                                                 \
    template <class Dst, class Src, bool isSetMask = true, bool isVecDeq = true, bool halfBlock = true>               \
    inline void Name(const LocalTensor<Dst>& dst, const LocalTensor<Src>& src, sim::Mask mask, sim::U8 repeatTimes,   \
                     const UnaryRepeatParams& p, SIM_HERE) {                                                          \
        sim::castDeq<Dst, Src>(isVecDeq, halfBlock, sim::repeated(isSetMask, mask, repeatTimes.value),                \
                               SIM_STRIDED(dst, p, dst), SIM_STRIDED(src, p, src), at);                               \
    }
SIM_CAST_DEQ(CastDeq)
SIM_CAST_DEQ(CastDequant)
#undef SIM_CAST_DEQ

template <class Dst, class Src>
inline void AddDeqRelu(const LocalTensor<Dst>& dst, const LocalTensor<Src>& src0, const LocalTensor<Src>& src1,
                       sim::I32 count, SIM_HERE) {
    sim::ElementWise{sim::Function::AddDeqRelu, at, sim::deqScale.word()}.emit(
        sim::counted(count.value), {dst.simOperand}, {src0.simOperand}, {src1.simOperand});
}

template <class Dst, class Src, bool isSetMask = true>
inline void AddDeqRelu(const LocalTensor<Dst>& dst, const LocalTensor<Src>& src0, const LocalTensor<Src>& src1,
                       sim::Mask mask, sim::U8 repeatTimes, const BinaryRepeatParams& p, SIM_HERE) {
    sim::ElementWise{sim::Function::AddDeqRelu, at, sim::deqScale.word()}.emit(
        sim::repeated(isSetMask, mask, repeatTimes.value), SIM_STRIDED(dst, p, dst), SIM_STRIDED(src0, p, src0),
        SIM_STRIDED(src1, p, src1));
}

template <bool isSetMask>
inline void AddDeqRelu(const LocalTensor<half>& dst, const LocalTensor<int32_t>& src0, const LocalTensor<int32_t>& src1,
                       sim::Mask mask, sim::U8 repeatTimes, const BinaryRepeatParams& p, SIM_HERE) {
    AddDeqRelu<half, int32_t, isSetMask>(dst, src0, src1, mask, repeatTimes, p, at);
}

} // namespace AscendC
