// The waits between vector cores that poll a GM workspace on the device. Here each is a mailbox, named by an address
// in that workspace, so the polling is no race. The workspace itself must hold zeros, and is left as it is.
#pragma once

namespace sim {

// The crate's `Mailbox` reads the low bits: 1 is a box that starts full, and 2 tells two boxes of one address apart.
inline void post(int64_t box, Site at) { record(Op::Mail, at, {box, true}); }
inline void take(int64_t box, Site at) { record(Op::Mail, at, {box, false}); }

inline int64_t mailbox(const AscendC::GlobalTensor<int32_t>& workspace, int64_t slot, Site at) {
    const Operand word = workspace[8 * slot].simOperand;
    if (readScalar(word, Reading::Peek, at) != 0) misuse(Misuse::DirtyWorkspace, 32 * slot, 0, at);
    return word.address * 4;
}

} // namespace sim

namespace AscendC {

template <bool isAIVOnly = true>
inline void SyncAll(const GlobalTensor<int32_t>& workspace, const LocalTensor<int32_t>&, int32_t usedCores = 0, SIM_HERE) {
    if (g_coreType == AIC) return;
    PipeBarrier<PIPE_ALL>(at);
    const int64_t cores = usedCores ? usedCores : GetBlockNum() * (isAIVOnly ? 1 : GetTaskRatio());
    const int64_t own = isAIVOnly ? sim::blockNumber : GetBlockIdx(), box = sim::mailbox(workspace, own, at);
    // The first core gathers the others, and lets them go.
    if (own > 0) return sim::post(box, at), sim::take(box + 2, at);
    for (int64_t other = 1; other < cores; ++other) sim::take(box + 128 * other, at);
    for (int64_t other = 1; other < cores; ++other) sim::post(box + 128 * other + 2, at);
}

// IBSet waits until the slot is empty, and IBWait empties it.
#define SIM_SLOT_CALL(name, taken, posted)                                                                            \
    template <bool isAIVOnly = true>                                                                                  \
    inline void name(const GlobalTensor<int32_t>& workspace, const LocalTensor<int32_t>&, int32_t blockIdx,           \
                     int32_t eventID, SIM_HERE) {                                                                     \
        if (g_coreType == AIC) return;                                                                                \
        PipeBarrier<PIPE_ALL>(at);                                                                                    \
        const int64_t box = sim::mailbox(workspace, GetBlockNum() * (isAIVOnly ? 1 : 2) * eventID + blockIdx, at);    \
        sim::take(box + taken, at), sim::post(box + posted, at);                                                      \
    }
SIM_SLOT_CALL(IBSet, 1, 0)
SIM_SLOT_CALL(IBWait, 0, 1)
#undef SIM_SLOT_CALL

// The blocks pass one token round, which the first holds at the start. This clears their workspace itself.
template <class = void> inline void InitDetermineComputeWorkspace(GlobalTensor<int32_t>&, LocalTensor<int32_t>&, SIM_HERE) {
    if (g_coreType == AIV) PipeBarrier<PIPE_ALL>(at);
}
template <class = void> inline void WaitPreBlock(GlobalTensor<int32_t>& workspace, LocalTensor<int32_t>&, SIM_HERE) {
    if (g_coreType == AIC) return;
    PipeBarrier<PIPE_ALL>(at);
    sim::take(4 * workspace[8 * GetBlockIdx()].simOperand.address + (GetBlockIdx() == 0), at);
}
template <class = void> inline void NotifyNextBlock(GlobalTensor<int32_t>& workspace, LocalTensor<int32_t>&, SIM_HERE) {
    if (g_coreType == AIC) return;
    PipeBarrier<PIPE_ALL>(at);
    const int64_t next = (GetBlockIdx() + 1) % GetBlockNum();
    sim::post(4 * workspace[8 * next].simOperand.address + (next == 0), at);
}

enum class PipeMode : uint8_t { SCALAR_MODE, MTE3_MODE, MAX };

// Each side signals by a store, so it covers PIPE_MTE3. Every waiter answers, and a later Arrive waits for that.
template <PipeMode mode> class GroupBarrier {
public:
    GroupBarrier(GM_ADDR workspace, uint32_t arriveSize, uint32_t waitSize) : sizes{arriveSize, waitSize} {
        words.SetGlobalBuffer(reinterpret_cast<__gm__ int32_t*>(workspace));
    }
    void Arrive(uint32_t index, SIM_HERE) { meet(0, index, hasArrived, at), hasArrived = true; }
    void Wait(uint32_t index, SIM_HERE) { meet(1, index, true, at); }
    uint64_t GetWorkspaceLen() { return 512 * Std::max(sizes[0], sizes[1]); }

private:
    void meet(int side, uint32_t index, bool waits, sim::Site at) {
        if (g_coreType == AIC) return;
        const int64_t first = sim::mailbox(words, 16 * index, at) - 2048 * index;
        for (uint32_t other = 0; waits && other < sizes[!side]; ++other) sim::take(first + 2048 * index + 2 * side, at);
        const TEventID id = sim::pipe(at).FetchEventID(HardEvent::MTE3_S, at);
        SetFlag<HardEvent::MTE3_S>(id, at), WaitFlag<HardEvent::MTE3_S>(id, at);
        for (uint32_t other = 0; other < sizes[!side]; ++other) sim::post(first + 2048 * other + 2 * !side, at);
    }

    GlobalTensor<int32_t> words;
    uint32_t sizes[2];
    bool hasArrived = false;
};

// These act only between the kernels of a super kernel, as on the device.
template <pipe_t vectorPipe = PIPE_MTE3, pipe_t cubePipe = PIPE_FIX> inline void SetNextTaskStart() {}
inline void WaitPreTaskEnd() {}

} // namespace AscendC
