// How the scalar unit reads and writes one element of UB or GM.
#pragma once

namespace sim {

// The crate's `Reading` lists these in the same order.
enum class Reading { Cached, CachedAfterStore, Direct, Peek };

// What a peek gives for an element that holds no defined value.
constexpr uint64_t undefinedBits = 0xa5a5a5a5a5a5a5a5;

// Until a core has stored to GM, it may read GM without waiting for the simulator.
__aicore__ inline bool hasStored;

inline uint64_t readScalar(Operand from, Reading how, Site at) {
    record(Op::ScalarRead, at, {SIM_WORDS(from), int64_t(how)});
    return catchUp();
}

inline void readCached(Operand from, void* value, size_t bytes, Site at) {
    if (beforeRecord) beforeRecord();
    if (hasStored) {
        const uint64_t bits = readScalar(from, Reading::CachedAfterStore, at);
        __builtin_memcpy(value, &bits, bytes < 8 ? bytes : 8);
        return;
    }
    record(Op::ScalarRead, at, {SIM_WORDS(from), int64_t(Reading::Cached)});
    readGlobal(from.address, value, bytes);
}

inline void writeScalar(Operand to, int64_t bits, Site at, bool cached = true) {
    hasStored |= uint8_t(to.tag) == 0;
    record(Op::ScalarWrite, at, {SIM_WORDS(to), bits, cached});
}

inline void invalidate(bool wholeCache, int64_t address, Site at) {
    record(Op::Invalidate, at, {wholeCache, address});
    catchUp();
}

// `tensor(i)` is a reference, so it refers to a copy of the element. If the copy has changed by the next record, the
// kernel has written the element; if not, it has read it.
struct Alias {
    uint64_t bits, known;
    Operand element;
    Site at;
    bool unused;
};
constexpr unsigned mostAliases = 16;
__aicore__ inline Alias aliases[mostAliases];
__aicore__ inline unsigned aliasCount;

inline void settleAliases() {
    beforeRecord = nullptr;
    for (unsigned age = 0; age < mostAliases; ++age) {
        Alias& each = aliases[(aliasCount + age) % mostAliases];
        const Reading how = uint8_t(each.element.tag) == 0 ? Reading::Cached : Reading::Direct;
        if (each.bits != each.known) writeScalar(each.element, each.known = each.bits, each.at);
        else if (each.unused) record(Op::ScalarRead, each.at, {SIM_WORDS(each.element), int64_t(how)});
        each.unused = false;
    }
    beforeRecord = settleAliases;
}

inline void* alias(Operand element, Site at) {
    const uint64_t bits = readScalar(element, Reading::Peek, at);
    beforeRecord = settleAliases;
    return &(aliases[aliasCount++ % mostAliases] = {bits, bits, element, at, true}).bits;
}

} // namespace sim
