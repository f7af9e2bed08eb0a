// Part of the driver. GM is mapped read-only, so a store through a plain pointer traps. It is then stepped through
// twice on a private copy, the second time over inverted bytes, which shows just what it writes.
#pragma once

namespace sim {

#ifdef __x86_64__
static struct PointerStore {
    static constexpr size_t widest = 64;
    static constexpr greg_t stepFlag = 0x100;
    uint8_t *at, old[widest], stored[widest];
    size_t bytes;
    off_t pageInFile;
    gregset_t before, after;
    bool isSecond;

    bool map(int protection, int sharing) const {
        void* const page = reinterpret_cast<void*>(uint64_t(at) / 4096 * 4096);
        const size_t length = uint64_t(at) % 4096 + bytes;
        return ::mmap(page, length, protection, sharing | MAP_FIXED, 0, pageInFile) == page;
    }
} pointerStore;

// Runs on the core's own stack, so that it may wait for the simulator.
static void onStep(int, siginfo_t*, void* context) {
    greg_t* const registers = static_cast<ucontext_t*>(context)->uc_mcontext.gregs;
    auto& store = pointerStore;
    if (!store.at) __builtin_abort();
    if ((store.isSecond = !store.isSecond)) {
        __builtin_memcpy(store.after, registers, sizeof store.after);
        __builtin_memcpy(registers, store.before, sizeof store.before);
        for (size_t byte = 0; byte < store.bytes; ++byte) store.stored[byte] = store.at[byte], store.at[byte] = ~store.old[byte];
        return;
    }
    __builtin_memcpy(registers, store.after, sizeof store.after);
    registers[REG_EFL] &= ~store.stepFlag;
    size_t written = 1;
    for (size_t byte = 0; byte < store.bytes; ++byte) {
        if (store.stored[byte] != store.old[byte] || store.at[byte] != uint8_t(~store.old[byte])) written = byte + 1;
    }
    store.map(PROT_READ, MAP_SHARED);
    const Site nowhere = {"<a store through a pointer>", 0};
    const int64_t address = int64_t(store.at), bytes = element<uint8_t> << 8;
    store.at = nullptr;
    for (size_t byte = 0; byte < written; ++byte) writeScalar({bytes, address + int64_t(byte)}, store.stored[byte], nowhere);
    // The pointer may read the value back at once.
    readScalar({bytes, address}, Reading::Peek, nowhere);
}

// `bytesLeft` counts to the end of the allocation.
static bool stepStore(uint64_t address, uint64_t inFile, uint64_t bytesLeft, void* context) {
    auto& store = pointerStore;
    store.at = reinterpret_cast<uint8_t*>(address);
    store.bytes = bytesLeft < store.widest ? bytesLeft : store.widest;
    store.pageInFile = inFile - address % 4096;
    if (!store.map(PROT_READ | PROT_WRITE, MAP_PRIVATE)) return false;
    __builtin_memcpy(store.old, store.at, store.bytes);
    greg_t* const registers = static_cast<ucontext_t*>(context)->uc_mcontext.gregs;
    registers[REG_EFL] |= store.stepFlag;
    __builtin_memcpy(store.before, registers, sizeof store.before);
    struct sigaction action {};
    action.sa_sigaction = onStep;
    action.sa_flags = SA_SIGINFO;
    return ::sigaction(SIGTRAP, &action, nullptr) == 0;
}
#else
static bool stepStore(uint64_t, uint64_t, uint64_t, void*) { return false; }
#endif

} // namespace sim
