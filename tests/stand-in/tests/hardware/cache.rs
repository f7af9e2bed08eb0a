//! The compile cache between processes.

use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use gemm_dsl::Kernel;
use gemm_runtime::{Device, LoadOptions, Result};
use gemm_stand_in::Toolkit;

use crate::child::*;
use crate::kernels::*;

/// Loads and runs the kernel once for each word of `FLAGS`, with that flag unless it is `plain`.
fn load_and_run() -> Result<()> {
    let device = Device::ascend(0)?;
    env::var("FLAGS").unwrap_or("plain".into()).split(' ').try_for_each(|flag| {
        let options = if flag == "plain" { LoadOptions::new() } else { LoadOptions::new().bisheng_flag(flag) };
        round_trip(&device.stream()?, &device.load_with(&Gemm::SPEC, &options)?)
    })
}

fn start(command: &mut Command) -> Child {
    command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
}

fn wait_for_a_compile(toolkit: &Toolkit) {
    let deadline = Instant::now() + Duration::from_secs(120);
    while toolkit.compiles().is_empty() {
        assert!(Instant::now() < deadline, "the first process never began to compile");
        thread::sleep(Duration::from_millis(5));
    }
}

fn libraries(toolkit: &Toolkit) -> Vec<PathBuf> {
    let entries = fs::read_dir(toolkit.cache()).unwrap().map(|entry| entry.unwrap().path());
    entries.filter(|entry| entry.extension().is_none()).map(|entry| entry.join("libkernel.so")).collect()
}

#[test]
fn each_change_rebuilds_and_nothing_else_does() -> Result<()> {
    if is_child() {
        return load_and_run();
    }
    let toolkit = install(LATEST);
    let compiles = |variables: &[(&str, &str)]| {
        let before = toolkit.compiles().len();
        passed(this_test(&toolkit).envs(variables.iter().copied()).output());
        toolkit.compiles().len() - before
    };
    assert_eq!([compiles(&[]), compiles(&[])], [1, 0]);
    for change in [("FLAGS", "-O3"), ("STAND_IN_BISHENG_VERSION", "2"), ("STAND_IN_SOC", "Ascend910B1")] {
        assert_eq!([compiles(&[change]), compiles(&[change]), compiles(&[])], [1, 0, 0], "{change:?}");
    }
    toolkit.write("compiler/tikcpp/tikcfw/impl/patched.h", "// a patch");
    assert_eq!([compiles(&[]), compiles(&[])], [1, 0]);
    Ok(())
}

#[test]
fn the_options_of_one_kernel_do_not_reach_the_next() -> Result<()> {
    if is_child() {
        return load_and_run();
    }
    let toolkit = install(LATEST);
    let build = |order: &str| {
        passed(this_test(&toolkit).env("FLAGS", order).output());
        let mut built: Vec<_> = libraries(&toolkit).into_iter().map(|path| (fs::read(&path).unwrap(), path)).collect();
        fs::remove_dir_all(toolkit.cache()).unwrap();
        built.sort();
        built
    };
    let built = build("-DCUSTOM plain");
    assert!(built == build("plain -DCUSTOM"), "the same keys and bytes in either order");
    let [custom, plain, plain_first, _] = &toolkit.compiles()[..] else { panic!() };
    assert!(custom.contains("-DCUSTOM") && !plain.contains("-DCUSTOM") && plain == plain_first);
    let name = |(library, _): &(Vec<u8>, _)| {
        let text = String::from_utf8_lossy(library);
        text.split('\0')
            .find(|word| word.starts_with("gemm_kernel_") && *word != "gemm_kernel_launch")
            .unwrap()
            .to_owned()
    };
    assert_ne!(name(&built[0]), name(&built[1]), "each variant has a kernel name of its own");
    Ok(())
}

#[test]
fn eight_cold_processes_survive_a_kill_and_a_truncated_entry() -> Result<()> {
    if is_child() {
        return load_and_run();
    }
    let toolkit = install(LATEST);
    let gate = toolkit.home().join("gate");
    let mut victim = start(this_test(&toolkit).env("STAND_IN_GATE", &gate));
    wait_for_a_compile(&toolkit);
    let survivors = [(); 7].map(|()| start(this_test(&toolkit).env("STAND_IN_GATE", &gate)));
    victim.kill().unwrap();
    victim.wait().unwrap();
    fs::write(gate, "").unwrap();
    survivors.into_iter().for_each(|survivor| drop(passed(survivor.wait_with_output())));
    assert_eq!(toolkit.compiles().len(), 2, "the killed build, and one for all the rest");

    let [library] = &libraries(&toolkit)[..] else { panic!("{:?}", libraries(&toolkit)) };
    fs::File::options().write(true).open(library).unwrap().set_len(4096).unwrap();
    [(); 8]
        .map(|()| start(&mut this_test(&toolkit)))
        .into_iter()
        .for_each(|child| drop(passed(child.wait_with_output())));
    assert_eq!(toolkit.compiles().len(), 3);
    Ok(())
}

#[test]
fn a_full_or_unwritable_cache_costs_only_a_warning() -> Result<()> {
    if is_child() {
        return load_and_run();
    }
    let toolkit = install(LATEST);
    let printed = passed(this_test(&toolkit).env("STAND_IN_FULL", toolkit.cache()).output());
    assert!(printed.contains("cannot be kept in") && printed.contains("No space left"), "{printed}");
    assert!(libraries(&toolkit).is_empty());
    // Permissions would not stop root, but nobody can make a directory below a file.
    let below_a_file = toolkit.root().join("bisheng.log/cache");
    assert!(passed(this_test(&toolkit).env("ASCEND_GEMM_CACHE", below_a_file).output()).contains("cannot be kept in"));
    assert!(!passed(this_test(&toolkit).output()).contains("warning:"));
    Ok(())
}

#[test]
fn a_command_that_is_stopped_leaves_no_bisheng_and_no_half_built_entry() {
    let toolkit = install(LATEST);
    let mut selftest = ascend_gemm(&toolkit, "selftest --compile-only --only dense_f16");
    let mut command = start(selftest.env("STAND_IN_GATE", toolkit.home().join("gate")));
    wait_for_a_compile(&toolkit);
    assert!(Command::new("sh").args(["-c", &format!("kill {}", command.id())]).status().unwrap().success());
    assert!(!command.wait().unwrap().success());

    let directories = fs::read_dir("/proc").unwrap().flatten().flat_map(|task| fs::read_link(task.path().join("cwd")));
    assert_eq!(directories.filter(|directory| directory.starts_with(toolkit.cache())).count(), 0);
    assert!(fs::read_dir(toolkit.cache()).unwrap().all(|entry| entry.unwrap().path().is_file()));
}
