// Shorthand for the Ascend 950's kernels. A is at the start of the input and of L1, and B at B_AT of both.
#include "prelude.h"

constexpr uint32_t B_AT = 16384, A_SCALES = 32768, B_SCALES = 49152;
constexpr FixpipeConfig TO_UB{CO2Layout::ROW_MAJOR, true};

constexpr int up(int size, int unit) { return (size + unit - 1) / unit * unit; }
template <class T> constexpr int bytes(int count) { return count * int(SizeOfBits<T>::value) / 8; }

// Each case is a function of these.
struct Case {
    GM_ADDR in;
    GM_ADDR out;
    uint32_t bug;
};

// Dense rows to zN, in a tile of `height` rows.
inline void toL1(const Case& c, uint32_t at, int rows, int rowBytes, int height) {
    DataCopy(l1<int8_t>(at), gm<int8_t>(c.in + at), Nd2NzParams(1, rows, rowBytes, 0, rowBytes, height, 1, 0));
}

// Those of a whole tile whose lines run along k.
template <class T = half> LoadData2DParamsV2 plain(int lines, int k) {
    return {0, 0, up(lines, 16) / 16, up(bytes<T>(k), 32) / 32, up(lines, 16) / 16, up(lines, 16) / 16, false, 0};
}

// A of m x k and B of n x k, into L1.
template <class T = half> void fetch(const Case& c, int m, int n, int k) {
    toL1(c, 0, m, bytes<T>(k), up(m, 16));
    toL1(c, B_AT, n, bytes<T>(k), up(n, 16));
    drain();
}

template <class A = half, class B = A> void operands(const Case& c, int m, int n, int k) {
    fetch<A>(c, m, n, k);
    LoadData(l0a<A>(), l1<A>(), plain<A>(m, k));
    LoadData(l0b<B>(), l1<B>(B_AT), plain<B>(n, k));
    drain();
}

// Leaves their product in L0C.
inline void sums(const Case& c, int m, int n, int k) {
    operands(c, m, n, k);
    Mmad(l0c(), l0a(), l0b(), shape(m, n, k));
    drain();
}

inline FixpipeParamsArch3510<> rows(int m, int n) { return {n, m, up(m, 16), n}; }

template <class T = float> void store(const Case& c, int m, int n) {
    drain();
    Fixpipe(gm<T>(c.out), l0c<T>(), rows(m, n));
}

// Scales of [lines, pairs, 2], into L1.
inline void fetchScales(const Case& c, uint32_t at, int lines, int pairs) {
    DataCopy(l1(at), gm<half>(c.in + at), Dn2NzParams(1, pairs, lines, 0, pairs, pairs, 1, 0));
    drain();
}

inline LoadData2DMxParams allScales(int lines, int k) { return {0, 0, up(lines, 16) / 16, k / 64, k / 64, k / 64}; }

// From L1, with their scales from the input.
template <class A, class B = A> void loadScaled(const Case& c, int m, int n, int k) {
    fetchScales(c, A_SCALES, m, k / 64);
    fetchScales(c, B_SCALES, n, k / 64);
    LoadData(l0a<A>(), l1<A>(), l1<fp8_e8m0_t>(A_SCALES), plain<A>(m, k), allScales(m, k));
    LoadData(l0b<B>(), l1<B>(B_AT), l1<fp8_e8m0_t>(B_SCALES), plain<B>(n, k), allScales(n, k));
    drain();
}

// Each vector core stores the start of its UB, one after the other.
inline void dump(const Case& c, int count) {
    drain();
    DataCopy(gm<uint8_t>(c.out + GetSubBlockIdx() * count), ub<uint8_t>(), count);
}

// The cube core lets both vector cores go on, once its Fixpipes have ended.
inline void handOver() {
    if ASCEND_IS_AIC {
        CrossCoreSetFlag<2, PIPE_FIX>(0);
    } else {
        CrossCoreWaitFlag(0);
    }
}

// A kernel with one of each kind of case, which its last argument picks from a list.
#define ON_CUBE(function) [](const Case& c) { if (g_coreType == AIC) function(c); }
#define ON_VECTOR(function) [](const Case& c) { if (g_coreType == AIV && GetSubBlockIdx() == 0) function(c); }
#define CASES(...)                                                                                                    \
    extern "C" __global__ __aicore__ void entry(GM_ADDR in, GM_ADDR out, uint32_t bug, uint64_t number) {             \
        KERNEL_TASK_TYPE_DEFAULT(KERNEL_TYPE_MIX_AIC_1_2);                                                            \
        void (*const cases[])(const Case&) = {__VA_ARGS__};                                                           \
        cases[number - 1]({in, out, bug});                                                                            \
        drain();                                                                                                      \
    }
