// relu(a * b + bias) * perColumn * perRow for one tile, through CATLASS's own bias path, hand-over and vector tiles.
#include "declarations.h"

#include "catlass/arch/cross_core_sync.hpp"
#include "catlass/arch/resource.hpp"
#include "catlass/gemm/gemm_type.hpp"
#include "catlass/gemm/tile/tile_copy.hpp"
#include "catlass/gemm/tile/tile_mmad.hpp"
#include "catlass/matrix_coord.hpp"

#include "catlass/epilogue/tile/copy_gm_to_ub.hpp"
#include "catlass/epilogue/tile/copy_ub_to_gm.hpp"
#include "catlass/epilogue/tile/tile_broadcast_mul.hpp"
#include "catlass/epilogue/tile/tile_broadcast_one_blk.hpp"
#include "catlass/epilogue/tile/tile_cast.hpp"

using namespace AscendC;
using namespace Catlass;
using A2 = Arch::AtlasA2;
using Rows = layout::RowMajor;
using Halves = Gemm::GemmType<half, Rows>;
using Floats = Gemm::GemmType<float, Rows>;
using Result = Gemm::GemmType<bfloat16_t, Rows>;

constexpr uint32_t TILE = 64;

void multiply(Arch::Resource<A2>& chip, GM_ADDR a, GM_ADDR b, GM_ADDR bias, GM_ADDR staged, uint32_t m, uint32_t n,
              uint32_t k) {
    using Bias = Gemm::GemmType<half, layout::VectorLayout>;
    using Copy = Gemm::Tile::TileCopy<A2, Halves, Halves, Floats, Bias>;
    using Store = Gemm::Tile::CopyL0CToGm<A2, float, Floats, Gemm::Tile::ScaleGranularity::NO_QUANT, true>;
    const auto l1 = chip.l1Buf.GetBufferByByte<half>(0);
    const auto left = chip.l0ABuf.GetBufferByByte<half>(0), right = chip.l0BBuf.GetBufferByByte<half>(0);
    const auto table = chip.btBuf.GetBufferByByte<float>(0), sums = chip.l0CBuf.GetBufferByByte<float>(0);
    const auto tile = layout::zN::MakeLayout<half>(TILE, TILE);
    const layout::VectorLayout line(TILE);
    const uint32_t wholeM = RoundUp<16>(m), wholeN = RoundUp<16>(n);

    Copy::CopyGmToL1A()(l1, global<half>(a), tile, Rows(m, k));
    Copy::CopyGmToL1B()(l1[TILE * TILE], global<half>(b), tile, Rows(k, n));
    Copy::CopyGmToL1Bias()(l1[2 * TILE * TILE], global<half>(bias), line, line);
    PipeBarrier<PIPE_ALL>();
    Copy::CopyL1ToL0A()(left, l1, layout::zZ::MakeLayout<half>(wholeM, k), tile);
    Copy::CopyL1ToL0B()(right, l1[TILE * TILE], layout::nZ::MakeLayout<half>(k, wholeN), tile);
    Copy::CopyL1ToBT()(table, l1[2 * TILE * TILE], line, line);
    PipeBarrier<PIPE_ALL>();
    Gemm::Tile::TileMmad<A2, Halves, Halves, Bias>()(sums, left, right, table, wholeM, wholeN, k, true, 3);
    Store()(global<float>(staged), sums, Rows(m, n), layout::zN::MakeLayoutInL0C(MakeCoord(wholeM, wholeN)), 3);
}

void finish(Arch::Resource<A2>& chip, GM_ADDR staged, GM_ADDR perColumn, GM_ADDR perRow, GM_ADDR c, uint32_t m,
            uint32_t n) {
    using namespace Epilogue::Tile;
    using Shape = MatrixShape<TILE, TILE>;
    const auto buffer = [&](int index) { return chip.ubBuf.GetBufferByByte<float>(index * TILE * TILE * 4); };
    const auto values = buffer(0), columns = buffer(1), rows = buffer(2), rowBlocks = buffer(3);
    const auto result = buffer(4).ReinterpretCast<bfloat16_t>();

    CopyGm2Ub<A2, Floats> read;
    read(values, global<float>(staged), Rows(m, n, TILE), Rows(m, n));
    read(columns, global<float>(perColumn), Rows(1, n, TILE), Rows(1, n));
    read(rows, global<float>(perRow), Rows(1, m, TILE), Rows(1, m));
    PipeBarrier<PIPE_ALL>();
    TileRowBroadcastMul<A2, Floats, Shape>()(values, values, columns);
    TileBroadcastOneBlk<A2, Floats, TILE>()(rowBlocks, rows);
    PipeBarrier<PIPE_V>();
    TileOneBlkColumnBroadcastMul<A2, Floats, Shape>()(values, values, rowBlocks);
    PipeBarrier<PIPE_V>();
    TileCast<A2, Result, Floats, Shape>()(result, values);
    PipeBarrier<PIPE_ALL>();
    CopyUb2Gm<A2, Result>()(global<bfloat16_t>(c), result, Rows(m, n), Rows(m, n, TILE));
}

extern "C" __global__ __aicore__ void epilogue(GM_ADDR a, GM_ADDR b, GM_ADDR bias, GM_ADDR perColumn, GM_ADDR perRow,
                                               GM_ADDR staged, GM_ADDR c, uint32_t m, uint32_t n, uint32_t k,
                                               uint64_t sync) {
    SetSyncBaseAddr(sync);
    Arch::Resource<A2> chip;
    Arch::CrossCoreFlag stored(0);
    if ASCEND_IS_AIC {
        multiply(chip, a, b, bias, staged, m, n, k);
        Arch::CrossCoreSetFlag<2, PIPE_FIX>(stored);
    } else {
        Arch::CrossCoreWaitFlag(stored);
        if (GetSubBlockIdx() == 0) finish(chip, staged, perColumn, perRow, c, m, n);
    }
    PipeBarrier<PIPE_ALL>();
}
