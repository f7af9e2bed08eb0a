//! Settings as data: what was written, what applies, and what each changes.
//!
//! All of it is declared from the table in `macros/src/settings.rs`.

mod defaults;

use crate::const_util::same_text;
use crate::validate::pipeline_of;
use crate::{ArchKind, Direction, ElementType, Expr, KernelSpec, Operand, PolicyKind, Tile, TileOrder, Widening};

/// What a setting changes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[doc(hidden)]
pub enum Class {
    /// The function. All kernels of a tuning table share it, and the tuner leaves it alone.
    Arithmetic,
    /// The order of the sum along k, and so the last bits. A batch-invariant kernel has the default.
    Order,
    /// Only the time.
    Speed,
}

/// Where a spec file has a setting.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Section {
    Top,
    Policy,
    /// Beside the type of the argument `a`.
    OfA,
}

/// The columns of a row that do not depend on its type.
#[derive(Clone, Copy)]
pub(crate) struct Setting {
    pub key: &'static str,
    pub class: Class,
    pub section: Section,
    pub settled_by: &'static [PolicyKind],
    pub bare: Option<u32>,
    pub binds: &'static [&'static str],
}

/// A spec's settings with their defaults applied: a method for each key.
#[derive(Clone, Copy, Debug)]
#[doc(hidden)]
pub struct Resolved<'a>(&'a KernelSpec);

macro_rules! accessor {
    ($spec:ident, $key:ident: $ty:ty) => {
        pub const fn $key(self) -> Option<$ty> {
            self.0.settings.$key
        }
    };
    ($spec:ident, $key:ident: $ty:ty = $default:expr) => {
        pub const fn $key(self) -> $ty {
            let $spec = self.0;
            or!($spec.settings.$key, $default)
        }
    };
}

macro_rules! declare {
    ($spec:ident; $($(#[$doc:meta])* $key:ident, $setter:ident: $ty:ident [$($default:expr)?] $setting:expr;)*) => {
        /// What the user wrote; `None` where the default applies.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[doc(hidden)]
        pub struct Settings {
            $(pub $key: Option<$ty>,)*
        }

        #[doc(hidden)]
        impl Settings {
            pub const NONE: Self = Self { $($key: None,)* };

            pub(crate) const ALL: &[Setting] = &[$($setting),*];

            /// Whether the user wrote the key.
            pub(crate) const fn has(&self, key: &str) -> bool {
                $((self.$key.is_some() && same_text(key, stringify!($key))))||*
            }

            /// These settings, with those of one class taken from `other`.
            const fn taking(&self, class: Class, other: &Self) -> Self {
                Self { $($key: if $setting.is_in(class) { other.$key } else { self.$key },)* }
            }
        }

        #[doc(hidden)]
        impl Resolved<'_> {
            $(accessor!($spec, $key: $ty $(= $default)?);)*

            fn agrees_with(self, other: Self, class: Class) -> bool {
                $((!$setting.is_in(class) || self.$key() == other.$key()))&&*
            }
        }

        impl KernelSpec {$(
            $(#[$doc])*
            pub const fn $setter(mut self, $key: $ty) -> Self {
                self.settings.$key = Some($key);
                self
            }
        )*}
    };
}

gemm_dsl_macros::settings_table!(declare);

impl Setting {
    const fn is_in(&self, class: Class) -> bool {
        self.class as u8 == class as u8
    }

    pub(crate) const fn is_settled_by(&self, policy: PolicyKind) -> bool {
        for_each!(settling in self.settled_by => {
            if *settling as u8 == policy as u8 {
                return true;
            }
        });
        false
    }
}

// A tuned entry has a policy table of its own, and must not change the function through it.
const _: () = {
    for_each!(setting in Settings::ALL => {
        assert!(!setting.is_in(Class::Arithmetic) || !matches!(setting.section, Section::Policy));
    });
};

impl Settings {
    /// The first of `keys` that the user wrote, or else the last of them.
    pub(crate) const fn first_written(&self, keys: &[&'static str]) -> &'static str {
        for_each!(key in keys => {
            if self.has(key) {
                return key;
            }
        });
        keys[keys.len() - 1]
    }
}

#[doc(hidden)]
impl KernelSpec {
    pub const fn settings(&self) -> &Settings {
        &self.settings
    }

    pub const fn resolved(&self) -> Resolved<'_> {
        Resolved(self)
    }

    pub const fn with_settings(mut self, settings: Settings) -> Self {
        self.settings = settings;
        self
    }

    /// The same arithmetic, with every other setting from `schedule`.
    pub const fn scheduled_like(&self, schedule: &Settings) -> Self {
        self.with_settings(schedule.taking(Class::Arithmetic, &self.settings))
    }

    /// The same kernel, with no setting of this class written.
    pub const fn without(&self, class: Class) -> Self {
        self.with_settings(self.settings.taking(class, &Settings::NONE))
    }

    /// Whether every setting of this class has its default, written or not.
    pub fn has_defaults(&self, class: Class) -> bool {
        self.resolved().agrees_with(self.without(class).resolved(), class)
    }
}
