//! Devices, edited kernels and precompiled ones.

#![allow(unsafe_code)]

use std::ffi::c_void;

use gemm_dsl::{In, Kernel, Out, TuningTable};
#[allow(unused_imports)]
use gemm_runtime::include_precompiled;
use gemm_runtime::{
    Buffer, Device, DeviceName, ErrorKind, LoadOptions, Module, Precompiled, Precompiler, Result, SimulatorOptions,
    Soc, Stream,
};

#[derive(Kernel)]
struct Gemm<'a> {
    a: In<'a, f32>,
    b: In<'a, f32>,
    c: Out<'a, f32>,
}

fn square_of_three(kernel: &Module) -> Result<Vec<f32>> {
    let stream = kernel.device().stream()?;
    let (x, mut y) = (stream.upload(&[3.0])?, stream.zeros(1)?);
    stream.launch(kernel, Gemm { a: x.matrix(1, 1)?, b: x.matrix(1, 1)?, c: y.matrix_mut(1, 1)? })?;
    stream.download(&y)
}

// These need an NPU, a build script or a certain environment.
const _: fn(u32) -> Result<Device> = Device::ascend;
const _: fn() -> Result<Device> = Device::from_env;
const _: fn() -> Result<DeviceName> = DeviceName::from_env;
const _: unsafe fn(*mut c_void) -> Result<Device> = Device::borrow_context;
const _: unsafe fn(&Device, *mut c_void) -> Result<Stream> = Device::borrow_stream;
const _: unsafe fn(&Device, *mut c_void, usize) -> Result<Buffer<f32>> = Device::borrow_buffer;
const _: fn() -> Result<()> = || Precompiler::for_npu().build("kernels", &[Gemm::SPEC]);

#[test]
fn a_simulator_with_options() -> Result<()> {
    assert_eq!(["sim".parse::<DeviceName>()?, "npu:3".parse()?], [DeviceName::Simulator, DeviceName::Npu(3)]);
    let soc: Soc = "910B1".parse()?;
    let options = SimulatorOptions::new().soc(soc).values(true).hazards(true).assume_auto_sync(false);
    let device =
        Device::open(DeviceName::default(), options.print_warnings(false).deny_warnings(true).progress(false))?;
    assert_eq!((device.name().to_string().as_str(), device.soc(), device.cube_cores()), ("sim", soc, 24));
    let kernel = device.load(&Gemm::SPEC)?;
    assert_eq!((kernel.spec(), square_of_three(&kernel)?), (&Gemm::SPEC, vec![9.0]));
    assert!(device.take_warnings().is_empty() && device.to_string().contains("910B1"));
    Ok(())
}

#[test]
fn an_edited_kernel_that_is_wrong() -> Result<()> {
    let no_products = "#include \"kernel_operator.h\"\n#define Mmad(...) PipeBarrier<PIPE_ALL>()";
    let edited = format!("{no_products}\n{}", gemm_codegen::generate(&Gemm::SPEC)?.units()[0].text());
    let options = LoadOptions::new().source("edited.cpp", edited).include_dir(".").bisheng_flag("-g");
    let kernel = Device::simulator_with(SimulatorOptions::default())?.load_with(&Gemm::SPEC, &options)?;
    let error = square_of_three(&kernel).unwrap_err();
    assert_eq!((error.kind(), error.acl_code()), (ErrorKind::Kernel, None));
    assert!(error.fault().unwrap().lines().iter().any(|line| line.file().ends_with("edited.cpp")));
    assert_ne!(error.kind(), ErrorKind::Environment);
    Ok(())
}

#[test]
fn a_bundle() -> Result<()> {
    let table = TuningTable::new(Gemm::SPEC);
    let bytes = Precompiler::for_device(DeviceName::Simulator).to_bytes(std::slice::from_ref(&table))?;
    // SAFETY: the precompiler has just made them.
    let bundle = unsafe { Precompiled::from_bytes(&bytes) };
    let device = Device::simulator()?;
    assert_eq!(square_of_three(&device.load_precompiled(&Gemm::SPEC, &bundle)?)?, [9.0]);
    assert_eq!(square_of_three(&device.load_precompiled_table(&table, &bundle)?)?, [9.0]);
    assert!(device.load_precompiled(&Gemm::SPEC.with_stages(1), &bundle).is_err());
    Ok(())
}
