//! Typed views of device memory: the field types of a kernel. The runtime's buffers hand them out.
//!
//! A view that the kernel writes stands for a `&mut` borrow, so it is neither `Copy` nor `Clone`.

use std::fmt;
use std::marker::PhantomData;

use crate::sealed::Sealed;
use crate::value::Value;
use crate::{Argument, Element, KernelArgument, Layout, LayoutKind, ListForm, Role, RowMajor, SplitAxis};

/// How the runtime makes a view. Anyone can, so a launch checks each view against the buffer that it names.
#[doc(hidden)]
pub trait View<'a>: KernelArgument<'a> {
    fn from_value(value: Value<'a>) -> Self;
}

macro_rules! view {
    ($(#[$doc:meta])* $name:ident<T $(= $element:ty)? $(, $param:ident: $bound:ident $(= $default:ty)?)*>,
     $role:expr, $layout:expr $(, $copy:ident)?) => {
        $(#[$doc])*
        pub struct $name<'a, T $(= $element)? $(, $param $(= $default)?)*>(Value<'a>, PhantomData<(T, $($param),*)>);

        impl<T $(, $param)*> Sealed for $name<'_, T $(, $param)*> {}

        impl<'a, T: Element $(, $param: $bound)*> KernelArgument<'a> for $name<'a, T $(, $param)*> {
            const ARGUMENT: Argument = Argument::new("", $role, T::TYPE).with_layout($layout);

            fn value(&self) -> Value<'a> {
                self.0
            }
        }

        impl<'a, T: Element $(, $param: $bound)*> View<'a> for $name<'a, T $(, $param)*> {
            fn from_value(value: Value<'a>) -> Self {
                Self(value, PhantomData)
            }
        }

        impl<T $(, $param)*> fmt::Debug for $name<'_, T $(, $param)*> {
            fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
                formatter.debug_tuple(stringify!($name)).field(&self.0.shape).finish()
            }
        }

        view!(@copy $($copy)? [$name $($param)*]);
    };
    (@copy [$($unused:ident)*]) => {};
    (@copy Copy [$name:ident $($param:ident)*]) => {
        impl<T $(, $param)*> Copy for $name<'_, T $(, $param)*> {}

        impl<T $(, $param)*> Clone for $name<'_, T $(, $param)*> {
            fn clone(&self) -> Self {
                *self
            }
        }
    };
}

view! {
    /// The operand `a` or `b`: one matrix, or evenly spaced ones for batches and groups.
    In<T, L: Layout = RowMajor>, Role::In, L::KIND, Copy
}
view! {
    /// The operand `a` or `b`, as a separate tensor for each group.
    InList<T, L: Layout = RowMajor>, Role::InList, L::KIND, Copy
}
view! {
    /// The result `c` or a further output: one matrix, or evenly spaced ones for batches and groups.
    Out<T, L: Layout = RowMajor>, Role::Out, L::KIND
}
view! {
    /// The result `c`, as a separate tensor for each group.
    OutList<T, L: Layout = RowMajor>, Role::OutList, L::KIND
}
view! {
    /// A result `c` whose old value the epilogue reads, as in `alpha * acc + beta * c`.
    InOut<T, L: Layout = RowMajor>, Role::InOut, L::KIND
}
view! {
    /// An epilogue input with a value for each row of `c`, such as per-token scales.
    PerRow<T>, Role::PerRow, LayoutKind::RowMajor, Copy
}
view! {
    /// An epilogue input with a value for each column of `b`, such as a bias. Each group has its own.
    PerColumn<T>, Role::PerColumn, LayoutKind::RowMajor, Copy
}
view! {
    /// An epilogue input with the shape of the product and the layout of `c`, such as a residual.
    PerElement<T, L: Layout = RowMajor>, Role::PerElement, L::KIND, Copy
}
view! {
    /// A prologue input with a value for each column of `a`, such as a norm's weight. Groups may share it.
    PerDepth<T>, Role::PerDepth, LayoutKind::RowMajor, Copy
}
view! {
    /// An input with one value for each group or product, such as an expert's scale. A dense kernel has one in all.
    PerGroup<T>, Role::PerGroup, LayoutKind::RowMajor, Copy
}
view! {
    /// A further output with a value for each row, such as a sum of squares.
    OutPerRow<T>, Role::OutPerRow, LayoutKind::RowMajor
}
view! {
    /// A second output that turns on requantisation: each row of an i8 `c` is divided by `max(|row|) / 127`, and that
    /// scale is stored here.
    RowScales<T = f32>, Role::RowScales, LayoutKind::RowMajor
}
view! {
    /// A group list of `i32` or `i64` on the device. Its axis and its form have no default.
    Groups<T, S: SplitAxis, F: ListForm>, Role::Groups(S::SPLIT, F::KIND), LayoutKind::RowMajor, Copy
}
