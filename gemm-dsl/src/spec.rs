//! The description of one kernel. Setters never fail: [`KernelSpec::validate`] judges the whole.

use crate::const_util::{same_text, sorts_before};
use crate::expr::Shelf;
use crate::name::Name;
use crate::settings::Settings;
use crate::validate::{self, Design};
use crate::{ArchKind, Argument, ElementType, Expr, PolicyKind, Role, SpecError, Tile, TileOrder};

/// The most arguments that a kernel can have.
pub const MAX_ARGUMENTS: usize = 16;
/// The most further outputs.
pub(crate) const MAX_OUTPUTS: usize = 4;
/// No argument can have this name.
pub(crate) const PROLOGUE: &str = " prologue";

/// A kernel: its arguments, tiles, policy, swizzle and epilogue. The problem's shape is not part of it.
///
/// Each `#[kernel(key = ..)]` attribute has a `with_key` method here.
///
/// ```
/// use gemm_dsl::{Argument, ElementType::F16, Expr, KernelSpec, Role, Tile};
///
/// let spec = KernelSpec::new("matmul_relu")
///     .with_argument(Argument::new("a", Role::In, F16))
///     .with_argument(Argument::new("b", Role::In, F16))
///     .with_argument(Argument::new("c", Role::Out, F16))
///     .with_l1(Tile::new(64, 128, 256))
///     .with_epilogue(Expr::ACC.relu());
/// assert!(spec.validate().is_ok());
/// ```
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct KernelSpec {
    pub(crate) name: Name,
    arguments: [Argument; MAX_ARGUMENTS],
    argument_count: usize,
    pub(crate) too_many_arguments: bool,
    /// The further outputs, and the prologue under [`PROLOGUE`].
    pub(crate) shelf: Shelf,
    pub(crate) settings: Settings,
}

impl KernelSpec {
    /// A kernel with no arguments yet, and every setting at its default.
    pub const fn new(name: &str) -> Self {
        Self {
            name: Name::new(name),
            arguments: [Argument::new("", Role::Scalar, ElementType::F32); MAX_ARGUMENTS],
            argument_count: 0,
            too_many_arguments: false,
            shelf: Shelf::EMPTY,
            settings: Settings::NONE,
        }
    }

    /// Sets the name, from which the generated symbols take theirs.
    pub const fn with_name(mut self, name: &str) -> Self {
        self.name = Name::new(name);
        self
    }

    /// Adds an argument, or replaces the one of the same name.
    pub const fn with_argument(mut self, argument: Argument) -> Self {
        let mut place = 0;
        while place < self.argument_count && comes_before(self.arguments[place].name(), argument.name()) {
            place += 1;
        }
        if self.argument(argument.name()).is_none() {
            if self.argument_count == MAX_ARGUMENTS {
                self.too_many_arguments = true;
                return self;
            }
            let mut index = self.argument_count;
            while index > place {
                self.arguments[index] = self.arguments[index - 1];
                index -= 1;
            }
            self.argument_count += 1;
        }
        self.arguments[place] = argument;
        self
    }

    /// Sets what each element of `a` becomes before it is multiplied.
    pub const fn with_prologue(self, prologue: Expr) -> Self {
        self.with_output(PROLOGUE, prologue)
    }

    /// Sets what is stored in the further output of this name, an [`Out`](Role::Out) or [`OutPerRow`](Role::OutPerRow).
    ///
    /// It reads `acc` as the epilogue does, or `gate` and `up`, or `a` as the prologue does.
    pub const fn with_output(mut self, name: &str, expression: Expr) -> Self {
        self.shelf = self.shelf.with(name, expression.terms());
        self
    }

    /// Checks that the kernel can work. Whatever passes can be generated.
    pub const fn validate(&self) -> Result<(), SpecError> {
        attempt!(self.design());
        Ok(())
    }

    /// The kernel's name.
    pub const fn name(&self) -> &str {
        self.name.as_str()
    }

    /// The arguments: `a`, `b` and `c`, then the rest by name.
    pub const fn arguments(&self) -> &[Argument] {
        self.arguments.split_at(self.argument_count).0
    }

    /// The argument of this name.
    pub const fn argument(&self, name: &str) -> Option<&Argument> {
        for_each!(argument in self.arguments() => {
            if same_text(argument.name(), name) {
                return Some(argument);
            }
        });
        None
    }

    /// The chip.
    pub const fn arch(&self) -> ArchKind {
        self.resolved().arch()
    }

    /// The dispatch policy.
    pub const fn policy(&self) -> PolicyKind {
        self.resolved().policy()
    }

    /// The L1 tile, given or derived.
    pub const fn l1(&self) -> Tile {
        self.resolved().l1()
    }

    /// The L0 tile, given or derived.
    pub const fn l0(&self) -> Tile {
        self.resolved().l0()
    }

    /// The order of the tiles.
    pub const fn swizzle(&self) -> TileOrder {
        self.resolved().swizzle()
    }

    /// The epilogue; plain [`Expr::ACC`] if none was set.
    pub const fn epilogue(&self) -> &Expr {
        or!(&self.settings.epilogue, &Expr::ACC)
    }

    /// The prologue, if one was set.
    pub const fn prologue(&self) -> Option<Expr> {
        self.output(PROLOGUE)
    }

    /// What is stored in the further output of this name.
    pub const fn output(&self, name: &str) -> Option<Expr> {
        if let Some(terms) = self.shelf.get(name) { Some(terms.to_expr()) } else { None }
    }

    /// The expression that combines `gate` and `up`, if the kernel is gated.
    pub const fn gated(&self) -> Option<&Expr> {
        self.settings.gated.as_ref()
    }

    /// Whether f32 operands are rounded to HF32.
    pub const fn is_hf32(&self) -> bool {
        self.resolved().hf32()
    }

    /// Whether a launch multiplies a batch.
    pub const fn is_batched(&self) -> bool {
        self.resolved().batched()
    }

    /// The proof of validation that the generator asks for.
    #[doc(hidden)]
    pub const fn design(&self) -> Result<Design, SpecError> {
        validate::design(self)
    }
}

impl std::fmt::Debug for KernelSpec {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let mut fields = formatter.debug_struct("KernelSpec");
        fields
            .field("name", &self.name)
            .field("arguments", &self.arguments())
            .field("prologue", &self.prologue())
            .field("outputs", &self.outputs().collect::<Vec<_>>())
            .field("settings", &self.settings)
            .finish()
    }
}

/// One order for every spelling of a signature, so that a struct can launch a spec that was read from a file.
const fn comes_before(left: &str, right: &str) -> bool {
    const fn is_matrix(name: &str) -> bool {
        matches!(name.as_bytes(), b"a" | b"b" | b"c")
    }
    if is_matrix(left) == is_matrix(right) { sorts_before(left, right) } else { is_matrix(left) }
}
