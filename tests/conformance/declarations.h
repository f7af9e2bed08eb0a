// What all kernels start with. CATLASS's headers mention the extra Ascend C names only in templates that these tests
// never instantiate. None is defined, so a use of one fails to link.
#pragma once

#include "kernel_operator.h"

#define CATLASS_ARCH __NPU_ARCH__

namespace AscendC {
template <class T = void, bool = true> void And(...);
template <class T = void, bool = true> void Or(...);
template <class T = void, bool = true> void ShiftLeft(...);
} // namespace AscendC

template <class T> AscendC::GlobalTensor<T> global(GM_ADDR address) {
    AscendC::GlobalTensor<T> tensor;
    tensor.SetGlobalBuffer(reinterpret_cast<T*>(address));
    return tensor;
}
