// How the driver, which is compiled apart, learns of the entry and calls it.
#pragma once

// With `-D TILING_KEY_VAR=n`, a kernel is built for one of its tiling keys, as CANN builds it.
#define KERNEL_TASK_TYPE(key, type)                                                                                   \
    static_cast<void>(::sim::declaredForKey<type, TILING_KEY_VAR == (key)>)

namespace sim {

constexpr size_t mostParameters = 256;

bool declareForKey(KernelMetaType type, bool isChosen);
template <KernelMetaType type, bool isChosen> inline const bool declaredForKey = declareForKey(type, isChosen);

struct ParameterType {
    // The crate's `Parameter` reads these.
    char letter;
    size_t bytes;
};

struct Entry {
    const void* code;
    const ParameterType* parameters;
    size_t count;
    void (*call)(const uint64_t* slots);
};

template <class T> constexpr char letterOf = __is_class(T) || __is_union(T) ? 's' : 'i';
template <class T> constexpr char letterOf<T*> = 'p';
template <class T> constexpr char letterOf<T&> = '&';
template <> inline constexpr char letterOf<half> = 'f';
template <> inline constexpr char letterOf<float> = 'f';
template <> inline constexpr char letterOf<double> = 'f';
template <> inline constexpr char letterOf<bfloat16_t> = 'b';

// A slot holds a value in its low bytes, or the address of a struct.
template <class T> struct Argument {
    static_assert(letterOf<T> != '&', "a kernel's entry cannot take a reference");
    static_assert(letterOf<T> == 's' || sizeof(T) <= 8, "a parameter of the entry is wider than 64 bits");
    alignas(T) char bytes[sizeof(T) < 8 ? 8 : sizeof(T)] = {};

    explicit Argument(uint64_t slot) {
        if (letterOf<T> == 's') readGlobal(slot, bytes, sizeof(T));
        else __builtin_memcpy(bytes, &slot, sizeof slot);
    }
    operator T&() { return *reinterpret_cast<T*>(bytes); }
};

template <auto kernel, class... Parameters> Entry entryOf(void (*)(Parameters...)) {
    static_assert(sizeof...(Parameters) <= mostParameters, "the entry has too many parameters");
    // Braces evaluate their arguments in order; parentheses need not.
    struct InOrder {
        InOrder(int, Argument<Parameters>... arguments) { kernel(static_cast<Parameters&>(arguments)...); }
    };
    static constexpr ParameterType types[] = {{letterOf<Parameters>, sizeof(Parameters)}..., {}};
    const auto call = [](const uint64_t* slots) { InOrder{0, Argument<Parameters>(*slots++)...}; };
    return {reinterpret_cast<const void*>(kernel), types, sizeof...(Parameters), call};
}

} // namespace sim

// Both are defined after the kernel's text.
extern "C" ::sim::Entry simEntry();
extern "C" const char* simEntryName();
