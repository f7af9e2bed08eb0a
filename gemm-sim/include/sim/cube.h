// The cube core's loads, Mmad and Fixpipe.
#pragma once

namespace AscendC {

template <class T> struct InitConstValueParams {
    sim::U16 repeatTimes, blockNum, dstGap;
    T initValue{};

    InitConstValueParams() {}
    InitConstValueParams(sim::U16 repeats, sim::U16 blocks, sim::U16 gap, T value)
        : repeatTimes(repeats), blockNum(blocks), dstGap(gap), initValue(value) {}
};

struct LoadData2DParams {
    sim::U16 startIndex, dstGap, srcStride;
    bool ifTranspose = false;
    sim::U8 repeatTimes, sid, addrMode;

    LoadData2DParams() {}
    LoadData2DParams(sim::U16 start, sim::U8 repeats, sim::U16 stride, sim::U8 streamId, sim::U16 gap, bool transpose,
                     sim::U8 mode)
        : startIndex(start), dstGap(gap), srcStride(stride), ifTranspose(transpose), repeatTimes(repeats),
          sid(streamId), addrMode(mode) {}
};
using LoadData2dParams = LoadData2DParams;

struct LoadData2dTransposeParams {
    sim::U16 startIndex;
    sim::U8 repeatTimes;
    sim::U16 srcStride, dstGap, dstFracGap;
    sim::U8 addrMode;

    LoadData2dTransposeParams() {}
    LoadData2dTransposeParams(sim::U16 start, sim::U8 repeats, sim::U16 stride, sim::U16 gap, sim::U16 fractalGap,
                              sim::U8 mode = 0)
        : startIndex(start), repeatTimes(repeats), srcStride(stride), dstGap(gap), dstFracGap(fractalGap),
          addrMode(mode) {}
};

template <class T> struct LoadData3DParamsV2 {
    uint8_t padList[4] = {};
    sim::U16 l1H, l1W, channelSize, kExtension, mExtension, kStartPt, mStartPt;
    sim::U8 strideW = 1, strideH = 1, filterW = 1, filterH = 1, dilationFilterW = 1, dilationFilterH = 1;
    bool enTranspose = false, enSmallK = false;
    T padValue{};
    bool filterSizeW = false, filterSizeH = false, fMatrixCtrl = false;

    LoadData3DParamsV2() {}
};

struct IsResetLoad3dConfig {
    bool isSetFMatrix = true, isSetPadding = true;

    // The device's LoadData takes this by reference, which crashes g++ 12 when it is a local; ours takes the bool.
    constexpr operator bool() const { return isSetFMatrix; }
};
inline constexpr IsResetLoad3dConfig IS_RESER_LOAD3D_DEFAULT_CONFIG{};

struct MmadParams {
    sim::U16 m, n, k;
    sim::U8 unitFlag;
    bool kDirectionAlign = false, cmatrixSource = false, cmatrixInitVal = true;

    MmadParams() {}
    MmadParams(sim::U16 rows, sim::U16 columns, sim::U16 depth, sim::U8 flag, bool fromBias, bool fromZero)
        : m(rows), n(columns), k(depth), unitFlag(flag), cmatrixSource(fromBias), cmatrixInitVal(fromZero) {}
};

struct FixpipeConfig {
    CO2Layout format;
};
inline constexpr FixpipeConfig CFG_NZ{CO2Layout::NZ}, CFG_ROW_MAJOR{CO2Layout::ROW_MAJOR};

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
};

template <class T> inline void InitConstValue(const LocalTensor<T>& dst, const InitConstValueParams<T>& p, SIM_HERE) {
    sim::record(sim::Op::Fill, at,
                {SIM_WORDS(dst.simOperand), p.repeatTimes.value, p.blockNum.value, p.dstGap.value,
                 sim::bitCast<int64_t>(p.initValue)});
}

template <class T, template <class> class Src>
inline void LoadData(const LocalTensor<T>& dst, const Src<T>& src, const LoadData2DParams& p, SIM_HERE) {
    sim::record(sim::Op::Load2d, at,
                {SIM_WORDS(dst.simOperand), SIM_WORDS(src.simOperand), p.startIndex.value, p.repeatTimes.value,
                 p.srcStride.value, p.dstGap.value, p.ifTranspose, p.sid.value | p.addrMode.value});
}

