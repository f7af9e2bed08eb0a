//! Activations of 8-bit and 4-bit floats, on a chip whose cube has them.

use super::*;

/// A row of `k` that is zero but for these.
fn row(k: usize, values: &[(usize, f64)]) -> Vec<f64> {
    (0..k).map(|place| values.iter().find(|(at, _)| *at == place).map_or(0.0, |(_, value)| *value)).collect()
}

/// What the cube gets for `a`, the block of one scale, and the warnings.
fn scheme(model: &Model) -> (ElementType, Option<u32>, String) {
    model.visit("fc", |layer| {
        let spec = layer.spec(F16).unwrap();
        (spec.operand_element(), spec.settings().quantise_block, layer.warnings().collect())
    })
}

fn deepseek() -> Model {
    fp8("fc.weight_scale_inv").with("fc.weight", F8E4M3, &[1, 256], &[1.0]).with(
        "fc.weight_scale_inv",
        F32,
        &[1, 2],
        &[1.0, 2.0],
    )
}

#[test]
fn block_fp8_gives_each_block_of_a_row_its_own_scale() {
    // Beside 448, 17.5 becomes 18. As a block's peak, it stays.
    let x = row(256, &[(0, 448.0), (1, 17.5), (128, 17.5)]);
    assert_eq!(deepseek().on_950().output("fc", &x), [448.0 + 18.0 + 35.0]);
    assert_eq!(scheme(&deepseek()), (F16, None, String::new()));
    assert_eq!(scheme(&fp8("fc.weight_scale").on_950()), (F8E4M3, None, String::new()));
    let powers = deepseek().with("fc.weight_scale_inv", E8M0, &[1, 2], &[4.0]);
    assert_eq!(scheme(&powers.on_950()), (F8E4M3, Some(128), String::new()));
}

#[test]
fn a_static_fp8_activation_saturates() {
    let model =
        fp8("fc.weight_scale").set("activation_scheme", json!("static")).with("fc.input_scale", F32, &[1], &[2.0]);
    assert_eq!(model.on_950().output("fc", &[35.0, 1000.0, 0.0]), [18.0 + 448.0; 2]);
}

#[test]
fn modelslims_mx_types_quantise_the_activation_as_they_say() {
    let scaled = |model: Model| model.raw("fc.weight_scale", Dtype::U8, &[1, 2], &[127, 128]).on_950();
    let bytes = scaled(modelslim("W8A8_MXFP8").with("fc.weight", F8E4M3, &[1, 64], &[1.0]));
    // A power of two leaves 500 past the largest code.
    assert_eq!(bytes.output("fc", &row(64, &[(0, 256.0), (1, 17.5), (32, 500.0)])), [256.0 + 18.0 + 2.0 * 448.0]);
    // The weights are 1 and 2 in turn.
    let nibbles = |kind| scaled(modelslim(kind).raw("fc.weight", Dtype::U8, &[1, 32], &[0x42]));
    let x = row(64, &[(32, 4.0), (33, 1.2)]);
    assert_eq!(nibbles("W4A8_MXFP").output("fc", &x), [2.0 * (4.0 + 2.0 * 1.25)]);
    assert_eq!(nibbles("W4A4_MXFP4").output("fc", &x), [2.0 * (4.0 + 2.0 * 1.0)]);
}

#[test]
fn compressed_tensors_says_which_blocks_and_one_with_no_kernel_leaves_a_alone() {
    let with_inputs = |mut inputs: Value| {
        inputs["type"] = json!("float");
        compressed("float-quantized", json!({ "type": "float", "strategy": "channel" }), inputs)
            .with("fc.weight", F8E4M3, &[2, 512], &[1.0])
            .with("fc.weight_scale", F32, &[2, 1], &[1.0])
            .with("fc.input_scale", F32, &[1], &[0.0])
            .on_950()
    };
    for (inputs, block) in [
        (json!({ "dynamic": true, "strategy": "token" }), None),
        (json!({ "dynamic": true, "group_size": 128 }), Some(128)),
        (json!({ "dynamic": true, "group_size": 32, "scale_dtype": "torch.uint8" }), Some(32)),
    ] {
        assert_eq!(scheme(&with_inputs(inputs)), (F8E4M3, block, String::new()));
    }
    for (inputs, cause) in [
        (json!({ "dynamic": true, "group_size": 32 }), "only MX's scales"),
        (json!({ "dynamic": true, "group_size": 256 }), "quantise_block is 256"),
        (json!({ "dynamic": true, "num_bits": 6 }), "8 or 4 bits"),
        (json!({ "strategy": "tensor" }), "calibrated"),
    ] {
        let (element, _, warning) = scheme(&with_inputs(inputs));
        assert!(element == F16 && warning.contains("left as it is") && warning.contains(cause), "{warning}");
    }
}
