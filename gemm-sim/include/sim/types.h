// Qualifiers, element types and enumerations. The decoder relies on the enumerators' values.
#pragma once

#include <stddef.h>
#include <stdint.h>

#define __global__
// A test gives these two the meaning that they have on the device.
#ifndef __aicore__
#define __aicore__
#define __gm__
#endif
#define __schedmode__(mode)
#define __forceinline__ inline
#define GM_ADDR __gm__ uint8_t*

// The section that the entry lies in tells the driver the kernel's type.
#define __cube__ __attribute__((section("sim_cube")))
#define __vector__ __attribute__((section("sim_vector")))
#define __mix__(cubes, vectors) __attribute__((section("sim_mix_" #cubes "_" #vectors)))
#define KERNEL_TASK_TYPE_DEFAULT(type)                                                                                \
    do {                                                                                                              \
        static constexpr const char* enclosing = __func__;                                                            \
        struct Function {                                                                                             \
            static const char* name() { return enclosing; }                                                           \
        };                                                                                                            \
        static_cast<void>(::sim::declared<type, Function>);                                                           \
    } while (false)

enum KernelMetaType {
    KERNEL_TYPE_AIC_ONLY,
    KERNEL_TYPE_AIV_ONLY,
    KERNEL_TYPE_MIX_AIC_1_0,
    KERNEL_TYPE_MIX_AIV_1_0,
    KERNEL_TYPE_MIX_AIC_1_1,
    KERNEL_TYPE_MIX_AIC_1_2,
};

enum pipe_t { PIPE_S, PIPE_V, PIPE_M, PIPE_MTE1, PIPE_MTE2, PIPE_MTE3, PIPE_FIX, PIPE_ALL };

enum event_t { EVENT_ID0, EVENT_ID1, EVENT_ID2, EVENT_ID3, EVENT_ID4, EVENT_ID5, EVENT_ID6, EVENT_ID7 };

enum QuantMode_t {
    NoQuant, F322F16, F322BF16, DEQF16, VDEQF16, QF322B8_PRE, VQF322B8_PRE, REQ8, VREQ8,
#if SIM_950
    QS322BF16_PRE, VQS322BF16_PRE, QF322F16_PRE, VQF322F16_PRE, QF322BF16_PRE, VQF322BF16_PRE, QF322F32_PRE,
    VQF322F32_PRE, QF322FP8_PRE, VQF322FP8_PRE, QF322HIF8_PRE, VQF322HIF8_PRE,
#endif
};

struct OpSystemRunCfg {
    uint64_t l2Cacheoffset;
};

namespace sim {

// Naming this variable tells the driver a function's type before main starts. A file may hold several kernels.
bool declare(KernelMetaType type, const char* function);
template <KernelMetaType type, class Function> inline const bool declared = declare(type, Function::name());

template <class To, class From> inline To bitCast(const From& from) {
    To to{};
    __builtin_memcpy(&to, &from, sizeof(To) < sizeof(From) ? sizeof(To) : sizeof(From));
    return to;
}

// The same for a float, and at compile time too where the compiler can.
#if defined(__clang__) ? __clang_major__ >= 9 : __GNUC__ >= 11
constexpr uint32_t bitsOf(float value) { return __builtin_bit_cast(uint32_t, value); }
constexpr float floatOf(uint32_t bits) { return __builtin_bit_cast(float, bits); }
#else
template <class Float> constexpr uint32_t bitsOf(Float value) { return bitCast<uint32_t>(value); }
template <class Bits> constexpr float floatOf(Bits bits) { return bitCast<float>(bits); }
#endif

// Drops the low `shift` bits, rounding to nearest even.
constexpr uint32_t roundOff(uint32_t bits, int shift) {
    return (bits + (1u << (shift - 1)) - 1 + ((bits >> shift) & 1)) >> shift;
}

} // namespace sim

struct half {
    uint16_t bits;

    half() = default;
    constexpr half(float value) : bits(0) {
        const uint32_t all = sim::bitsOf(value), size = all & 0x7fffffff;
        if (size > 0x7f800000) bits = 0x7e00;
        else if (size >= 0x47800000) bits = 0x7c00;
        else if (size >= 0x38800000) bits = sim::roundOff(size - 0x38000000, 13);
        // Adding 0.5 leaves a subnormal's digits, rounded, in the low bits.
        else bits = sim::bitsOf(sim::floatOf(size) + 0.5f) - 0x3f000000;
        bits |= (all >> 16) & 0x8000;
    }
    constexpr operator float() const {
        const uint32_t size = uint32_t(bits & 0x7fff) << 13;
        const float value = size >= 0x0f800000 ? sim::floatOf(size | 0x7f800000) : sim::floatOf(size) * 0x1p112f;
        return bits & 0x8000 ? -value : value;
    }
    constexpr half operator-() const { return -float(*this); }
    half& operator+=(float other) { return *this = *this + other; }
    half& operator-=(float other) { return *this = *this - other; }
    half& operator*=(float other) { return *this = *this * other; }
    half& operator/=(float other) { return *this = *this / other; }
};

using float16_t = half;
using float32_t = float;

struct bfloat16_t {
    uint16_t bits;

    bfloat16_t() = default;
    constexpr bfloat16_t(float value) : bits(value != value ? 0x7fc0 : sim::roundOff(sim::bitsOf(value), 16)) {}
    constexpr operator float() const { return sim::floatOf(uint32_t(bits) << 16); }
};

