//! Every setting, both ways, from the table of settings.

use super::Result;
use super::entry::{Entry, Table};
use super::values::{SettingValue, Spelt};
use crate::settings::{Class, Section, Setting, Settings};
use crate::{KernelSpec, PolicyKind};

macro_rules! read_and_spell {
    ($spec:ident; $($(#[$doc:meta])* $key:ident, $setter:ident: $ty:ident $default:tt $setting:expr;)*) => {
        /// `spec` has its arguments already. The sections are the top, the policy and `a`.
        pub(super) fn read(spec: &KernelSpec, sections: [&Table<'_>; 3]) -> Result<Settings> {
            Ok(Settings { $($key: read_one(&$setting, spec, sections)?,)* })
        }

        /// The settings that were set.
        pub(super) fn spelt(settings: &Settings) -> impl Iterator<Item = (Setting, Spelt)> {
            [$(settings.$key.map(|value| ($setting, value.spelt()))),*].into_iter().flatten()
        }
    };
}

gemm_dsl_macros::settings_table!(read_and_spell);

/// The policy is the `kind` of its own table.
pub(super) fn key_in_section(setting: &Setting) -> &'static str {
    if setting.key == "policy" { "kind" } else { setting.key }
}

fn read_one<T: SettingValue>(
    setting: &Setting,
    spec: &KernelSpec,
    [top, policy, of_a]: [&Table<'_>; 3],
) -> Result<Option<T>> {
    let section = match setting.section {
        Section::Top => top,
        Section::Policy => policy,
        Section::OfA => of_a,
    };
    let read = |entry: Entry<'_>| match (setting.bare.and_then(T::from_number), entry.value.as_bool()) {
        (None, _) => T::read(entry, spec).map(Some),
        (Some(bare), Some(wanted)) => Ok(wanted.then_some(bare)),
        (Some(_), None) => {
            T::read(entry, spec).map(Some).map_err(|_| entry.expected("true, false or a number of elements"))
        }
    };
    Ok(section.read(key_in_section(setting), read)?.flatten())
}
