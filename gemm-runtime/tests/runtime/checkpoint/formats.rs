//! What each format's bits mean.

use super::*;

fn column(weights: &[f64], n: usize, index: usize) -> Vec<f64> {
    weights.iter().copied().skip(index).step_by(n).collect()
}

#[test]
fn gptq_has_the_low_nibble_first_and_subtracts_without_wrapping() {
    assert_eq!(column(&gptq("gptq_v2", 0x7654_3210, 0).weights(), 8, 3)[..8], [0.0, 1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0]);
    let weights = gptq("gptq_v2", 0x03, 0xFB).weights();
    assert_eq!([weights[0], weights[8 + 1]], [-8.0, -15.0]);
}

#[test]
fn only_the_first_gptq_format_stores_zero_points_less_one() {
    assert_eq!(gptq("gptq", 0x9999_9999, 0x7777_7777).weights(), [1.0; 512]);
    assert_eq!(gptq("gptq_v2", 0x9999_9999, 0x7777_7777).weights(), [2.0; 512]);
    assert_eq!(gptq("gptq", 0x9999_9999, 0x7777_7777).set("sym", json!(true)).weights(), [1.0; 512]);
    gptq("gptq", 0x9999_9999, 0x8888_8888).set("sym", json!(true)).refuses("fc", "inconsistent");
    gptq("marlin", 0, 0).refuses("fc", "\"marlin\"");
    gptq("gptq", 0, 0).set("bits", json!(3)).refuses("fc", "3 bits");
}

#[test]
fn a_gptq_zero_point_of_0_borrows_from_the_next() {
    let model = gptq("gptq", 0x9999_9999, 0x7777_776F);
    assert_eq!(model.weights()[..3], [9.0, 1.0, 1.0]);
    model.visit("fc", |layer| assert!(layer.warnings().next().unwrap().contains("stores a 15")));
}

#[test]
fn gptq_settings_may_be_in_a_file_of_their_own_or_differ_by_layer() {
    let mut model = gptq("gptq_v2", 0x9999_9999, 0x7777_7777);
    let settings = model.texts.remove("config.json").unwrap()["quantization_config"].take();
    assert_eq!(model.text("quantize_config.json", settings).weights(), [2.0; 512]);

    let two_bits =
        gptq("gptq", 0xE4E4_E4E4, 0x5555_5555).set("dynamic", json!({ "+:f.": { "bits": 2, "group_size": 64 } }));
    assert_eq!(column(&two_bits.weights(), 8, 0)[..4], [-2.0, -1.0, 0.0, 1.0]);
    two_bits.set("dynamic", json!({ "-:fc": {} })).refuses("fc", "excludes it");
}

#[test]
fn act_order_permutes_the_weights_and_the_activation_alike() {
    assert_eq!(act_order().output("fc", &[1.0]), [160.0; 8]);
    assert_eq!(act_order().output("fc", &[1.0, 0.0]), [32.0; 8]);
    // Inputs 1, 9, 17 and so on weigh 2, and are in the group whose scale is 4.
    let uneven = act_order().words("fc.qweight", &[8, 8], &[0x8888_88A8]);
    assert_eq!(uneven.output("fc", &[0.0, 3.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0]), [192.0; 8]);
}

#[test]
fn half_of_an_act_order_layer_is_refused() {
    let half = act_order().words("fc.qweight", &[4, 8], &[0x9999_9999]).with("fc.g_idx", I32, &[32], &[0.0, 1.0]);
    half.refuses("fc", "fc.g_idx does not divide the 32 inputs into groups of 32");
    act_order().without("fc.g_idx").refuses("fc", "no g_idx");
    let mut model = act_order();
    model.tensors = model.tensors.into_iter().map(|(name, it)| (name.replace("fc", "down_proj"), it)).collect();
    model.visit("down_proj", |layer| assert!(layer.split(2).unwrap_err().to_string().contains("act-order")));
}

#[test]
fn awq_interleaves_weights_and_zero_points() {
    assert_eq!(awq(0x7654_3210, 0).weights()[..8], [0.0, 4.0, 1.0, 5.0, 2.0, 6.0, 3.0, 7.0]);
    assert_eq!(awq(0x7654_3210, 0x7654_3210).weights(), [0.0; 512]);
    awq(0, 0).set("version", json!("gemv")).refuses("fc", "\"gemv\"");
    awq(0, 0)
        .set("group_size", json!(64))
        .refuses("fc", "fc.scales has the shape [2, 8], but the layer's description implies [1, 8]");
    awq(0, 0).set("modules_to_not_convert", json!(["fc"])).refuses("fc", "lists it");
}

