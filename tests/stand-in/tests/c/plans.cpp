// Plays ACL and each kernel's launcher, to print what generated C interfaces would launch.
// A line of input has an op, a chip, the blocks, the stream's two core limits, and then fields with values up to a ";".
#include "plans.h"

#include <cinttypes>
#include <cstdio>
#include <cstring>

#include "acl/acl.h"

static char soc[64];
static uint32_t limits[2];

aclError aclrtGetDevice(int32_t* device) { return *device = 0; }
aclError aclGetDeviceCapability(uint32_t, aclDeviceInfo, int64_t* cores) { return *cores = 20, 0; }
aclError aclrtGetHardwareSyncAddr(void** address) { return *address = reinterpret_cast<void*>(7), 0; }
aclError aclrtGetStreamResLimit(aclrtStream, aclrtDevResLimitType of, uint32_t* limit) { return *limit = limits[of], 0; }
aclError aclrtGetLastError(aclrtLastErrLevel) { return 0; }
const char* aclGetRecentErrMsg() { return nullptr; }
const char* aclrtGetSocName() { return soc; }

void PrintLaunch(int kernel, uint32_t blocks, const uint64_t* slots, int count)
{
    printf(" %d %u", kernel, blocks);
    for (int index = 0; index < count; ++index) {
        printf(" %" PRIu64, slots[index]);
    }
}

static uint64_t Read()
{
    uint64_t number = 0;
    return scanf("%" SCNu64, &number) == 1 ? number : (__builtin_trap(), 0);
}

// A float is given by its bits, and a list by its length in words and then those.
static void ReadFields(const Project& project, char* args)
{
    static uint64_t lists[3][64];
    size_t listed = 0;
    for (char name[128]; scanf("%127s", name) == 1 && strcmp(name, ";") != 0;) {
        const Field* field = project.fields;
        while (strcmp(field->name, name) != 0) {
            ++field;
        }
        uint64_t value = Read();
        if (strstr(name, "_tensors") != nullptr) {
            for (uint64_t word = 0; word < value; ++word) {
                lists[listed][word] = Read();
            }
            value = reinterpret_cast<uintptr_t>(lists[listed++]);
        }
        memcpy(args + field->offset, &value, strstr(name, "_value") != nullptr ? 4 : 8);
    }
}

int main()
{
    uint32_t blocks = 0;
    for (char op[128]; scanf("%127s %63s %u %u %u", op, soc, &blocks, limits, limits + 1) == 5; printf("\n")) {
        const Project* const* found = PROJECTS;
        while (strcmp((*found)->name, op) != 0) {
            ++found;
        }
        const Project& project = **found;
        uint64_t args[64] = {};
        ReadFields(project, reinterpret_cast<char*>(args));
        size_t bytes = 0;
        if (project.workspaceSize(args, blocks, &bytes) != 0) {
            printf("refused");
            continue;
        }
        printf("%zu", bytes);
        if (project.launch(args, blocks, reinterpret_cast<void*>(uint64_t{1} << 60), bytes) != 0) {
            printf(" %s", project.lastError());
        }
        if (project.cycles != nullptr) {
            printf(" in %.4f", project.cycles(args, blocks));
        }
    }
}
