// The ways out of L0C: Fixpipe, which sets the registers that it needs, and DataCopy, which finds them set.
#pragma once

namespace AscendC {

struct FixpipeConfig {
    CO2Layout format;
    bool isToUB;

    // CANN takes the flags for every chip, and drops those that it lacks.
    constexpr FixpipeConfig(CO2Layout layout, bool toUb = false, bool = false) : format(layout), isToUB(SIM_950 && toUb) {}
};
inline constexpr FixpipeConfig CFG_NZ{CO2Layout::NZ}, CFG_ROW_MAJOR{CO2Layout::ROW_MAJOR},
    CFG_COLUMN_MAJOR{CO2Layout::COLUMN_MAJOR};

struct FixpipeParamsV220 {
    sim::U16 nSize, mSize, srcStride;
    sim::U32 dstStride;
    QuantMode_t quantPre = NoQuant;
    // Uninitialised on the device. This is a NaN scale, which the simulator refuses to use.
    uint64_t deqScalar = ~uint64_t(0);
    sim::U16 ndNum = 1, srcNdStride, dstNdStride;
    bool reluEn = false;
    sim::U8 unitFlag;
    bool isChannelSplit = false;

    FixpipeParamsV220() {}
    FixpipeParamsV220(sim::U16 columns, sim::U16 rows, sim::U16 srcRows, sim::U32 dstRow, bool relu)
        : nSize(columns), mSize(rows), srcStride(srcRows), dstStride(dstRow), reluEn(relu) {}
    FixpipeParamsV220(sim::U16 columns, sim::U16 rows, sim::U16 srcRows, sim::U32 dstRow, bool relu, QuantMode_t mode,
                      int64_t scale, sim::U16 matrices, sim::U16 srcMatrix, sim::U16 dstMatrix, sim::U8 flag,
                      bool split = false)
        : nSize(columns), mSize(rows), srcStride(srcRows), dstStride(dstRow), quantPre(mode), deqScalar(scale),
          ndNum(matrices), srcNdStride(srcMatrix), dstNdStride(dstMatrix), reluEn(relu), unitFlag(flag),
          isChannelSplit(split) {}
};

struct QuantParams {
    QuantMode_t quantPre;
    uint64_t deqScalar;

    QuantParams(QuantMode_t mode = NoQuant, uint64_t scale = ~uint64_t(0)) : quantPre(mode), deqScalar(scale) {}
};

#if !SIM_950
struct Nz2NdParams {
    bool nz2ndEn = false;
    sim::U16 ndNum = 1, srcNdStride, dstNdStride, originalNSize;
};

// The older form, which counts strips and their blocks, and has gaps in place of strides.
template <class T = int32_t> struct FixpipeParams {
    sim::U16 cburstNum = 1, burstLen = 1;
    sim::U32 dstStride;
    sim::U16 srcStride;
    QuantParams quantParams;
    bool reluEn = false;
    Nz2NdParams nz2ndParams;
    sim::U8 unitFlag;

    FixpipeParams() {}
    FixpipeParams(sim::U16 strips, sim::U16 blocks, sim::U16 srcGap, sim::U32 dstGap)
        : cburstNum(strips), burstLen(blocks), dstStride(dstGap), srcStride(srcGap) {}
};
#endif

struct DataCopyCO12DstParams {
    sim::U8 sid;
    sim::U16 nSize, mSize;
    sim::U32 dstStride;
    sim::U16 srcStride;
    sim::U8 unitFlag, clipReluPre, eltWiseOp;
    QuantMode_t quantPre = NoQuant;
    sim::U8 reluPre;
    bool channelSplit = false, nz2ndEn = false;

    DataCopyCO12DstParams() {}
    DataCopyCO12DstParams(sim::U16 columns, sim::U16 rows, sim::U32 dstRow, sim::U16 srcRows, QuantMode_t mode,
                          sim::U8 relu, bool split, bool rowMajor)
        : nSize(columns), mSize(rows), dstStride(dstRow), srcStride(srcRows), quantPre(mode), reluPre(relu),
          channelSplit(split), nz2ndEn(rowMajor) {}
};

inline void SetFixpipePreQuantFlag(uint64_t config, SIM_HERE) { sim::setCube(sim::CubeRegister::Scale, at, config); }
inline void SetFixpipeNz2ndFlag(sim::U16 ndNum, sim::U16 srcNdStride, sim::U32 dstNdStride, SIM_HERE) {
    sim::setCube(sim::CubeRegister::Matrices, at, ndNum.value, srcNdStride.value, dstNdStride.value);
}
template <class T, bool setRelu = false>
inline void SetFixPipeConfig(const LocalTensor<T>& preData, bool isUnitFlag = false, SIM_HERE) {
    // Assumed: the manual's example and Huawei's sample have nothing else between filling FB and using it.
    PipeBarrier<PIPE_FIX>(at);
    sim::setCube(sim::CubeRegister::ScaleTable, at, setRelu, isUnitFlag, SIM_WORDS(preData.simOperand));
}
// `reluPre` is reserved.
template <class T>
inline void SetFixPipeConfig(const LocalTensor<T>& reluPre, const LocalTensor<T>& quantPre, bool isUnitFlag = false,
                             SIM_HERE) {
    SetFixPipeConfig(quantPre, isUnitFlag, at);
}

} // namespace AscendC