#[test]
fn the_last_group_may_be_short() {
    let model = awq(0x1111_1111, 0)
        .words("fc.qweight", &[80, 2], &[0x1111_1111])
        .words("fc.qzeros", &[3, 2], &[0])
        .with("fc.scales", F16, &[3, 16], &[[1.0; 16], [2.0; 16], [4.0; 16]].concat());
    assert_eq!(model.output("fc", &[1.0]), [160.0; 16]);
}

#[test]
fn an_fp8_scale_multiplies_under_either_name() {
    assert_eq!(fp8("fc.weight_scale_inv").weights(), [0.5; 6]);
    assert_eq!(fp8("fc.weight_scale").weights(), [0.5; 6]);
    let e5m2 = fp8("fc.weight_scale").raw("fc.weight", Dtype::F8_E5M2, &[2, 3], &[0x44]);
    e5m2.refuses("fc", "holds F8_E5M2");
    assert_eq!(e5m2.set("fmt", json!("e5m2")).weights(), [1.0; 6]);
    let exponents = fp8("fc.weight_scale_inv").raw("fc.weight_scale_inv", Dtype::U8, &[1, 1], &[125]);
    exponents.refuses("fc", "holds U8");
    assert_eq!(exponents.set("scale_fmt", json!("ue8m0")).weights(), [0.5; 6]);
    assert_eq!(fp8("fc.weight_scale").with("fc.weight_scale", E8M0, &[1, 1], &[4.0]).weights(), [8.0; 6]);
}

#[test]
fn fp8_edge_blocks_are_partial_and_their_size_is_never_guessed() {
    let model = fp8("fc.weight_scale_inv").with("fc.weight", F8E4M3, &[130, 200], &[1.0]).with(
        "fc.weight_scale_inv",
        F32,
        &[2, 2],
        &[1.0, 2.0, 4.0, 8.0],
    );
    assert_eq!(model.output("fc", &[1.0]), [&[272.0; 128][..], &[1088.0; 2]].concat());
    model.set("weight_block_size", Value::Null).refuses("fc", "has the shape [2, 2]");
}

#[test]
fn mxfp4_experts_are_one_grouped_kernel_under_either_naming() {
    let magnitudes = [0.0, 0.5, 1.0, 1.5, 2.0, 3.0, 4.0, 6.0];
    let model = mxfp4(["fc_blocks", "fc_scales", "fc_bias"]);
    assert_eq!(model.weights()[..16], [magnitudes, magnitudes.map(|value| -value)].concat());
    let first_eight = [[1.0; 8], [0.0; 8]].concat();
    assert_eq!(model.output("fc", &first_eight), [46.0, 38.0]);
    let original = mxfp4(["mlp1_weight.blocks", "mlp1_weight.scales", "mlp1_bias"]).text("config.json", json!({}));
    assert_eq!(original.output("mlp1_weight", &first_eight), [46.0, 38.0]);
}

#[test]
fn packed_weights_run_along_k_and_their_zero_points_along_n() {
    let weights = packed().weights();
    let codes = [-8.0, -1.0, 0.0, 1.0, 2.0, 3.0, 4.0, 7.0];
    assert_eq!(column(&weights, 9, 0), [&codes[..], &codes, &[-16.0, -2.0, 0.0, 2.0]].concat());
    assert_eq!(column(&weights, 9, 1)[..2], [-9.0, -2.0]);
    assert_eq!([weights[8], weights[19 * 9 + 8]], [-10.0, 4.0]);
    packed().with("fc.weight_shape", I64, &[2], &[9.0, 25.0]).refuses("fc", "implies [9, 4]");

    let scattered = packed().with("fc.weight_g_idx", I32, &[20], &[1.0, 0.0, 0.0, 0.0, 0.0]);
    scattered.visit("fc", |layer| assert_eq!(layer.column_order(0).unwrap()[15..], [19, 0, 5, 10, 15]));
}

#[test]
fn a_static_zero_point_of_the_activation_is_taken_out_again() {
    let model = compressed("int-quantized", json!({ "strategy": "channel" }), json!({ "symmetric": false }))
        .with("fc.weight", I8, &[1, 2], &[3.0, -2.0])
        .with("fc.weight_scale", F32, &[1, 1], &[0.25])
        .with("fc.input_scale", F32, &[1], &[0.5])
        .with("fc.input_zero_point", I8, &[1], &[3.0])
        .with("fc.bias", F16, &[1], &[1.0]);
    assert_eq!(model.output("fc", &[1.1, -2.0]), [2.75]);
    model.with("fc.input_scale", F32, &[1], &[0.0]).refuses("fc", "calibrated");
}

