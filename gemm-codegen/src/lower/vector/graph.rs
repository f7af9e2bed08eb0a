//! All the expressions of one scope as one graph, so that what they share is computed once.

use gemm_dsl::internal::{Binary, Logic, Node, Reduction, Relation, Scope, Terms, Unary};
use gemm_dsl::{KernelSpec, Role};

/// Gives a row of zeros a scale that can be divided by.
const SMALLEST_PEAK: f32 = 1e-30;

/// Where a value that is not computed comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Source {
    Argument(usize),
    /// `a`, as it was given.
    Operand,
    Sums,
    /// What the prologue divided each row by.
    PreparedScale,
    Gate,
    Up,
    /// The term of this index, which has been computed for each row of the band.
    Kept(usize),
}

/// Operands are indices of earlier terms.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Term {
    Input(Source),
    /// The bits of an f32.
    Constant(u32),
    /// Of a row.
    Length,
    Unary(Unary, usize),
    Binary(Binary, usize, usize),
    /// Over a whole row.
    Fold(Binary, usize),
    Compare(Relation, usize, usize),
    Logic(Logic, usize, usize),
    Not(usize),
    Select(usize, usize, usize),
}

impl Term {
    pub fn operands(self) -> Vec<usize> {
        match self {
            Self::Input(_) | Self::Constant(_) | Self::Length => vec![],
            Self::Unary(_, x) | Self::Fold(_, x) | Self::Not(x) => vec![x],
            Self::Binary(_, x, y) | Self::Compare(_, x, y) | Self::Logic(_, x, y) => vec![x, y],
            Self::Select(condition, x, y) => vec![condition, x, y],
        }
    }
}

/// Where a term's value goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Sink {
    Argument(usize),
    /// The `a` that the cube reads.
    Prepared,
    PreparedScale,
}

#[derive(Clone, Copy)]
pub(super) struct Store {
    pub term: usize,
    pub sink: Sink,
    pub is_per_row: bool,
    /// Whether it has been scaled to its type's range.
    pub is_in_range: bool,
}

pub(super) struct Graph {
    pub terms: Vec<Term>,
    /// For each term: whether it is the same along a row, and how many passes over the row must come first.
    is_uniform: Vec<bool>,
    passes: Vec<usize>,
    /// The scope's main expression.
    pub result: usize,
    pub stores: Vec<Store>,
}

impl Graph {
    /// The epilogue of a gated kernel stores only its further outputs.
    pub fn new(spec: &KernelSpec, scope: Scope) -> Self {
        let mut graph = Self { terms: vec![], is_uniform: vec![], passes: vec![], result: 0, stores: vec![] };
        let position = |is_it: &dyn Fn(&gemm_dsl::Argument) -> bool| spec.arguments().iter().position(is_it);
        for formula in spec.formulas().filter(|formula| formula.scope == scope) {
            let term = graph.include(spec, scope, formula.expression);
            match position(&|argument| Some(argument.name()) == formula.output) {
                Some(output) => graph.store(term, Sink::Argument(output), !spec.arguments()[output].is_matrix()),
                None => graph.result = term,
            }
        }
        let (sink, scales) = match scope {
            Scope::Prologue => (Sink::Prepared, spec.quantises_dynamically().then_some(Sink::PreparedScale)),
            Scope::Epilogue if spec.gated().is_some() => return graph,
            _ => (Sink::Argument(2), position(&|argument| argument.role() == Role::RowScales).map(Sink::Argument)),
        };
        match scales {
            Some(scales) => graph.store_quantised(sink, scales),
            None => graph.store(graph.result, sink, false),
        }
        graph
    }

    /// How many passes over a row come before the one that stores it.
    pub fn reducing_passes(&self) -> usize {
        self.passes.iter().copied().max().unwrap_or(0)
    }

    /// Whether its rows must be walked from end to end by one core.
    pub fn needs_bands(&self) -> bool {
        self.reducing_passes() > 0 || self.stores.iter().any(|store| store.is_per_row)
    }

    /// Each reduction of a pass, counted from 1: its term, its operation and its operand.
    pub fn folds(&self, pass: usize) -> Vec<(usize, Binary, usize)> {
        let fold = |index: usize| match self.terms[index] {
            Term::Fold(operation, operand) if self.passes[index] == pass => Some((index, operation, operand)),
            _ => None,
        };
        (0..self.terms.len()).filter_map(fold).collect()
    }

    /// What follows for each row from a pass's reductions, and is read later on.
    pub fn worth_keeping(&self, pass: usize) -> Vec<usize> {
        let follows = |index: usize| {
            let is_number = matches!(self.terms[index], Term::Unary(..) | Term::Binary(..) | Term::Select(..));
            pass > 0 && self.passes[index] == pass && self.is_uniform[index] && is_number
        };
        let is_read_later = |index: usize| {
            let mut readers = (0..self.terms.len()).filter(|&reader| self.terms[reader].operands().contains(&index));
            let is_stored = self.stores.iter().any(|store| store.term == index && !store.is_per_row);
            is_stored || index == self.result || readers.any(|reader| !follows(reader))
        };
        (0..self.terms.len()).filter(|&index| follows(index) && is_read_later(index)).collect()
    }

