// The calls that only Ascend 950 has: Dn2Nz, the tile and MX loads, and its form of Fixpipe.
#pragma once

#if SIM_950

namespace AscendC {

struct Dn2NzParams {
    sim::U16 dnNum, nValue;
    sim::U32 dValue;
    sim::U64 srcDnMatrixStride, srcDValue;
    sim::U16 dstNzC0Stride, dstNzNStride;
    sim::U32 dstNzMatrixStride;

    Dn2NzParams() {}
    Dn2NzParams(sim::U16 matrices, sim::U16 rows, sim::U32 columns, sim::U64 srcMatrix, sim::U64 srcColumn,
                sim::U16 dstGroup, sim::U16 dstRow, sim::U32 dstMatrix)
        : dnNum(matrices), nValue(rows), dValue(columns), srcDnMatrixStride(srcMatrix), srcDValue(srcColumn),
          dstNzC0Stride(dstGroup), dstNzNStride(dstRow), dstNzMatrixStride(dstMatrix) {}
};

template <class T>
inline void DataCopy(const LocalTensor<T>& dst, const GlobalTensor<T>& src, const Dn2NzParams& p, SIM_HERE) {
    sim::record(sim::Op::Dn2Nz, at,
                {SIM_WORDS(dst.simOperand), SIM_WORDS(src.simOperand), p.dnNum.value, p.nValue.value, p.dValue.value,
                 p.srcDnMatrixStride.value, p.srcDValue.value, p.dstNzC0Stride.value, p.dstNzNStride.value,
                 p.dstNzMatrixStride.value});
}

struct LoadData2DMxParams {
    sim::U16 xStartPosition, yStartPosition;
    sim::U8 xStep, yStep;
    sim::U16 srcStride, dstStride;

    LoadData2DMxParams() {}
    LoadData2DMxParams(sim::U16 xStart, sim::U16 yStart, sim::U8 bands, sim::U8 pairs, sim::U16 srcPairs,
                       sim::U16 dstPairs)
        : xStartPosition(xStart), yStartPosition(yStart), xStep(bands), yStep(pairs), srcStride(srcPairs),
          dstStride(dstPairs) {}
};

struct Nz2NdParams {
    sim::U16 ndNum, srcNdStride;
    sim::U32 dstNdStride;

    Nz2NdParams() : ndNum(1) {}
    Nz2NdParams(sim::U16 matrices, sim::U16 srcMatrix, sim::U32 dstMatrix)
        : ndNum(matrices), srcNdStride(srcMatrix), dstNdStride(dstMatrix) {}
};

struct Nz2DnParams {
    sim::U16 dnNum, srcNzMatrixStride;
    sim::U32 dstDnMatrixStride;
    sim::U16 srcNzC0Stride;

    Nz2DnParams() : dnNum(1) {}
    Nz2DnParams(sim::U16 matrices, sim::U16 srcMatrix, sim::U32 dstMatrix, sim::U16 srcRow)
        : dnNum(matrices), srcNzMatrixStride(srcMatrix), dstDnMatrixStride(dstMatrix), srcNzC0Stride(srcRow) {}
};

template <CO2Layout format = CO2Layout::ROW_MAJOR> struct FixpipeParamsArch3510 {
    sim::U16 nSize, mSize, srcStride;
    sim::U32 dstStride;
    QuantMode_t quantPre = NoQuant;
    // As in FixpipeParamsV220.
    uint64_t deqScalar = ~uint64_t(0);
    bool reluEn = false;
    sim::U8 unitFlag, dualDstCtl;
    bool subBlockId = false;
    Std::conditional_t<format == CO2Layout::NZ, uint8_t,
                       Std::conditional_t<format == CO2Layout::ROW_MAJOR, Nz2NdParams, Nz2DnParams>> params{};
    bool isChannelSplit = false;

    FixpipeParamsArch3510() {}
    FixpipeParamsArch3510(sim::U16 columns, sim::U16 rows, sim::U16 srcRows, sim::U32 dstLine)
        : nSize(columns), mSize(rows), srcStride(srcRows), dstStride(dstLine) {}
};

template <CO2Layout format = CO2Layout::ROW_MAJOR> struct FixpipeParamsC310 : FixpipeParamsArch3510<format> {
    using FixpipeParamsArch3510<format>::FixpipeParamsArch3510;
};

} // namespace AscendC

namespace sim {

inline void loadTile(Operand dst, Operand src, const AscendC::LoadData2DParamsV2& p, const Operand* scales,
                     const AscendC::LoadData2DMxParams& mx, Site at) {
    record(Op::LoadTile, at,
           {SIM_WORDS(dst), SIM_WORDS(src), p.mStartPosition.value, p.kStartPosition.value, p.mStep.value,
            p.kStep.value, p.srcStride.value, p.dstStride.value, p.ifTranspose, scales != nullptr,
            SIM_WORDS(scales ? *scales : Operand{}), mx.xStartPosition.value, mx.yStartPosition.value, mx.xStep.value,
            mx.yStep.value, mx.srcStride.value, mx.dstStride.value});
}

template <AscendC::CO2Layout format>
inline void fixpipe(Operand dst, Operand src, AscendC::FixpipeConfig config, const Operand* scales,
                    const AscendC::FixpipeParamsArch3510<format>& p, Site at) {
    AscendC::Nz2DnParams each;
    if constexpr (format == AscendC::CO2Layout::COLUMN_MAJOR) each = p.params;
    if constexpr (format == AscendC::CO2Layout::ROW_MAJOR) {
        each = {p.params.ndNum, p.params.srcNdStride, p.params.dstNdStride, 0};
    }
    fixpipe(dst, src, config, scales,
            {p.nSize, p.mSize, p.srcStride, p.dstStride, p.reluEn, p.quantPre, int64_t(p.deqScalar), each.dnNum,
             each.srcNzMatrixStride, each.dstDnMatrixStride, p.unitFlag, p.isChannelSplit},
            at, {p.dualDstCtl.value, p.subBlockId, each.srcNzC0Stride.value});
}

// The compiler's own loads take addresses, so the memories are in their names.
template <class T> inline Operand pointed(AscendC::TPosition position, const void* address) {
    return {int64_t(position) | typeTag<T>, reinterpret_cast<int64_t>(address)};
}

} // namespace sim

