// What kernels take from this header of CANN is in kernel_operator.h here.
#include "kernel_operator.h"
