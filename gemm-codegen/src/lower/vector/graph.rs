//! All the expressions of one scope as one graph, so that what they share is computed once.

use gemm_dsl::internal::{Binary, Logic, Node, Reduction, Relation, Scope, Terms, Unary};
use gemm_dsl::{Argument, ElementType, Operand, Role};

use crate::design::KernelDesign;

/// Gives a row of zeros a scale that can be divided by.
pub(super) const SMALLEST_PEAK: f32 = 1e-30;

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
    Prepared {
        plane: u64,
    },
    PreparedScale,
    /// The scales of its blocks.
    PreparedBlocks {
        size: u64,
    },
}

#[derive(Clone, Copy)]
pub(super) struct Store {
    pub term: usize,
    pub sink: Sink,
    pub is_per_row: bool,
    pub fit: Fit,
    /// If it is quantised in blocks: their size, and where their scales go.
    pub blocks: Option<(u64, Sink)>,
}

/// What is known of a value that is stored as a narrow type.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Fit {
    Unknown,
    InRange,
    Exact,
}

/// What a value is clamped to before it becomes this type.
pub(super) fn range_of(element: ElementType) -> Option<[f32; 2]> {
    element.largest_code().map(|largest| [if element.is_float() { -largest } else { -largest - 1.0 }, largest])
}

