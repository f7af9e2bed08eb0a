//! From a spec to TOML and to attributes. Both come from one list of its settings, so neither can miss one.

use std::fmt::Display;

use super::entry::spelling;
use super::read::{ARCHES, DIRECTIONS, OPERANDS, POLICIES};
use super::{VERSION, arguments};
use crate::spec::Settings;
use crate::{Direction, Expr, KernelSpec, Tile, TileOrder, TuningTable};

/// A setting's value in each language.
struct Spelt {
    toml: String,
    rust: String,
}

/// Settings that were set, under their keys.
type Section = Vec<(&'static str, Spelt)>;

pub(super) fn table(table: &TuningTable) -> String {
    let entry = |([m, n, k], spec): ([usize; 3], &KernelSpec)| {
        let mut lines = vec!["\n[[tuned]]".into(), format!("shape = [{m}, {n}, {k}]")];
        lines.extend(schedule(spec));
        lines.join("\n") + "\n"
    };
    toml(table.fallback()) + &table.entries().map(entry).collect::<String>()
}

fn pair((key, value): &(&str, Spelt)) -> String {
    format!("{} = {}", if *key == "policy" { "kind" } else { key }, value.toml)
}

/// The lines in which tuned kernels differ.
fn schedule(spec: &KernelSpec) -> Vec<String> {
    let [tiles, policy, _] = sections(spec.settings());
    let policy = (!policy.is_empty()).then(|| format!("policy = {}", inline_table(policy.iter().map(pair).collect())));
    tiles.iter().map(pair).chain(policy).collect()
}

pub(super) fn toml(spec: &KernelSpec) -> String {
    let [.., arithmetic] = sections(spec.settings());
    let mut lines = vec![format!("version = {VERSION}"), format!("name = {}", string(spec.name()))];
    lines.extend(schedule(spec));
    lines.extend(arithmetic.iter().map(pair));
    lines.push("\n[args]".into());
    for argument in spec.arguments() {
        let key = if argument.name.is_identifier() { argument.name().into() } else { string(argument.name()) };
        lines.push(format!("{key} = {}", inline_table(arguments::write(argument))));
    }
    lines.join("\n") + "\n"
}

pub(super) fn attributes(spec: &KernelSpec) -> String {
    let attribute = |section: &Section| {
        let pairs: Vec<_> = section.iter().map(|(key, value)| format!("{key} = {}", value.rust)).collect();
        format!("#[kernel({})]\n", pairs.join(", "))
    };
    sections(spec.settings()).iter().filter(|section| !section.is_empty()).map(attribute).collect()
}

fn sections(settings: &Settings) -> [Section; 3] {
    macro_rules! sections {
        ($([$($key:ident: $spell:expr),*])*) => {{
            // A pattern without `..`, so that a new setting cannot be forgotten.
            let Settings { $($($key,)*)* } = *settings;
            [$([$($key.map($spell).map(|value| (stringify!($key), value))),*].into_iter().flatten().collect()),*]
        }};
    }
    sections! {
        [l1: tile, l0: tile, swizzle: tile_order, padding: plain]
        [
            policy: |kind| word(spelling(POLICIES, kind), format!("{kind:?}")),
            stages: plain, a_stages: plain, b_stages: plain, a_depth: plain, b_depth: plain, l0_stages: plain,
            l0c_stages: plain, unit_flag: plain, shuffle_k: plain,
            resident: |operand| word(spelling(OPERANDS, operand), spelling(OPERANDS, operand)),
            split_k: plain, stream_k: plain, atomic: plain, bypass_l2: plain
        ]
        [
            arch: |arch| word(spelling(ARCHES, arch), arch.name()),
            hf32: plain, batched: plain, epilogue: expression, gated: expression
        ]
    }
}

fn plain(value: impl Display) -> Spelt {
    Spelt { toml: value.to_string(), rust: value.to_string() }
}

fn word(toml: &str, rust: impl Display) -> Spelt {
    Spelt { toml: string(toml), rust: rust.to_string() }
}

fn expression(expression: Expr) -> Spelt {
    word(&expression.to_string(), expression)
}

fn tile(tile: Tile) -> Spelt {
    let sizes = format!("{}, {}, {}", tile.m, tile.n, tile.k);
    Spelt { toml: format!("[{sizes}]"), rust: format!("GemmShape<{sizes}>") }
}

fn tile_order(order: TileOrder) -> Spelt {
    let (offset, direction, panel) = (order.offset(), order.direction(), order.panel());
    let mut pairs = match order.is_aswt() {
        true => vec!["kind = \"aswt\"".into()],
        false => vec![format!("offset = {offset}"), format!("direction = {}", string(spelling(DIRECTIONS, direction)))],
    };
    pairs.extend((panel != 0).then(|| format!("panel = {panel}")));
    let bands = match direction {
        Direction::Auto => "AutoBands",
        Direction::Rows => "RowBands",
        Direction::Columns => "ColumnBands",
    };
    let rust = match (order.is_aswt(), direction, panel) {
        (true, _, 0) => "AswtSwizzle".into(),
        (true, ..) => format!("AswtSwizzle<{panel}>"),
        (false, Direction::Auto, 0) => format!("IdentitySwizzle<{offset}>"),
        (false, _, 0) => format!("IdentitySwizzle<{offset}, {bands}>"),
        (false, ..) => format!("IdentitySwizzle<{offset}, {bands}, {panel}>"),
    };
    Spelt { toml: inline_table(pairs), rust }
}

fn inline_table(pairs: Vec<String>) -> String {
    format!("{{ {} }}", pairs.join(", "))
}

fn string(text: &str) -> String {
    toml::Value::from(text).to_string()
}
