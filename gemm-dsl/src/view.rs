//! Typed views of device memory: the field types of a kernel. The runtime's buffers hand them out.
//!
//! A view that the kernel writes stands for a `&mut` borrow, so it is neither `Copy` nor `Clone`.

use std::fmt;
use std::marker::PhantomData;

use crate::sealed::Sealed;
use crate::value::Value;
use crate::{Argument, Element, KernelArgument, Layout, LayoutKind, ListForm, OfB, Role, RowMajor, Scaled, SplitAxis};

/// How the runtime makes a view. Anyone can, so a launch checks each view against the buffer that it names.
#[doc(hidden)]
pub trait View<'a>: KernelArgument<'a> {
    fn from_value(value: Value<'a>) -> Self;
}

macro_rules! view {
    ($(#[$doc:meta])* $name:ident<T $(= $element:ty)? $(; $rows:ident, $columns:ident)? $(, $param:ident: $bound:ident $(= $default:ty)?)*>,
     $role:expr, $layout:expr $(, $copy:ident)?) => {
        $(#[$doc])*
        pub struct $name<'a, T $(= $element)? $(, const $rows: u32, const $columns: u32)? $(, $param $(= $default)?)*>(
            Value<'a>,
            PhantomData<(T, $($param),*)>,
        );

        view! {
            @impl $name [T: Element $(, const $rows: u32, const $columns: u32)? $(, $param: $bound)*]
            [T $(, const $rows: u32, const $columns: u32)? $(, $param)*] [T $(, $rows, $columns)? $(, $param)*]
            Argument::new("", $role, T::TYPE).with_layout($layout)$(.with_block($rows, $columns))? $(, $copy)?
        }
    };
    (@impl $name:ident [$($bounded:tt)*] [$($declared:tt)*] [$($used:tt)*] $argument:expr) => {
        impl<$($declared)*> Sealed for $name<'_, $($used)*> {}

        impl<'a, $($bounded)*> KernelArgument<'a> for $name<'a, $($used)*> {
            const ARGUMENT: Argument = $argument;

            fn value(&self) -> Value<'a> {
                self.0
            }
        }

        impl<'a, $($bounded)*> View<'a> for $name<'a, $($used)*> {
            fn from_value(value: Value<'a>) -> Self {
                Self(value, PhantomData)
            }
        }

        impl<$($declared)*> fmt::Debug for $name<'_, $($used)*> {
            fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
                formatter.debug_tuple(stringify!($name)).field(&self.0.shape).finish()
            }
        }
    };
    (@impl $name:ident $bounded:tt [$($declared:tt)*] [$($used:tt)*] $argument:expr, Copy) => {
        view!(@impl $name $bounded [$($declared)*] [$($used)*] $argument);

        impl<$($declared)*> Copy for $name<'_, $($used)*> {}

        impl<$($declared)*> Clone for $name<'_, $($used)*> {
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
    /// A second output that turns on requantisation: each row of an 8-bit `c` is divided by `max(|row|)` over the
    /// type's largest value, and that scale is stored here.
    RowScales<T = f32>, Role::RowScales, LayoutKind::RowMajor
}
view! {
    /// A group list of `i32` or `i64` on the device. Its axis and its form have no default.
    Groups<T, S: SplitAxis, F: ListForm>, Role::Groups(S::SPLIT, F::KIND), LayoutKind::RowMajor, Copy
}
view! {
    /// A factor for each block of `ROWS` x `COLUMNS` of the logical `b`, where 0 is the whole axis. `Scales<f16, 128, 1>`
    /// is for groups of 128 along k, and `Scales<f32, 0, 1>` for each channel. It is a matrix of blocks, and row-major but
    /// for the MX scales of `b`, which may be either.
    Scales<T; ROWS, COLUMNS, O: Scaled = OfB, L: Layout = RowMajor>, Role::Scales(O::OPERAND), L::KIND, Copy
}
view! {
    /// A second output that turns on requantisation in blocks of a row: `BlockScales<e8m0, 1, 32>` makes `c` MX. It is what
    /// the next layer takes as `Scales<e8m0, 1, 32, OfA>`.
    BlockScales<T; ROWS, COLUMNS>, Role::BlockScales, LayoutKind::RowMajor
}
view! {
    /// A zero point for each block of `b`, which then means `(stored - zero) * scale`. See [`Scales`].
    Zeros<T; ROWS, COLUMNS, O: Scaled = OfB>, Role::Zeros(O::OPERAND), LayoutKind::RowMajor, Copy
}
