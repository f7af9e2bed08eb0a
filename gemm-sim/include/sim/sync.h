// Flags, barriers and core-wide modes. TPipe and SyncAll record the flags that they use on the device.
#pragma once

namespace AscendC {
class TPipe;
}

namespace sim {
__aicore__ inline AscendC::TPipe* lastPipe;
}

inline AscendC::TPipe* GetTPipePtr() { return sim::lastPipe; }

namespace AscendC {

template <HardEvent event> inline void SetFlag(int32_t eventID, SIM_HERE) {
    sim::record(sim::Op::SetFlag, at, {int64_t(event), eventID});
}
template <HardEvent event> inline void WaitFlag(int32_t eventID, SIM_HERE) {
    sim::record(sim::Op::WaitFlag, at, {int64_t(event), eventID});
}
template <pipe_t pipe> inline void PipeBarrier(SIM_HERE) { sim::record(sim::Op::Barrier, at, {pipe}); }

template <uint8_t modeId, pipe_t pipe> inline void CrossCoreSetFlag(sim::U16 flagId, SIM_HERE) {
    sim::record(sim::Op::CrossSet, at, {modeId, pipe, flagId.value, false});
}
template <uint8_t modeId = 0, pipe_t pipe = PIPE_S> inline void CrossCoreWaitFlag(sim::U16 flagId, SIM_HERE) {
    sim::record(sim::Op::CrossWait, at, {flagId.value});
}

template <bool isAIVOnly = true> inline void SyncAll(SIM_HERE) {
    constexpr int64_t amongCubes = 11, vectorsArrived = 12, allArrived = 13, amongVectors = 14;
    const auto set = [at](int64_t mode, pipe_t pipe, int64_t id) {
        sim::record(sim::Op::CrossSet, at, {mode, pipe, id, true});
    };
    PipeBarrier<PIPE_ALL>(at);
    if (isAIVOnly) {
        set(0, PIPE_MTE3, amongVectors);
        CrossCoreWaitFlag(amongVectors, at);
    } else if (g_coreType == AIV) {
        set(2, PIPE_MTE3, vectorsArrived);
        CrossCoreWaitFlag(allArrived, at);
    } else {
        CrossCoreWaitFlag(vectorsArrived, at);
        set(0, PIPE_FIX, amongCubes);
        CrossCoreWaitFlag(amongCubes, at);
        set(2, PIPE_MTE3, allArrived);
    }
}

inline void SetSyncBaseAddr(uint64_t config, SIM_HERE) { sim::configure(sim::Register::SyncAddress, config, at); }
template <class T> inline void SetAtomicAdd(SIM_HERE) { sim::configure(sim::Register::Atomic, sim::element<T>, at); }
inline void SetAtomicNone(SIM_HERE) { sim::configure(sim::Register::Atomic, -1, at); }
inline void SetHF32Mode(bool hf32Mode, SIM_HERE) { sim::configure(sim::Register::Hf32, hf32Mode, at); }
inline void SetHF32TransMode(bool mode, SIM_HERE) { sim::configure(sim::Register::Hf32Rounding, mode, at); }
inline void SetMMLayoutTransform(bool mode, SIM_HERE) { sim::configure(sim::Register::MmadOrder, mode, at); }
inline void InitSocState(SIM_HERE) { SetAtomicNone(at); }

class AscendCUtils {
public:
    static void SetOverflow(uint64_t ctrlValue, SIM_HERE) { sim::configure(sim::Register::Overflow, ctrlValue, at); }
};

class TPipe {
public:
    TPipe(SIM_HERE) : constructedAt(at) {
        sim::lastPipe = this;
        SetAtomicNone(at);
        for (int id = 0; id < heldEvents; ++id) SetFlag<HardEvent::M_MTE1>(id, at);
    }
    ~TPipe() {
        if (!destroyed) Destroy(constructedAt);
    }

    template <TPosition position> bool InitBuffer(TBuf<position>& buf, uint32_t len) {
        uint32_t& used = allocated[int(memoryOf(position))];
        buf.bytes = LocalTensor<uint8_t>(position, used, (len + 31) / 32 * 32);
        used += buf.bytes.GetSize();
        return true;
    }
    void Destroy(SIM_HERE) {
        for (int id = 0; id < heldEvents; ++id) WaitFlag<HardEvent::M_MTE1>(id, at);
        PipeBarrier<PIPE_ALL>(at);
        destroyed = true;
    }

private:
    static constexpr int heldEvents = g_coreType == AIC ? 3 : 0;

    static constexpr TPosition memoryOf(TPosition position) {
        if (position == TPosition::B1 || position == TPosition::C1) return TPosition::A1;
        if (position == TPosition::VECIN || position == TPosition::VECOUT) return TPosition::VECCALC;
        return position;
    }

    sim::Site constructedAt;
    uint32_t allocated[16] = {};
    bool destroyed = false;
};

} // namespace AscendC
