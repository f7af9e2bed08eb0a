//! One kernel, compiled once behind `mutant.h`, which reads at each launch what to leave out.

use std::collections::BTreeSet;
use std::fs;

use gemm_dsl::KernelSpec;
use gemm_runtime::check::{Case, Fill, Problem};
use gemm_runtime::{Device, LaunchOptions, LoadOptions, Module, SimulatorOptions, Stream};
use gemm_sim::Fault;
use tempfile::TempDir;

pub struct Mutants {
    text: String,
    dir: TempDir,
    stream: Stream,
    kernel: Module,
}

impl Mutants {
    pub fn new(spec: &KernelSpec) -> Self {
        let (text, dir) = (gemm_codegen::generate(spec).unwrap().to_string(), TempDir::new().unwrap());
        let [selected, used, header] = ["selected", "used", "mutant.h"].map(|name| dir.path().join(name));
        let paths = format!("#define SELECTED {selected:?}\n#define USED {used:?}\n");
        fs::write(&header, paths + include_str!("mutant.h")).unwrap();
        // The kernel's first line is a comment, so its lines keep their numbers.
        let edited = LoadOptions::new().source("mutant.cpp", format!("#include {header:?} {text}"));
        let device = Device::simulator_with(SimulatorOptions::new().values(false).deny_warnings(true)).unwrap();
        let kernel = device.load_with(spec, &edited).unwrap();
        Self { text, dir, stream: device.stream().unwrap(), kernel }
    }

    /// What the launches so far have used, and every barrier in the text, so that one that is never reached shows.
    pub fn pieces(&self) -> BTreeSet<String> {
        let used = fs::read_to_string(self.dir.path().join("used")).unwrap();
        let barriers = (1..).zip(self.text.lines()).filter(|(_, line)| line.contains("PipeBarrier<"));
        used.lines().map(String::from).chain(barriers.map(|(number, _)| format!("barrier on line {number}"))).collect()
    }

    /// A function that launches the kernel on `problem` without one piece, and returns what the simulator reports.
    pub fn on(&self, problem: &Problem, blocks: Option<u32>) -> impl FnMut(&str) -> Option<Fault> {
        let case = Case::new(self.kernel.spec(), problem, Fill::WholeNumbers, 0).unwrap();
        let mut operands = case.upload(&self.stream).unwrap();
        move |piece| {
            fs::write(self.dir.path().join("selected"), format!("{piece}\n")).unwrap();
            operands.launch(&self.stream, &self.kernel, LaunchOptions::new().blocks(blocks)).unwrap();
            let error = self.stream.synchronize().err()?;
            Some(error.fault().unwrap_or_else(|| panic!("{error}")).clone())
        }
    }
}
