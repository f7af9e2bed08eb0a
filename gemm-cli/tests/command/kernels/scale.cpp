// Each block multiplies its `tiling.count` elements by a factor, and the file has its host code too.
#include "acl/acl.h"
#include "kernel_operator.h"
#include "tiling.h"

namespace ops {
using namespace AscendC;

template <class T> __global__ __aicore__ void scale(GM_ADDR x, GM_ADDR y, Tiling tiling, T factor)
{
    GlobalTensor<T> from, to;
    from.SetGlobalBuffer(reinterpret_cast<__gm__ T*>(x) + GetBlockIdx() * tiling.count);
    to.SetGlobalBuffer(reinterpret_cast<__gm__ T*>(y) + GetBlockIdx() * tiling.count);
    LocalTensor<T> local(TPosition::VECCALC, 0, tiling.count);
    DataCopy(local, from, tiling.count);
    SetFlag<HardEvent::MTE2_V>(0);
    WaitFlag<HardEvent::MTE2_V>(0);
    Muls(local, local, factor, tiling.count);
    Adds(local, local, T(tiling.offset), tiling.count);
#if WAITS
    SetFlag<HardEvent::V_MTE3>(0);
    WaitFlag<HardEvent::V_MTE3>(0);
#endif
    DataCopy(to, local, tiling.count);
    PipeBarrier<PIPE_ALL>();
}
} // namespace ops

int main()
{
    aclrtStream stream = nullptr;
    aclrtCreateStream(&stream);
    ops::scale<float><<<2, nullptr, stream>>>(nullptr, nullptr, {8, 1}, 2.0f);
}
