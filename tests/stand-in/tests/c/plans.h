// Plays ACL and each kernel's launcher, to print what a generated C interface would launch.
#include <cstdio>
#include <vector>

#include "acl/acl.h"

aclError aclrtGetDevice(int32_t* device) { return *device = 0; }
aclError aclGetDeviceCapability(uint32_t, aclDeviceInfo, int64_t* cores) { return *cores = 20, 0; }
aclError aclrtGetHardwareSyncAddr(void** address) { return *address = reinterpret_cast<void*>(7), 0; }
aclError aclrtGetLastError(aclrtLastErrLevel) { return 0; }
const char* aclGetRecentErrMsg() { return nullptr; }
const char* socName;
const char* aclrtGetSocName() { return socName; }

#define LAUNCHER(name, count)                                                          \
    extern "C" void name##_kernel_launch(uint32_t blocks, void*, const uint64_t* slots) \
    {                                                                                  \
        printf(" %u", blocks);                                                         \
        for (int index = 0; index < count; ++index) {                                  \
            printf(" %" PRIu64, slots[index]);                                         \
        }                                                                              \
    }

#define PLAN(name, blocks, workspace)                                                        \
    if (size_t bytes = 0; name##_op_workspace_size(&args, blocks, &bytes, nullptr) != 0) {   \
        printf("refused\n");                                                                 \
    } else {                                                                                 \
        printf("%zu", bytes);                                                                \
        const int status = name##_op_launch(&args, blocks, (void*)workspace, bytes, nullptr); \
        printf("%s\n", status == 0 ? "" : name##_op_last_error());                           \
    }
