// How a kernel learns which architecture it is being built for, and for which kind of core.
#pragma once

#if defined(__DAV_C310_CUBE__) || defined(__DAV_C310_VEC__)
#define __CCE_AICORE__ 310
#define __NPU_ARCH__ 3510
#define __DAV_C310__ 1
#define SIM_950 1
#else
#define __CCE_AICORE__ 220
#define __NPU_ARCH__ 2201
#define SIM_950 0
#endif

#if defined(__DAV_C220_CUBE__) || defined(__DAV_C310_CUBE__)
#define __DAV_CUBE__ 1
#define SIM_CORE_TYPE AIC
#else
#define __DAV_VEC__ 1
#define SIM_CORE_TYPE AIV
#endif
