//! Fetches CATLASS's headers, which are Huawei's and are not part of this project, from their pinned PyPI package.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use gemm_sim::{Compiler, Program, Soc, Source};

const REQUIREMENT: &str =
    "ascend-catlass-dsl==2.1.0 --hash=sha256:1c9e0f7e6e933a2ea658145777af51c8bf352b8e06a25c453de4bc6c7b74a130";

/// Only headers are unpacked, so one build of the wheel serves every host.
const WHEEL: &str = "--only-binary=:all: --python-version=3.11 --platform=manylinux_2_28_x86_64";

const UNPACK: &str = "import glob, zipfile
wheel = zipfile.ZipFile(glob.glob('*.whl')[0])
wheel.extractall(members=[name for name in wheel.namelist() if name.startswith('catlass/include/')])";

/// Compiles a kernel that includes CATLASS.
pub fn compile(text: &str, entry: &str) -> Program {
    compile_for(Soc::default(), text, entry)
}

pub fn compile_for(soc: Soc, text: &str, entry: &str) -> Program {
    static INCLUDE: LazyLock<PathBuf> = LazyLock::new(include_dir);
    let (dir, file_name) =
        (Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("catlass-{entry}")), format!("{entry}.cpp"));
    let source = Source::new(text, &file_name, entry)
        .soc(soc)
        .include_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/conformance"))
        .include_dir(&*INCLUDE);
    Compiler::find().unwrap().compile(&source, &dir).unwrap_or_else(|error| panic!("{error}"))
}

/// The include directory, downloaded into the target directory on first use.
fn include_dir() -> PathBuf {
    let target = Path::new(env!("CARGO_TARGET_TMPDIR"));
    let include = target.join("ascend-catlass-dsl-2.1.0");
    if !include.exists() {
        let scratch = tempfile::tempdir_in(target).unwrap();
        let python = |arguments: &[&str]| {
            let output = Command::new("python3").args(arguments).current_dir(&scratch).output();
            let output = output.expect("the conformance tests need python3 with pip");
            assert!(output.status.success(), "cannot fetch CATLASS:\n{}", String::from_utf8_lossy(&output.stderr));
        };
        fs::write(scratch.path().join("requirements.txt"), REQUIREMENT).unwrap();
        let download = format!("-m pip download --quiet --no-deps --requirement requirements.txt {WHEEL}");
        python(&download.split(' ').collect::<Vec<_>>());
        python(&["-c", UNPACK]);
        let moved = fs::rename(scratch.path().join("catlass/include"), &include);
        assert!(moved.is_ok() || include.exists(), "{moved:?}");
    }
    include
}
