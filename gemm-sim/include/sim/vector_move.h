// Vector instructions that move elements without changing them.
#pragma once

namespace AscendC {

struct CopyRepeatParams {
    sim::U16 dstStride = 0, srcStride = 0, dstRepeatSize = 8, srcRepeatSize = 8;

    CopyRepeatParams() {}
    CopyRepeatParams(sim::U16 dstBlock, sim::U16 srcBlock, sim::U16 dstRepeat, sim::U16 srcRepeat)
        : dstStride(dstBlock), srcStride(srcBlock), dstRepeatSize(dstRepeat), srcRepeatSize(srcRepeat) {}
};

struct BrcbRepeatParams {
    sim::U16 dstBlkStride = 1, dstRepStride = 8;

    BrcbRepeatParams() {}
    BrcbRepeatParams(sim::U16 block, sim::U16 repeat) : dstBlkStride(block), dstRepStride(repeat) {}
};

struct GatherRepeatParams {
    sim::U8 dstBlkStride = 1;
    sim::U16 dstRepStride = 8;

    GatherRepeatParams() {}
    GatherRepeatParams(sim::U8 block, sim::U8 repeat) : dstBlkStride(block), dstRepStride(repeat) {}
};

enum class GatherMaskMode : uint8_t { VERSION_V1, VERSION_V2 };

struct GatherMaskParams {
    sim::U8 src0BlockStride = 1;
    sim::U16 repeatTimes = 0, src0RepeatStride = 8;
    sim::U8 src1RepeatStride = 8;

    GatherMaskParams() {}
    GatherMaskParams(sim::U8 src0Block, sim::U16 repeats, sim::U16 src0Repeat, sim::U8 src1Repeat)
        : src0BlockStride(src0Block), repeatTimes(repeats), src0RepeatStride(src0Repeat),
          src1RepeatStride(src1Repeat) {}
};

constexpr int32_t NCHW_CONV_ADDR_LIST_SIZE = 16;

struct TransDataTo5HDParams {
    bool dstHighHalf = false, srcHighHalf = false;
    sim::U8 repeatTimes = 1;
    sim::U16 dstRepStride = 0, srcRepStride = 0;

    TransDataTo5HDParams() {}
    TransDataTo5HDParams(bool dstHigh, bool srcHigh, sim::U8 repeats, sim::U16 dstRepeat, sim::U16 srcRepeat)
        : dstHighHalf(dstHigh), srcHighHalf(srcHigh), repeatTimes(repeats), dstRepStride(dstRepeat),
          srcRepStride(srcRepeat) {}
};

enum class TransposeType : uint8_t {
    TRANSPOSE_TYPE_NONE, TRANSPOSE_NZ2ND_0213, TRANSPOSE_NZ2NZ_0213, TRANSPOSE_NZ2NZ_012_WITH_N,
    TRANSPOSE_NZ2ND_012_WITH_N, TRANSPOSE_NZ2ND_012_WITHOUT_N, TRANSPOSE_NZ2NZ_012_WITHOUT_N, TRANSPOSE_ND2ND_ONLY,
    TRANSPOSE_ND_UB_GM, TRANSPOSE_GRAD_ND_UB_GM, TRANSPOSE_ND2ND_B16, TRANSPOSE_NCHW2NHWC, TRANSPOSE_NHWC2NCHW,
};

struct TransposeParamsExt {
    sim::U16 nSize, cSize, hSize, wSize;
    TransposeType transposeType = TransposeType::TRANSPOSE_ND2ND_B16;

    TransposeParamsExt() {}
    TransposeParamsExt(sim::U16 n, sim::U16 c, sim::U16 h, sim::U16 w, TransposeType type)
        : nSize(n), cSize(c), hSize(h), wSize(w), transposeType(type) {}
};

} // namespace AscendC

