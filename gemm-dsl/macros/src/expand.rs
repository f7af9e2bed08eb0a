//! Prints the `Kernel` impl, and one const check for each attribute and field, so that an error lands on its cause.

use std::collections::BTreeMap;

use proc_macro2::{Delimiter, Group, Ident, Span, TokenStream, TokenTree};
use quote::{ToTokens, format_ident, quote, quote_spanned};
use syn::ext::IdentExt;
use syn::spanned::Spanned;

use crate::parse::{Field, Kernel, Setting};

pub(crate) fn kernel(kernel: &Kernel<'_>) -> TokenStream {
    let Kernel { ident, generics, fields, settings } = kernel;
    let (impl_generics, type_generics, where_clause) = generics.split_for_impl();
    let name = snake_case(&ident.unraw().to_string());
    let arguments = fields.iter().map(|Field { name, ty, .. }| {
        quote_spanned!(ty.span()=> .with_argument(<#ty as ::gemm_dsl::KernelArgument<'_>>::ARGUMENT.with_name(#name)))
    });
    let setters = settings.iter().map(|setting| setter(setting, fields));
    let values = fields.iter().map(|Field { ident, ty, .. }| {
        // `self` must have the hygiene of the method that declares it, which a type from another macro lacks.
        let field = quote!(&self.#ident);
        quote_spanned!(ty.span()=> <#ty as ::gemm_dsl::KernelArgument<'_>>::value(#field))
    });
    let checks = checks(kernel);
    quote! {
        impl #impl_generics ::gemm_dsl::Kernel for #ident #type_generics #where_clause {
            const SPEC: ::gemm_dsl::KernelSpec = ::gemm_dsl::KernelSpec::new(#name) #(#arguments)* #(#setters)*;

            fn with_values<R>(&self, visit: impl ::core::ops::FnOnce(&[::gemm_dsl::internal::Value<'_>]) -> R) -> R {
                visit(&[#(#values),*])
            }
        }

        const _: () = {
            const VERDICT: ::core::result::Result<(), ::gemm_dsl::SpecError> =
                <#ident as ::gemm_dsl::Kernel>::SPEC.validate();
            #checks
        };
    }
}

fn setter(Setting { key, is_output, value, own_names, .. }: &Setting, fields: &[Field<'_>]) -> TokenStream {
    let name = key.unraw().to_string();
    let method = format_ident!("with_{}", if *is_output { "output" } else { &name });
    if own_names.is_empty() {
        return quote!(.#method(#value));
    }
    let output = is_output.then(|| quote!(#name,));
    let own = own_names.iter().map(|name| (Ident::new(name, key.span()), *name));
    let inputs = fields.iter().map(|field| (field.ident.clone(), field.name.as_str())).chain(own);
    // The spans keep their hygiene but leave the user's code, so that rustc does not offer to rename a field.
    let bindings = inputs.map(|(mut ident, name)| {
        ident.set_span(ident.span().located_at(Span::call_site()));
        quote!(#[allow(unused_variables, non_snake_case)] let #ident = ::gemm_dsl::Expr::input(#name);)
    });
    quote!(.#method(#output { #(#bindings)* #value }))
}

fn checks(Kernel { ident, fields, settings, .. }: &Kernel<'_>) -> TokenStream {
    let of_settings = settings.iter().map(|Setting { key, is_output, written, .. }| {
        let (key, kind) = (key.unraw().to_string(), if *is_output { quote!(Output) } else { quote!(Setting) });
        (quote!(::gemm_dsl::internal::Culprit::#kind(#key)), written.clone())
    });
    let of_fields = fields.iter().map(|Field { ident, name, .. }| {
        (quote!(::gemm_dsl::internal::Culprit::Argument(#name)), ident.to_token_stream())
    });
    let culprits: Vec<_> = of_settings.chain(of_fields).collect();
    let all = culprits.iter().map(|(culprit, _)| culprit);
    let mut checks = check_at(ident.to_token_stream(), "report_unless", quote!(&[#(#all),*]));
    for (culprit, written) in &culprits {
        let mut words = BTreeMap::new();
        first_of_each_word(written.clone(), &mut words);
        let names = words.keys();
        checks.extend(check_at(written.clone(), "report", quote!(#culprit, &[#(#names),*])));
        for (name, word) in &words {
            checks.extend(check_at(word.to_token_stream(), "report_token", quote!(#culprit, #name)));
        }
    }
    checks
}

fn first_of_each_word(tokens: TokenStream, words: &mut BTreeMap<String, Ident>) {
    for token in tokens {
        match token {
            TokenTree::Group(group) => first_of_each_word(group.stream(), words),
            TokenTree::Ident(word) => _ = words.entry(word.unraw().to_string()).or_insert(word),
            TokenTree::Punct(_) | TokenTree::Literal(_) => {}
        }
    }
}

/// A call that starts at the first token of `written` and ends at its last, so that rustc underlines all of it.
fn check_at(written: TokenStream, function: &str, culprits: TokenStream) -> TokenStream {
    let spans: Vec<Span> = written.into_iter().map(|token| token.span()).collect();
    let [first, last] = [spans.first(), spans.last()].map(|span| span.copied().unwrap_or_else(Span::call_site));
    let function = Ident::new(function, first);
    let path = quote_spanned!(first=> ::gemm_dsl::internal::#function);
    let mut arguments = Group::new(Delimiter::Parenthesis, quote!(&VERDICT, #culprits));
    arguments.set_span(last);
    quote!(const _: () = #path #arguments;)
}

fn snake_case(name: &str) -> String {
    let mut snake = String::new();
    let mut after_lowercase = false;
    for letter in name.trim_matches('_').chars() {
        if letter.is_uppercase() && after_lowercase {
            snake.push('_');
        }
        after_lowercase = letter.is_lowercase();
        snake.extend(letter.to_lowercase());
    }
    snake
}
