//! Prints the auto policy's search as C++, by running it on terms.

mod printer;
mod term;

use self::printer::Printer;
use self::term::{Term, Terms};
use crate::Unit;
use crate::host::auto::{Count, Flow, Given, Offer, Quantity, Scalar, Search, Truth};

/// The body of a function that takes the `Given` of `auto.cpp`, and returns a `Weighed`.
pub(super) fn search(units: &[Unit]) -> String {
    let given = Given {
        sizes: ["given.m", "given.n", "given.k", "given.count"].map(Term::named),
        leading: ["given.leadingA", "given.leadingB", "given.leadingC"].map(Term::named),
        cores: Term::named("given.cores"),
        physical_cores: Term::named("given.physicalCores"),
    };
    let mut code = Code::default();
    let best = Search::new(units, &given).likeliest(&mut code);
    let (tiling, fields) = (best.tiling.into_array().map(|size| size.0), ["{}"; 9].join(", "));
    code.simple(
        format!("return {{ {{}}, {{ {{}}, {{ {fields} }} }} }}"),
        [best.cycles.0, best.unit.0].into_iter().chain(tiling),
    );
    Printer::print(&code.0)
}

/// A line of C++ with a `{}` for each term, and the block that it opens, if any.
struct Statement {
    text: String,
    terms: Vec<Term>,
    block: Option<(Vec<Statement>, &'static str)>,
}

#[derive(Default)]
struct Code(Vec<Statement>);

impl Code {
    fn simple(&mut self, text: String, terms: impl IntoIterator<Item = Term>) {
        self.0.push(Statement { text, terms: terms.into_iter().collect(), block: None });
    }

    /// `end` closes the block.
    fn compound(&mut self, text: String, terms: Vec<Term>, end: &'static str, body: impl FnOnce(&mut Self)) {
        let mut inner = Self::default();
        body(&mut inner);
        if !inner.0.is_empty() {
            self.0.push(Statement { text, terms, block: Some((inner.0, end)) });
        }
    }
}

impl Flow<Terms> for Code {
    fn when(&mut self, condition: Truth<Terms>, body: impl FnOnce(&mut Self)) {
        match condition.known() {
            Some(true) => body(self),
            Some(false) => {}
            None => self.compound("if ({})".into(), vec![condition.0], "}", body),
        }
    }

    fn variable<T: Scalar>(&mut self, name: &str, value: T) -> Quantity<Terms, T> {
        self.simple(format!("{} {name} = {{}}", T::CPP), [Quantity::<Terms, T>::from(value).0]);
        Term::variable(name)
    }

    fn assign<T: Scalar>(&mut self, variable: &mut Quantity<Terms, T>, value: Quantity<Terms, T>) {
        self.simple("{} = {}".into(), [variable.0, value.0]);
    }

    fn each_offered<const N: usize>(
        &mut self,
        (name, parameters): (&'static str, [&str; N]),
        produce: impl FnOnce(&mut Self, Offer<'_, Self, Terms, N>),
        mut consume: impl FnMut(&mut Self, [Count<Terms>; N]),
    ) {
        let declared = parameters.map(|parameter| format!("uint32_t {parameter}")).join(", ");
        let head = format!("const auto {name} = [&]({declared})");
        self.compound(head, Vec::new(), "};", |code| consume(code, parameters.map(Term::named)));
        produce(self, &mut |code, item| {
            code.simple(format!("{name}({})", ["{}"; N].join(", ")), item.map(|each| each.0))
        });
    }
}
