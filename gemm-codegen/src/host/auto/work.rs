//! All that the auto policy knows of a launch.

use gemm_dsl::internal::{Family, Saturating, Shape, Value};
use gemm_dsl::{Split, Widening};

use crate::design::{KernelDesign, Side};
use crate::host::Sizes;

/// GM is read in lines.
pub(super) const LINE: u32 = 512;

/// What a launch has to do. Groups are taken to be equal, since the host may not know them.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Work {
    pub m: u32,
    pub n: u32,
    pub k: u32,
    pub problems: u32,
    /// How many there could be.
    pub weights: u32,
    pub cores: u32,
    /// Whether a problem's m is only an average.
    pub uneven_rows: bool,
    /// The bytes from one stored row to the next, in `a`, `b` and `c`.
    pub pitches: [u64; 3],
}

impl Work {
    pub fn new(kernel: &KernelDesign, size: &Sizes<Saturating>, values: &[Value<'_>], cores: u32) -> Self {
        let narrow = |size: Saturating| size.0.clamp(1, i32::MAX as u64) as u32;
        let (mut m, mut k, mut problems) = (narrow(size.m), narrow(size.k), narrow(size.count));
        if kernel.stacks_rows() {
            // As many as have rows, if each row goes to any. The series stands for an exponential.
            let each = m as f32 / problems as f32;
            let empty = 1.0 / (1.0 + each * (1.0 + each * (0.5 + each / 6.0)));
            problems = ((problems as f32 * (1.0 - empty) + 0.5) as u32).clamp(1, m.min(problems));
            m = m.div_ceil(problems);
        } else if matches!(kernel.family, Family::Grouped(Split::K, _)) {
            k = k.div_ceil(problems);
        }
        let pitch = |index: usize| match values[index].shape {
            Shape::Matrices(extent) | Shape::List(&[extent, ..]) => {
                kernel.spec.arguments()[index].element().format().bytes(extent.leading)
            }
            _ => 0,
        };
        let uneven_rows = kernel.stacks_rows() && problems > 1;
        let n = narrow(size.n);
        Self { m, n, k, problems, weights: narrow(size.count), cores, uneven_rows, pitches: [0, 1, 2].map(pitch) }
    }

    /// As one kernel's cube has it: with a row for each digit, and operands where vector cores leave them.
    pub fn seen_by(mut self, kernel: &KernelDesign) -> Self {
        self.m = self.m.saturating_mul(kernel.method.planes).min(i32::MAX as u32);
        if kernel.has_prologue {
            self.pitches[0] =
                (kernel.pipeline.element.format().bytes(self.k.into()).div_ceil(LINE.into()) | 1) * u64::from(LINE);
        }
        if kernel.method.widening != Widening::Never {
            self.pitches[1] = LINE.into();
        }
        self
    }

    /// Whether an operand's rows straddle lines.
    pub fn is_misaligned(&self, side: Side) -> bool {
        !self.pitches[side.pick(0, 1)].is_multiple_of(LINE.into())
    }
}
