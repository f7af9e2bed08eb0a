// Tensors are addresses and nothing more: no data lives in the kernel's process.
#pragma once

namespace AscendC {

using TBufHandle = uint8_t*;
using TTagType = int32_t;

enum class DataFormat : uint8_t { ND, NZ, NCHW, NC1HWC0, NHWC, NCDHW, NDC1HWC0, FRACTAL_Z_3D };

struct ShapeInfo {
    uint8_t shapeDim = 0, originalShapeDim = 0;
    DataFormat dataFormat = DataFormat::ND;
    uint32_t shape[K_MAX_SHAPE_DIM] = {}, originalShape[K_MAX_SHAPE_DIM] = {};

    ShapeInfo() {}
    ShapeInfo(uint8_t rank, const uint32_t sizes[], DataFormat format = DataFormat::ND)
        : ShapeInfo(rank, sizes, rank, sizes, format) {}
    ShapeInfo(uint8_t rank, const uint32_t sizes[], uint8_t originalRank, const uint32_t original[], DataFormat format)
        : shapeDim(rank), originalShapeDim(originalRank), dataFormat(format) {
        for (int axis = 0; axis < rank; ++axis) shape[axis] = sizes[axis];
        for (int axis = 0; axis < originalRank; ++axis) originalShape[axis] = original[axis];
    }
};

inline uint64_t GetShapeSize(const ShapeInfo& info) {
    uint64_t size = 1;
    for (int axis = 0; axis < info.shapeDim; ++axis) size *= info.shape[axis];
    return size;
}

// Laid over a LocalTensor's operand, because kernels assign to the fields of `address_`.
struct TBuffAddr {
    uint8_t logicPos, simTag[7];
    uint32_t bufferAddr, simHigh, dataLen, simShape;
    TBufHandle bufferHandle;
};

enum class TBufState : uint8_t { FREE, OCCUPIED, ENQUE, DEQUE };

// One buffer of a TPipe or a TBufPool. A TBufHandle points to it.
struct TBufType {
    TBufState state;
    // What EnQue and FreeTensor have set and nothing has waited for yet. An id of -1 is none.
    TEventID readyId, freeId;
    HardEvent freeEvent;
    uint32_t address, dataLen;
    TTagType usertag;
    sim::Site changedAt;
};

} // namespace AscendC

namespace sim {

// Copies and the scalar unit move any type, such as bool, as an integer of its size.
template <class T>
constexpr int64_t typeTag = (element<T> != 255 ? element<T>
                             : sizeof(T) == 1  ? element<uint8_t>
                             : sizeof(T) == 2  ? element<uint16_t>
                             : sizeof(T) == 4  ? element<uint32_t>
                             : sizeof(T) == 8  ? element<uint64_t>
                                               : 255) << 8;

// Few tensors have a shape, so they hold only its number here, from 1.
inline AscendC::ShapeInfo* shapes;
inline uint32_t shapeCount;

inline uint32_t numberShape(const AscendC::ShapeInfo& info) {
    AscendC::ShapeInfo kept;
    __builtin_memset(&kept, 0, sizeof kept);
    kept = {info.shapeDim, info.shape, info.originalShapeDim, info.originalShape, info.dataFormat};
    for (uint32_t number = shapeCount; number > 0; --number) {
        if (__builtin_memcmp(shapes + number - 1, &kept, sizeof kept) == 0) return number;
    }
    shapes = static_cast<AscendC::ShapeInfo*>(__builtin_realloc(shapes, (shapeCount + 1) * sizeof kept));
    __builtin_memcpy(shapes + shapeCount, &kept, sizeof kept);
    return ++shapeCount;
}

inline AscendC::ShapeInfo shapeOf(uint32_t number) { return number ? shapes[number - 1] : AscendC::ShapeInfo(); }

// An operator has no default argument, so its right operand picks up the line as it converts.
template <class Tensor> struct Located {
    const Tensor& tensor;
    Site site;

    Located(const Tensor& of, SIM_HERE) : tensor(of), site(at) {}
};

// `left + right` and its kin, until they are assigned.
template <char sign, class Tensor> struct Arithmetic {
    Tensor left, right;
    Site at;

    template <class Dst> void into(const Dst& dst) const;
};

} // namespace sim

