// RMSNorm and dynamic quantisation as a launch of their own, for the benchmark to weigh a fused kernel against.
// Each vector core takes one bf16 row and keeps it in UB. k is a multiple of 64, up to 8192.
#include "kernel_operator.h"

using namespace AscendC;

template <typename T>
__aicore__ inline GlobalTensor<T> Global(GM_ADDR address, uint64_t offset)
{
    GlobalTensor<T> tensor;
    tensor.SetGlobalBuffer(reinterpret_cast<__gm__ T*>(address) + offset);
    return tensor;
}

template <HardEvent EVENT>
__aicore__ inline void HandOver()
{
    SetFlag<EVENT>(0);
    WaitFlag<EVENT>(0);
}

extern "C" __global__ __aicore__ void norm_quantise(GM_ADDR x, GM_ADDR gamma, GM_ADDR codes, GM_ADDR scales, uint32_t k)
{
    KERNEL_TASK_TYPE_DEFAULT(KERNEL_TYPE_AIV_ONLY);
    constexpr uint32_t ROW = 8192;
    TPipe pipe;
    TBuf<TPosition::VECCALC> memory;
    pipe.InitBuffer(memory, 4 * ROW * 4 + 512);
    const LocalTensor<float> values = memory.Get<float>(), weights = values[ROW], work = values[2 * ROW];
    const LocalTensor<float> lanes = values[4 * ROW], total = lanes[64];
    const LocalTensor<bfloat16_t> given = values[3 * ROW].ReinterpretCast<bfloat16_t>();
    const uint64_t row = GetBlockIdx();
    const BinaryRepeatParams intoLanes(1, 1, 1, 0, 8, 0);

    DataCopy(given, Global<bfloat16_t>(x, row * k), k);
    DataCopy(given[ROW], Global<bfloat16_t>(gamma, 0), k);
    Duplicate(lanes, 0.0f, 64);
    HandOver<HardEvent::MTE2_V>();
    Cast(values, given, RoundMode::CAST_NONE, k);
    Cast(weights, given[ROW], RoundMode::CAST_NONE, k);
    PipeBarrier<PIPE_V>();
    Mul(work, values, values, k);
    Mul(weights, weights, values, k);
    PipeBarrier<PIPE_V>();
    Add(lanes, work, lanes, 64, k / 64, intoLanes);
    Abs(values, weights, k);
    PipeBarrier<PIPE_V>();
    WholeReduceSum(total, lanes, 64, 1, 1, 1, 8);
    PipeBarrier<PIPE_V>();
    Duplicate(lanes, 1e-30f, 64);
    PipeBarrier<PIPE_V>();
    Max(lanes, values, lanes, 64, k / 64, intoLanes);
    Muls(total, total, 1.0f / static_cast<int32_t>(k), 1);
    PipeBarrier<PIPE_V>();
    WholeReduceMax(total[8], lanes, 64, 1, 1, 1, 8, ReduceOrder::ORDER_ONLY_VALUE);
    Adds(total, total, 1e-6f, 1);
    PipeBarrier<PIPE_V>();
    Sqrt(total, total, 1);

    // The norm's factor cancels in the codes, and shows only in the scale.
    HandOver<HardEvent::V_S>();
    const float root = total.GetValue(0), peak = total.GetValue(8);
    total.SetValue(16, peak / 127.0f / root);
    Muls(work, weights, 127.0f / peak, k);
    PipeBarrier<PIPE_V>();
    Cast(values.ReinterpretCast<int16_t>(), work, RoundMode::CAST_RINT, k);
    PipeBarrier<PIPE_V>();
    Cast(work.ReinterpretCast<half>(), values.ReinterpretCast<int16_t>(), RoundMode::CAST_NONE, k);
    PipeBarrier<PIPE_V>();
    Cast(values.ReinterpretCast<int8_t>(), work.ReinterpretCast<half>(), RoundMode::CAST_RINT, k);
    HandOver<HardEvent::S_MTE3>();
    DataCopyPad(Global<float>(scales, row), total[16], DataCopyExtParams(1, 4, 0, 0, 0));
    HandOver<HardEvent::V_MTE3>();
    DataCopy(Global<int8_t>(codes, row * k), values.ReinterpretCast<int8_t>(), k);
    PipeBarrier<PIPE_ALL>();
}
