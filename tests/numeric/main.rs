//! Results against independent references, on the device that `ASCEND_GEMM_DEVICE` names. On the simulator every check
//! is on, and a warning fails the test.
//!
//! `ASCEND_GEMM_SWEEP=N` makes the property tests draw N times as many kernels.

mod ascend_950;
mod auto;
mod checker;
mod dense;
mod draw;
mod draw_floats;
mod draw_weights;
mod exact;
mod expressions;
mod functions;
mod gating;
mod grouped;
mod large;
mod launches;
mod low_bit;
mod on_cube;
mod prologues;
mod quantised;
mod strides;
mod sweeps;
mod swizzles;
mod wild;

use gemm_dsl::{Argument, ElementType, KernelSpec, LayoutKind, ListKind, Role, Split};
use gemm_runtime::check::{self, HostTensor, Operands, Problem, Tensors};
use gemm_runtime::{Device, DeviceName, LaunchOptions, Module, Result, SimulatorOptions, Stream};

const PLAIN_LAYOUTS: [LayoutKind; 2] = [LayoutKind::RowMajor, LayoutKind::ColumnMajor];

fn widening() -> u64 {
    std::env::var("ASCEND_GEMM_SWEEP").map_or(1, |times| times.parse().expect("a whole number"))
}

/// A kernel, ready to launch.
struct Rig {
    stream: Stream,
    kernel: Module,
}

impl Rig {
    fn load(spec: &KernelSpec) -> Result<Self> {
        let device =
            Device::open(DeviceName::from_env()?, SimulatorOptions::new().arch(spec.arch()).deny_warnings(true))?;
        Ok(Self { stream: device.stream()?, kernel: device.load(spec)? })
    }

    #[track_caller]
    fn new(spec: &KernelSpec) -> Self {
        Self::load(spec).unwrap_or_else(|error| panic!("{error}\n{}", spec.to_toml()))
    }

    /// `settings` and `arguments` are lines of a spec file.
    #[track_caller]
    fn read(settings: &str, arguments: &str) -> Self {
        Self::new(&KernelSpec::from_toml(&format!("{settings}\n[args]\n{arguments}")).unwrap())
    }

    /// Seeded inputs against the library's reference.
    #[track_caller]
    fn check(&self, problem: &Problem, blocks: impl Into<Option<u32>>) {
        match check::check(&self.stream, &self.kernel, problem, LaunchOptions::new().blocks(blocks)) {
            Ok(accuracy) => assert_eq!(accuracy.undefined(), 0),
            Err(error) => panic!("{problem}: {error}\n{}", self.kernel.spec().to_toml()),
        }
    }

    /// The outputs for these inputs, which are given as numbers and converted to the kernel's types.
    #[track_caller]
    fn run(&self, problem: &Problem, inputs: &[(&str, &[usize], &[f64])]) -> Tensors {
        let spec = self.kernel.spec();
        let tensors = inputs.iter().map(|&(name, shape, values)| {
            (name.to_owned(), tensor(spec.argument(name).unwrap().element(), shape, values))
        });
        let mut operands = Operands::upload(&self.stream, spec, problem, &tensors.collect()).unwrap();
        operands.launch(&self.stream, &self.kernel, LaunchOptions::new()).unwrap();
        operands.download(&self.stream).unwrap()
    }
}

/// `values` repeat until the tensor is full.
fn tensor(element: ElementType, shape: &[usize], values: &[f64]) -> HostTensor {
    let mut values = values.iter().copied().cycle();
    HostTensor::from_fn(element, shape, || values.next().unwrap()).unwrap()
}

fn numbers(tensor: &HostTensor) -> Vec<f64> {
    tensor.values().collect()
}

/// Whole numbers from -3 to 3 with no short period.
fn whole_numbers(len: usize, seed: u64) -> Vec<f64> {
    let mut rng = fastrand::Rng::with_seed(seed);
    (0..len).map(|_| rng.i32(-3..=3).into()).collect()
}

/// The schoolbook product of row-major matrices.
fn naive(a: &[f64], b: &[f64], [m, n, k]: [usize; 3]) -> Vec<f64> {
    (0..m * n).map(|at| (0..k).map(|depth| a[at / n * k + depth] * b[depth * n + at % n]).sum()).collect()
}

fn gemm(operands: ElementType, result: ElementType) -> KernelSpec {
    KernelSpec::new("gemm")
        .with_argument(Argument::new("a", Role::In, operands))
        .with_argument(Argument::new("b", Role::In, operands))
        .with_argument(Argument::new("c", Role::Out, result))
}

/// Shorter ways to change a signature.
trait Signature {
    fn input(self, name: &str, role: Role, element: ElementType) -> Self;
    fn layout(self, name: &str, layout: LayoutKind) -> Self;
    fn role(self, name: &str, role: Role) -> Self;
    fn grouped(self, split: Split, kind: ListKind) -> Self;
}

impl Signature for KernelSpec {
    fn input(self, name: &str, role: Role, element: ElementType) -> Self {
        self.with_argument(Argument::new(name, role, element))
    }

    fn layout(self, name: &str, layout: LayoutKind) -> Self {
        self.with_argument(self.argument(name).unwrap().with_layout(layout))
    }

    fn role(self, name: &str, role: Role) -> Self {
        let old = self.argument(name).unwrap();
        self.with_argument(Argument::new(name, role, old.element()).with_layout(old.layout()))
    }

    fn grouped(self, split: Split, kind: ListKind) -> Self {
        self.input("groups", Role::Groups(split, kind), ElementType::I64)
    }
}