    /// Whether a term needs the gate or the up projection, other than through a reduction.
    pub fn reads_halves(&self, index: usize) -> bool {
        let mut reads = Vec::new();
        for (term, &is_uniform) in self.terms.iter().zip(&self.is_uniform) {
            let is_half = matches!(term, Term::Input(Source::Gate | Source::Up));
            reads.push(is_half || (!is_uniform && term.operands().iter().any(|&operand| reads[operand])));
        }
        reads[index]
    }

    /// The per-row stores that are known after a pass, or after none.
    pub fn row_stores(&self, pass: usize) -> impl Iterator<Item = &Store> {
        self.stores.iter().filter(move |store| store.is_per_row && self.passes[store.term] == pass)
    }

    fn store(&mut self, term: usize, sink: Sink, is_per_row: bool) {
        self.stores.push(Store { term, sink, is_per_row, is_in_range: false });
    }

    /// Divides each row of the result by its peak over 127.
    fn store_quantised(&mut self, sink: Sink, scales: Sink) {
        let [least, step] =
            [SMALLEST_PEAK, f32::from(i8::MAX).recip()].map(|value| self.add(Term::Constant(value.to_bits())));
        let magnitude = self.add(Term::Unary(Unary::Abs, self.result));
        let peak = self.add(Term::Fold(Binary::Max, magnitude));
        let peak = self.add(Term::Binary(Binary::Max, peak, least));
        let scale = self.add(Term::Binary(Binary::Mul, peak, step));
        let codes = self.add(Term::Binary(Binary::Div, self.result, scale));
        self.store(scale, scales, true);
        self.stores.push(Store { term: codes, sink, is_per_row: false, is_in_range: true });
    }

    fn include(&mut self, spec: &KernelSpec, scope: Scope, expression: Terms<'_>) -> usize {
        let mut moved = Vec::new();
        for node in expression.nodes() {
            let term = |index: u8| moved[usize::from(index)];
            moved.push(match *node {
                Node::Input(name) => self.input(spec, scope, expression.input_name(name)),
                Node::Constant(literal) => self.add(Term::Constant(literal.value().to_bits())),
                Node::Unary(function, x) => self.add(Term::Unary(function, term(x))),
                Node::Binary(operation, x, y) => self.add(Term::Binary(operation, term(x), term(y))),
                Node::Reduce(Reduction::Max, x) => self.add(Term::Fold(Binary::Max, term(x))),
                Node::Reduce(Reduction::Sum, x) => self.add(Term::Fold(Binary::Add, term(x))),
                Node::Reduce(Reduction::Mean, x) => {
                    let (sum, length) = (self.add(Term::Fold(Binary::Add, term(x))), self.add(Term::Length));
                    self.add(Term::Binary(Binary::Div, sum, length))
                }
                Node::Compare(relation, x, y) => self.add(Term::Compare(relation, term(x), term(y))),
                Node::Logic(logic, x, y) => self.add(Term::Logic(logic, term(x), term(y))),
                Node::Not(x) => self.add(Term::Not(term(x))),
                Node::Select(condition, x, y) => self.add(Term::Select(term(condition), term(x), term(y))),
                Node::Whole(..) | Node::Pair(..) => unreachable!("the validator leaves these to swizzles"),
            });
        }
        moved[moved.len() - 1]
    }

    fn input(&mut self, spec: &KernelSpec, scope: Scope, name: &str) -> usize {
        let (source, is_uniform) = match (scope, name) {
            (Scope::Prologue, "a") => (Source::Operand, false),
            (Scope::Epilogue, "acc") => (Source::Sums, false),
            (Scope::Gated, "gate") => (Source::Gate, false),
            (Scope::Gated, "up") => (Source::Up, false),
            _ => {
                let index = spec.arguments().iter().position(|argument| argument.name() == name);
                let index = index.expect("the validator resolved each name");
                let role = spec.arguments()[index].role();
                (Source::Argument(index), matches!(role, Role::Scalar | Role::PerRow | Role::PerGroup))
            }
        };
        let input = self.add(Term::Input(source));
        self.is_uniform[input] = is_uniform;
        if source != Source::Sums || !spec.quantises_dynamically() {
            return input;
        }
        let scale = self.add(Term::Input(Source::PreparedScale));
        self.add(Term::Binary(Binary::Mul, input, scale))
    }

    fn add(&mut self, term: Term) -> usize {
        if let Some(known) = self.terms.iter().position(|known| *known == term) {
            return known;
        }
        let (operands, is_fold) = (term.operands(), matches!(term, Term::Fold(..)));
        self.is_uniform.push(is_fold || operands.iter().all(|&operand| self.is_uniform[operand]));
        self.passes
            .push(operands.iter().map(|&operand| self.passes[operand]).max().unwrap_or(0) + usize::from(is_fold));
        self.terms.push(term);
        self.terms.len() - 1
    }
}
