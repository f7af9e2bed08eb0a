// Gives `kernel<<<blocks, 0, stream>>>(...)` a meaning for the host compiler. Arguments are converted to the
// kernel's parameter types, as in any call, and only then widened to slots. The second launch argument is a pointer
// in older releases, and a size in newer ones.
#include <stddef.h>
#include <stdint.h>

#define __global__
#define __aicore__
#define __cube__
#define __mix__(cubes, vectors)
#define __schedmode__(mode)
#define __gm__
typedef uint8_t* GM_ADDR;

#define STAND_IN_TEXT(name) #name
#define STAND_IN_LAUNCH(kernel, ...) standIn::prepare(kernel, STAND_IN_TEXT(kernel), __VA_ARGS__)

extern "C" int standInLaunch(const char*, const char*, const char*, bool, uint32_t, void*, const uint64_t*, size_t);

namespace standIn {

inline uint64_t slot(GM_ADDR value) { return reinterpret_cast<uint64_t>(value); }
inline uint64_t slot(uint32_t value) { return value; }
inline uint64_t slot(uint64_t value) { return value; }
inline uint64_t slot(float value) { return __builtin_bit_cast(uint32_t, value); }

template <typename... Parameters>
static auto prepare(void (*)(Parameters...), const char* name, uint32_t blocks, STAND_IN_SECOND, void* stream)
{
    return [=](Parameters... arguments) {
        const uint64_t slots[] = {slot(arguments)...};
        standInLaunch(name, STAND_IN_PROGRAM, STAND_IN_ARCHITECTURE, STAND_IN_MAY_DEADLOCK, blocks, stream, slots,
                      sizeof...(arguments));
    };
}

}  // namespace standIn
