//! To the simulator `__gm__` and `__aicore__` mean nothing, but bisheng enforces both. Here clang does, as an address
//! space and as CUDA's device functions. Only its front end runs, so no CUDA is needed.

use std::process::Command;

use gemm_codegen::generate;
use gemm_dsl::ArchKind;
use gemm_runtime::internal::catalogue;

const PRELUDE: &str = "#include <stddef.h>
#include <stdint.h>
#define __gm__ __attribute__((address_space(1)))
#define __aicore__ __attribute__((device))
#define ASCEND_GEMM_TYPE_BY_FLAG
#pragma clang force_cuda_host_device begin
#include \"kernel_operator.h\"
#pragma clang force_cuda_host_device end
";

/// Scalar code on the device has no double.
const FLAGS: &str =
    "-std=c++17 -x cuda --cuda-device-only -nocudainc -nocudalib -fsyntax-only -Werror=double-promotion -isystem";

fn complaint(text: &str, number: u32, stem: &str) -> Option<String> {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, format!("{PRELUDE}{text}")).unwrap();
    ["CUBE", "VEC"].into_iter().find_map(|core| {
        let macros =
            [format!("-D__NPU_ARCH__={number}"), format!("-D__DAV_{stem}_{core}__"), format!("-D__DAV_{core}__")];
        let include = concat!(env!("CARGO_MANIFEST_DIR"), "/../gemm-sim/include");
        let output = Command::new("clang++").args(FLAGS.split(' ')).arg(include).args(macros).arg(file.path()).output();
        let output = output.expect("this test needs clang++");
        (!output.status.success()).then(|| String::from_utf8_lossy(&output.stderr).into_owned())
    })
}

/// `number` and `stem` are what the chip's macros have.
fn check(arch: ArchKind, number: u32, stem: &str) {
    let samples = catalogue().into_iter().filter(|sample| sample.spec.arch() == arch);
    let kernels: Vec<_> = samples.map(|sample| generate(&sample.spec).unwrap().to_string()).collect();
    if let Some(errors) = complaint(&kernels.concat(), number, stem) {
        panic!("{errors}");
    }
    for (qualifier, words) in [("__gm__ ", "__gm__"), ("__aicore__ ", "__host__ function")] {
        let errors = complaint(&kernels[0].replacen(qualifier, "", 1), number, stem);
        assert!(errors.as_ref().is_some_and(|errors| errors.contains(words)), "without one {qualifier}: {errors:?}");
    }
}

#[test]
fn pointers_and_functions_have_their_qualifiers_on_atlas_a2() {
    check(ArchKind::AtlasA2, 2201, "C220");
}

#[test]
fn pointers_and_functions_have_their_qualifiers_on_ascend_950() {
    check(ArchKind::Ascend950, 3510, "C310");
}
