//! `run` for each family, with results worked out by hand.

use crate::{A, B, C, Desk, F32_GEMM, bytes, header};

fn with_groups(split: &str, list: &str) -> String {
    format!("{F32_GEMM}groups = {{ type = \"i64\", split = \"{split}\", list = \"{list}\" }}\n")
}

fn write_list(desk: &Desk, shape: &[usize], entries: &[i64]) {
    let data: Vec<_> = entries.iter().flat_map(|entry| entry.to_le_bytes()).collect();
    desk.raw_npy("groups.npy", &header("<i8", false, shape), &data);
}

#[test]
fn a_plain_product() {
    let desk = Desk::new();
    let report = desk.succeeds("run gemm.toml --in a=a.npy --in B=b.npy --out c=c.npy --json");
    assert_eq!(desk.read_npy("c.npy"), (vec![2, 2], C.to_vec()));
    let report: serde_json::Value = serde_json::from_str(&report).unwrap();
    assert_eq!(
        report["outputs"],
        serde_json::json!([{ "name": "c", "type": "f32", "shape": [2, 2], "file": "c.npy" }])
    );
}

#[test]
fn files_are_logical_whatever_the_layouts() {
    let desk = Desk::new();
    let spec = r#"
        epilogue = "alpha * acc + bias"
        [args]
        a = { type = "f16", layout = "column-major" }
        b = { type = "f16", layout = "fractal-nz" }
        c = { type = "f32", layout = "column-major" }
        bias = { type = "f32", per = "column" }
        alpha = { type = "f32", per = "launch" }"#;
    desk.write("linear.toml", spec);
    let weight = [1.0, 2.0, 0.0, 0.0, 1.0, -1.0];
    desk.safetensors("model.safetensors", &[("fc:weight", &[2, 3], &weight), ("bias", &[2], &[10.0, 20.0])]);
    let line = "run linear.toml --in a=a.npy --in b=model.safetensors:fc:weight --in bias=model.safetensors \
                --transpose b --cast --out c=c.safetensors";
    desk.succeeds(&format!("{line} --set alpha=-2"));
    assert_eq!(desk.read_safetensor("c.safetensors", "c"), (vec![2, 2], bytes(&[0.0, 22.0, -18.0, 22.0])));

    desk.refuses(line, "alpha is missing: add --set alpha=VALUE");
    desk.refuses(&format!("{line} --set alpha=0,5"), "\"0,5\" is not a number");
    desk.refuses(&format!("{line} --set alpha=1e99"), "f32 cannot hold 1e99");
    desk.refuses(&format!("{line} --set alpha=1 --set beta=1"), "the kernel has no argument \"beta\"");
}

#[test]
fn groups_of_rows_come_from_a_flag_or_a_file() {
    let desk = Desk::new();
    desk.npy("a.npy", &[4, 1], &[1.0, 2.0, 3.0, 4.0]);
    desk.npy("b.npy", &[3, 1, 1], &[10.0, 20.0, 30.0]);
    let run = |list: &str, rest: &str| {
        desk.write("experts.toml", with_groups("m", list));
        desk.succeeds(&format!("run experts.toml --in a=a.npy --out c=c.npy {rest}"));
        desk.read_npy::<f32>("c.npy").1
    };
    assert_eq!(run("cumulative", "--in b=b.npy --groups 1,0,2"), [10.0, 60.0, 90.0, 0.0]);
    write_list(&desk, &[3], &[1, 1, 3]);
    assert_eq!(run("cumulative", "--in b=b.npy --in groups=groups.npy"), [10.0, 60.0, 90.0, 0.0]);
    desk.refuses("run experts.toml --in a=a.npy --in b=b.npy --groups 1,2 --out c=c.npy", "b has the shape [3, 1, 1]");

    desk.safetensors("w.safetensors", &[("first", &[1, 1], &[10.0]), ("second", &[1, 1], &[20.0])]);
    write_list(&desk, &[2, 2], &[1, 3, 0, 1]);
    let each_apart = "--in b=w.safetensors:first --in b=w.safetensors:second --in groups=groups.npy";
    assert_eq!(run("sparse", each_apart), [20.0, 40.0, 60.0, 40.0]);
}

