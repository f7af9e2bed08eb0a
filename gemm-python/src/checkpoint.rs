//! The checkpoint reader, for `ascend_gemm.nn`. A model may later be moved or cast, so a layer gets all its specs at once.

use std::collections::BTreeMap;
use std::path::PathBuf;

use gemm_dsl::{ArchKind, ElementType, KernelSpec, TuningTable};
use gemm_runtime::checkpoint::{self, Scheme};
use gemm_runtime::internal::batch_invariant_table;
use pyo3::prelude::*;
use pyo3::types::PyByteArray;

use crate::error::{bad_value, raised};

const ACTIVATIONS: [ElementType; 3] = [ElementType::F16, ElementType::Bf16, ElementType::F32];

/// By the arch and torch's name for the activation: the spec, or else why there is none.
type Specs = BTreeMap<(&'static str, &'static str), (Option<String>, Option<String>)>;
type Input<'py> = (Vec<usize>, Bound<'py, PyByteArray>);

/// The folder, opened for each architecture.
#[pyclass(frozen, module = "ascend_gemm._native")]
pub struct Checkpoint(Vec<(ArchKind, checkpoint::Checkpoint)>);

impl Checkpoint {
    fn on(&self, arch: &str) -> PyResult<&checkpoint::Checkpoint> {
        let found = self.0.iter().find(|(known, _)| known.spelling() == arch);
        found.map(|(_, checkpoint)| checkpoint).ok_or_else(|| bad_value(format!("there is no arch {arch}")))
    }
}

#[pymethods]
impl Checkpoint {
    #[new]
    fn open(py: Python<'_>, folder: PathBuf) -> PyResult<Self> {
        let open = |&arch| checkpoint::Checkpoint::open(&folder).map(|opened| (arch, opened.with_arch(arch)));
        py.detach(|| ArchKind::ALL.iter().map(open).collect::<Result<_, _>>()).map(Self).map_err(raised)
    }

    /// Each tensor, with the layer whose weights it may hold.
    fn names(&self) -> Vec<(&str, Option<&str>)> {
        self.0[0].1.tensor_names().collect()
    }

    /// Its type as safetensors names it, its shape and its bytes.
    fn tensor<'py>(&self, py: Python<'py>, name: &str) -> PyResult<(String, Vec<usize>, Bound<'py, PyByteArray>)> {
        let (dtype, shape, bytes) = self.0[0].1.stored(name).map_err(raised)?;
        Ok((dtype, shape, copied(py, bytes)?))
    }

    /// A layer's `[k, n]` after the number of any experts, whether it is quantised, and its warnings.
    fn describe(&self, name: &str, arch: &str) -> PyResult<(Vec<usize>, bool, Vec<String>)> {
        let layer = self.on(arch)?.layer(name).map_err(raised)?;
        let shape = layer.experts().into_iter().chain([layer.k(), layer.n()]).collect();
        Ok((shape, layer.is_quantised(), layer.warnings().map(String::from).collect()))
    }

    fn specs(&self, name: &str) -> Specs {
        let of_arch = |(arch, checkpoint): &(ArchKind, checkpoint::Checkpoint)| {
            let layer = checkpoint.layer(name);
            specs_for(*arch, |activation| layer.as_ref().map_err(Clone::clone)?.spec(activation))
        };
        self.0.iter().flat_map(of_arch).collect()
    }

    /// The shape and bytes of every input but `a` and `groups`. A 4-bit value has a byte of its own.
    fn inputs<'py>(
        &self,
        py: Python<'py>,
        name: &str,
        arch: &str,
        activation: &str,
    ) -> PyResult<BTreeMap<String, Input<'py>>> {
        let (checkpoint, activation) = (self.on(arch)?, float(activation)?);
        let tensors = py.detach(|| checkpoint.layer(name)?.tensors(activation)).map_err(raised)?;
        tensors.into_iter().map(|(name, it)| Ok((name, (it.shape().into(), copied(py, it.bytes())?)))).collect()
    }

    /// For each expert, or for the layer alone.
    fn column_orders(&self, name: &str, arch: &str) -> PyResult<Vec<Option<Vec<usize>>>> {
        let layer = self.on(arch)?.layer(name).map_err(raised)?;
        Ok((0..layer.experts().unwrap_or(1)).map(|expert| layer.column_order(expert).map(Vec::from)).collect())
    }
}

/// The specs of a layer whose weights come from a model in memory.
#[pyfunction]
pub fn scheme_specs(scheme: Option<&str>, scales: &str, k: usize, has_bias: bool, is_grouped: bool) -> PyResult<Specs> {
    let scheme = match scheme {
        None => Scheme::Plain,
        Some("w8a8") => Scheme::W8a8,
        Some("w4a16") => Scheme::W4a16(float(scales)?),
        Some(other) => return Err(bad_value(format!("there is no scheme {other}"))),
    };
    let of_arch = |&arch| specs_for(arch, |activation| scheme.spec(arch, activation, k, has_bias, is_grouped));
    Ok(ArchKind::ALL.iter().flat_map(of_arch).collect())
}

/// The fallback that `tune --batch-invariant` gives a spec's table.
#[pyfunction]
pub fn batch_invariant_spec(spec: &str) -> PyResult<String> {
    let table = TuningTable::from_toml(spec).map_err(bad_value)?;
    Ok(batch_invariant_table(&table).map_err(raised)?.fallback().to_toml())
}

/// The `[m, n, k]` of each entry.
#[pyfunction]
pub fn tuned_shapes(table: &str) -> PyResult<Vec<[usize; 3]>> {
    Ok(TuningTable::from_toml(table).map_err(bad_value)?.entries().map(|(shape, _)| shape).collect())
}

fn specs_for(arch: ArchKind, spec: impl Fn(ElementType) -> gemm_runtime::Result<KernelSpec>) -> Specs {
    let outcome = |activation| match spec(activation) {
        Ok(spec) => (Some(spec.to_toml()), None),
        Err(error) => (None, Some(error.to_string())),
    };
    ACTIVATIONS.map(|activation| ((arch.spelling(), activation.format().torch), outcome(activation))).into()
}

fn float(name: &str) -> PyResult<ElementType> {
    let found = ACTIVATIONS.into_iter().find(|element| element.format().torch == name);
    found.ok_or_else(|| bad_value(format!("{name} is not float16, bfloat16 or float32")))
}

/// Unlike `PyByteArray::new`, it raises `MemoryError` where that would panic.
fn copied<'py>(py: Python<'py>, bytes: &[u8]) -> PyResult<Bound<'py, PyByteArray>> {
    PyByteArray::new_with(py, bytes.len(), |copy| {
        copy.copy_from_slice(bytes);
        Ok(())
    })
}