#if SIM_950
// Scalar code can hold these, but not compute with them. Those of 4 bits lie two to a byte, the first in the low half.
struct float8_e4m3_t { uint8_t bits; };
struct float8_e5m2_t { uint8_t bits; };
struct float8_e8m0_t { uint8_t bits; };
struct hifloat8_t { uint8_t bits; };
struct float4_e2m1x2_t { uint8_t bits; };
struct float4_e1m2x2_t { uint8_t bits; };
using fp8_e4m3fn_t = float8_e4m3_t;
using fp8_e5m2_t = float8_e5m2_t;
using fp8_e8m0_t = float8_e8m0_t;
using fp4x2_e2m1_t = float4_e2m1x2_t;
using fp4x2_e1m2_t = float4_e1m2x2_t;
#endif

namespace AscendC {

#if SIM_950
using ::fp8_e8m0_t;
// In L0, these tell Mmad to apply the MX scales.
struct mx_fp8_e4m3_t {};
struct mx_fp8_e5m2_t {};
#endif

constexpr int32_t MIX = 0, AIC = 1, AIV = 2;

using TEventID = int8_t;

template <class A, class B> struct IsSameType { static constexpr bool value = false; };
template <class A> struct IsSameType<A, A> { static constexpr bool value = true; };

// Two to a byte in memory, the first in the low half.
struct int4b_t {
    uint8_t storage;

    int4b_t() = default;
    constexpr int4b_t(int32_t value) : storage(value & 15) {}
    constexpr operator int8_t() const { return (storage ^ 8) - 8; }
};

enum class TPosition : uint8_t {
    GM, A1, A2, B1, B2, C1, C2, CO1, CO2, VECIN, VECOUT, VECCALC, C2PIPE2GM, TSCM, MAX, LCM = VECCALC,
};

#define SIM_BOTH_WAYS(a, b) a##_##b = PIPE_##a * 8 + PIPE_##b, b##_##a = PIPE_##b * 8 + PIPE_##a
enum class HardEvent : uint8_t {
    SIM_BOTH_WAYS(MTE2, MTE1),
    SIM_BOTH_WAYS(MTE1, M),
    SIM_BOTH_WAYS(M, FIX),
    SIM_BOTH_WAYS(MTE2, M),
    SIM_BOTH_WAYS(MTE1, FIX),
    SIM_BOTH_WAYS(MTE1, MTE3),
    SIM_BOTH_WAYS(MTE2, MTE3),
    SIM_BOTH_WAYS(MTE2, FIX),
    SIM_BOTH_WAYS(MTE2, V),
    SIM_BOTH_WAYS(MTE3, V),
    SIM_BOTH_WAYS(M, V),
    SIM_BOTH_WAYS(S, V),
    SIM_BOTH_WAYS(S, MTE2),
    SIM_BOTH_WAYS(S, MTE3),
    FIX_MTE3 = PIPE_FIX * 8 + PIPE_MTE3,
    FIX_S = PIPE_FIX * 8 + PIPE_S,
    M_S = PIPE_M * 8 + PIPE_S,
    V_V = PIPE_V * 8 + PIPE_V,
    FIX_FIX = PIPE_FIX * 8 + PIPE_FIX,
    MAX = 63,
};
#undef SIM_BOTH_WAYS

enum class RoundMode : uint8_t {
    CAST_NONE, CAST_RINT, CAST_FLOOR, CAST_CEIL, CAST_ROUND, CAST_TRUNC, CAST_ODD,
#if SIM_950
    CAST_HYBRID,
#endif
};
enum class ReduceOrder : uint8_t { ORDER_VALUE_INDEX, ORDER_INDEX_VALUE, ORDER_ONLY_VALUE, ORDER_ONLY_INDEX };
enum class CacheMode { CACHE_MODE_DISABLE, CACHE_MODE_NORMAL };
enum class CacheRwMode { READ = 1, WRITE, RW };
enum class CacheLine : uint64_t { SINGLE_CACHE_LINE, ENTIRE_DATA_CACHE };
enum class DcciDst : uint64_t { CACHELINE_ALL, CACHELINE_UB, CACHELINE_OUT };
enum class FmatrixMode : uint8_t { FMATRIX_LEFT, FMATRIX_RIGHT };
enum class CO2Layout : uint8_t { NZ, ROW_MAJOR, COLUMN_MAJOR };

} // namespace AscendC

namespace sim {

template <class T> constexpr bool isPacked = AscendC::IsSameType<T, AscendC::int4b_t>::value;
// Whether Mmad applies MX scales to it unasked.
template <class T> constexpr bool isScaled = false;
#if SIM_950
template <> inline constexpr bool isPacked<fp4x2_e2m1_t> = true;
template <> inline constexpr bool isPacked<fp4x2_e1m2_t> = true;
template <> inline constexpr bool isScaled<fp4x2_e2m1_t> = true;
template <> inline constexpr bool isScaled<fp4x2_e1m2_t> = true;
template <> inline constexpr bool isScaled<AscendC::mx_fp8_e4m3_t> = true;
template <> inline constexpr bool isScaled<AscendC::mx_fp8_e5m2_t> = true;
#endif
template <class T> constexpr uint64_t bytesOf(uint64_t count) { return isPacked<T> ? count / 2 : count * sizeof(T); }
template <class T> constexpr uint64_t countOf(uint64_t bytes) { return isPacked<T> ? bytes * 2 : bytes / sizeof(T); }

} // namespace sim

constexpr int32_t g_coreType = AscendC::SIM_CORE_TYPE;
#define ASCEND_IS_AIC constexpr(g_coreType == AscendC::AIC)
#define ASCEND_IS_AIV constexpr(g_coreType == AscendC::AIV)
