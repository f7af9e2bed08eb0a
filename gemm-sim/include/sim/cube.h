// The cube core's loads into L1 and L0.
#pragma once

namespace sim {

// The crate's `cube_registers::decode` goes by these values.
enum class CubeRegister { Matrix, PadValue, Boundary, Repeat, Scale, Matrices, ScaleTable };

template <class... Words> inline void setCube(CubeRegister which, Site at, Words... words) {
    record(Op::CubeRegister, at, {int64_t(which), int64_t(words)...});
}

} // namespace sim

namespace AscendC {

constexpr int32_t PAD_SIZE = 4;

template <class T> struct InitConstValueParams {
    sim::U16 repeatTimes, blockNum, dstGap;
    T initValue{};

    InitConstValueParams() {}
    InitConstValueParams(sim::U16 repeats, sim::U16 blocks, sim::U16 gap, T value)
        : repeatTimes(repeats), blockNum(blocks), dstGap(gap), initValue(value) {}
    InitConstValueParams(sim::U16 repeats, T value) : repeatTimes(repeats), initValue(value) {}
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

// For the 950. Kernels that serve several name it in branches that A2 does not take.
struct LoadData2DParamsV2 {
    sim::U32 mStartPosition, kStartPosition;
    sim::U16 mStep, kStep;
    sim::I32 srcStride;
    sim::U16 dstStride;
    bool ifTranspose = false;
    sim::U8 sid;

    LoadData2DParamsV2() {}
    LoadData2DParamsV2(sim::U32 mStart, sim::U32 kStart, sim::U16 fractals, sim::U16 groups, sim::I32 srcFractals,
                       sim::U16 dstFractals, bool transpose, sim::U8 streamId)
        : mStartPosition(mStart), kStartPosition(kStart), mStep(fractals), kStep(groups), srcStride(srcFractals),
          dstStride(dstFractals), ifTranspose(transpose), sid(streamId) {}
};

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
    uint8_t padList[PAD_SIZE] = {};
    sim::U16 l1H, l1W, channelSize, kExtension, mExtension, kStartPt, mStartPt;
    sim::U8 strideW = 1, strideH = 1, filterW = 1, filterH = 1, dilationFilterW = 1, dilationFilterH = 1;
    bool enTranspose = false, enSmallK = false;
    T padValue{};
    bool filterSizeW = false, filterSizeH = false, fMatrixCtrl = false;

    LoadData3DParamsV2() {}
    LoadData3DParamsV2(const uint8_t pads[PAD_SIZE], sim::U16 height, sim::U16 width, sim::U16 channels,
                       sim::U16 columns, sim::U16 rows, sim::U16 firstColumn, sim::U16 firstRow, sim::U8 stepW,
                       sim::U8 stepH, sim::U8 tapsW, sim::U8 tapsH, sim::U8 spreadW, sim::U8 spreadH, bool transpose,
                       bool smallK, T filler, bool wide = false, bool tall = false, bool right = false)
        : padList{pads[0], pads[1], pads[2], pads[3]}, l1H(height), l1W(width), channelSize(channels),
          kExtension(columns), mExtension(rows), kStartPt(firstColumn), mStartPt(firstRow), strideW(stepW),
          strideH(stepH), filterW(tapsW), filterH(tapsH), dilationFilterW(spreadW), dilationFilterH(spreadH),
          enTranspose(transpose), enSmallK(smallK), padValue(filler), filterSizeW(wide), filterSizeH(tall),
          fMatrixCtrl(right) {}
};

struct LoadData3DParamsV2Pro {
    sim::U16 channelSize;
    bool enTranspose = false, enSmallK = false, filterSizeW = false, filterSizeH = false, fMatrixCtrl = false;
    uint64_t extConfig = 0, filterConfig = 0x010101010101;

    LoadData3DParamsV2Pro() {}
    LoadData3DParamsV2Pro(sim::U16 channels, bool transpose, bool smallK, bool wide, bool tall, bool right,
                          uint64_t window, uint64_t filter)
        : channelSize(channels), enTranspose(transpose), enSmallK(smallK), filterSizeW(wide), filterSizeH(tall),
          fMatrixCtrl(right), extConfig(window), filterConfig(filter) {}
};

struct IsResetLoad3dConfig {
    bool isSetFMatrix = true, isSetPadding = true;

    // The device's LoadData takes this by reference, which crashes g++ 12 when it is a local; ours takes the bits.
    constexpr operator int() const { return isSetFMatrix | isSetPadding << 1; }
};
inline constexpr IsResetLoad3dConfig IS_RESER_LOAD3D_DEFAULT_CONFIG{};

struct LoadDataRepeatParam {
    sim::U16 repeatStride;
    sim::U8 repeatTime = 1, repeatMode;