namespace sim {

// The fields that only the 950's parameters have.
struct Route {
    int64_t dualDstCtl = 0, subBlockId = 0, srcNzC0Stride = 0;
};

inline void fixpipe(Operand dst, Operand src, AscendC::FixpipeConfig config, const Operand* scales,
                    const AscendC::FixpipeParamsV220& p, Site at, Route route = {}) {
    // The device's wrapper has this barrier too.
    if (SIM_950 || scales || uint8_t(dst.tag) == uint8_t(AscendC::TPosition::GM)) AscendC::PipeBarrier<PIPE_FIX>(at);
    record(Op::Fixpipe, at,
           {true, SIM_WORDS(dst), SIM_WORDS(src), int64_t(config.format), config.isToUB, route.dualDstCtl,
            route.subBlockId, route.srcNzC0Stride, p.nSize.value, p.mSize.value, p.srcStride.value,
            p.dstStride.value, p.reluEn, p.unitFlag.value, p.isChannelSplit, p.quantPre, p.ndNum.value,
            p.srcNdStride.value, p.dstNdStride.value, int64_t(p.deqScalar), scales != nullptr,
            SIM_WORDS(scales ? *scales : Operand{})});
}

#if !SIM_950
template <class Dst, class Src>
inline void fixpipe(Operand dst, Operand src, const Operand* scales, const AscendC::FixpipeParams<Src>& p, Site at) {
    const AscendC::Nz2NdParams& nd = p.nz2ndParams;
    const int64_t rows = p.burstLen.value / 2, stripBlocks = p.burstLen.value * sizeof(Dst) / sizeof(Src);
    fixpipe(dst, src, AscendC::CO2Layout(nd.nz2ndEn), scales,
            {nd.nz2ndEn ? nd.originalNSize.value : 16 * p.cburstNum.value, rows,
             16 * (p.srcStride.value + (rows + 15) / 16), p.dstStride.value + (nd.nz2ndEn ? 0 : stripBlocks), p.reluEn,
             p.quantParams.quantPre, int64_t(p.quantParams.deqScalar), nd.ndNum, nd.srcNdStride, nd.dstNdStride,
             p.unitFlag},
            at);
}
#endif

} // namespace sim

namespace AscendC {

#define SIM_FIXPIPE(Tensor)                                                                                           \
    template <class Dst, class Src, const FixpipeConfig& config = CFG_ROW_MAJOR>                                      \
    inline void Fixpipe(const Tensor<Dst>& dst, const LocalTensor<Src>& src, const FixpipeParamsV220& p, SIM_HERE) {  \
        sim::fixpipe(dst.simOperand, src.simOperand, config, nullptr, p, at);                                         \
    }                                                                                                                 \
    template <class Dst, class Src, const FixpipeConfig& config = CFG_ROW_MAJOR>                                      \
    inline void Fixpipe(const Tensor<Dst>& dst, const LocalTensor<Src>& src, const LocalTensor<uint64_t>& scales,     \
                        const FixpipeParamsV220& p, SIM_HERE) {                                                       \
        const sim::Operand words = scales.simOperand;                                                                 \
        sim::fixpipe(dst.simOperand, src.simOperand, config, &words, p, at);                                          \
    }                                                                                                                 \
    template <class Dst, class Src>                                                                                   \
    inline void DataCopy(const Tensor<Dst>& dst, const LocalTensor<Src>& src, const DataCopyCO12DstParams& p,         \
                         SIM_HERE) {                                                                                  \
        sim::record(sim::Op::Fixpipe, at,                                                                             \
                    {false, SIM_WORDS(dst.simOperand), SIM_WORDS(src.simOperand), p.nz2ndEn,                          \
                     GetPhyType(TPosition(dst.simOperand.tag)) == Hardware::UB, 0, 0, 0, p.nSize.value,               \
                     p.mSize.value, p.srcStride.value, p.dstStride.value, p.reluPre.value, p.unitFlag.value,          \
                     p.channelSplit, p.quantPre, p.clipReluPre.value | p.eltWiseOp.value});                           \
    }
SIM_FIXPIPE(GlobalTensor)
SIM_FIXPIPE(LocalTensor)
#undef SIM_FIXPIPE

#if !SIM_950
#define SIM_FIXPIPE(Tensor)                                                                                           \
    template <class Dst, class Src, class Sums>                                                                       \
    inline void Fixpipe(const Tensor<Dst>& dst, const LocalTensor<Src>& src, const FixpipeParams<Sums>& p, SIM_HERE) {\
        sim::fixpipe<Dst, Src>(dst.simOperand, src.simOperand, nullptr, p, at);                                       \
    }                                                                                                                 \
    template <class Dst, class Src, class Sums>                                                                       \
    inline void Fixpipe(const Tensor<Dst>& dst, const LocalTensor<Src>& src, const LocalTensor<uint64_t>& scales,     \
                        const FixpipeParams<Sums>& p, SIM_HERE) {                                                     \
        sim::fixpipe<Dst, Src>(dst.simOperand, src.simOperand, &scales.simOperand, p, at);                            \
    }
SIM_FIXPIPE(GlobalTensor)
SIM_FIXPIPE(LocalTensor)
#undef SIM_FIXPIPE
#endif

} // namespace AscendC
