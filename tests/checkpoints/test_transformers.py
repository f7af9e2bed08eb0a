"""Plain floats, and the FP8 and MXFP4 that transformers reads."""

from types import SimpleNamespace

import pytest
import torch
from compressed_tensors.compressors import compress_module
from compressed_tensors.quantization import preset_name_to_scheme
from support import LAYER, activation, check, linear, original, product, save, weight
from test_compressed_tensors import calibrated
from transformers import FineGrainedFP8Config, Mxfp4Config
from transformers.integrations.finegrained_fp8 import Fp8Dequantize, Fp8Quantize
from transformers.integrations.mxfp4 import convert_moe_packed_tensors


def test_the_model_as_it_is_published(tmp_path):
    x = activation(torch.bfloat16)
    check(original(), x, product(x, weight()), tmp_path)


@pytest.mark.parametrize("scale_fmt", ["float", "ue8m0"])
def test_block_fp8(folder, tmp_path, scale_fmt):
    # The writer takes only whole blocks.
    config = FineGrainedFP8Config(weight_block_size=(64, 128), scale_fmt=scale_fmt)
    quantizer = SimpleNamespace(quantization_config=config)
    tensors = Fp8Quantize(quantizer).convert({f"{LAYER}.weight": weight()})
    save(folder, tensors, config.to_dict(), prefix="")
    leaves = {name.rpartition(".")[2]: tensor for name, tensor in tensors.items()}
    x = activation(torch.bfloat16)
    check(folder, x, product(x, Fp8Dequantize(quantizer).convert(leaves)["weight"]), tmp_path)


def test_mxfp4_experts(folder, tmp_path):
    # transformers' own writer needs a GPU, so compressed-tensors makes the codes. Each expert is half of the layer.
    model = calibrated(linear(torch.bfloat16), preset_name_to_scheme("MXFP4A16", ["Linear"]))
    layer = model.get_submodule(LAYER)
    compress_module(layer)
    blocks, scales = layer.weight_packed.data.view(2, 288, 48, 16), layer.weight_scale.data.view(2, 288, 48)
    bias, name = layer.bias.data.view(2, 288), "model.layers.0.mlp.experts.down_proj"
    save(folder, {"blocks": blocks, "scales": scales, "bias": bias}, Mxfp4Config().to_dict(), prefix=f"{name}_")
    weights, x = convert_moe_packed_tensors(blocks, scales), activation(torch.bfloat16)
    expected = torch.cat(
        [product(rows, weights[expert].T, bias[expert]) for expert, rows in enumerate(x.split([2, 3]))]
    )
    check(folder, x, expected, tmp_path, "--groups", "2,3", layer=name)
