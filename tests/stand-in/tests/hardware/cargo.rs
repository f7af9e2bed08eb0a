//! What users do through cargo: run the examples on an NPU, and compile kernels from a build script.

use std::env::consts::ARCH;
use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;
use std::process::Command;

use gemm_stand_in::Toolkit;

use crate::child::*;

fn checkout() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2).unwrap()
}

/// With the workspace's target directory, little is built again.
fn cargo(toolkit: &Toolkit, line: &str, directory: &Path) -> Command {
    let mut cargo = toolkit.command(env!("CARGO"));
    cargo.args(line.split(' ')).env("CARGO_TARGET_DIR", target_directory()).current_dir(directory);
    cargo
}

fn target_directory() -> &'static Path {
    Path::new(env!("CARGO_TARGET_TMPDIR")).parent().unwrap()
}

#[test]
fn every_example_runs_unchanged_on_an_npu() {
    let toolkit = install(LATEST);
    let files = fs::read_dir(checkout().join("examples")).unwrap().map(|file| file.unwrap().path());
    let files = files.filter(|path| path.extension().is_some_and(|extension| extension == "rs"));
    let (for_950, for_a2): (Vec<_>, _) =
        files.partition(|path| fs::read_to_string(path).unwrap().contains("Ascend950"));
    for (soc, files) in [("Ascend910B3", for_a2), (A_950, for_950)] {
        let flags: String =
            files.iter().map(|path| format!(" --example {}", path.file_stem().unwrap().display())).collect();
        assert!(!files.is_empty(), "no example is for {soc}");
        let mut examples = cargo(&toolkit, &format!("test --workspace{flags}"), checkout());
        let (_, log) = ends(0, examples.env("ASCEND_GEMM_DEVICE", "npu:0").env("STAND_IN_SOC", soc));
        assert_eq!(log.matches("Running unittests").count(), files.len(), "{log}");
    }

    // Nothing was built for the simulator.
    let entries = fs::read_dir(toolkit.cache()).unwrap().map(|entry| entry.unwrap().path());
    let built: Vec<_> = entries.filter(|entry| entry.is_dir()).collect();
    assert!(!built.is_empty() && built.iter().all(|entry| entry.join("libkernel.so").exists()), "{built:?}");
}

#[test]
fn a_build_script_embeds_kernels_and_tables_for_a_host_with_no_compiler() {
    let toolkit = install(LATEST);
    let dependency = |name| format!("{name} = {{ path = {:?}, default-features = false }}\n", checkout().join(name));
    let dependencies = ["gemm-dsl", "gemm-runtime"].map(dependency).concat();
    let manifest = format!(
        "package = {{ name = 'server', edition = '2024' }}\nprofile.dev = {{ debug = false, incremental = false }}\n\
         [workspace]\n[dependencies]\n{dependencies}[build-dependencies]\n{dependencies}"
    );
    let user = toolkit.write_files("server", &[("Cargo.toml", manifest)]);
    fs::copy(checkout().join("Cargo.lock"), user.join("Cargo.lock")).unwrap();
    for name in ["build.rs", "src"] {
        symlink(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/server").join(name), user.join(name)).unwrap();
    }
    let (tree, _) = ends(0, &mut cargo(&toolkit, "tree --prefix none", &user));
    let has = |name| tree.lines().any(|line| line.split(' ').next() == Some(name));
    assert!(has("gemm-runtime") && !["rayon", "csv", "indicatif", "matrixmultiply"].into_iter().any(has), "{tree}");

    let build = || cargo(&toolkit, "build --quiet", &user);

    let (_, log) = ends(101, build().env("ASCEND_HOME_PATH", "/"));
    assert!(log.contains("/ is not a CANN toolkit"), "{log}");
    // The build machine has no NPU.
    ends(0, build().env("STAND_IN_FAIL", "aclInit:507899"));
    assert_eq!(toolkit.compiles().len(), 3);

    fs::remove_dir_all(toolkit.root().join(format!("{ARCH}-linux"))).unwrap();
    fs::remove_dir_all(toolkit.cache()).unwrap();
    let serve = |status, device| {
        let mut server = toolkit.command(target_directory().join("debug/server"));
        ends(status, server.env("PATH", "").env("ASCEND_GEMM_DEVICE", device))
    };
    assert_eq!(serve(0, "npu:0").0, "m = 8: 4 blocks\nm = 64: 1 blocks\n");
    assert!(serve(1, "sim").1.contains("the bundle has no build of gemm for sim"));
}
