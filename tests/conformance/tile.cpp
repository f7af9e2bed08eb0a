// One tile from GM to GM through CATLASS's own copies and Mmad, with every step in sequence.
#include "declarations.h"

#include "catlass/arch/arch.hpp"
#include "catlass/gemm/gemm_type.hpp"
#include "catlass/gemm/tile/tile_copy.hpp"
#include "catlass/gemm/tile/tile_mmad.hpp"
#include "catlass/layout/layout.hpp"

using namespace AscendC;
using namespace Catlass;

struct Problem {
    GM_ADDR a;
    GM_ADDR b;
    GM_ADDR c;
    uint32_t m, n, k;
};

constexpr uint32_t TILE = 64;

template <class In, class Out, class LayoutA, class LayoutB> void multiply(const Problem& p) {
    using A = Gemm::GemmType<In, LayoutA>;
    using B = Gemm::GemmType<In, LayoutB>;
    using Copy = Gemm::Tile::TileCopy<Arch::AtlasA2, A, B, Gemm::GemmType<Out, layout::RowMajor>>;
    using LoadA = typename Copy::CopyL1ToL0A;
    using LoadB = typename Copy::CopyL1ToL0B;

    const LocalTensor<In> aInL1(TPosition::A1, 0, 0), bInL1(TPosition::B1, 65536, 0);
    const LocalTensor<In> aInL0(TPosition::A2, 0, 0), bInL0(TPosition::B2, 0, 0);
    const LocalTensor<typename Copy::ElementAccumulator> sums(TPosition::CO1, 0, 0);
    const auto aTile = LoadA::LayoutSrc::template MakeLayout<In>(TILE, TILE);
    const auto bTile = LoadB::LayoutSrc::template MakeLayout<In>(TILE, TILE);
    const uint32_t m = RoundUp(p.m, Gemm::helper::L1AlignHelper<In, LayoutA>::M_ALIGNED);
    const uint32_t n = RoundUp(p.n, Gemm::helper::L1AlignHelper<In, LayoutB>::N_ALIGNED);

    typename Copy::CopyGmToL1A()(aInL1, global<In>(p.a), aTile, LayoutA(p.m, p.k));
    typename Copy::CopyGmToL1B()(bInL1, global<In>(p.b), bTile, LayoutB::template MakeLayout<In>(p.k, p.n));
    PipeBarrier<PIPE_ALL>();
    LoadA()(aInL0, aInL1, LoadA::LayoutDst::template MakeLayout<In>(m, p.k), aTile);
    LoadB()(bInL0, bInL1, LoadB::LayoutDst::template MakeLayout<In>(p.k, n), bTile);
    PipeBarrier<PIPE_ALL>();
    Gemm::Tile::TileMmad<Arch::AtlasA2, A, B, void>()(sums, aInL0, bInL0, m, n, p.k);
    PipeBarrier<PIPE_ALL>();
    typename Copy::CopyL0CToGm()(global<Out>(p.c), sums, layout::RowMajor(p.m, p.n),
                                 layout::zN::MakeLayoutInL0C(MakeCoord(m, n)));
    PipeBarrier<PIPE_ALL>();
}

template <class In, class Out> void multiply(const Problem& problem, uint32_t layouts) {
    using layout::ColumnMajor, layout::RowMajor;
    if (layouts == 0) multiply<In, Out, RowMajor, RowMajor>(problem);
    if (layouts == 1) multiply<In, Out, ColumnMajor, RowMajor>(problem);
    if (layouts == 2) multiply<In, Out, RowMajor, ColumnMajor>(problem);
    if (layouts == 3) multiply<In, Out, ColumnMajor, ColumnMajor>(problem);
    if constexpr (sizeof(In) < 4) {
        if (layouts == 4) multiply<In, Out, RowMajor, layout::zN>(problem);
        if (layouts == 5) multiply<In, Out, RowMajor, layout::nZ>(problem);
    }
}

extern "C" __global__ __aicore__ void tile(GM_ADDR a, GM_ADDR b, GM_ADDR c, uint32_t m, uint32_t n, uint32_t k,
                                           uint32_t types, uint32_t layouts) {
    KERNEL_TASK_TYPE_DEFAULT(KERNEL_TYPE_AIC_ONLY);
    const Problem problem{a, b, c, m, n, k};
    if (types == 0) multiply<half, half>(problem, layouts);
    if (types == 1) multiply<bfloat16_t, bfloat16_t>(problem, layouts);
    if (types == 2) multiply<float, float>(problem, layouts);
    if (types == 3) multiply<int8_t, int32_t>(problem, layouts);
    if (types == 4) multiply<int4b_t, int32_t, layout::RowMajor, layout::RowMajor>(problem);
}
