// TBuf, TQueBind and TQue. A queue is nothing but two events: EnQue sets one for DeQue to wait on, and FreeTensor the
// other for the buffer's next AllocTensor. Each is recorded at the line of that call.
#pragma once

namespace AscendC {

struct TQueConfig {
    bool nd2nz = false, nz2nd = false, scmBlockGroup = false;
    uint32_t bufferLen = 0, bufferNumber = 0, consumerSize = 0;
    TPosition consumer[8] = {};
    bool enableStaticEvtId = false, enableLoopQueue = false;
};

} // namespace AscendC

namespace sim {

using AscendC::HardEvent, AscendC::Hardware, AscendC::TBufState, AscendC::TBufType, AscendC::TPosition;

// The event that hands on a tensor which travels from one position to another.
constexpr HardEvent handOver(TPosition from, TPosition to) {
    const Hardware src = AscendC::GetPhyType(from), dst = AscendC::GetPhyType(to);
    const bool toCube = dst == Hardware::L0A || dst == Hardware::L0B || dst == Hardware::BIAS;
    if (src == Hardware::GM && dst == Hardware::UB) return HardEvent::MTE2_V;
    if (src == Hardware::GM && dst == Hardware::L1) return HardEvent::MTE2_MTE1;
    if (src == Hardware::GM && toCube) return HardEvent::MTE2_M;
    if (src == Hardware::UB && dst == Hardware::GM) return HardEvent::V_MTE3;
    if (src == Hardware::UB && dst == Hardware::UB) return HardEvent::MTE2_MTE3;
    if (src == Hardware::L1 && toCube) return HardEvent::MTE1_M;
    if (src == Hardware::L1 && dst == Hardware::FIXBUF) return HardEvent::MTE1_FIX;
    if (src == Hardware::L0C && dst == Hardware::GM) return HardEvent::M_FIX;
    return HardEvent::MAX;
}

constexpr HardEvent reversed(HardEvent event) { return HardEvent(int(event) % 8 * 8 + int(event) / 8); }

constexpr bool isOutput(TPosition position) { return position == TPosition::VECOUT || position == TPosition::CO1; }

// Where the tensors of a TQue at this position come from.
constexpr TPosition origin(TPosition position) {
    if (isOutput(position) || position == TPosition::VECCALC) return position;
    const Hardware memory = AscendC::GetPhyType(position);
    return memory == Hardware::UB || memory == Hardware::L1 ? TPosition::GM : TPosition::A1;
}

template <class T> AscendC::LocalTensor<T> tensorOf(TPosition position, TBufType* buffer, Site at) {
    if (!buffer) misuse(Misuse::NoBuffers, 0, 0, at);
    AscendC::LocalTensor<T> tensor(position, buffer->address, 0);
    tensor.simBytes = buffer->dataLen;
    tensor.simBuffer = buffer;
    return tensor;
}

// The part of a queue that does not depend on its template arguments.
struct Queue {
    TBufType* buffers = nullptr;
    int count = 0, cursor = 0, inUse = 0, waiting = 0, head = 0;

    // A queue of depth 0 keeps two ids for each buffer, and starts with the buffers free.
    void init(TBufType* first, int number, TPosition position, HardEvent ready, bool inPlace, Site at) {
        *this = {first, number};
        if (number == 0 || (AscendC::GetPhyType(position) == Hardware::UB) != (g_coreType == AscendC::AIV)) return;
        announce(position, first, number, ready, at);
        for (TBufType* each = first; each < first + number; ++each) {
            each->freeEvent = reversed(ready);
            if (!inPlace) continue;
            each->readyId = pipe(at).simAllocate(ready, at);
            each->freeId = pipe(at).simAllocate(each->freeEvent, at);
            setFlag(each->freeEvent, each->freeId, at);
        }
    }

    void mentionBuffers() const {
        constexpr Mention why[] = {Mention::Freed, Mention::Allocated, Mention::Queued, Mention::Taken};
        for (const TBufType* each = buffers; each < buffers + count; ++each) {
            if (each->state != TBufState::FREE) mention(why[int(each->state)], each->changedAt);
        }
    }

    static void awaitFree(TBufType& buffer, Site at) {
        if (buffer.freeId < 0) return;
        waitFlag(buffer.freeEvent, buffer.freeId, at);
        pipe(at).simRelease(buffer.freeEvent, buffer.freeId);
        buffer.freeId = -1;
    }