#[test]
fn groups_along_k_give_a_matrix_each() {
    let desk = Desk::new();
    desk.write(
        "gradients.toml",
        with_groups("k", "counts").replace("c = \"f32\"", "c = { type = \"f32\", list = true }"),
    );
    desk.succeeds("run gradients.toml --in a=a.npy --in b=b.npy --groups 1,0,2 --out c=c.npy");
    let layers = [[1.0_f32, 0.0, 4.0, 0.0], [0.0; 4], [4.0, -1.0, 10.0, -1.0]];
    assert_eq!(desk.read_npy("c.npy"), (vec![3, 2, 2], layers.concat()));
}

#[test]
fn an_input_without_the_batch_axis_is_shared() {
    let desk = Desk::new();
    desk.write("batched.toml", format!("batched = true\n{F32_GEMM}"));
    desk.npy("a.npy", &[2, 1, 3], &A);
    desk.succeeds("run batched.toml --in a=a.npy --in b=b.npy --out c=c.npy");
    assert_eq!(desk.read_npy("c.npy"), (vec![2, 1, 2], C.to_vec()));
}

#[test]
fn independent_products_have_numbered_tensors() {
    let desk = Desk::new();
    desk.write("lists.toml", F32_GEMM.replace("\"f32\"", "{ type = \"f32\", list = true }"));
    desk.safetensors("b.safetensors", &[("b.0", &[3, 2], &B), ("b.1", &[2, 1], &[1.0, 1.0])]);
    let line = "run lists.toml --in a=a.npy --in a=b.npy --in b=b.safetensors";
    desk.succeeds(&format!("{line} --out c=c.safetensors"));
    assert_eq!(desk.read_safetensor("c.safetensors", "c.0"), (vec![2, 2], bytes(&C)));
    assert_eq!(desk.read_safetensor("c.safetensors", "c.1"), (vec![3, 1], bytes(&[1.0, 3.0, -1.0])));
    desk.refuses(&format!("{line} --out c=c.npy"), "a .npy file holds one tensor");
}

#[test]
fn both_outputs_of_requantisation_must_be_kept() {
    let desk = Desk::new();
    let scales = "c = \"i8\"\nscales = { type = \"f32\", per = \"row\", output = true }";
    desk.write("quantise.toml", F32_GEMM.replace("c = \"f32\"", scales));
    let line = "run quantise.toml --in a=a.npy --in b=b.npy --out c=out.safetensors";
    desk.refuses(line, "scales has nowhere to go");
    desk.succeeds(&format!("{line} --out scales=./out.safetensors"));
    assert_eq!(desk.read_safetensor("out.safetensors", "c").1, [127_i8, -25, 127, -9].map(|step| step as u8));
    assert_eq!(desk.read_safetensor("out.safetensors", "scales").0, [2]);
}

#[test]
fn an_in_place_c_may_replace_its_own_file() {
    let desk = Desk::new();
    let spec = F32_GEMM.replace("c = \"f32\"", "c = { type = \"f32\", inout = true }");
    desk.write("add.toml", format!("epilogue = \"acc + c\"\n{spec}"));
    desk.npy("c.npy", &[2, 2], &[100.0; 4]);
    desk.succeeds("run add.toml --in a=a.npy --in b=b.npy --in c=c.npy --out c=c.npy");
    assert_eq!(desk.read_npy::<f32>("c.npy").1, C.map(|sum| sum + 100.0));
}

#[test]
fn mistakes_on_the_command_line() {
    let desk = Desk::new();
    desk.write("bf16.toml", F32_GEMM.replace("f32", "bf16"));
    for (line, cause) in [
        ("gemm.toml --in a=a.npy --out c=c.npy", "b is missing: add --in b=FILE"),
        ("gemm.toml --in a=a.npy --in b=a.npy --out c=c.npy", "as a PyTorch weight is, transpose it"),
        ("gemm.toml --in a=a.npy --in b=b.npy --in b=b.npy --out c=c.npy", "b has the shape [2, 3, 2]"),
        ("gemm.toml --in a=a.npy --in b=b.npy --in c=a.npy --out c=c.npy", "c is an output"),
        ("gemm.toml --in a.npy", "it must start with an argument's name"),
        ("gemm.toml --in a=a.npy --in b=b.npy --out c=c.txt", "must end in .npy or .safetensors"),
        ("gemm.toml --in a=a.npy --in b=b.npy --out c=nowhere/c.npy", "cannot write nowhere/c.npy"),
        ("gemm.toml --in a=a.npy --in b=b.npy --out c=c.npy --transpose w", "no argument \"w\""),
        ("bf16.toml --in a=a.npy --in b=b.npy --out c=c.safetensors", "holds f32, but the kernel takes bf16; --cast"),
        ("bf16.toml --in a=a.npy --in b=b.npy --cast --out c=c.npy", ".npy has no bf16"),
    ] {
        desk.refuses(&format!("run {line}"), cause);
    }
}

