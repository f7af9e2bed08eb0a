//! `run --layer` and `tune --model`. The formats themselves are tested with the library.

use std::fs;
use std::process::Stdio;

use gemm_dsl::TuningTable;
use safetensors::Dtype;
use safetensors::tensor::TensorView;

use crate::{Desk, signal, wait_until};

/// `B` as PyTorch keeps it.
const WEIGHT: [f32; 6] = [1.0, 2.0, 0.0, 0.0, 1.0, -1.0];

fn desk() -> Desk {
    let desk = Desk::new();
    fs::create_dir(desk.path("a:b")).unwrap();
    let tensors: [(&str, &[usize], &[f32]); 4] = [
        ("fc.weight", &[2, 3], &WEIGHT),
        ("fc.bias", &[2], &[10.0, 20.0]),
        ("experts.0.up_proj.weight", &[2, 3], &WEIGHT),
        ("experts.1.up_proj.weight", &[2, 3], &[1.0; 6]),
    ];
    desk.safetensors("a:b/model.safetensors", &tensors);
    desk.write("a:b/config.json", r#"{ "num_experts_per_tok": 2, "dtype": "float32" }"#);
    desk
}

#[test]
fn a_layer_runs_with_no_spec() {
    let desk = desk();
    desk.succeeds("run --layer a:b:fc --in a=a.npy --out c=c.npy");
    assert_eq!(desk.read_npy("c.npy"), (vec![2, 2], vec![15.0_f32, 19.0, 24.0, 19.0]));
    desk.succeeds("run --layer a:b:experts.*.up_proj --in a=a.npy --groups 1,1 --out c=c.npy");
    assert_eq!(desk.read_npy("c.npy"), (vec![2, 2], vec![5.0_f32, -1.0, 15.0, 15.0]));
}

#[test]
fn a_layer_takes_the_architecture_of_the_chip() {
    let desk = desk();
    assert!(desk.succeeds("run --layer a:b:fc --in a=a.npy --out c=c.npy --soc 950PR_9589").contains("950PR_9589"));
    assert_eq!(desk.read_npy("c.npy"), (vec![2, 2], vec![15.0_f32, 19.0, 24.0, 19.0]));

    let (codes, scales) = ([0x38; 256], crate::bytes(&[1.0; 2]));
    let tensors = [("fc.weight", Dtype::F8_E4M3, 256, &codes[..]), ("fc.weight_scale_inv", Dtype::F32, 2, &scales)];
    let views = tensors.map(|(name, dtype, len, data)| (name, TensorView::new(dtype, vec![1, len], data).unwrap()));
    desk.write("a:b/model.safetensors", safetensors::serialize(views, None).unwrap());
    desk.write(
        "a:b/config.json",
        r#"{ "quantization_config": { "quant_method": "fp8", "weight_block_size": [128, 128] } }"#,
    );
    for (soc, table) in
        [("910B3", "linear-f16-f8e4m3-scales"), ("950PR_9589", "linear-f16-dynamic_f8e4m3-in_128-f8e4m3-scales")]
    {
        let listed = desk.succeeds(&format!("tune --model a:b --m 16 --dry-run --out tables --soc {soc}"));
        assert!(listed.contains("to be tuned") && listed.contains(table), "{listed}");
    }
}

#[test]
fn mistakes_with_a_layer_are_named() {
    let desk = desk();
    for (flags, cause) in [
        ("--layer a:b:fc --in a=b.npy", "layer fc: it has 3 inputs, so the activation must be [m, 3], not [3, 2]"),
        ("--layer a:b:fx --in a=a.npy", "layer fx: a:b has no such layer; the nearest is fc"),
        ("--layer nowhere:fc --in a=a.npy", "layer fc: nowhere: cannot read the folder"),
        ("--layer a:b:fc --in a=a.npy --in b=b.npy", "the others come from the checkpoint"),
        ("--layer a:b:fc", "a is missing"),
        ("--layer a:b:experts.*.up_proj --in a=a.npy", "--groups gives each expert's rows"),
        ("--layer fc --in a=a.npy", "a folder and a layer"),
        ("gemm.toml --layer a:b:fc --in a=a.npy", "cannot be used with"),
    ] {
        desk.refuses(&format!("run {flags} --out c=c.npy"), cause);
    }
    desk.refuses("run --layer a:b:fc --in a=a.npy --out c=a:b/model.safetensors", "model.safetensors");
}

#[test]
fn a_models_distinct_layers_are_listed_with_their_shards() {
    let desk = desk();
    let listed = desk.succeeds("tune --model a:b --tp 2 --m 9..16 --dry-run --out tables");
    let expected = "[1/2] up_proj (32x1x3 in groups [16, 16]): to be tuned\ntables/experts-f32-f32.toml: 1 shape\n\
                    [2/2] fc (16x2x3): to be tuned\ntables/linear-f32-f32-bias.toml: 1 shape\n";
    assert_eq!(listed, expected);
    assert!(!desk.path("tables").exists());
    let (listed, errors) = desk.ends(2, "tune --model a:b --tp 3 --m 16 --dry-run --out tables");
    assert!(
        listed.contains("fc (16x2x3)") && errors.contains("layer experts.*.up_proj: n = 2 does not divide among 3")
    );
    desk.refuses("tune --model a:b --m 9..8 --out tables", "rising range");
    desk.refuses("tune --model a:b", "--out");
    desk.refuses("tune gemm.toml --shape 8x8x8 --tp 2", "cannot be used with");
}

#[test]
fn tuning_a_model_resumes_after_an_interruption() {
    let desk = desk();
    desk.safetensors("a:b/model.safetensors", &[("0.fc.weight", &[2, 3], &WEIGHT), ("1.fc.weight", &[2, 3], &WEIGHT)]);
    let (line, path) = ("tune --model a:b --m 1..32 --out tables", desk.path("tables/linear-f32-f32.toml"));
    let mut child = desk.command(line).stdout(Stdio::null()).spawn().unwrap();
    wait_until("the first shape is saved", || path.exists());
    signal(&child, "INT");
    child.wait().unwrap();

    assert!(desk.succeeds(line).starts_with("[1/2] fc (16x2x3): already tuned\n[2/2] fc (32x2x3): "));
    let table = TuningTable::from_toml(&fs::read_to_string(&path).unwrap()).unwrap();
    assert_eq!(Vec::from_iter(table.entries().map(|(shape, _)| shape)), [[16, 2, 3], [32, 2, 3]]);
    desk.refuses(&format!("{line} --soc 910B4"), "was tuned for another chip");
}
