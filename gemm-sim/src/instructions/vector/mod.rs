//! The vector instructions. They share one opcode, and a record's first word picks the function.
//!
//! Masks are resolved by the header, so a record says all that its instruction does. An instruction whose footprint
//! depends on data comes twice: as a survey, which tells the kernel's process the footprint, and then with it.

mod arithmetic;
mod banks;
mod brcb;
mod cast;
mod compare;
mod copy;
mod element_wise;
mod gather;
mod gather_mask;
mod lanes;
mod mask;
mod quantize;
mod reduce;
mod registers;
mod select;
mod sort;
mod total;
mod transpose;

use super::arguments::Arguments;
use super::{Cost, DataOp, Decoded, Op, Use};
use crate::Region;
use crate::arch::Timing;
use crate::hardware::{Pipe, Space};
use crate::report::Checked;
use crate::values::{Data, LocalMemory};

type Decoder = fn(Function, &mut Arguments<'_>) -> Decoded;

macro_rules! functions {
    ($($decode:path => $($function:ident)*;)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub(crate) enum Function {
            $($($function,)*)*
        }

        const FUNCTIONS: &[(Function, &str, Decoder)] =
            &[$($((Function::$function, stringify!($function), $decode),)*)*];
    };
}

// In the order of the header's `sim::Function`.
functions! {
    element_wise::decode =>
        Add Sub Mul Div Max Min And Or AddRelu SubRelu MulAddDst FusedMulAdd FusedMulAddRelu
        AddReluCast SubReluCast MulCast AddDeqRelu
        Adds Muls Maxs Mins LeakyRelu ShiftLeft ShiftRight Axpy
        Abs Relu Exp Ln Sqrt Rsqrt Reciprocal Not Copy Cast Duplicate CreateVecIndex;
    quantize::decode => CastDeq;
    compare::decode => Compare CompareScalar;
    select::decode => Select;
    reduce::decode =>
        WholeReduceSum WholeReduceMax WholeReduceMin BlockReduceSum BlockReduceMax BlockReduceMin PairReduceSum;
    total::decode => ReduceSum ReduceMax ReduceMin;
    brcb::decode => Brcb;
    gather::decode => Gather Gatherb;
    gather_mask::decode => GatherMask;
    transpose::decode => Transpose;
    transpose::decode_blocks => TransDataTo5HD;
    sort::decode => Sort32 Sort;
    sort::decode_merge => MrgSort;
    mask::decode_setter => SetVectorMask;
    registers::decode => SetCmpMask GetCmpMask ReadRegister StoreResult Scribble;
}

impl Function {
    fn name(self) -> &'static str {
        FUNCTIONS[self as usize].1
    }

    /// Reads one from a record, and names it in reports from then on.
    fn read(args: &mut Arguments<'_>) -> Checked<Self> {
        let &(function, name, _) = args.choice("the function", FUNCTIONS)?;
        args.name = name;
        Ok(function)
    }
}

pub(super) fn decode(args: &mut Arguments<'_>) -> Decoded {
    let function = Function::read(args)?;
    FUNCTIONS[function as usize].2(function, args)
}

/// A [`DataOp`] that touches only UB and the vector unit's registers.
trait VectorOp: Into<Vector> {
    fn function(&self) -> Function;
    fn accesses(&self, touch: &mut impl FnMut(Use, Region));
    fn execute(&self, local: &mut LocalMemory) -> Checked;
    fn cycles(&self, timing: &Timing) -> f64;

    /// Whether the kernel waits for what it leaves in `LocalMemory::scalar`.
    fn answers(&self) -> bool {
        false
    }

    fn issue(self) -> Decoded {
        Ok(Some((Pipe::V, Op::Vector(self.into()))))
    }
}

macro_rules! vector_ops {
    ($($module:ident::$op:ident,)*) => {
        #[derive(Clone, Copy, Debug)]
        pub(crate) enum Vector {
            $($op($module::$op),)*
        }

        $(impl From<$module::$op> for Vector {
            fn from(op: $module::$op) -> Self {
                Self::$op(op)
            }
        })*

        impl Vector {
            pub fn answers(&self) -> bool {
                match self {
                    $(Self::$op(op) => op.answers(),)*
                }
            }
        }

        impl DataOp for Vector {
            fn name(&self) -> &'static str {
                match self {
                    $(Self::$op(op) => op.function().name(),)*
                }
            }

            #[inline]
            fn accesses(&self, mut touch: impl FnMut(Use, Space, Region)) {
                let mut touch = |usage, region: Region| {
                    if !region.is_empty() {
                        touch(usage, Space::Ub, region);
                    }
                };
                // Each caller would otherwise get its own copy of every instruction's loops.
                let mut shared: &mut dyn FnMut(Use, Region) = &mut touch;
                match self {
                    $(Self::$op(op) => op.accesses(&mut shared),)*
                }
            }

            fn execute(&self, data: &mut Data<'_>) -> Checked {
                match self {
                    $(Self::$op(op) => op.execute(data.local),)*
                }
            }

            #[inline]
            fn cost(&self, timing: &Timing) -> Cost {
                Cost::Cycles(match self {
                    $(Self::$op(op) => op.cycles(timing),)*
                })
            }
        }
    };
}

vector_ops! {
    element_wise::ElementWise,
    copy::RowCopy,
    quantize::Quantize,
    compare::Compare,
    select::Select,
    reduce::Reduce,
    total::Total,
    brcb::Brcb,
    gather::Gather,
    gather_mask::GatherMask,
    transpose::Transpose,
    transpose::TransposeBlocks,
    sort::Sort,
    sort::Merge,
    registers::RegisterMove,
}
