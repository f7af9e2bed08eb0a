{%- let source = self.source() %}
// A block of c, and the stretch of k that this core multiplies for it.
struct Tile {
    Problem problem;
    uint64_t row, column;
    uint64_t rows, columns;
    uint64_t firstK, depth;
{%- if self.cuts_k() %}
    uint64_t part;
{%- endif %}
{%- if dealing == Dealing::Stream %}
    bool whole;
{%- endif %}
};
{%- if dealing != Dealing::Single %}

// Finds tile `index` among `lines` lines of `length` tiles. Bands of {{ order.offset() }} are walked back and forth.
__aicore__ inline void Swizzle(uint64_t index, uint64_t lines, uint64_t length, uint64_t& line, uint64_t& position)
{
    constexpr uint64_t BAND = {{ order.offset() }};
{%- if order.panel() > 0 %}
    // One panel is finished before the next begins, so that its operand stays in L2.
    constexpr uint64_t PANEL = {{ order.panel() }};
    const uint64_t origin = index / (PANEL * lines) * PANEL;
    index -= origin * lines;
    length = MinOf(PANEL, length - origin);
{%- endif %}
{%- if order.is_aswt() %}
    // The last band takes the lines that are left over.
    const uint64_t lastBand = MaxOf(lines / BAND, 1) - 1;
    const uint64_t band = MinOf(index / (BAND * length), lastBand);
    const uint64_t width = band == lastBand ? lines - band * BAND : BAND;
{%- else %}
    const uint64_t band = index / (BAND * length);
    const uint64_t width = MinOf(BAND, lines - band * BAND);
{%- endif %}
    const uint64_t within = index - band * BAND * length;
    line = band * BAND + within % width;
    position = band % 2 == 0 ? within / width : length - 1 - within / width;
{%- if order.panel() > 0 %}
    position += origin;
{%- endif %}
}
{%- endif %}

// Numbers the tiles of all problems in one sequence. Indices must not decrease from call to call.
class Tiles {
public:
    __aicore__ inline explicit Tiles(const Params& params) : {% if run_time %}p(params), {% endif %}problems(params) {}

    __aicore__ inline bool Find(uint64_t index, Tile& tile)
    {
        while (index >= end) {
            if (!problems.Next(problem)) {
                return false;
            }
            down = DivideUp(problem.m, {{ tile.m }});
            across = DivideUp(problem.n, {{ tile.n }});
            first = end;
            end += down * across;
        }
{%- if dealing == Dealing::Single %}
        const uint64_t tileRow = (index - first) / across;
        const uint64_t tileColumn = (index - first) % across;
{%- else %}
        uint64_t tileRow, tileColumn;
{%- match order.direction() %}
{%- when Direction::Rows %}
        Swizzle(index - first, down, across, tileRow, tileColumn);
{%- when Direction::Columns %}
        Swizzle(index - first, across, down, tileColumn, tileRow);
{%- else %}
        if (problem.m > problem.n) {
            Swizzle(index - first, down, across, tileRow, tileColumn);
        } else {
            Swizzle(index - first, across, down, tileColumn, tileRow);
        }
{%- endmatch %}
{%- endif %}
        tile.problem = problem;
        tile.row = tileRow * {{ tile.m }};
        tile.column = tileColumn * {{ tile.n }};
        tile.rows = MinOf({{ tile.m }}, problem.m - tile.row);
        tile.columns = MinOf({{ tile.n }}, problem.n - tile.column);
        tile.firstK = 0;
        tile.depth = problem.k;
        return true;
    }
{%- if self.counts_tiles() %}

    __aicore__ inline uint64_t CountAll()
    {
        Tile none;
        Find(~0ull, none);
        return end;
    }
{%- endif %}
{%- if has_waves %}

    __aicore__ inline uint64_t Wave() const { return problems.Wave(); }
{%- endif %}

private:
{%- if run_time %}
    const Params& p;
{%- endif %}
    {{ source }} problems;
    Problem problem;
    uint64_t down = 0, across = 0;
    uint64_t first = 0, end = 0;
};

{% include "schedule.cpp" %}

