//! The generator's result: one kernel, or the few that a table or the auto policy chooses from.

use std::fmt;
use std::ops::Range;

use gemm_dsl::{ArchKind, KernelSpec, PolicyKind, SpecError, TuningTable};

use crate::design::KernelDesign;
use crate::host::{Memo, auto_variants};
use crate::lower::lower;
use crate::passes;
use crate::target::{self, cpp};

/// Validates `spec` and prints it as Ascend C. This needs no device and no CANN.
pub fn generate(spec: &KernelSpec) -> Result<Source, SpecError> {
    generate_table(&TuningTable::new(*spec))
}

/// Prints every kernel of a table. The fallback's come first, and the others have a number after their name.
pub fn generate_table(table: &TuningTable) -> Result<Source, SpecError> {
    let (mut units, mut spans) = (Vec::new(), Vec::new());
    for (index, spec) in table.specs().iter().enumerate() {
        spec.validate()?;
        let name = if index == 0 { spec.name().into() } else { format!("{}_{index}", spec.name()) };
        let designs = match spec.policy() {
            PolicyKind::Auto => auto_variants(&name, spec),
            policy => vec![KernelDesign::new(name, *spec, policy.has_run_time_tiles())?],
        };
        spans.push(units.len()..units.len() + designs.len());
        units.extend(designs.into_iter().map(Unit::new));
    }
    Ok(Source { table: table.clone(), units, spans, choices: Memo::default() })
}

/// Generated Ascend C. It displays as the text of its kernels.
#[derive(Clone, Debug)]
pub struct Source {
    table: TuningTable,
    units: Vec<Unit>,
    /// The units of each of the table's specs.
    spans: Vec<Range<usize>>,
    pub(crate) choices: Memo,
}

impl Source {
    /// What this was generated from; of a table, its fallback.
    pub fn spec(&self) -> &KernelSpec {
        self.table.fallback()
    }

    pub(crate) fn table(&self) -> &TuningTable {
        &self.table
    }

    /// Each of the table's specs, with its units.
    pub(crate) fn specs(&self) -> impl Iterator<Item = (&KernelSpec, Range<usize>)> {
        self.table.specs().iter().zip(self.spans.iter().cloned())
    }

    /// The spec that serves `[m, n, k]`, and its units.
    pub(crate) fn serving(&self, shape: [u64; 3]) -> (&KernelSpec, Range<usize>) {
        let index = self.table.index_for(shape);
        (&self.table.specs()[index], self.spans[index].clone())
    }

    /// The kernels, each of which is compiled alone. Only tables and the auto policy have more than one.
    pub fn units(&self) -> &[Unit] {
        &self.units
    }
}

impl fmt::Display for Source {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.units.iter().map(Unit::text).collect::<Vec<_>>().join("\n"))
    }
}

/// One kernel and its launcher.
#[derive(Clone, Debug)]
pub struct Unit {
    pub(crate) design: KernelDesign,
    entry: String,
    text: String,
    launcher: String,
}

impl Unit {
    fn new(design: KernelDesign) -> Self {
        let target = target::of(design.spec.arch());
        let mut kernel = lower(&design, target);
        passes::run(&mut kernel, target);
        let (text, launcher) = (cpp::kernel_file(&kernel, target), cpp::launcher_file(&kernel));
        Self { design, entry: cpp::entry_name(&kernel), text, launcher }
    }

    /// The name of the `__global__` function.
    pub fn entry(&self) -> &str {
        &self.entry
    }

    /// The kernel file, which includes only `kernel_operator.h`.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// The host file. It includes the kernel as `<entry>.cpp`, and defines `<entry>_launch`.
    pub fn launcher(&self) -> &str {
        &self.launcher
    }

    /// The architecture that the text is for.
    pub fn arch(&self) -> ArchKind {
        self.design.spec.arch()
    }

    /// Whether a launch must pass the address that ACL gives for cross-core flags. Otherwise it passes 0.
    #[doc(hidden)]
    pub fn needs_sync_address(&self) -> bool {
        self.is_mixed() && crate::target::of(self.arch()).architecture_flags().needs_sync_address
    }

    /// Whether the kernel runs on vector cores as well as cube cores.
    pub fn is_mixed(&self) -> bool {
        self.design.is_mixed()
    }

    /// Whether the kernel must be compiled with `-DL2_CACHE_HINT`.
    pub fn uses_l2_hint(&self) -> bool {
        self.design.bypasses_l2()
    }
}
