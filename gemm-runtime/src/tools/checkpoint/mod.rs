//! Reads the linear layers of a model's folder, as its makers wrote it.
//!
//! It takes plain floats, msModelSlim, compressed-tensors, GPTQ, AWQ, FP8 and MXFP4. Files are mapped, and only the
//! layer that is asked for is read. Every tensor of a layer must be accounted for, or the layer is refused.
//!
//! ```no_run
//! use gemm_runtime::check::{HostTensor, Operands, Problem};
//! use gemm_runtime::checkpoint::Checkpoint;
//! use gemm_runtime::{Device, LaunchOptions};
//!
//! let checkpoint = Checkpoint::open("Qwen3-8B-W8A8")?;
//! let layer = checkpoint.layer("model.layers.0.mlp.down_proj")?;
//! let x = HostTensor::from_fn(checkpoint.element(), &[8, layer.k()], || 1.0)?;
//!
//! let spec = layer.spec(x.element())?;
//! let mut tensors = layer.tensors(x.element())?;
//! tensors.insert("a".into(), layer.activation(&x, None)?);
//!
//! let device = Device::from_env()?;
//! let stream = device.stream()?;
//! let mut operands = Operands::upload(&stream, &spec, &Problem::new(8, layer.n(), layer.k()), &tensors)?;
//! operands.launch(&stream, &device.load(&spec)?, LaunchOptions::new())?;
//! let y = &operands.download(&stream)?["c"];
//! # Ok::<(), gemm_runtime::Error>(())
//! ```

/// Returns an error of kind `Input`.
macro_rules! refuse {
    ($($format:tt)*) => { return Err($crate::Error::input(format!($($format)*))) };
}

mod config;
mod formats;
mod layer;
mod linear;
mod names;
mod packing;
mod parallel;
mod scheme;
mod scope;
mod shards;
mod stored;

use std::collections::BTreeSet;
use std::fmt;
use std::path::{Path, PathBuf};

use gemm_dsl::{ArchKind, ElementType, KernelSpec};

use self::config::Config;
use self::formats::Format;
pub use self::layer::Layer;
use self::linear::Linear;
#[doc(hidden)]
pub use self::scheme::Scheme;
use self::scope::Scope;
use self::shards::Shards;
use crate::Result;

const HEAD: &str = "lm_head";

/// A folder of `.safetensors` files, with the JSON files that describe them.
///
/// The files must not change while it is open.
pub struct Checkpoint {
    folder: PathBuf,
    config: Config,
    format: Format,
    shards: Shards,
    arch: ArchKind,
}

impl Checkpoint {
    /// Reads the folder's description and the names of its tensors.
    pub fn open(folder: impl AsRef<Path>) -> Result<Self> {
        let folder = folder.as_ref();
        let open = || -> Result<Self> {
            let files = config::file_names(folder)?;
            let config = Config::read(folder)?;
            let format = Format::detect(folder, &files, &config)?;
            let shards = Shards::open(folder, &files, format.file_stem())?;
            Ok(Self { folder: folder.into(), config, format, shards, arch: KernelSpec::new("linear").arch() })
        };
        open().map_err(|error| error.context(folder.display()))
    }

    /// Makes its layers' kernels for this architecture, in place of Atlas A2.
    #[must_use]
    pub fn with_arch(self, arch: ArchKind) -> Self {
        Self { arch, ..self }
    }

    /// The type of the model's activations, as `config.json` gives it; otherwise f16.
    pub fn element(&self) -> ElementType {
        self.config.element().unwrap_or(ElementType::F16)
    }

    /// How many experts each token goes to, if `config.json` says.
    pub fn experts_per_token(&self) -> Option<usize> {
        self.config.count(&["num_experts_per_tok", "experts_per_token", "moe_topk", "moe_k"])
    }

    /// The name of every linear layer. Numbered experts make one layer, with `*` for the number.
    pub fn layer_names(&self) -> Vec<String> {
        // A tensor that cannot be read stays in, so that `layer` says what is wrong with it.
        let is_matrix = |name: &str| !self.shards.get(name).is_ok_and(|tensor| tensor.shape.len() != 2);
        let weights = self.shards.names().filter(|name| !name.ends_with(".weight") || is_matrix(name));
        let layers = weights.filter_map(names::layer_of).filter(|layer| !names::is_embedding(layer));
        let mut layers: BTreeSet<_> = layers.map(names::with_any_expert).collect();
        layers.extend(self.tied_head().map(|_| HEAD.into()));
        layers.into_iter().collect()
    }

