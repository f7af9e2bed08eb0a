//! The `[args]` table, both ways. Which roles suit which names is left to the validator.

use super::entry::{Choice, Entry, Table, spelling};
use super::values::{OPERANDS, block};
use super::write::string;
use super::{Result, quoted};
use crate::element::ElementFormat;
use crate::{Argument, ElementType, Expr, LayoutKind, ListKind, Operand, Role, Split};

const KEYS: &[&str] = &[
    "type",
    "layout",
    "per",
    "list",
    "split",
    "inout",
    "output",
    "quantise",
    "dynamic",
    "quantise_block",
    "scales",
    "zeros",
    "block",
];

// A bare "nz" is left out: it is the plain packing to the vendor, and the transposed one to CATLASS.
const LAYOUTS: &[Choice<LayoutKind>] = &[
    (&["row-major", "row", "nd"], LayoutKind::RowMajor),
    (&["column-major", "col-major", "column", "col"], LayoutKind::ColumnMajor),
    (&["fractal-nz"], LayoutKind::FractalNz),
    (&["fractal-nz-transposed"], LayoutKind::FractalNzTransposed),
];

const EXTENTS: &[Choice<Role>] = &[
    (&["launch", "tensor"], Role::Scalar),
    (&["row", "token"], Role::PerRow),
    (&["column", "col", "channel"], Role::PerColumn),
    (&["element"], Role::PerElement),
    (&["depth", "k"], Role::PerDepth),
    (&["group", "expert", "product", "batch"], Role::PerGroup),
];

const SCALED: &[Choice<Role>] =
    &[(&["a"], Role::Scales(Operand::A)), (&["b"], Role::Scales(Operand::B)), (&["c"], Role::BlockScales)];

const SPLITS: &[Choice<Split>] = &[(&["m"], Split::M), (&["k"], Split::K)];

const LISTS: &[Choice<ListKind>] = &[
    (&["counts", "count", "sizes"], ListKind::Counts),
    (&["cumulative", "cumsum"], ListKind::Cumulative),
    (&["sparse"], ListKind::Sparse),
];

/// Reads one entry of `siblings`. A gated kernel may have a second weight.
pub(super) fn read<'a>(entry: Entry<'a>, siblings: &Table<'_>, is_gated: bool) -> Result<(Argument, Table<'a>)> {
    let table = entry.table_or("type")?.holding(KEYS)?;
    let lowercase = entry.key.to_lowercase();
    let is_matrix = matches!(lowercase.as_str(), "a" | "b" | "c");
    let is_capitalised_matrix = is_matrix && siblings.0.iter().all(|sibling| sibling.key != lowercase);
    let name = if is_capitalised_matrix { &lowercase } else { entry.key };

    let element = table.read("type", element)?;
    let element = element.ok_or_else(|| entry.error(format!("{} needs a `type`, such as \"f16\"", quoted(name))))?;
    let layout = table.read("layout", |entry| entry.choice("layout", LAYOUTS))?;
    if let Some(key) =
        ["quantise", "dynamic", "quantise_block"].into_iter().find_map(|key| table.get(key)).filter(|_| name != "a")
    {
        return Err(
            key.error(format!("only `a` takes {}; for a narrow `c`, add its scales as an output", quoted(key.key)))
        );
    }
    let (role, [rows, columns]) = match blocks(entry, name, &table)? {
        Some(blocks) => blocks,
        None => (role(entry, name, &table, is_gated)?, [0; 2]),
    };
    let argument = Argument::new(name, role, element).with_block(rows, columns);
    Ok((argument.with_layout(layout.unwrap_or(LayoutKind::RowMajor)), table))
}

/// The role and the block of scales or zero points.
fn blocks(entry: Entry<'_>, name: &str, table: &Table<'_>) -> Result<Option<(Role, [u32; 2])>> {
    let refuse = |why: &str| Err(entry.error(format!("{} {why}", quoted(name))));
    let scales = table.read("scales", |entry| entry.choice("matrix", SCALED))?;
    let role = match (scales, table.read("zeros", |entry| entry.choice("operand", OPERANDS))?) {
        (Some(_), Some(_)) => return refuse("holds either `scales` or `zeros`, not both"),
        (Some(role), _) => role,
        (_, Some(operand)) => Role::Zeros(operand),
        _ if table.get("block").is_some() && name == "a" => {
            return refuse("takes no `block`; to quantise it in blocks of 32, write `quantise_block = 32`");
        }
        _ if table.get("block").is_some() => {
            return refuse("has a `block`, so it needs `scales = \"b\"` or `zeros = \"b\"`");
        }
        _ => return Ok(None),
    };
    if let Some(key) = ["per", "list", "split", "inout", "output"].into_iter().find(|key| table.get(key).is_some()) {
        return refuse(&format!("has a value for each `block`, so it takes no `{key}`"));
    }
    match table.read("block", block)? {
        Some(block) => Ok(Some((role, block))),
        None => {
            refuse("needs a `block`: for `b`, [0, 1] is each channel, [128, 1] groups of 128, and [0, 0] the tensor")
        }
    }
}