#[test]
fn a_gap_in_the_numbering_of_a_list_is_named() {
    let desk = Desk::new();
    desk.write("lists.toml", F32_GEMM.replace("\"f32\"", "{ type = \"f32\", list = true }"));
    desk.safetensors("b.safetensors", &[("b.0", &[3, 2], &B), ("b.1", &[3, 2], &B)]);
    for (names, missing) in [(["a.0", "a.1", "a.3", "a.4"], "a.2"), (["a.1", "a.2", "a.3", "a.4"], "a.0")] {
        desk.safetensors("a.safetensors", &names.map(|name| (name, &[2, 3][..], &A[..])));
        let line = "run lists.toml --in a=a.safetensors --in b=b.safetensors --out c=c.safetensors";
        desk.refuses(line, &format!("but no {missing}"));
    }
}

#[test]
fn only_the_values_of_an_in_place_file_change() {
    let desk = Desk::new();
    let spec = F32_GEMM.replace("c = \"f32\"", "c = { type = \"f32\", inout = true }");
    desk.write("add.toml", format!("epilogue = \"acc + c\"\n{spec}"));
    let file = |values: [f32; 4]| {
        let data = bytes(&values);
        let tensor = safetensors::tensor::TensorView::new(safetensors::Dtype::F32, vec![2, 2], &data).unwrap();
        safetensors::serialize([("layer.residual", tensor)], Some([("format".into(), "pt".into())].into())).unwrap()
    };
    desk.write("c.safetensors", file([100.0; 4]));
    desk.succeeds("run add.toml --in a=a.npy --in b=b.npy --in c=c.safetensors --out c=c.safetensors");
    assert_eq!(std::fs::read(desk.path("c.safetensors")).unwrap(), file(C.map(|sum| sum + 100.0)));

    // The result is a stack of both, which is not what the first file held.
    desk.write("add.toml", format!("batched = true\nepilogue = \"acc + c\"\n{spec}"));
    desk.npy("c.npy", &[2, 2], &C);
    let line = "run add.toml --in a=a.npy --in b=b.npy --in c=c.npy --in c=c.safetensors --out c=c.npy";
    desk.refuses(line, "holds inputs, which would be lost");
}

#[test]
fn the_gate_and_the_up_projection_may_come_from_two_files() {
    let desk = Desk::new();
    desk.npy("a.npy", &[1, 2], &[1.0, 10.0]);
    desk.npy("gate.npy", &[2, 2], &[1.0, 2.0, 3.0, 4.0]);
    desk.npy("up.npy", &[2, 2], &[5.0, 6.0, 7.0, 8.0]);
    let gated = format!("gated = 'gate - 100.0 * up'\n{F32_GEMM}");
    let listed = "gated = 'gate - 100.0 * up'\nargs = { a = 'f32', b = { type = 'f32', list = true }, c = 'f32' }";
    for (spec, second) in [
        (gated.clone(), "b"),
        (format!("interleaved = true\n{gated}"), "b"),
        (listed.into(), "b"),
        (format!("{gated}w3 = 'f32'"), "w3"),
    ] {
        desk.write("gated.toml", spec);
        desk.succeeds(&format!("run gated.toml --in a=a.npy --in b=gate.npy --in {second}=up.npy --out c=c.npy"));
        assert_eq!(desk.read_npy::<f32>("c.npy"), (vec![1, 2], vec![31.0 - 7500.0, 42.0 - 8600.0]));
    }
}

#[test]
fn further_outputs_go_to_files_of_their_own() {
    let desk = Desk::new();
    let extras =
        "gamma = { type = 'f32', per = 'depth' }\nsums = { type = 'f32', per = 'row', output = 'acc.row_sum()' }";
    desk.write("norm.toml", format!("prologue = 'a * gamma'\n{F32_GEMM}{extras}"));
    desk.npy("gamma.npy", &[3], &[2.0; 3]);
    let line = "run norm.toml --in a=a.npy --in b=b.npy --in gamma=gamma.npy --out c=c.npy";
    desk.refuses(line, "sums has nowhere to go");
    desk.succeeds(&format!("{line} --out sums=sums.npy"));
    assert_eq!(desk.read_npy("sums.npy"), (vec![2], vec![2.0 * (C[0] + C[1]), 2.0 * (C[2] + C[3])]));
}
