//! The one table of settings. It is in this crate because the derive reads it and cannot depend on gemm-dsl, which gets
//! it through `settings_table!`. Types and defaults are resolved in gemm-dsl's `settings` module.
//!
//! A row is `key: Type = default, Class, in Section`, and then any of the last three columns below, in their order.
//!
//! | Column | Meaning |
//! |---|---|
//! | default | It may read `spec`. A setting without one is off unless it is written |
//! | class | What it changes: `Arithmetic` the function, `Order` the last bits, `Speed` neither |
//! | section | Where a spec file has it: at the `Top`, in the `Policy` table, or in that `OfA` |
//! | `settled_by` | The policies that choose it themselves, and so refuse it |
//! | `bare` | The number that the key alone stands for in the derive, and `true` in a file |
//! | `binds` | The names that an expression sees besides the arguments |
//!
//! Specs are printed in the order of the rows.

use crate::row::rows;

rows! {
    /// Sets the chip. The default is Atlas A2.
    arch: ArchKind = ArchKind::AtlasA2, Arithmetic, in Top;
    /// Sets the tile of `c` that a core computes at a time, and how much of k it loads into L1 at once.
    l1: Tile = pipeline_of(spec).l1, Speed, in Top, settled_by: [Auto];
    /// Sets the tile of one cube instruction. The default is derived from the L1 tile.
    l0: Tile = pipeline_of(spec).l0, Speed, in Top, settled_by: [Small, Auto];
    /// Sets the dispatch policy. The default is ping-pong.
    policy: PolicyKind = PolicyKind::Pingpong, Speed, in Policy;
    /// Sets the number of L1 buffers for each operand. The default is 2.
    stages: u32 = defaults::stages(spec), Speed, in Policy, settled_by: [Auto];
    /// Sets the number of L1 buffers for `a` alone.
    a_stages: u32 = defaults::operand_stages(spec, Operand::A), Speed, in Policy, settled_by: [Small, Auto];
    /// Sets the number of L1 buffers for `b` alone.
    b_stages: u32 = defaults::operand_stages(spec, Operand::B), Speed, in Policy, settled_by: [Small, Auto];
    /// Sets how much of k one L1 buffer of `a` holds, a multiple of the L1 tile's k.
    a_depth: u32 = pipeline_of(spec).a.depth, Speed, in Policy, settled_by: [Small, Auto];
    /// Sets how much of k one L1 buffer of `b` holds, a multiple of the L1 tile's k.
    b_depth: u32 = pipeline_of(spec).b.depth, Speed, in Policy, settled_by: [Small, Auto];
    /// Sets the number of L0A and L0B buffers. The default is 2, or 1 if `stages` is 1.
    l0_stages: u32 = defaults::l0_stages(spec), Speed, in Policy, settled_by: [Small, Auto];
    /// Sets the number of accumulator buffers, from 1 to 4. The default is 1, or 2 where each group of k has its own sums.
    l0c_stages: u32 = defaults::l0c_stages(spec), Speed, in Policy, settled_by: [Small, Auto];
    /// Lets results leave the accumulator while the last multiply still runs. On by default wherever it is safe.
    unit_flag: bool = defaults::unit_flag(spec), Speed, in Policy, settled_by: [Auto];
    /// Starts each core at another place along k, so that cores do not read one address together.
    shuffle_k: bool = false, Order, in Policy, settled_by: [Small, Auto];
    /// Keeps one operand in L1 from tile to tile, whenever all of k fits its depth.
    resident: Operand, Speed, in Policy, settled_by: [Small, Auto];
    /// Cuts every tile into this many parts along k. Vector cores add them up in a fixed order.
    split_k: u32 = 1, Order, in Policy, settled_by: [Small, Auto];
    /// Shares the last round's tiles among all cores along k. Vector cores add the parts up in a fixed order.
    stream_k: bool = false, Order, in Policy, settled_by: [Small, Auto];
    /// Adds results to `c` with atomics, in no fixed order. The epilogue must be `acc + c`.
    atomic: bool = false, Order, in Policy, settled_by: [Auto];
    /// Sets when narrow weights are widened. The default is never if that can be, and otherwise through the ring.
    widen: Widening, Speed, in Policy, settled_by: [Auto];
    /// Reads `b` past the L2 cache wherever it is read only once.
    bypass_l2: bool = false, Speed, in Policy;
    /// Sets the order of the tiles. The default is the identity swizzle with offset 3.
    swizzle: TileOrder = TileOrder::identity(3, Direction::Auto), Speed, in Top, settled_by: [Small];
    /// First repacks each operand whose leading dimension is not a multiple of this many elements.
    padding: u32, Speed, in Top, settled_by: [Small, Auto], bare: 256;
    /// Rounds f32 operands to HF32, which doubles the cube's rate.
    hf32: bool = false, Arithmetic, in Top;
    /// Lets a float `a` be cut into integer digits, so that integer weights go straight to the cube. It is less exact.
    digits: bool = false, Arithmetic, in Top;
    /// Gives a row the same bits in any batch: refuses what reorders k, and keeps the auto policy and the tuner from it.
    batch_invariant: bool = false, Arithmetic, in Top;
    /// Multiplies a batch of equally shaped problems in one launch.
    batched: bool = false, Arithmetic, in Top;
    /// Rounds `a` to this type after the prologue, so that a float `a` meets a narrow `b` on the cube.
    quantise: ElementType, Arithmetic, in OfA;
    /// Whether quantising first divides each row by `max(|row|)` over the type's largest value, a scale that `acc` then includes. On by default.
    dynamic: bool = true, Arithmetic, in OfA;
    /// Gives each block of this many elements of a row its own scale instead: a power of two for 32, as MX has it, and an f32 for 64 or 128.
    quantise_block: u32, Arithmetic, in OfA;
    /// Sets what is computed from each element of the product.
    epilogue: Expr, Arithmetic, in Top, binds: [acc];
    /// Combines the two halves of the epilogue's columns, `gate` and `up`, into a `c` of n / 2 columns.
    gated: Expr, Arithmetic, in Top, binds: [gate, up];
    /// Takes `gate` from column 2j and `up` from column 2j + 1.
    interleaved: bool = false, Arithmetic, in Top;
}
