// Many kernels include this and use nothing of it. The Matmul library is not modelled.
#include "kernel_operator.h"

namespace matmul {}
