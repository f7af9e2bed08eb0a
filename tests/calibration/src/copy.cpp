// Reads a matrix of halves tile by tile and does nothing else: into L1 on cube cores, or into UB on vector cores.
#include "kernel_operator.h"

using namespace AscendC;

struct Reader {
    GlobalTensor<half> matrix;
    uint64_t pitch, tileRows, tileColumns;

    __aicore__ inline void Tile(uint64_t row, uint64_t column, uint64_t columns) const
    {
        const GlobalTensor<half> from = matrix[row * pitch + column];
        if ASCEND_IS_AIC {
            const Nd2NzParams toFractals(1, tileRows, columns, 0, pitch, tileRows, 1, 0);
            DataCopy(LocalTensor<half>(TPosition::A1, 0, 0), from, toFractals);
        } else {
            const DataCopyExtParams bursts(tileRows, 2 * columns, 2 * (pitch - columns), 0, 0);
            DataCopyPad(LocalTensor<half>(TPosition::VECIN, 0, 0), from, bursts, DataCopyPadExtParams<half>());
        }
    }

    __aicore__ inline void Block(uint64_t top, uint64_t rows, uint64_t left, uint64_t columns) const
    {
        for (uint64_t row = 0; row < rows; row += tileRows) {
            for (uint64_t column = 0; column < columns; column += tileColumns) {
                Tile(top + row, left + column, columns - column < tileColumns ? columns - column : tileColumns);
            }
        }
    }
};

// Each core owns a band of rows. It reads `bands` bands, from band `core * stagger` on, in `slices` slices of
// columns, and each slice `passes` times.
extern "C" __global__ __aicore__ void copy(GM_ADDR matrix, uint64_t m, uint64_t n, uint64_t tileRows,
    uint64_t tileColumns, uint64_t bands, uint64_t stagger, uint64_t slices, uint64_t passes, uint64_t bypassL2)
{
    KERNEL_TASK_TYPE_DEFAULT(KERNEL_TYPE);
    Reader reader{{}, n, tileRows, tileColumns};
    reader.matrix.SetGlobalBuffer(reinterpret_cast<__gm__ half*>(matrix));
    if (bypassL2) {
        reader.matrix.SetL2CacheHint(CacheMode::CACHE_MODE_DISABLE);
    }
    const uint64_t cores = GetBlockNum(), rows = m / cores;
    for (uint64_t band = 0; band < bands; ++band) {
        for (uint64_t turn = 0; turn < slices * passes; ++turn) {
            reader.Block((GetBlockIdx() * stagger + band) % cores * rows, rows, turn / passes * n / slices, n / slices);
        }
    }
}
