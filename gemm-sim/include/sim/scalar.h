// The scalar unit's own functions: bit counts, casts, and its ways round the data cache.
#pragma once

namespace AscendC {

template <int bit> inline int64_t GetBitCount(uint64_t value) { return __builtin_popcountll(bit ? value : ~value); }
template <int bit> inline int64_t GetSFFValue(uint64_t value) { return __builtin_ffsll(bit ? value : ~value) - 1; }
inline int64_t CountLeadingZero(uint64_t value) { return value ? __builtin_clzll(value) : 64; }
inline int64_t CountBitsCntSameAsSignBit(int64_t value) { return value == 0 || value == -1 ? -1 : __builtin_clrsbll(value); }
template <int bit> inline int64_t ScalarGetCountOfValue(uint64_t value) { return GetBitCount<bit>(value); }
template <int bit> inline int64_t ScalarGetSFFValue(uint64_t value) { return GetSFFValue<bit>(value); }
inline int64_t ScalarCountLeadingZero(uint64_t value) { return CountLeadingZero(value); }

template <class From, class To, RoundMode mode> inline To Cast(From value) {
    static_assert(IsSameType<From, float>::value && SupportType<To, half, int32_t>(), "a scalar Cast takes float to half or int32_t");
    if constexpr (IsSameType<To, half>::value) {
        static_assert(mode == RoundMode::CAST_ODD, "a scalar Cast to half takes CAST_ODD");
        // Of the two neighbours of an inexact value, one is odd.
        half nearest = value;
        const float error = __builtin_fabsf(nearest) - __builtin_fabsf(value);
        if (!(nearest.bits & 1)) nearest.bits += (error < 0) - (error > 0);
        return nearest;
    } else {
        static_assert(mode >= RoundMode::CAST_RINT && mode <= RoundMode::CAST_ROUND, "a scalar Cast to int32_t lacks this mode");
        const float whole = mode == RoundMode::CAST_RINT    ? __builtin_rintf(value)
                            : mode == RoundMode::CAST_FLOOR ? __builtin_floorf(value)
                            : mode == RoundMode::CAST_CEIL  ? __builtin_ceilf(value)
                                                            : __builtin_roundf(value);
        return whole != whole ? 0 : whole >= 0x1p31f ? INT32_MAX : whole <= -0x1p31f ? INT32_MIN : int32_t(whole);
    }
}
template <class From, class To, RoundMode mode> inline To ScalarCast(From value) { return Cast<From, To, mode>(value); }
template <class T> inline uint64_t GetScalarBitcodeValue(T value) { return sim::bitCast<uint64_t>(value); }
inline bfloat16_t ToBfloat16(const float& value) { return value; }
inline float ToFloat(const bfloat16_t& value) { return value; }
inline bfloat16_t Cast(const float& value) { return value; }
inline float Cast(const bfloat16_t& value) { return value; }

template <class T> inline T ReadGmByPassDCache(__gm__ T* address, SIM_HERE) {
    return sim::bitCast<T>(sim::readScalar({sim::typeTag<T>, reinterpret_cast<int64_t>(address)}, sim::Reading::Direct, at));
}
template <class T> inline void WriteGmByPassDCache(__gm__ T* address, T value, SIM_HERE) {
    sim::writeScalar({sim::typeTag<T>, reinterpret_cast<int64_t>(address)}, sim::bitCast<int64_t>(value), at, false);
}

// The scalar unit's own accesses are taken to end in order anyway. This orders no other pipe.
enum class MemDsbT : uint8_t { ALL, DDR, UB, SEQ };
template <MemDsbT memory> inline void DataSyncBarrier() {}

// Hints, which change no result.
inline void ICachePreLoad(int64_t) {}
inline int64_t GetICachePreloadStatus() { return 0; }
template <class T> inline void DataCachePreload(const GlobalTensor<uint64_t>&, T) {}

inline void GetArchVersion(uint32_t& version) { version = __CCE_AICORE__; }

enum class SaturationMode : uint8_t { FLOAT, CAST };
template <SaturationMode mode> inline void SetSaturationFlag(bool saturate, SIM_HERE) {
    if (mode == SaturationMode::FLOAT) AscendCUtils::SetOverflow(!saturate, at);
    else if (!saturate) sim::notModelled("casts to integers that do not saturate", at);
}

template <int8_t startBit, int8_t endBit> inline void SetCtrlSpr(int64_t value, SIM_HERE) {
    if (startBit == 48 && endBit == 48) AscendCUtils::SetOverflow(value, at);
    else if (!SIM_950) sim::notModelled("SetCtrlSpr of any bit but 48", at);
    else if (startBit != endBit) sim::notModelled("SetCtrlSpr of the atomic mode's bits", at);
    else sim::configure(sim::Register::ControlBit, startBit << 8 | (uint64_t(value) > 1 ? 2 : value), at);
}

// Kernels often have these on paths that are not taken.
template <int8_t startBit, int8_t endBit> inline int64_t GetCtrlSpr(SIM_HERE) { return sim::notModelled("GetCtrlSpr", at), 0; }

// Counts the core's own calls, so that a difference is never 0 and a timed wait ends.
template <class = void> inline int64_t GetSystemCycle(SIM_HERE) {
    static int64_t calls = 0;
    sim::record(sim::Op::Library, at, {int64_t(sim::Notice::Clock)});
    return ++calls;
}

} // namespace AscendC
