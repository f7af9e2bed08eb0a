// DataCopy and DataCopyPad.
#pragma once

namespace sim {

// The types of the fields that the 950 widens.
using Gap = AscendC::Conditional<SIM_950, int64_t, uint32_t>::type;
using MatrixSize = Field<AscendC::Conditional<SIM_950, uint32_t, uint16_t>::type>;
using MatrixStride = Field<AscendC::Conditional<SIM_950, uint64_t, uint16_t>::type>;

} // namespace sim

namespace AscendC {

struct DataCopyParams {
    sim::Member<uint16_t> blockCount{1}, blockLen;
    union {
        sim::Member<uint16_t> srcStride{0}, srcGap;
    };
    union {
        sim::Member<uint16_t> dstStride{0}, dstGap;
    };

    DataCopyParams() {}
    DataCopyParams(sim::U16 count, sim::U16 len, sim::U16 srcSkip, sim::U16 dstSkip)
        : blockCount(count), blockLen(len), srcStride(srcSkip), dstStride(dstSkip) {}
};

struct DataCopyExtParams {
    sim::Member<uint16_t> blockCount{1};
    sim::Member<uint32_t> blockLen;
    sim::Member<sim::Gap> srcStride, dstStride;
    sim::Member<uint32_t> rsv;

    DataCopyExtParams() {}
    DataCopyExtParams(sim::U16 count, sim::U32 len, sim::U32 srcGap, sim::U32 dstGap, sim::U32 reserved)
        : blockCount(count), blockLen(len), srcStride(srcGap), dstStride(dstGap), rsv(reserved) {}
};

template <class T> struct DataCopyPadExtParams {
    bool isPad = false;
    sim::U8 leftPadding, rightPadding;
    T paddingValue{};

    DataCopyPadExtParams() {}
    DataCopyPadExtParams(bool pad, sim::U8 left, sim::U8 right, T value)
        : isPad(pad), leftPadding(left), rightPadding(right), paddingValue(value) {}
};

template <class T> DataCopyPadExtParams(bool, int64_t, int64_t, T) -> DataCopyPadExtParams<T>;

// Its value is the element's bits.
struct DataCopyPadParams {
    bool isPad = false;
    sim::U8 leftPadding, rightPadding;
    uint64_t paddingValue = 0;

    DataCopyPadParams() {}
    DataCopyPadParams(bool pad, sim::U8 left, sim::U8 right, uint64_t value)
        : isPad(pad), leftPadding(left), rightPadding(right), paddingValue(value) {}
};

struct Nd2NzParams {
    sim::U16 ndNum, nValue;
    sim::MatrixSize dValue;
    sim::MatrixStride srcNdMatrixStride, srcDValue;
    sim::U16 dstNzC0Stride, dstNzNStride;
    sim::MatrixSize dstNzMatrixStride;