    /// The name of every tensor, with the layer whose weights it holds, if it may hold any.
    #[doc(hidden)]
    pub fn tensor_names(&self) -> impl Iterator<Item = (&str, Option<&str>)> {
        self.shards.names().map(|name| (name, names::layer_of(name)))
    }

    /// A tensor as its file has it: the type's name there, the shape and the bytes.
    #[doc(hidden)]
    pub fn stored(&self, name: &str) -> Result<(String, Vec<usize>, &[u8])> {
        self.shards.get(name).map(|tensor| (tensor.dtype.to_string(), tensor.shape, tensor.bytes))
    }

    /// Describes the layer whose tensors start with `name`, such as `model.layers.0.mlp.down_proj`. Its weights are not
    /// read yet.
    ///
    /// `model.layers.3.mlp.experts.*.up_proj` is that layer of all the experts, as one grouped kernel.
    pub fn layer(&self, name: &str) -> Result<Layer<'_>> {
        let name = name.trim().trim_end_matches('.');
        let name = names::layer_of(name).unwrap_or(name);
        let described = || {
            let (members, is_grouped) = match name.split_once('*') {
                Some((before, after)) => (self.numbered_experts(before, after)?, true),
                None => self.members(if name == HEAD { self.tied_head().unwrap_or(name) } else { name })?,
            };
            Layer::new(self, name, members, is_grouped)
        };
        described().map_err(|error| error.context(format!("layer {name}")))
    }

    /// One product, or one for each expert of a stack, and which of the two it is.
    fn members(&self, name: &str) -> Result<(Vec<Linear<'_>>, bool)> {
        if let Some(experts) = self.format.stacked_experts(&self.shards, &self.config, name)? {
            return Ok((experts, true));
        }
        let scope = Scope::new(&self.shards, name);
        if scope.is_empty() {
            return self.unknown(name);
        }
        let linear = self.format.linear(&scope, &self.config)?;
        scope.finish()?;
        Ok((vec![linear], false))
    }

    fn numbered_experts(&self, before: &str, after: &str) -> Result<Vec<Linear<'_>>> {
        let layers = self.shards.names_from(before).filter_map(names::layer_of);
        let numbers = layers.filter_map(|layer| layer.strip_prefix(before)?.strip_suffix(after)?.parse::<usize>().ok());
        let numbers: BTreeSet<_> = numbers.collect();
        let Some(last) = numbers.last() else { return self.unknown(&format!("{before}*{after}")) };
        if let Some(missing) = (0..*last).find(|number| !numbers.contains(number)) {
            refuse!("there is an expert {last}, but no expert {missing}");
        }
        let expert = |number: &usize| match self.members(&format!("{before}{number}{after}")) {
            Ok((_, true)) => refuse!("number {number} is itself a stack of experts"),
            Ok((mut members, false)) => Ok(members.remove(0)),
            Err(error) => Err(error.context(format!("expert {number}"))),
        };
        numbers.iter().map(expert).collect()
    }

    /// The embedding that also serves as the output layer.
    fn tied_head(&self) -> Option<&str> {
        let layers = || self.shards.names().filter_map(names::layer_of);
        let is_tied = self.config.get("tie_word_embeddings").is_some_and(|tied| *tied == true);
        let needs_one = is_tied && !layers().any(|layer| names::last(layer) == HEAD);
        layers().find(|layer| needs_one && names::last(layer) == "embed_tokens")
    }

    fn unknown<T>(&self, name: &str) -> Result<T> {
        let layers = self.shards.names().filter_map(names::layer_of).filter(|layer| !names::is_embedding(layer));
        let layers: BTreeSet<_> = layers.map(names::with_any_expert).collect();
        let folder = self.folder.display();
        match layers.iter().min_by_key(|known| (!known.ends_with(name), strsim::osa_distance(known, name))) {
            Some(nearest) => refuse!("{folder} has no such layer; the nearest is {nearest}"),
            None => refuse!("{folder} has no linear layers"),
        }
    }
}

impl fmt::Debug for Checkpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Checkpoint({})", self.folder.display())
    }
}