namespace AscendC {

template <class T> class GlobalTensor {
public:
    using PrimType = T;
    sim::Operand simOperand{sim::typeTag<T>, 0};
    uint64_t bufferSize_ = 0;
    uint32_t simShape = 0;

    void SetGlobalBuffer(__gm__ T* buffer, uint64_t bufferSize = 0) {
        simOperand.address = reinterpret_cast<int64_t>(buffer);
        bufferSize_ = bufferSize;
    }
    template <CacheRwMode rwMode = CacheRwMode::RW> void SetL2CacheHint(CacheMode mode) {
        simOperand.tag = sim::typeTag<T> | (mode == CacheMode::CACHE_MODE_DISABLE) << 16;
    }
    uint64_t GetSize() const { return bufferSize_; }
    void SetShapeInfo(const ShapeInfo& info) { simShape = sim::numberShape(info); }
    ShapeInfo GetShapeInfo() const { return sim::shapeOf(simShape); }
    const __gm__ T* GetPhyAddr() const { return GetPhyAddr(0); }
    __gm__ T* GetPhyAddr(uint64_t offset) const {
        return reinterpret_cast<__gm__ T*>((*this)[offset].simOperand.address);
    }
    GlobalTensor operator[](uint64_t offset) const {
        GlobalTensor moved = *this;
        moved.simOperand.address += sim::bytesOf<T>(offset);
        moved.bufferSize_ = bufferSize_ > offset ? bufferSize_ - offset : 0;
        return moved;
    }
#if SIM_950
    template <class U> GlobalTensor<U> ReinterpretCast() const {
        GlobalTensor<U> cast;
        cast.simOperand = {simOperand.tag & ~0xff00 | sim::typeTag<U>, simOperand.address};
        cast.bufferSize_ = sim::countOf<U>(sim::bytesOf<T>(bufferSize_));
        return cast;
    }
#endif
    T GetValue(uint64_t offset, SIM_HERE) const {
        T value{};
        sim::readCached((*this)[offset].simOperand, &value, sizeof value, at);
        return value;
    }
    void SetValue(uint64_t offset, T value, SIM_HERE) const {
        sim::writeScalar((*this)[offset].simOperand, sim::bitCast<int64_t>(value), at);
    }
    T& operator()(uint64_t offset, SIM_HERE) const { return *static_cast<T*>(sim::alias((*this)[offset].simOperand, at)); }
};

template <class T> class LocalTensor {
public:
    using PrimType = T;
    union {
        struct {
            sim::Operand simOperand;
            uint32_t simBytes, simShape;
            TBufType* simBuffer;
        };
        TBuffAddr address_;
    };

    // Without a position, a tensor is one that was never given memory.
    LocalTensor() : LocalTensor(TPosition(255), 0, 0) {}
    LocalTensor(TPosition position, uint32_t addr, uint32_t tileSize)
        : simOperand{int64_t(position) | sim::typeTag<T>, addr}, simBytes(sim::bytesOf<T>(tileSize)), simShape(0),
          simBuffer(nullptr) {}

    void SetAddr(const TBuffAddr& to) {
        simOperand = {to.logicPos | sim::typeTag<T>, to.bufferAddr};
        simBytes = to.dataLen;
        address_.bufferHandle = to.bufferHandle;
    }
    void InitBuffer(uint32_t offset, uint32_t size) { simOperand.address = offset, SetSize(size); }
    template <class U> void SetAddrWithOffset(LocalTensor<U>& src, uint32_t offset) {
        SetAddr(src.address_);
        simOperand.address += sim::bytesOf<U>(offset);
    }
    int32_t GetPosition() const { return address_.logicPos; }
    uint32_t GetSize() const { return sim::countOf<T>(simBytes); }
    uint32_t GetLength() const { return simBytes; }
    void SetSize(uint32_t size) { simBytes = sim::bytesOf<T>(size); }
    void SetBufferLen(uint32_t bytes) { simBytes = bytes; }
    TBufHandle GetBufferHandle() const { return address_.bufferHandle; }
    void SetUserTag(TTagType tag) { simBuffer->usertag = tag; }
    TTagType GetUserTag() const { return simBuffer->usertag; }
    void SetShapeInfo(const ShapeInfo& info) { simShape = sim::numberShape(info); }
    ShapeInfo GetShapeInfo() const { return sim::shapeOf(simShape); }
    uint64_t GetPhyAddr(uint32_t offset = 0) const { return simOperand.address + sim::bytesOf<T>(offset); }

    LocalTensor operator[](uint32_t offset) const {
        LocalTensor moved = *this;
        moved.simOperand.address += sim::bytesOf<T>(offset);
        moved.simBytes -= sim::bytesOf<T>(offset);
        return moved;
    }
    template <class U> LocalTensor<U> ReinterpretCast() const {
        LocalTensor<U> cast;
        cast.address_ = address_;
        cast.simOperand.tag = address_.logicPos | sim::typeTag<U>;
        return cast;
    }
#define SIM_OPERATOR(sign, code)                                                                                      \
    auto operator sign(sim::Located<LocalTensor> right) const {                                                       \
        return sim::Arithmetic<code    , LocalTensor>{*this, right.tensor, right.site};                               \
    }
    SIM_OPERATOR(+, '+') SIM_OPERATOR(-, '-') SIM_OPERATOR(*, '*') SIM_OPERATOR(/, '/') SIM_OPERATOR(&, '&') SIM_OPERATOR(|, '|')
    // By CMPMODE.
    SIM_OPERATOR(<, 0) SIM_OPERATOR(>, 1) SIM_OPERATOR(==, 2) SIM_OPERATOR(<=, 3) SIM_OPERATOR(>=, 4) SIM_OPERATOR(!=, 5)
#undef SIM_OPERATOR
    template <char sign, class Of> void operator=(const sim::Arithmetic<sign, Of>& result) { result.into(*this); }

    T GetValue(uint32_t index, SIM_HERE) const {
        return sim::bitCast<T>(sim::readScalar((*this)[index].simOperand, sim::Reading::Direct, at));
    }
    template <class U> void SetValue(uint32_t index, U value, SIM_HERE) const {
        sim::writeScalar((*this)[index].simOperand, sim::bitCast<int64_t>(T(value)), at);
    }
    T& operator()(uint32_t index, SIM_HERE) const { return *static_cast<T*>(sim::alias((*this)[index].simOperand, at)); }
};

template <Hardware memory = Hardware::UB> class LocalMemAllocator {
public:
    uint32_t GetCurAddr() const { return used; }
    template <TPosition position, class T> LocalTensor<T> Alloc(uint32_t tileSize) {
        static_assert(GetPhyType(position) == memory, "the position is not in the allocator's memory");
        const LocalTensor<T> tensor(position, used, tileSize);
        used += tensor.simBytes;
        return tensor;
    }
    template <TPosition position, class T, uint32_t tileSize> LocalTensor<T> Alloc() { return Alloc<position, T>(tileSize); }
    template <class T> LocalTensor<T> Alloc(uint32_t tileSize) { return Alloc<positions[int(memory)], T>(tileSize); }
    template <class T, uint32_t tileSize> LocalTensor<T> Alloc() { return Alloc<T>(tileSize); }

private:
    static constexpr TPosition positions[] = {TPosition::GM, TPosition::VECCALC, TPosition::A1, TPosition::A2,
                                              TPosition::B2, TPosition::CO1, TPosition::C2, TPosition::C2PIPE2GM};
    uint32_t used = 0;
};

template <class T, CacheLine entireType, DcciDst dcciDst = DcciDst::CACHELINE_ALL>
inline void DataCacheCleanAndInvalid(const GlobalTensor<T>& dst, SIM_HERE) {
    sim::invalidate(entireType == CacheLine::ENTIRE_DATA_CACHE, dst.simOperand.address, at);
}

} // namespace AscendC
