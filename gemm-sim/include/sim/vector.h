// What the vector instructions share: their strides, the mask register, and the start of their records.
#pragma once

namespace AscendC {

struct UnaryRepeatParams {
    sim::U16 dstBlkStride = 1, srcBlkStride = 1;
    sim::U8 dstRepStride = 8, srcRepStride = 8;
    // The manual reserves these, and A2 ignores them.
    uint32_t blockNumber = 8;
    bool repeatStrideMode = false, strideSizeMode = false, halfBlock = false;

    UnaryRepeatParams() {}
    UnaryRepeatParams(sim::U16 dstBlock, sim::U16 srcBlock, sim::U8 dstRepeat, sim::U8 srcRepeat, bool upper = false)
        : dstBlkStride(dstBlock), srcBlkStride(srcBlock), dstRepStride(dstRepeat), srcRepStride(srcRepeat),
          halfBlock(upper) {}
};

struct BinaryRepeatParams {
    sim::U8 dstBlkStride = 1, src0BlkStride = 1, src1BlkStride = 1, dstRepStride = 8, src0RepStride = 8,
            src1RepStride = 8;
    uint32_t blockNumber = 8;
    bool repeatStrideMode = false, strideSizeMode = false;

    BinaryRepeatParams() {}
    BinaryRepeatParams(sim::U8 dstBlock, sim::U8 src0Block, sim::U8 src1Block, sim::U8 dstRepeat, sim::U8 src0Repeat,
                       sim::U8 src1Repeat)
        : dstBlkStride(dstBlock), src0BlkStride(src0Block), src1BlkStride(src1Block), dstRepStride(dstRepeat),
          src0RepStride(src0Repeat), src1RepStride(src1Repeat) {}
};

enum class MaskMode : uint8_t { NORMAL, COUNTER };
constexpr uint64_t MASK_PLACEHOLDER = 0, MASK_PLACEHOLDER_LIST[2] = {0, 0};

} // namespace AscendC

namespace sim {

// A vector record starts with one of these. The crate's `Function` lists them in the same order.
enum class Function {
    Add, Sub, Mul, Div, Max, Min, And, Or, AddRelu, SubRelu, MulAddDst, FusedMulAdd, FusedMulAddRelu,
    AddReluCast, SubReluCast, MulCast, AddDeqRelu,
    Adds, Muls, Maxs, Mins, LeakyRelu, ShiftLeft, ShiftRight, Axpy,
    Abs, Relu, Exp, Ln, Sqrt, Rsqrt, Reciprocal, Not, Copy, Cast, Duplicate, CreateVecIndex,
    CastDeq, Compare, CompareScalar, Select,
    WholeReduceSum, WholeReduceMax, WholeReduceMin, BlockReduceSum, BlockReduceMax, BlockReduceMin, PairReduceSum,
    ReduceSum, ReduceMax, ReduceMin,
    Brcb, Gather, Gatherb, GatherMask, Transpose, TransDataTo5HD, Sort32, Sort, MrgSort,
    SetVectorMask, SetCmpMask, GetCmpMask, ReadRegister, StoreResult, Scribble,
};

// A `mask` argument: a number of lanes, or two words with a bit for each lane.
struct Mask {
    bool bitwise;
    uint64_t low, high;

    template <class Integer, class = decltype(Integer() % 2)>
    Mask(Integer lanes) : bitwise(false), low(int64_t(lanes)), high(0) {}
    Mask(const uint64_t* bits) : bitwise(true), low(bits[0]), high(bits[1]) {}
};

// The lanes and repeats of one instruction. It carries what it needs of the mask register, which therefore lives here.
struct Cover {
    enum Form { Count, Lanes, Bits, Counter, LanesAsCounter } form;
    uint64_t low, high;
    int64_t repeats;
};
#define SIM_COVER(cover) (cover).form, int64_t((cover).low), int64_t((cover).high), (cover).repeats

struct MaskRegister {
    bool counts = false;
    uint64_t low = ~0ull, high = ~0ull;

    void setLanes(uint64_t lanes) {
        low = lanes >= 64 ? ~0ull : (1ull << lanes) - 1;
        high = lanes >= 128 ? ~0ull : lanes > 64 ? (1ull << (lanes - 64)) - 1 : 0;
    }
};
__aicore__ inline MaskRegister maskRegister;

inline void resetMask() { maskRegister = {}; }

// The count form leaves every lane on, in normal mode.
inline Cover counted(int64_t count) {
    resetMask();
    return {Cover::Count, uint64_t(count), 0, 0};
}

inline Cover masked(int64_t repeats) {
    return {maskRegister.counts ? Cover::Counter : Cover::Bits, maskRegister.low, maskRegister.high, repeats};
}

inline Cover repeated(bool setsMask, const Mask& mask, int64_t repeats) {
    if (setsMask && !mask.bitwise) {
        maskRegister.setLanes(mask.low);
        return {maskRegister.counts ? Cover::LanesAsCounter : Cover::Lanes, mask.low, 0, repeats};
    }
    if (setsMask) maskRegister.low = mask.low, maskRegister.high = mask.high;
    return masked(repeats);
}

// An operand, with its strides in blocks.
struct Lanes {
    Operand operand;
    int64_t blockStride = 1, repeatStride = 8;
};
#define SIM_LANES(lanes) SIM_WORDS((lanes).operand), (lanes).blockStride, (lanes).repeatStride
#define SIM_STRIDED(tensor, params, name)                                                                             \
    ::sim::Lanes { (tensor).simOperand, (params).name##BlkStride.value, (params).name##RepStride.value }

// A cube core has no mask register, and CANN skips its setters there.
inline void maskChanged(Site at, int64_t lanes = 0) {
    if (g_coreType == AscendC::AIV) record(Op::Vector, at, {int64_t(Function::SetVectorMask), lanes});
}

// Leaves bytes that a library function uses for itself undefined.
inline void scribble(Function owner, Operand start, int64_t bytes, Site at) {
    record(Op::Vector, at, {int64_t(Function::Scribble), int64_t(owner), SIM_WORDS(start), bytes});
}

enum class VectorRegister { Sum, Extreme, Comparison };
inline uint64_t readRegister(VectorRegister which, Site at) {
    record(Op::Vector, at, {int64_t(Function::ReadRegister), int64_t(which)});
    return catchUp();
}

} // namespace sim

namespace AscendC {

inline void SetMaskCount(SIM_HERE) {
    sim::maskRegister.counts = true;
    sim::maskChanged(at);
}
inline void SetMaskNorm(SIM_HERE) {
    sim::maskRegister.counts = false;
    sim::maskChanged(at);
}
template <class T, MaskMode mode = MaskMode::NORMAL> inline void SetVectorMask(uint64_t high, uint64_t low, SIM_HERE) {
    sim::maskRegister.low = low, sim::maskRegister.high = high;
    sim::maskChanged(at);
}
template <class T, MaskMode mode = MaskMode::NORMAL> inline void SetVectorMask(sim::I32 len, SIM_HERE) {
    if (mode == MaskMode::COUNTER) sim::maskRegister.low = len.value, sim::maskRegister.high = 0;
    else sim::maskRegister.setLanes(len.value);
    sim::maskChanged(at, len.value);
}
inline void ResetMask(SIM_HERE) { SetVectorMask<uint8_t>(~0ull, ~0ull, at); }

} // namespace AscendC

#include "vector_arithmetic.h"
#include "vector_cast.h"
#include "vector_select.h"
#include "vector_reduce.h"
#include "vector_move.h"
#include "vector_sort.h"
