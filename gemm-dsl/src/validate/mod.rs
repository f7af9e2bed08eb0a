//! The one validator. It is const, so the derive runs it at `cargo check`. Whatever passes must generate and run clean.

/// Returns an error about a setting or an argument. See [`SpecError::new`] for the template.
macro_rules! refuse {
    ($kind:ident $culprit:expr, $template:expr $(, $word:expr)* $(; $($number:expr),*)?) => {
        return Err($crate::SpecError::new(
            $crate::error::Culprit::$kind($culprit),
            $template,
            &[$($word),*],
            &[$($($number as u64),*)?],
        ))
    };
}

/// The same about a [`Formula`](crate::formula::Formula), at one of its names or methods. The first `$` is its label.
macro_rules! refuse_at {
    ($formula:expr, $token:expr, $template:expr $(, $word:expr)* $(; $($number:expr),*)?) => {
        return Err($crate::SpecError::new(
            $formula.culprit(),
            $template,
            &[$formula.label() $(, $word)*],
            &[$($($number as u64),*)?],
        )
        .at_token($token))
    };
}

mod elements;
mod epilogue;
mod expression;
mod finish;
mod footprint;
mod gating;
mod inputs;
mod method;
mod outputs;
mod pipeline;
mod prologue;
mod scales;
mod schedule;
mod signature;
mod vector;

pub(crate) use elements::cube_operand;
pub use finish::{Finish, OnCube};
pub use footprint::{Feed, Footprint, MX_SPAN, Pipeline};
pub(crate) use method::method_of;
pub use method::{Method, as_stored};
pub(crate) use pipeline::pipeline_of;
pub use scales::MX_BLOCK;
pub use signature::Family;

use crate::{KernelSpec, SpecError};

/// What the validator concluded about a spec. Only the validator makes one.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Design {
    pub family: Family,
    pub method: Method,
    pub pipeline: Pipeline,
    pub finish: Finish,
    /// The most buffers in UB that the generator may use for the expressions.
    pub epilogue_buffers: u64,
    /// The elements of the narrowest chunk that they can work on.
    pub least_chunk: u64,
}

pub(crate) const fn design(spec: &KernelSpec) -> Result<Design, SpecError> {
    let family = attempt!(signature::check(spec));
    attempt!(inputs::check(spec));
    attempt!(outputs::check(spec));
    attempt!(prologue::check(spec, family));
    attempt!(scales::check(spec, family));
    attempt!(method::check(spec, family));
    attempt!(gating::check(spec, family));
    attempt!(epilogue::check(spec));
    attempt!(finish::check(spec));
    attempt!(schedule::check(spec, family));
    let pipeline = pipeline_of(spec);
    attempt!(pipeline::check(spec, &pipeline));
    attempt!(vector::check(spec, &pipeline.capacities));
    let finish = match finish::finish(spec) {
        // Vector cores add it last too, so the bits are the same.
        Finish::Fixpipe(OnCube { row_bias: Some(_), .. }) if !pipeline.row_bias => Finish::Tiles,
        finish => finish,
    };
    Ok(Design {
        family,
        method: method_of(spec),
        pipeline,
        finish,
        epilogue_buffers: vector::buffers(spec),
        least_chunk: vector::least_chunk(spec),
    })
}
