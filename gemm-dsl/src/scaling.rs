//! Scales and zero points. An operand that has them means `(stored - zero) * scale`.

use crate::sealed::Sealed;
use crate::{Argument, ElementType, KernelSpec, Operand, Role};

/// An operand, known at compile time.
pub trait Scaled: Sealed {
    /// This operand as a value.
    const OPERAND: Operand;
}

markers! {
    Scaled::OPERAND: Operand;
    /// Makes [`Scales`](crate::Scales) those of `a`.
    OfA => Operand::A,
    /// Makes [`Scales`](crate::Scales) those of `b`. The default.
    OfB => Operand::B,
}

impl Argument {
    /// Whether it holds scales or zero points.
    pub const fn has_blocks(&self) -> bool {
        matches!(self.role(), Role::Scales(_) | Role::Zeros(_) | Role::BlockScales)
    }

    /// Whether it holds scales that are the same for all k, and so can multiply the product instead of its terms.
    #[doc(hidden)]
    pub const fn scales_the_product(&self) -> bool {
        let is_outside_k = matches!(
            (self.role(), self.block()),
            (Role::Scales(Operand::A), [0 | 1, 0]) | (Role::Scales(Operand::B), [0, 0 | 1])
        );
        is_outside_k && !self.element().is(ElementType::E8M0)
    }
}

#[doc(hidden)]
impl KernelSpec {
    pub const fn scales(&self, operand: Operand) -> Option<&Argument> {
        for_each!(argument in self.arguments() => {
            if matches!(argument.role(), Role::Scales(of) if of as u8 == operand as u8) {
                return Some(argument);
            }
        });
        None
    }

    /// Those that must be applied before all of k is summed.
    pub const fn inner_scales(&self, operand: Operand) -> Option<&Argument> {
        match self.scales(operand) {
            Some(scales) if !scales.scales_the_product() => Some(scales),
            _ => None,
        }
    }

    /// Those that multiply the product.
    pub const fn outer_scales(&self, operand: Operand) -> Option<&Argument> {
        match self.scales(operand) {
            Some(scales) if scales.scales_the_product() => Some(scales),
            _ => None,
        }
    }

    /// Those that the kernel finds for `c`, by the row or by the block.
    pub const fn result_scales(&self) -> Option<&Argument> {
        for_each!(argument in self.arguments() => {
            if matches!(argument.role(), Role::RowScales | Role::BlockScales) {
                return Some(argument);
            }
        });
        None
    }

    /// The columns of each block of `c` that has a scale of its own.
    pub const fn result_block(&self) -> Option<u32> {
        match self.result_scales() {
            Some(scales) if scales.has_blocks() => Some(scales.block()[1]),
            _ => None,
        }
    }

    /// Those of `b`.
    pub const fn zeros(&self) -> Option<&Argument> {
        for_each!(argument in self.arguments() => {
            if matches!(argument.role(), Role::Zeros(_)) {
                return Some(argument);
            }
        });
        None
    }

    /// Whether `acc` is an i32.
    pub const fn has_integer_acc(&self) -> bool {
        let is_scaled = self.scales(Operand::A).is_some() || self.scales(Operand::B).is_some();
        !(self.operand_element().is_float() || is_scaled || self.zeros().is_some() || self.quantises_dynamically())
    }
}
