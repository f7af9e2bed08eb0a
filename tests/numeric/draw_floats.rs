//! Random features that only Ascend 950 has.

use fastrand::Rng;
use gemm_dsl::ElementType::{Bf16, E8M0, F4E2M1, F8E4M3, F8E5M2, F16, F32, I32, I64};
use gemm_dsl::{ArchKind, ElementType, Expr, KernelSpec, LayoutKind, Operand, Role, Tile};

use crate::draw::{FLOATS, element, pick, retyped};
use crate::draw_weights::with_blocks;
use crate::{PLAIN_LAYOUTS, Signature};

const BYTES: [ElementType; 3] = [F8E4M3, F8E4M3, F8E5M2];

pub fn on_950(spec: KernelSpec, _: &mut Rng) -> KernelSpec {
    spec.with_arch(ArchKind::Ascend950)
}

fn typed(spec: KernelSpec, rng: &mut Rng, [a, b]: [ElementType; 2]) -> KernelSpec {
    let spec = on_950(retyped(retyped(spec, "a", a), "b", b).with_hf32(false), rng);
    if element(&spec, "c") == I32 { retyped(spec, "c", pick(rng, &FLOATS)) } else { spec }
}

/// With no scales along k.
pub fn fp8(spec: KernelSpec, rng: &mut Rng) -> KernelSpec {
    let types = [pick(rng, &BYTES), pick(rng, &[F8E4M3, F8E4M3, F8E5M2, F4E2M1])];
    let spec = typed(spec, rng, types);
    let of_a = with_blocks(spec, "xs", Role::Scales(Operand::A), F32, [rng.u32(..2), 0]);
    let of_b = with_blocks(spec, "bs", Role::Scales(Operand::B), pick(rng, &FLOATS), [0, rng.u32(..2)]);
    pick(rng, &[spec, spec, of_a, of_b])
}

pub fn mx(spec: KernelSpec, rng: &mut Rng) -> KernelSpec {
    let (a, b) = (pick(rng, &BYTES), pick(rng, &BYTES));
    let types = pick(rng, &[[a, b], [a, b], [F4E2M1; 2], [F4E2M1; 2], [a, F4E2M1]]);
    let (mut spec, sides) = (typed(spec, rng, types), rng.u8(..8));
    if sides != 0 {
        spec = with_blocks(spec, "xs", Role::Scales(Operand::A), E8M0, [1, 32]);
    }
    if sides != 1 {
        spec = with_blocks(spec, "bs", Role::Scales(Operand::B), E8M0, [32, 1]).layout("bs", pick(rng, &PLAIN_LAYOUTS));
    }
    spec
}

/// As DeepSeek ships it, and its neighbours.
pub fn fp8_in_groups(spec: KernelSpec, rng: &mut Rng) -> KernelSpec {
    let types = [pick(rng, &BYTES), pick(rng, &BYTES)];
    let (mut spec, sides, depth) = (typed(spec, rng, types), rng.u8(..6), pick(rng, &[128, 128, 64, 32, 96, 0]));
    if sides != 0 {
        spec = with_blocks(spec, "xs", Role::Scales(Operand::A), F32, [1, depth]);
    }
    if sides != 1 {
        let (element, width) = (pick(rng, &[F32, F32, Bf16, F16, E8M0]), pick(rng, &[128, 128, 1, 48, 0]));
        spec = with_blocks(spec, "bs", Role::Scales(Operand::B), element, [depth, width]);
    }
    spec
}

fn quantising(spec: KernelSpec, rng: &mut Rng, element: ElementType) -> KernelSpec {
    on_950(retyped(spec, "a", pick(rng, &FLOATS)), rng)
        .layout("a", LayoutKind::RowMajor)
        .with_quantise(element)
        .with_hf32(false)
}

pub fn quantised_to_floats(spec: KernelSpec, rng: &mut Rng) -> KernelSpec {
    let (a, b) = (pick(rng, &BYTES), pick(rng, &BYTES));
    let size = pick(rng, &[32, 32, 32, 64, 128, 0]);
    let [a, b] = if size == 32 { pick(rng, &[[a, b], [F4E2M1; 2], [a, F4E2M1]]) } else { [a, b] };
    let spec = quantising(typed(spec, rng, [a, b]), rng, a);
    let (scales, block) = if size == 32 { (E8M0, [32, 1]) } else { (F32, [size, pick(rng, &[1, 128])]) };
    let spec = if rng.u8(..5) > 0 { with_blocks(spec, "bs", Role::Scales(Operand::B), scales, block) } else { spec };
    if size == 0 { spec.with_dynamic(rng.bool()) } else { spec.with_quantise_block(size) }
}

/// A `c` of narrow floats: as it is, or with scales for rows or for blocks.
pub fn narrow_result(spec: KernelSpec, rng: &mut Rng) -> KernelSpec {
    let spec = on_950(retyped(spec, "c", pick(rng, &[F8E4M3, F8E4M3, F8E5M2, F4E2M1])), rng);
    let (scales, size) = pick(rng, &[(E8M0, 32), (E8M0, 32), (F32, 128), (E8M0, 128), (F32, 32), (F32, 64)]);
    let blocks = with_blocks(spec, "ys", Role::BlockScales, scales, [1, size]);
    pick(rng, &[spec.with_epilogue(*spec.epilogue()), spec.input("ys", Role::RowScales, F32), blocks, blocks, blocks])
}

/// Scales that Fixpipe applies to any sums.
pub fn scaled_stores(spec: KernelSpec, rng: &mut Rng) -> KernelSpec {
    let along = if spec.argument("c").unwrap().layout().is_transposed() { Role::PerRow } else { Role::PerColumn };
    let spec = on_950(retyped(spec, "c", pick(rng, &FLOATS)), rng).input("channel", along, I64);
    let [channel, bias] = ["channel", "bias"].map(Expr::input);
    let biased = spec.input("bias", along, pick(rng, &[I32, F32, Bf16])).with_epilogue((Expr::ACC + bias) * channel);
    pick(rng, &[spec.with_epilogue(Expr::ACC * channel), biased])
}

/// Tiles that suit every narrow float, some so deep that a span of scales is one or two stages.
pub fn deep_tiles(spec: KernelSpec, rng: &mut Rng) -> KernelSpec {
    let l1 = Tile::new(
        pick(rng, &[16, 32, 64, 64, 128]),
        pick(rng, &[32, 64, 128, 128, 256]),
        pick(rng, &[64, 128, 192, 704, 1088]),
    );
    if rng.bool() {
        spec.with_l1(l1)
    } else {
        spec.with_l1(l1).with_l0(Tile::new(pick(rng, &[32, l1.m()]), pick(rng, &[64, l1.n()]), 64))
    }
}
