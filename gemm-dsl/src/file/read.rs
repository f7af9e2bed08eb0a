//! From TOML to a spec. Only spelling is judged here; the validator judges the kernel, and its error gets a line.

use toml::de::DeTable;

use super::entry::{Entry, Table};
use super::settings::{self, key_in_section};
use super::values::{SettingValue, tile};
use super::{Result, SpecFileError, VERSION, arguments, not_ascii, quoted};
use crate::settings::{Class, Section, Setting, Settings};
use crate::{Expr, KernelSpec, TuningTable};

const DEFAULT_NAME: &str = "matmul";

/// The keys under which a table that is not the policy's has these settings.
fn outer_keys(wanted: fn(&Setting) -> bool) -> impl Iterator<Item = &'static str> {
    let is_outer = |setting: &&Setting| setting.section == Section::Top || setting.key == "policy";
    Settings::ALL.iter().filter(is_outer).filter(move |setting| wanted(setting)).map(|setting| setting.key)
}

fn top_keys() -> Vec<&'static str> {
    ["version", "name", "prologue"].into_iter().chain(outer_keys(|_| true)).chain(["args", "tuned"]).collect()
}

fn tuned_keys() -> Vec<&'static str> {
    ["shape"].into_iter().chain(outer_keys(|setting| setting.class != Class::Arithmetic)).collect()
}

fn policy_keys() -> Vec<&'static str> {
    Settings::ALL.iter().filter(|setting| setting.section == Section::Policy).map(key_in_section).collect()
}

pub(super) fn table(text: &str) -> Result<TuningTable> {
    let document = DeTable::parse(text).map_err(|error| not_toml(text, &error))?;
    let top = Table::new(text, document.get_ref());
    // Before the keys, since a newer format may have keys that this one lacks.
    top.read("version", check_version)?;
    let (top, policy) = with_policy(top, &top_keys())?;
    let tuned = top.read("tuned", Entry::tables)?.unwrap_or_default();
    tuned.into_iter().try_fold(TuningTable::new(spec(&top, &policy)?), add_entry)
}

/// A table that holds only `keys`, and the table of its policy.
fn with_policy<'a>(table: Table<'a>, keys: &[&str]) -> Result<(Table<'a>, Table<'a>)> {
    let policy_keys = policy_keys();
    if let Some((key, entry)) = policy_keys.iter().find_map(|key| Some(key).zip(table.get(key))) {
        return Err(entry.error(format!("`{key}` goes in the policy: `policy = {{ {key} = .. }}`")));
    }
    if let Some(entry) = table.get("quantise") {
        return Err(entry.error("`quantise` goes beside the type of `a`: `a = { type = \"bf16\", quantise = \"i8\" }`"));
    }
    let table = table.holding(keys)?;
    let policy = table.read("policy", |entry| below_header(entry.table_or("kind")?)?.holding(&policy_keys))?;
    Ok((table, policy.unwrap_or_default()))
}

fn add_entry(table: TuningTable, entry: Entry<'_>) -> Result<TuningTable> {
    let (own, policy) = with_policy(entry.table()?, &tuned_keys())?;
    let shape = own.read("shape", tile)?.ok_or_else(|| entry.error("a tuned kernel needs its `shape = [m, n, k]`"))?;
    let spec = table.fallback().scheduled_like(&settings::read(table.fallback(), [&own, &policy, &Table::default()])?);
    table
        .with_entry([shape.m, shape.n, shape.k].map(|size| size as usize), spec)
        .map_err(|error| own.get(error.subject()).or_else(|| policy.get(error.subject())).unwrap_or(entry).error(error))
}

fn spec(top: &Table<'_>, policy: &Table<'_>) -> Result<KernelSpec> {
    let args = top.read("args", Entry::table)?.unwrap_or_default();

    let mut spec = KernelSpec::new(top.read("name", Entry::string)?.unwrap_or(DEFAULT_NAME));
    let (mut declared, mut outputs, mut of_a) = (Vec::new(), Vec::new(), Table::default());
    for &entry in &args.0 {
        let read = arguments::read(entry, &args, top.get("gated").is_some());
        let (argument, table) = read.map_err(|error| misplaced(entry).unwrap_or(error))?;
        if spec.argument(argument.name()).is_some() && argument.name.is_identifier() {
            return Err(entry.error(format!("`{}` is declared twice", argument.name())));
        }
        spec = spec.with_argument(argument);
        declared.push((argument, entry));
        outputs.extend(table.get("output").filter(|output| output.value.is_str()).map(|output| (entry.key, output)));
        if argument.name() == "a" {
            of_a = table;
        }
    }
    if let Some(prologue) = top.get("prologue") {
        spec = spec.with_prologue(Expr::read(prologue, &spec)?);
    }
    for (name, output) in outputs {
        spec = spec.with_output(name, Expr::read(output, &spec)?);
    }
    let spec = spec.with_settings(settings::read(&spec, [top, policy, &of_a])?);

    spec.validate().map(|()| spec).map_err(|error| {
        let subject = error.subject();
        let argument = declared.iter().find(|(argument, _)| argument.name() == subject).map(|(_, entry)| *entry);
        let culprit =
            argument.or_else(|| top.get(subject)).or_else(|| policy.get(subject)).or_else(|| of_a.get(subject));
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
    let key = top_keys().into_iter().find(|key| entry.is(key))?;
    Some(entry.error(format!("`{key}` belongs at the top of the file, above every [table] header")))
}

pub(super) fn below_header(table: Table<'_>) -> Result<Table<'_>> {
    table.0.iter().copied().find_map(misplaced).map_or(Ok(table), Err)
}
