//! The generator's text for the catalogue's kernels. Every one is compiled and run, and the most distinct are pinned.
//!
//! After a deliberate change, `INSTA_UPDATE=always cargo test --test snapshots` rewrites the files for review.

mod qualifiers;
mod scalar_cache;

use std::collections::HashSet;

use gemm_codegen::generate;
use gemm_runtime::internal::{Sample, catalogue};
use gemm_runtime::{Device, DeviceName, LaunchOptions, LoadOptions, Result, SimulatorOptions, check};

const PINNED: [&str; 23] = [
    "default_f16",
    "dense_f32_transposed",
    "dense_i8",
    "batched",
    "padded",
    "small",
    "grouped_m_nz_bias",
    "grouped_k",
    "independent",
    "shuffle_k",
    "stream_k",
    "arithmetic",
    "expert_swiglu",
    "w8a16",
    "conditions",
    "norm_w8a8",
    "digits_in_groups",
    "mxfp4",
    "default_f16_950",
    "w4a16_ring_950",
    "fp8_in_blocks",
    "mxfp8_experts",
    "mxfp4_chained",
];

#[test]
fn the_text_is_as_reviewed() {
    let samples = catalogue();
    let source = |name| generate(&samples.iter().find(|sample| sample.name() == name).expect(name).spec).unwrap();
    insta::with_settings!({ snapshot_path => "text", prepend_module_to_snapshot => false, omit_expression => true }, {
        for name in PINNED {
            insta::assert_snapshot!(name, source(name));
        }
        insta::assert_snapshot!("launcher", source("arithmetic").units()[0].launcher());
    });
}

#[test]
fn the_text_is_the_same_each_time_and_needs_one_header() {
    let mut names = HashSet::new();
    for sample in catalogue() {
        assert!(names.insert(sample.name().to_owned()), "two samples are called {}", sample.name());
        let source = generate(&sample.spec).unwrap();
        assert_eq!(source.to_string(), generate(&sample.spec).unwrap().to_string());
        for unit in source.units() {
            let includes: Vec<_> = unit.text().lines().filter(|line| line.starts_with("#include")).collect();
            assert_eq!(includes, ["#include \"kernel_operator.h\""], "{}", sample.name());
        }
    }
}

/// A 64-bit division takes the scalar unit dozens of cycles, in which it issues nothing.
#[test]
fn the_loop_over_k_divides_by_no_parameter() {
    let auto = catalogue().into_iter().find(|sample| sample.name() == "auto").unwrap();
    for unit in generate(&auto.spec).unwrap().units() {
        let (_, rest) = unit.text().split_once("        while (walk.Next(").unwrap();
        let (body, _) = rest.split_once("\n        }\n").unwrap();
        assert!(body.contains("Mmad(") && !body.contains("% p.") && !body.contains("/ p."), "{body}");
    }
}

#[test]
fn a_cube_kernel_that_is_started_on_vector_cores_too_leaves_them_idle() -> Result<()> {
    let sample = catalogue().into_iter().find(|sample| sample.name() == "dense_f16").unwrap();
    let text = generate(&sample.spec)?.to_string().replace("KERNEL_TYPE_AIC_ONLY", "KERNEL_TYPE_MIX_AIC_1_2");
    let device = Device::simulator_with(SimulatorOptions::new().deny_warnings(true))?;
    let kernel = device.load_with(&sample.spec, &LoadOptions::new().source("mixed.cpp", text))?;
    check::check(&device.stream()?, &kernel, &sample.problem, LaunchOptions::new()).map(drop)
}

#[test]
fn every_sample_matches_the_reference() {
    let failure = |sample: &Sample| match run(sample) {
        Ok(accuracy) if accuracy.undefined() == 0 => None,
        Ok(accuracy) => Some(format!("{}: {} elements were not judged", sample.name(), accuracy.undefined())),
        Err(error) => Some(format!("{}: {error}", sample.name())),
    };
    let samples = catalogue();
    let failures: Vec<_> = std::thread::scope(|scope| {
        let halves = samples.chunks(samples.len().div_ceil(2));
        let halves: Vec<_> =
            halves.map(|half| scope.spawn(|| half.iter().filter_map(failure).collect::<Vec<_>>())).collect();
        halves.into_iter().flat_map(|half| half.join().unwrap()).collect()
    });
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

fn run(sample: &Sample) -> Result<check::Accuracy> {
    let device =
        Device::open(DeviceName::from_env()?, SimulatorOptions::new().arch(sample.spec.arch()).deny_warnings(true))?;
    let options = LaunchOptions::new().blocks(sample.blocks);
    check::check(&device.stream()?, &device.load(&sample.spec)?, &sample.problem, options)
}
