//! The names in an emitted project.

use std::process::Command;

use crate::{Machine, ends};

const LINEAR: &str = "name = 'linear'\nbatched = true\nepilogue = 'alpha * acc + bias'\n[args]\na = 'f16'\nb = 'f16'\n\
                      c = 'f16'\nalpha = { type = 'f32', per = 'launch' }\nbias = { type = 'f32', per = 'column' }";

const EXPERTS: &str = "name = 'experts'\n[args]\na = 'f16'\nb = { type = 'f16', list = true }\nc = 'f16'\n\
                       groups = { type = 'i64', split = 'm', list = 'counts' }";

const USER: &str = r#"
#include "experts/experts_op.h"
#include "linear/linear_op.h"

_Static_assert(LINEAR_OP_OK == 0 && LINEAR_OP_INVALID_ARGUMENT == 1 && LINEAR_OP_WORKSPACE_TOO_SMALL == 2, "");
_Static_assert(LINEAR_OP_OVERLAP == 3 && LINEAR_OP_DEVICE_ERROR == 4, "");

const char* linear(const void* in, void* out, void* workspace, void* stream) {
    const linear_op_args args = {.m = 1, .n = 2, .k = 3, .count = 4, .a_data = in, .a_ld = 0, .a_stride = 0, .b_data = in,
        .b_ld = 0, .b_stride = LINEAR_OP_SHARED, .c_data = out, .c_ld = 0, .c_stride = 0, .alpha_value = 0.5f,
        .bias_data = in, .bias_stride = 0};
    size_t bytes;
    uint32_t blocks;
    linear_op_status status = linear_op_workspace_size(&args, 0, &bytes, &blocks);
    status = status ? status : linear_op_launch(&args, blocks, workspace, bytes, stream);
    return status == LINEAR_OP_OK ? NULL : linear_op_last_error();
}

experts_op_status experts(const void* in, void* out, void* stream) {
    const experts_op_tensor weight = {.data = in, .rows = 3, .columns = 2, .ld = 2};
    const experts_op_args args = {.m = 1, .n = 2, .k = 3, .count = 1, .a_data = in, .b_data = in, .b_tensors = &weight,
        .c_data = out, .groups_data = in};
    return experts_op_launch(&args, 0, NULL, 0, stream);
}
"#;

/// Prints the parameters of `run`, without importing PyTorch.
const SIGNATURE: &str = "
import ast, sys
run, = (node for node in ast.parse(open(sys.argv[1]).read()).body if getattr(node, 'name', '') == 'run')
print(*(each.arg for each in run.args.args), '*', *(each.arg for each in run.args.kwonlyargs))
";

#[test]
fn the_c_header_and_the_python_op() {
    let machine = Machine::new();
    for (name, spec, parameters) in [("linear", LINEAR, "a b * alpha bias"), ("experts", EXPERTS, "a b * groups")] {
        machine.write("spec.toml", spec);
        ends(0, &mut machine.ascend_gemm(&format!("emit spec.toml --project {name} --force")));
        assert!(machine.read(&format!("{name}/CMakeLists.txt")).contains(&format!("{name}_op")));

        let module = format!("{name}/{name}_op.py");
        let signature =
            ends(0, Command::new("python3").args(["-c", SIGNATURE, &module]).current_dir(machine.directory()));
        assert_eq!(signature.trim(), parameters);
        let text = machine.read(&module);
        assert!(
            text.contains("ascend_gemm::") && text.contains(&format!("{name}_op\"")),
            "torch.ops.ascend_gemm.{name}_op"
        );
    }
    machine.write("user.c", USER);
    ends(
        0,
        Command::new("cc").args(["-std=c11", "-Werror", "-fsyntax-only", "user.c"]).current_dir(machine.directory()),
    );
}
