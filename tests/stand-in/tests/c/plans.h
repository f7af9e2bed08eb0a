// What plans.cpp knows of each generated C interface.
#include <cstddef>
#include <cstdint>

struct Field {
    const char* name;
    size_t offset;
};

struct Project {
    const char* name;
    const Field* fields; // the last has no name
    int (*workspaceSize)(const void* args, uint32_t blocks, size_t* bytes);
    int (*launch)(const void* args, uint32_t blocks, void* workspace, size_t bytes);
    const char* (*lastError)();
    float (*cycles)(const void* args, uint32_t blocks); // null unless it is the auto policy alone
};

extern const Project* const PROJECTS[]; // the last is null

void PrintLaunch(int kernel, uint32_t blocks, const uint64_t* slots, int count);

#define LAUNCHER(entry, kernel, count) \
    extern "C" void entry##_launch(uint32_t blocks, void*, const uint64_t* slots) { PrintLaunch(kernel, blocks, slots, count); }

#define FIELD(op, name) {#name, offsetof(op##_args, name)},

#define CYCLES(op)                                                                                           \
    [](const void* args, uint32_t blocks) {                                                                  \
        using namespace op##_impl;                                                                           \
        const Cores cores = {CurrentDevice().cores, blocks != 0 ? blocks : CurrentDevice().cores, blocks != 0}; \
        return Recall(Search0, Measure(static_cast<const op##_args*>(args)), cores).cycles;                  \
    }

#define PROJECT(op, cycles)                                                                                  \
    const Project op##_project = {#op, op##_fields,                                                          \
        [](const void* args, uint32_t blocks, size_t* bytes) -> int {                                        \
            return op##_workspace_size(static_cast<const op##_args*>(args), blocks, bytes, nullptr);         \
        },                                                                                                   \
        [](const void* args, uint32_t blocks, void* workspace, size_t bytes) -> int {                        \
            return op##_launch(static_cast<const op##_args*>(args), blocks, workspace, bytes, nullptr);      \
        },                                                                                                   \
        op##_last_error, cycles};
