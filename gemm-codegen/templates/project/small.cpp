
// The small policy gives each core at most one tile, which is a parameter of the launch.
struct Tile {
    uint64_t m, n, k, stepK;
};
{% if let Some((tile, step)) = self.given_tile() %}
Tile ChooseTile(uint64_t m, uint64_t n, uint64_t, uint64_t count, uint64_t cores)
{
    const Tile tile = { {{- tile.m() }}, {{ tile.n() }}, {{ tile.k() }}, {{ step -}} };
    const uint64_t tiles = (DivideUp(m, tile.m) * DivideUp(n, tile.n) * count).value;
    if (tiles > cores) {
        Refuse(INVALID, "the small policy gives each core one tile, but this is %" PRIu64 " tiles of {{ tile }} on %" PRIu64
               " cores", tiles, cores);
    }
    return tile;
}
{%- else %}
{%- for (name, value) in self.tile_limits() %}
constexpr uint64_t {{ name }} = {{ value }};
{%- endfor %}
constexpr uint64_t MAX_STEP = 4095;

// Of the ways to cut m x n into tiles that fit, takes the one that loads least for each step of k.
Tile ChooseTile(uint64_t m, uint64_t n, uint64_t k, uint64_t count, uint64_t cores)
{
    if (m == 0 || n == 0 || count == 0) {
        return {UNIT_M, UNIT_N, UNIT_K, UNIT_K};
    }
    const auto side = [](uint64_t length, uint64_t cuts, uint64_t unit) {
        return RoundUpTo(MaxOf(DivideUp(length, cuts), MinOf(length, LEAST_SIDE)), unit).value;
    };
    const uint64_t tiles = cores / count;
    Tile best = {0, 0, 0, 0};
    for (uint64_t down = 1; down <= MinOf(tiles, DivideUp(m, LEAST_SIDE)).value; ++down) {
        const uint64_t rows = side(m, down, UNIT_M), columns = side(n, tiles / down, UNIT_N);
        const bool fits = rows <= MAX_M && columns <= MAX_N && rows * columns <= L0C_ELEMENTS &&
                          (rows + columns) * UNIT_K <= L1_ELEMENTS;
        if (fits && (best.m == 0 || rows + columns < best.m + best.n)) {
            best = {rows, columns, 0, 0};
        }
    }
    if (best.m == 0) {
        Refuse(INVALID, "the small policy gives each core one tile, and %" PRIu64 " of %" PRIu64 "x%" PRIu64
               " cannot fit %" PRIu64 " cores; use the pingpong policy", count, m, n, cores);
    }
    // With one stage nothing overlaps, so L1 takes all of k, or as much as it holds.
    best.k = std::min(RoundUpTo(MaxOf(k, 1), UNIT_K).value, L1_ELEMENTS / (best.m + best.n) / UNIT_K * UNIT_K);
    const uint64_t deepest = std::min(L0_ELEMENTS / std::max(best.m, best.n), MAX_STEP);
    best.stepK = best.k <= deepest ? best.k : uint64_t{1} << (63 - __builtin_clzll(std::max(deepest, UNIT_K)));
    return best;
}
{%- endif %}
