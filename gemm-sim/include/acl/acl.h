// For files that hold host code beside their kernels. Functions that call ACL are left out before the file is compiled;
// these names let the rest, and the host headers that it includes, through.
#pragma once

#include <stddef.h>
#include <stdint.h>

typedef int aclError;
typedef uint16_t aclFloat16;
typedef void* aclrtContext;
typedef void* aclrtStream;

constexpr aclError ACL_SUCCESS = 0, ACL_ERROR_NONE = 0;

float aclFloat16ToFloat(aclFloat16 value);
aclFloat16 aclFloatToFloat16(float value);
