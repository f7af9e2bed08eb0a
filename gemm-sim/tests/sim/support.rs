//! Compiles and runs a kernel body with an input, an output, and a `bug` argument that switches a mistake on.

use std::path::Path;
use std::sync::Arc;

use bytemuck::Pod;
use gemm_sim::{
    Compiler, Error, Estimate, EstimateOptions, Fault, FaultKind, Launch, Memory, Program, Report, Soc, Source,
};
use half::f16;
use tempfile::TempDir;

pub const CUBE: &str = "AIC_ONLY";
pub const VECTOR: &str = "AIV_ONLY";
pub const MIXED: &str = "MIX_AIC_1_2";

pub const OUTPUT_BYTES: u64 = 1 << 16;

#[derive(Clone)]
pub struct Kernel {
    pub program: Program,
    soc: Soc,
    input: Vec<u8>,
    blocks: u32,
    /// The sync address, or the number of one of a file's cases.
    last_slot: u64,
    _dir: Option<Arc<TempDir>>,
}

pub struct Run {
    pub report: Report,
    output: Vec<u8>,
}

impl Run {
    pub fn output<T: Pod>(&self, count: usize) -> Vec<T> {
        self.output.chunks(size_of::<T>()).take(count).map(bytemuck::pod_read_unaligned).collect()
    }
}

pub fn ascend_950() -> Soc {
    Soc::default_for("ascend-950").unwrap()
}

/// Whole numbers from -2 to 2, in no pattern that a wrong stride could keep.
pub fn scattered(count: usize) -> Vec<f32> {
    let mut rng = fastrand::Rng::with_seed(9);
    (0..count).map(|_| f32::from(rng.i8(-2..=2))).collect()
}

/// A row-major m x n product, given A's and B's elements by their line and their step of k.
pub fn product([m, n, k]: [usize; 3], a: impl Fn(usize, usize) -> f64, b: impl Fn(usize, usize) -> f64) -> Vec<f32> {
    (0..m * n).map(|at| (0..k).map(|p| a(at / n, p) * b(at % n, p)).sum::<f64>() as f32).collect()
}

#[track_caller]
pub fn assert_near(found: f64, expected: f64, share: f64) {
    assert!((found / expected - 1.0).abs() <= share, "{found} is not within {share} of {expected}");
}

pub fn halves(values: impl IntoIterator<Item = f32>) -> Vec<f16> {
    values.into_iter().map(f16::from_f32).collect()
}

/// 0, 1, 2, ...
pub fn ramp(count: u16) -> Vec<f32> {
    (0..count).map(f32::from).collect()
}

impl Kernel {
    /// The body's first line is line 1 of `test.cpp`. The input is 64 KiB of zeros unless it is replaced.
    pub fn new(kernel_type: &str, body: &str) -> Self {
        Self::on(Soc::default(), kernel_type, body)
    }

    pub fn on(soc: Soc, kernel_type: &str, body: &str) -> Self {
        let text = format!(
            "{}\nextern \"C\" __global__ __aicore__ void entry(GM_ADDR in, GM_ADDR out, uint32_t bug, uint64_t sync) {{ \
             KERNEL_TASK_TYPE_DEFAULT(KERNEL_TYPE_{kernel_type}); SetSyncBaseAddr(sync); {body}\ndrain(); }}",
            "#include \"prelude.h\""
        );
        Self::in_temporary(soc, &text)
    }

    pub fn from_text(text: &str) -> Self {
        Self::in_temporary(Soc::default(), text)
    }

    fn in_temporary(soc: Soc, text: &str) -> Self {
        let dir = Arc::new(TempDir::new().unwrap());
        Self { _dir: Some(dir.clone()), ..Self::compile(soc, text, dir.path()) }
    }

    /// A file in `kernels` whose [cases](Self::case) several tests share, to compile it once.
    pub fn shared(soc: Soc, name: &str) -> Self {
        Self::compile(soc, &format!("#include \"{name}.h\""), &Path::new(env!("CARGO_TARGET_TMPDIR")).join(name))
    }