    // The device goes round the buffers until one is free, for ever if none is.
    TBufType* allocate(HardEvent free, bool inPlace, Site at) {
        if (count == 0) misuse(Misuse::NoBuffers, 0, 0, at);
        for (int tried = 0; tried < count; ++tried) {
            TBufType& buffer = buffers[cursor];
            cursor = (cursor + 1) % count;
            if (buffer.state != TBufState::FREE) continue;
            if (inPlace) waitFlag(free, buffer.freeId, at);
            else awaitFree(buffer, at);
            buffer.state = TBufState::OCCUPIED, buffer.changedAt = at, ++inUse;
            return &buffer;
        }
        mentionBuffers();
        misuse(Misuse::AllInUse, count, 0, at);
    }

    void release(TBufType* buffer, HardEvent free, bool inPlace, Site at) {
        // Its own queue would wait for another event than this one sets.
        if (!buffer || buffer->freeEvent != free) misuse(Misuse::Foreign, 0, 0, at);
        if (buffer->state == TBufState::FREE) {
            mention(Mention::Freed, buffer->changedAt);
            misuse(Misuse::FreedTwice, 0, 0, at);
        }
        if (buffer->state == TBufState::ENQUE) {
            mention(Mention::Queued, buffer->changedAt);
            misuse(Misuse::StillQueued, 0, 0, at);
        }
        if (!inPlace) buffer->freeId = pipe(at).simAllocate(free, at);
        setFlag(free, buffer->freeId, at);
        buffer->state = TBufState::FREE, buffer->changedAt = at, --inUse;
    }

    static void mark(TBufType* buffer, TBufState state, Site at) {
        if (!buffer) misuse(Misuse::Foreign, 0, 0, at);
        if (buffer->state != TBufState::FREE) buffer->state = state, buffer->changedAt = at;
    }

    void push(TBufType** ring, int depth, TBufType* buffer, HardEvent ready, Site at) {
        if (waiting == depth) {
            for (int index = 0; index < depth; ++index) mention(Mention::Queued, ring[index]->changedAt);
            misuse(Misuse::Full, depth, 0, at);
        }
        mark(buffer, TBufState::ENQUE, at);
        ring[(head + waiting++) % depth] = buffer;
        setFlag(ready, buffer->readyId = pipe(at).simAllocate(ready, at), at);
    }

    TBufType* pop(TBufType** ring, int depth, HardEvent ready, Site at) {
        if (waiting == 0) {
            mentionBuffers();
            misuse(inUse > 0 ? Misuse::NeverQueued : Misuse::Empty, int64_t(ready), 0, at);
        }
        TBufType* buffer = ring[head];
        head = (head + 1) % depth, --waiting;
        mark(buffer, TBufState::DEQUE, at);
        if (buffer->readyId >= 0) {
            waitFlag(ready, buffer->readyId, at);
            pipe(at).simRelease(ready, buffer->readyId);
        }
        buffer->readyId = -1;
        return buffer;
    }
};

} // namespace sim

