/* Runs the project of linear.toml as a C user would, on two devices, and then misuses it. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "acl/acl.h"
#include "linear_op.h"

enum { M = 37, N = 70, K = 50, LDC = N + 3 };

#define REQUIRE(condition)                                                                     \
    if (!(condition)) {                                                                        \
        fprintf(stderr, "line %d: %s\n%s\n", __LINE__, #condition, linear_op_last_error());    \
        exit(1);                                                                               \
    }

/* After the change, a launch must fail with this status and these words. */
#define REFUSED(change, status, words)                                                         \
    {                                                                                          \
        linear_op_args bad = args;                                                             \
        uint32_t blocks = 0;                                                                   \
        char* space = workspace;                                                               \
        size_t capacity = bytes;                                                               \
        change;                                                                                \
        REQUIRE(linear_op_launch(&bad, blocks, space, capacity, stream) == LINEAR_OP_##status) \
        REQUIRE(strstr(linear_op_last_error(), words) != NULL)                                 \
    }

int standInCalls(const char* function, uint64_t* count);
int standInLastLaunch(uint64_t* words, size_t* length);

static uint64_t log_lines(void)
{
    uint64_t count = 0;
    standInCalls("aclrtGetLastError", &count);
    return count;
}

static uint64_t last_blocks(void)
{
    uint64_t words[2];
    size_t length = 2;
    standInLastLaunch(words, &length);
    return words[1];
}

static float x[M][K], weight[N][K], bias[N], y[M][LDC];

static void* upload(const void* data, size_t bytes)
{
    void* device = NULL;
    REQUIRE(aclrtMalloc(&device, bytes, ACL_MEM_MALLOC_HUGE_FIRST) == ACL_SUCCESS)
    REQUIRE(aclrtMemcpy(device, bytes, data, bytes, ACL_MEMCPY_HOST_TO_DEVICE) == ACL_SUCCESS)
    return device;
}

static float expected(int row, int column)
{
    float sum = 0;
    for (int depth = 0; depth < K; ++depth) {
        sum += x[row][depth] * weight[column][depth];
    }
    sum = 0.5f * sum + bias[column];
    return sum > 0 ? sum : 0;
}

static void run_on(int32_t device)
{
    aclrtStream stream;
    REQUIRE(aclrtSetDevice(device) == ACL_SUCCESS && aclrtCreateStream(&stream) == ACL_SUCCESS)
    for (int index = 0; index < M * LDC; ++index) {
        y[index / LDC][index % LDC] = -1;
    }
    linear_op_args args = {.m = M, .n = N, .k = K, .c_ld = LDC, .alpha_value = 0.5f};
    size_t bytes = 0;
    uint32_t used = 0;
    REQUIRE(linear_op_workspace_size(&args, 0, &bytes, &used) == LINEAR_OP_OK && used == 4)
    /* An Ascend 950 hands its sums to the vector cores on the chip. */
    REQUIRE((bytes == 0) == (strstr(aclrtGetSocName(), "950") != NULL))

    void* workspace = NULL;
    REQUIRE(bytes == 0 || aclrtMalloc(&workspace, bytes, ACL_MEM_MALLOC_HUGE_FIRST) == ACL_SUCCESS)
    args.a_data = upload(x, sizeof(x));
    args.b_data = upload(weight, sizeof(weight));
    args.bias_data = upload(bias, sizeof(bias));
    args.c_data = upload(y, sizeof(y));
    REQUIRE(linear_op_launch(&args, 0, workspace, bytes, stream) == LINEAR_OP_OK && last_blocks() == 4)

    /* Six vector cores go with three cube cores, where the release has such limits. */
    const uint64_t logged = log_lines();
    REQUIRE(aclrtSetStreamResLimit(stream, ACL_RT_DEV_RES_VECTOR_CORE, 6) == ACL_SUCCESS)
    REQUIRE(linear_op_launch(&args, 0, workspace, bytes, stream) == LINEAR_OP_OK && log_lines() == logged)
    printf("%d blocks; ", (int)last_blocks());
    REQUIRE(aclrtSynchronizeStreamWithTimeout(stream, -1) == ACL_SUCCESS)
    REQUIRE(aclrtMemcpy(y, sizeof(y), args.c_data, sizeof(y), ACL_MEMCPY_DEVICE_TO_HOST) == ACL_SUCCESS)
    for (int index = 0; index < M * LDC; ++index) {
        const int row = index / LDC, column = index % LDC;
        REQUIRE(y[row][column] == (column < N ? expected(row, column) : -1))
    }

    REFUSED(bad.c_data = (void*)args.a_data, OVERLAP, "is written, but overlaps")
    REFUSED(bad.bias_data = (float*)args.c_data + (M - 1) * LDC + N - 1, OVERLAP, "c is written, but overlaps bias")
    if (bytes > 0) {
        REFUSED(bad.b_data = space + 64, OVERLAP, "the workspace is written, but overlaps b")
        REFUSED((blocks = 4, capacity -= 1), WORKSPACE_TOO_SMALL, "but this launch needs")
        REFUSED(space += 32, INVALID_ARGUMENT, "aligned to 64 bytes")
    }
    REFUSED(bad.a_data = (const char*)args.a_data + 2, INVALID_ARGUMENT, "aligned to 4 bytes")
    REFUSED(bad.bias_data = NULL, INVALID_ARGUMENT, "bias is at 0")
    REFUSED(bad.b_ld = K - 1, INVALID_ARGUMENT, "the leading dimension of the column-major 50x70 `b` is 49")
    REFUSED(bad.m = (uint64_t)-1, INVALID_ARGUMENT, "the limit is 2147483647")
    REFUSED((bad.m = INT32_MAX, bad.a_ld = UINT32_MAX), INVALID_ARGUMENT, "too large to address")
    REFUSED(blocks = 23, INVALID_ARGUMENT, "would hang on 23 blocks")
    REQUIRE(linear_op_launch(NULL, 0, workspace, bytes, stream) == LINEAR_OP_INVALID_ARGUMENT)
    REQUIRE(linear_op_launch(&args, 0, workspace, bytes, &args) == LINEAR_OP_DEVICE_ERROR)
    REQUIRE(strstr(linear_op_last_error(), "107000. not a stream") != NULL)

    const linear_op_args empty = {.n = N, .k = K};
    REQUIRE(linear_op_launch(&empty, 0, NULL, 0, stream) == LINEAR_OP_OK)
    printf("npu:%d: %d results are right\n", device, M * N);
}

int main(void)
{
    for (int depth = 0; depth < K; ++depth) {
        for (int row = 0; row < M; ++row) {
            x[row][depth] = (float)((row * 7 + depth * depth) % 5 - 2);
        }
        for (int column = 0; column < N; ++column) {
            weight[column][depth] = (float)((column * depth + column) % 7 - 3);
            bias[column] = (float)(column % 9);
        }
    }
    REQUIRE(aclInit(NULL) == ACL_SUCCESS)
    run_on(0);
    run_on(1);
    return 0;
}
