// Stands in for the host's header, which <cassert> includes too. That one would make a failed `assert` an abort, with no
// line and no message. Like it, this has no include guard.
#undef assert
#ifdef NDEBUG
#define assert(...) static_cast<void>(0)
#else
#define assert ascendc_assert
#endif
