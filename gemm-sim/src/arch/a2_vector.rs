//! The types that the vector instructions of Atlas A2 and A3 take.

use super::{Casts, VectorUnit};
use crate::element::Element::{self, *};
use crate::instructions::Function::{self, *};

pub(super) const UNIT: VectorUnit = VectorUnit {
    elements,
    conversions,
    casts: &[
        Casts { from: &[F16, Bf16, I16], to: &[F32], modes: 0..=0 },
        Casts { from: &[I4, I8, U8], to: &[F16], modes: 0..=0 },
        Casts { from: &[I32], to: &[I16, I64], modes: 0..=0 },
        Casts { from: &[I64], to: &[I32], modes: 0..=0 },
        // From I32 the mode is ignored.
        Casts { from: &[F32, I32], to: &[F16], modes: 0..=6 },
        Casts { from: &[F32], to: &[F32, Bf16, I16, I32, I64], modes: 1..=5 },
        Casts { from: &[F16], to: &[I16, I32], modes: 1..=5 },
        Casts { from: &[Bf16], to: &[I32], modes: 1..=5 },
        Casts { from: &[I64], to: &[F32], modes: 1..=5 },
        Casts { from: &[I32], to: &[F32], modes: 0..=5 },
        Casts { from: &[I16], to: &[F16], modes: 0..=5 },
        Casts { from: &[F16], to: &[I4, I8, U8], modes: 0..=5 },
    ],
    has_more_integers: false,
    flushes_subnormals: false,
    has_one_overflow_mode: true,
};

fn elements(function: Function) -> &'static [Element] {
    match function {
        Add | Sub | Mul | Max | Min | Adds | Muls | Maxs | Mins | CreateVecIndex => &[F16, F32, I16, I32],
        Relu | Compare | CompareScalar => &[F16, F32, I32],
        AddRelu | SubRelu => &[F16, F32, I16],
        Div | Abs | Exp | Ln | Sqrt | Rsqrt | Reciprocal | LeakyRelu | Select => &[F16, F32],
        Axpy | MulAddDst | FusedMulAdd | FusedMulAddRelu | Sort32 | Sort | MrgSort => &[F16, F32],
        WholeReduceSum | WholeReduceMax | WholeReduceMin | ReduceSum | ReduceMax | ReduceMin => &[F16, F32],
        BlockReduceSum | BlockReduceMax | BlockReduceMin | PairReduceSum => &[F16, F32],
        And | Or | Not => &[I16, U16],
        ShiftLeft | ShiftRight => &[I16, U16, I32, U32],
        Duplicate | Copy | Brcb | Gather | GatherMask => &[I16, U16, F16, Bf16, I32, U32, F32],
        Gatherb => &[U16, U32],
        Transpose => &[I8, U8, I16, U16, F16, Bf16, I32, U32, F32],
        TransDataTo5HD => &[I8, U8, I16, U16, F16, I32, U32, F32],
        Cast | CastDeq | AddReluCast | SubReluCast | MulCast | AddDeqRelu => &[],
        SetVectorMask | SetCmpMask | GetCmpMask | ReadRegister | StoreResult | Scribble => &[],
    }
}

fn conversions(function: Function) -> &'static [(Element, Element)] {
    match function {
        Axpy | MulAddDst => &[(F16, F32)],
        AddReluCast | SubReluCast => &[(F32, F16), (F16, I8), (I16, I8)],
        MulCast => &[(F16, I8), (F16, U8)],
        AddDeqRelu => &[(I32, F16)],
        CastDeq => &[(I16, I8), (I16, U8)],
        _ => &[],
    }
}
