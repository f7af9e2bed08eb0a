//! What the host's logic runs on: this process, or a printer of code that will run it elsewhere.
//!
//! Whatever depends on the kernel alone is plain Rust. Whatever depends on a launch goes through a machine.

use std::fmt::Display;

use gemm_dsl::internal::{Extent, Number, Saturating, Shape, Value};

use super::ShapeError;

pub(crate) type Checked<T = ()> = Result<T, ShapeError>;

/// The kinds of refusal that the C interface tells apart.
#[derive(Clone, Copy)]
pub(crate) enum Refusal {
    Invalid,
    Overlap,
}

pub(crate) trait Machine: Sized {
    type Number: Number;

    /// Names a value, so that printed code computes it once.
    fn define(&mut self, name: impl Display, value: Self::Number) -> Self::Number;

    /// Names a value that [`assign`](Self::assign) may change.
    fn variable(&mut self, name: impl Display, value: u64) -> Self::Number;

    fn assign(&mut self, variable: &mut Self::Number, value: Self::Number);

    /// Runs `body` for each number below `end`.
    fn each(&mut self, name: &str, end: Self::Number, body: impl FnMut(&mut Self, Self::Number) -> Checked) -> Checked;

    /// `message` is given the way to show a number.
    fn require(
        &mut self,
        holds: <Self::Number as Number>::Truth,
        refusal: Refusal,
        message: impl FnOnce(fn(Self::Number) -> String) -> String,
    ) -> Checked;

    /// One tensor of the list that is the spec's argument number `argument`.
    fn list_item(&mut self, argument: usize, index: Self::Number) -> Extent<Self::Number>;
}

/// Runs the logic now, on the values of a launch.
pub(super) struct Evaluator<'a>(pub &'a [Value<'a>]);

impl Machine for Evaluator<'_> {
    type Number = Saturating;

    fn define(&mut self, _: impl Display, value: Saturating) -> Saturating {
        value
    }

    fn variable(&mut self, _: impl Display, value: u64) -> Saturating {
        value.into()
    }

    fn assign(&mut self, variable: &mut Saturating, value: Saturating) {
        *variable = value;
    }

    fn each(&mut self, _: &str, end: Saturating, mut body: impl FnMut(&mut Self, Saturating) -> Checked) -> Checked {
        (0..end.0).try_for_each(|index| body(self, index.into()))
    }

    #[inline]
    fn require(
        &mut self,
        holds: bool,
        _: Refusal,
        message: impl FnOnce(fn(Saturating) -> String) -> String,
    ) -> Checked {
        if holds { Ok(()) } else { Err(ShapeError(message(|number| number.to_string()))) }
    }

    fn list_item(&mut self, argument: usize, index: Saturating) -> Extent<Saturating> {
        let Shape::List(items) = self.0[argument].shape else { unreachable!("the kinds were checked") };
        items[index.0 as usize].map(Saturating)
    }
}
