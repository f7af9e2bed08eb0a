//! From TOML to a spec. Only spelling is judged here; the validator judges the kernel, and its error gets a line.

use toml::de::{DeTable, DeValue};

use super::entry::{Choice, Entry, Table, whole_number};
use super::{Result, SpecFileError, VERSION, arguments, not_ascii, parse_expr, quoted};
use crate::spec::Settings;
use crate::{ArchKind, Direction, Expr, KernelSpec, Operand, PolicyKind, Tile, TileOrder, TuningTable};

const DEFAULT_NAME: &str = "matmul";
const DEFAULT_PADDING: u32 = 256;

const KEYS: &[&str] = &[
    "version", "name", "arch", "l1", "l0", "policy", "swizzle", "padding", "hf32", "batched", "epilogue", "gated",
    "args", "tuned",
];
const TUNED_KEYS: &[&str] = &["shape", "l1", "l0", "policy", "swizzle", "padding"];
const POLICY_KEYS: &[&str] = &[
    "kind",
    "stages",
    "a_stages",
    "b_stages",
    "a_depth",
    "b_depth",
    "l0_stages",
    "l0c_stages",
    "unit_flag",
    "shuffle_k",
    "resident",
    "split_k",
    "stream_k",
    "atomic",
    "bypass_l2",
];

pub(super) const ARCHES: &[Choice<ArchKind>] = &[(&["atlas-a2", "atlas-a3", "a2", "a3"], ArchKind::AtlasA2)];
pub(super) const OPERANDS: &[Choice<Operand>] = &[(&["a"], Operand::A), (&["b"], Operand::B)];
pub(super) const POLICIES: &[Choice<PolicyKind>] = &[
    (&["pingpong"], PolicyKind::Pingpong),
    (&["preload"], PolicyKind::Preload),
    (&["small"], PolicyKind::Small),
    (&["auto"], PolicyKind::Auto),
];
pub(super) const DIRECTIONS: &[Choice<Direction>] = &[
    (&["auto"], Direction::Auto),
    (&["rows", "row"], Direction::Rows),
    (&["columns", "column", "cols"], Direction::Columns),
];

pub(super) fn table(text: &str) -> Result<TuningTable> {
    let document = DeTable::parse(text).map_err(|error| not_toml(text, &error))?;
    let top = Table::new(text, document.get_ref());
    // Before the keys, since a newer format may have keys that this one lacks.
    top.read("version", check_version)?;
    let (top, policy) = with_policy(top, KEYS)?;
    let tuned = top.read("tuned", Entry::tables)?.unwrap_or_default();
    tuned.into_iter().try_fold(TuningTable::new(spec(&top, &policy)?), add_entry)
}

/// A table that holds only `keys`, and the table of its policy.
fn with_policy<'a>(table: Table<'a>, keys: &[&str]) -> Result<(Table<'a>, Table<'a>)> {
    if let Some((key, entry)) = POLICY_KEYS.iter().find_map(|key| Some(key).zip(table.get(key))) {
        return Err(entry.error(format!("`{key}` goes in the policy: `policy = {{ {key} = .. }}`")));
    }
    let table = table.holding(keys)?;
    let policy = table.read("policy", |entry| below_header(entry.table_or("kind")?)?.holding(POLICY_KEYS))?;
    Ok((table, policy.unwrap_or_default()))
}

fn add_entry(table: TuningTable, entry: Entry<'_>) -> Result<TuningTable> {
    let (own, policy) = with_policy(entry.table()?, TUNED_KEYS)?;
    let shape = own.read("shape", tile)?.ok_or_else(|| entry.error("a tuned kernel needs its `shape = [m, n, k]`"))?;
    let spec = table.fallback().scheduled_like(&settings(table.fallback(), &own, &policy)?);
    table
        .with_entry([shape.m, shape.n, shape.k].map(|size| size as usize), spec)
        .map_err(|error| own.get(error.subject()).or_else(|| policy.get(error.subject())).unwrap_or(entry).error(error))
}

fn spec(top: &Table<'_>, policy: &Table<'_>) -> Result<KernelSpec> {
    let args = top.read("args", Entry::table)?.unwrap_or_default();

    let mut spec = KernelSpec::new(top.read("name", Entry::string)?.unwrap_or(DEFAULT_NAME));
    let mut declared = Vec::new();
    for &entry in &args.0 {
        let argument = arguments::read(entry, &args).map_err(|error| misplaced(entry).unwrap_or(error))?;
        if spec.argument(argument.name()).is_some() && argument.name.is_identifier() {
            return Err(entry.error(format!("`{}` is declared twice", argument.name())));
        }
        spec = spec.with_argument(argument);
        declared.push((argument, entry));
    }
    let spec = spec.with_settings(settings(&spec, top, policy)?);

    spec.validate().map(|()| spec).map_err(|error| {
        let subject = error.subject();
        let argument = declared.iter().find(|(argument, _)| argument.name() == subject).map(|(_, entry)| *entry);
        let culprit = argument.or_else(|| top.get(subject)).or_else(|| policy.get(subject));
        culprit.map_or_else(|| SpecFileError::new(error), |entry| entry.error(error))
    })
}

