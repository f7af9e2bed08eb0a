// What the parts of Ascend C that are a library, and no instructions, have to tell the simulator.
#pragma once

namespace sim {

// The crate's `instructions::library` lists both in the same order.
enum class Notice { Mention, Misuse, Pool, Buffers, Print, Assertion, PadValue, Clock, Forget };
enum class Misuse {
    NoPipe, NoBuffers, AllInUse, NeverQueued, Empty, Full, Foreign, FreedTwice, NoEvent, TooManyBuffers, StillQueued,
    DirtyWorkspace, PoolOverflow,
};
// Why a report shows a further line.
enum class Mention { Allocated, Queued, Taken, Freed };

inline void mention(Mention why, Site at) { record(Op::Library, at, {int64_t(Notice::Mention), int64_t(why)}); }

inline void print(const char* text, size_t length, Site at) {
    for (size_t piece; length > 0; text += piece, length -= piece) {
        int64_t words[130] = {int64_t(Notice::Print)};
        piece = length < 1024 ? length : 1024;
        __builtin_memcpy(words + 1, text, piece);
        put(Op::Library, at, words, 2 + piece / 8);
    }
}

// The simulator ends the launch at this record.
[[noreturn]] inline void misuse(Misuse what, int64_t first, int64_t second, Site at) {
    record(Op::Library, at, {int64_t(Notice::Misuse), int64_t(what), first, second});
    for (;;) catchUp();
}

} // namespace sim
