//! All that the auto policy knows of a launch.

use gemm_dsl::internal::Family;
use gemm_dsl::{ElementType, Split, Widening};

use super::arithmetic::{Arithmetic, Count, Truth, Wide};
use crate::design::{KernelDesign, Side};

/// GM is read in lines.
pub(super) const LINE: u32 = 512;
const MOST: u32 = i32::MAX as u32;

/// A launch, as its caller gives it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Given<A: Arithmetic> {
    /// m, n, k and the number of problems.
    pub sizes: [Wide<A>; 4],
    /// Of `a`, `b` and `c`. A list has that of its first tensor, or 0.
    pub leading: [Wide<A>; 3],
    /// The number of blocks to plan for.
    pub cores: Count<A>,
    /// A mixed kernel cannot have more.
    pub physical_cores: Count<A>,
}

/// What a launch has to do. Groups are taken to be equal, since the host may not know them.
#[derive(Clone, Copy, Debug)]
pub(super) struct Work<A: Arithmetic> {
    pub m: Count<A>,
    pub n: Count<A>,
    pub k: Count<A>,
    pub problems: Count<A>,
    /// How many there could be.
    pub weights: Count<A>,
    pub cores: Count<A>,
    /// Whether a problem's m is only an average.
    pub uneven_rows: Truth<A>,
    /// The bytes from one stored row to the next, in `a`, `b` and `c`.
    pub pitches: [Wide<A>; 3],
}

impl<A: Arithmetic> Work<A> {
    pub fn new(kernel: &KernelDesign, given: &Given<A>) -> Self {
        let [mut m, n, mut k, weights] = given.sizes.map(|size| size.at_least(1).at_most(u64::from(MOST)).low_half());
        let mut problems = weights;
        if kernel.stacks_rows() {
            // As many as have rows, if each row goes to any. The series stands for an exponential.
            let each = m.real() / problems.real();
            let empty = 1.0 / (1.0 + each * (1.0 + each * (0.5 + each / 6.0)));
            problems = (problems.real() * (1.0 - empty) + 0.5).count().at_least(1).at_most(m.at_most(problems));
            m = m.div_ceil(problems);
        } else if matches!(kernel.family, Family::Grouped(Split::K, _)) {
            k = k.div_ceil(problems);
        }
        let pitches = [0, 1, 2].map(|index| bytes(kernel.spec.arguments()[index].element(), given.leading[index]));
        let uneven_rows = problems.is_above(1) & kernel.stacks_rows();
        Self { m, n, k, problems, weights, cores: given.cores, uneven_rows, pitches }
    }

    /// As one kernel's cube has it: with a row for each digit, and operands where vector cores leave them.
    pub fn seen_by(mut self, kernel: &KernelDesign) -> Self {
        let line = u64::from(LINE);
        self.m = self.m.saturating_mul(kernel.method.planes).at_most(MOST);
        if kernel.has_prologue {
            self.pitches[0] = (bytes(kernel.pipeline.element, self.k.wide()).div_ceil(line) | 1) * line;
        }
        if kernel.method.widening != Widening::Never {
            self.pitches[1] = line.into();
        }
        self
    }

    /// Whether an operand's rows straddle lines.
    pub fn is_misaligned(&self, side: Side) -> Truth<A> {
        (self.pitches[side.index()].low_half() % LINE).is_above(0)
    }
}

pub(super) fn bytes<A: Arithmetic>(element: ElementType, elements: Wide<A>) -> Wide<A> {
    if element.is_nibble() { elements.div_ceil(2) } else { elements.saturating_mul(element.format().bytes(1)) }
}
