// The kernel process's main loop, compiled after the kernel's text. Each core is a coroutine that runs only when the
// simulator asks for its next chunk of records. Standard output is a socket to the simulator, and standard input the
// file that holds GM. Without arguments, the program describes the entry and exits.
#include <signal.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <ucontext.h>
#include <unistd.h>

// The linker defines both ends of each section that exists. These are in the order of KernelMetaType.
#define SIM_SECTIONS(end)                                                                                             \
    SIM_SECTION(end##cube), SIM_SECTION(end##vector), SIM_SECTION(end##mix_1_0), SIM_SECTION(end##mix_0_1),           \
        SIM_SECTION(end##mix_1_1), SIM_SECTION(end##mix_1_2)
#define SIM_SECTION(symbol) symbol[]
extern "C" {
__attribute__((weak)) extern char SIM_SECTIONS(__start_sim_), SIM_SECTIONS(__stop_sim_);
}
#undef SIM_SECTION
#define SIM_SECTION(symbol) symbol

namespace sim {

constexpr size_t chunkWords = 8192, longestRecord = 256, stackBytes = 1 << 20, mostParameters = 256, mostFiles = 4096;
enum Status : uint32_t { Paused, Finished, Signalled, OutOfMemory };

static struct {
    uint64_t allocations, blocks, coresPerBlock, silenceMicros, slots[mostParameters];
} launch;
static struct {
    Status status;
    uint32_t signal;
    uint64_t length, words[chunkWords];
} chunk;
static struct {
    uint64_t core, answer;
} request;

// In order of address. One with no offset in the file reads as zeros.
static struct Allocation {
    uint64_t address, bytes, offset;
}* allocations;
constexpr uint64_t unbacked = ~0ull;

struct Coroutine {
    ucontext_t context;
    char* stack;
};
static Coroutine* running;
static ucontext_t scheduler;
static int channel;
static const char* gm;

static void receive(void* into, size_t bytes) {
    for (ssize_t got; bytes > 0; bytes -= got, into = static_cast<char*>(into) + got) {
        if ((got = ::read(channel, into, bytes)) <= 0) ::_exit(0);
    }
}

static void sendChunk() {
    const char* from = reinterpret_cast<const char*>(&chunk);
    for (ssize_t bytes = 16 + 8 * chunk.length, sent; bytes > 0; bytes -= sent, from += sent) {
        if ((sent = ::write(channel, from, bytes)) <= 0) ::_exit(0);
    }
}

static void* mapOrEnd(size_t bytes, int protection, int flags, int file) {
    void* memory = ::mmap(nullptr, bytes ? bytes : 1, protection, flags, file, 0);
    if (memory != MAP_FAILED) return memory;
    chunk.status = OutOfMemory;
    sendChunk();
    ::_exit(0);
}

static void* mapZeros(size_t bytes) {
    return mapOrEnd(bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1);
}

uint64_t catchUp() {
    AscendC::TPipe* const ownPipe = lastPipe;
    ::swapcontext(&running->context, &scheduler);
    lastPipe = ownPipe;
    return request.answer;
}

static void append(Op op, uint64_t file, uint64_t line, const int64_t* words, uint64_t count) {
    uint64_t* into = chunk.words + chunk.length;
    *into = uint64_t(op) | count << 8 | file << 16 | line << 32;
    __builtin_memcpy(into + 1, words, 8 * count);
    chunk.length += 1 + count;
}

// Packs the end of a string into words, and returns their number.
static int pack(const char* text, int64_t (&words)[longestRecord - 1]) {
    const size_t whole = __builtin_strlen(text), kept = whole < sizeof words ? whole : sizeof words - 1;
    words[kept / 8] = 0;
    __builtin_memcpy(words, text + (whole - kept), kept);
    return kept / 8 + 1;
}

// Numbers a file, and sends its name when it is first seen.
static uint64_t fileNumber(const char* name) {
    static const char* names[mostFiles];
    static uint64_t known, last;
    if (names[last] == name) return last;
    for (last = 0; last < known; ++last) {
        if (names[last] == name) return last;
    }
    names[known++] = name;
    int64_t words[longestRecord - 1];
    append(Op::FileName, last, 0, words, pack(name, words));
    return last;
}

void put(Op op, Site at, const int64_t* words, int count) {
    if (chunk.length + 2 * longestRecord > chunkWords) catchUp();
    append(op, fileNumber(at.file), at.line, words, count);
}

void notModelled(const char* what, Site at) {
    int64_t words[longestRecord - 1];
    put(Op::NotModelled, at, words, pack(what, words));
}

static const Allocation* holder(uint64_t address, size_t bytes) {
    uint64_t low = 0, high = launch.allocations;
    while (low < high) {
        const uint64_t middle = (low + high) / 2;
        if (allocations[middle].address <= address) low = middle + 1;
        else high = middle;
    }
    if (low == 0) return nullptr;
    const Allocation& below = allocations[low - 1];
    return bytes <= below.bytes && address - below.address <= below.bytes - bytes ? &below : nullptr;
}

// A read outside GM gives 0 here, and a fault once its record is decoded.
void readGlobal(uint64_t address, void* value, size_t bytes) {
    const Allocation* found = holder(address, bytes);
    if (!found || found->offset == unbacked) return;
    __builtin_memcpy(value, gm + found->offset + (address - found->address), bytes);
}

// Maps an allocation at its own address, read-only, when a plain pointer first reaches it.
static bool mapForPointer(uint64_t address) {
    const Allocation* found = holder(address, 1);
    if (!found) return false;
    void* const wanted = reinterpret_cast<void*>(found->address);
    const bool zeros = found->offset == unbacked;
    const int flags = zeros ? MAP_PRIVATE | MAP_ANONYMOUS : MAP_SHARED;
    return ::mmap(wanted, found->bytes, PROT_READ, flags, zeros ? -1 : 0, zeros ? 0 : found->offset) == wanted;
}

// An entry with a parameter of any other type fails to compile here.
template <class T> struct EntryParameter;
template <class T> struct EntryParameter<T*> { static constexpr char letter = 'p'; };
template <> struct EntryParameter<uint32_t> { static constexpr char letter = 'i'; };
template <> struct EntryParameter<int32_t> { static constexpr char letter = 'i'; };
template <> struct EntryParameter<uint64_t> { static constexpr char letter = 'l'; };
template <> struct EntryParameter<int64_t> { static constexpr char letter = 'l'; };
template <> struct EntryParameter<float> { static constexpr char letter = 'f'; };

static int kernelType = KERNEL_TYPE_MIX_AIC_1_2;

bool declare(KernelMetaType type, const char* function) {
    if (__builtin_strcmp(function, SIM_ENTRY_NAME) == 0) kernelType = type;
    return true;
}

template <class... Parameters> static int describe(void (*entry)(Parameters...)) {
    static_assert(sizeof...(Parameters) <= mostParameters, "the entry has too many parameters");
    const char* const starts[] = {SIM_SECTIONS(__start_sim_)};
    const char* const stops[] = {SIM_SECTIONS(__stop_sim_)};
    const char* const code = reinterpret_cast<const char*>(entry);
    for (int type = 0; type <= KERNEL_TYPE_MIX_AIC_1_2; ++type) {
        if (starts[type] <= code && code < stops[type]) kernelType = type;
    }
    const char line[] = {char('0' + kernelType), EntryParameter<Parameters>::letter..., '\n'};
    return ::write(1, line, sizeof line) != sizeof line;
}

template <class... Parameters> static void call(void (*entry)(Parameters...)) {
    // Braces evaluate their arguments in order; parentheses need not.
    struct InOrder {
        InOrder(void (*entry)(Parameters...), Parameters... arguments) { entry(arguments...); }
    };
    const uint64_t* slot = launch.slots;
    InOrder{entry, bitCast<Parameters>(*slot++)...};
}

static void runCore() {
    call(&SIM_ENTRY);
    chunk.status = Finished;
}

// Sends the records so far, so that the report can say how far the core came.
static void onSignal(int number, siginfo_t* info, void*) {
    if (number == SIGSEGV && info->si_code == SEGV_MAPERR && mapForPointer(uint64_t(info->si_addr))) return;
    chunk.status = Signalled;
    chunk.signal = number;
    sendChunk();
    ::_exit(0);
}

static void catchSignals() {
    stack_t stack{};
    stack.ss_sp = mapZeros(stackBytes);
    stack.ss_size = stackBytes;
    ::sigaltstack(&stack, nullptr);
    struct sigaction action {};
    action.sa_sigaction = onSignal;
    action.sa_flags = SA_ONSTACK | SA_SIGINFO;
    const int numbers[] = {SIGSEGV, SIGBUS, SIGILL, SIGTRAP, SIGFPE, SIGABRT, SIGPROF};
    for (int number : numbers) ::sigaction(number, &action, nullptr);
}

static void serve() {
    channel = ::dup(1);
    ::dup2(2, 1);
    catchSignals();
    receive(&launch, sizeof launch);
    allocations = static_cast<Allocation*>(mapZeros(launch.allocations * sizeof(Allocation)));
    receive(allocations, launch.allocations * sizeof(Allocation));
    uint64_t fileBytes = 0;
    for (const Allocation* each = allocations; each < allocations + launch.allocations; ++each) {
        if (each->offset != unbacked && each->offset + each->bytes > fileBytes) fileBytes = each->offset + each->bytes;
    }
    blockCount = launch.blocks;
    subBlockCount = launch.coresPerBlock;
    Coroutine* cores = nullptr;
    itimerval silence{};
    silence.it_value.tv_sec = launch.silenceMicros / 1000000;
    silence.it_value.tv_usec = launch.silenceMicros % 1000000;

    for (;;) {
        receive(&request, sizeof request);
        // Mapped only now, so that a failure has a request to answer.
        if (!cores) {
            gm = static_cast<const char*>(mapOrEnd(fileBytes, PROT_READ, MAP_SHARED, 0));
            cores = static_cast<Coroutine*>(mapZeros(blockCount * subBlockCount * sizeof(Coroutine)));
        }
        running = cores + request.core;
        blockIndex = request.core;
        subBlockIndex = blockIndex % subBlockCount;
        if (!running->stack) {
            running->stack = static_cast<char*>(mapZeros(stackBytes));
            ::mprotect(running->stack, 1 << 16, PROT_NONE);
            ::getcontext(&running->context);
            running->context.uc_stack.ss_sp = running->stack;
            running->context.uc_stack.ss_size = stackBytes;
            running->context.uc_link = &scheduler;
            ::makecontext(&running->context, runCore, 0);
        }
        chunk.status = Paused;
        chunk.length = 0;
        // The timer counts CPU time, so it also ends a spinning kernel whose simulator has died.
        ::setitimer(ITIMER_PROF, &silence, nullptr);
        ::swapcontext(&scheduler, &running->context);
        if (chunk.status == Finished) ::munmap(running->stack, stackBytes);
        sendChunk();
    }
}

} // namespace sim

int main(int argumentCount, char**) {
    if (argumentCount == 1) return sim::describe(&SIM_ENTRY);
    sim::serve();
}