    LoadDataRepeatParam() {}
    LoadDataRepeatParam(sim::U16 stride, sim::U8 repeats, sim::U8 mode)
        : repeatStride(stride), repeatTime(repeats), repeatMode(mode) {}
};

template <class T> inline void InitConstValue(const LocalTensor<T>& dst, const InitConstValueParams<T>& p, SIM_HERE) {
    sim::record(sim::Op::Fill, at,
                {SIM_WORDS(dst.simOperand), p.repeatTimes.value, p.blockNum.value, p.dstGap.value,
                 sim::bitCast<int64_t>(p.initValue)});
}

template <class T> inline void Fill(const LocalTensor<T>& dst, const InitConstValueParams<T>& p, SIM_HERE) {
    InitConstValue(dst, p, at);
}

template <class T, template <class> class Src>
inline void LoadData(const LocalTensor<T>& dst, const Src<T>& src, const LoadData2DParams& p, SIM_HERE) {
    sim::record(sim::Op::Load2d, at,
                {SIM_WORDS(dst.simOperand), SIM_WORDS(src.simOperand), p.startIndex.value, p.repeatTimes.value,
                 p.srcStride.value, p.dstGap.value, p.ifTranspose, p.addrMode.value});
}

#if !SIM_950
// `Params` is deduced so that a braced list does not match this too.
template <class T, template <class> class Src, class Params>
inline auto LoadData(const LocalTensor<T>&, const Src<T>&, const Params& p, SIM_HERE) -> decltype(void(p.mStep)) {
    sim::notModelled("LoadData with LoadData2DParamsV2, which A2 lacks", at);
}
#endif

template <class T>
inline void LoadDataWithTranspose(const LocalTensor<T>& dst, const LocalTensor<T>& src,
                                  const LoadData2dTransposeParams& p, SIM_HERE) {
    sim::record(sim::Op::LoadTranspose, at,
                {SIM_WORDS(dst.simOperand), SIM_WORDS(src.simOperand), p.startIndex.value, p.repeatTimes.value,
                 p.srcStride.value, p.dstGap.value, p.dstFracGap.value});
}

template <class T = int8_t, class Index = uint8_t>
inline void LoadDataWithSparse(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LocalTensor<Index>& idx,
                               const LoadData2DParams& p, SIM_HERE) {
    sim::record(sim::Op::LoadSparse, at,
                {SIM_WORDS(dst.simOperand), SIM_WORDS(src.simOperand), SIM_WORDS(idx.simOperand), p.startIndex.value,
                 p.repeatTimes.value});
}

inline void SetFmatrix(sim::U16 l1H, sim::U16 l1W, const uint8_t padList[4], const FmatrixMode& mode, SIM_HERE) {
    sim::setCube(sim::CubeRegister::Matrix, at, mode, l1H.value, l1W.value, padList[0], padList[1], padList[2],
                 padList[3]);
}
// Internal to CANN, but CATLASS calls it.
inline void Load3DSetFMatrixCal(sim::U16 l1H, sim::U16 l1W, const uint8_t padList[4], SIM_HERE) {
    SetFmatrix(l1H, l1W, padList, FmatrixMode::FMATRIX_LEFT, at);
}
template <class T> inline void SetLoadDataPaddingValue(T padValue, SIM_HERE) {
    sim::setCube(sim::CubeRegister::PadValue, at, sim::bitCast<uint32_t>(padValue));
}
inline void SetLoadDataBoundary(sim::U32 boundaryValue, SIM_HERE) {
    sim::setCube(sim::CubeRegister::Boundary, at, boundaryValue.value);
}
inline void SetLoadDataRepeat(const LoadDataRepeatParam& p, SIM_HERE) {
    sim::setCube(sim::CubeRegister::Repeat, at, p.repeatStride.value, p.repeatTime.value, p.repeatMode.value);
}

template <class T, int sets = IS_RESER_LOAD3D_DEFAULT_CONFIG>
inline void LoadData(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LoadData3DParamsV2<T>& p, SIM_HERE) {
    if (sets & 1) SetFmatrix(p.l1H, p.l1W, p.padList, FmatrixMode::FMATRIX_LEFT, at);
    sim::record(sim::Op::Load3d, at,
                {SIM_WORDS(dst.simOperand), SIM_WORDS(src.simOperand), sets & 2, sim::bitCast<uint32_t>(p.padValue),
                 p.channelSize.value, p.kExtension.value, p.mExtension.value, p.kStartPt.value, p.mStartPt.value,
                 p.enTranspose, p.fMatrixCtrl, p.enSmallK, p.strideW.value, p.filterW.value, p.filterSizeW,
                 p.dilationFilterW.value, p.strideH.value, p.filterH.value, p.filterSizeH, p.dilationFilterH.value});
}

template <class T>
inline void LoadData(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LoadData3DParamsV2Pro& p, SIM_HERE) {
    const auto window = [&](int field) { return uint16_t(p.extConfig >> 16 * field); };
    const auto filter = [&](int field) { return uint8_t(p.filterConfig >> 8 * field); };
    const uint8_t unused[PAD_SIZE] = {};
    LoadData<T, 0>(dst, src,
                   LoadData3DParamsV2<T>(unused, 0, 0, p.channelSize, window(0), window(1), window(2), window(3),
                                         filter(0), filter(1), filter(2), filter(3), filter(4), filter(5),
                                         p.enTranspose, p.enSmallK, T{}, p.filterSizeW, p.filterSizeH, p.fMatrixCtrl),
                   at);
}

} // namespace AscendC
