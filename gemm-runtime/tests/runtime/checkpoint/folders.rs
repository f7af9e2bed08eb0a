//! Shards, configs, names and experts.

use super::*;

fn refusal(folder: &TempDir, name: &str) -> String {
    Checkpoint::open(folder).and_then(|checkpoint| checkpoint.layer(name).map(drop)).unwrap_err().to_string()
}

#[test]
fn settings_may_be_nested_and_ignored_layers_stay_floats() {
    let model =
        compressed_w8a8().set("ignore", json!(["re:(?!fc).*head"])).with("lm_head.weight", Bf16, &[3, 2], &[1.0]);
    let settings = &model.texts["config.json"]["quantization_config"];
    for config in [
        json!({ "quantization_config": settings, "text_config": { "dtype": "bfloat16", "quantization_config": null } }),
        json!({ "torch_dtype": "bfloat16", "text_config": { "quantization_config": settings } }),
    ] {
        let folder = model.clone().text("config.json", config).write();
        let checkpoint = Checkpoint::open(&folder).unwrap();
        let types = |name| {
            let spec = checkpoint.layer(name).unwrap().spec(checkpoint.element()).unwrap();
            (spec.operand_element(), spec.argument("b").unwrap().element())
        };
        assert_eq!([types("fc"), types("lm_head")], [(I8, I8), (Bf16, Bf16)]);
    }
    model.set("ignore", json!(["fc"])).refuses("fc", "`ignore` lists it");
}

#[test]
fn a_name_outranks_a_pattern_and_a_pattern_a_class() {
    let group = |target: &str, bits: u32| json!({ "targets": [target], "weights": { "num_bits": bits } });
    let bits = |groups| {
        let model = compressed_w8a8().set("config_groups", groups);
        model.visit("fc", |layer| layer.spec(F16).unwrap().argument("b").unwrap().element().format().bits)
    };
    assert_eq!(bits(json!({ "a": group("Linear", 8), "b": group("re:f", 4) })), 4);
    assert_eq!(bits(json!({ "a": group("Linear", 8), "b": group("re:c", 4) })), 8);
    assert_eq!(bits(json!({ "a": group("re:f", 8), "b": group("fc", 4) })), 4);
}

#[test]
fn only_the_shards_of_the_layer_are_opened() {
    let mut model = compressed_w8a8();
    let weight_map = json!({
        "fc.weight": "model.safetensors", "fc.weight_scale": "2.safetensors",
        "lost.weight": "3.safetensors", "pointer.weight": "4.safetensors", "stray.weight": "2.safetensors",
    });
    let scales = model.clone().without("fc.weight");
    model = model.without("fc.weight_scale").text("model.safetensors.index.json", json!({ "weight_map": weight_map }));
    let folder = model.write();
    fs::write(folder.path().join("2.safetensors"), scales.file()).unwrap();
    fs::write(folder.path().join("4.safetensors"), "version https://git-lfs.github.com/spec/v1").unwrap();
    assert_eq!(dequantised(&Checkpoint::open(&folder).unwrap().layer("fc").unwrap()), [-1.5, 2.0]);
    assert!(refusal(&folder, "lost").starts_with("layer lost: cannot read 3.safetensors"));
    assert!(refusal(&folder, "pointer").contains("git lfs pull"));
    assert!(refusal(&folder, "stray").contains("which lacks it"));

    let outside = model.text("model.safetensors.index.json", json!({ "weight_map": { "fc.weight": "../x" } }));
    assert!(refusal(&outside.write(), "fc").contains("outside the folder"));
}

