//! Reads the struct and its attributes into plain data, keeping the user's tokens and so their spans.

use proc_macro2::{Literal, Span, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use syn::ext::IdentExt;
use syn::parse::ParseStream;
use syn::spanned::Spanned;
use syn::{Data, DeriveInput, Error, Expr, Fields, GenericParam, Generics, Ident, Result, Token, Type};

use crate::expression::{self, Dialect};
use crate::row::Row;
use crate::settings::ROWS;

pub(crate) struct Kernel<'a> {
    pub ident: &'a Ident,
    pub generics: &'a Generics,
    pub fields: Vec<Field<'a>>,
    pub settings: Vec<Setting>,
}

pub(crate) struct Field<'a> {
    pub ident: &'a Ident,
    pub name: String,
    pub ty: &'a Type,
}

pub(crate) struct Setting {
    /// For a further output, its field.
    pub key: Ident,
    pub is_output: bool,
    /// The argument of the spec's setter.
    pub value: TokenStream,
    /// The value as the user wrote it, or the key if it stands alone.
    pub written: TokenStream,
    /// For an expression, the names that it sees besides the fields.
    pub own_names: &'static [&'static str],
}

#[derive(Clone, Copy)]
enum Syntax {
    /// A marker type, with the trait and the constant that give its value.
    Marker(&'static str, &'static str),
    /// With the number that the key alone stands for, if any.
    Constant(Option<u32>),
    Flag,
    /// An enum, and the variants that their lower-case names stand for.
    Word(&'static str, &'static [&'static str]),
    Expression(&'static [&'static str]),
}

impl Syntax {
    fn of(row: &Row) -> Self {
        match row.ty {
            "ArchKind" => Self::Marker("Arch", "KIND"),
            "PolicyKind" => Self::Marker("Policy", "KIND"),
            "TileOrder" => Self::Marker("Swizzle", "ORDER"),
            "ElementType" => Self::Marker("Element", "TYPE"),
            "Tile" => Self::Marker("TileShape", "TILE"),
            "bool" => Self::Flag,
            "Operand" => Self::Word(row.ty, &["A", "B"]),
            "Widening" => Self::Word(row.ty, &["Never", "Ring", "Once"]),
            "Expr" => Self::Expression(row.binds),
            _ => Self::Constant(row.bare),
        }
    }
}

fn keys() -> impl Iterator<Item = (&'static str, Syntax)> + Clone {
    [("name", Syntax::Constant(None)), ("prologue", Syntax::Expression(&["a"]))]
        .into_iter()
        .chain(ROWS.iter().map(|row| (row.key, Syntax::of(row))))
}

pub(crate) fn kernel(input: &DeriveInput) -> Result<Kernel<'_>> {
    if let Some(parameter) = input.generics.params.iter().find(|each| !matches!(each, GenericParam::Lifetime(_))) {
        let why = "a kernel with type or const parameters cannot be checked at compile time; \
                   build it at run time with `KernelSpec::new`";
        return Err(Error::new_spanned(parameter, why));
    }
    let Data::Struct(syn::DataStruct { fields: Fields::Named(named), .. }) = &input.data else {
        return Err(Error::new_spanned(&input.ident, "a kernel is a struct with the named fields `a`, `b` and `c`"));
    };
    let mut fields = Vec::new();
    for field in &named.named {
        if let Some(attribute) = field.attrs.iter().find(|each| each.path().is_ident("kernel")) {
            return Err(Error::new_spanned(
                attribute,
                "`#[kernel(..)]` goes on the struct, as in `#[kernel(quantise = i8, outputs(pre = acc))]`",
            ));
        }
        fields.extend(field.ident.as_ref().map(|ident| Field {
            ident,
            name: ident.unraw().to_string(),
            ty: &field.ty,
        }));
    }
    // The order of `KernelSpec::arguments`.
    fields.sort_by_key(|field| (!matches!(field.name.as_str(), "a" | "b" | "c"), field.name.clone()));