    fn compile(soc: Soc, text: &str, dir: &Path) -> Self {
        let source = Source::new(text, "test.cpp", "entry")
            .soc(soc)
            .include_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/sim/kernels"));
        let program = Compiler::find().unwrap().compile(&source, dir).unwrap_or_else(|error| panic!("{error}"));
        Self { program, soc, input: vec![0; 1 << 16], blocks: 1, last_slot: Launch::SYNC_ADDRESS, _dir: None }
    }

    pub fn case(&self, number: u64) -> Self {
        Self { last_slot: number, ..self.clone() }
    }

    pub fn soc(self, soc: Soc) -> Self {
        Self { soc, ..self }
    }

    pub fn input<T: Pod>(self, input: &[T]) -> Self {
        Self { input: bytemuck::cast_slice(input).to_vec(), ..self }
    }

    pub fn blocks(self, blocks: u32) -> Self {
        Self { blocks, ..self }
    }

    pub fn launch(&self, bug: u32, options: impl FnOnce(Launch<'_>) -> Launch<'_>) -> Result<Run, Error> {
        let memory = Memory::new()?;
        let (input, output) = (memory.allocate(self.input.len() as u64)?, memory.allocate(OUTPUT_BYTES)?);
        input.write(0, &self.input)?;
        let slots = [input.address(), output.address(), bug.into(), self.last_slot];
        let report = options(Launch::new(&self.program, &memory, self.soc, self.blocks, &slots)).run()?;
        let mut bytes = vec![0; OUTPUT_BYTES as usize];
        output.read(0, &mut bytes)?;
        Ok(Run { report, output: bytes })
    }

    pub fn estimate(&self, bug: u32) -> Result<Estimate, Error> {
        let memory = Memory::new()?;
        let (input, output) = (memory.allocate(1 << 30)?, memory.allocate(1 << 30)?);
        let slots = [input.address(), output.address(), bug.into(), self.last_slot];
        Launch::new(&self.program, &memory, self.soc, self.blocks, &slots).estimate(EstimateOptions::new())
    }

    /// The estimated cycles from the first instruction to the end.
    pub fn cycles(&self, bug: u32) -> f64 {
        let estimate = self.estimate(bug).unwrap_or_else(|error| panic!("bug {bug}: {error}"));
        (estimate.total_us() - estimate.launch_us()) * f64::from(self.soc.clock_mhz())
    }

    /// Runs a variant that must raise nothing, not even a warning.
    #[track_caller]
    pub fn passes(&self, bug: u32) -> Run {
        let run = self.launch(bug, |launch| launch).unwrap_or_else(|error| panic!("bug {bug}: {error}"));
        assert!(run.report.warnings().is_empty(), "bug {bug}: {}", run.report.warnings()[0]);
        run
    }

    /// Runs a variant that must stop with this fault, whose report holds `words`.
    #[track_caller]
    pub fn fails(&self, bug: u32, kind: FaultKind, words: &str) -> Fault {
        match self.launch(bug, |launch| launch) {
            Err(Error::Fault(fault)) => matching(fault, kind, words),
            Err(other) => panic!("bug {bug}: {other}"),
            Ok(_) => panic!("bug {bug} was not reported"),
        }
    }

    #[track_caller]
    pub fn warns(&self, bug: u32, kind: FaultKind, words: &str) -> Fault {
        let run = self.launch(bug, |launch| launch).unwrap_or_else(|error| panic!("bug {bug}: {error}"));
        matching(run.report.warnings().first().expect("a warning").clone(), kind, words)
    }
}

#[track_caller]
fn matching(fault: Fault, kind: FaultKind, words: &str) -> Fault {
    assert!(fault.kind() == kind && fault.to_string().contains(words), "expected {kind} with {words:?}, got {fault}");
    fault
}
