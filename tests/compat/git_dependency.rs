//! A crate outside the checkout, which knows gemm-dsl only by a git URL and has none of its dependencies in scope.

use std::fs;
use std::path::Path;
use std::process::Command;

const PROGRAM: &str = "
#[derive(gemm_dsl::Kernel)]
#[kernel(l1 = gemm_dsl::GemmShape<64, 128, 256>, epilogue = (alpha * acc).relu())]
struct Outside<'a> {
    a: gemm_dsl::In<'a, gemm_dsl::f16>,
    b: gemm_dsl::In<'a, gemm_dsl::f16>,
    c: gemm_dsl::Out<'a, f32>,
    alpha: f32,
}

fn main() {
    let spec = <Outside as gemm_dsl::Kernel>::SPEC;
    print!(\"{} {} {}\", spec.name(), spec.l0(), spec.epilogue());
}
";

#[track_caller]
fn output_of(command: &mut Command) -> String {
    let output = command.output().unwrap_or_else(|error| panic!("{command:?}: {error}"));
    assert!(output.status.success(), "{command:?}\n{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

/// Commits the files as they are now. The same files give the same commit, so cargo builds them only once.
fn publish(checkout: &Path, repository: &Path) {
    let _ = fs::remove_dir_all(repository);
    let git = |arguments: &[&str]| {
        let mut git = Command::new("git");
        git.env_clear().envs(std::env::var_os("PATH").map(|path| ("PATH", path))).env("GIT_CONFIG_NOSYSTEM", "1");
        git.envs(["GIT_AUTHOR_DATE", "GIT_COMMITTER_DATE"].map(|name| (name, "2000-01-01T00:00:00Z")));
        git.args(["-c", "user.name=test", "-c", "user.email=", "--work-tree=.", "--git-dir"]).arg(repository);
        output_of(git.args(arguments).current_dir(checkout));
    };
    git(&["init"]);
    git(&["add", "Cargo.toml", "README.md", "gemm-dsl"]);
    git(&["commit", "--message=test"]);
}

#[test]
fn the_derive_works_through_a_git_url() {
    let (checkout, scratch) = (Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap(), env!("CARGO_TARGET_TMPDIR"));
    let repository = Path::new(scratch).join("ascend-gemm.git");
    publish(checkout, &repository);

    let user = tempfile::tempdir().unwrap();
    let manifest = format!(
        "package = {{ name = 'outside', edition = '2021' }}\nbin = [{{ name = 'outside', path = 'main.rs' }}]\n\
         dependencies.gemm-dsl.git = 'file://{}'\nprofile.dev.debug = false\n[workspace]",
        repository.display()
    );
    fs::write(user.path().join("Cargo.toml"), manifest).unwrap();
    fs::write(user.path().join("main.rs"), PROGRAM).unwrap();
    // With the workspace's versions and its target directory, nothing is downloaded and little is built again.
    fs::copy(checkout.join("Cargo.lock"), user.path().join("Cargo.lock")).unwrap();
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(["run", "--quiet", "--target-dir"]).arg(Path::new(scratch).parent().unwrap()).current_dir(&user);
    assert_eq!(output_of(&mut cargo), "outside 64x128x128 (alpha * acc).relu()");
}
