// Stands in for a generated kernel's Schedule. Each core owns blocks of CORE_M x CORE_N, and walks each one down its
// columns of tiles. Neighbouring cores own neighbouring rows.
class Schedule {
public:
    __aicore__ inline explicit Schedule(const Params& params) : p(params)
    {
        Take(p.core);
    }

    __aicore__ inline bool Next(Tile& tile)
    {
        if (top >= p.m || left >= p.n) {
            return false;
        }
        const uint64_t rows = MinOf(CORE_M, p.m - top), columns = MinOf(CORE_N, p.n - left);
        const uint64_t down = DivideUp(rows, TILE_M), row = next % down * TILE_M, column = next / down * TILE_N;
        Tiles(p).Find(0, tile);
        tile.row = top + row;
        tile.column = left + column;
        tile.rows = MinOf(TILE_M, rows - row);
        tile.columns = MinOf(TILE_N, columns - column);
        if (++next == down * DivideUp(columns, TILE_N)) {
            next = 0;
            Take(block + p.blocks);
        }
        return true;
    }

private:
    // The blocks go in passes over as many rows of them as the cores can share evenly, or else over all rows.
    __aicore__ inline void Take(uint64_t index)
    {
        const uint64_t across = DivideUp(p.n, CORE_N);
        const uint64_t down = p.blocks % across == 0 ? p.blocks / across : DivideUp(p.m, CORE_M);
        block = index;
        top = (block / (down * across) * down + block % down) * CORE_M;
        left = block / down % across * CORE_N;
    }

    const Params& p;
    uint64_t block, top, left, next = 0;
};