pub(super) fn element(entry: Entry<'_>) -> Result<ElementType> {
    let spellings = |element: &ElementType| {
        let ElementFormat { name, aliases, torch, .. } = element.format();
        let words = [name, torch].into_iter().chain(*aliases).map(|word| word.to_string());
        words.chain([format!("torch.{torch}")]).collect()
    };
    let spellings: Vec<Vec<String>> = ElementType::ALL.iter().map(spellings).collect();
    let choices: Vec<_> = spellings.iter().map(Vec::as_slice).zip(ElementType::ALL.iter().copied()).collect();
    entry.choice("type", &choices)
}

fn role(entry: Entry<'_>, name: &str, table: &Table<'_>, is_gated: bool) -> Result<Role> {
    let flag = |key| Ok(table.read(key, Entry::flag)?.unwrap_or(false));
    let refuse = |why: &str| Err(entry.error(format!("{} {why}", quoted(name))));
    let per = table.read("per", |entry| entry.choice("`per` value", EXTENTS))?;
    let has_expression = table.get("output").is_some_and(|output| output.value.is_str());
    let (inout, output) = (flag("inout")?, has_expression || flag("output")?);

    if table.get("split").is_some()
        || (table.get("list").is_some_and(|list| list.value.is_str()) && !matches!(name, "a" | "b" | "c"))
    {
        let split = table.read("split", |entry| entry.choice("axis", SPLITS))?;
        return match (split, table.read("list", |entry| entry.choice("kind of list", LISTS))?) {
            _ if per.is_some() || inout || output => {
                refuse("is a group list, so it takes no `per`, `inout` or `output`")
            }
            (Some(split), Some(kind)) => Ok(Role::Groups(split, kind)),
            (None, _) => refuse("is a group list, so it needs `split = \"m\"` or \"k\""),
            (_, None) => refuse("is a group list, so it needs `list = \"counts\"`, \"cumulative\" or \"sparse\""),
        };
    }
    match (per, name == "c", flag("list")?, inout) {
        (Some(_), _, true, _) | (Some(_), _, _, true) => refuse("has a `per`, so it takes no `list` or `inout`"),
        (_, true, ..) if has_expression => refuse("takes the value of `epilogue`; set that instead of `output`"),
        (Some(Role::PerRow), ..) if has_expression => Ok(Role::OutPerRow),
        (Some(Role::PerElement), ..) if has_expression => Ok(Role::Out),
        _ if has_expression => refuse("is a further output, so it needs `per = \"element\"` or \"row\""),
        (Some(Role::PerRow), ..) if output => Ok(Role::RowScales),
        (_, false, ..) if output => refuse(
            "cannot be an output without an expression, such as `output = \"acc\"`; only `c` and scales with \
             `per = \"row\"` can",
        ),
        (Some(role), ..) => Ok(role),
        _ if !matches!(name, "a" | "b" | "c") && !is_gated => refuse(
            "needs `per = \"launch\"`, \"row\", \"column\", \"element\", \"depth\" or \"group\"; the matrices are \
             `a`, `b` and `c`",
        ),
        (None, _, true, true) => refuse("cannot be both a list and `inout`"),
        (None, _, _, true) => Ok(Role::InOut),
        (None, true, true, _) => Ok(Role::OutList),
        (None, true, false, _) => Ok(Role::Out),
        (None, false, true, _) => Ok(Role::InList),
        (None, false, false, _) => Ok(Role::In),
    }
}

/// The `key = value` pairs of an argument's table.
pub(super) fn write(argument: &Argument, output: Option<Expr>) -> Vec<String> {
    let mut pairs = vec![format!("type = \"{}\"", argument.element())];
    if argument.layout() != LayoutKind::RowMajor {
        pairs.push(format!("layout = \"{}\"", spelling(LAYOUTS, argument.layout())));
    }
    pairs.extend(match argument.role() {
        Role::Out if output.is_some() => Some("per = \"element\"".into()),
        Role::OutPerRow => Some("per = \"row\"".into()),
        Role::In | Role::Out => None,
        Role::InList | Role::OutList => Some("list = true".into()),
        role @ (Role::Scales(_) | Role::BlockScales) => Some(format!("scales = \"{}\"", spelling(SCALED, role))),
        Role::Zeros(operand) => Some(format!("zeros = \"{}\"", spelling(OPERANDS, operand))),
        Role::InOut => Some("inout = true".into()),
        Role::RowScales => Some("per = \"row\", output = true".into()),
        Role::Groups(split, kind) => {
            Some(format!("split = \"{}\", list = \"{}\"", spelling(SPLITS, split), spelling(LISTS, kind)))
        }
        role @ (Role::Scalar | Role::PerRow | Role::PerColumn | Role::PerElement | Role::PerDepth | Role::PerGroup) => {
            Some(format!("per = \"{}\"", spelling(EXTENTS, role)))
        }
    });
    pairs.extend(argument.has_blocks().then(|| format!("block = {:?}", argument.block())));
    pairs.extend(output.map(|expression| format!("output = {}", string(&expression.to_string()))));
    pairs
}
