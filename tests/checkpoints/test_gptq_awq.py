"""Folders that GPTQModel and AutoAWQ write, against their own dequantisation."""

from types import SimpleNamespace

import pytest
import torch
from awq.models._config import AwqConfig
from awq.modules.linear import WQLinear_GEMM
from awq.quantize.quantizer import AwqQuantizer
from awq.utils.packing_utils import dequantize_gemm
from gptqmodel import QuantizeConfig
from gptqmodel.nn_modules.qlinear.torch import TorchLinear
from gptqmodel.quantization import GPTQ
from gptqmodel.utils.model import convert_gptq_v2_to_v1_format_module
from support import K, N, activation, check, linear, product, save


@pytest.mark.parametrize(
    ("version", "bits", "sym", "desc_act"),
    [("gptq", 4, True, False), ("gptq", 4, False, True), ("gptq_v2", 4, False, True), ("gptq", 8, False, False)],
)
def test_gptq(folder, tmp_path, version, bits, sym, desc_act):
    settings = {"bits": bits, "group_size": 128, "sym": sym, "desc_act": desc_act}
    layer, config = linear(torch.float16), QuantizeConfig(**settings, format=version, act_group_aware=False)
    gptq = GPTQ(layer, config)
    gptq.quantizer.configure(perchannel=True)
    gptq.add_batch(torch.randn(1, 2048, K, generator=torch.Generator().manual_seed(1)).half(), None)
    layer.weight.data, scales, zeros, g_idx, *_ = gptq.quantize()
    assert desc_act == bool((g_idx.diff() < 0).any())

    packed = TorchLinear(**settings, in_features=K, out_features=N, bias=True)
    packed.pack_original(layer, scales, zeros, g_idx)
    x = activation(torch.float16)
    expected = product(x, packed.dequantize_weight().T, layer.bias)
    if version == "gptq":
        convert_gptq_v2_to_v1_format_module(packed, config)
    save(folder, packed.state_dict(), config.to_dict())
    check(folder, x, expected, tmp_path)


def test_awq(folder, tmp_path):
    layer, settings = linear(torch.float16), SimpleNamespace(w_bit=4, group_size=128, zero_point=True)
    layer.weight.data, scales, zeros = AwqQuantizer.pseudo_quantize_tensor(settings, layer.weight.data)
    packed = WQLinear_GEMM.from_linear(layer, 4, 128, scales=scales.T.contiguous(), zeros=zeros.T.contiguous())
    save(folder, packed.state_dict(), AwqConfig().to_transformers_dict())
    weights, x = dequantize_gemm(packed.qweight, packed.qzeros, packed.scales, 4, 128), activation(torch.float16)
    check(folder, x, product(x, weights.T, layer.bias), tmp_path)
