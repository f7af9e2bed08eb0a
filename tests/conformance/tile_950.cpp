// One tile from GM to GM through CATLASS's copies and Mmad for Ascend 950, with every step in sequence. With `toUb` the
// result is split between the vector cores, which store it.
#include "declarations.h"

using namespace AscendC;

struct Problem {
    GM_ADDR a;
    GM_ADDR b;
    GM_ADDR c;
    uint32_t m, n, k;
    GM_ADDR aScales;
    GM_ADDR bScales;
    GM_ADDR bias;
    bool toUb;
};

constexpr uint32_t TILE = 128;

#ifdef __DAV_CUBE__
#include "catlass/arch/arch.hpp"
#include "catlass/gemm/gemm_type.hpp"
#include "catlass/gemm/tile/tile_copy.hpp"
#include "catlass/gemm/tile/tile_mmad.hpp"
#include "catlass/layout/layout.hpp"
#include "tla/tensor.hpp"

using namespace Catlass;
using Chip = Arch::Ascend950;
using Scale = float8_e8m0_t;

template <class T, class Layout> auto inGm(GM_ADDR address, Layout layout) {
    return tla::MakeTensor(global<T>(address), layout, Arch::PositionGM{});
}

template <class T, TPosition position, class Layout> auto at(uint32_t address, Layout layout) {
    return tla::MakeTensor(LocalTensor<T>(position, address, 0), layout, Arch::PositionType<position>{});
}

template <class Tensor> auto corner(const Tensor& tensor, uint32_t rows, uint32_t columns) {
    return GetTile(tensor, tla::MakeCoord(0, 0), tla::MakeShape(rows, columns));
}

template <class Dst, class Src, class... Scales> void move(const Dst& dst, const Src& src, const Scales&... scales) {
    Gemm::Tile::TileCopyTla<Chip, Src, Dst>()(dst, src, scales...);
    PipeBarrier<PIPE_ALL>();
}

template <class A, class B, class C, class TagA, class TagB, bool isScaled> void multiply(const Problem& p) {
    using Copy = Gemm::Tile::PackedTileCopyTla<Chip, A, TagA, B, TagB, C, layout::RowMajor>;
    using Sum = typename Copy::ElementAccumulator;
    using Left = typename Gemm::helper::GetL0Element<A, isScaled>::Element;
    using Right = typename Gemm::helper::GetL0Element<B, isScaled>::Element;
    constexpr tla::Int<TILE> side;
    const uint32_t k = isScaled ? RoundUp<64>(p.k) : p.k;

    // CATLASS's block layer, which the package lacks, clears only the end of k.
    if (isScaled) Fill(LocalTensor<uint16_t>(TPosition::A1, 0, 0), {1, 4096, 0, 0});
    PipeBarrier<PIPE_ALL>();
    const auto aInL1 = at<A, TPosition::A1>(0, tla::MakeLayout<A, typename Copy::LayoutTagL1A>(side, side));
    const auto bInL1 = at<B, TPosition::A1>(65536, tla::MakeLayout<B, typename Copy::LayoutTagL1B>(side, side));
    move(aInL1, inGm<A>(p.a, tla::MakeLayout<A, TagA>(p.m, p.k)));
    move(bInL1, inGm<B>(p.b, tla::MakeLayout<B, TagB>(p.k, p.n)));

    const auto aInL0 = at<Left, TPosition::A2>(0, tla::MakeLayout<A, typename Copy::LayoutTagL0A>(p.m, k));
    const auto bInL0 = at<Right, TPosition::B2>(0, tla::MakeLayout<B, typename Copy::LayoutTagL0B>(k, p.n));
    if constexpr (isScaled) {
        constexpr tla::Int<TILE / 32> runs;
        const auto aScales = at<Scale, TPosition::A1>(131072, tla::MakeMxScaleLayout<Scale, layout::zZ, false>(side, runs));
        const auto bScales = at<Scale, TPosition::A1>(135168, tla::MakeMxScaleLayout<Scale, layout::nN, true>(runs, side));
        move(aScales, inGm<Scale>(p.aScales, tla::MakeMxScaleLayout<Scale, TagA, false>(p.m, CeilDiv<32>(p.k))));
        move(bScales, inGm<Scale>(p.bScales, tla::MakeMxScaleLayout<Scale, TagB, true>(CeilDiv<32>(p.k), p.n)));
        typename Copy::CopyL1ToL0A()(aInL0, corner(aInL1, p.m, k), corner(aScales, p.m, k / 32));
        typename Copy::CopyL1ToL0B()(bInL0, corner(bInL1, k, p.n), corner(bScales, k / 32, p.n));
    } else {
        typename Copy::CopyL1ToL0A()(aInL0, corner(aInL1, p.m, k));
        typename Copy::CopyL1ToL0B()(bInL0, corner(bInL1, k, p.n));
    }
    PipeBarrier<PIPE_ALL>();

    const auto sums = at<Sum, TPosition::CO1>(0, tla::MakeLayoutL0C(p.m, p.n));
    Gemm::Tile::TileMmadTla<Chip, A, typename Copy::LayoutTagL1A> mmad;
    if (p.bias) {
        const auto biasInL1 = at<Sum, TPosition::A1>(139264, tla::MakeLayout(TILE));
        const auto table = at<Sum, TPosition::C2>(0, tla::MakeLayout(p.n));
        move(biasInL1, inGm<Sum>(p.bias, tla::MakeLayout(p.n)));
        move(table, biasInL1);
        mmad(sums, aInL0, bInL0, table, p.m, p.n, k);
    } else {
        mmad(sums, aInL0, bInL0, p.m, p.n, k);
    }
    PipeBarrier<PIPE_ALL>();

    auto c = inGm<C>(p.c, tla::MakeLayout<C, layout::RowMajor>(p.m, p.n));
    if (!p.toUb) return typename Copy::template CopyL0CToDst<decltype(c)>()(c, sums);
    if constexpr (std::is_same_v<C, float>) {
        auto halves = at<C, TPosition::VECCALC>(0, tla::MakeLayout<C, layout::RowMajor>(p.m, RoundUp<8>(p.n)));
        Gemm::Tile::CopyL0CToUBTla<Chip, typename Copy::TensorL0C, decltype(halves), Gemm::Tile::CopyL0CToUBMode::SPLIT_M>()(halves, sums);
    }
    CrossCoreSetFlag<4, PIPE_FIX>(0);
    CrossCoreSetFlag<4, PIPE_FIX>(16);
}

