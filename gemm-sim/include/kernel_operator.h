// The simulator's stand-in for Ascend C's header. Names are spelt as in CANN for Atlas A2, but a call only records
// its arguments and its source line; the simulator gives them meaning.
#pragma once

// CANN's header brings these, and kernels rely on that.
#ifdef SIM_STANDARD_HEADERS
#include <cstdint>
#include <limits>
#include <type_traits>
#include <utility>
#endif

#include "sim/chip.h"
#include "sim/types.h"
#include "sim/record.h"
#include "sim/constants.h"
#include "sim/traits.h"
#include "sim/library.h"
#include "sim/access.h"
#include "sim/tensor.h"
#include "sim/sync.h"
#include "sim/pipe.h"
#include "sim/queue.h"
#include "sim/scalar.h"
#include "sim/debug.h"
#include "sim/handover.h"
#include "sim/copy.h"
#include "sim/copy_layouts.h"
#include "sim/cube.h"
#include "sim/mmad.h"
#include "sim/fixpipe.h"
#include "sim/vector.h"
#include "sim/intrinsics.h"
#include "sim/a950.h"
#include "sim/framework.h"
#include "sim/composite.h"
#include "sim/formulas.h"
