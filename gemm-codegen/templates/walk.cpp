
// Walks the k of one tile in spans.
struct Walk {
    uint64_t offset = 0, depth = 0;
    uint64_t total = 0, left = 0;
    bool first = false;

    __aicore__ inline Walk() {}

    __aicore__ inline void Start({% if rotation.is_some() %}const Params& p, {% endif %}const Tile& tile)
    {
        total = left = tile.depth == 0 ? UNIT_K : tile.depth;
{%- if let Some(rotation) = rotation %}
        // Cores start at different places and wrap round, so that they do not read one address together.
        offset = p.core % DivideUp(total, {{ rotation }}) * {{ rotation }};
{%- else %}
        offset = 0;
{%- endif %}
        depth = 0;
    }

    __aicore__ inline bool Next(uint64_t span)
    {
        if (left == 0) {
            return false;
        }
        first = left == total;
{%- if rotation.is_some() %}
        offset = offset + depth == total ? 0 : offset + depth;
{%- else %}
        offset += depth;
{%- endif %}
        depth = MinOf(span, total - offset);
        left -= depth;
        return true;
    }
};
{%- if preload %}

// Runs ahead of the multiplication, on into the core's next tiles.
struct Lookahead {
    {%- if rotation.is_some() %}
    const Params& p;
    {%- endif %}
    Schedule schedule;
    Tile tile;
    Walk walk;

    __aicore__ inline explicit Lookahead(const Params& params) : {% if rotation.is_some() %}p(params), {% endif %}schedule(params) {}

    __aicore__ inline bool Next(uint64_t span)
    {
        while (!walk.Next(span)) {
            if (!schedule.Next(tile)) {
                return false;
            }
            walk.Start({% if rotation.is_some() %}p, {% endif %}tile);
        }
        return true;
    }
};
{%- endif %}

