//! What only the simulator can tell.

use std::fs;

use gemm_dsl::{ArchKind, Kernel, f16};
use gemm_runtime::ErrorKind::{Input, Kernel as WrongKernel};
use gemm_runtime::{
    Device, DeviceName, FaultKind, Geometry, LoadOptions, Precompiled, Precompiler, Result, SimulatorOptions,
};

use super::kernels::*;

fn generated() -> String {
    gemm_codegen::generate(&Gemm::SPEC).unwrap().to_string()
}

#[test]
fn devices_are_named_as_people_type_them() {
    for (text, name) in [("sim", DeviceName::Simulator), (" NPU:3 ", DeviceName::Npu(3)), ("npu", DeviceName::Npu(0))] {
        assert_eq!(text.parse::<DeviceName>().unwrap(), name);
    }
    for text in ["", "cuda:0", "npu:", "npu:-1", "npu:0,1"] {
        assert_error(text.parse::<DeviceName>(), Input, "use sim or npu:N");
    }
}

#[test]
fn the_chip_sets_the_core_count() -> Result<()> {
    assert_eq!(Device::simulator()?.cube_cores(), 20);
    assert_eq!(Device::simulator_with(SimulatorOptions::new().soc("910B2".parse()?))?.cube_cores(), 24);
    Ok(())
}

#[test]
fn a_spec_is_refused_on_a_chip_of_another_architecture() -> Result<()> {
    let (a2, a950) = (Device::simulator()?, Device::simulator_for(ArchKind::Ascend950)?);
    assert_eq!((a2.arch(), a950.arch(), a950.soc().name()), (ArchKind::AtlasA2, ArchKind::Ascend950, "950PR_9589"));
    let spec = Gemm::SPEC.with_arch(ArchKind::Ascend950);
    let message = "gemm is a kernel for ascend-950, but the simulated device is a 910B3, which is atlas-a2. Set \
                   `arch = \"atlas-a2\"` in the spec (`arch = AtlasA2` in the derive), or make the device with \
                   `Device::simulator_for`";
    assert_error(a2.load(&spec), Input, message);
    assert_error(a950.load_table(&Gemm::SPEC.into()), Input, "is a 950PR_9589");

    let bytes = Precompiler::for_device(DeviceName::Simulator).to_bytes(&[spec])?;
    #[allow(unsafe_code)]
    // SAFETY: a precompiler has just made them.
    let bundle = unsafe { Precompiled::from_bytes(&bytes) };
    assert_error(a2.load_precompiled(&Gemm::SPEC, &bundle), Input, "built for ascend-950, but sim is a 910B3");
    round_trip(&a950.stream()?, &a950.load_precompiled(&spec, &bundle)?)
}

#[test]
fn a_fault_comes_from_the_next_wait_and_only_once() -> Result<()> {
    let unordered: Vec<_> = generated().lines().filter(|line| !line.contains("MTE2_MTE1")).map(String::from).collect();
    let options = LoadOptions::new().source("edited.cpp", unordered.join("\n"));
    let device = Device::simulator()?;
    let (stream, edited) = (device.stream()?, device.load_with(&Gemm::SPEC, &options)?);
    let (a, mut c) = (stream.zeros(256)?, stream.zeros(256)?);
    multiply(&stream, &edited, &a, &a, &mut c)?;
    let error = assert_error(stream.download(&c), WrongKernel, "edited.cpp:");
    assert_eq!(error.fault().unwrap().kind(), FaultKind::Race);
    round_trip(&stream, &device.load(&Gemm::SPEC)?)?;

    let lenient = Device::simulator_with(SimulatorOptions::new().hazards(false))?;
    round_trip(&lenient.stream()?, &lenient.load_with(&Gemm::SPEC, &options)?)
}

#[test]
fn an_edited_source_is_compiled_with_its_headers_as_they_are_now() -> Result<()> {
    let (device, directory) = (Device::simulator()?, tempfile::tempdir().unwrap());
    let options = LoadOptions::new().source("mine.cpp", format!("#include \"mine.h\"\n{}", generated()));
    let options = options.include_dir(directory.path());
    fs::write(directory.path().join("mine.h"), "").unwrap();
    round_trip(&device.stream()?, &device.load_with(&Gemm::SPEC, &options)?)?;
    fs::write(directory.path().join("mine.h"), "#error changed").unwrap();
    assert_error(device.load_with(&Gemm::SPEC, &options), Input, "mine.h:1: #error changed");
    assert_error(device.load_with(&Gemm::SPEC, &LoadOptions::new().source("x.cpp", "")), Input, "gemm_kernel");
    Ok(())
}

#[test]
fn a_result_that_depends_on_uninitialised_memory_is_a_fault() -> Result<()> {
    let device = Device::simulator()?;
    let stream = device.stream()?;
    let a = stream.uninitialized(256)?;
    multiply(&stream, &device.load(&Gemm::SPEC)?, &a, &a, &mut stream.zeros(256)?)?;
    assert_eq!(stream.synchronize().unwrap_err().fault().unwrap().kind(), FaultKind::Uninitialized);
    Ok(())
}

#[test]
fn a_bad_device_list_is_reported_after_a_safe_run() -> Result<()> {
    let device = Device::simulator()?;
    let (stream, experts) = (device.stream()?, device.load(&Experts::SPEC)?);
    let (a, b) = (stream.upload(&filled(8 * 32, 1.0))?, stream.upload(&filled(2 * 32 * 32, 1.0))?);
    for (counts, complaint) in
        [([-1, 9], Some("entry 0")), ([6, 6], Some("entry 1")), ([i64::MAX; 2], Some("entry 0")), ([5, 3], None)]
    {
        let (list, mut guarded) = (stream.upload(&counts)?, stream.upload(&filled(10 * 32, 99.0))?);
        let c = guarded.view_mut(Geometry::new(8, 32).offset(32))?;
        stream
            .launch(&experts, Experts { a: a.matrix(8, 32)?, b: b.matrices(2, 32, 32)?, c, groups: list.groups() })?;
        if let Some(words) = complaint {
            assert_error(stream.synchronize(), Input, words);
        }
        let after: Vec<f16> = stream.download(&guarded)?;
        assert_eq!([&after[..32], &after[9 * 32..]].concat(), filled(64, 99.0));
    }
    Ok(())
}

#[test]
#[allow(unsafe_code)]
fn a_bundle_serves_only_the_specs_that_it_was_built_from() -> Result<()> {
    let bytes = Precompiler::for_device(DeviceName::Simulator).to_bytes(&[Gemm::SPEC])?;
    // SAFETY: the bytes are the precompiler's, and the cut ones are refused before anything runs.
    let (bundle, cut) = unsafe { (Precompiled::from_bytes(&bytes), Precompiled::from_bytes(&bytes[..99])) };
    let device = Device::simulator()?;
    round_trip(&device.stream()?, &device.load_precompiled(&Gemm::SPEC, &bundle)?)?;
    let other = Gemm::SPEC.with_l1(gemm_dsl::Tile::new(64, 64, 64));
    assert_error(device.load_precompiled(&other, &bundle), Input, "no build of gemm for sim");
    let table = gemm_dsl::TuningTable::new(Gemm::SPEC).with_entry([16; 3], other)?;
    assert_error(device.load_precompiled_table(&table, &bundle), Input, "no build of gemm for sim");
    assert_error(device.load_precompiled(&Gemm::SPEC, &cut), Input, "damaged");
    Ok(())
}
