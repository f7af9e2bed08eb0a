// The kernel process's main loop. Each core is a coroutine, with a copy of the global variables, that runs only when
// the simulator asks for its next chunk of records. Standard output is a socket to the simulator, and standard input the
// file that holds GM. Without arguments, the program describes the entry and exits.
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/time.h>
#include <ucontext.h>
#include <unistd.h>

#include "chip.h"
#include "types.h"
#include "record.h"
#include "entry.h"
#include "division.h"
#include "library.h"
#include "access.h"
#include "pointer_store.h"

// The linker defines both ends of each section that exists. These are in the order of KernelMetaType.
#define SIM_SECTIONS(end)                                                                                             \
    SIM_SECTION(end##cube), SIM_SECTION(end##vector), SIM_SECTION(end##mix_1_0), SIM_SECTION(end##mix_0_1),           \
        SIM_SECTION(end##mix_1_1), SIM_SECTION(end##mix_1_2)
#define SIM_SECTION(symbol) symbol[]
extern "C" {
__attribute__((weak)) extern char SIM_SECTIONS(__start_sim_), SIM_SECTIONS(__stop_sim_);
// Every global variable lies between these.
extern char __data_start[], _end[];
}
#undef SIM_SECTION
#define SIM_SECTION(symbol) symbol

namespace sim {

constexpr size_t chunkWords = 8192, longestRecord = 256, stackBytes = 1 << 20, mostFiles = 4096;
enum Status : uint32_t { Paused, Finished, Signalled, OutOfMemory, UsedDivisionByZero };

struct Chunk {
    Status status;
    uint32_t signal;
    // `address` is the one that a signal was about.
    uint64_t address, length, words[chunkWords];
};
constexpr size_t headBytes = offsetof(Chunk, words);

// One with no offset in the file reads as zeros.
struct Allocation {
    uint64_t address, bytes, offset;
};
constexpr uint64_t unbacked = ~0ull;

struct Coroutine {
    ucontext_t context;
    // Its global variables follow.
    char* stack;
};

// What all cores share, and so is not among the global variables.
static struct Driver {
    struct {
        uint64_t allocations, blocks, coresPerBlock, silenceMicros, slots[mostParameters];
    } launch;
    struct {
        uint64_t core, answer;
    } request;
    Chunk chunk, twinsChunk;
    // In order of address.
    Allocation* allocations;
    const char* gm;
    Coroutine *cores, *running;
    char* firstGlobals;
    ucontext_t scheduler;
    const char* files[mostFiles];
    uint64_t knownFiles, lastFile;
    // `twin` leads to the other half of the process, once a division by zero has split it.
    int channel, twin;
    bool isTwin;
}* driver;

static bool receive(int from, void* into, size_t bytes) {
    for (ssize_t got; bytes > 0; bytes -= got, into = static_cast<char*>(into) + got) {
        if ((got = ::read(from, into, bytes)) <= 0) return false;
    }
    return true;
}

static bool send(int to, const void* from, size_t bytes) {
    for (ssize_t sent; bytes > 0; bytes -= sent, from = static_cast<const char*>(from) + sent) {
        if ((sent = ::send(to, from, bytes, MSG_NOSIGNAL)) <= 0) return false;
    }
    return true;
}

static void receiveOrEnd(void* into, size_t bytes) {
    if (!receive(driver->channel, into, bytes)) ::_exit(0);
}

// Cuts the chunk short before the first record that the twin does not have too.
static void compareWithTwin() {
    Chunk &own = driver->chunk, &other = driver->twinsChunk;
    const bool answered = receive(driver->twin, &other, headBytes) && other.length <= chunkWords &&
                          receive(driver->twin, other.words, 8 * other.length);
    uint64_t alike = 0;
    for (uint64_t words; answered && alike < own.length; alike += words) {
        words = 1 + uint8_t(own.words[alike] >> 8);
        if (alike + words > other.length || __builtin_memcmp(own.words + alike, other.words + alike, 8 * words)) break;
    }
    if (answered && alike == own.length && alike == other.length && own.status == other.status) return;
    own.status = UsedDivisionByZero;
    own.length = alike;
}

static void sendChunk() {
    if (driver->twin) compareWithTwin();
    if (!send(driver->channel, &driver->chunk, headBytes + 8 * driver->chunk.length)) ::_exit(0);
}

static void endWith(Status status) {
    driver->chunk.status = status;
    sendChunk();
    ::_exit(0);
}

static void* mapOrEnd(size_t bytes, int protection, int flags, int file) {
    void* memory = ::mmap(nullptr, bytes ? bytes : 1, protection, flags, file, 0);
    if (memory == MAP_FAILED && !driver) ::_exit(1);
    if (memory == MAP_FAILED) endWith(OutOfMemory);
    return memory;
}

template <class T> static T* mapZeros(size_t count) {
    const int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;
    return static_cast<T*>(mapOrEnd(count * sizeof(T), PROT_READ | PROT_WRITE, flags, -1));
}

uint64_t catchUp() {
    ::swapcontext(&driver->running->context, &driver->scheduler);
    return driver->request.answer;
}

static void append(Op op, uint64_t file, uint64_t line, const int64_t* words, uint64_t count) {
    Chunk& chunk = driver->chunk;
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
    uint64_t& last = driver->lastFile;
    if (driver->files[last] == name) return last;
    for (last = 0; last < driver->knownFiles; ++last) {
        if (driver->files[last] == name) return last;
    }
    driver->files[driver->knownFiles++] = name;
    int64_t words[longestRecord - 1];
    append(Op::FileName, last, 0, words, pack(name, words));
    return last;
}

void put(Op op, Site at, const int64_t* words, int count) {
    if (beforeRecord) beforeRecord();
    if (driver->chunk.length + 2 * longestRecord > chunkWords) catchUp();
    append(op, fileNumber(at.file), at.line, words, count);
}

void notModelled(const char* what, Site at) {
    int64_t words[longestRecord - 1];
    put(Op::NotModelled, at, words, pack(what, words));
}

static const Allocation* holder(uint64_t address, size_t bytes) {
    uint64_t low = 0, high = driver->launch.allocations;
    while (low < high) {
        const uint64_t middle = (low + high) / 2;
        if (driver->allocations[middle].address <= address) low = middle + 1;
        else high = middle;
    }
    if (low == 0) return nullptr;
    const Allocation& below = driver->allocations[low - 1];
    return bytes <= below.bytes && address - below.address <= below.bytes - bytes ? &below : nullptr;
}

// A read outside GM gives 0 here, and a fault once its record is decoded.
void readGlobal(uint64_t address, void* value, size_t bytes) {
    const Allocation* found = holder(address, bytes);
    if (!found || found->offset == unbacked) return;
    __builtin_memcpy(value, driver->gm + found->offset + (address - found->address), bytes);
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

constexpr int undeclared = -1;
static int defaultType = undeclared, typeForKey = undeclared;

bool declare(KernelMetaType type, const char* function) {
    if (__builtin_strcmp(function, simEntryName()) == 0) defaultType = type;
    return true;
}

bool declareForKey(KernelMetaType type, bool isChosen) {
    if (isChosen) typeForKey = type;
    return true;
}

static int describe() {
    const Entry entry = simEntry();
    const char* const starts[] = {SIM_SECTIONS(__start_sim_)};
    const char* const stops[] = {SIM_SECTIONS(__stop_sim_)};
    for (int type = 0; type <= KERNEL_TYPE_MIX_AIC_1_2; ++type) {
        if (starts[type] <= entry.code && entry.code < stops[type]) defaultType = type;
    }
    ::printf("\n%d", typeForKey == undeclared ? defaultType : typeForKey);
    for (const ParameterType* each = entry.parameters; each < entry.parameters + entry.count; ++each) {
        ::printf(" %c%zu", each->letter, each->bytes);
    }
    return ::printf("\n") < 0;
}

static void runCore() {
    simEntry().call(driver->launch.slots);
    if (beforeRecord) beforeRecord();
    driver->chunk.status = Finished;
}

// The timer counts CPU time, so it also ends a spinning kernel whose simulator has died.
static void restartTimer() {
    itimerval silence{};
    silence.it_value.tv_sec = driver->launch.silenceMicros / 1000000;
    silence.it_value.tv_usec = driver->launch.silenceMicros % 1000000;
    ::setitimer(ITIMER_PROF, &silence, nullptr);
}

// The twin serves this process as this one serves the simulator, and ends when it does.
static bool split() {
    int ends[2];
    if (::socketpair(AF_UNIX, SOCK_STREAM, 0, ends) != 0) return false;
    const pid_t child = ::fork();
    driver->isTwin = child == 0;
    ::close(ends[driver->isTwin ? 0 : 1]);
    if (!driver->isTwin) {
        driver->twin = child > 0 ? ends[0] : 0;
        return child > 0;
    }
    ::close(driver->channel);
    driver->channel = ends[1];
    ::dup2(::dup2(::open("/dev/null", O_WRONLY), 1), 2);
    restartTimer();
    return true;
}

// Sends the records so far, so that the report can say how far the core came.
static void onSignal(int number, siginfo_t* info, void* context) {
    if (number == SIGSEGV && info->si_code == SEGV_MAPERR && mapForPointer(uint64_t(info->si_addr))) return;
    const uint64_t address = uint64_t(info->si_addr);
    const Allocation* stored = number == SIGSEGV && info->si_code == SEGV_ACCERR ? holder(address, 1) : nullptr;
    if (stored && stored->offset != unbacked) {
        const uint64_t into = address - stored->address;
        if (stepStore(address, stored->offset + into, stored->bytes - into, context)) return;
    }
    const bool divided = number == SIGFPE && (driver->twin || driver->isTwin || split());
    if (divided && skipDivision(context, driver->isTwin ? -1 : 0)) return;
    driver->chunk.signal = number;
    driver->chunk.address = address;
    endWith(Signalled);
}

static void catchSignals() {
    stack_t stack{};
    stack.ss_sp = mapZeros<char>(stackBytes);
    stack.ss_size = stackBytes;
    ::sigaltstack(&stack, nullptr);
    struct sigaction action {};
    action.sa_sigaction = onSignal;
    action.sa_flags = SA_ONSTACK | SA_SIGINFO;
    const int numbers[] = {SIGSEGV, SIGBUS, SIGILL, SIGTRAP, SIGFPE, SIGABRT, SIGPROF};
    for (int number : numbers) ::sigaction(number, &action, nullptr);
}

static size_t globalBytes() { return _end - __data_start; }

static void prepare() {
    uint64_t fileBytes = 0;
    for (const Allocation* each = driver->allocations; each < driver->allocations + driver->launch.allocations; ++each) {
        if (each->offset != unbacked && each->offset + each->bytes > fileBytes) fileBytes = each->offset + each->bytes;
    }
    blockCount = driver->launch.blocks;
    subBlockCount = driver->launch.coresPerBlock;
    driver->gm = static_cast<const char*>(mapOrEnd(fileBytes, PROT_READ, MAP_SHARED, 0));
    driver->cores = mapZeros<Coroutine>(blockCount * subBlockCount);
    driver->firstGlobals = mapZeros<char>(globalBytes());
    __builtin_memcpy(driver->firstGlobals, __data_start, globalBytes());
}

static void switchTo(Coroutine* core) {
    Coroutine* const last = driver->running;
    if (core == last) return;
    if (last) __builtin_memcpy(last->stack + stackBytes, __data_start, globalBytes());
    __builtin_memcpy(__data_start, core->stack ? core->stack + stackBytes : driver->firstGlobals, globalBytes());
    driver->running = core;
    if (core->stack) return;
    blockIndex = core - driver->cores;
    blockNumber = blockIndex / subBlockCount;
    subBlockIndex = blockIndex % subBlockCount;
    core->stack = mapZeros<char>(stackBytes + globalBytes());
    ::mprotect(core->stack, 1 << 16, PROT_NONE);
    ::getcontext(&core->context);
    core->context.uc_stack.ss_sp = core->stack;
    core->context.uc_stack.ss_size = stackBytes;
    core->context.uc_link = &driver->scheduler;
    ::makecontext(&core->context, runCore, 0);
}

// Where <stdio.h> is included, a `printf` with no arguments is the C library's.
static void capturePrintf() {
#ifdef __GLIBC__
    cookie_io_functions_t functions{};
    functions.write = [](void*, const char* text, size_t length) { return print(text, length, here()), ssize_t(length); };
    stdout = ::fopencookie(nullptr, "w", functions);
    ::setvbuf(stdout, nullptr, _IONBF, 0);
#endif
}

static void serve() {
    driver = mapZeros<Driver>(1);
    driver->channel = ::dup(1);
    ::dup2(2, 1);
    catchSignals();
    capturePrintf();
    receiveOrEnd(&driver->launch, sizeof driver->launch);
    driver->allocations = mapZeros<Allocation>(driver->launch.allocations);
    receiveOrEnd(driver->allocations, driver->launch.allocations * sizeof(Allocation));

    for (;;) {
        receiveOrEnd(&driver->request, sizeof driver->request);
        if (driver->twin) send(driver->twin, &driver->request, sizeof driver->request);
        driver->chunk.status = Paused;
        driver->chunk.length = 0;
        // Only now, so that a failure has a request to answer.
        if (!driver->cores) prepare();
        switchTo(driver->cores + driver->request.core);
        restartTimer();
        ::swapcontext(&driver->scheduler, &driver->running->context);
        if (driver->chunk.status == Finished) {
            ::munmap(driver->running->stack, stackBytes + globalBytes());
            driver->running = nullptr;
        }
        sendChunk();
    }
}

} // namespace sim

int main(int argumentCount, char**) {
    if (argumentCount == 1) return sim::describe();
    sim::serve();
}
