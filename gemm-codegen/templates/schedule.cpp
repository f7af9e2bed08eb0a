{%- if self.cuts_k() -%}
// Narrows a tile to shares [from, to) of `shares` along k, cut at multiples of `step`. It may be left empty.
__aicore__ inline void CutK(Tile& tile, uint64_t from, uint64_t to, uint64_t shares, uint64_t step)
{
    const uint64_t steps = DivideUp(tile.problem.k, step);
    tile.firstK = from * steps / shares * step;
    tile.depth = MinOf(to * steps / shares * step, tile.problem.k) - tile.firstK;
}

{% endif -%}
{%- if dealing == Dealing::Pieces -%}
// Narrows a tile to one of at most `pieces` blocks, as square as they come. False if that block is empty.
__aicore__ inline bool CutPiece(Tile& tile, uint64_t piece, uint64_t pieces)
{
    uint64_t down = 1, across = 1;
    while (down * (across + 1) <= pieces || (down + 1) * across <= pieces) {
        const bool tall = tile.rows * across > tile.columns * down;
        if (tall && (down + 1) * across <= pieces) {
            ++down;
        } else if (down * (across + 1) <= pieces) {
            ++across;
        } else {
            break;
        }
    }
    // Multiples of 32 start on a fractal in every element type.
    const uint64_t rows = RoundUpTo(DivideUp(tile.rows, down), 32);
    const uint64_t columns = RoundUpTo(DivideUp(tile.columns, across), 32);
    const uint64_t top = piece / across * rows, left = piece % across * columns;
    if (top >= tile.rows || left >= tile.columns) {
        return false;
    }
    tile.row += top;
    tile.column += left;
    tile.rows = MinOf(rows, tile.rows - top);
    tile.columns = MinOf(columns, tile.columns - left);
    return true;
}

{% endif -%}
{%- match dealing -%}
{%- when Dealing::Single -%}
// Each core has one tile.
{%- when Dealing::RoundRobin -%}
// Deals the tiles to the cores in turn. A problem starts on the core after the one that the last ended on.
{%- when Dealing::Runs -%}
// Gives each core a run of neighbouring tiles, which share the resident operand.
{%- when Dealing::Split -%}
// Cuts every tile along k, and deals the parts to the cores in turn.
{%- when Dealing::Stream -%}
// Deals whole rounds of tiles in turn, and gives each core an equal share of those that are left over, cut along k.
// The shares come first, so that they are added up while the rounds run.
{%- when Dealing::Pieces -%}
// Deals whole rounds of tiles in turn, and cuts those that are left into pieces for all cores.
{%- endmatch %}
class Schedule {
public:
    __aicore__ inline explicit Schedule(const Params& params) : p(params), tiles(params)
    {
{%- if self.counts_tiles() %}
        const uint64_t count = Tiles(p).CountAll();
{%- endif %}
{%- if dealing == Dealing::Runs %}
        next = p.core * count / p.blocks;
        end = (p.core + 1) * count / p.blocks;
{%- else %}
        next = p.core;
{%- endif %}
{%- if self.has_tail() %}
        tail = count % p.blocks;
        end = count - tail;
{%- endif %}
{%- if dealing == Dealing::Stream %}
        share = p.core * tail;
{%- endif %}
    }

    __aicore__ inline bool Next(Tile& tile)
    {
{%- match dealing %}
{%- when Dealing::Single %}
        return next++ == p.core && tiles.Find(p.core, tile);
{%- when Dealing::Runs %}
        return next < end && tiles.Find(next++, tile);
{%- when Dealing::RoundRobin %}
        const uint64_t index = next;
        next += p.blocks;
        return tiles.Find(index, tile);
{%- when Dealing::Split %}
        if (!tiles.Find(next / {{ splits }}, tile)) {
            return false;
        }
        tile.part = next % {{ splits }};
        CutK(tile, tile.part, tile.part + 1, {{ splits }}, {{ tile.k }});
        next += p.blocks;
        return true;
{%- when Dealing::Pieces %}
        const uint64_t index = next;
        next += p.blocks;
        if (index < end) {
            return tiles.Find(index, tile);
        }
        if (tail == 0 || index - end >= p.blocks / tail * tail) {
            return false;
        }
        const uint64_t pieces = p.blocks / tail;
        return tiles.Find(end + p.core / pieces, tile) && CutPiece(tile, p.core % pieces, pieces);
{%- when Dealing::Stream %}
        tile.whole = SharesLeft() == 0;
        if (tile.whole) {
            const uint64_t index = next;
            next += p.blocks;
            return index < end && tiles.Find(index, tile);
        }
        // Each tile of the tail has p.blocks shares, and each core takes `tail` of them, from at most two tiles.
        const uint64_t index = share / p.blocks, from = share % p.blocks, to = MinOf(from + SharesLeft(), p.blocks);
        Tiles(p).Find(end + index, tile);
        CutK(tile, from, to, p.blocks, {{ tile.k }});
        tile.part = index + p.core;
        share += to - from;
        return true;
{%- endmatch %}
    }
{%- if dealing == Dealing::Stream %}

    __aicore__ inline uint64_t SharesLeft() const { return (p.core + 1) * tail - share; }
    __aicore__ inline uint64_t WholeTiles() const { return end; }
    __aicore__ inline uint64_t TailTiles() const { return tail; }
{%- endif %}
{%- if has_waves %}

    // Call this once the tiles have run out.
    __aicore__ inline uint64_t LastWave()
    {
        Tile none;
        tiles.Find(~0ull, none);
        return tiles.Wave();
    }
{%- endif %}

private:
    const Params& p;
    Tiles tiles;
    uint64_t next;
{%- if self.counts_tiles() %}
    uint64_t end;
{%- endif %}
{%- if self.has_tail() %}
    uint64_t tail;
{%- endif %}
{%- if dealing == Dealing::Stream %}
    uint64_t share;
{%- endif %}
};
