//! Finding each release of CANN, and building as it requires.

use std::{env, fs};

use gemm_dsl::Kernel;
use gemm_runtime::ErrorKind::{Environment, Kernel as WrongKernel};
use gemm_runtime::{Device, LoadOptions, Result};
use gemm_stand_in::{Control, SYNC_ADDRESS};

use crate::child::*;
use crate::kernels::*;

fn run_gemm() -> Result<()> {
    let device = Device::ascend(0)?;
    round_trip(&device.stream()?, &device.load(&Gemm::SPEC)?)
}

#[test]
fn the_behaviour_suite_passes_unchanged_on_both_generations_and_both_chips() {
    for (version, soc) in GENERATIONS.map(|version| (version, "Ascend910B3")).into_iter().chain([(LATEST, A_950)]) {
        let toolkit = install(version);
        let mut suite = toolkit.command(env::current_exe().unwrap());
        suite.env("STAND_IN_SOC", soc);
        let printed = passed(suite.args(["behaviour::", "--nocapture"]).env("ASCEND_GEMM_DEVICE", "npu:1").output());
        assert!(!toolkit.compiles().is_empty() && !printed.contains("warning"), "{printed}");
    }
}

#[test]
fn each_release_builds_cube_and_mixed_kernels_its_own_way() -> Result<()> {
    if is_child() {
        let (device, control) = (Device::ascend(0)?, Control::load());
        run_gemm()?;
        assert_eq!(control.last_launch().2.last(), Some(&0));
        scaled_round_trip(&device.stream()?, &device.load(&Scaled::SPEC)?)?;
        let arguments = control.last_launch().2;
        assert!(arguments.last() == Some(&SYNC_ADDRESS) && arguments.contains(&0.5f32.to_bits().into()));
        return Ok(());
    }
    for (version, cube, mixed, spelling) in [
        ("8.2.RC1", "--cce-aicore-arch=dav-c220-cube ", "--cce-aicore-arch=dav-c220 ", Some("FLAG")),
        ("8.3.RC1.alpha002", "-xasc", "-ltiling_api", None),
        ("8.5.0", "-xasc", "--npu-arch=dav-2201", None),
        ("9.0.0-beta.2", "-xasc", "--npu-arch=dav-2201", Some("ATTRIBUTE")),
    ] {
        let toolkit = install(version);
        passed(this_test(&toolkit).output());
        let [first, second] = &toolkit.compiles()[..] else { panic!("{:?}", toolkit.compiles()) };
        assert!(first.contains(cube) && second.contains(mixed), "{first}\n{second}");
        assert_eq!(first.split(' ').find_map(|flag| flag.strip_prefix("-DASCEND_GEMM_TYPE_BY_")), spelling);
    }
    Ok(())
}

#[test]
fn cann_is_found_by_either_variable_or_in_its_default_place() -> Result<()> {
    if is_child() {
        return run_gemm();
    }
    for toolkit in GENERATIONS.map(install) {
        passed(this_test(&toolkit).env("ASCEND_HOME_PATH", "").env("ASCEND_TOOLKIT_HOME", toolkit.root()).output());
        // A real install there would come first.
        if !fs::exists("/usr/local/Ascend").unwrap() {
            passed(this_test(&toolkit).env_remove("ASCEND_HOME_PATH").env("HOME", toolkit.home()).output());
        }
        assert_eq!(toolkit.compiles().len(), 1);
    }
    Ok(())
}

#[test]
fn an_old_release_is_refused_by_name() {
    in_children(&["8.1.RC1"], &[], |_| {
        assert_error(run_gemm(), Environment, "CANN 8.1.RC1 in");
        Ok(())
    });
}

#[test]
fn a_variable_that_names_no_toolkit_is_not_passed_over() {
    in_children(&[LATEST], &[("ASCEND_HOME_PATH", "/")], |_| {
        assert_error(run_gemm(), Environment, "ASCEND_HOME_PATH: / is not a CANN toolkit");
        Ok(())
    });
}

#[test]
fn a_shell_without_set_env_is_told_to_source_it() {
    if is_child() {
        assert_error(run_gemm(), Environment, "set_env.sh");
        return;
    }
    for toolkit in GENERATIONS.map(install) {
        passed(this_test(&toolkit).env_remove("LD_LIBRARY_PATH").output());
    }
}

#[test]
fn the_soc_and_its_core_count_come_from_the_device() {
    in_children(&[LATEST], &[("STAND_IN_SOC", "Ascend910_9391")], |_| {
        assert_eq!(Device::ascend(1)?.to_string(), "npu:1 (910_9391, 24 cube cores)");
        assert_error(Device::ascend(2), Environment, "there is no npu:2: ACL sees 2 devices");
        Ok(())
    });
}

#[test]
fn a_part_that_is_not_listed_runs_on_the_cores_that_it_reports() {
    for (name, shown) in
        [("Ascend910_9363", "910_9363, 20"), ("Ascend910_9399", "910_9399, 22"), ("Ascend910B5", "910B5, 22")]
    {
        in_children(&[LATEST], &[("STAND_IN_SOC", name), ("SHOWN", shown)], |_| {
            let device = Device::ascend(0)?;
            assert_eq!(device.to_string(), format!("npu:0 ({} cube cores)", env::var("SHOWN").unwrap()));
            scaled_round_trip(&device.stream()?, &device.load(&Scaled::SPEC)?)
        });
    }
}

#[test]
fn an_error_that_the_compilers_plug_in_only_logs_fails_the_build() {
    in_children(&["8.5.0"], &[("STAND_IN_PLUGIN_ERROR", "1")], |_| {
        for _ in 0..2 {
            assert_error(run_gemm(), WrongKernel, "[ERROR] ASCPLUGIN");
        }
        Ok(())
    });
}

#[test]
fn a_first_generation_chip_is_refused_by_name() {
    in_children(&[LATEST], &[("STAND_IN_SOC", "Ascend910B")], |_| {
        assert_error(Device::ascend(0), Environment, "npu:0 is an unsupported SoC \"Ascend910B\"");
        Ok(())
    });
}

#[test]
fn a_partitioned_device_can_be_given_fewer_cores() {
    if is_child() {
        match Device::ascend(0) {
            Ok(device) => println!("cores: {}", device.cube_cores()),
            Err(error) => println!("{error:?}"),
        }
        return;
    }
    let toolkit = install(LATEST);
    for (cores, words) in [("10", "cores: 10"), ("24", "Input error: ASCEND_GEMM_CUBE_CORES"), ("half", "from 1 to 20")]
    {
        assert!(passed(this_test(&toolkit).env("ASCEND_GEMM_CUBE_CORES", cores).output()).contains(words));
    }
}

#[test]
fn a_failed_compile_shows_the_command_the_output_and_the_source() {
    in_child(|_| {
        let options = LoadOptions::new().bisheng_flag("--no such flag");
        let error = assert_error(Device::ascend(0)?.load_with(&Gemm::SPEC, &options), WrongKernel, "does not know");
        let message = error.to_string();
        assert!(message.contains("/bisheng -xasc") && message.contains(" '--no such flag' "), "{message}");
        let kept = message.lines().find_map(|line| line.strip_prefix("the source is kept in ")).unwrap();
        assert!(fs::read_to_string(format!("{kept}/gemm_kernel.cpp")).unwrap().contains("Mmad"));
        run_gemm()
    });
}
