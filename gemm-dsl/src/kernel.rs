//! The link between a struct of launch arguments and its spec.

use half::{bf16, f16};

use crate::sealed::Sealed;
use crate::value::{Shape, Value};
use crate::{Argument, Element, KernelSpec, Role};

/// A struct whose fields are a kernel's launch arguments. Implement it with [`#[derive(Kernel)]`](macro@crate::Kernel).
pub trait Kernel {
    /// The kernel that the struct describes.
    const SPEC: KernelSpec;

    /// Lends the fields, in the order of [`KernelSpec::arguments`].
    #[doc(hidden)]
    fn with_values<R>(&self, visit: impl FnOnce(&[Value<'_>]) -> R) -> R;
}

/// A type that a field of a kernel can have.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be a kernel argument",
    note = "use In, Out, InOut, InList, OutList, PerRow, PerColumn, PerElement, PerDepth, PerGroup, OutPerRow, RowScales, BlockScales, \
            Scales, Zeros, Groups, f32, f16 or bf16"
)]
pub trait KernelArgument<'a>: Sealed {
    /// What the type says about the argument. The name is empty.
    const ARGUMENT: Argument;

    #[doc(hidden)]
    fn value(&self) -> Value<'a>;
}

macro_rules! scalars {
    ($($rust:ty),*) => {$(
        impl<'a> KernelArgument<'a> for $rust {
            const ARGUMENT: Argument = Argument::new("", Role::Scalar, <$rust>::TYPE);

            fn value(&self) -> Value<'a> {
                Value { owner: None, address: 0, shape: Shape::Scalar((*self).into()) }
            }
        }
    )*};
}

scalars!(f32, f16, bf16);
