// The forms of DataCopy between GM and UB that CANN makes of several plain copies, as these do.
#pragma once

enum pad_t { PAD_NONE };

namespace AscendC {

struct Nz2NdParamsFull {
    sim::U16 ndNum = 1, nValue, dValue, srcNdMatrixStride = 1, srcNStride, dstDStride, dstNdMatrixStride = 1;

    Nz2NdParamsFull() {}
    Nz2NdParamsFull(sim::U16 matrices, sim::U16 rows, sim::U16 columns, sim::U16 srcMatrix, sim::U16 srcGroup,
                    sim::U16 dstRow, sim::U16 dstMatrix)
        : ndNum(matrices), nValue(rows), dValue(columns), srcNdMatrixStride(srcMatrix), srcNStride(srcGroup),
          dstDStride(dstRow), dstNdMatrixStride(dstMatrix) {}
};

// One axis of a slice, innermost first. `stride` is the gap between bursts, and `burstLen` counts 32 bytes on the first
// axis.
struct SliceInfo {
    uint32_t startIndex = 0, endIndex = 31, stride = 0, burstLen = 32, shapeValue = 0;

    SliceInfo() {}
    SliceInfo(uint32_t start, uint32_t end, uint32_t gap, uint32_t burst, uint32_t size = 0)
        : startIndex(start), endIndex(end), stride(gap), burstLen(burst), shapeValue(size) {}
};

} // namespace AscendC

namespace sim {

// Where the bursts of a slice's row start, in elements. Negative past the last row.
template <class Tensor>
int64_t sliceRow(const Tensor& tensor, const AscendC::SliceInfo axes[], uint32_t rank, bool hasSizes, uint64_t row) {
    int64_t offset = axes[0].startIndex, step = 1;
    for (uint32_t axis = 1; axis < rank; ++axis) {
        const AscendC::SliceInfo& each = axes[axis];
        const uint64_t count = (each.endIndex - each.startIndex) / (each.stride + 1) + 1;
        step *= hasSizes ? axes[axis - 1].shapeValue : tensor.GetShapeInfo().shape[axis - 1];
        offset += step * (each.startIndex + row % count * (each.stride + 1));
        row /= count;
    }
    return row ? -1 : offset;
}

// The source's first axis gives the bursts of both sides.
template <class Dst, class Src>
void copySlice(const Dst& dst, const Src& src, const AscendC::SliceInfo to[], const AscendC::SliceInfo from[],
               uint32_t rank, Site at) {
    constexpr int64_t size = sizeof(typename Src::PrimType);
    const bool loads = uint8_t(src.simOperand.tag) == 0, hasSizes = from->shapeValue;
    const int64_t bytes = 32 * int64_t(from->burstLen), span = from->endIndex - from->startIndex + 1 + from->stride;
    const int64_t bursts = bytes ? span / (bytes / size + from->stride) : 0;
    for (uint64_t row = 0; sliceRow(src, from, rank, hasSizes, row) >= 0; ++row) {
        const Operand into = dst[sliceRow(dst, to, rank, hasSizes, row)].simOperand;
        const Operand outOf = src[sliceRow(src, from, rank, hasSizes, row)].simOperand;
        record(Op::CopyPad, at, {SIM_WORDS(into), SIM_WORDS(outOf), bursts, bytes, from->stride * size / (loads ? 1 : 32),
                                 to->stride * size / (loads ? 32 : 1), false, 0, 0, 0});
    }
}

} // namespace sim

namespace AscendC {

template <class T>
inline void DataCopy(const LocalTensor<T>& dst, const GlobalTensor<T>& src, const SliceInfo dstSlice[],
                     const SliceInfo srcSlice[], uint32_t dimValue = 1, SIM_HERE) {
    sim::copySlice(dst, src, dstSlice, srcSlice, dimValue, at);
}
template <class T>
inline void DataCopy(const GlobalTensor<T>& dst, const LocalTensor<T>& src, const SliceInfo dstSlice[],
                     const SliceInfo srcSlice[], uint32_t dimValue = 1, SIM_HERE) {
    sim::copySlice(dst, src, dstSlice, srcSlice, dimValue, at);
}

// One copy for each group of 16 columns.
template <class T>
inline void DataCopy(const GlobalTensor<T>& dst, const LocalTensor<T>& src, const Nz2NdParamsFull& p, SIM_HERE) {
    static_assert(sizeof(T) == 2 || sizeof(T) == 4, "Nz2Nd takes 16- and 32-bit types");
    for (int64_t matrix = 0; matrix < p.ndNum; ++matrix) {
        for (int64_t column = 0; column < p.dValue; column += 16) {
            const int64_t width = Std::min(p.dValue - column, 16);
            for (int64_t row = 0; row < p.nValue; row += 4095) {
                DataCopyPad(dst[matrix * p.dstNdMatrixStride + row * p.dstDStride + column],
                            src[256 * matrix * p.srcNdMatrixStride + column * p.srcNStride + 16 * row],
                            {Std::min(p.nValue - row, 4095), width * sizeof(T), 0, (p.dstDStride - width) * sizeof(T), 0}, at);
            }
        }
    }
}

enum class BlockMode : uint8_t { BLOCK_MODE_NORMAL, BLOCK_MODE_MATRIX, BLOCK_MODE_VECTOR, BLOCK_MODE_SMALL_CHANNEL, BLOCK_MODE_DEPTHWISE };

enum class DeqScale : uint8_t { DEQ_NONE, DEQ, VDEQ, DEQ8, VDEQ8, DEQ16, VDEQ16 };

// Only older chips have the paths that this is for. On A2's, the device ignores it too.
struct DataCopyEnhancedParams {
    BlockMode blockMode = BlockMode::BLOCK_MODE_NORMAL;
    DeqScale deqScale = DeqScale::DEQ_NONE;
    uint64_t deqValue = 0;
    uint8_t sidStoreMode = 0;
    bool isRelu = false;
    pad_t padMode = PAD_NONE;
    uint64_t padValue = 0, deqTensorAddr = 0;
};
template <class Dst, class Src>
inline void DataCopy(const Dst& dst, const Src& src, const DataCopyParams& p, const DataCopyEnhancedParams&, SIM_HERE) {
    DataCopy(dst, src, p, at);
}

} // namespace AscendC