    let mut settings: Vec<Setting> = Vec::new();
    for attribute in input.attrs.iter().filter(|each| each.path().is_ident("kernel")) {
        let entries = attribute.parse_args_with(|input: ParseStream| input.parse_terminated(entry, Token![,]))?;
        for setting in entries.into_iter().flatten() {
            if settings.iter().any(|earlier| earlier.key == setting.key && earlier.is_output == setting.is_output) {
                return Err(Error::new_spanned(&setting.key, format!("`{}` is set twice", setting.key)));
            }
            settings.push(setting);
        }
    }
    Ok(Kernel { ident: &input.ident, generics: &input.generics, fields, settings })
}

fn entry(input: ParseStream) -> Result<Vec<Setting>> {
    let key: Ident = input.parse()?;
    if key != "outputs" && key != "output" {
        return Ok(vec![setting(key, input)?]);
    }
    if !input.peek(syn::token::Paren) {
        return Err(Error::new_spanned(key, "further outputs are written `outputs(field = expression, ..)`"));
    }
    let outputs;
    syn::parenthesized!(outputs in input);
    Ok(outputs.parse_terminated(output, Token![,])?.into_iter().collect())
}

fn output(input: ParseStream) -> Result<Setting> {
    let (key, _, written): (Ident, Token![=], Expr) = (input.parse()?, input.parse()?, input.parse()?);
    let (value, own_names) = (Dialect::Floats.value(&written)?, &["acc", "gate", "up"]);
    Ok(Setting { key, is_output: true, value, written: written.into_token_stream(), own_names })
}

fn setting(key: Ident, input: ParseStream) -> Result<Setting> {
    let Some((_, syntax)) = keys().find(|(name, _)| key == name) else {
        return Err(unknown_key(&key));
    };
    let has_value = input.parse::<Option<Token![=]>>()?.is_some();
    let (value, written) = match syntax {
        Syntax::Flag if !has_value => (quote!(true), key.to_token_stream()),
        Syntax::Constant(Some(bare)) if !has_value => {
            (Literal::u32_unsuffixed(bare).into_token_stream(), key.to_token_stream())
        }
        _ if !has_value => return Err(Error::new_spanned(&key, format!("`{key}` needs a value: `{key} = ..`"))),
        Syntax::Marker("Swizzle", _) if input.peek(Token![|]) => {
            let closure: syn::ExprClosure = input.parse()?;
            (expression::swizzle(&closure)?, closure.into_token_stream())
        }
        Syntax::Marker(marker, constant) => {
            let ty: Type = input.parse()?;
            let [marker, constant] = [marker, constant].map(|name| Ident::new(name, Span::call_site()));
            (quote_spanned!(ty.span()=> <#ty as ::gemm_dsl::#marker>::#constant), ty.into_token_stream())
        }
        Syntax::Constant(_) | Syntax::Flag => {
            let value = input.parse::<Expr>()?.into_token_stream();
            (value.clone(), value)
        }
        Syntax::Word(ty, variants) => {
            let word: Ident = input.parse()?;
            let Some(variant) = variants.iter().find(|variant| word == variant.to_lowercase()) else {
                let words: Vec<_> = variants.iter().map(|variant| format!("`{}`", variant.to_lowercase())).collect();
                return Err(Error::new_spanned(word, format!("expected {}", words.join(" or "))));
            };
            let [ty, variant] = [ty, variant].map(|name| Ident::new(name, Span::call_site()));
            (quote!(::gemm_dsl::#ty::#variant), word.into_token_stream())
        }
        Syntax::Expression(_) => {
            let written: Expr = input.parse()?;
            (Dialect::Floats.value(&written)?, written.into_token_stream())
        }
    };
    let own_names = if let Syntax::Expression(names) = syntax { names } else { &[] };
    Ok(Setting { key, is_output: false, value, written, own_names })
}

fn unknown_key(key: &Ident) -> Error {
    let written = key.to_string();
    let names = keys().map(|(name, _)| name).chain(["outputs"]);
    let hint = match names.clone().min_by_key(|name| strsim::damerau_levenshtein(name, &written)) {
        Some(name) if strsim::damerau_levenshtein(name, &written) <= 2 => format!("did you mean `{name}`?"),
        _ => format!("the keys are {}", names.collect::<Vec<_>>().join(", ")),
    };
    Error::new_spanned(key, format!("unknown key `{key}`; {hint}"))
}
