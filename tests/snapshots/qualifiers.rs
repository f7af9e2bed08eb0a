//! To the simulator `__gm__` and `__aicore__` mean nothing, but bisheng enforces both. Here clang does, as an address
//! space and as CUDA's device functions. Only its front end runs, so no CUDA is needed.

use std::process::Command;

use gemm_codegen::generate;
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

fn complaint(text: &str) -> Option<String> {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, format!("{PRELUDE}{text}")).unwrap();
    ["-D__DAV_C220_CUBE__", "-D__DAV_C220_VEC__"].into_iter().find_map(|core| {
        let include = concat!(env!("CARGO_MANIFEST_DIR"), "/../gemm-sim/include");
        let output = Command::new("clang++").args(FLAGS.split(' ')).args([include, core]).arg(file.path()).output();
        let output = output.expect("this test needs clang++");
        (!output.status.success()).then(|| String::from_utf8_lossy(&output.stderr).into_owned())
    })
}

#[test]
fn pointers_and_functions_have_their_qualifiers() {
    let kernels: Vec<_> = catalogue().iter().map(|sample| generate(&sample.spec).unwrap().to_string()).collect();
    if let Some(errors) = complaint(&kernels.concat()) {
        panic!("{errors}");
    }
    for (qualifier, words) in [("__gm__ ", "__gm__"), ("__aicore__ ", "__host__ function")] {
        let errors = complaint(&kernels[0].replacen(qualifier, "", 1));
        assert!(errors.as_ref().is_some_and(|errors| errors.contains(words)), "without one {qualifier}: {errors:?}");
    }
}
