//! How a value of each type of setting is read from TOML, and spelt in TOML and in an attribute.

use std::fmt::Display;

use toml::de::DeValue;

use super::entry::{Choice, Entry, spelling, whole_number};
use super::read::below_header;
use super::write::{inline_table, string};
use super::{Result, arguments, parse_expr, print_expr, quoted};
use crate::settings::Settings;
use crate::{ArchKind, Direction, ElementType, Expr, KernelSpec, Operand, PolicyKind, Tile, TileOrder, Widening};

pub(super) const OPERANDS: &[Choice<Operand>] = &[(&["a"], Operand::A), (&["b"], Operand::B)];
const WIDENINGS: &[Choice<Widening>] =
    &[(&["never"], Widening::Never), (&["ring"], Widening::Ring), (&["once"], Widening::Once)];
const POLICIES: &[Choice<PolicyKind>] = &[
    (&["pingpong"], PolicyKind::Pingpong),
    (&["preload"], PolicyKind::Preload),
    (&["small"], PolicyKind::Small),
    (&["auto"], PolicyKind::Auto),
];
const DIRECTIONS: &[Choice<Direction>] = &[
    (&["auto"], Direction::Auto),
    (&["rows", "row"], Direction::Rows),
    (&["columns", "column", "cols"], Direction::Columns),
];

/// A value in each language.
pub(super) struct Spelt {
    pub toml: String,
    pub rust: String,
}

pub(super) trait SettingValue: Sized {
    /// `spec` has its arguments already.
    fn read(entry: Entry<'_>, spec: &KernelSpec) -> Result<Self>;

    fn spelt(self) -> Spelt;

    /// For a setting whose `true` stands for a number.
    fn from_number(_: u32) -> Option<Self> {
        None
    }
}

impl SettingValue for bool {
    fn read(entry: Entry<'_>, _: &KernelSpec) -> Result<Self> {
        entry.flag()
    }

    fn spelt(self) -> Spelt {
        plain(self)
    }
}

impl SettingValue for u32 {
    fn read(entry: Entry<'_>, _: &KernelSpec) -> Result<Self> {
        entry.number()
    }

    fn spelt(self) -> Spelt {
        plain(self)
    }

    fn from_number(number: u32) -> Option<Self> {
        Some(number)
    }
}

impl SettingValue for ArchKind {
    fn read(entry: Entry<'_>, _: &KernelSpec) -> Result<Self> {
        let arches: Vec<_> = Self::ALL.iter().map(|&arch| (arch.description().spellings, arch)).collect();
        entry.choice("architecture", &arches)
    }

    fn spelt(self) -> Spelt {
        word(self.description().spellings[0], self.name())
    }
}

impl SettingValue for ElementType {
    fn read(entry: Entry<'_>, _: &KernelSpec) -> Result<Self> {
        arguments::element(entry)
    }

    fn spelt(self) -> Spelt {
        word(self.name(), self)
    }
}

impl SettingValue for PolicyKind {
    fn read(entry: Entry<'_>, _: &KernelSpec) -> Result<Self> {
        entry.choice("policy", POLICIES)
    }

    fn spelt(self) -> Spelt {
        word(spelling(POLICIES, self), format!("{self:?}"))
    }
}

impl SettingValue for Operand {
    fn read(entry: Entry<'_>, _: &KernelSpec) -> Result<Self> {
        entry.choice("operand", OPERANDS)
    }

    fn spelt(self) -> Spelt {
        word(spelling(OPERANDS, self), spelling(OPERANDS, self))
    }
}

impl SettingValue for Widening {
    fn read(entry: Entry<'_>, _: &KernelSpec) -> Result<Self> {
        entry.choice("way to widen", WIDENINGS)
    }

    fn spelt(self) -> Spelt {
        word(spelling(WIDENINGS, self), spelling(WIDENINGS, self))
    }
}

impl SettingValue for Tile {
    fn read(entry: Entry<'_>, _: &KernelSpec) -> Result<Self> {
        tile(entry)
    }