#[test]
fn a_config_may_have_pythons_infinities() {
    let folder = Model::default().with("fc.weight", F16, &[1, 1], &[1.0]).write();
    let config = r#"{ "time_step_limit": [-Infinity, Infinity, NaN], "dtype": "bfloat16",
        "quantization_config": { "quant_method": "a \" NaN" } }"#;
    fs::write(folder.path().join("config.json"), config).unwrap();
    assert_eq!(Checkpoint::open(&folder).unwrap().element(), Bf16);
    fs::write(folder.path().join("model.safetensors"), compressed_w8a8().file()).unwrap();
    assert!(refusal(&folder, "fc").contains(r#"`quant_method` is "a \" nan""#));
}

#[test]
fn a_routers_balancing_terms_are_not_its_bias() {
    let router = fp8("x.weight_scale").with("fc.weight", Bf16, &[2, 1], &[3.0]);
    let router = router.with("fc.e_score_correction_bias", F32, &[2], &[1.0]);
    assert_eq!(router.visit("fc", |layer| Vec::from_iter(layer.tensors(Bf16).unwrap().into_keys())), ["b"]);
}

#[test]
fn damaged_folders_are_named() {
    let model = compressed_w8a8();
    let (folder, file) = (model.write(), model.file());
    fs::write(folder.path().join("model-copy.safetensors"), &file).unwrap();
    assert!(refusal(&folder, "fc").contains("both model-copy.safetensors and model.safetensors hold"));
    fs::write(folder.path().join("model-copy.safetensors"), &file[..file.len() - 1]).unwrap();
    assert!(refusal(&folder, "fc").contains("cut short"));
    fs::write(folder.path().join("config.json"), "{").unwrap();
    assert!(refusal(&folder, "fc").contains("cannot read config.json"));
    assert!(refusal(&tempfile::tempdir().unwrap(), "fc").contains("no .safetensors files"));
    let two_minds = gptq("gptq", 0, 0).text("quantize_config.json", json!({ "checkpoint_format": "gptq_v2" }));
    assert!(refusal(&two_minds.write(), "fc").contains("but \"gptq_v2\" in quantize_config.json"));
}

#[test]
fn no_tensor_of_a_layer_is_passed_over() {
    compressed_w8a8()
        .with("fc.pre_quant_scale", F32, &[2], &[2.0])
        .refuses("fc", "does not account for the tensor fc.pre_quant_scale");
    compressed_w8a8().without("fc.weight_scale").refuses("fc", "no tensor fc.weight_scale");
    compressed_w8a8().text("config.json", json!({})).refuses("fc", "holds I8");
    compressed_w8a8().set("quant_method", json!("bitsandbytes")).refuses("fc", "\"bitsandbytes\"");
    compressed_w8a8().refuses("fx", "the nearest is fc");
}

#[test]
fn plain_weights_of_another_type_are_not_rounded_to_the_activations() {
    let model = Model::default().with("fc.weight", F32, &[1, 2], &[4097.0, -4096.0]);
    assert_eq!(model.output("fc", &[1.0]), [1.0]);
}

#[test]
fn weights_that_have_k_first_are_not_transposed() {
    let values = [1.0, 2.0, 3.0, 4.0];
    let model = Model::default().with("c_proj.weight", F32, &[2, 2], &values).with(
        "experts.down_proj",
        F32,
        &[1, 2, 2],
        &values,
    );
    let of_type = |kind: &str| model.clone().text("config.json", json!({ "model_type": kind, "hidden_size": 2 }));
    assert_eq!(of_type("gpt2").visit("c_proj", dequantised), values);
    assert_eq!(of_type("starcoder2").visit("c_proj", dequantised), [1.0, 3.0, 2.0, 4.0]);
    assert_eq!(of_type("gpt_oss").visit("experts.down_proj", dequantised), values);
    of_type("other").refuses("experts.down_proj", "does not tell which side");
    let oblong = of_type("other").with("experts.down_proj", F32, &[1, 2, 3], &[1.0]);
    assert_eq!(oblong.visit("experts.down_proj", |layer| [layer.n(), layer.k()]), [2, 3]);
}

#[test]
fn numbered_experts_are_stacked_by_number_each_in_its_own_order() {
    let mut model = Model { tensors: BTreeMap::new(), ..act_order() };
    for expert in 0..11 {
        let groups = if expert == 2 { [1.0, 0.0] } else { [0.0, 1.0] };
        let one = act_order().with("fc.g_idx", I32, &[64], &groups).with("fc.bias", F16, &[8], &[expert.into()]);
        model.tensors.extend(one.tensors.into_iter().map(|(name, it)| (format!("experts.{expert}.{name}"), it)));
    }
    assert_eq!(Checkpoint::open(model.write()).unwrap().layer_names(), ["experts.*.fc"]);
    let expected = (0..11).flat_map(|expert| [f64::from(expert) + if expert == 2 { 128.0 } else { 32.0 }; 8]);
    assert_eq!(model.output("experts.*.fc", &[1.0, 0.0]), Vec::from_iter(expected));
    model.clone().without("experts.4.fc.bias").refuses("experts.*.fc", "experts 0 and 4 differ");
    model.without("experts.4.fc.qweight").refuses("experts.*.fc", "no expert 4");
}

#[test]
fn tensor_parallelism_splits_each_layer_along_its_own_axis() {
    let config = json!({ "num_key_value_heads": 2, "tie_word_embeddings": true });
    let mut model = Model::default().text("config.json", config).with("norm.weight", F16, &[8], &[1.0]);
    for (name, n) in [("q_proj", 16), ("k_proj", 4), ("o_proj", 8), ("gate", 4), ("embed_tokens", 9)] {
        model = model.with(&format!("{name}.weight"), F16, &[n, 8], &[1.0]);
    }
    let folder = model.write();
    let checkpoint = Checkpoint::open(&folder).unwrap();
    let names = checkpoint.layer_names();
    assert_eq!(names, ["gate", "k_proj", "lm_head", "o_proj", "q_proj"]);
    let shards = names.iter().map(|name| checkpoint.layer(name).unwrap().split(4).unwrap());
    assert_eq!(Vec::from_iter(shards), [[4, 8], [2, 8], [3, 8], [8, 2], [4, 8]]);
    let uneven = checkpoint.layer("q_proj").unwrap().split(3).unwrap_err();
    assert_eq!(uneven.to_string(), "layer q_proj: n = 16 does not divide among 3 devices");

    let blocks = fp8("up_proj.weight_scale").with("up_proj.weight", F8E4M3, &[128, 3], &[1.0]);
    blocks
        .visit("up_proj", |layer| assert!(layer.split(2).unwrap_err().to_string().contains("cuts its blocks of 128")));
    let padded = mxfp4(["down_proj_blocks", "down_proj_scales", "down_proj_bias"]);
    assert_eq!(padded.visit("down_proj", |layer| layer.split(2).unwrap()), [1, 32]);
}
