// Shorthand for the tests' kernels. Addresses are in bytes.
#include "kernel_operator.h"
using namespace AscendC;

template <class T = half> LocalTensor<T> l1(uint32_t at = 0) { return {TPosition::A1, at, 0}; }
template <class T = half> LocalTensor<T> l0a(uint32_t at = 0) { return {TPosition::A2, at, 0}; }
template <class T = half> LocalTensor<T> l0b(uint32_t at = 0) { return {TPosition::B2, at, 0}; }
template <class T = float> LocalTensor<T> l0c(uint32_t at = 0) { return {TPosition::CO1, at, 0}; }
template <class T = float> LocalTensor<T> bt(uint32_t at = 0) { return {TPosition::C2, at, 0}; }
template <class T = float> LocalTensor<T> ub(uint32_t at = 0) { return {TPosition::VECCALC, at, 0}; }

template <class T = float> GlobalTensor<T> gm(GM_ADDR address) {
    GlobalTensor<T> tensor;
    tensor.SetGlobalBuffer(reinterpret_cast<__gm__ T*>(address));
    return tensor;
}

template <HardEvent event> void pass(int id = 0) {
    SetFlag<event>(id);
    WaitFlag<event>(id);
}

inline void drain() { PipeBarrier<PIPE_ALL>(); }

// Fills L0A and L0B with ones, so that each result of an Mmad is its k.
inline void ones() {
    InitConstValue(l0a(), {1, 128, 0, half(1)});
    InitConstValue(l0b(), {1, 128, 0, half(1)});
    drain();
}

inline MmadParams shape(int m, int n, int k, bool fromZero = true, int unitFlag = 0) {
    return MmadParams(m, n, k, unitFlag, false, fromZero);
}

inline FixpipeParamsV220 tile(int m, int n, int unitFlag = 0) {
    FixpipeParamsV220 params(n, m, (m + 15) / 16 * 16, n, false);
    params.unitFlag = unitFlag;
    return params;
}

// Multiplies what is in L0 and stores the m x n result, with everything in sequence.
template <class T = half, class C = float> void product(GM_ADDR out, MmadParams params) {
    drain();
    Mmad(l0c<C>(), l0a<T>(), l0b<T>(), params);
    drain();
    Fixpipe(gm<C>(out), l0c<C>(), tile(params.m, params.n));
}

template <class U, class T> LocalTensor<U> as(const LocalTensor<T>& tensor) {
    return tensor.template ReinterpretCast<U>();
}
