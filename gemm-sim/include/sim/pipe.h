// TPipe and TBufPool, which hand out buffers and event ids in the order that they do on the device.
#pragma once

#ifndef QBUF_MAX_LEN
#define QBUF_MAX_LEN 64
#endif

namespace AscendC {
class TPipe;
template <TPosition position> class TBuf;
}

namespace sim {

__aicore__ inline AscendC::TPipe* lastPipe;

inline void setFlag(AscendC::HardEvent event, int id, Site at) { record(Op::SetFlag, at, {int64_t(event), id}); }
inline void waitFlag(AscendC::HardEvent event, int id, Site at) { record(Op::WaitFlag, at, {int64_t(event), id}); }

// A run of one memory that is being divided into buffers.
struct Arena {
    uint32_t start, next, bytes;
};

inline AscendC::TBufType freeBuffer(uint32_t address, uint32_t bytes, Site at) {
    return {AscendC::TBufState::FREE, -1, -1, {}, address, AscendC::AlignUp(bytes, 32), -1, at};
}

// Tells the simulator where buffers lie, if this core has their memory. `ready` is a queue's event.
inline void announce(AscendC::TPosition position, const AscendC::TBufType* first, int count, AscendC::HardEvent ready, Site at) {
    if (count == 0 || (AscendC::GetPhyType(position) == AscendC::Hardware::UB) != (g_coreType == AscendC::AIV)) return;
    record(Op::Library, at, {int64_t(Notice::Buffers), int64_t(position) | element<uint8_t> << 8, first->address,
                             first->dataLen, count, int64_t(ready)});
}

// The buffers that a TPipe or a TBufPool has handed out.
template <uint32_t most> struct Buffers {
    AscendC::TBufType all[most];
    uint32_t count = 0;

    AscendC::TBufType* add(uint32_t& next, uint32_t number, uint32_t bytes, Site at) {
        if (number > most - count) misuse(Misuse::TooManyBuffers, count + number, most, at);
        for (uint32_t index = 0; index < number; ++index, next += AscendC::AlignUp(bytes, 32)) {
            all[count++] = freeBuffer(next, bytes, at);
        }
        return all + (count - number);
    }
};

} // namespace sim

inline AscendC::TPipe* GetTPipePtr() { return sim::lastPipe; }

namespace AscendC {

class TPipe {
public:
    TPipe(SIM_HERE) {
        InitSocState(at);
        Init(at);
    }
    ~TPipe() {
        if (!destroyed) Destroy(startedAt);
    }

    void Init(SIM_HERE) {
        forget();
        sim::lastPipe = this;
        startedAt = at;
        destroyed = false;
        for (int id = 0; id < heldEvents; ++id) sim::setFlag(HardEvent::M_MTE1, id, at);
        taken[int(HardEvent::M_MTE1)] = (1 << heldEvents) - 1;
    }
    void DestroyWithoutPipeAll(SIM_HERE) {
        simCollect(buffers, at);
        for (int id = 0; id < heldEvents; ++id) sim::waitFlag(HardEvent::M_MTE1, id, at);
        taken[int(HardEvent::M_MTE1)] &= -1u << heldEvents;
        destroyed = true;
        sim::record(sim::Op::Library, at, {int64_t(sim::Notice::Forget)});
    }
    void Destroy(SIM_HERE) {
        DestroyWithoutPipeAll(at);
        PipeBarrier<PIPE_ALL>(at);
    }
    void Reset(SIM_HERE) {
        simCollect(buffers, at);
        InitSocState(at);
        forget();
        sim::record(sim::Op::Library, at, {int64_t(sim::Notice::Forget)});
    }

