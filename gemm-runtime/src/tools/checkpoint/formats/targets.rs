//! Which of compressed-tensors' schemes a layer has.

use serde_json::Value;

use crate::Result;
use crate::checkpoint::config::{Object, required, setting};
use crate::checkpoint::names::Pattern;
use crate::checkpoint::scope::Scope;

pub(crate) struct Targets {
    ignored: Vec<Target>,
    /// Names come first, then patterns and then classes, each with an index into `schemes`.
    targets: Vec<(Target, usize)>,
    /// Each has its `format`.
    schemes: Vec<Object>,
    /// Layers whose input or output is rotated at run time, each with its exceptions.
    rotated: Vec<[Vec<Target>; 2]>,
}

enum Target {
    Name(String),
    Pattern(Pattern),
    /// The class `Linear`. Files do not say what class a layer has.
    Linear,
}

impl Target {
    fn new(text: &str) -> Result<Self> {
        Ok(match text.strip_prefix("re:") {
            Some(pattern) => Self::Pattern(Pattern::new(pattern)?),
            None if text == "Linear" => Self::Linear,
            None => Self::Name(text.into()),
        })
    }

    fn list(object: &Object, key: &str) -> Result<Vec<Self>> {
        setting::<Vec<String>>(object, key)?.iter().flatten().map(|text| Self::new(text)).collect()
    }

    fn matches(&self, layer: &str) -> Result<bool> {
        match self {
            Self::Name(name) => Ok(name == layer),
            Self::Pattern(pattern) => pattern.matches(layer),
            Self::Linear => Ok(true),
        }
    }

    fn any(targets: &[Self], layer: &str) -> Result<bool> {
        targets.iter().try_fold(false, |found, target| Ok(found || target.matches(layer)?))
    }
}

impl Targets {
    pub fn new(settings: &Object) -> Result<Self> {
        let (mut named, mut schemes) = (Vec::new(), Vec::new());
        for mut scheme in groups(settings)? {
            named.extend(required::<Vec<String>>(&scheme, "targets")?.into_iter().map(|text| (text, schemes.len())));
            let format = setting::<String>(&scheme, "format")?.or(setting(settings, "format")?);
            scheme.insert("format".into(), format.map_or(Value::Null, Value::from));
            schemes.push(scheme);
        }
        // The library's own order of precedence.
        named.sort_by_key(|(text, _)| (text == "Linear", text.starts_with("re:"), text.clone()));
        let targets = named.iter().map(|(text, index)| Ok((Target::new(text)?, *index))).collect::<Result<_>>()?;

        let mut rotated = Vec::new();
        for transform in groups(&setting(settings, "transform_config")?.unwrap_or_default())? {
            for applied in setting::<Vec<Object>>(&transform, "apply")?.unwrap_or_default() {
                if matches!(required::<String>(&applied, "location")?.as_str(), "input" | "output") {
                    rotated.push([Target::list(&applied, "targets")?, Target::list(&applied, "ignore")?]);
                }
            }
        }
        Ok(Self { ignored: Target::list(settings, "ignore")?, targets, schemes, rotated })
    }

    /// `None` for a float layer.
    pub(super) fn scheme(&self, scope: &Scope<'_>) -> Result<Option<&Object>> {
        for [targets, exceptions] in &self.rotated {
            if Target::any(targets, &scope.layer)? && !Target::any(exceptions, &scope.layer)? {
                refuse!("`transform_config` rotates its activations at run time, which a matrix product cannot do");
            }
        }
        if Target::any(&self.ignored, &scope.layer)? {
            if scope.has("weight_scale") {
                refuse!("`ignore` lists it, but it has a weight_scale");
            }
            return Ok(None);
        }
        for (target, index) in &self.targets {
            if target.matches(&scope.layer)? {
                // Routers and embeddings have a weight matrix too, but are of other classes.
                let is_another_class = matches!(target, Target::Linear) && scope.is_plain();
                return Ok((!is_another_class).then(|| &self.schemes[*index]));
            }
        }
        Ok(None)
    }
}

fn groups(settings: &Object) -> Result<Vec<Object>> {
    let groups = setting::<Object>(settings, "config_groups")?.unwrap_or_default();
    groups.keys().map(|name| required(&groups, name)).collect()
}
