//! Marker types stand for run-time values in attributes and field types. Users cannot add their own.

pub trait Sealed {}

/// Declares unit structs that implement `$marker` by naming one value.
macro_rules! markers {
    ($marker:ident::$constant:ident: $kind:ty; $($(#[$doc:meta])* $name:ident => $value:expr,)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug)]
        pub struct $name;
        impl $crate::sealed::Sealed for $name {}
        impl $marker for $name {
            const $constant: $kind = $value;
        }
    )*};
}
