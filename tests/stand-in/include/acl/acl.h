/* The part of ACL that the stand-in offers to C programs. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef int aclError;
typedef void* aclrtStream;

enum { ACL_SUCCESS = 0 };
typedef enum { ACL_MEM_MALLOC_HUGE_FIRST = 0 } aclrtMemMallocPolicy;
typedef enum { ACL_MEMCPY_HOST_TO_DEVICE = 1, ACL_MEMCPY_DEVICE_TO_HOST = 2 } aclrtMemcpyKind;
typedef enum { ACL_DEVICE_INFO_AI_CORE_NUM = 0 } aclDeviceInfo;
typedef enum { ACL_RT_THREAD_LEVEL = 0 } aclrtLastErrLevel;
typedef enum { ACL_RT_DEV_RES_CUBE_CORE = 0, ACL_RT_DEV_RES_VECTOR_CORE } aclrtDevResLimitType;

aclError aclInit(const char* config);
aclError aclFinalize(void);
aclError aclrtSetDevice(int32_t device);
aclError aclrtGetDevice(int32_t* device);
aclError aclrtResetDevice(int32_t device);
aclError aclGetDeviceCapability(uint32_t device, aclDeviceInfo what, int64_t* value);
aclError aclrtGetLastError(aclrtLastErrLevel level);
const char* aclGetRecentErrMsg(void);
const char* aclrtGetSocName(void);
aclError aclrtGetHardwareSyncAddr(void** address); /* from 8.5 on */
aclError aclrtCreateStream(aclrtStream* stream);
aclError aclrtSetStreamResLimit(aclrtStream stream, aclrtDevResLimitType resource, uint32_t limit);
aclError aclrtGetStreamResLimit(aclrtStream stream, aclrtDevResLimitType resource, uint32_t* limit); /* from 8.5 on */
aclError aclrtDestroyStream(aclrtStream stream);
aclError aclrtSynchronizeStreamWithTimeout(aclrtStream stream, int32_t milliseconds);
aclError aclrtMalloc(void** address, size_t bytes, aclrtMemMallocPolicy policy);
aclError aclrtFree(void* address);
aclError aclrtMemcpy(void* target, size_t capacity, const void* source, size_t bytes, aclrtMemcpyKind kind);

#ifdef __cplusplus
}
#endif