namespace sim {

// Which bytes a gather touches depends on data, so it is recorded twice: first as a survey, whose answer says which.
constexpr int64_t survey = -1;

inline void gather(Function function, const Cover& cover, const Lanes& dst, Operand src, int64_t base, Operand offsets,
                   Site at) {
    if (cover.form != Cover::Count && cover.repeats == 0) return;
    const auto emit = [&](int64_t span) {
        record(Op::Vector, at,
               {int64_t(function), span, SIM_LANES(dst), SIM_WORDS(src), base, SIM_WORDS(offsets), SIM_COVER(cover)});
    };
    emit(survey);
    emit(catchUp());
}

__aicore__ inline uint64_t gatheredByMask;

// `pattern` is 1 to 7, or 0 for the bits in a tensor.
inline uint64_t gatherMask(Operand dst, Operand src, int64_t pattern, Operand bits, bool counts, uint32_t mask,
                           const AscendC::GatherMaskParams& p, int64_t fullRepeat, Site at) {
    const int64_t lanes = counts ? mask : fullRepeat, period = pattern == 7 ? 1 : pattern > 2 ? 4 : 2;
    const auto emit = [&](int64_t kept) {
        record(Op::Vector, at,
               {int64_t(Function::GatherMask), kept, pattern, lanes, p.repeatTimes.value, SIM_WORDS(dst),
                SIM_WORDS(src), p.src0BlockStride.value, p.src0RepeatStride.value, SIM_WORDS(bits),
                p.src1RepeatStride.value});
    };
    if (pattern == 0) {
        emit(survey);
        gatheredByMask = catchUp();
    } else {
        const int64_t first = pattern == 7 ? 0 : pattern > 2 ? pattern - 3 : pattern - 1;
        gatheredByMask = uint16_t(p.repeatTimes) * ((lanes - first + period - 1) / period);
    }
    emit(gatheredByMask);
    maskRegister = {false, mask, 0};
    return gatheredByMask;
}

} // namespace sim

