
constexpr {{ op }}_status INVALID = {{ upper }}_INVALID_ARGUMENT;
[[maybe_unused]] constexpr {{ op }}_status OVERLAP = {{ upper }}_OVERLAP;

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

// An unsigned number that never wraps. What overflows or is divided by 0 becomes TOO_LARGE, and stays so.
constexpr uint64_t TOO_LARGE = UINT64_MAX;

struct Number {
    uint64_t value;
    constexpr Number(uint64_t initial = 0) : value(initial) {}

    friend Number operator+(Number x, Number y) { return __builtin_add_overflow(x.value, y.value, &x.value) ? TOO_LARGE : x; }
    friend Number operator*(Number x, Number y) { return __builtin_mul_overflow(x.value, y.value, &x.value) ? TOO_LARGE : x; }
    friend Number operator-(Number x, Number y) { return x == TOO_LARGE ? x : x.value - std::min(x.value, y.value); }
    friend Number operator/(Number x, Number y) { return x == TOO_LARGE || y == 0 ? TOO_LARGE : x.value / y.value; }
    friend Number operator%(Number x, Number y) { return x == TOO_LARGE || y == 0 ? TOO_LARGE : x.value % y.value; }
{%- for comparison in ["==", "!=", "<", "<=", ">", ">="] %}
    [[maybe_unused]] friend bool operator{{ comparison }}(Number x, Number y) { return x.value {{ comparison }} y.value; }
{%- endfor %}
};

[[maybe_unused]] inline Number DivideUp(Number x, Number y) { return (x + (y - 1)) / y; }
[[maybe_unused]] inline Number RoundUpTo(Number x, Number unit) { return DivideUp(x, unit) * unit; }
[[maybe_unused]] inline Number MinOf(Number x, Number y) { return std::min(x.value, y.value); }
[[maybe_unused]] inline Number MaxOf(Number x, Number y) { return std::max(x.value, y.value); }
inline unsigned long long Shown(Number x) { return x.value; }

inline uint64_t Address(const void* pointer) { return reinterpret_cast<uintptr_t>(pointer); }

[[maybe_unused]] inline uint64_t Bits(float value)
{
    uint32_t bits;
    memcpy(&bits, &value, sizeof(bits));
    return bits;
}

{%- if design.has_lists() %}
struct Item {
    Number {{ gemm_dsl::internal::LIST_ENTRY.join(", ") }};
};

Item ItemOf(const char* name, const {{ op }}_tensor* tensors, Number index)
{
    if (tensors == nullptr) {
        Refuse(INVALID, "%s_tensors is NULL", name);
    }
    const {{ op }}_tensor& tensor = tensors[index.value];
    return {Address(tensor.data){% for word in gemm_dsl::internal::LIST_ENTRY.iter().skip(1) %}, tensor.{{ word }}{% endfor %}};
}
{%- endif %}

enum Access { READ, WRITTEN };

// The bytes from the first to the last that one tensor addresses.
struct Span {
    const char* name;
    uint64_t start, bytes, alignment;
    Access access;
};

// Kept between calls, so that a warm launch does not allocate.
thread_local std::vector<Span> spans;

void Note(const char* name, Number start, Number bytes, uint64_t alignment, Access access)
{
    if (start + bytes == TOO_LARGE) {
        Refuse(INVALID, "%s is too large to address", name);
    }
    spans.push_back({name, start.value, bytes.value, alignment, access});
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
            Refuse(OVERLAP, "%s is written, but overlaps %s in memory", writes ? span.name : written.name,
                   writes ? any.name : span.name);
        }
        const uint64_t end = span.start + span.bytes;
        if (end > any.end) {
            any = {end, span.name};
        }
        if (writes && end > written.end) {
            written = {end, span.name};
        }
    }
}
