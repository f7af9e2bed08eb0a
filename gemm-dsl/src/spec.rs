//! The description of one kernel. Setters never fail: [`KernelSpec::validate`] judges the whole.

use crate::const_util::{same_text, sorts_before};
use crate::name::Name;
use crate::validate::{self, Design};
use crate::{ArchKind, Argument, Direction, ElementType, Expr, Operand, PolicyKind, Role, SpecError, Tile, TileOrder};

/// The most arguments that a kernel can have.
pub const MAX_ARGUMENTS: usize = 16;

macro_rules! settings {
    ($($(#[$doc:meta])* $field:ident: $kind:ty, $setter:ident;)*) => {
        /// What the user wrote; `None` where the default applies.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[doc(hidden)]
        pub struct Settings {
            $(pub $field: Option<$kind>,)*
        }

        #[doc(hidden)]
        impl Settings {
            pub const NONE: Self = Self { $($field: None,)* };

            /// The first of `keys` that the user wrote, or else the last of them.
            pub(crate) const fn first_written(&self, keys: &[&'static str]) -> &'static str {
                for_each!(key in keys => {
                    if $((self.$field.is_some() && same_text(key, stringify!($field))))||* {
                        return key;
                    }
                });
                keys[keys.len() - 1]
            }

            pub(crate) const fn has(&self, key: &'static str) -> bool {
                !self.first_written(&[key, ""]).is_empty()
            }
        }

        impl KernelSpec {$(
            $(#[$doc])*
            pub const fn $setter(mut self, $field: $kind) -> Self {
                self.settings.$field = Some($field);
                self
            }
        )*}
    };
}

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
    pub(crate) settings: Settings,
}

settings! {
    /// Sets the chip. The default is Atlas A2.
    arch: ArchKind, with_arch;
    /// Sets the dispatch policy. The default is ping-pong.
    policy: PolicyKind, with_policy;
    /// Sets the tile of `c` that a core computes at a time, and how much of k it loads into L1 at once.
    l1: Tile, with_l1;
    /// Sets the tile of one cube instruction. The default is derived from the L1 tile.
    l0: Tile, with_l0;
    /// Sets the order of the tiles. The default is the identity swizzle with offset 3.
    swizzle: TileOrder, with_swizzle;
    /// Sets the number of L1 buffers for each operand. The default is 2.
    stages: u32, with_stages;
    /// Sets the number of L1 buffers for `a` alone.
    a_stages: u32, with_a_stages;
    /// Sets the number of L1 buffers for `b` alone.
    b_stages: u32, with_b_stages;
    /// Sets how much of k one L1 buffer of `a` holds, a multiple of the L1 tile's k.
    a_depth: u32, with_a_depth;
    /// Sets how much of k one L1 buffer of `b` holds, a multiple of the L1 tile's k.
    b_depth: u32, with_b_depth;
    /// Sets the number of L0A and L0B buffers. The default is 2, or 1 if `stages` is 1.
    l0_stages: u32, with_l0_stages;
    /// Sets the number of accumulator buffers, 1 (the default) or 2.
    l0c_stages: u32, with_l0c_stages;
    /// Lets results leave the accumulator while the last multiply still runs. On by default wherever it is safe.
    unit_flag: bool, with_unit_flag;
    /// Starts each core at another place along k, so that cores do not read one address together.
    shuffle_k: bool, with_shuffle_k;
    /// Keeps one operand in L1 from tile to tile, whenever all of k fits its depth.
    resident: Operand, with_resident;
    /// Cuts every tile into this many parts along k. Vector cores add them up in a fixed order.
    split_k: u32, with_split_k;
    /// Shares the last round's tiles among all cores along k. Vector cores add the parts up in a fixed order.
    stream_k: bool, with_stream_k;
    /// Adds results to `c` with atomics, in no fixed order. The epilogue must be `acc + c`.
    atomic: bool, with_atomic;
    /// Reads `b` past the L2 cache wherever it is read only once.
    bypass_l2: bool, with_bypass_l2;
    /// Rounds f32 operands to HF32, which doubles the cube's rate.
    hf32: bool, with_hf32;
    /// First repacks each operand whose leading dimension is not a multiple of this many elements.
    padding: u32, with_padding;
    /// Multiplies a batch of equally shaped problems in one launch.
    batched: bool, with_batched;
    /// Sets what is computed from each element of the product.
    epilogue: Expr, with_epilogue;
    /// Combines the two halves of the epilogue's columns, `gate` and `up`, into a `c` of n / 2 columns.
    gated: Expr, with_gated;
}

impl KernelSpec {
    /// A kernel with no arguments yet, and every setting at its default.
    pub const fn new(name: &str) -> Self {
        Self {
            name: Name::new(name),
            arguments: [Argument::new("", Role::Scalar, ElementType::F32); MAX_ARGUMENTS],
            argument_count: 0,
            too_many_arguments: false,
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
        or!(self.settings.arch, ArchKind::AtlasA2)
    }

    /// The dispatch policy.
    pub const fn policy(&self) -> PolicyKind {
        or!(self.settings.policy, PolicyKind::Pingpong)
    }

    /// The L1 tile, given or derived.
    pub const fn l1(&self) -> Tile {
        validate::pipeline_of(self).l1
    }

    /// The L0 tile, given or derived.
    pub const fn l0(&self) -> Tile {
        validate::pipeline_of(self).l0
    }

    /// The order of the tiles.
    pub const fn swizzle(&self) -> TileOrder {
        or!(self.settings.swizzle, TileOrder::identity(3, Direction::Auto))
    }

    /// The epilogue; plain [`Expr::ACC`] if none was set.
    pub const fn epilogue(&self) -> &Expr {
        or!(&self.settings.epilogue, &Expr::ACC)
    }

    /// The expression that combines `gate` and `up`, if the kernel is gated.
    pub const fn gated(&self) -> Option<&Expr> {
        self.settings.gated.as_ref()
    }

    /// Whether f32 operands are rounded to HF32.
    pub const fn is_hf32(&self) -> bool {
        or!(self.settings.hf32, false)
    }

    /// Whether a launch multiplies a batch.
    pub const fn is_batched(&self) -> bool {
        or!(self.settings.batched, false)
    }

    #[doc(hidden)]
    pub const fn settings(&self) -> &Settings {
        &self.settings
    }

    #[doc(hidden)]
    pub const fn with_settings(mut self, settings: Settings) -> Self {
        self.settings = settings;
        self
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
