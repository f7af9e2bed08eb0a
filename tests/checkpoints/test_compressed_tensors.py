"""Folders that compressed-tensors writes, against its own decompression."""

import shutil

import pytest
import torch
from compressed_tensors import ModelCompressor
from compressed_tensors.quantization import (
    QuantizationArgs,
    QuantizationConfig,
    QuantizationScheme,
    apply_quantization_config,
    fake_quantize,
    preset_name_to_scheme,
)
from compressed_tensors.quantization.utils import (
    calculate_qparams,
    compute_dynamic_scales_and_zp,
)
from safetensors.torch import save_file
from support import (
    LAYER,
    ON_950,
    activation,
    check,
    holding,
    linear,
    near_levels,
    original,
    product,
    without_ties,
)


def preset(name):
    return preset_name_to_scheme(name, ["Linear"])


def scheme(inputs=None, **weights):
    inputs = inputs and QuantizationArgs(**inputs)
    return QuantizationScheme(
        targets=["re:.*down_proj$"], weights=QuantizationArgs(**weights), input_activations=inputs
    )


SCHEMES = {
    "w8a8": preset("W8A8"),
    "w8a8-static": scheme({"strategy": "tensor", "symmetric": False}, strategy="channel"),
    "w4a8": preset("W4A8"),
    "w4a16": preset("W4A16"),
    "w4a16-asymmetric": preset("W4A16_ASYM"),
    "w8a16-asymmetric": scheme(strategy="channel", symmetric=False),
    "fp8-tensor": preset("FP8"),
    "fp8-channel": preset("FP8_DYNAMIC"),
    "fp8-block": preset("FP8_BLOCK"),
    "mxfp8": preset("MXFP8A16"),
    "mxfp4": preset("MXFP4A16"),
}


def observe(module, name, values, args):
    """Sets scales and zero points from each block's extremes. Observers are llm-compressor's part, not the format's."""
    n, k = values.shape
    sides = {"tensor": (n, k), "channel": (1, k), "group": (1, args.group_size), "block": args.block_structure}
    pool = torch.nn.MaxPool2d(sides[args.strategy], ceil_mode=True)
    scale, zero = calculate_qparams(-pool(-values[None])[0], pool(values[None])[0], args)
    for suffix, value in [("scale", scale), ("zero_point", zero)]:
        if (parameter := getattr(module, f"{name}_{suffix}", None)) is not None:
            parameter.data.copy_(value.reshape(parameter.shape))


def calibrated(layer, scheme):
    model = holding(layer)
    apply_quantization_config(model, QuantizationConfig(config_groups={"group_0": scheme}))
    observe(layer, "weight", layer.weight.data, scheme.weights)
    if scheme.input_activations and not scheme.input_activations.dynamic:
        observe(layer, "input", activation(layer.weight.dtype) + 1, scheme.input_activations)
    return model


@pytest.mark.parametrize("name", SCHEMES)
def test_a_scheme(folder, tmp_path, name):
    layer, inputs = linear(torch.bfloat16), SCHEMES[name].input_activations
    model = calibrated(layer, SCHEMES[name])
    x = multiplied = activation(torch.bfloat16)
    if inputs and inputs.type == "int" and inputs.dynamic:
        x, multiplied = near_levels(torch.bfloat16, inputs.num_bits)
    elif inputs and inputs.type == "int":
        multiplied = fake_quantize(x.float(), layer.input_scale.float(), layer.input_zero_point, inputs)

    layer = written(model, folder)
    check(folder, x, product(multiplied, layer.weight, layer.bias), tmp_path)


@pytest.mark.parametrize("name", ["fp8-tensor", "fp8-block"])
def test_fp8_activations_on_the_950(folder, tmp_path, name):
    layer, inputs, x = linear(torch.float32), SCHEMES[name].input_activations, without_ties()
    model = calibrated(layer, SCHEMES[name])
    if inputs.dynamic:
        scale, zero = compute_dynamic_scales_and_zp(x.float(), inputs, layer)
    else:
        scale, zero = layer.input_scale, None
    multiplied = fake_quantize(x.float(), scale, zero, inputs)
    layer = written(model, folder)
    check(folder, x, product(multiplied, layer.weight, layer.bias), tmp_path, *ON_950)


def written(model, folder):
    """Saves the model, and gives its layer as the library reads it back."""
    compressor = ModelCompressor.from_pretrained_model(model)
    compressor.compress_model(model)
    save_file({key: value.contiguous() for key, value in model.state_dict().items()}, folder / "model.safetensors")
    shutil.copyfile(original() / "config.json", folder / "config.json")
    compressor.update_config(folder)

    compressor.decompress_model(model)
    return model.get_submodule(LAYER)
