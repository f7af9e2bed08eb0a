//! Checks any kernel against a reference, on seeded inputs.
//!
//! The reference is f64 arithmetic with the documented error bounds carried through the epilogue. It shares no code with
//! the generator or the simulator.
//!
//! ```
//! use gemm_dsl::{In, Kernel, Out, f16};
//! use gemm_runtime::check::{Problem, check};
//! use gemm_runtime::{Device, LaunchOptions};
//!
//! #[derive(Kernel)]
//! struct Gemm<'a> {
//!     a: In<'a, f16>,
//!     b: In<'a, f16>,
//!     c: Out<'a, f32>,
//! }
//!
//! let device = Device::from_env()?;
//! let (stream, gemm) = (device.stream()?, device.load(&Gemm::SPEC)?);
//! let accuracy = check(&stream, &gemm, &Problem::new(17, 33, 72), LaunchOptions::new())?;
//! assert!(accuracy.largest_error() < 1e-4);
//! # Ok::<(), gemm_runtime::Error>(())
//! ```

mod bounds;
pub(crate) mod catalogue;
mod compare;
mod frame;
mod infer;
mod operands;
mod problem;
mod product;
mod quantise;
mod reference;
mod seeded;
mod storage;
mod tensor;
mod term;
mod weights;

use std::fmt;

use gemm_dsl::KernelSpec;

pub use self::compare::Accuracy;
use self::compare::Comparison;
use self::frame::Frame;
pub use self::operands::Operands;
pub use self::problem::Problem;
pub use self::seeded::Fill;
pub use self::storage::{group_entries, with_planned_values};
pub(crate) use self::storage::{least_work, tile_count};
pub use self::tensor::{HostTensor, Tensors};
use crate::{Error, LaunchOptions, Module, Result, Stream};

/// The most that the tensors of one case may take. The host holds them beside the device.
pub(crate) const MAX_BYTES: usize = 8 << 30;

/// Launches a kernel on random inputs and on whole numbers, and compares each result with the reference.
///
/// A result that is out of bounds is an error of kind [`Kernel`](crate::ErrorKind::Kernel).
pub fn check(stream: &Stream, kernel: &Module, problem: &Problem, options: LaunchOptions) -> Result<Accuracy> {
    let run = |fill, options| Case::new(kernel.spec(), problem, fill, 0)?.check(stream, kernel, options);
    // The caller's workspace is lent for one launch, so the first one uses the stream's.
    let first = options.tile.into_iter().fold(LaunchOptions::new().blocks(options.blocks), LaunchOptions::tile);
    Accuracy::overall(&[run(Fill::WholeNumbers, first)?, run(Fill::Random, options)?])
}

/// Seeded inputs for one kernel and problem. Outputs start as NaN or an unlikely integer, so that a gap in them shows.
pub struct Case {
    frame: Frame,
    fill: Fill,
    tensors: Tensors,
}

impl Case {
    /// Draws the inputs. The same seed gives the same tensors to every kernel with this signature and epilogue.
    pub fn new(spec: &KernelSpec, problem: &Problem, fill: Fill, seed: u64) -> Result<Self> {
        let frame = Frame::new(spec, problem)?;
        let bytes = storage::total_bytes(&frame);
        if bytes > MAX_BYTES {
            let limit = MAX_BYTES >> 30;
            return Err(Error::input(format!(
                "{problem} takes {bytes} bytes of tensors; a check holds at most {limit} GiB"
            )));
        }
        Ok(Self { tensors: seeded::tensors(&frame, fill, seed)?, frame, fill })
    }

    /// The inputs, and what the outputs hold before the launch.
    pub fn tensors(&self) -> &Tensors {
        &self.tensors
    }

    /// Lays the tensors out on the device.
    pub fn upload(&self, stream: &Stream) -> Result<Operands> {
        Operands::upload(stream, &self.frame.spec, &self.frame.problem, &self.tensors)
    }

    /// Holds the outputs of one launch against the reference.
    pub fn compare(&self, outputs: &Tensors) -> Result<Accuracy> {
        let inputs = if self.fill == Fill::Random { "random inputs" } else { "whole numbers" };
        let comparison = Comparison { frame: &self.frame, fill: self.fill, inputs: &self.tensors, outputs };
        comparison.run().map_err(|error| error.context(format!("{} on {inputs}", self.frame.problem)))
    }

    /// Uploads, launches, downloads and compares.
    pub fn check(&self, stream: &Stream, kernel: &Module, options: LaunchOptions) -> Result<Accuracy> {
        let mut operands = self.upload(stream)?;
        operands.launch(stream, kernel, options)?;
        let outputs = operands.download(stream)?;
        drop(operands);
        self.compare(&outputs)
    }
}

impl fmt::Debug for Case {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Case({} on {}, {:?})", self.frame.spec.name(), self.frame.problem, self.fill)
    }
}
