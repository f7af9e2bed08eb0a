// Tensors are addresses and nothing more: no data lives in the kernel's process.
#pragma once

namespace AscendC {

template <class T> class GlobalTensor {
public:
    using PrimType = T;
    sim::Operand simOperand{sim::element<T> << 8, 0};

    void SetGlobalBuffer(__gm__ T* buffer, uint64_t bufferSize = 0) {
        simOperand.address = reinterpret_cast<int64_t>(buffer);
    }
    template <CacheRwMode rwMode = CacheRwMode::RW> void SetL2CacheHint(CacheMode mode) {
        simOperand.tag = sim::element<T> << 8 | (mode == CacheMode::CACHE_MODE_DISABLE) << 16;
    }
    const __gm__ T* GetPhyAddr() const { return GetPhyAddr(0); }
    __gm__ T* GetPhyAddr(uint64_t offset) const {
        return reinterpret_cast<__gm__ T*>((*this)[offset].simOperand.address);
    }
    GlobalTensor operator[](uint64_t offset) const {
        GlobalTensor moved = *this;
        moved.simOperand.address += offset * sizeof(T);
        return moved;
    }
    T GetValue(uint64_t offset, SIM_HERE) const {
        const sim::Operand from = (*this)[offset].simOperand;
        sim::record(sim::Op::ScalarRead, at, {SIM_WORDS(from)});
        T value{};
        sim::readGlobal(from.address, &value, sizeof value);
        return value;
    }
    void SetValue(uint64_t offset, T value, SIM_HERE) { sim::notModelled("GlobalTensor::SetValue", at); }
};

template <class T> class LocalTensor {
public:
    using PrimType = T;
    // Without a position, a tensor is one that was never given memory.
    sim::Operand simOperand{255, 0};
    uint32_t simBytes = 0;

    LocalTensor() = default;
    LocalTensor(TPosition position, uint32_t addr, uint32_t tileSize)
        : simOperand{int64_t(position) | sim::element<T> << 8, addr}, simBytes(tileSize * sizeof(T)) {}

    uint32_t GetSize() const { return simBytes / sizeof(T); }
    uint64_t GetPhyAddr() const { return simOperand.address; }
    LocalTensor operator[](uint32_t offset) const {
        LocalTensor moved = *this;
        moved.simOperand.address += offset * sizeof(T);
        moved.simBytes -= offset * sizeof(T);
        return moved;
    }
    template <class U> LocalTensor<U> ReinterpretCast() const {
        LocalTensor<U> cast;
        cast.simOperand = {(simOperand.tag & 255) | sim::element<U> << 8, simOperand.address};
        cast.simBytes = simBytes;
        return cast;
    }
    T GetValue(uint32_t index, SIM_HERE) const {
        sim::record(sim::Op::ScalarRead, at, {SIM_WORDS((*this)[index].simOperand)});
        return sim::bitCast<T>(sim::catchUp());
    }
    template <class U> void SetValue(uint32_t index, U value, SIM_HERE) const {
        sim::record(sim::Op::ScalarWrite, at, {SIM_WORDS((*this)[index].simOperand), sim::bitCast<int64_t>(T(value))});
    }
};

template <TPosition position = TPosition::VECCALC> class TBuf {
public:
    template <class T> LocalTensor<T> Get() { return bytes.template ReinterpretCast<T>(); }
    template <class T> LocalTensor<T> Get(uint32_t len) { return {position, uint32_t(bytes.GetPhyAddr()), len}; }

private:
    friend class TPipe;
    LocalTensor<uint8_t> bytes;
};

template <class T, CacheLine entireType, DcciDst dcciDst = DcciDst::CACHELINE_ALL>
inline void DataCacheCleanAndInvalid(const GlobalTensor<T>& dst, SIM_HERE) {
    sim::record(sim::Op::Invalidate, at, {int64_t(entireType), dst.simOperand.address});
    sim::catchUp();
}

inline int64_t GetBlockIdx() { return sim::blockIndex; }
inline int64_t GetBlockNum() { return sim::blockCount; }
inline int64_t GetSubBlockIdx() { return sim::subBlockIndex; }
inline int64_t GetSubBlockNum() { return sim::subBlockCount; }
inline int64_t GetTaskRation() { return sim::subBlockCount; }

} // namespace AscendC
