// printf, DumpTensor and assertions. Their text goes to the simulator in records, so that it keeps its place.
#pragma once

namespace sim {

// One argument of printf, in each form that a conversion may ask for.
struct Printable {
    long long whole = 0;
    double real = 0;
    const char* text = nullptr;
    int bytes = 8;

    Printable() {}
    Printable(const char* value) : whole(reinterpret_cast<long long>(value)), text(value) {}
    Printable(char* value) : Printable(static_cast<const char*>(value)) {}
    template <class T> Printable(T* value) : whole(reinterpret_cast<long long>(value)) {}
    template <class T> Printable(Field<T> value) : Printable(T(value)) {}
    template <class T> Printable(Member<T> value) : Printable(T(value)) {}
    template <class T> Printable(T value) : whole((long long)value), real((double)value), bytes(sizeof(T) < 4 ? 4 : sizeof(T)) {}
};

// The argument's own type decides its width, as on the device, so length modifiers are skipped.
template <int count> void print(const char* format, const Printable (&arguments)[count], Site at) {
    for (int next = 0; *format;) {
        const size_t plain = __builtin_strcspn(format, "%");
        print(format, plain, at);
        if (!*(format += plain)) break;
        const size_t flags = 1 + __builtin_strspn(format + 1, "-+ #.0123456789");
        const char* end = format + flags + __builtin_strspn(format + flags, "hljztL");
        const char conversion = *end;
        char spec[32], text[512];
        if (!conversion || flags > 24 || next + 1 >= count || !__builtin_strchr("diuxXopcsfFeEgG", conversion)) {
            print(format, conversion == '%' ? 1 : end - format + !!conversion, at);
            format = end + !!conversion;
            continue;
        }
        const Printable& value = arguments[next++];
        const bool whole = __builtin_strchr("diuxXo", conversion), isSigned = conversion == 'd' || conversion == 'i';
        __builtin_snprintf(spec, sizeof spec, "%.*s%s%c", int(flags), format, whole ? "ll" : "", conversion);
        if (whole) __builtin_snprintf(text, sizeof text, spec, isSigned || value.bytes == 8 ? value.whole : (long long)uint32_t(value.whole));
        else if (conversion == 'c') __builtin_snprintf(text, sizeof text, spec, int(value.whole));
        else if (conversion == 'p') __builtin_snprintf(text, sizeof text, "0x%llx", value.whole);
        else if (conversion == 's') __builtin_snprintf(text, sizeof text, spec, value.text ? value.text : "(not a string)");
        else __builtin_snprintf(text, sizeof text, spec, value.real);
        print(text, __builtin_strlen(text), at);
        format = end + 1;
    }
}

template <class... Arguments> void printAt(Site at, const char* format = "", const Arguments&... arguments) {
    print(format, {Printable(arguments)..., Printable()}, at);
}

// Marks the start of the assertion's own message with 0, and its end with 1.
template <class... Arguments> [[noreturn]] void fail(Site at, const char* what, const Arguments&... message) {
    record(Op::Library, at, {int64_t(Notice::Assertion), 0});
    printAt(at, sizeof...(message) ? "%s: " : "%s", what);
    printAt(at, message...);
    record(Op::Library, at, {int64_t(Notice::Assertion), 1});
    for (;;) catchUp();
}

// The device waits for every pipe first. An element that holds no defined value prints as `?`.
template <class Tensor> void dump(const Tensor& tensor, uint32_t desc, uint32_t count, uint32_t perLine, Site at) {
    using T = typename Tensor::PrimType;
    constexpr const char* memories[] = {"GM", "UB", "L1", "L0A", "L0B", "L0C", "BT", "FB"};
    const char* memory = memories[int(AscendC::GetPhyType(AscendC::TPosition(tensor.simOperand.tag)))];
    AscendC::PipeBarrier<PIPE_ALL>(at);
    printAt(at, "DumpTensor: desc=%u, position=%s, addr=0x%x, size=%u\n", desc, memory, tensor.simOperand.address, count);
    for (uint32_t index = 0; index < count; ++index) {
        const uint64_t bits = readScalar(tensor[index].simOperand, Reading::Peek, at);
        const char* number = AscendC::Std::is_floating_point_v<T> ? "%g" : AscendC::IsSameType<T, uint64_t>::value ? "%u" : "%d";
        printAt(at, bits == undefinedBits ? "?" : number, bitCast<T>(bits));
        printAt(at, index + 1 == count || (index + 1) % (perLine ? perLine : count) == 0 ? "\n" : " ");
    }
    catchUp();
}

} // namespace sim

namespace AscendC {

// Waits, so that the text is not lost if the scalar code crashes next.
template <class... Arguments> inline void printf(const char* format, const Arguments&... arguments) {
    sim::printAt(sim::here(), format, arguments...);
    sim::catchUp();
}
template <class... Arguments> inline void PRINTF(const char* format, const Arguments&... arguments) {
    AscendC::printf<Arguments...>(format, arguments...);
}

template <class Tensor> inline void DumpTensor(const Tensor& tensor, uint32_t desc, uint32_t dumpSize, SIM_HERE) {
    sim::dump(tensor, desc, dumpSize, 0, at);
}
template <class Tensor>
inline void DumpTensor(const Tensor& tensor, uint32_t desc, uint32_t dumpSize, const ShapeInfo& shape, SIM_HERE) {
    sim::dump(tensor, desc, dumpSize, shape.shapeDim ? shape.shape[shape.shapeDim - 1] : 0, at);
}
template <class Tensor>
inline void DumpAccChkPoint(const Tensor& tensor, uint32_t index, uint32_t countOff, uint32_t dumpSize, SIM_HERE) {
    sim::dump(tensor[countOff], index, dumpSize, 0, at);
}

template <class = void> [[noreturn]] inline void Trap(SIM_HERE) { sim::fail(at, "the kernel called Trap"); }

} // namespace AscendC

using AscendC::printf, AscendC::PRINTF;

#define ascendc_assert(condition, ...) ((condition) ? void() : ::sim::fail(::sim::here(), "`" #condition "` is false", ##__VA_ARGS__))
#define assert ascendc_assert
// These check only in Huawei's CPU mode.
#define ASSERT(...)
#define ASCENDC_ASSERT(...)
#define ASCENDC_DEBUG_ASSERT(...)
#define KERNEL_LOG(...)
