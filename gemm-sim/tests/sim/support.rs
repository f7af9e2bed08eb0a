//! Compiles and runs a kernel body with an input, an output, and a `bug` argument that switches a mistake on.

use bytemuck::Pod;
use gemm_sim::{Compiler, Error, Fault, FaultKind, Launch, Memory, Program, Report, Soc, Source};
use half::f16;
use tempfile::TempDir;

pub const CUBE: &str = "AIC_ONLY";
pub const VECTOR: &str = "AIV_ONLY";
pub const MIXED: &str = "MIX_AIC_1_2";

pub const OUTPUT_BYTES: u64 = 1 << 16;

pub struct Kernel {
    pub program: Program,
    input: Vec<u8>,
    blocks: u32,
    _dir: TempDir,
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
        let text = format!(
            "{}\nextern \"C\" __global__ __aicore__ void entry(GM_ADDR in, GM_ADDR out, uint32_t bug, uint64_t sync) {{ \
             KERNEL_TASK_TYPE_DEFAULT(KERNEL_TYPE_{kernel_type}); SetSyncBaseAddr(sync); {body}\ndrain(); }}",
            "#include \"prelude.h\""
        );
        Self::from_text(&text)
    }

    pub fn from_text(text: &str) -> Self {
        let dir = TempDir::new().unwrap();
        let source = Source::new(text, "test.cpp", "entry")
            .include_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/sim/kernels"));
        let program = Compiler::find().unwrap().compile(&source, dir.path()).unwrap_or_else(|error| panic!("{error}"));
        Self { program, input: vec![0; 1 << 16], blocks: 1, _dir: dir }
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
        let slots = [input.address(), output.address(), bug.into(), Launch::SYNC_ADDRESS];
        let report = options(Launch::new(&self.program, &memory, Soc::default(), self.blocks, &slots)).run()?;
        let mut bytes = vec![0; OUTPUT_BYTES as usize];
        output.read(0, &mut bytes)?;
        Ok(Run { report, output: bytes })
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
