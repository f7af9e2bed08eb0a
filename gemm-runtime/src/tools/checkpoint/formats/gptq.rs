//! GPTQ: weights are packed along k and zero points along n. The first version stores each zero point less one.

use crate::Result;
use crate::checkpoint::config::{Object, group_size, required, setting};
use crate::checkpoint::linear::{Grid, Linear};
use crate::checkpoint::names::Pattern;
use crate::checkpoint::packing::Packing;
use crate::checkpoint::scope::Scope;

pub(crate) struct Gptq {
    settings: Object,
    /// GPTQModel's `dynamic`: other settings for some layers, or `None` for layers that it leaves alone.
    overrides: Vec<(Pattern, Option<Object>)>,
}

impl Gptq {
    pub fn new(mut settings: Object) -> Result<Self> {
        let dynamic = setting::<Object>(&settings, "dynamic")?.unwrap_or_default();
        let parse = |key: &String| match key.strip_prefix("-:") {
            Some(pattern) => Ok((Pattern::new(pattern)?, None)),
            None => Ok((Pattern::new(key.trim_start_matches("+:"))?, Some(required(&dynamic, key)?))),
        };
        let overrides = dynamic.keys().map(parse).collect::<Result<_>>()?;
        settings.remove("dynamic");
        Ok(Self { settings, overrides })
    }

    pub(super) fn read<'a>(&self, scope: &Scope<'a>) -> Result<Linear<'a>> {
        // The first match counts, but a JSON object has no order. The shapes of the tensors tell the matches apart.
        let mut outcome = None;
        for (pattern, changes) in &self.overrides {
            if pattern.matches(&scope.layer)? && !matches!(outcome, Some(Ok(_))) {
                outcome = Some(match changes {
                    Some(changes) => read(scope, &self.settings.clone().into_iter().chain(changes.clone()).collect()),
                    None => Err(crate::Error::input("`dynamic` excludes it, but its tensors are not plain floats")),
                });
            }
        }
        outcome.unwrap_or_else(|| read(scope, &self.settings))
    }
}

fn read<'a>(scope: &Scope<'a>, settings: &Object) -> Result<Linear<'a>> {
    let format = setting::<String>(settings, "checkpoint_format")?.or(setting(settings, "format")?);
    let is_first_version = match format.map(|format| format.to_ascii_lowercase()).as_deref() {
        _ if setting(settings, "is_marlin_format")? == Some(true) => refuse!("Marlin's layout is not supported"),
        None | Some("gptq") => true,
        Some("gptq_v2") => false,
        Some(other) => refuse!("GPTQ's format is {other:?}, but only \"gptq\" and \"gptq_v2\" are supported"),
    };
    let (packing, words) = (Packing::new(required(settings, "bits")?)?, scope.take("qweight")?);
    let ([rows, n], group_index) = (words.axes()?, scope.optional("g_idx")?);
    let k = group_index.as_ref().map_or(rows * packing.per_word(), |index| index.len());
    let grid = Grid::new([k, n], [group_size(settings)?.unwrap_or(0), 1]);
    let mut linear = Linear::new([k, n], packing.along_columns(words, [k, n])?, scope.bias(n)?);
    linear.order = match group_index {
        Some(index) => grid.order(index, k)?,
        None if setting(settings, "desc_act")? == Some(true) => refuse!("`desc_act` is set, but it has no g_idx"),
        None => None,
    };
    linear.scales = Some(grid.of(scope.take("scales")?.shaped(&grid.shape)?.floats()?));

    // GPTQModel takes the ones from the whole word, so a zero point of 0 borrows from the next.
    let restoring = Packing { deficit: if is_first_version { u32::MAX / packing.largest() } else { 0 }, ..packing };
    let stored = scope.take("qzeros")?;
    let zeros = restoring.along_rows(stored.clone(), grid.shape)?;
    let find = |packing: Packing, is_wanted: &dyn Fn(u32) -> bool| {
        let rows = stored.bytes.chunks(stored.bytes.len() / grid.shape[0]);
        rows.flat_map(|row| packing.codes(row).take(n)).find(|&code| is_wanted(code))
    };
    if setting(settings, "sym")? == Some(true) {
        if let Some(zero) = find(restoring, &|zero| zero != packing.middle()) {
            let format = if is_first_version { "gptq" } else { "gptq_v2" };
            refuse!(
                "it is inconsistent: `sym` means zero points of {}, but read as {format}, {} has one of {zero}; is \
                 `checkpoint_format` wrong?",
                packing.middle(),
                stored.name
            );
        }
        return Ok(linear);
    }
    if is_first_version && let Some(code) = find(packing, &|code| code == packing.largest()) {
        linear.warning = Some(format!(
            "{} stores a {code}, on which GPTQ's libraries disagree; it is read as GPTQModel does, as a zero point of 0",
            stored.name
        ));
    }
    Ok(Linear { zeros: Some(grid.of(zeros)), ..linear })
}
