// Reductions: of each pair, block or repeat, and of a whole tensor.
#pragma once

namespace AscendC {
enum class ReduceType { NONE = -1, SUM, MAX, MIN };
}

namespace sim {

inline void reduce(Function function, AscendC::ReduceOrder order, const Cover& cover, Operand dst, I32 dstStride,
                   const Lanes& src, Site at) {
    record(Op::Vector, at,
           {int64_t(function), int64_t(order), SIM_WORDS(dst), dstStride.value, SIM_LANES(src), SIM_COVER(cover)});
}

template <AscendC::HardEvent event> inline void handOver(Site at) {
    const int id = lastPipe ? lastPipe->FetchEventID(event, at) : 0;
    AscendC::SetFlag<event>(id, at);
    AscendC::WaitFlag<event>(id, at);
}

// CANN computes these in steps. Mostly the scalar unit then stores the result, with events before and after.
struct Total {
    Function function;
    Operand dst, work;
    bool indexed;
    Site at;

    void emit(const Cover& cover, const Lanes& src, int64_t fullRepeat) const {
        const int64_t repeats = cover.form == Cover::Count ? (cover.low - 1) / fullRepeat + 1 : cover.repeats;
        if (repeats == 0 || (cover.low | cover.high) == 0) return;
        if (indexed && repeats == 1) {
            const auto whole = function == Function::ReduceMax ? Function::WholeReduceMax : Function::WholeReduceMin;
            return reduce(whole, AscendC::ReduceOrder::ORDER_VALUE_INDEX, cover, dst, 1, src, at);
        }
        record(Op::Vector, at, {int64_t(function), indexed, SIM_LANES(src), SIM_COVER(cover), SIM_WORDS(work)});
        if (function == Function::ReduceSum && cover.form != Cover::Count && repeats > fullRepeat) {
            AscendC::PipeBarrier<PIPE_V>(at);
            return store(PIPE_V);
        }
        handOver<AscendC::HardEvent::V_S>(at);
        store(PIPE_S);
        handOver<AscendC::HardEvent::S_V>(at);
        handOver<AscendC::HardEvent::S_MTE3>(at);
    }
    void store(pipe_t pipe) const {
        record(Op::Vector, at,
               {int64_t(Function::StoreResult), int64_t(function), indexed, pipe == PIPE_S, SIM_WORDS(dst)});
    }
};

} // namespace sim

namespace AscendC {

#define SIM_REDUCE(function, order)                                                                                   \
    sim::reduce(function, order, sim::repeated(isSetMask, mask, repeatTimes.value), dst.simOperand, dstRepStride,     \
                {src.simOperand, srcBlkStride.value, srcRepStride.value}, at)
#define SIM_STRIDES sim::I32 dstRepStride, sim::I32 srcBlkStride, sim::I32 srcRepStride

// These take the repeats before the mask.
#define SIM_GROUPS(Name)                                                                                              \
    template <class T, bool isSetMask = true>                                                                         \
    inline void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src, sim::I32 repeatTimes, sim::Mask mask,      \
                     SIM_STRIDES, SIM_HERE) {                                                                         \
        SIM_REDUCE(sim::Function::Name, ReduceOrder::ORDER_ONLY_VALUE);                                               \
    }
SIM_GROUPS(BlockReduceSum)
SIM_GROUPS(BlockReduceMax)
SIM_GROUPS(BlockReduceMin)
SIM_GROUPS(PairReduceSum)
#undef SIM_GROUPS

template <class T, bool isSetMask = true>
inline void RepeatReduceSum(const LocalTensor<T>& dst, const LocalTensor<T>& src, sim::I32 repeatTimes, sim::Mask mask,
                            sim::I32 dstBlkStride, sim::I32 srcBlkStride, sim::I32 dstRepStride, sim::I32 srcRepStride,
                            SIM_HERE) {
    SIM_REDUCE(sim::Function::WholeReduceSum, ReduceOrder::ORDER_ONLY_VALUE);
}

template <class T, bool isSetMask = true>
inline void WholeReduceSum(const LocalTensor<T>& dst, const LocalTensor<T>& src, sim::Mask mask, sim::I32 repeatTimes,
                           SIM_STRIDES, SIM_HERE) {
    SIM_REDUCE(sim::Function::WholeReduceSum, ReduceOrder::ORDER_ONLY_VALUE);
}

template <ReduceType type, class T, class U, bool isSetMask = true>
inline void ReduceRepeat(const LocalTensor<T>& dst, const LocalTensor<U>& src, sim::Mask mask, sim::I32 repeatTimes,
                         SIM_STRIDES, ReduceOrder order = ReduceOrder::ORDER_VALUE_INDEX, SIM_HERE) {
    static_assert(type != ReduceType::NONE, "ReduceRepeat takes SUM, MAX or MIN");
    SIM_REDUCE(sim::Function(int(sim::Function::WholeReduceSum) + int(type)),
               type == ReduceType::SUM ? ReduceOrder::ORDER_ONLY_VALUE : order);
}

