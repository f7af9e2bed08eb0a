//! Tells a folder's format from its JSON files. Each format has a file here, which describes a layer as a [`Linear`].

mod awq;
mod compressed;
mod fp8;
mod gptq;
mod modelslim;
mod mxfp4;
mod plain;
mod targets;

use std::path::Path;

use self::gptq::Gptq;
pub(super) use self::mxfp4::BLOCK as MX_BLOCK;
use self::targets::Targets;
use super::config::{Config, Object, read_json, setting};
use super::linear::Linear;
use super::names;
use super::scope::Scope;
use super::shards::Shards;
use crate::Result;

pub(super) enum Format {
    /// With or without MXFP4 experts, which their tensors' names give away.
    Plain,
    ModelSlim(Object),
    Compressed(Targets),
    Gptq(Gptq),
    Awq(Object),
    Fp8(Object),
    Unknown(String),
}

impl Format {
    pub fn detect(folder: &Path, files: &[String], config: &Config) -> Result<Self> {
        let descriptions =
            files.iter().filter(|name| name.starts_with("quant_model_description") && name.ends_with(".json"));
        if let Some(name) = descriptions.min_by_key(|name| name.len()) {
            return Ok(Self::ModelSlim(read_json(folder, name)?.unwrap_or_default()));
        }
        let mut settings = match ["quantization_config", "compression_config"].iter().find_map(|key| config.get(key)) {
            Some(serde_json::Value::Object(settings)) => settings.clone(),
            Some(_) => refuse!("`quantization_config` in config.json is not an object"),
            None => Object::new(),
        };
        let mut method = setting::<String>(&settings, "quant_method")?;
        for (file, usual_method) in [("quantize_config.json", "gptq"), ("quant_config.json", "awq")] {
            if matches!(method.as_deref(), None | Some("gptq" | "awq"))
                && let Some(more) = read_json::<Object>(folder, file)?
            {
                method = method.or(setting(&more, "quant_method")?).or(Some(usual_method.into()));
                merge(&mut settings, more, file)?;
            }
        }
        Ok(match method.map(|method| method.to_ascii_lowercase()).as_deref() {
            _ if settings.contains_key("model_quant_type") => Self::ModelSlim(settings),
            None if settings.is_empty() => Self::Plain,
            Some("mxfp4") => Self::Plain,
            Some("compressed-tensors" | "compressed_tensors") => Self::Compressed(Targets::new(&settings)?),
            Some("gptq") => Self::Gptq(Gptq::new(settings)?),
            Some("awq") => Self::Awq(settings),
            Some("fp8") => Self::Fp8(settings),
            other => Self::Unknown(other.unwrap_or_default().into()),
        })
    }

    /// How the names of its weight files start.
    pub fn file_stem(&self) -> &'static str {
        if matches!(self, Self::ModelSlim(_)) { "quant_model_weight" } else { "model" }
    }

    pub fn linear<'a>(&self, scope: &Scope<'a>, config: &Config) -> Result<Linear<'a>> {
        let quantised = match self {
            Self::Plain => None,
            Self::ModelSlim(description) => modelslim::read(scope, description)?,
            Self::Compressed(targets) => {
                targets.scheme(scope)?.map(|scheme| compressed::read(scope, scheme)).transpose()?
            }
            // These quantise the layers that they choose, and keep no full list of the others.
            _ if scope.is_plain() => None,
            Self::Gptq(gptq) => Some(gptq.read(scope)?),
            Self::Awq(settings) => Some(awq::read(scope, settings)?),
            Self::Fp8(settings) => Some(fp8::read(scope, settings)?),
            Self::Unknown(method) => refuse!(
                "`quant_method` is {method:?}; the formats that can be read are msModelSlim, compressed-tensors, gptq, \
                 awq, fp8 and mxfp4"
            ),
        };
        quantised.map_or_else(|| plain::read(scope, config), Ok)
    }

    /// The experts of a layer that keeps them all in one tensor.
    pub fn stacked_experts<'a>(
        &self,
        shards: &'a Shards,
        config: &Config,
        layer: &str,
    ) -> Result<Option<Vec<Linear<'a>>>> {
        if shards.has(layer) && names::is_stack(layer) {
            return plain::experts(shards, config, layer).map(Some);
        }
        let experts = mxfp4::experts(shards, layer)?;
        if experts.is_some() && !matches!(self, Self::Plain) {
            refuse!("its tensors are MXFP4's, but the folder describes another format");
        }
        Ok(experts)
    }
}

/// Either file may have settings that the other lacks.
fn merge(settings: &mut Object, more: Object, file: &str) -> Result<()> {
    for (key, value) in more {
        let changes_meaning = matches!(key.as_str(), "bits" | "group_size" | "sym" | "checkpoint_format");
        let known = settings.entry(key.clone()).or_insert(value.clone());
        if changes_meaning && *known != value {
            refuse!("`{key}` is {known} in config.json, but {value} in {file}");
        }
    }
    Ok(())
}

/// Refuses a quantised layer that one of these lists says was left alone.
fn check_not_listed(scope: &Scope<'_>, settings: &Object, keys: &[&str]) -> Result<()> {
    for key in keys {
        if names::is_listed(&scope.layer, &setting::<Vec<String>>(settings, key)?.unwrap_or_default()) {
            refuse!("`{key}` lists it, but its tensors are not plain floats");
        }
    }
    Ok(())
}

/// The activation is divided by it.
fn input_scale(scale: f64) -> Result<f64> {
    if !(scale > 0.0 && scale.is_finite()) {
        refuse!("its input_scale is {scale}; was the model calibrated?");
    }
    Ok(scale)
}
