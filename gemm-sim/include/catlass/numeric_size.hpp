// CATLASS takes int4b_t to have 8 bits unless `__CCE__` is defined, as bisheng defines it. It cannot be defined
// throughout, because CATLASS then uses syntax that only bisheng has.
#pragma once

#include "catlass/catlass.hpp"

#pragma push_macro("__CCE__")
#undef __CCE__
#define __CCE__ 1
#include_next "catlass/numeric_size.hpp"
#pragma pop_macro("__CCE__")
