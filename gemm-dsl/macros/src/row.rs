//! A row of the table of settings, as the derive reads it and as gemm-dsl is handed it.

use proc_macro2::{Ident, TokenStream};
use quote::{format_ident, quote};

/// What only gemm-dsl can resolve is kept as text.
pub(crate) struct Row {
    pub docs: &'static [&'static str],
    pub key: &'static str,
    pub ty: &'static str,
    pub default: Option<&'static str>,
    pub class: &'static str,
    pub section: &'static str,
    pub settled_by: &'static [&'static str],
    pub bare: Option<u32>,
    pub binds: &'static [&'static str],
}

/// Declares `ROWS`.
macro_rules! rows {
    (@option) => { None };
    (@option $value:expr) => { Some($value) };
    ($(
        $(#[doc = $doc:literal])*
        $key:ident: $ty:ident $(= $default:expr)?, $class:ident, in $section:ident
        $(, settled_by: [$($policy:ident),*])? $(, bare: $bare:literal)? $(, binds: [$($name:ident),*])?;
    )*) => {
        pub(crate) const ROWS: &[$crate::row::Row] = &[$($crate::row::Row {
            docs: &[$($doc),*],
            key: stringify!($key),
            ty: stringify!($ty),
            default: rows!(@option $(stringify!($default))?),
            class: stringify!($class),
            section: stringify!($section),
            settled_by: &[$($(stringify!($policy)),*)?],
            bare: rows!(@option $($bare)?),
            binds: &[$($(stringify!($name)),*)?],
        }),*];
    };
}

pub(crate) use rows;

/// `callback! { spec; /// docs  key, with_key: Type [default] Setting { .. }; .. }`, where each default may read `spec`.
pub(crate) fn call_with(callback: &Ident, rows: &[Row]) -> TokenStream {
    let rows = rows.iter().map(|row| {
        let Row { docs, key: name, binds, .. } = row;
        let [key, ty, class, section] = [row.key, row.ty, row.class, row.section].map(|word| format_ident!("{word}"));
        let setter = format_ident!("with_{key}");
        let default: TokenStream = row.default.unwrap_or_default().parse().expect("it was an expression");
        let policies = row.settled_by.iter().map(|policy| format_ident!("{policy}"));
        let bare = row.bare.map_or(quote!(None), |number| quote!(Some(#number)));
        quote! {
            #(#[doc = #docs])*
            #key, #setter: #ty [#default] Setting {
                key: #name,
                class: Class::#class,
                section: Section::#section,
                settled_by: &[#(PolicyKind::#policies),*],
                bare: #bare,
                binds: &[#(#binds),*],
            };
        }
    });
    quote!(#callback! { spec; #(#rows)* })
}
