// How a call becomes a record: a head word (opcode, length, file, line), then one 64-bit word for each argument.
#pragma once

namespace sim {

// The crate's `OPCODES` lists these in the same order.
enum class Op : uint8_t {
    FileName, NotModelled, SetFlag, WaitFlag, Barrier, CrossSet, CrossWait, Configure, CubeRegister,
    Library, Mail, ScalarRead, ScalarWrite, Invalidate, CopyCount, CopyBlocks, CopyPad, Nd2Nz, Fill,
    Load2d, LoadTranspose, LoadSparse, Load3d, Mmad, Fixpipe, Vector, Dn2Nz, LoadTile,
};

enum class Register { Atomic, Hf32, Hf32Rounding, MmadOrder, Overflow, SyncAddress, ControlBit, ResetControl };

// As a default argument, `here()` is the line of the call.
struct Site {
    const char* file;
    uint32_t line;
};
constexpr Site here(const char* file = __builtin_FILE(), uint32_t line = __builtin_LINE()) { return {file, line}; }
#define SIM_HERE ::sim::Site at = ::sim::here()

// A narrow field that keeps the whole value assigned to it, so that the simulator can report what would wrap.
template <class T> struct Field {
    int64_t value;

    constexpr Field(int64_t assigned = 0) : value(assigned) {}
    template <class U> constexpr Field(Field<U> other) : value(other.value) {}
    // For classes that stand for a number, such as std::integral_constant.
    template <class U, class = char[__is_empty(U) ? 1 : -1], class = decltype(U::value)>
    constexpr Field(U) : value(U::value) {}
    constexpr operator T() const { return static_cast<T>(value); }
    constexpr Field& operator+=(int64_t other) { return *this = value + other; }
    constexpr Field& operator-=(int64_t other) { return *this = value - other; }
    constexpr Field& operator*=(int64_t other) { return *this = value * other; }
    constexpr Field& operator/=(int64_t other) { return *this = static_cast<T>(value) / other; }
    constexpr Field& operator<<=(int shift) { return *this = value << shift; }
    constexpr Field& operator>>=(int shift) { return *this = static_cast<T>(value) >> shift; }
    constexpr Field& operator++() { return *this += 1; }
    constexpr Field& operator--() { return *this -= 1; }
    constexpr T operator++(int) { return ++value - 1; }
    constexpr T operator--(int) { return --value + 1; }
};

// A field of a struct. No integer converts to it, so `condition ? params.field : integer` has one meaning.
template <class T> struct Member : Field<T> {
    constexpr Member() {}
    constexpr explicit Member(Field<T> assigned) : Field<T>(assigned) {}
    constexpr Member& operator=(Field<T> assigned) { return this->value = assigned.value, *this; }
};
using U8 = Field<uint8_t>;
using U16 = Field<uint16_t>;
using U32 = Field<uint32_t>;
using I32 = Field<int32_t>;
using U64 = Field<uint64_t>;

// Defined by the driver.
void put(Op op, Site at, const int64_t* words, int count);
void notModelled(const char* what, Site at);
// Stops this core until the simulator has executed every record so far, and returns its answer to the last one.
uint64_t catchUp();
void readGlobal(uint64_t address, void* value, size_t bytes);
// If set, the driver calls this before each record and when the core ends.
__aicore__ inline void (*beforeRecord)();
__aicore__ inline int64_t blockNumber, blockIndex, subBlockIndex, subBlockCount, blockCount;

template <int count> inline void record(Op op, Site at, const int64_t (&words)[count]) { put(op, at, words, count); }

inline void configure(Register which, int64_t value, Site at) { record(Op::Configure, at, {int64_t(which), value}); }

// The crate's `Element` lists these in the same order.
template <class T> constexpr int64_t element = 255;
template <> inline constexpr int64_t element<int8_t> = 0;
template <> inline constexpr int64_t element<uint8_t> = 1;
template <> inline constexpr int64_t element<int16_t> = 2;
template <> inline constexpr int64_t element<uint16_t> = 3;
template <> inline constexpr int64_t element<half> = 4;
template <> inline constexpr int64_t element<bfloat16_t> = 5;
template <> inline constexpr int64_t element<int32_t> = 6;
template <> inline constexpr int64_t element<uint32_t> = 7;
template <> inline constexpr int64_t element<float> = 8;
template <> inline constexpr int64_t element<int64_t> = 9;
template <> inline constexpr int64_t element<uint64_t> = 10;
template <> inline constexpr int64_t element<AscendC::int4b_t> = 11;
#if SIM_950
template <> inline constexpr int64_t element<fp8_e4m3fn_t> = 12;
template <> inline constexpr int64_t element<AscendC::mx_fp8_e4m3_t> = 12;
template <> inline constexpr int64_t element<fp8_e5m2_t> = 13;
template <> inline constexpr int64_t element<AscendC::mx_fp8_e5m2_t> = 13;
template <> inline constexpr int64_t element<hifloat8_t> = 14;
template <> inline constexpr int64_t element<fp4x2_e2m1_t> = 15;
template <> inline constexpr int64_t element<fp4x2_e1m2_t> = 16;
template <> inline constexpr int64_t element<fp8_e8m0_t> = 17;
#endif

// A tensor in a record: a tag (position, element type, L2 bypass) and a byte address.
struct Operand {
    int64_t tag, address;
};
#define SIM_WORDS(operand) (operand).tag, (operand).address

} // namespace sim