namespace AscendC {

template <class T, bool isSetMask = true>
inline void Copy(const LocalTensor<T>& dst, const LocalTensor<T>& src, sim::Mask mask, sim::U8 repeatTimes,
                 const CopyRepeatParams& p, SIM_HERE) {
    sim::ElementWise{sim::Function::Copy, at}.emit(sim::repeated(isSetMask, mask, repeatTimes.value),
                                                   {dst.simOperand, p.dstStride.value, p.dstRepeatSize.value},
                                                   {src.simOperand, p.srcStride.value, p.srcRepeatSize.value});
}

template <class T>
inline void Brcb(const LocalTensor<T>& dst, const LocalTensor<T>& src, sim::U8 repeatTimes, const BrcbRepeatParams& p,
                 SIM_HERE) {
    const sim::Lanes to = SIM_STRIDED(dst, p, dst);
    sim::record(sim::Op::Vector, at,
                {int64_t(sim::Function::Brcb), SIM_LANES(to), SIM_WORDS(src.simOperand), repeatTimes.value});
    sim::maskRegister.setLanes(128);
}

template <class T>
inline void Gather(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LocalTensor<uint32_t>& srcOffset,
                   sim::U32 srcBaseAddr, sim::U32 count, SIM_HERE) {
    sim::gather(sim::Function::Gather, sim::counted(count.value), {dst.simOperand}, src.simOperand, srcBaseAddr.value,
                srcOffset.simOperand, at);
    // Unlike other count forms, this one leaves the mask of its last repeat.
    if (count % (256 / sizeof(T))) sim::maskRegister.setLanes(count % (256 / sizeof(T)));
}

template <class T>
inline void Gather(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LocalTensor<uint32_t>& srcOffset,
                   sim::U32 srcBaseAddr, sim::Mask mask, sim::U8 repeatTimes, sim::U16 dstRepStride, SIM_HERE) {
    sim::gather(sim::Function::Gather, sim::repeated(true, mask, repeatTimes.value),
                {dst.simOperand, 1, dstRepStride.value}, src.simOperand, srcBaseAddr.value, srcOffset.simOperand, at);
}

template <class T>
inline void Gatherb(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LocalTensor<uint32_t>& offset,
                    sim::U8 repeatTimes, const GatherRepeatParams& p, SIM_HERE) {
    sim::gather(sim::Function::Gatherb, sim::wholeRepeats(repeatTimes.value), SIM_STRIDED(dst, p, dst), src.simOperand,
                0, offset.simOperand, at);
    sim::maskRegister.setLanes(128);
}

template <class T, class U, GatherMaskMode mode = GatherMaskMode::VERSION_V2>
inline void GatherMask(const LocalTensor<T>& dst, const LocalTensor<T>& src0, const LocalTensor<U>& src1Pattern,
                       bool reduceMode, uint32_t mask, const GatherMaskParams& p, uint64_t& rsvdCnt, SIM_HERE) {
    rsvdCnt = sim::gatherMask(dst.simOperand, src0.simOperand, 0, src1Pattern.simOperand, reduceMode, mask, p,
                              256 / sizeof(T), at);
}

template <class T, GatherMaskMode mode = GatherMaskMode::VERSION_V2>
inline void GatherMask(const LocalTensor<T>& dst, const LocalTensor<T>& src0, uint8_t src1Pattern, bool reduceMode,
                       uint32_t mask, const GatherMaskParams& p, uint64_t& rsvdCnt, SIM_HERE) {
    // 0 would mean a tensor, so it becomes another value that is out of range.
    rsvdCnt = sim::gatherMask(dst.simOperand, src0.simOperand, src1Pattern ? src1Pattern : 256, src0.simOperand,
                              reduceMode, mask, p, 256 / sizeof(T), at);
}

inline int64_t GetGatherMaskRemainCount() { return sim::gatheredByMask; }

template <class T>
inline void Transpose(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LocalTensor<uint8_t>& sharedTmpBuffer,
                      const TransposeParamsExt& p, SIM_HERE) {
    sim::record(sim::Op::Vector, at,
                {int64_t(sim::Function::Transpose), int64_t(p.transposeType), SIM_WORDS(dst.simOperand),
                 SIM_WORDS(src.simOperand), p.nSize.value, p.cSize.value, p.hSize.value, p.wSize.value,
                 SIM_WORDS(sharedTmpBuffer.simOperand)});
}

template <class T> inline void Transpose(const LocalTensor<T>& dst, const LocalTensor<T>& src, SIM_HERE) {
    Transpose(dst, src, {}, {}, at);
}

template <class T>
inline void TransDataTo5HD(const uint64_t* dstList, const uint64_t* srcList, const TransDataTo5HDParams& p, SIM_HERE) {
    int64_t words[8 + 32] = {int64_t(sim::Function::TransDataTo5HD),
                             int64_t(TPosition::VECCALC) | sim::element<T> << 8,
                             0,
                             p.dstHighHalf,
                             p.srcHighHalf,
                             p.repeatTimes.value,
                             p.dstRepStride.value,
                             p.srcRepStride.value};
    for (int row = 0; row < 16; ++row) words[8 + row] = dstList[row], words[24 + row] = srcList[row];
    sim::record(sim::Op::Vector, at, words);
}

template <class T>
inline void TransDataTo5HD(const LocalTensor<T> (&dstList)[16], const LocalTensor<T> (&srcList)[16],
                           const TransDataTo5HDParams& p, SIM_HERE) {
    uint64_t to[16], from[16];
    for (int row = 0; row < 16; ++row) {
        to[row] = dstList[row].simOperand.address, from[row] = srcList[row].simOperand.address;
    }
    TransDataTo5HD<T>(to, from, p, at);
}

template <class T>
inline void TransDataTo5HD(const LocalTensor<uint64_t>& dst, const LocalTensor<uint64_t>& src,
                           const TransDataTo5HDParams& p, SIM_HERE) {
    uint64_t to[16], from[16];
    for (int row = 0; row < 16; ++row) to[row] = dst.GetValue(row, at), from[row] = src.GetValue(row, at);
    TransDataTo5HD<T>(to, from, p, at);
}

} // namespace AscendC
