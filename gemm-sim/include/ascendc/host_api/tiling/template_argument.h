// On the device these tell the build which instances of a templated entry to make. Here the entry's name does.
#pragma once

#define ASCENDC_TPL_ARGS_DECL(...)
#define ASCENDC_TPL_SEL(...)
