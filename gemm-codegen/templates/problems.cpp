
// One product of the launch.
struct Problem {
    __gm__ Element* a;
    __gm__ Element* b;
    __gm__ Result* c;
    uint64_t lda, ldb, ldc;
    uint64_t m, n, k;
{%- if kernel.has_groups() %}
    uint64_t group;
{%- endif %}
{%- if kernel.has_first_row() %}
    uint64_t firstRow; // in the inputs that span all rows
{%- endif %}
{%- if kernel.is_unrelated() %}
    uint64_t firstColumn;
{%- endif %}
{%- if kernel.has_waves() %}
    uint64_t wave, waveRow;
{%- endif %}
};
{% for (name, offset) in offsets %}
__aicore__ inline uint64_t OffsetIn{{ name }}(uint64_t row, uint64_t column, uint64_t ld) { return {{ offset }}; }
{%- endfor %}
{%- if kernel.has_lists() %}

struct ListItem {
    GM_ADDR data;
    uint64_t rows, columns, ld;
};

__aicore__ inline ListItem ItemOf(GM_ADDR list, uint64_t index)
{
    const GlobalTensor<uint64_t> words = Global(Typed<uint64_t>(list) + 4 * index);
    ListItem item;
    item.data = reinterpret_cast<GM_ADDR>(words.GetValue(0));
    item.rows = words.GetValue(1);
    item.columns = words.GetValue(2);
    item.ld = words.GetValue(3);
    return item;
}
{%- endif %}
{%- if let Some(entry_type) = entry_type %}

// The host cannot see the group list, so every entry is clamped before it is used.
__aicore__ inline uint64_t ClampedEntry(const Params& p, uint64_t index, uint64_t low, uint64_t high)
{
    const int64_t entry = Global(Typed<{{ entry_type }}>(p.groupList)).GetValue(index);
    return entry < 0 ? low : MinOf(MaxOf(entry, low), high);
}
{%- endif %}

// Yields the problems that have a result to write, in order.
class Problems {
public:
    __aicore__ inline explicit Problems(const Params& params) : p(params) {}

    __aicore__ inline bool Next(Problem& problem)
    {
{{ next }}    }

private:
    const Params& p;
{%- for counter in counters %}
    uint64_t {{ counter }} = 0;
{%- endfor %}
};
{%- if kernel.has_waves() %}

// Cuts the problems into slices of whole rows, and packs those into waves of at most p.waveRows rows.
class Slices {
public:
    __aicore__ inline explicit Slices(const Params& params) : p(params), problems(params) {}

    __aicore__ inline bool Next(Problem& slice)
    {
        if (left == 0) {
            if (!problems.Next(whole)) {
                return false;
            }
            left = whole.m;
        }
        if (p.waveRows - filled < MinOf(left, {{ tile_m }})) {
            ++wave;
            filled = 0;
        }
        const uint64_t room = p.waveRows - filled;
        const uint64_t top = whole.m - left;
        slice = whole;
        slice.m = left <= room ? left : room / {{ tile_m }} * {{ tile_m }};
        slice.a += OffsetInA(top, 0, whole.lda);
        slice.c += OffsetInC(top, 0, whole.ldc);
        slice.firstRow += top;
        slice.wave = wave;
        slice.waveRow = filled;
        filled += slice.m;
        left -= slice.m;
        return true;
    }

    __aicore__ inline uint64_t Wave() const { return wave; }

private:
    const Params& p;
    Problems problems;
    Problem whole;
    uint64_t left = 0;
    uint64_t wave = 0;
    uint64_t filled = 0;
};
{%- endif %}

