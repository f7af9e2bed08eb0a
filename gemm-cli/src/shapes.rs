//! The arguments of the commands that take several shapes.

use std::path::{Path, PathBuf};

use gemm_dsl::KernelSpec;
use gemm_runtime::Result;
use gemm_runtime::check::Problem;
use gemm_runtime::internal::{MAX_SHAPE_LIST_BYTES, NamedProblem, parse_group_sizes, parse_shape_list};

use crate::options::{GroupSizes, ProblemArgs, read_any_text};

#[derive(clap::Args)]
pub(crate) struct ShapesArgs {
    /// The sizes: a is MxK and b is KxN. It can be repeated
    #[arg(long, value_name = "MxNxK")]
    shape: Vec<Problem>,
    /// The size of each group, such as 3,0,5, for every --shape
    #[arg(long, value_name = "SIZES", value_parser = parse_group_sizes, allow_hyphen_values = true, requires = "shape")]
    groups: Option<GroupSizes>,
    /// The number of products of a batched kernel, for every --shape [default: 1]
    #[arg(long, value_name = "N", requires = "shape")]
    batch: Option<usize>,
    /// A table with the columns m, n and k, and perhaps name, groups and batch
    #[arg(long, value_name = "FILE.csv", conflicts_with_all = ["shape", "groups", "batch"])]
    shapes: Option<PathBuf>,
}

impl ShapesArgs {
    /// Whether the shapes come from a file.
    pub fn is_list(&self) -> bool {
        self.shapes.is_some()
    }

    pub fn list(&self) -> Option<&Path> {
        self.shapes.as_deref()
    }

    /// Empty if neither `--shape` nor `--shapes` is given.
    pub fn problems(&self, spec: &KernelSpec) -> Result<Vec<NamedProblem>> {
        if let Some(path) = &self.shapes {
            let text = read_any_text(path, MAX_SHAPE_LIST_BYTES)?;
            let list = parse_shape_list(&text, spec.is_batched()).map_err(|error| error.context(path.display()))?;
            list.skipped.iter().for_each(|what| note!("note: {}: {what}", path.display()));
            return Ok(list.problems);
        }
        let one =
            |shape: &Problem| ProblemArgs { shape: shape.clone(), groups: self.groups.clone(), batch: self.batch };
        Ok(self.shape.iter().map(|shape| NamedProblem { name: None, problem: one(shape).problem() }).collect())
    }
}
