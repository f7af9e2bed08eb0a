//! All the expressions of a kernel, and what follows from where each one reads.

use crate::const_util::same_text;
use crate::error::Culprit;
use crate::expr::{Node, Terms};
use crate::spec::{MAX_OUTPUTS, PROLOGUE};
use crate::{Argument, ElementType, Expr, KernelSpec, Role};

/// The elements that an expression is computed for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[doc(hidden)]
pub enum Scope {
    /// Those of `a`.
    Prologue,
    /// Those of the product.
    Epilogue,
    /// Pairs of those.
    Gated,
}

impl Scope {
    /// The setting with its main expression.
    pub const fn key(self) -> &'static str {
        match self {
            Self::Prologue => "prologue",
            Self::Epilogue => "epilogue",
            Self::Gated => "gated",
        }
    }

    /// The names of what it starts from.
    pub const fn own_names(self) -> &'static [&'static str] {
        match self {
            Self::Prologue => &["a"],
            Self::Epilogue => &["acc"],
            Self::Gated => &["gate", "up"],
        }
    }

    pub(crate) const fn is(self, other: Self) -> bool {
        self as u8 == other as u8
    }
}

#[derive(Clone, Copy, Debug)]
#[doc(hidden)]
pub struct Formula<'a> {
    pub scope: Scope,
    pub expression: Terms<'a>,
    /// The argument that takes its value, unless it is the scope's main expression.
    pub output: Option<&'a str>,
}

impl<'a> Formula<'a> {
    pub(crate) const fn label(&self) -> &'a str {
        or!(self.output, self.scope.key())
    }

    pub(crate) const fn culprit(&self) -> Culprit<'a> {
        if let Some(name) = self.output { Culprit::Output(name) } else { Culprit::Setting(self.scope.key()) }
    }

    /// The method of its first row reduction.
    pub const fn reduction(&self) -> Option<&'static str> {
        for_each!(node in self.expression.nodes() => {
            if let Node::Reduce(reduction, _) = node {
                return Some(reduction.spelling());
            }
        });
        None
    }
}

/// Where a kernel finds the n columns of `b`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[doc(hidden)]
pub enum Weights {
    Joined,
    /// `b` has the gate's, and the argument at this index the up projection's.
    Second(usize),
    /// `b` is a list of those two.
    Listed,
}

#[doc(hidden)]
impl KernelSpec {
    /// Room for each that a kernel can have. The further outputs come last.
    pub(crate) const fn formula_slots(&self) -> [Option<Formula<'_>>; 4 + MAX_OUTPUTS] {
        let (mut slots, mut index) = ([None; 4 + MAX_OUTPUTS], 0);
        let mut has_prologue = self.settings.quantise.is_some();
        while let Some((name, expression)) = self.shelf.entry(index) {
            let is_output = !same_text(name, PROLOGUE);
            let scope = if is_output { self.scope_by_names(expression) } else { Scope::Prologue };
            has_prologue |= scope.is(Scope::Prologue);
            if is_output {
                slots[3 + index] = Some(Formula { scope, expression, output: Some(name) });
            }
            index += 1;
        }
        if has_prologue {
            let expression = or!(self.shelf.get(PROLOGUE), const { &Expr::A }.terms());
            slots[0] = Some(Formula { scope: Scope::Prologue, expression, output: None });
        }
        slots[1] = Some(Formula { scope: Scope::Epilogue, expression: self.epilogue().terms(), output: None });
        if let Some(gated) = self.gated() {
            slots[2] = Some(Formula { scope: Scope::Gated, expression: gated.terms(), output: None });
        }
        slots
    }

    pub(crate) fn outputs(&self) -> impl Iterator<Item = (&str, Expr)> {
        self.formulas().filter_map(|formula| Some((formula.output?, formula.expression.to_expr())))
    }

    pub fn formulas(&self) -> impl Iterator<Item = Formula<'_>> {
        self.formula_slots().into_iter().flatten()
    }

    const fn scope_by_names(&self, expression: Terms<'_>) -> Scope {
        if expression.reads("acc") {
            Scope::Epilogue
        } else if self.gated().is_some() && (expression.reads("gate") || expression.reads("up")) {
            Scope::Gated
        } else if expression.reads("a") {
            Scope::Prologue
        } else {
            Scope::Epilogue
        }
    }

    /// Whether vector cores prepare `a` for the cube.
    pub const fn has_prologue(&self) -> bool {
        self.formula_slots()[0].is_some()
    }

    /// Whether each row of `a` gets a scale of its own, which `acc` includes.
    pub const fn quantises_dynamically(&self) -> bool {
        self.settings.quantise.is_some() && self.resolved().dynamic() && self.settings.quantise_block.is_none()
    }

    /// The type of `a`, after any quantisation.
    pub const fn operand_element(&self) -> ElementType {
        match (self.settings.quantise, self.argument("a")) {
            (Some(element), _) => element,
            (None, Some(a)) => a.element(),
            (None, None) => ElementType::F16,
        }
    }

    /// The scope that reads or writes an argument, and so gives it its columns.
    pub const fn scope_of(&self, argument: &Argument) -> Scope {
        let name = argument.name();
        if same_text(name, "c") || matches!(argument.role(), Role::BlockScales) {
            return if self.gated().is_some() { Scope::Gated } else { Scope::Epilogue };
        }
        for_each_formula!(formula in self => {
            if formula.expression.reads(name) || same_text(or!(formula.output, ""), name) {
                return formula.scope;
            }
        });
        Scope::Epilogue
    }

    pub const fn weights(&self) -> Weights {
        let [a, b, c, extras @ ..] = self.arguments() else { return Weights::Joined };
        let (mut index, mut has_groups) = (3, false);
        for_each!(extra in extras => {
            if extra.is_weight() {
                return Weights::Second(index);
            }
            has_groups |= matches!(extra.role(), Role::Groups(..));
            index += 1;
        });
        let is_lone_list = b.is_list() && !a.is_list() && !c.is_list() && !has_groups;
        if is_lone_list && self.gated().is_some() { Weights::Listed } else { Weights::Joined }
    }

    pub const fn has_two_weights(&self) -> bool {
        !matches!(self.weights(), Weights::Joined)
    }
}