namespace AscendC {

template <TPosition src, TPosition dst, int32_t depth, auto mask = 0> class TQueBind {
    static constexpr HardEvent ready = sim::handOver(src, dst), free = sim::reversed(ready);
    static_assert(ready != HardEvent::MAX && dst != TPosition::TSCM,
                  "the simulator does not model a queue between these positions");

public:
    static constexpr TPosition simPosition = GetPhyType(dst) == Hardware::GM ? src : dst;

    void simInit(TBufType* first, int count, sim::Site at) {
        if constexpr (Std::is_pointer_v<decltype(mask)>) {
            if (mask->enableLoopQueue) sim::notModelled("a queue with enableLoopQueue", at);
        }
        queue.init(first, count, simPosition, ready, depth == 0, at);
    }

    void InitStartBufHandle(TBufHandle first, uint8_t num, uint32_t) { queue = {reinterpret_cast<TBufType*>(first), num}; }
    template <class Pool> void InitBufHandle(Pool*, uint32_t, TBufHandle handle, uint32_t address, uint32_t len, SIM_HERE) {
        (*reinterpret_cast<TBufType*>(handle) = sim::freeBuffer(address, len, at)).freeEvent = free;
    }

    template <class T> LocalTensor<T> AllocTensor(SIM_HERE) {
        static_assert(depth > 0, "a queue of depth 0 takes the tensor as an argument");
        return sim::tensorOf<T>(simPosition, queue.allocate(free, false, at), at);
    }
    template <class T> void AllocTensor(LocalTensor<T>& tensor, SIM_HERE) {
        static_assert(depth == 0, "only a queue of depth 0 takes the tensor as an argument");
        tensor = sim::tensorOf<T>(simPosition, queue.allocate(free, true, at), at);
    }
    template <class T> void FreeTensor(LocalTensor<T>& tensor, SIM_HERE) { FreeBuffer(tensor.GetBufferHandle(), at); }
    void FreeBuffer(TBufHandle handle, SIM_HERE) { queue.release(reinterpret_cast<TBufType*>(handle), free, depth == 0, at); }

    template <class T> bool EnQue(const LocalTensor<T>& tensor, SIM_HERE) { return EnQue(tensor.GetBufferHandle(), at); }
    bool EnQue(TBufHandle handle, SIM_HERE) {
        TBufType* buffer = reinterpret_cast<TBufType*>(handle);
        if constexpr (depth > 0) queue.push(ring, depth, buffer, ready, at);
        else queue.mark(buffer, TBufState::ENQUE, at), sim::setFlag(ready, buffer->readyId, at);
        return true;
    }
    template <TPosition from, TPosition to, class T> bool EnQue(const LocalTensor<T>& tensor, SIM_HERE) {
        queue.push(ring, depth, tensor.simBuffer, sim::handOver(from, to), at);
        return true;
    }

    template <class T> LocalTensor<T> DeQue(SIM_HERE) { return DeQue<src, dst, T>(at); }
    template <TPosition from, TPosition to, class T> LocalTensor<T> DeQue(SIM_HERE) {
        static_assert(depth > 0, "a queue of depth 0 takes the tensor as an argument");
        return sim::tensorOf<T>(simPosition, queue.pop(ring, depth, sim::handOver(from, to), at), at);
    }
    template <class T> void DeQue(LocalTensor<T>& tensor, SIM_HERE) {
        static_assert(depth == 0, "only a queue of depth 0 takes the tensor as an argument");
        queue.mark(tensor.simBuffer, TBufState::DEQUE, at);
        sim::waitFlag(ready, tensor.simBuffer->readyId, at);
    }
    TBufHandle DeQue(SIM_HERE) { return DeQue<uint8_t>(at).GetBufferHandle(); }

    TBuffAddr GetBufferAddr(TBufHandle handle, SIM_HERE) {
        return sim::tensorOf<uint8_t>(simPosition, reinterpret_cast<TBufType*>(handle), at).address_;
    }
    template <class T> TBufState GetState(const LocalTensor<T>& tensor) const {
        return tensor.simBuffer ? tensor.simBuffer->state : TBufState::FREE;
    }
    bool VacantInQue() { return queue.waiting < depth; }
    bool HasTensorInQue() { return queue.waiting > 0; }
    int32_t GetTensorCountInQue() { return queue.waiting; }
    bool HasIdleBuffer() { return queue.inUse < queue.count; }
    void FreeAllEvent(SIM_HERE) {
        static_assert(depth > 0, "a queue of depth 0 keeps its events");
        for (int index = 0; index < queue.count; ++index) queue.awaitFree(queue.buffers[index], at);
    }

private:
    sim::Queue queue;
    TBufType* ring[depth > 0 ? depth : 1];
};

template <TPosition position, int32_t depth, auto mask = 0>
class TQue : public TQueBind<sim::origin(position), sim::isOutput(position) ? TPosition::GM : position, depth, mask> {};

// One buffer with no events. It has a queue's calls too, and they order nothing.
template <TPosition position = TPosition::VECCALC> class TBuf {
public:
    TBufType* simBuffer = nullptr;

    void InitStartBufHandle(TBufHandle handle, uint8_t, uint32_t) { simBuffer = reinterpret_cast<TBufType*>(handle); }
    template <class Pool> void InitBufHandle(Pool*, uint32_t, TBufHandle handle, uint32_t address, uint32_t len, SIM_HERE) {
        *reinterpret_cast<TBufType*>(handle) = sim::freeBuffer(address, len, at);
    }
    template <class T> LocalTensor<T> Get(SIM_HERE) { return sim::tensorOf<T>(position, simBuffer, at); }
    template <class T> LocalTensor<T> Get(uint32_t len, SIM_HERE) { return GetWithOffset<T>(len, 0, at); }
    template <class T> LocalTensor<T> GetWithOffset(uint32_t size, uint32_t bufOffset, SIM_HERE) {
        LocalTensor<T> tensor = Get<T>(at);
        tensor.simOperand.address += bufOffset;
        tensor.SetSize(size);
        return tensor;
    }
    template <class T> LocalTensor<T> AllocTensor(SIM_HERE) { return Get<T>(at); }
    template <class T> LocalTensor<T> DeQue(SIM_HERE) { return Get<T>(at); }
    template <class T> void EnQue(const LocalTensor<T>&) {}
    template <class T> void FreeTensor(LocalTensor<T>&) {}
};

} // namespace AscendC
