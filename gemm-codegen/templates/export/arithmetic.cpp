
// The auto policy's arithmetic. A search evaluates both sides of a choice, so each of these takes any operands.
template <typename T> T AtLeast(T x, T least) { return x > least ? x : least; }
template <typename T> T AtMost(T x, T most) { return x < most ? x : most; }
template <typename T> T Quotient(T x, T y) { return y == 0 ? 0 : x / y; }
template <typename T> T Remainder(T x, T y) { return y == 0 ? 0 : x % y; }
template <typename T> T QuotientUp(T x, T y) { return Quotient(x, y) + (Remainder(x, y) != 0); }
template <typename T> T SaturatingProduct(T x, T y) { return __builtin_mul_overflow(x, y, &x) ? ~T(0) : x; }
inline uint32_t Truncated(float x) { return x >= 4294967296.0f ? UINT32_MAX : x > 0.0f ? uint32_t(x) : 0; }
inline uint32_t Log2(uint32_t x) { return 31 - uint32_t(__builtin_clz(x | 1)); }
inline uint32_t NextPowerOfTwo(uint32_t x) { return x <= 1 ? 1 : 2u << Log2(x - 1); }
inline uint32_t LowestBit(uint32_t x) { return x & (0 - x); }
