// How a kernel learns that it is being built for Atlas A2, and for which kind of core.
#pragma once

#define __CCE_AICORE__ 220
#define __NPU_ARCH__ 2201

#ifdef __DAV_C220_CUBE__
#define __DAV_CUBE__ 1
#define SIM_CORE_TYPE AIC
#else
#define __DAV_VEC__ 1
#define SIM_CORE_TYPE AIV
#endif
