//! From a spec to TOML and to attributes. Both come from one list of its settings, so neither can miss one.

use super::settings::{self, key_in_section};
use super::values::Spelt;
use super::{VERSION, arguments};
use crate::settings::{Class, Section, Setting, Settings};
use crate::{Expr, KernelSpec, TuningTable};

/// Settings that were set and are printed together.
type Group = Vec<(Setting, Spelt)>;

pub(super) fn table(table: &TuningTable) -> String {
    let entry = |([m, n, k], spec): ([usize; 3], &KernelSpec)| {
        let mut lines = vec!["\n[[tuned]]".into(), format!("shape = [{m}, {n}, {k}]")];
        lines.extend(schedule(spec));
        lines.join("\n") + "\n"
    };
    toml(table.fallback()) + &table.entries().map(entry).collect::<String>()
}

fn pair((setting, value): &(Setting, Spelt)) -> String {
    format!("{} = {}", key_in_section(setting), value.toml)
}

/// The lines in which tuned kernels differ.
fn schedule(spec: &KernelSpec) -> Vec<String> {
    let [tiles, policy, _] = groups(spec.settings());
    let policy = (!policy.is_empty()).then(|| format!("policy = {}", inline_table(policy.iter().map(pair).collect())));
    tiles.iter().map(pair).chain(policy).collect()
}

pub(super) fn toml(spec: &KernelSpec) -> String {
    let [.., arithmetic] = groups(spec.settings());
    let mut lines = vec![format!("version = {VERSION}"), format!("name = {}", string(spec.name()))];
    lines.extend(schedule(spec));
    let (of_a, top): (Group, Group) = arithmetic.into_iter().partition(|(setting, _)| setting.section == Section::OfA);
    lines.extend(spec.prologue().map(|prologue| format!("prologue = {}", string(&prologue.to_string()))));
    lines.extend(top.iter().map(pair));
    lines.push("\n[args]".into());
    for argument in spec.arguments() {
        let key = if argument.name.is_identifier() { argument.name().into() } else { string(argument.name()) };
        let mut pairs = arguments::write(argument, spec.output(argument.name()));
        pairs.extend(of_a.iter().filter(|_| argument.name() == "a").map(pair));
        lines.push(format!("{key} = {}", inline_table(pairs)));
    }
    lines.join("\n") + "\n"
}

pub(super) fn attributes(spec: &KernelSpec) -> String {
    let attribute = |group: &Group| {
        let pairs: Vec<_> = group.iter().map(|(setting, value)| format!("{} = {}", setting.key, value.rust)).collect();
        format!("#[kernel({})]\n", pairs.join(", "))
    };
    let prologue = spec.prologue().map(|prologue| format!("prologue = {prologue}"));
    let outputs = spec.outputs().map(|(name, expression)| format!("outputs({} = {expression})", Expr::input(name)));
    let outputs = prologue.into_iter().chain(outputs).map(|setting| format!("#[kernel({setting})]\n"));
    groups(spec.settings()).iter().filter(|group| !group.is_empty()).map(attribute).chain(outputs).collect()
}

/// The tiling, the policy and the arithmetic.
fn groups(settings: &Settings) -> [Group; 3] {
    let (policy, top): (Group, Group) =
        settings::spelt(settings).partition(|(setting, _)| setting.section == Section::Policy);
    let (arithmetic, tiling) = top.into_iter().partition(|(setting, _)| setting.class == Class::Arithmetic);
    [tiling, policy, arithmetic]
}

pub(super) fn inline_table(pairs: Vec<String>) -> String {
    format!("{{ {} }}", pairs.join(", "))
}

pub(super) fn string(text: &str) -> String {
    toml::Value::from(text).to_string()
}
