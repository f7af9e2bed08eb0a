// Sorting, which works on 8-byte entries: a score, and a 32-bit index in the upper half.
#pragma once

namespace AscendC {

constexpr int32_t MRG_SORT_ELEMENT_LEN = 4;

struct MrgSort4Info {
    uint16_t elementLengths[MRG_SORT_ELEMENT_LEN] = {};
    bool ifExhaustedSuspension = false;
    sim::U16 validBit = 0;
    sim::U8 repeatTimes = 1;

    MrgSort4Info() {}
    MrgSort4Info(const uint16_t* lengths, bool suspends, sim::U16 valid, sim::U16 repeats)
        : elementLengths{lengths[0], lengths[1], lengths[2], lengths[3]}, ifExhaustedSuspension(suspends),
          validBit(valid), repeatTimes(repeats) {}
};

template <class T> struct MrgSortSrcList {
    LocalTensor<T> src1, src2, src3, src4;

    MrgSortSrcList() {}
    MrgSortSrcList(const LocalTensor<T>& first, const LocalTensor<T>& second, const LocalTensor<T>& third,
                   const LocalTensor<T>& fourth)
        : src1(first), src2(second), src3(third), src4(fourth) {}
};

} // namespace AscendC

namespace sim {

// How many entries the last MrgSort took from each list, in 16 bits each.
__aicore__ inline uint64_t merged;

inline void sort(Function function, Operand dst, Operand scores, Operand indices, I32 repeats, Site at) {
    record(Op::Vector, at, {int64_t(function), SIM_WORDS(dst), SIM_WORDS(scores), SIM_WORDS(indices), repeats.value});
}

} // namespace sim

namespace AscendC {

template <class T>
inline void Sort32(const LocalTensor<T>& dst, const LocalTensor<T>& scores, const LocalTensor<uint32_t>& indices,
                   sim::I32 repeatTimes, SIM_HERE) {
    sim::sort(sim::Function::Sort32, dst.simOperand, scores.simOperand, indices.simOperand, repeatTimes, at);
}

template <class T, bool isFullSort>
inline void Sort(const LocalTensor<T>& dst, const LocalTensor<T>& concat, const LocalTensor<uint32_t>& index,
                 const LocalTensor<T>& tmp, sim::I32 repeatTimes, SIM_HERE) {
    if (!isFullSort) return Sort32(dst, concat, index, repeatTimes, at);
    sim::sort(sim::Function::Sort, dst.simOperand, concat.simOperand, index.simOperand, repeatTimes, at);
    PipeBarrier<PIPE_V>(at);
    if (repeatTimes <= 1) return;
    sim::scribble(sim::Function::Sort, tmp.simOperand, 256 * repeatTimes.value, at);
    PipeBarrier<PIPE_V>(at);
}

// A merge that stops when a list runs out is a survey of how far it gets, and then a merge of just that much.
template <class T>
inline void MrgSort(const LocalTensor<T>& dst, const MrgSortSrcList<T>& src, const MrgSort4Info& p, SIM_HERE) {
    const auto emit = [&](bool surveys) {
        sim::record(sim::Op::Vector, at,
                    {int64_t(sim::Function::MrgSort), surveys, int64_t(sim::merged), p.validBit.value,
                     p.repeatTimes.value, SIM_WORDS(dst.simOperand), SIM_WORDS(src.src1.simOperand),
                     SIM_WORDS(src.src2.simOperand), SIM_WORDS(src.src3.simOperand), SIM_WORDS(src.src4.simOperand)});
    };
    sim::merged = sim::bitCast<uint64_t>(p.elementLengths);
    if (p.ifExhaustedSuspension && p.repeatTimes != 0) {
        emit(true);
        sim::merged = sim::catchUp();
    }
    emit(false);
}

template <class T, bool isExhaustedSuspension = false>
inline void MrgSort(const LocalTensor<T>& dst, const MrgSortSrcList<T>& lists, const uint16_t* lengths,
                    uint32_t* sortedNum, sim::U16 validBit, sim::I32 repeatTimes, SIM_HERE) {
    MrgSort(dst, lists, {lengths, isExhaustedSuspension, validBit, repeatTimes}, at);
    for (int list = 0; isExhaustedSuspension && list < 4; ++list) sortedNum[list] = uint16_t(sim::merged >> 16 * list);
}

inline void GetMrgSortResult(uint16_t& first, uint16_t& second, uint16_t& third, uint16_t& fourth) {
    first = sim::merged, second = sim::merged >> 16, third = sim::merged >> 32, fourth = sim::merged >> 48;
}

// On A2, scores are sorted as they lie.
template <class T>
inline void Concat(LocalTensor<T>& concat, const LocalTensor<T>& src, const LocalTensor<T>&, int32_t) {
    concat = src;
}

template <class T>
inline void Extract(const LocalTensor<T>& scores, const LocalTensor<uint32_t>& indices, const LocalTensor<T>& sorted,
                    sim::I32 repeatTimes, SIM_HERE) {
    uint64_t kept;
    GatherMask(scores, sorted, sizeof(T) == 2 ? 3 : 1, false, 0, {1, repeatTimes, 8, 0}, kept, at);
    PipeBarrier<PIPE_V>(at);
    GatherMask(indices, sorted.template ReinterpretCast<uint32_t>(), 2, false, 0, {1, repeatTimes, 8, 0}, kept, at);
}

template <class T> inline uint32_t GetSortLen(uint32_t entries) { return entries * (8 / sizeof(T)); }
template <class T> inline uint32_t GetSortOffset(uint32_t entries) { return GetSortLen<T>(entries); }

} // namespace AscendC
