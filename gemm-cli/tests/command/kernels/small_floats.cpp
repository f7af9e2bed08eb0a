// Converts 64 values from FP4 to FP8, which only Ascend 950 can, and copies them too.
#include "kernel_operator.h"
using namespace AscendC;

template <class T> LocalTensor<T> ub(uint32_t at) { return {TPosition::VECCALC, at, 64}; }

__global__ __aicore__ void widen(GM_ADDR x, GM_ADDR y, GM_ADDR copy)
{
    GlobalTensor<uint8_t> from, to, same;
    from.SetGlobalBuffer(x);
    to.SetGlobalBuffer(y);
    same.SetGlobalBuffer(copy);
    DataCopy(ub<uint8_t>(0), from, 32);
    PipeBarrier<PIPE_ALL>();
    Cast(ub<bfloat16_t>(256), ub<fp4x2_e2m1_t>(0), RoundMode::CAST_NONE, 64);
    Cast(ub<float>(512), ub<bfloat16_t>(256), RoundMode::CAST_NONE, 64);
    Cast(ub<fp8_e4m3fn_t>(768), ub<float>(512), RoundMode::CAST_RINT, 64);
    PipeBarrier<PIPE_ALL>();
    DataCopy(to, ub<uint8_t>(768), 64);
    DataCopy(same, ub<uint8_t>(0), 32);
    PipeBarrier<PIPE_ALL>();
}