    fn spelt(self) -> Spelt {
        let sizes = format!("{}, {}, {}", self.m, self.n, self.k);
        Spelt { toml: format!("[{sizes}]"), rust: format!("GemmShape<{sizes}>") }
    }
}

impl SettingValue for TileOrder {
    fn read(entry: Entry<'_>, _: &KernelSpec) -> Result<Self> {
        if let Some(text) = entry.value.as_str().filter(|text| text.contains(['|', '(', '%', '/'])) {
            let pair = parse_expr::swizzle(text).map_err(|why| entry.error(format!("in `swizzle`: {why}")))?;
            return Ok(Self::from_pair(pair));
        }
        let table = below_header(entry.table_or("kind")?)?.holding(&["kind", "offset", "direction", "panel"])?;
        let is_aswt =
            table.read("kind", |entry| entry.choice("swizzle", &[(&["identity"], false), (&["aswt"], true)]))?;
        let offset = table.read("offset", Entry::number)?;
        let direction = table.read("direction", |entry| entry.choice("direction", DIRECTIONS))?;
        let order = match is_aswt {
            Some(true) if offset.is_some() || direction.is_some() => {
                return Err(entry.error("the aswt swizzle has no `offset` and no `direction`"));
            }
            Some(true) => TileOrder::ASWT,
            _ => TileOrder::identity(offset.unwrap_or(3), direction.unwrap_or(Direction::Auto)),
        };
        Ok(order.with_panel(table.read("panel", Entry::number)?.unwrap_or(0)))
    }

    fn spelt(self) -> Spelt {
        if let Some(pair) = self.pair() {
            let closure = print_expr::swizzle(&pair);
            return word(&closure, &closure);
        }
        let (offset, direction, panel) = (self.offset(), self.direction(), self.panel());
        let mut pairs = match self.is_aswt() {
            true => vec!["kind = \"aswt\"".into()],
            false => {
                vec![format!("offset = {offset}"), format!("direction = {}", string(spelling(DIRECTIONS, direction)))]
            }
        };
        pairs.extend((panel != 0).then(|| format!("panel = {panel}")));
        let bands = match direction {
            Direction::Auto => "AutoBands",
            Direction::Rows => "RowBands",
            Direction::Columns => "ColumnBands",
        };
        let rust = match (self.is_aswt(), direction, panel) {
            (true, _, 0) => "AswtSwizzle".into(),
            (true, ..) => format!("AswtSwizzle<{panel}>"),
            (false, Direction::Auto, 0) => format!("IdentitySwizzle<{offset}>"),
            (false, _, 0) => format!("IdentitySwizzle<{offset}, {bands}>"),
            (false, ..) => format!("IdentitySwizzle<{offset}, {bands}, {panel}>"),
        };
        Spelt { toml: inline_table(pairs), rust }
    }
}

impl SettingValue for Expr {
    fn read(entry: Entry<'_>, spec: &KernelSpec) -> Result<Self> {
        // A name may differ in case from what it names, if only one thing is spelt so.
        let bound = || Settings::ALL.iter().flat_map(|setting| setting.binds).copied();
        let known = || spec.arguments().iter().map(|argument| argument.name()).chain(bound());
        let input = |name: &str| match known().filter(|known| known.eq_ignore_ascii_case(name)).collect::<Vec<_>>()[..]
        {
            [only] => Expr::input(only),
            _ => Expr::input(name),
        };
        parse_expr::parse(entry.string()?, &input)
            .map_err(|why| entry.error(format!("in {}: {why}", quoted(entry.key))))
    }

    fn spelt(self) -> Spelt {
        word(&self.to_string(), self)
    }
}

/// `[128, 256, 256]`, or `"128x256x256"` as messages print a tile.
pub(super) fn tile(entry: Entry<'_>) -> Result<Tile> {
    match sizes(entry).as_deref() {
        Some(&[m, n, k]) => Ok(Tile::new(m, n, k)),
        _ => Err(entry.expected("three whole numbers m, n and k, such as [128, 256, 256]")),
    }
}

pub(super) fn block(entry: Entry<'_>) -> Result<[u32; 2]> {
    let block = sizes(entry).and_then(|sizes| sizes.try_into().ok());
    block.ok_or_else(|| entry.expected("the operand's rows and columns that share a value, such as [128, 1]; 0 is all"))
}

fn sizes(entry: Entry<'_>) -> Option<Vec<u32>> {
    match entry.value {
        DeValue::Array(sizes) => sizes.iter().map(|size| whole_number(size.get_ref())).collect(),
        DeValue::String(text) => text.split(['x', 'X', '×', ',']).map(|size| size.trim().parse().ok()).collect(),
        _ => None,
    }
}

fn plain(value: impl Display) -> Spelt {
    Spelt { toml: value.to_string(), rust: value.to_string() }
}

fn word(toml: &str, rust: impl Display) -> Spelt {
    Spelt { toml: string(toml), rust: rust.to_string() }
}
