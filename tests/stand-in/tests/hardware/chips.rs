//! A device of each architecture gets its own kernels, and no other's.

use std::fs;

use gemm_dsl::ArchKind::{Ascend950, AtlasA2};
use gemm_dsl::{Kernel, TuningTable};
use gemm_runtime::ErrorKind::{Environment, Input, Kernel as WrongKernel};
use gemm_runtime::{Device, LoadOptions, Precompiled, Precompiler, Result};
use gemm_stand_in::Control;

use crate::child::*;
use crate::kernels::*;

const ON_950: [(&str, &str); 1] = [("STAND_IN_SOC", A_950)];

#[test]
fn a_950_gets_kernels_for_dav_3510_under_keys_of_their_own() -> Result<()> {
    if is_child() {
        let (device, control) = (Device::ascend(0)?, Control::load());
        println!("{device}");
        round_trip(&device.stream()?, &device.load(&Gemm::SPEC.with_arch(device.arch()))?)?;
        if device.arch() == Ascend950 {
            scaled_round_trip(&device.stream()?, &device.load(&Scaled::SPEC.with_arch(Ascend950))?)?;
            assert_eq!((control.last_launch().2.last(), control.calls("rtGetC2cCtrlAddr")), (Some(&0), 0));
        }
        return Ok(());
    }
    let toolkit = install(LATEST);
    let run = |soc| passed(this_test(&toolkit).env("STAND_IN_SOC", soc).output());
    for _ in 0..2 {
        assert!(run("Ascend910B3").contains("npu:0 (910B3, 20 cube cores)"));
        assert!(run(A_950).contains("npu:0 (950PR_9579, 28 cube cores)"));
    }
    let [a2, cube, mixed] = &toolkit.compiles()[..] else { panic!("{:?}", toolkit.compiles()) };
    assert!(a2.contains("--npu-arch=dav-2201 "), "{a2}");
    for (line, is_mixed) in [(cube, false), (mixed, true)] {
        assert!(line.contains("--npu-arch=dav-3510 ") && !line.contains("dav-2201"), "{line}");
        assert_eq!(line.contains("-DENABLE_CV_COMM_VIA_SSBUF=true"), is_mixed, "{line}");
    }
    Ok(())
}

#[test]
fn a_kernel_built_for_a2_faults_at_launch_on_a_950_so_its_spec_and_bundle_are_refused() {
    in_children(&[LATEST], &ON_950, |control| {
        let (device, spec) = (Device::ascend(0)?, Gemm::SPEC.with_arch(Ascend950));
        let advice = "gemm is a kernel for atlas-a2, but npu:0 is a 950PR_9579, which is ascend-950. Set `arch = \"ascend-950\"`";
        assert_error(device.load(&Gemm::SPEC), Input, advice);
        assert_error(device.load_table(&TuningTable::new(Gemm::SPEC)), Input, advice);

        let bytes =
            [&[Gemm::SPEC][..], &[Gemm::SPEC, spec]].map(|specs| Precompiler::for_npu().to_bytes(specs).unwrap());
        // SAFETY: a precompiler has just made them.
        let [for_a2, for_both] = bytes.each_ref().map(|bytes| unsafe { Precompiled::from_bytes(bytes) });
        assert_error(device.load_precompiled(&spec, &for_a2), Input, "built for atlas-a2, but npu:0 is a 950PR_9579");
        assert_error(device.load_precompiled(&Gemm::SPEC, &for_a2), Input, advice);
        assert_error(device.load_precompiled(&Gemm::SPEC, &for_both), Input, advice);
        assert_eq!(control.calls("standInLaunch"), 0);
        round_trip(&device.stream()?, &device.load_precompiled(&spec, &for_both)?)?;

        // What those refusals prevent.
        let text = gemm_codegen::generate(&Gemm::SPEC)?.to_string();
        let forced = LoadOptions::new().source("a2.cpp", text).bisheng_flag("--npu-arch=dav-2201");
        assert_error(
            round_trip(&device.stream()?, &device.load_with(&spec, &forced)?),
            WrongKernel,
            "AI core exception",
        );
        Ok(())
    });
}

#[test]
fn a_release_before_9_is_refused_for_a_950() {
    if is_child() {
        let (spec, cause) = (Gemm::SPEC.with_arch(Ascend950), "too old to build kernels for ascend-950; install 9.0");
        assert_error(Device::ascend(0).unwrap().load(&spec), Environment, cause);
        assert_error(Precompiler::for_npu().to_bytes(&[spec]), Environment, cause);
        return;
    }
    let toolkit = install("8.5.0");
    passed(this_test(&toolkit).envs(ON_950).output());
    let (out, _) = ends(3, ascend_gemm(&toolkit, "doctor --device npu:0").envs(ON_950));
    assert!(out.contains("MISSING  bisheng") && out.contains("install 9.0 or later"), "{out}");
    let (_, errors) = ends(3, &mut ascend_gemm(&toolkit, "selftest --compile-only --soc 950PR_9589"));
    assert!(errors.contains("install 9.0 or later") && toolkit.compiles().is_empty(), "{errors}");
}

#[test]
fn a_950_that_is_not_listed_runs_on_the_cores_that_it_reports() {
    in_children(&["9.0.0"], &[("STAND_IN_SOC", "Ascend950DT_9500")], |_| {
        let device = Device::ascend(0)?;
        assert_eq!((device.to_string().as_str(), device.arch()), ("npu:0 (950DT_9500, 22 cube cores)", Ascend950));
        scaled_round_trip(&device.stream()?, &device.load(&Scaled::SPEC.with_arch(Ascend950))?)
    });
}

#[test]
fn the_commands_follow_the_device() {
    let toolkit = install(LATEST);
    let specs = [("a2.toml", AtlasA2), ("950.toml", Ascend950)]
        .map(|(name, arch)| (name, Gemm::SPEC.with_arch(arch).to_toml()));
    let home = toolkit.write_files("", &specs);
    let on_950 = |status, line: &str| {
        let (out, errors) = ends(status, ascend_gemm(&toolkit, &format!("{line} --device npu:0")).envs(ON_950));
        out + &errors
    };
    for command in ["check a2.toml", "tune a2.toml", "bench a2.toml"] {
        assert!(on_950(2, &format!("{command} --shape 8x8x8")).contains("but npu:0 is a 950PR_9579"));
    }
    let (_, errors) = ends(2, &mut ascend_gemm(&toolkit, "check 950.toml --shape 8x8x8 --device npu:0"));
    assert!(errors.contains("Set `arch = \"atlas-a2\"`") && errors.contains("such as a 950PR_9589"), "{errors}");
    assert!(on_950(2, "selftest --only dense_f16").contains("no kernel \"dense_f16\" for ascend-950"));
    assert!(toolkit.compiles().is_empty());

    assert!(on_950(0, "doctor").contains("950PR_9579, 28 cube cores, for specs with arch = \"ascend-950\""));
    assert!(on_950(0, "check 950.toml --shape 17x33x72").starts_with("ok"));
    assert!(on_950(0, "bench --launches 1 --shape 8x16x32").contains("matmul on npu:0 (950PR_9579"));
    let first = gemm_runtime::internal::catalogue().into_iter().find(|sample| sample.spec.arch() == Ascend950).unwrap();
    assert!(on_950(0, &format!("selftest --only {}", first.name())).contains("1 of 1 kernels passed"));
    assert!(fs::read_to_string(home.join("ascend-gemm-selftest.txt")).unwrap().contains("950PR_9579"));
    assert!(toolkit.compiles().iter().all(|line| line.contains("dav-3510")));
}