template <class T>
inline void LoadDataWithTranspose(const LocalTensor<T>& dst, const LocalTensor<T>& src,
                                  const LoadData2dTransposeParams& p, SIM_HERE) {
    sim::record(sim::Op::LoadTranspose, at,
                {SIM_WORDS(dst.simOperand), SIM_WORDS(src.simOperand), p.startIndex.value, p.repeatTimes.value,
                 p.srcStride.value, p.dstGap.value, p.dstFracGap.value, p.addrMode.value});
}

inline void SetFmatrix(sim::U16 l1H, sim::U16 l1W, const uint8_t padList[4], const FmatrixMode& mode, SIM_HERE) {
    sim::record(sim::Op::SetFmatrix, at,
                {int64_t(mode), l1H.value, l1W.value, padList[0] | padList[1] | padList[2] | padList[3]});
}

template <class T, bool setsMatrix = IS_RESER_LOAD3D_DEFAULT_CONFIG>
inline void LoadData(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LoadData3DParamsV2<T>& p, SIM_HERE) {
    if (setsMatrix) SetFmatrix(p.l1H, p.l1W, p.padList, FmatrixMode::FMATRIX_LEFT, at);
    const bool plain = p.strideW == 1 && p.strideH == 1 && p.filterW == 1 && p.filterH == 1 && p.dilationFilterW == 1 &&
                       p.dilationFilterH == 1 && !p.enSmallK && !p.filterSizeW && !p.filterSizeH;
    sim::record(sim::Op::Load3d, at,
                {SIM_WORDS(dst.simOperand), SIM_WORDS(src.simOperand), p.channelSize.value, p.kExtension.value,
                 p.mExtension.value, p.kStartPt.value, p.mStartPt.value, p.enTranspose, p.fMatrixCtrl, plain});
}

template <class C, class A, class B, class Bias>
inline void Mmad(const LocalTensor<C>& c, const LocalTensor<A>& a, const LocalTensor<B>& b,
                 const LocalTensor<Bias>& bias, const MmadParams& p, SIM_HERE) {
    sim::record(sim::Op::Mmad, at,
                {SIM_WORDS(c.simOperand), SIM_WORDS(a.simOperand), SIM_WORDS(b.simOperand), p.m.value, p.n.value,
                 p.k.value, p.unitFlag.value, p.kDirectionAlign, p.cmatrixInitVal, true, SIM_WORDS(bias.simOperand)});
}

template <class C, class A, class B>
inline void Mmad(const LocalTensor<C>& c, const LocalTensor<A>& a, const LocalTensor<B>& b, const MmadParams& p,
                 SIM_HERE) {
    if (p.cmatrixSource && !p.cmatrixInitVal) sim::notModelled("cmatrixSource without a bias tensor", at);
    sim::record(sim::Op::Mmad, at,
                {SIM_WORDS(c.simOperand), SIM_WORDS(a.simOperand), SIM_WORDS(b.simOperand), p.m.value, p.n.value,
                 p.k.value, p.unitFlag.value, p.kDirectionAlign, p.cmatrixInitVal, false});
}

template <class Dst, class Src, const FixpipeConfig& config = CFG_ROW_MAJOR, template <class> class Tensor>
inline void Fixpipe(const Tensor<Dst>& dst, const LocalTensor<Src>& src, const LocalTensor<uint64_t>& scales,
                    const FixpipeParamsV220& p, SIM_HERE) {
    // The device's wrapper has this barrier too.
    PipeBarrier<PIPE_FIX>(at);
    sim::record(sim::Op::Fixpipe, at,
                {SIM_WORDS(dst.simOperand), SIM_WORDS(src.simOperand), int64_t(config.format), p.nSize.value,
                 p.mSize.value, p.srcStride.value, p.dstStride.value, p.reluEn, p.unitFlag.value, p.ndNum.value,
                 p.isChannelSplit, p.quantPre, int64_t(p.deqScalar), SIM_WORDS(scales.simOperand)});
}

template <class Dst, class Src, const FixpipeConfig& config = CFG_ROW_MAJOR, template <class> class Tensor>
inline void Fixpipe(const Tensor<Dst>& dst, const LocalTensor<Src>& src, const FixpipeParamsV220& p, SIM_HERE) {
    Fixpipe<Dst, Src, config>(dst, src, LocalTensor<uint64_t>(), p, at);
}

} // namespace AscendC
