//! The standard traits of the exported types. It is a test to compile.

use std::error::Error as StdError;
use std::fmt::{Debug, Display};
use std::hash::Hash;

use gemm_runtime::{check, profile, tune};
use {gemm_dsl as dsl, gemm_runtime as runtime, gemm_sim as sim};

macro_rules! implement {
    ($($bound:path),*: $($ty:ty),*) => {
        const _: () = {
            const fn holds<T: Debug $(+ $bound)*>() {}
            $(holds::<$ty>();)*
        };
    };
}

implement!(Copy, Eq, Hash, Send, Sync:
    dsl::KernelSpec, dsl::Argument, dsl::Expr, dsl::Tile, dsl::TileOrder, dsl::ArchKind, dsl::ElementType, dsl::Role,
    dsl::LayoutKind, dsl::PolicyKind, dsl::Operand, dsl::Direction, dsl::Split, dsl::ListKind, sim::Soc, sim::Region,
    sim::Core, sim::CoreKind, sim::Pipe, sim::FaultKind, sim::LoadCost, runtime::DeviceName, runtime::ErrorKind,
    check::Fill, profile::Bottleneck);
implement!(Copy, PartialEq, Send, Sync:
    dsl::SpecError, sim::KernelType, sim::Parameter, runtime::Geometry, runtime::Requirements, check::Accuracy,
    profile::Bound, tune::Trial);
implement!(Copy:
    dsl::In<f32>, dsl::InList<f32>, dsl::PerRow<f32>, dsl::PerColumn<f32>, dsl::PerElement<f32>,
    dsl::Groups<i64, dsl::SplitM, dsl::Counts>, sim::Progress, sim::CoreTime, sim::Span, sim::EstimateOptions,
    runtime::Precompiled, profile::ProfileOptions, tune::TuneOptions, tune::Tuned);
implement!(Clone, Eq, Send, Sync:
    dsl::TuningTable, dsl::SpecFileError, dsl::PackError, sim::Fault, sim::SourceLine, check::Problem, check::HostTensor);
implement!(Clone, Send, Sync:
    gemm_codegen::Source, gemm_codegen::Unit, sim::Compiler, sim::Program, sim::Memory, sim::Report, sim::Estimate,
    runtime::Device, runtime::Module, runtime::Error, runtime::LoadOptions, runtime::SimulatorOptions,
    runtime::Precompiler, profile::Profile);
implement!(Send, Sync: sim::Allocation, runtime::Buffer<f32>, runtime::GroupList, runtime::TensorList, check::Case);
implement!(Send: runtime::Stream, runtime::Event, check::Operands);
implement!(Default:
    sim::EstimateOptions, sim::Report, runtime::Arguments, runtime::LaunchOptions, runtime::LoadOptions, check::Problem,
    check::Accuracy, profile::ProfileOptions, tune::TuneOptions);
implement!(Ord, Display: sim::Core, sim::CoreKind);
implement!(Display: sim::Pipe, sim::FaultKind, sim::Region);
implement!(StdError, Send, Sync: dsl::SpecError, dsl::SpecFileError, dsl::PackError, sim::Error, sim::Fault, runtime::Error);
implement!(From<dsl::SpecError>, From<dsl::PackError>, From<sim::Error>: runtime::Error);