namespace AscendC {

template <class T, template <class> class Src>
inline void LoadData(const LocalTensor<T>& dst, const Src<T>& src, const LoadData2DParamsV2& p, SIM_HERE) {
    sim::loadTile(dst.simOperand, src.simOperand, p, nullptr, {}, at);
}

template <class T, class U = T>
inline void LoadData(const LocalTensor<U>& dst, const LocalTensor<T>& src, const LocalTensor<fp8_e8m0_t>& scales,
                     const LoadData2DParamsV2& p, const LoadData2DMxParams& mx, SIM_HERE) {
    static_assert(simTakesMx<T> && sim::element<T> == sim::element<U>, "an MX load takes one fp8 or fp4 type");
    sim::loadTile(dst.simOperand, src.simOperand, p, &scales.simOperand, mx, at);
}

#define SIM_FIXPIPE(Tensor)                                                                                           \
    template <class Dst, class Src, const FixpipeConfig& config = CFG_ROW_MAJOR>                                      \
    inline void Fixpipe(const Tensor<Dst>& dst, const LocalTensor<Src>& src,                                          \
                        const FixpipeParamsArch3510<config.format>& p, SIM_HERE) {                                    \
        sim::fixpipe(dst.simOperand, src.simOperand, config, nullptr, p, at);                                         \
    }                                                                                                                 \
    template <class Dst, class Src, const FixpipeConfig& config = CFG_ROW_MAJOR>                                      \
    inline void Fixpipe(const Tensor<Dst>& dst, const LocalTensor<Src>& src, const LocalTensor<uint64_t>& scales,     \
                        const FixpipeParamsArch3510<config.format>& p, SIM_HERE) {                                    \
        sim::fixpipe(dst.simOperand, src.simOperand, config, &scales.simOperand, p, at);                              \
    }
SIM_FIXPIPE(GlobalTensor)
SIM_FIXPIPE(LocalTensor)
#undef SIM_FIXPIPE

// CATLASS names these in a header that all of its kernels include.
using MutexID = uint8_t;
struct Mutex {
    template <pipe_t pipe> static void Lock(MutexID, SIM_HERE) { sim::notModelled("Mutex", at); }
    template <pipe_t pipe> static void Unlock(MutexID, SIM_HERE) { sim::notModelled("Mutex", at); }
};

template <int8_t startBit, int8_t endBit> inline void ResetCtrlSpr(SIM_HERE) {
    SetCtrlSpr<startBit, endBit>(startBit == 60, at);
}

} // namespace AscendC

// The two halves of an MX load of fp4, which CATLASS calls apart.
#define SIM_LOADS(memory, position)                                                                                   \
    template <class T>                                                                                                \
    inline void load_cbuf_to_##memory##_s4(T* dst, T* src, sim::U16 mStart, sim::U16 kStart, sim::U8 mStep,           \
                                           sim::U8 kStep, sim::I32 srcStride, sim::U16 dstStride, bool transpose,     \
                                           SIM_HERE) {                                                                \
        sim::loadTile(sim::pointed<T>(position, dst), sim::pointed<T>(AscendC::TPosition::A1, src),                   \
                      {mStart, kStart, mStep, kStep, srcStride, dstStride, transpose, 0}, nullptr, {}, at);           \
    }                                                                                                                 \
    inline void load_cbuf_to_##memory##_mx(uint64_t dst, void* src, sim::U16 xStart, sim::U16 yStart, sim::U8 xStep,  \
                                           sim::U8 yStep, sim::U16 srcStride, sim::U16 dstStride, SIM_HERE) {         \
        const sim::Operand scales = sim::pointed<uint8_t>(AscendC::TPosition::A1, src);                               \
        sim::loadTile({int64_t(position) | sim::typeTag<uint8_t>, int64_t(16 * dst)}, scales, {}, &scales,            \
                      {xStart, yStart, xStep, yStep, srcStride, dstStride}, at);                                      \
    }
SIM_LOADS(ca, AscendC::TPosition::A2)
SIM_LOADS(cb, AscendC::TPosition::B2)
#undef SIM_LOADS

inline void wait_flag_dev(pipe_t pipe, sim::U16 flagId, SIM_HERE) { sim::record(sim::Op::CrossWait, at, {0, pipe, flagId.value}); }
inline void set_intra_block(pipe_t pipe, sim::U16 flagId, SIM_HERE) { sim::record(sim::Op::CrossSet, at, {4, pipe, flagId.value}); }
inline void wait_intra_block(pipe_t pipe, sim::U16 flagId, SIM_HERE) { sim::record(sim::Op::CrossWait, at, {4, pipe, flagId.value}); }

#endif
