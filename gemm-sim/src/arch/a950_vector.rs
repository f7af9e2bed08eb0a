//! The types that the memory-based vector functions of Ascend 950 take. It has all of A2's.

use super::{Casts, VectorUnit, a2_vector};
use crate::element::Element::{self, *};
use crate::instructions::Function::{self, *};

pub(super) const UNIT: VectorUnit = VectorUnit {
    elements,
    conversions: a2_vector::UNIT.conversions,
    casts: &[
        Casts { from: &[F16, Bf16, I16, E4m3, E5m2, Hif8], to: &[F32], modes: 0..=0 },
        Casts { from: &[I4, I8, U8, Hif8], to: &[F16], modes: 0..=0 },
        Casts { from: &[I4, E2m1, E1m2], to: &[Bf16], modes: 0..=0 },
        Casts { from: &[I4], to: &[I16], modes: 0..=0 },
        Casts { from: &[I8], to: &[I16, I32], modes: 0..=0 },
        Casts { from: &[U8], to: &[U16, U32], modes: 0..=0 },
        Casts { from: &[I16], to: &[I4, U8, I32, U32], modes: 0..=0 },
        Casts { from: &[U16], to: &[U8, U32], modes: 0..=0 },
        Casts { from: &[I32], to: &[U8, I16, U16, I64], modes: 0..=0 },
        Casts { from: &[U32], to: &[U8, I16, U16], modes: 0..=0 },
        Casts { from: &[I64], to: &[I32], modes: 0..=0 },
        // From I32 the mode is ignored.
        Casts { from: &[F32, I32], to: &[F16], modes: 0..=6 },
        Casts { from: &[F32], to: &[F32, Bf16, I16, I32, I64], modes: 1..=5 },
        Casts { from: &[F32], to: &[E4m3, E5m2], modes: 1..=1 },
        Casts { from: &[F32, F16], to: &[Hif8], modes: 4..=4 },
        Casts { from: &[F16], to: &[Bf16, I16, I32], modes: 1..=5 },
        Casts { from: &[Bf16], to: &[F16, I32, E2m1, E1m2], modes: 1..=5 },
        Casts { from: &[I64], to: &[F32], modes: 1..=5 },
        Casts { from: &[I32], to: &[F32], modes: 0..=5 },
        Casts { from: &[I16], to: &[F16], modes: 0..=5 },
        Casts { from: &[F16], to: &[I4, I8, U8], modes: 0..=5 },
    ],
    has_more_integers: true,
    flushes_subnormals: true,
    has_one_overflow_mode: false,
};

fn elements(function: Function) -> &'static [Element] {
    match function {
        Add | Sub | Mul | Max | Min | Adds | Muls | Maxs | Mins => &[F16, Bf16, F32, I16, I32],
        Axpy | FusedMulAdd | Select => &[F16, Bf16, F32],
        Compare | CompareScalar => &[F16, Bf16, F32, I32],
        And | Or | Not => &[I8, U8, I16, U16, I32, U32],
        ShiftLeft | ShiftRight => &[U8, I16, U16, I32, U32],
        Duplicate => &[I8, U8, E4m3, E5m2, Hif8, E8m0, I16, U16, F16, Bf16, I32, U32, F32],
        TransDataTo5HD => &[I8, U8, I16, U16, F16, Bf16, I32, U32, F32],
        _ => (a2_vector::UNIT.elements)(function),
    }
}
