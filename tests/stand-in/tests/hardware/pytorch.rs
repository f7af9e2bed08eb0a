//! Sets the stage for the tests in `tests/pytorch`, and lints every module that the catalogue gives.

use std::collections::HashSet;
use std::path::Path;

use gemm_dsl::{ArchKind, TuningTable};
use gemm_runtime::internal::catalogue;

use crate::child::*;

const MORE_SPECS: [&str; 6] = [
    "name = 'tuned'\npolicy = 'auto'\nbatch_invariant = true\n[args]\na = 'f16'\nb = 'i8'\nc = 'f16'\n\
     scales = { type = 'f16', scales = 'b', block = [0, 1] }\n[[tuned]]\nshape = [8, 96, 32]\nl1 = [16, 32, 64]",
    "name = 'mx_for_950'\narch = 'ascend-950'\n[args]\na = 'f4e2m1'\nb = { type = 'f4e2m1', layout = 'column-major' }\n\
     c = 'f4e2m1'\nxs = { type = 'e8m0', scales = 'a', block = [1, 32] }\n\
     ws = { type = 'e8m0', scales = 'b', block = [32, 1], layout = 'column-major' }\n\
     ys = { type = 'e8m0', scales = 'c', block = [1, 32] }",
    "name = 'for_950'\narch = 'ascend-950'\nepilogue = 'acc * acc'\nargs = { a = 'f16', b = 'f16', c = 'f32' }",
    include_str!("../c/linear.toml"),
    "name = 'class'\nepilogue = 'lambda * acc + self * c + torch'\n[args]\na = 'f16'\nb = 'f16'\n\
     c = { type = 'f16', inout = true }\nlambda = { type = 'f32', per = 'launch' }\n\
     torch = { type = 'f16', per = 'row' }\nself = { type = 'f32', per = 'launch' }",
    "name = 'listed'\n[args]\na = 'f16'\nb = { type = 'f16', list = true }\nc = 'f16'\n\
     groups = { type = 'i64', split = 'm', list = 'sparse' }",
];

#[test]
#[ignore = "needs PyTorch, which tests/pytorch/run installs"]
fn the_generated_ops_pass_ruff_mypy_and_their_tests() {
    let toolkit = install(LATEST);
    let more = MORE_SPECS.map(|text| TuningTable::from_toml(text).unwrap());
    let tables = catalogue().into_iter().map(|sample| sample.spec.into()).chain(more.clone());
    let mut modules = HashSet::new();
    for table in tables {
        let (spec, files) = (table.fallback(), gemm_codegen::project(&gemm_codegen::generate_table(&table).unwrap()));
        // Most samples of a later chip repeat a module but for its name, and the linters would read it all again.
        let module =
            files.iter().find(|(name, _)| name.ends_with(".py")).map(|(_, text)| text.replace(spec.name(), ""));
        let is_new = modules.insert(module);
        if !is_new && spec.arch() != ArchKind::AtlasA2 && !more.contains(&table) {
            continue;
        }
        toolkit.write_files(&format!("projects/{}", spec.name()), &files);
    }
    let projects = toolkit.home().join("projects");
    let tests = Path::new(env!("CARGO_MANIFEST_DIR")).with_file_name("pytorch");
    let mypy_cache = Path::new(env!("CARGO_TARGET_TMPDIR")).join("mypy");
    let passes = |line: &str, path: &Path| {
        let mut command = toolkit.command("python");
        command.arg("-m").args(line.split(' ')).arg(path).current_dir(toolkit.home());
        command.env("PROJECTS", &projects).env("MYPY_CACHE_DIR", &mypy_cache).status().unwrap().success()
    };
    let outcomes = [
        passes("ruff check", &projects),
        passes("mypy --strict", &projects),
        passes("pytest -q -p no:cacheprovider", &tests),
    ];
    assert_eq!(outcomes, [true; 3]);
}