#[test]
fn compressed_schemes_that_no_kernel_serves_are_named() {
    let with_inputs =
        |inputs| Model { tensors: compressed_w8a8().tensors, ..compressed("int-quantized", json!({}), inputs) };
    with_inputs(json!({ "strategy": "token", "dynamic": true, "symmetric": false })).refuses("fc", "zero points");
    with_inputs(json!({ "strategy": "token", "dynamic": true, "num_bits": 4 })).refuses("fc", "no kernel serves it");
    compressed_w8a8().set("format", json!("nvfp4-pack-quantized")).refuses("fc", "nvfp4");
    compressed_w8a8().with("fc.weight_zero_point", I8, &[1, 1], &[2.0]).refuses("fc", "symmetric");
    let rotation = json!({ "config_groups": { "u": { "apply": [{ "targets": ["Linear"], "location": "input" }] } } });
    compressed_w8a8().set("transform_config", rotation).refuses("fc", "rotates");
}

#[test]
fn modelslim_adds_a_static_layers_bias_once() {
    assert_eq!(modelslim_static().output("fc", &[1.0, -2.0]), [2.75]);
    assert_eq!(modelslim_static().with("fc.deq_scale", F32, &[1], &[0.125]).output("fc", &[1.0, -2.0]), [2.75]);
}

#[test]
fn modelslim_subtracts_offsets() {
    let model = modelslim("W8A16")
        .with("fc.weight", I8, &[1, 2], &[3.0, -2.0])
        .with("fc.weight_scale", F32, &[1, 1], &[0.5])
        .with("fc.weight_offset", F32, &[1, 1], &[1.0]);
    assert_eq!(model.weights(), [1.0, -1.5]);
    let grouped = model
        .with("fc.weight", I8, &[1, 32], &[3.0])
        .with("fc.weight_scale", F32, &[1, 2], &[0.5, 2.0])
        .with("fc.weight_offset", F32, &[1, 2], &[1.0, -1.0]);
    grouped.refuses("fc", "has the shape [1, 2]");
    let grouped = grouped.text("quant_model_description.json", json!({ "fc.weight": "W8A16", "group_size": 16 }));
    assert_eq!(grouped.weights(), [[1.0; 16], [8.0; 16]].concat());
}

#[test]
fn modelslim_packs_w4a8_along_n_and_its_scale_bias_is_no_bias() {
    assert_eq!(modelslim_w4a8().weights(), [0.5, -2.0, -1.0, 1.75]);
    assert_eq!(modelslim_w4a8().output("fc", &[127.0, 2.0]), [61.5, -250.5]);

    let older = modelslim_w4a8().text("quant_model_description.json", json!({ "fc.weight": "W4A8_DYNAMIC" }));
    older.refuses("fc", "has the shape [2, 1]");
    let older = older.with("fc.weight", I8, &[2, 32], &[-8.0]).with(
        "fc.weight_scale_second",
        F32,
        &[2, 2],
        &[1.0, 2.0, 3.0, 4.0],
    );
    assert_eq!(older.weights(), [[-4.0, -6.0].repeat(16), [-8.0, -8.0].repeat(16)].concat());
    older.with("fc.weight", I8, &[2, 32], &[8.0]).refuses("fc", "holds 8, which is not an integer of 4 bits");
}

#[test]
fn modelslim_types_that_need_more_than_a_product_are_named() {
    let described = |description| modelslim_w4a8().text("quant_model_description.json", description);
    described(json!({ "fc.weight": "W4A4_FLATQUANT_DYNAMIC" })).refuses("fc", "transforms the activation");
    described(json!({ "fc.weight": "W4A4_MXFP4_DUALSCALE" })).refuses("fc", "DUALSCALE is not supported");
    described(json!({ "fc.weight": "FLOAT" })).refuses("fc", "holds I8");
    described(json!({})).refuses("fc", "does not list");
    let quarot = json!({ "quarot": { "heads_rotation": { "layers": ["fc"] } } });
    described(json!({ "fc.weight": "W4A8_DYNAMIC", "metadata": quarot })).refuses("fc", "rotates");
}
