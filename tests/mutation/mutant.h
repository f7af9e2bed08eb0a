// Put before a kernel, this takes out the piece of synchronisation that the file SELECTED names, and appends the
// name of each piece that the kernel uses to the file USED. One compiled kernel thus serves for all its mutants.
//
// A piece is an event (its Sets and Waits for one id), a cross-core flag (likewise), or one line's barrier.
#include <stdio.h>
#include <string.h>

#include "kernel_operator.h"

inline bool keeps(const char* name) {
    static char selected[64], used[1 << 14];
    static FILE* log = nullptr;
    if (!log) {
        fgets(selected, sizeof selected, fopen(SELECTED, "r"));
        log = fopen(USED, "a");
    }
    if (!strstr(used, name)) {
        strcat(used, name);
        fputs(name, log);
        fflush(log);
    }
    return strcmp(name, selected) != 0;
}

template <class... Values> bool keeps(const char* format, Values... values) {
    char name[64];
    snprintf(name, sizeof name, format, values...);
    return keeps(name);
}

namespace AscendC {

inline bool keepsEvent(HardEvent event, int id) {
    static const char* const pipes[] = {"S", "V", "M", "MTE1", "MTE2", "MTE3", "FIX"};
    const char* const core = g_coreType == AIC ? "cube" : "vector";
    return keeps("%s event %s_%s %d\n", core, pipes[int(event) / 8], pipes[int(event) % 8], id);
}
// In mode 4 each vector core has flags of its own, which the cube core numbers 16 apart.
inline bool keepsFlag(int mode, int id) {
    return keeps("cross-core flag %d\n", mode == 4 && g_coreType == AIV ? id + 16 * int(GetSubBlockIdx()) : id);
}
template <HardEvent event> void MutantSetFlag(int id, SIM_HERE) {
    if (keepsEvent(event, id)) SetFlag<event>(id, at);
}
template <HardEvent event> void MutantWaitFlag(int id, SIM_HERE) {
    if (keepsEvent(event, id)) WaitFlag<event>(id, at);
}
template <uint8_t mode, pipe_t pipe> void MutantCrossCoreSetFlag(int id, SIM_HERE) {
    if (keepsFlag(mode, id)) CrossCoreSetFlag<mode, pipe>(id, at);
}
template <uint8_t mode = 0, pipe_t pipe = PIPE_S> void MutantCrossCoreWaitFlag(int id, SIM_HERE) {
    if (keepsFlag(mode, id)) CrossCoreWaitFlag<mode, pipe>(id, at);
}
template <pipe_t pipe> void MutantPipeBarrier(SIM_HERE) {
    if (keeps("barrier on line %d\n", at.line)) PipeBarrier<pipe>(at);
}

} // namespace AscendC

#define SetFlag MutantSetFlag
#define WaitFlag MutantWaitFlag
#define CrossCoreSetFlag MutantCrossCoreSetFlag
#define CrossCoreWaitFlag MutantCrossCoreWaitFlag
#define PipeBarrier MutantPipeBarrier
