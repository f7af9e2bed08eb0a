{%- if text.calls("MinOf") %}
__aicore__ inline uint64_t MinOf(uint64_t x, uint64_t y) { return x < y ? x : y; }
{%- endif %}
{%- if text.calls("MaxOf") %}
__aicore__ inline uint64_t MaxOf(uint64_t x, uint64_t y) { return x > y ? x : y; }
{%- endif %}
__aicore__ inline uint64_t DivideUp(uint64_t x, uint64_t y) { return (x + y - 1) / y; }
__aicore__ inline uint64_t RoundUpTo(uint64_t x, uint64_t unit) { return DivideUp(x, unit) * unit; }

template <typename T>
__aicore__ inline __gm__ T* Typed(GM_ADDR address)
{
    return reinterpret_cast<__gm__ T*>(address);
}

template <typename T>
__aicore__ inline GlobalTensor<T> Global(__gm__ T* address)
{
    GlobalTensor<T> tensor;
    tensor.SetGlobalBuffer(address);
    return tensor;
}

{% if text.calls("InvalidateLines") -%}
// Drops each 64-byte line of these bytes from the scalar cache. The whole cache would take far longer.
__aicore__ inline void InvalidateLines(GM_ADDR address, uint64_t bytes)
{
    for (uint64_t offset = 0; offset < bytes; offset += 64 - reinterpret_cast<uint64_t>(address + offset) % 64) {
        DataCacheCleanAndInvalid<uint8_t, CacheLine::SINGLE_CACHE_LINE>(Global(address + offset));
    }
}

{% endif -%}
// Takes one on-chip memory whole. Buffers then lie at fixed offsets, which every CANN from 8.1 on allows.
template <TPosition POSITION>
__aicore__ inline LocalTensor<uint8_t> Claim(TPipe& pipe, uint32_t bytes)
{
    TBuf<POSITION> memory;
    pipe.InitBuffer(memory, bytes);
    return memory.template Get<uint8_t>();
}

template <typename T>
__aicore__ inline LocalTensor<T> At(const LocalTensor<uint8_t>& memory, uint32_t offset)
{
    return memory[offset].template ReinterpretCast<T>();
}

