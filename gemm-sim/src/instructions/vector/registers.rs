//! Moves between the vector unit's registers and UB or the scalar unit, and the scratch bytes of library functions.

use super::lanes::{operand, ub, unaligned_operand};
use super::{Function, VectorOp};
use crate::arch::Timing;
use crate::hardware::Pipe;
use crate::instructions::{Arguments, Decoded, Op, Use};
use crate::report::Checked;
use crate::values::LocalMemory;
use crate::{CoreKind, FaultKind, Region};

/// The bytes of the comparison register.
const COMPARISON: u64 = 16;

#[derive(Clone, Copy, Debug)]
pub(crate) struct RegisterMove {
    /// The function that the kernel called.
    owner: Function,
    kind: Move,
    address: u64,
    bytes: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Move {
    LoadComparison,
    StoreComparison,
    /// The result of `owner`, and maybe its index after it.
    StoreResult {
        indexed: bool,
    },
    Scribble,
    Read(Register),
}

/// The header's `sim::VectorRegister`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Register {
    Sum,
    Extreme,
    Comparison,
}

/// The first bytes of the comparison register, as a number.
pub(super) fn word(register: &[Option<u8>], bytes: u64) -> Option<u32> {
    register[..bytes as usize].iter().rev().try_fold(0, |word, byte| Some(word << 8 | u32::from((*byte)?)))
}

impl VectorOp for RegisterMove {
    fn function(&self) -> Function {
        self.owner
    }

    fn accesses(&self, touch: &mut impl FnMut(Use, Region)) {
        let usage = if self.kind == Move::LoadComparison { Use::Read } else { Use::Write };
        touch(usage, Region::contiguous(self.address, self.bytes));
    }

    fn execute(&self, local: &mut LocalMemory) -> Checked {
        let at = ub(self.address);
        match self.kind {
            Move::LoadComparison => {
                local.vector.comparison =
                    std::array::from_fn(|byte| local.element(at + byte, 1).map(|bits| bits as u8));
            }
            Move::StoreComparison => {
                for (at, byte) in (at..).zip(local.vector.comparison) {
                    local.set_element(at, 1, byte.map(u64::from));
                }
            }
            Move::StoreResult { indexed } => {
                let sum = local.vector.sum.map(|sum| (sum, 0));
                let found = if self.owner == Function::ReduceSum { sum } else { local.vector.extreme };
                let size = self.bytes >> u8::from(indexed);
                local.set_element(at, size, found.map(|(value, _)| value.into()));
                if indexed {
                    local.set_element(at + size as usize, size, found.map(|(_, index)| index.into()));
                }
            }
            Move::Scribble => local.mark(at..at + self.bytes as usize, false),
            Move::Read(register) => {
                let (bits, what) = match register {
                    Register::Sum => (local.vector.sum.map(u64::from), "the last ReduceSum's result"),
                    Register::Extreme => (
                        local.vector.extreme.map(|(value, index)| u64::from(value) | u64::from(index) << 32),
                        "the last maximum or minimum",
                    ),
                    Register::Comparison => {
                        (word(&local.vector.comparison, 4).map(u64::from), "the address that SetCmpMask gave Select")
                    }
                };
                let message = || format!("the kernel reads {what}, which is not defined");
                local.scalar = bits.ok_or_else(|| FaultKind::Uninitialized.because(message()))?;
            }
        }
        Ok(())
    }

    fn cycles(&self, _: &Timing) -> f64 {
        f64::from(u8::from(self.bytes > 0))
    }

    fn answers(&self) -> bool {
        matches!(self.kind, Move::Read(_))
    }
}

pub(super) fn decode(function: Function, args: &mut Arguments<'_>) -> Decoded {
    let named = matches!(function, Function::SetCmpMask | Function::StoreResult | Function::Scribble);
    let owner = if named { Function::read(args)? } else { function };
    let (pipe, kind, address, bytes) = match function {
        Function::ReadRegister => {
            if args.kind == CoreKind::Cube {
                return Err(args.wrong_core("the vector unit"));
            }
            let register = *args.choice("the register", &[Register::Sum, Register::Extreme, Register::Comparison])?;
            (if register == Register::Comparison { Pipe::V } else { Pipe::S }, Move::Read(register), 0, 0)
        }
        Function::StoreResult => {
            let (indexed, by_scalar, dst) = (args.flag(), args.flag(), unaligned_operand(args)?);
            args.aligned(&dst, dst.element.bytes())?;
            let bytes = dst.element.bytes() << u8::from(indexed);
            (if by_scalar { Pipe::S } else { Pipe::V }, Move::StoreResult { indexed }, dst.address, bytes)
        }
        Function::Scribble => (Pipe::V, Move::Scribble, operand(args)?.address, args.field("bytes", 32, 1 << 31)?),
        _ => {
            let tensor = unaligned_operand(args)?;
            args.aligned(&tensor, COMPARISON)?;
            let kind = if function == Function::SetCmpMask { Move::LoadComparison } else { Move::StoreComparison };
            (Pipe::V, kind, tensor.address, COMPARISON)
        }
    };
    Ok(Some((pipe, Op::Vector(RegisterMove { owner, kind, address, bytes }.into()))))
}