    Nd2NzParams() {}
    Nd2NzParams(sim::U16 matrices, sim::U16 rows, sim::MatrixSize columns, sim::MatrixStride srcMatrix,
                sim::MatrixStride srcRow, sim::U16 dstGroup, sim::U16 dstRow, sim::MatrixSize dstMatrix)
        : ndNum(matrices), nValue(rows), dValue(columns), srcNdMatrixStride(srcMatrix), srcDValue(srcRow),
          dstNzC0Stride(dstGroup), dstNzNStride(dstRow), dstNzMatrixStride(dstMatrix) {}
};

#define SIM_COPY(Dst, Src)                                                                                            \
    template <class T> inline void DataCopy(const Dst<T>& dst, const Src<T>& src, sim::U32 count, SIM_HERE) {         \
        sim::record(sim::Op::CopyCount, at, {SIM_WORDS(dst.simOperand), SIM_WORDS(src.simOperand), count.value});     \
    }                                                                                                                 \
    template <class T> inline void DataCopy(const Dst<T>& dst, const Src<T>& src, const DataCopyParams& p, SIM_HERE) { \
        sim::record(sim::Op::CopyBlocks, at,                                                                          \
                    {SIM_WORDS(dst.simOperand), SIM_WORDS(src.simOperand), p.blockCount.value, p.blockLen.value,      \
                     p.srcStride.value, p.dstStride.value});                                                          \
    }
SIM_COPY(LocalTensor, GlobalTensor)
SIM_COPY(GlobalTensor, LocalTensor)
SIM_COPY(LocalTensor, LocalTensor)
#undef SIM_COPY

// L1 to the bias table, which may widen half to float.
template <class Dst, class Src>
inline void DataCopy(const LocalTensor<Dst>& dst, const LocalTensor<Src>& src, const DataCopyParams& p, SIM_HERE) {
    sim::record(sim::Op::CopyBlocks, at,
                {SIM_WORDS(dst.simOperand), SIM_WORDS(src.simOperand), p.blockCount.value, p.blockLen.value,
                 p.srcStride.value, p.dstStride.value});
}

template <class T>
inline void DataCopy(const LocalTensor<T>& dst, const GlobalTensor<T>& src, const Nd2NzParams& p, SIM_HERE) {
    // Towards A2's UB, CANN's code and its manual agree only on this case: one copy for each block of a row.
    if (!SIM_950 && g_coreType == AIV && GetPhyType(TPosition(dst.GetPosition())) == Hardware::UB && sizeof(T) <= 2 &&
        p.ndNum == 1 && p.srcNdMatrixStride == 0 && p.dstNzMatrixStride == 0 && p.dstNzNStride == 1) {
        for (int64_t done = 0, bytes = p.dValue * sizeof(T); done < bytes; done += 32) {
            const int64_t width = bytes - done < 32 ? bytes - done : 32;
            sim::record(sim::Op::CopyPad, at,
                        {dst.simOperand.tag, dst.simOperand.address + done * p.dstNzC0Stride, src.simOperand.tag,
                         src.simOperand.address + done, p.nValue.value, width, int64_t(p.srcDValue * sizeof(T)) - width,
                         0, false, 0, 0, 0});
        }
        return;
    }
    sim::record(sim::Op::Nd2Nz, at,
                {SIM_WORDS(dst.simOperand), SIM_WORDS(src.simOperand), p.ndNum.value, p.nValue.value, p.dValue.value,
                 p.srcNdMatrixStride.value, p.srcDValue.value, p.dstNzC0Stride.value, p.dstNzNStride.value,
                 p.dstNzMatrixStride.value});
}

template <class T>
inline void DataCopyPad(const LocalTensor<T>& dst, const GlobalTensor<T>& src, const DataCopyExtParams& p,
                        const DataCopyPadExtParams<T>& pad, SIM_HERE) {
    sim::record(sim::Op::CopyPad, at,
                {SIM_WORDS(dst.simOperand), SIM_WORDS(src.simOperand), p.blockCount.value, p.blockLen.value,
                 p.srcStride.value, p.dstStride.value, pad.isPad, pad.leftPadding.value, pad.rightPadding.value,
                 sim::bitCast<int64_t>(pad.paddingValue)});
}

template <class T>
inline void DataCopyPad(const GlobalTensor<T>& dst, const LocalTensor<T>& src, const DataCopyExtParams& p, SIM_HERE) {
    sim::record(sim::Op::CopyPad, at,
                {SIM_WORDS(dst.simOperand), SIM_WORDS(src.simOperand), p.blockCount.value, p.blockLen.value,
                 p.srcStride.value, p.dstStride.value, false, 0, 0, 0});
}

// With DataCopyParams, the lengths and gaps mean the same but have 16 bits.
template <class T>
inline void DataCopyPad(const LocalTensor<T>& dst, const GlobalTensor<T>& src, const DataCopyParams& p,
                        const DataCopyPadParams& pad, SIM_HERE) {
    sim::record(sim::Op::CopyPad, at,
                {SIM_WORDS(dst.simOperand), SIM_WORDS(src.simOperand), p.blockCount.value, p.blockLen.value,
                 p.srcStride.value, p.dstStride.value, pad.isPad, pad.leftPadding.value, pad.rightPadding.value,
                 int64_t(pad.paddingValue), true});
}

template <class T>
inline void DataCopyPad(const GlobalTensor<T>& dst, const LocalTensor<T>& src, const DataCopyParams& p, SIM_HERE) {
    sim::record(sim::Op::CopyPad, at,
                {SIM_WORDS(dst.simOperand), SIM_WORDS(src.simOperand), p.blockCount.value, p.blockLen.value,
                 p.srcStride.value, p.dstStride.value, false, 0, 0, 0, true});
}

template <class T, TPosition position = TPosition::MAX> inline void SetPadValue(T value, SIM_HERE) {
    sim::record(sim::Op::Library, at, {int64_t(sim::Notice::PadValue), sim::bitCast<int64_t>(value)});
}

} // namespace AscendC