    template <TPosition position> bool InitBuffer(TBuf<position>& buf, uint32_t len, SIM_HERE) {
        buf.simBuffer = buffers.add(used[int(GetPhyType(position))], 1, len, at);
        sim::announce(position, buf.simBuffer, 1, HardEvent::MAX, at);
        return true;
    }
    template <class Queue> bool InitBuffer(Queue& queue, uint8_t num, uint32_t len, SIM_HERE) {
        queue.simInit(buffers.add(used[int(GetPhyType(Queue::simPosition))], num, len, at), num, at);
        return true;
    }
    template <class Pool> bool InitBufPool(Pool& pool, uint32_t len) {
        uint32_t& next = used[int(GetPhyType(Pool::poolPos))];
        pool.simArena = {next, next, AlignUp(len, 32)};
        next += pool.simArena.bytes;
        return true;
    }
    template <class Pool, class Shared> bool InitBufPool(Pool& pool, uint32_t len, Shared& shared, SIM_HERE) {
        return pool.simShare(len, shared.simArena, at);
    }
    template <TPosition position, class T> LocalTensor<T> GetAbsAddr(int32_t offset, int32_t size) const {
        return {position, uint32_t(offset), uint32_t(size)};
    }
    template <TPosition position> TBuffAddr GetAbsAddr(int32_t offset, int32_t len) const {
        return GetAbsAddr<position, uint8_t>(offset, len).address_;
    }

    // The lowest id that is free.
    TEventID FetchEventID(HardEvent event, SIM_HERE) {
        uint8_t& ids = taken[int(event)];
        if (ids == 255) ids &= ~abandoned[int(event)], abandoned[int(event)] = 0;
        if (ids == 255) sim::misuse(sim::Misuse::NoEvent, int64_t(event), 0, at);
        const int id = __builtin_ctz(~ids);
        if (!(announced[int(event)] >> id & 1)) sim::record(sim::Op::Library, at, {int64_t(sim::Notice::Pool), int64_t(event), id});
        announced[int(event)] |= 1 << id;
        return id;
    }
    template <HardEvent event> TEventID FetchEventID(SIM_HERE) { return FetchEventID(event, at); }
    template <HardEvent event> TEventID AllocEventID(SIM_HERE) { return simAllocate(event, at); }
    template <HardEvent event> void ReleaseEventID(TEventID id) { simRelease(event, id); }

    TEventID simAllocate(HardEvent event, sim::Site at) {
        const TEventID id = FetchEventID(event, at);
        taken[int(event)] |= 1 << id;
        return id;
    }
    void simRelease(HardEvent event, TEventID id) { taken[int(event)] &= ~(1 << (id & 7)); }
    uint32_t simUsed(Hardware memory) const { return used[int(memory)]; }

    // Waits for the last FreeTensor of each buffer. As on the device their ids stay taken, but here only until no
    // other is left.
    template <class Buffers> void simCollect(Buffers& from, sim::Site at) {
        for (TBufType* each = from.all; each < from.all + from.count; ++each) {
            if (each->freeId < 0 || each->state != TBufState::FREE) continue;
            sim::waitFlag(each->freeEvent, each->freeId, at);
            abandoned[int(each->freeEvent)] |= 1 << each->freeId;
            each->freeId = -1;
        }
    }

private:
    static constexpr int heldEvents = g_coreType == AIC ? 3 : 0, events = 64;

    void forget() {
        buffers.count = 0;
        __builtin_memset(used, 0, sizeof used);
        __builtin_memset(taken, 0, sizeof taken);
        __builtin_memset(abandoned, 0, sizeof abandoned);
    }

    sim::Buffers<QBUF_MAX_LEN> buffers;
    uint32_t used[int(Hardware::MAX)];
    // A bit for each id of each event.
    uint8_t taken[events], abandoned[events], announced[events] = {};
    sim::Site startedAt;
    bool destroyed;
};

} // namespace AscendC

namespace sim {
inline AscendC::TPipe& pipe(Site at) {
    if (!lastPipe) misuse(Misuse::NoPipe, 0, 0, at);
    return *lastPipe;
}
} // namespace sim

