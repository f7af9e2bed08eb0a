// DumpTensor for plain pointers. The host cannot tell a pointer's memory by its type, so each has a name of its own.
#pragma once
#include "kernel_operator.h"

template <class T> inline void asc_dump_gm(__gm__ T* data, uint32_t desc, uint32_t count, SIM_HERE) {
    AscendC::GlobalTensor<T> tensor;
    tensor.SetGlobalBuffer(data);
    AscendC::DumpTensor(tensor, desc, count, at);
}

#define SIM_DUMP(name, position)                                                                                      \
    template <class T> inline void name(T* data, uint32_t desc, uint32_t count, SIM_HERE) {                           \
        const AscendC::LocalTensor<T> tensor(AscendC::TPosition::position, uint64_t(data), count);                    \
        AscendC::DumpTensor(tensor, desc, count, at);                                                                 \
    }
SIM_DUMP(asc_dump_ubuf, VECCALC)
SIM_DUMP(asc_dump_l1buf, A1)
SIM_DUMP(asc_dump_cbuf, CO1)
#undef SIM_DUMP
