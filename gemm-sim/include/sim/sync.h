// Flags, barriers and core-wide modes. SyncAll records the flags that it uses on the device.
#pragma once

namespace sim {
inline void resetMask();
inline void resetDeqScale();
}

namespace AscendC {

template <HardEvent event> inline void SetFlag(int32_t eventID, SIM_HERE) {
    sim::record(sim::Op::SetFlag, at, {int64_t(event), eventID});
}
template <HardEvent event> inline void WaitFlag(int32_t eventID, SIM_HERE) {
    sim::record(sim::Op::WaitFlag, at, {int64_t(event), eventID});
}
template <pipe_t pipe> inline void PipeBarrier(SIM_HERE) {
    // The 950's vector unit orders its own instructions, and CANN leaves its barrier out.
    if (!SIM_950 || pipe != PIPE_V) sim::record(sim::Op::Barrier, at, {pipe});
}

template <uint8_t modeId, pipe_t pipe> inline void CrossCoreSetFlag(sim::U16 flagId, SIM_HERE) {
    sim::record(sim::Op::CrossSet, at, {modeId, pipe, flagId.value, false});
}
template <uint8_t modeId = 0, pipe_t pipe = PIPE_S> inline void CrossCoreWaitFlag(sim::U16 flagId, SIM_HERE) {
    sim::record(sim::Op::CrossWait, at, {modeId, pipe, flagId.value});
}

// Their older names.
template <pipe_t pipe> inline void NotifyEvent(sim::U16 flagId, SIM_HERE) { CrossCoreSetFlag<2, pipe>(flagId, at); }
inline void WaitEvent(sim::U16 flagId, SIM_HERE) { CrossCoreWaitFlag(flagId, at); }

template <bool isAIVOnly = true> inline void SyncAll(SIM_HERE) {
    constexpr int64_t amongCubes = 11, vectorsArrived = 12, allArrived = 13, amongVectors = 14;
    const auto set = [at](int64_t mode, pipe_t pipe, int64_t id) {
        sim::record(sim::Op::CrossSet, at, {mode, pipe, id, true});
    };
    const auto wait = [at](int64_t id) { sim::record(sim::Op::CrossWait, at, {0, PIPE_S, id, true}); };
    if (SIM_950 && isAIVOnly && g_coreType == AIC) return;
    PipeBarrier<PIPE_ALL>(at);
    if (isAIVOnly) {
        set(0, PIPE_MTE3, amongVectors);
        wait(amongVectors);
    } else if (g_coreType == AIV) {
        // The 950 takes two flags of mode 4 each way, which order the same things.
        set(2, PIPE_MTE3, vectorsArrived);
        wait(allArrived);
    } else {
        wait(vectorsArrived);
        set(0, PIPE_FIX, amongCubes);
        wait(amongCubes);
        set(2, SIM_950 ? PIPE_FIX : PIPE_MTE3, allArrived);
    }
}

inline void SetSyncBaseAddr(uint64_t config, SIM_HERE) { sim::configure(sim::Register::SyncAddress, config, at); }
// The value is the element type, and above it the operation, in the order of the crate's `Combine`.
#define SIM_ATOMIC(name, operation)                                                                                   \
    template <class T> inline void name(SIM_HERE) {                                                                   \
        sim::configure(sim::Register::Atomic, sim::element<T> | operation << 8, at);                                  \
    }
SIM_ATOMIC(SetAtomicAdd, 0)
SIM_ATOMIC(SetAtomicMax, 1)
SIM_ATOMIC(SetAtomicMin, 2)
SIM_ATOMIC(SetAtomicType, 3)
#undef SIM_ATOMIC
inline void SetAtomicNone(SIM_HERE) { sim::configure(sim::Register::Atomic, -1, at); }
inline void DisableDmaAtomic(SIM_HERE) { SetAtomicNone(at); }
inline void SetHF32Mode(bool hf32Mode, SIM_HERE) { sim::configure(sim::Register::Hf32, hf32Mode, at); }
inline void SetHF32TransMode(bool mode, SIM_HERE) { sim::configure(sim::Register::Hf32Rounding, mode, at); }
inline void SetMMLayoutTransform(bool mode, SIM_HERE) { sim::configure(sim::Register::MmadOrder, mode, at); }
// Turns atomics off and resets the vector mask. On the 950 it resets every other mode too, but for SetOverflow's.
inline void InitSocState(SIM_HERE) {
    sim::resetMask();
    SetAtomicNone(at);
    if (!SIM_950) return;
    sim::resetDeqScale();
    sim::configure(sim::Register::ResetControl, 0, at);
}

class AscendCUtils {
public:
    static constexpr int32_t GetC0Size() { return DEFAULT_C0_SIZE; }
    static constexpr int32_t GetC0Count(int32_t elementBytes) { return DEFAULT_C0_SIZE / elementBytes; }
    static constexpr int32_t GetBitSize(int32_t bytes) { return 8 * bytes; }
    template <class T, bool isSetMask = true> static void SetMask(int32_t len, SIM_HERE);
    template <class T, bool isSetMask = true> static void SetMask(uint64_t high, uint64_t low, SIM_HERE);
    template <bool isSetMask = true> static void ResetMask(SIM_HERE) { SetMask<uint8_t, isSetMask>(FULL_MASK, FULL_MASK, at); }
    template <class = void> static void SetMaskCount(SIM_HERE);
    template <class = void> static void SetMaskNorm(SIM_HERE);
    static void SetOverflow(uint64_t ctrlValue, SIM_HERE) { sim::configure(sim::Register::Overflow, ctrlValue, at); }
};

template <pipe_t src, pipe_t dst> class TQueSync {
public:
    void SetFlag(TEventID id, SIM_HERE) { AscendC::SetFlag<HardEvent(src * 8 + dst)>(id, at); }
    void WaitFlag(TEventID id, SIM_HERE) { AscendC::WaitFlag<HardEvent(src * 8 + dst)>(id, at); }
};

inline int64_t GetBlockIdx() { return sim::blockIndex; }
inline int64_t GetBlockNum() { return sim::blockCount; }
inline int64_t GetSubBlockIdx() { return sim::subBlockIndex; }
inline int64_t GetSubBlockNum() { return sim::subBlockCount; }
inline int64_t GetTaskRatio() { return sim::subBlockCount; }
inline int64_t GetTaskRation() { return sim::subBlockCount; }

} // namespace AscendC
