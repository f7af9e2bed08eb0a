//! Every name that the release exports.

#![allow(unused_imports)]

mod dsl {
    use gemm_dsl::{
        Arch, ArchKind, Argument, AswtSwizzle, AtlasA2, Auto, AutoBands, BandDirection, ColumnBands, ColumnMajor,
        Counts, Cumulative, Direction, Element, ElementType, Expr, FractalNz, FractalNzTransposed, GemmShape, Groups,
        IdentitySwizzle, In, InList, InOut, Kernel, KernelArgument, KernelSpec, Layout, LayoutKind, ListForm, ListKind,
        Operand, Out, OutList, PackError, PerColumn, PerElement, PerRow, Pingpong, Policy, PolicyKind, Preload, Role,
        RowBands, RowMajor, RowScales, Small, Sparse, SpecError, SpecFileError, Split, SplitAxis, SplitK, SplitM,
        Swizzle, Tile, TileOrder, TileShape, TuningTable, bf16, expr, f16, pack_nz, packed_nz_len, unpack_nz,
    };
}

mod codegen {
    use gemm_codegen::{Source, Unit, generate, generate_table};
}

mod sim {
    use gemm_sim::{
        Allocation, Compiler, Core, CoreKind, CoreTime, Error, Estimate, EstimateOptions, Fault, FaultKind, KernelType,
        Launch, LoadCost, Memory, Parameter, Pipe, Program, Progress, Region, Report, Soc, Source, SourceLine, Span,
    };
}

mod runtime {
    use gemm_runtime::{
        Arguments, Buffer, Device, DeviceName, Error, ErrorKind, Event, Fault, FaultKind, Geometry, GroupList,
        LaunchArguments, LaunchOptions, LoadOptions, Module, Precompiled, Precompiler, Requirements, Result,
        SimulatorOptions, Soc, SourceLine, Stream, TensorList, Untyped,
    };
}

mod check {
    use gemm_runtime::check::{Accuracy, Case, Fill, HostTensor, Operands, Problem, Tensors, check};
}

mod profile {
    use gemm_runtime::profile::{
        Bottleneck, Bound, Core, CoreKind, CoreTime, Estimate, LoadCost, Pipe, Profile, ProfileOptions, Span, profile,
    };
}

mod tune {
    use gemm_runtime::tune::{Trial, TuneOptions, Tuned, tune};
}
