//! Compiles and launches gemm-dsl kernels on Ascend NPUs or the simulator.
//!
//! A [`Device`] loads a spec as a [`Module`] and makes [`Stream`]s. A stream makes [`Buffer`]s, whose views fill the
//! fields of a kernel's struct, and launches in order.
//!
//! ```
//! use gemm_dsl::{In, Kernel, Out, f16};
//! use gemm_runtime::Device;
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
//! let (a, b) = (stream.upload(&[f16::ONE; 2 * 8])?, stream.upload(&[f16::ONE; 8 * 3])?);
//! let mut c = stream.zeros::<f32>(2 * 3)?;
//! stream.launch(&gemm, Gemm { a: a.matrix(2, 8)?, b: b.matrix(8, 3)?, c: c.matrix_mut(2, 3)? })?;
//! assert_eq!(stream.download(&c)?, [8.0; 6]);
//! # Ok::<(), gemm_runtime::Error>(())
//! ```
//!
//! The modules `check`, `checkpoint`, `profile` and `tune` are the `tools` feature, which is on by default. A program
//! that only loads and launches kernels builds less with `default-features = false`.

mod arguments;
#[allow(unsafe_code)]
mod ascend;
mod backend;
mod buffer;
mod cache;
mod cann;
mod chip;
mod device;
mod error;
mod module;
#[allow(unsafe_code)]
mod precompiled;
mod scratch;
mod simulator;
mod stream;
mod threads;
#[cfg(feature = "tools")]
mod tools;

pub use arguments::{Arguments, LaunchArguments};
pub use buffer::{Buffer, Geometry, GroupList, TensorList, Untyped};
pub use device::{Device, DeviceName};
pub use error::{Error, ErrorKind, Result};
pub use gemm_sim::{Fault, FaultKind, Soc, SourceLine};
pub use module::{LoadOptions, Module, Requirements};
pub use precompiled::{Precompiled, Precompiler};
pub use simulator::SimulatorOptions;
pub use stream::{Event, LaunchOptions, Stream};
#[cfg(feature = "tools")]
pub use tools::{check, checkpoint, profile, tune};

/// What the command line needs besides. None of it is a stable interface.
#[doc(hidden)]
pub mod internal {
    pub use crate::arguments::rounded_scalar;
    pub use crate::ascend::shut_down;
    pub use crate::buffer::decode_entries;
    pub use crate::chip::{arch_of, check_arch, default_soc};
    pub use crate::error::{no_memory, printable};
    #[cfg(feature = "tools")]
    pub use crate::tools::{
        bench::{MAX_SHAPE_LIST_BYTES, NamedProblem, ShapeList, parse_group_sizes, parse_shape_list},
        bench::{Timing, Workload, vendor_operator},
        check::catalogue::{Sample, catalogue},
        doctor::{Finding, check_compiler, diagnose},
        tune::{batch_invariant_table, tunable},
    };

    /// Temporary files, and their removal after a signal.
    pub mod scratch {
        pub use crate::scratch::{Listed, abandon, halt_if_stopping, stopping, to_its_end};
    }
}