template <ReduceType type, class T, class U, bool isSetMask = true>
inline void ReduceDataBlock(const LocalTensor<T>& dst, const LocalTensor<U>& src, sim::Mask mask, sim::I32 repeatTimes,
                            SIM_STRIDES, SIM_HERE) {
    static_assert(type != ReduceType::NONE, "ReduceDataBlock takes SUM, MAX or MIN");
    SIM_REDUCE(sim::Function(int(sim::Function::BlockReduceSum) + int(type)), ReduceOrder::ORDER_ONLY_VALUE);
}

template <ReduceType type, class T, class U, bool isSetMask = true>
inline void ReducePairElem(const LocalTensor<T>& dst, const LocalTensor<U>& src, sim::Mask mask, sim::I32 repeatTimes,
                           SIM_STRIDES, SIM_HERE) {
    static_assert(type == ReduceType::SUM, "ReducePairElem takes only SUM");
    SIM_REDUCE(sim::Function::PairReduceSum, ReduceOrder::ORDER_ONLY_VALUE);
}

#define SIM_EXTREME(Name)                                                                                             \
    template <class T, bool isSetMask = true>                                                                         \
    inline void Whole##Name(const LocalTensor<T>& dst, const LocalTensor<T>& src, sim::Mask mask,                     \
                            sim::I32 repeatTimes, SIM_STRIDES, ReduceOrder order = ReduceOrder::ORDER_VALUE_INDEX,    \
                            SIM_HERE) {                                                                               \
        SIM_REDUCE(sim::Function::Whole##Name, order);                                                                \
    }                                                                                                                 \
    template <class T>                                                                                                \
    inline void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LocalTensor<T>& work,                \
                     sim::I32 count, bool calIndex = false, SIM_HERE) {                                               \
        sim::Total{sim::Function::Name, dst.simOperand, work.simOperand, calIndex, at}.emit(                          \
            sim::counted(count.value), {src.simOperand}, 256 / sizeof(T));                                            \
    }                                                                                                                 \
    template <class T>                                                                                                \
    inline void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LocalTensor<T>& work,                \
                     sim::Mask mask, sim::I32 repeatTimes, sim::I32 srcRepStride, bool calIndex = false, SIM_HERE) {  \
        sim::Total{sim::Function::Name, dst.simOperand, work.simOperand, calIndex, at}.emit(                          \
            sim::repeated(true, mask, repeatTimes.value), {src.simOperand, 1, srcRepStride.value}, 256 / sizeof(T));  \
    }
SIM_EXTREME(ReduceMax)
SIM_EXTREME(ReduceMin)
#undef SIM_EXTREME
#undef SIM_STRIDES
#undef SIM_REDUCE

template <class T, bool isSetMask = true>
inline void ReduceSum(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LocalTensor<T>& work, sim::I32 count,
                      SIM_HERE) {
    const sim::Cover cover = isSetMask ? sim::counted(count.value) : sim::masked(1);
    const uint64_t elements = cover.form == sim::Cover::Counter ? cover.low : count.value;
    sim::Total{sim::Function::ReduceSum, dst.simOperand, work.simOperand, false, at}.emit(
        cover.form == sim::Cover::Bits ? cover : sim::Cover{sim::Cover::Count, elements}, {src.simOperand},
        256 / sizeof(T));
}

template <class T>
inline void ReduceSum(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LocalTensor<T>& work, sim::Mask mask,
                      sim::I32 repeatTimes, sim::I32 srcRepStride, SIM_HERE) {
    sim::Total{sim::Function::ReduceSum, dst.simOperand, work.simOperand, false, at}.emit(
        sim::repeated(true, mask, repeatTimes.value), {src.simOperand, 1, srcRepStride.value}, 256 / sizeof(T));
}

template <class T = int64_t> inline T GetAccVal(SIM_HERE) {
    return sim::bitCast<T>(sim::readRegister(sim::VectorRegister::Sum, at));
}
template <class T> inline T GetReduceRepeatSumSpr(SIM_HERE) { return GetAccVal<T>(at); }

template <class T> inline void GetReduceMaxMinCount(T& value, T& index, SIM_HERE) {
    const uint64_t both = sim::readRegister(sim::VectorRegister::Extreme, at);
    value = sim::bitCast<T>(both), index = sim::bitCast<T>(both >> 32);
}
template <class T> inline void GetReduceRepeatMaxMinSpr(T& value, T& index, SIM_HERE) {
    GetReduceMaxMinCount(value, index, at);
}

} // namespace AscendC
