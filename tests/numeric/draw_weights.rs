//! Random low-bit weights, with scales and zero points.

use fastrand::Rng;
use gemm_dsl::ElementType::{Bf16, E8M0, F4E2M1, F8E4M3, F8E5M2, F16, F32, I4, I8};
use gemm_dsl::{Argument, ElementType, KernelSpec, LayoutKind, Operand, Role, Tile, Widening};

use crate::Signature;
use crate::draw::{FLOATS, element, pick, retyped};

fn typed(spec: KernelSpec, rng: &mut Rng, [a, b]: [ElementType; 2]) -> KernelSpec {
    let spec = retyped(retyped(spec, "a", a), "b", b).with_hf32(false);
    let plain = *spec.epilogue() == gemm_dsl::Expr::ACC && !a.is_float();
    if plain && rng.u8(..4) > 0 { retyped(spec, "c", pick(rng, &FLOATS)) } else { spec }
}

pub fn with_blocks(
    spec: KernelSpec,
    name: &str,
    role: Role,
    element: ElementType,
    [rows, columns]: [u32; 2],
) -> KernelSpec {
    spec.with_argument(Argument::new(name, role, element).with_block(rows, columns))
}

/// Mostly such as vector cores can apply to integer sums.
fn scaled(mut spec: KernelSpec, rng: &mut Rng, is_likely_direct: bool) -> KernelSpec {
    let any = |rng: &mut Rng| [pick(rng, &[0, 0, 16, 32, 48, 128, 512]), pick(rng, &[1, 1, 1, 0, 16, 48])];
    let block = if is_likely_direct && rng.u8(..5) > 0 { [pick(rng, &[0, 0, 64, 64, 128, 192]), 1] } else { any(rng) };
    if rng.u8(..5) > 0 {
        spec = with_blocks(spec, "bs", Role::Scales(Operand::B), pick(rng, &[F16, F16, Bf16, F32, F32, E8M0]), block);
    }
    if rng.u8(..5) < 2 {
        let block = if rng.u8(..4) > 0 { block } else { any(rng) };
        spec = with_blocks(spec, "bz", Role::Zeros(Operand::B), pick(rng, &[I4, I4, I8, F16, Bf16, F32]), block);
    }
    if rng.u8(..5) == 0 {
        spec = with_blocks(spec, "xs", Role::Scales(Operand::A), pick(rng, &FLOATS), [rng.u32(..2), 0]);
    }
    spec
}

/// Against a float `a`.
pub fn narrow_weights(spec: KernelSpec, rng: &mut Rng) -> KernelSpec {
    let types = [pick(rng, &[F16, F16, Bf16, Bf16, F32]), pick(rng, &[I4, I4, I8, F8E4M3, F8E5M2, F4E2M1])];
    scaled(typed(spec, rng, types), rng, false)
}

fn mostly_by_rows(spec: KernelSpec, rng: &mut Rng) -> KernelSpec {
    let has_others = spec.arguments()[3..].iter().any(|argument| argument.is_matrix());
    if rng.u8(..6) == 0 || has_others {
        spec
    } else {
        spec.layout("a", LayoutKind::RowMajor).layout("c", LayoutKind::RowMajor)
    }
}

pub fn integer_weights(spec: KernelSpec, rng: &mut Rng) -> KernelSpec {
    let types = pick(rng, &[[I8, I4], [I8, I4], [I4, I4], [I8, I8]]);
    scaled(typed(mostly_by_rows(spec, rng), rng, types), rng, true)
}

pub fn in_digits(spec: KernelSpec, rng: &mut Rng) -> KernelSpec {
    let types = [pick(rng, &FLOATS), pick(rng, &[I4, I8])];
    scaled(typed(mostly_by_rows(spec, rng), rng, types), rng, true).with_digits(true)
}

pub fn widened(spec: KernelSpec, rng: &mut Rng) -> KernelSpec {
    let is_narrow = element(&spec, "b").size() == 1;
    if is_narrow { spec.with_widen(pick(rng, &[Widening::Ring, Widening::Once, Widening::Once])) } else { spec }
}

/// Small tiles that suit nibbles.
pub fn wide_tiles(spec: KernelSpec, rng: &mut Rng) -> KernelSpec {
    let l1 = Tile::new(16 * rng.u32(1..=5), pick(rng, &[32, 48, 64, 64, 128, 320]), 64 * rng.u32(1..=5));
    let l0 = Tile::new(pick(rng, &[16, l1.m()]), pick(rng, &[64, l1.n()]), 64);
    if rng.bool() { spec.with_l1(l1) } else { spec.with_l1(l1).with_l0(l0) }
}
