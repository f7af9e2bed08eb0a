
constexpr {{ op }}_status INVALID = {{ upper }}_INVALID_ARGUMENT;
constexpr uint64_t MAX_SIZE = INT32_MAX;
constexpr uint64_t SHARED = UINT64_MAX;

thread_local char lastError[1024];

// Thrown as the status, which StatusOf returns: no exception leaves this file.
[[noreturn]] __attribute__((format(printf, 2, 3))) void Refuse({{ op }}_status status, const char* format, ...)
{
    va_list values;
    va_start(values, format);
    vsnprintf(lastError, sizeof(lastError), format, values);
    va_end(values);
    throw status;
}

template <typename Body>
{{ op }}_status StatusOf(Body body)
{
    try {
        body();
        return {{ upper }}_OK;
    } catch ({{ op }}_status status) {
        return status;
    } catch (const std::bad_alloc&) {
        snprintf(lastError, sizeof(lastError), "the host is out of memory");
        return {{ upper }}_DEVICE_ERROR;
    }
}

// An unsigned number whose arithmetic refuses to wrap.
struct Number {
    uint64_t value;
    Number(uint64_t initial = 0) : value(initial) {}
};

inline void RefuseIf(bool overflows)
{
    if (overflows) {
        Refuse(INVALID, "the sizes are too large to address");
    }
}

inline Number operator+(Number x, Number y) { RefuseIf(__builtin_add_overflow(x.value, y.value, &x.value)); return x; }
inline Number operator*(Number x, Number y) { RefuseIf(__builtin_mul_overflow(x.value, y.value, &x.value)); return x; }
inline Number operator/(Number x, Number y) { RefuseIf(y.value == 0); return x.value / y.value; }
inline Number DivideUp(Number x, Number y) { return (x + (y.value - 1)) / y; }
inline Number RoundUpTo(Number x, Number unit) { return DivideUp(x, unit) * unit; }
inline Number MinOf(Number x, Number y) { return std::min(x.value, y.value); }
[[maybe_unused]] inline Number MaxOf(Number x, Number y) { return std::max(x.value, y.value); }
[[maybe_unused]] inline Number operator%(Number x, Number y) { RefuseIf(y.value == 0); return x.value % y.value; }

inline uint64_t Address(const void* pointer) { return reinterpret_cast<uintptr_t>(pointer); }

[[maybe_unused]] inline uint64_t Bits(float value)
{
    uint32_t bits;
    memcpy(&bits, &value, sizeof(bits));
    return bits;
}

uint64_t Limited(const char* name, uint64_t size)
{
    if (size > MAX_SIZE) {
        Refuse(INVALID, "%s is %" PRIu64 "; the limit is %" PRIu64, name, size, MAX_SIZE);
    }
    return size;
}

enum Access { READ, WRITTEN };
enum class Layout { RowMajor, ColumnMajor, FractalNz, FractalNzTransposed };

struct Argument {
    const char* name;
    uint64_t elementBytes;
    Layout layout;
    Access access;
};

// The bytes from the first to the last that one tensor addresses.
struct Span {
    const char* name;
    uint64_t start, bytes, alignment;
    Access access;
};

// Kept between calls, so that a warm launch does not allocate.
thread_local std::vector<Span> spans;

struct Place {
    uint64_t ld, stride;
};

// Checks count matrices, notes their span, and fills in the distances that are given as 0. A vector is one row.
Place CheckPlace(Argument argument, const void* data, uint64_t rows, uint64_t columns, uint64_t ld, uint64_t count = 1,
                 uint64_t stride = 0)
{
    const Layout layout = argument.layout;
    const bool transposed = layout == Layout::ColumnMajor || layout == Layout::FractalNzTransposed;
    const bool fractal = layout == Layout::FractalNz || layout == Layout::FractalNzTransposed;
    const uint64_t outer = transposed ? columns : rows, inner = transposed ? rows : columns;
    const uint64_t least = fractal ? RoundUpTo(outer, 16).value : inner;
    ld = ld == 0 ? least : ld;
    if (ld < least || ld > UINT32_MAX) {
        Refuse(INVALID, "the leading dimension of the %" PRIu64 "x%" PRIu64 " %s is %" PRIu64 "; it must be from %" PRIu64
               " to %u", rows, columns, argument.name, ld, least, UINT32_MAX);
    }
    const Number whole = (fractal ? RoundUpTo(inner, 32 / argument.elementBytes) : Number(outer)) * ld;
    const uint64_t one = outer == 0 || inner == 0 ? 0 : whole.value - (fractal ? 0 : ld - inner);
    stride = count <= 1 || stride == SHARED ? 0 : stride == 0 ? whole.value : stride;
    const Number last = Number(count == 0 ? 0 : count - 1) * stride;
    const bool interleaved = stride >= inner && (last + inner).value <= ld;
    if (argument.access == WRITTEN && count > 1 && stride < one && !interleaved) {
        Refuse({{ upper }}_OVERLAP, "the matrices of the output %s overlap: they are %" PRIu64
               " elements apart, and each spans %" PRIu64, argument.name, stride, one);
    }
    const Number bytes = count == 0 || one == 0 ? 0 : (last + one) * argument.elementBytes;
    spans.push_back({argument.name, Address(data), bytes.value, argument.elementBytes, argument.access});
    return {ld, stride};
}

// Refuses a pointer that is null or misaligned, and written bytes that another tensor reaches too.
void CheckMemory()
{
    std::sort(spans.begin(), spans.end(), [](const Span& x, const Span& y) { return x.start < y.start; });
    // What reaches furthest so far: of all spans, and of the written ones.
    struct { uint64_t end; const char* name; } any = {0, ""}, written = {0, ""};
    for (const Span& span : spans) {
        if (span.bytes == 0) {
            continue;
        }
        if (span.start == 0 || span.start % span.alignment != 0) {
            Refuse(INVALID, "%s is at %#" PRIx64 "; it must not be NULL, and must be aligned to %" PRIu64 " bytes",
                   span.name, span.start, span.alignment);
        }
        const bool writes = span.access == WRITTEN;
        if (span.start < (writes ? any : written).end) {
            Refuse({{ upper }}_OVERLAP, "%s is written, but overlaps %s in memory", writes ? span.name : written.name,
                   writes ? any.name : span.name);
        }
        const uint64_t end = (Number(span.start) + span.bytes).value;
        if (end > any.end) {
            any = {end, span.name};
        }
        if (writes && end > written.end) {
            written = {end, span.name};
        }
    }
}
