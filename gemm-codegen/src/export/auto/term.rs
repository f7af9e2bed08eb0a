//! The auto policy's arithmetic on terms. They are interned, so equal terms are one, and constants fold.

use internment::Intern;

use crate::host::auto::{Arithmetic, Quantity, Scalar};

#[derive(Clone, Copy, Debug)]
pub(super) struct Terms;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Term(pub Intern<Node>);

#[derive(PartialEq, Eq, Hash)]
pub(super) struct Node {
    pub cpp_type: &'static str,
    /// A name, a literal, or C++ with a `{}` for each operand.
    pub text: String,
    pub operands: Vec<Term>,
    constant: Option<u64>,
    /// If so, its value depends on where it is written.
    pub reads_variable: bool,
}

impl Term {
    fn new<T: Scalar>(text: &str, operands: &[Term], constant: Option<u64>, is_variable: bool) -> Self {
        let reads_variable = is_variable || operands.iter().any(|operand| operand.0.reads_variable);
        Self(Intern::new(Node {
            cpp_type: T::CPP,
            text: text.into(),
            operands: operands.into(),
            constant,
            reads_variable,
        }))
    }

    pub fn named<T: Scalar>(name: &str) -> Quantity<Terms, T> {
        Quantity(Self::new::<T>(name, &[], None, false))
    }

    pub fn variable<T: Scalar>(name: &str) -> Quantity<Terms, T> {
        Quantity(Self::new::<T>(name, &[], None, true))
    }
}

impl Arithmetic for Terms {
    type Of<T: Scalar> = Term;

    /// Rust shows an f32 with just the digits from which C++ gets it back.
    fn constant<T: Scalar>(value: T) -> Term {
        let literal = format!("{value:?}");
        let literal = if literal.ends_with("inf") { literal.replace("inf", "INFINITY") } else { literal + T::SUFFIX };
        Term::new::<T>(&literal, &[], Some(value.to_word()), false)
    }

    fn known<T: Scalar>(value: Term) -> Option<T> {
        value.0.constant.map(T::from_word)
    }

    fn apply<T: Scalar, R: Scalar, const N: usize>(
        cpp: &'static str,
        operands: [Term; N],
        compute: impl FnOnce([T; N]) -> R,
    ) -> Term {
        let known: Vec<T> = operands.into_iter().filter_map(Self::known).collect();
        match known.try_into() {
            Ok(known) => Self::constant(compute(known)),
            Err(_) => Term::new::<R>(cpp, &operands, None, false),
        }
    }

    fn select<T: Scalar>(condition: Term, then: Term, otherwise: Term) -> Term {
        match Self::known(condition) {
            Some(false) => otherwise,
            None if then != otherwise => Term::new::<T>("{} ? {} : {}", &[condition, then, otherwise], None, false),
            _ => then,
        }
    }
}