namespace AscendC {

template <TPosition position, uint32_t bufIDSize = 4> class TBufPool {
public:
    static constexpr TPosition poolPos = position;
    sim::Arena simArena{};

    TBufPool() {}
    ~TBufPool() {
        if (buffers.count) Reset(buffers.all[0].changedAt);
    }

    template <TPosition other> bool InitBuffer(TBuf<other>& buf, uint32_t len, SIM_HERE) {
        buf.simBuffer = buffers.add(simArena.next, 1, len, at);
        sim::announce(position, buf.simBuffer, 1, HardEvent::MAX, at);
        return fits(at);
    }
    template <class Queue> bool InitBuffer(Queue& queue, uint8_t num, uint32_t len, SIM_HERE) {
        queue.simInit(buffers.add(simArena.next, num, len, at), num, at);
        return fits(at);
    }
    template <class Pool> bool InitBufPool(Pool& pool, uint32_t len, SIM_HERE) {
        pool.simArena = {simArena.next, simArena.next, AlignUp(len, 32)};
        simArena.next += pool.simArena.bytes;
        return fits(at);
    }
    template <class Pool, class Shared> bool InitBufPool(Pool& pool, uint32_t len, Shared& shared, SIM_HERE) {
        return pool.simShare(len, shared.simArena, at);
    }
    // As on the device, the pool forgets its memory too.
    void Reset(SIM_HERE) {
        sim::pipe(at).simCollect(buffers, at);
        buffers.count = 0;
        simArena = {};
    }

    bool simShare(uint32_t len, const sim::Arena& with, sim::Site at) {
        if (len > with.bytes) sim::misuse(sim::Misuse::PoolOverflow, len, with.bytes, at);
        simArena = {with.start, with.start, with.bytes};
        return true;
    }

private:
    // A pool that has no memory, as after Reset, hands out addresses from 0 on the device, which kernels rely on.
    bool fits(sim::Site at) const {
        const uint32_t needed = simArena.next - simArena.start;
        if (simArena.bytes && needed > simArena.bytes) sim::misuse(sim::Misuse::PoolOverflow, needed, simArena.bytes, at);
        return true;
    }

    sim::Buffers<bufIDSize> buffers;
};

// The members of a pool that a kernel writes itself, which lays its buffers out with InitBufHandle.
#define EXTERN_IMPL_BUFPOOL(Pool, position, bufIDSize)                                                                \
public:                                                                                                               \
    static constexpr AscendC::TPosition poolPos = position;                                                           \
    ::sim::Arena simArena{};                                                                                          \
    ::sim::Buffers<bufIDSize> simBuffers;                                                                             \
    ~Pool() { Reset(); }                                                                                              \
    void Init() { simArena = {}, simBuffers.count = 0; }                                                              \
    void Reset(SIM_HERE) { ::sim::pipe(at).simCollect(simBuffers, at), Init(); }                                      \
    AscendC::TBufHandle GetBufHandle(uint8_t index) { return AscendC::TBufHandle(simBuffers.all + index); }           \
    uint32_t GetCurAddr() { return simArena.next; }                                                                   \
    void SetCurAddr(uint32_t address) { simArena.next = address; }                                                    \
    uint8_t GetCurBufSize() { return simBuffers.count; }                                                              \
    void SetCurBufSize(uint8_t count) { simBuffers.count = count; }

// All of UB that the TPipe has not handed out, but for the 128 bytes that CANN keeps at its end on A2.
template <class T, TPosition position> inline bool PopStackBuffer(LocalTensor<T>& tensor, SIM_HERE) {
    const uint32_t start = sim::pipe(at).simUsed(Hardware::UB), end = TOTAL_UB_SIZE - (SIM_950 ? 0 : 128);
    tensor = {position, start, uint32_t(sim::countOf<T>(start < end ? end - start : 0))};
    return start < end;
}

} // namespace AscendC
