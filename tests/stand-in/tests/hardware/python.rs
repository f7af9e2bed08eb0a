//! Gives the tests in `tests/python` a stand-in CANN.

use std::env;
use std::path::Path;

use crate::child::*;

#[test]
#[ignore = "needs the package, which tests/python/run builds and installs"]
fn the_python_package_passes_its_tests() {
    let (toolkit, tests) = (install(LATEST), Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap());
    let mut python = toolkit.command(env::var_os("PACKAGE_PYTHON").expect("tests/python/run sets this"));
    match env::var_os("PACKAGE_BENCHMARK") {
        Some(_) => python.arg(tests.join("python/benchmark.py")),
        None => python
            .args(["-m", "pytest", "-q", "-p", "no:cacheprovider"])
            .args(["python", "compat"].map(|name| tests.join(name))),
    };
    // The stand-in for torch_npu is there.
    python.env("PYTHONPATH", tests.join("pytorch")).current_dir(toolkit.home());
    assert!(python.status().unwrap().success());
}