// Each operand's loads are its own, so two pairs of layouts cover all four.
template <class A, class B, class C, bool isScaled = false> void multiply(const Problem& problem, uint32_t layouts) {
    if (layouts == 1) multiply<A, B, C, layout::ColumnMajor, layout::RowMajor, isScaled>(problem);
    if (layouts == 2) multiply<A, B, C, layout::RowMajor, layout::ColumnMajor, isScaled>(problem);
}

void run(const Problem& problem, uint32_t types, uint32_t layouts) {
    if (types == 0) multiply<half, half, half>(problem, layouts);
    if (types == 2) multiply<float, float, float>(problem, layouts);
    if (types == 3) multiply<int8_t, int8_t, int32_t>(problem, layouts);
    if (types == 4) multiply<float8_e4m3_t, float8_e5m2_t, float, true>(problem, layouts);
    if (types == 5) multiply<float4_e2m1x2_t, float4_e2m1x2_t, float, true>(problem, layouts);
}
#else
void run(const Problem& p, uint32_t, uint32_t) {
    if (!p.toUb) return;
    const uint32_t first = GetSubBlockIdx() * ((p.m + 1) / 2), rows = GetSubBlockIdx() ? p.m / 2 : (p.m + 1) / 2;
    CrossCoreWaitFlag<4, PIPE_MTE3>(0);
    DataCopyPad(global<float>(p.c)[first * p.n], LocalTensor<float>(TPosition::VECCALC, 0, 0),
                DataCopyExtParams(rows, 4 * p.n, 0, 0, 0));
}
#endif

extern "C" __global__ __aicore__ void tile_950(GM_ADDR a, GM_ADDR b, GM_ADDR c, uint32_t m, uint32_t n, uint32_t k,
                                               uint32_t types, uint32_t layouts, GM_ADDR aScales, GM_ADDR bScales,
                                               GM_ADDR bias, bool toUb) {
    KERNEL_TASK_TYPE_DEFAULT(KERNEL_TYPE_MIX_AIC_1_2);
    run({a, b, c, m, n, k, aScales, bScales, bias, toUb}, types, layouts);
    PipeBarrier<PIPE_ALL>();
}
