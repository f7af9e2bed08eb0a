//! The time that cube peak and memory bandwidth allow, from the problem's sizes alone.

use gemm_dsl::KernelSpec;

use crate::check::{Problem, least_work};
use crate::chip::{check_arch, default_soc};
use crate::{Result, Soc};

/// A time that no kernel with a given signature can beat on a problem. It leaves out the launch.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Bound {
    soc: Soc,
    cube_us: f64,
    bytes: f64,
    /// Those of `c`.
    written: f64,
    warm: bool,
}

impl Bound {
    /// The bound with a cold L2. Nothing is compiled.
    pub fn new(spec: &KernelSpec, problem: &Problem, soc: Soc) -> Result<Self> {
        let (multiply_adds, [a, b, c]) = least_work(spec, problem)?;
        check_arch(spec, soc, "the chip", format_args!("give a chip such as a {}", default_soc(spec.arch())))?;
        let peak = soc.multiply_adds_per_second_by_bits(bits_on_cube(spec), spec.is_hf32());
        Ok(Self { soc, cube_us: 1e6 * multiply_adds / peak, bytes: a + b + c, written: c, warm: false })
    }

    pub(crate) fn warm(self) -> Self {
        Self { warm: true, ..self }
    }

    /// The greater of the two limits, in microseconds.
    pub fn us(&self) -> f64 {
        self.cube_us.max(self.memory_us())
    }

    /// The problem's multiply-adds at the peak of all cube cores.
    pub fn cube_us(&self) -> f64 {
        self.cube_us
    }

    /// [`bytes`](Self::bytes) at HBM's bandwidth, less what L2 can hold: of `c`, or if it is warm of all three.
    pub fn memory_us(&self) -> f64 {
        let held = if self.warm { self.bytes } else { self.written }.min(self.soc.l2_bytes() as f64);
        1e6 * (self.bytes - held) / self.soc.hbm_bytes_per_second()
    }

    /// The bytes of `a`, `b` and `c` that take part in a product, each counted once.
    pub fn bytes(&self) -> u64 {
        self.bytes as u64
    }
}

/// The width that sets the cube's rate.
fn bits_on_cube(spec: &KernelSpec) -> usize {
    let [a, b] = [spec.operand_element(), spec.arguments()[1].element()];
    let bits = a.format().bits.max(b.format().bits) as usize;
    match spec.resolved().digits() {
        // Digits take the cube as long as 16-bit floats do.
        true => 16,
        false if spec.arch().multiplies(a) => bits,
        // Nibbles that the cube lacks reach it as bytes.
        false => bits.max(8),
    }
}
