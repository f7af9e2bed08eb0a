// What an operator project gives its kernels: tiling data, the workspace, lists of tensors, and fills of GM.
#pragma once

// A project whose host code defines the tiling struct names it with -D TILING_DATA=Name.
#define REGISTER_TILING_DEFAULT(...) using TILING_DATA = __VA_ARGS__
#define REGISTER_TILING_FOR_TILINGKEY(...)
#define REGISTER_NONE_TILING
// The build gives the key, as CANN's does: -D TILING_KEY_VAR=n.
#define TILING_KEY_IS(key) (TILING_KEY_VAR == (key))
#define __tiling_data_ptr__ const
#define GET_TILING_DATA(name, address) GET_TILING_DATA_WITH_STRUCT(TILING_DATA, name, address)
#define GET_TILING_DATA_WITH_STRUCT(Struct, name, address)                                                            \
    Struct name;                                                                                                      \
    ::sim::readTiling(&name, (const void*)(address), sizeof name, ::sim::here())
#define GET_TILING_DATA_MEMBER(Struct, member, name, address)                                                         \
    GET_TILING_DATA_WITH_STRUCT(decltype(((Struct*)0)->member), name, &((const Struct*)(address))->member)
#define GET_TILING_DATA_PTR_WITH_STRUCT(Struct, name, address) const Struct* name = (const Struct*)(address)
#define COPY_TILING_WITH_STRUCT(Struct, source, name)                                                                 \
    const Struct name##Copy = (source);                                                                               \
    const Struct* name = &name##Copy
#define COPY_TILING_WITH_ARRAY(Element, count, source, name) const Element(*name)[count] = (const Element(*)[count])(source)

namespace sim {

__aicore__ inline GM_ADDR systemWorkspace;

// The first and the last byte are recorded, so that a file which is too short for the struct is reported.
inline void readTiling(void* into, const void* from, size_t bytes, Site at) {
    const int64_t address = reinterpret_cast<int64_t>(from);
    record(Op::ScalarRead, at, {typeTag<uint8_t>, address, int64_t(Reading::Cached)});
    record(Op::ScalarRead, at, {typeTag<uint8_t>, address + int64_t(bytes) - 1, int64_t(Reading::Cached)});
    catchUp();
    readGlobal(address, into, bytes);
}

} // namespace sim

inline GM_ADDR GetSysWorkSpacePtr(SIM_HERE) {
    if (!sim::systemWorkspace) sim::notModelled("GetSysWorkSpacePtr before SetSysWorkspace or GetUserWorkspace", at);
    return sim::systemWorkspace;
}

namespace AscendC {

inline void SetSysWorkspace(GM_ADDR workspace) { sim::systemWorkspace = workspace; }
inline void SetSysWorkspaceForce(GM_ADDR workspace) { SetSysWorkspace(workspace); }
inline GM_ADDR GetUserWorkspace(GM_ADDR workspace) {
    if (!sim::systemWorkspace) SetSysWorkspace(workspace);
    return sim::systemWorkspace + RESERVED_WORKSPACE;
}

// This checks only in a build for Huawei's sanitizer. The simulator checks each access anyway.
template <class T> inline void OOMCheckAddrRange(__gm__ T*, uint64_t) {}

// Fills GM from the part of UB that the TPipe has not handed out. The stores are left running.
template <class T> inline void InitOutput(GlobalTensor<T> dst, uint64_t size, T value = T(0), SIM_HERE) {
    if constexpr (g_coreType == AIV) {
        static_assert(sizeof(T) == 2 || sizeof(T) == 4, "a fill of GM takes 16- and 32-bit types");
        LocalTensor<T> spare;
        if (!PopStackBuffer<T, TPosition::VECCALC>(spare, at)) sim::misuse(sim::Misuse::PoolOverflow, 32, 0, at);
        const uint32_t step = Std::min(spare.GetSize(), MAX_REPEAT_TIMES * ONE_BLK_SIZE / sizeof(T));
        Duplicate(spare, value, step, at);
        const TEventID id = sim::pipe(at).FetchEventID(HardEvent::V_MTE3, at);
        SetFlag<HardEvent::V_MTE3>(id, at);
        WaitFlag<HardEvent::V_MTE3>(id, at);
        for (uint64_t done = 0; done < size; done += step) {
            DataCopyPad(dst[done], spare, DataCopyExtParams(1, Std::min(size - done, step) * sizeof(T), 0, 0, 0), at);
        }
    }
}

template <class T> inline void InitGlobalMemory(GlobalTensor<T>& dst, uint64_t size, T value, SIM_HERE) {
    InitOutput(dst, size, value, at);
    if (g_coreType == AIV) PipeBarrier<PIPE_MTE3>(at);
}
template <class T> inline void Fill(GlobalTensor<T>& dst, uint64_t size, T value, SIM_HERE) { InitGlobalMemory(dst, size, value, at); }

template <class T> class TensorDesc {
public:
    void SetShapeAddr(uint64_t* storage) { shape = storage; }
    uint64_t GetDim() { return rank; }
    uint64_t GetIndex() { return index; }
    uint64_t GetShape(uint32_t axis) { return shape[axis]; }
    __gm__ T* GetDataPtr() { return data; }
    GlobalTensor<T> GetDataObj() {
        // The device gives it a size in bytes.
        uint64_t size = sizeof(T);
        for (uint32_t axis = 0; axis < rank; ++axis) size *= shape[axis];
        GlobalTensor<T> tensor;
        tensor.SetGlobalBuffer(data, size);
        return tensor;
    }

private:
    friend class ListTensorDesc;
    uint64_t rank = 0, index = 0, *shape = nullptr;
    __gm__ T* data = nullptr;
};

// In 64-bit words: the byte offset of the addresses; for each tensor its rank, with a count or its index in the high
// half, and its sizes; the addresses.
class ListTensorDesc {
public:
    ListTensorDesc() {}
    ListTensorDesc(__gm__ void* data, uint32_t = 0, uint32_t = 0) { Init(data); }
    void Init(__gm__ void* data, uint32_t = 0, uint32_t = 0) { words = static_cast<__gm__ uint64_t*>(data); }
    uint32_t GetSize() { return words[1] >> 32 ? words[1] >> 32 : (words[words[0] / 8 - entryWords()] >> 32) + 1; }
    template <class T> __gm__ T* GetDataPtr(uint32_t index) { return reinterpret_cast<__gm__ T*>(words[words[0] / 8 + index]); }
    template <class T> void GetDesc(TensorDesc<T>& desc, uint32_t index) {
        desc.rank = uint32_t(words[1]), desc.index = index, desc.data = GetDataPtr<T>(index);
        for (uint32_t axis = 0; axis < desc.rank; ++axis) desc.shape[axis] = words[2 + index * entryWords() + axis];
    }

private:
    uint64_t entryWords() { return 1 + Std::max(uint32_t(words[1]), 1u); }

    __gm__ uint64_t* words = nullptr;
};

} // namespace AscendC