/// Shows the line, since a curly quote, a full-width comma or a no-break space looks right in an editor.
fn not_toml(text: &str, error: &toml::de::Error) -> SpecFileError {
    let mut message = format!("this is not valid TOML: {}", error.message());
    let Some(span) = error.span() else { return SpecFileError::new(message) };
    let start = text[..text.floor_char_boundary(span.start)].rfind('\n').map_or(0, |newline| newline + 1);
    let line = text[start..].lines().next().unwrap_or_default().trim_start_matches('\u{feff}');
    match not_ascii(line.split('#').next().unwrap_or_default()) {
        Some(odd) => message += &format!("; the line has {odd}"),
        None if !line.is_empty() => message += &format!("; the line is {}", quoted(line)),
        None => {}
    }
    SpecFileError::new(message).at(text, span.start)
}

fn check_version(entry: Entry<'_>) -> Result<()> {
    match entry.number()? {
        0 => Err(entry.error("there is no version 0 of the spec format; the first is 1")),
        1..=VERSION => Ok(()),
        newer => Err(entry.error(format!(
            "this file is in version {newer} of the spec format, and this release reads up to version {VERSION}: \
             update ascend-gemm"
        ))),
    }
}

/// TOML puts a key that follows a `[header]` into that table, which is easy to overlook.
fn misplaced(entry: Entry<'_>) -> Option<SpecFileError> {
    let key = KEYS.iter().find(|key| entry.is(key))?;
    Some(entry.error(format!("`{key}` belongs at the top of the file, above every [table] header")))
}

fn below_header(table: Table<'_>) -> Result<Table<'_>> {
    table.0.iter().copied().find_map(misplaced).map_or(Ok(table), Err)
}

fn settings(spec: &KernelSpec, top: &Table<'_>, policy: &Table<'_>) -> Result<Settings> {
    Ok(Settings {
        arch: top.read("arch", |entry| entry.choice("architecture", ARCHES))?,
        l1: top.read("l1", tile)?,
        l0: top.read("l0", tile)?,
        swizzle: top.read("swizzle", swizzle)?,
        padding: top.read("padding", padding)?.flatten(),
        hf32: top.read("hf32", Entry::flag)?,
        batched: top.read("batched", Entry::flag)?,
        epilogue: top.read("epilogue", |entry| expression(entry, spec))?,
        gated: top.read("gated", |entry| expression(entry, spec))?,
        policy: policy.read("kind", |entry| entry.choice("policy", POLICIES))?,
        stages: policy.read("stages", Entry::number)?,
        a_stages: policy.read("a_stages", Entry::number)?,
        b_stages: policy.read("b_stages", Entry::number)?,
        a_depth: policy.read("a_depth", Entry::number)?,
        b_depth: policy.read("b_depth", Entry::number)?,
        l0_stages: policy.read("l0_stages", Entry::number)?,
        l0c_stages: policy.read("l0c_stages", Entry::number)?,
        unit_flag: policy.read("unit_flag", Entry::flag)?,
        shuffle_k: policy.read("shuffle_k", Entry::flag)?,
        resident: policy.read("resident", |entry| entry.choice("operand", OPERANDS))?,
        split_k: policy.read("split_k", Entry::number)?,
        stream_k: policy.read("stream_k", Entry::flag)?,
        atomic: policy.read("atomic", Entry::flag)?,
        bypass_l2: policy.read("bypass_l2", Entry::flag)?,
    })
}

/// `[128, 256, 256]`, or `"128x256x256"` as messages print a tile.
fn tile(entry: Entry<'_>) -> Result<Tile> {
    let sizes: Option<Vec<u32>> = match entry.value {
        DeValue::Array(sizes) => sizes.iter().map(|size| whole_number(size.get_ref())).collect(),
        DeValue::String(text) => text.split(['x', 'X', '×', ',']).map(|size| size.trim().parse().ok()).collect(),
        _ => None,
    };
    match sizes.as_deref() {
        Some(&[m, n, k]) => Ok(Tile::new(m, n, k)),
        _ => Err(entry.expected("three whole numbers m, n and k, such as [128, 256, 256]")),
    }
}

fn swizzle(entry: Entry<'_>) -> Result<TileOrder> {
    let table = below_header(entry.table_or("kind")?)?.holding(&["kind", "offset", "direction", "panel"])?;
    let is_aswt = table.read("kind", |entry| entry.choice("swizzle", &[(&["identity"], false), (&["aswt"], true)]))?;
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

fn padding(entry: Entry<'_>) -> Result<Option<u32>> {
    match entry.value.as_bool() {
        Some(wanted) => Ok(wanted.then_some(DEFAULT_PADDING)),
        None => entry.number().map(Some).map_err(|_| entry.expected("true, false or a number of elements")),
    }
}

/// A name may differ in case from what it names, if only one thing is spelt so.
fn expression(entry: Entry<'_>, spec: &KernelSpec) -> Result<Expr> {
    let known = || spec.arguments().iter().map(|argument| argument.name()).chain(["acc", "gate", "up"]);
    let input = |name: &str| match known().filter(|known| known.eq_ignore_ascii_case(name)).collect::<Vec<_>>()[..] {
        [only] => Expr::input(only),
        _ => Expr::input(name),
    };
    parse_expr::parse(entry.string()?, &input).map_err(|why| entry.error(format!("in {}: {why}", quoted(entry.key))))
}