/// The role of an input that varies as this one does. Scales that multiply the product are such inputs.
pub(super) fn extent_of(input: &Argument) -> Role {
    match (input.role(), input.block()) {
        (Role::Scales(_), [0, 0]) => Role::PerGroup,
        (Role::Scales(_), [0, _]) => Role::PerColumn,
        (Role::Scales(_), _) => Role::PerRow,
        (role, _) => role,
    }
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
    pub fn new(design: &KernelDesign, scope: Scope) -> Self {
        let spec = &design.spec;
        let mut graph = Self { terms: vec![], is_uniform: vec![], passes: vec![], result: 0, stores: vec![] };
        let position = |is_it: &dyn Fn(&Argument) -> bool| spec.arguments().iter().position(is_it);
        for formula in spec.formulas().filter(|formula| formula.scope == scope) {
            let term = graph.include(design, scope, formula.expression);
            match position(&|argument| Some(argument.name()) == formula.output) {
                Some(output) => graph.store(term, Sink::Argument(output), !spec.arguments()[output].is_matrix()),
                None => graph.result = term,
            }
        }
        match (scope, spec.result_scales().map(|scales| Sink::Argument(design.index_of(scales)))) {
            (Scope::Prologue, _) => graph.store_prepared(design),
            (Scope::Epilogue, _) if spec.gated().is_some() => {}
            (_, Some(scales)) if let Some(size) = spec.result_block() => {
                graph.store_in_blocks(Sink::Argument(2), size.into(), scales)
            }
            (_, Some(scales)) => {
                let codes = graph.scaled_to(design.c().element().largest_code().expect("it is narrow"), scales);
                graph.store_elements(codes, Sink::Argument(2), Fit::InRange);
            }
            _ => graph.store_elements(graph.result, Sink::Argument(2), Fit::Unknown),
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
        self.stores.push(Store { term, sink, is_per_row, fit: Fit::Unknown, blocks: None });
    }

    fn store_elements(&mut self, term: usize, sink: Sink, fit: Fit) {
        self.stores.push(Store { term, sink, is_per_row: false, fit, blocks: None });
    }

    /// A power of two may leave the peak past the type's range.
    fn store_in_blocks(&mut self, sink: Sink, size: u64, scales: Sink) {
        self.stores.push(Store {
            term: self.result,
            sink,
            is_per_row: false,
            fit: Fit::Unknown,
            blocks: Some((size, scales)),
        });
    }

    fn with_constant(&mut self, operation: Binary, x: usize, constant: f32) -> usize {
        let constant = self.add(Term::Constant(constant.to_bits()));
        self.add(Term::Binary(operation, x, constant))
    }

    /// Divides each row of the result by its peak over `largest`, and stores that scale.
    fn scaled_to(&mut self, largest: f32, scales: Sink) -> usize {
        let magnitude = self.add(Term::Unary(Unary::Abs, self.result));
        let peak = self.add(Term::Fold(Binary::Max, magnitude));
        let peak = self.with_constant(Binary::Max, peak, SMALLEST_PEAK);
        let scale = self.with_constant(Binary::Mul, peak, largest.recip());
        self.store(scale, scales, true);
        self.add(Term::Binary(Binary::Div, self.result, scale))
    }

    /// Quantises the result as the spec asks, and cuts it into the method's digits.
    fn store_prepared(&mut self, design: &KernelDesign) {
        let (spec, method) = (&design.spec, design.method);
        if !spec.has_prologue() {
            self.result = self.input(design, Scope::Prologue, "a");
        }
        if let Some((size, _)) = design.prepared_blocks() {
            return self.store_in_blocks(Sink::Prepared { plane: 0 }, size, Sink::PreparedBlocks { size });
        }
        let range = spec.settings().quantise.and_then(range_of);
        let (mut rest, fit) = match range {
            Some([_, largest]) if spec.quantises_dynamically() => {
                (self.scaled_to(largest, Sink::PreparedScale), Fit::InRange)
            }
            _ if method.has_digits => (self.scaled_to(method.largest() as f32, Sink::PreparedScale), Fit::InRange),
            None if method.planes > 1 => (self.result, Fit::Exact),
            _ => (self.result, Fit::Unknown),
        };
        if method.planes == 1 && method.element == spec.operand_element() {
            return self.store_elements(rest, Sink::Prepared { plane: 0 }, fit);
        }
        for (operation, end) in
            [Binary::Max, Binary::Min].into_iter().zip(range.filter(|_| fit == Fit::Unknown).into_iter().flatten())
        {
            rest = self.with_constant(operation, rest, end);
        }
        if fit != Fit::Exact {
            rest = self.add(Term::Unary(Unary::Round, rest));
        }
        for plane in 1..design.planes() {
            let base = method.base() as f32;
            let shifted = self.with_constant(Binary::Add, rest, base / 2.0);
            let quotient = self.with_constant(Binary::Mul, shifted, base.recip());
            let higher = self.add(Term::Unary(Unary::Floor, quotient));
            let taken = self.with_constant(Binary::Mul, higher, base);
            let digit = self.add(Term::Binary(Binary::Sub, rest, taken));
            self.store_elements(digit, Sink::Prepared { plane: plane - 1 }, Fit::Exact);
            rest = higher;
        }
        self.store_elements(rest, Sink::Prepared { plane: design.planes() - 1 }, Fit::Exact);
    }

    fn include(&mut self, design: &KernelDesign, scope: Scope, expression: Terms<'_>) -> usize {
        let mut moved = Vec::new();
        for node in expression.nodes() {
            let term = |index: u8| moved[usize::from(index)];
            moved.push(match *node {
                Node::Input(name) => self.input(design, scope, expression.input_name(name)),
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

    fn input(&mut self, design: &KernelDesign, scope: Scope, name: &str) -> usize {
        let source = match (scope, name) {
            (Scope::Prologue, "a") => Source::Operand,
            (Scope::Epilogue, "acc") => return self.acc(design),
            (Scope::Gated, "gate") => Source::Gate,
            (Scope::Gated, "up") => Source::Up,
            _ => return self.argument(design, design.spec.argument(name).expect("the validator resolved each name")),
        };
        self.read(source, false)
    }

    /// The sums, times the scale of their row and then that of their column.
    fn acc(&mut self, design: &KernelDesign) -> usize {
        let (sums, spec) = (self.read(Source::Sums, false), &design.spec);
        let mut factors = Vec::from_iter(design.scales_rows().then(|| self.read(Source::PreparedScale, true)));
        let scales = [Operand::A, Operand::B].into_iter().filter_map(|operand| spec.outer_scales(operand));
        factors.extend(scales.map(|scales| self.argument(design, scales)));
        factors.into_iter().fold(sums, |product, factor| self.add(Term::Binary(Binary::Mul, product, factor)))
    }

    fn argument(&mut self, design: &KernelDesign, input: &Argument) -> usize {
        let is_uniform = matches!(extent_of(input), Role::Scalar | Role::PerRow | Role::PerGroup);
        self.read(Source::Argument(design.index_of(input)), is_uniform)
    }

    fn read(&mut self, source: Source, is_uniform: bool) -> usize {
        let input = self.add(Term::Input(source));
        self.is_uniform[input] = is_uniform;
        input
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
