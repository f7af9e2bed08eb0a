"""Folders that msModelSlim writes, against its own dequantisation."""

import shutil
from unittest.mock import Mock

import pytest
import torch
from msmodelslim.core.quant_service.modelslim_v1.save.ascendv1 import (
    AscendV1Config,
    AscendV1Saver,
)
from msmodelslim.core.quantizer.linear import LinearQConfig, LinearQuantizer
from msmodelslim.ir import int4_per_token_sym
from msmodelslim.ir.api import dequantize
from msmodelslim.ir.qal import QParam
from msmodelslim.model import IModel
from support import (
    ON_950,
    K,
    activation,
    check,
    holding,
    linear,
    near_levels,
    original,
    product,
    without_ties,
)


def quantiser(dtype, scope, symmetric=True):
    # Only its GPTQ takes groups.
    method, ext = ("gptq", {"group_size": 128}) if scope == "per_group" else ("minmax", {})
    return {"dtype": dtype, "scope": scope, "symmetric": symmetric, "method": method, "ext": ext}


TOKENS = quantiser("int8", "per_token")
SCHEMES = {
    "W8A8": {"act": quantiser("int8", "per_tensor", symmetric=False), "weight": quantiser("int8", "per_channel")},
    "W8A8_MIX": {"act": quantiser("int8", "pd_mix", symmetric=False), "weight": quantiser("int8", "per_channel")},
    "W8A8_DYNAMIC": {"act": TOKENS, "weight": quantiser("int8", "per_channel")},
    "W8A16": {"weight": quantiser("int8", "per_channel")},
    "W8A16-groups": {"weight": quantiser("int8", "per_group", symmetric=False)},
    "W4A8_DYNAMIC": {"act": TOKENS, "weight": quantiser("int4", "per_channel")},
    "W4A4_DYNAMIC": {"act": TOKENS, "weight": quantiser("int4", "per_channel")},
    "W4A4_DYNAMIC-groups": {"act": TOKENS, "weight": quantiser("int4", "per_group", symmetric=False)},
}


@pytest.mark.parametrize("name", SCHEMES)
def test_a_type(folder, tmp_path, name):
    kind = name.partition("-")[0]
    layer, quantizer = linear(torch.float32), LinearQuantizer(LinearQConfig(**SCHEMES[name]))
    quantizer.setup(layer)
    quantizer(torch.randn(1, 64, K, generator=torch.Generator().manual_seed(1)) + 1)
    if kind == "W4A4_DYNAMIC":
        # Activations of 4 bits have no observer, and need none.
        quantizer.input_quantizer.get_q_param = lambda: QParam(scheme=int4_per_token_sym)

    if kind in ("W8A8", "W8A16"):
        x, deployed = activation(torch.float16), quantizer.deploy()
        expected = deployed(x.float()).double()
    else:
        # The library's deployed layers use the wrong axis, for W4A8's activation and for W4A4's groups.
        x, multiplied = near_levels(torch.float16, 4 if "A4" in kind else 8)
        codes, scales = quantizer.weight_quantizer.get_q_storage(), quantizer.weight_quantizer.get_q_param()
        expected = product(multiplied, dequantize(codes.T, scales).T.value, layer.bias)
        deployed = quantizer.deploy()

    write(deployed, kind, folder, tmp_path)
    check(folder, x, expected, tmp_path)


FLOATS = {
    "WFP8AFP8_DYNAMIC": (quantiser("fp8_e4m3", "per_token"), quantiser("fp8_e4m3", "per_channel")),
    "W8A8_MXFP8": (quantiser("mxfp8", "per_block"), quantiser("mxfp8", "per_block")),
    "W4A8_MXFP": (quantiser("mxfp8", "per_block"), quantiser("mxfp4", "per_block")),
    "W4A4_MXFP4": (quantiser("mxfp4", "per_block"), quantiser("mxfp4", "per_block")),
}


@pytest.mark.parametrize("kind", FLOATS)
def test_a_float_type_on_the_950(folder, tmp_path, kind):
    (act, weight), x = FLOATS[kind], without_ties()
    if kind == "W4A4_MXFP4":
        # The library doubles the OCP's scale where a block's peak would be 7 or more, so these peaks are 4.5.
        x[:, ::32] = 4.5
    quantizer = LinearQuantizer(LinearQConfig(act=act, weight=weight))
    quantizer.setup(linear(torch.float32))
    quantizer(x.float())
    deployed = quantizer.deploy()
    expected = deployed(x.float()).double()
    if kind == "WFP8AFP8_DYNAMIC":
        # This deployed layer takes its activation's peaks along the wrong axis too.
        step = x.float().abs().amax(1, keepdim=True) / 448
        multiplied = (x / step).to(torch.float8_e4m3fn).float() * step
        codes = deployed.weight.to(torch.float8_e4m3fn).float()
        expected = product(multiplied, codes * deployed.weight_scale[:, None], deployed.bias)
    write(deployed, kind, folder, tmp_path)
    check(folder, x, expected, tmp_path, *ON_950)


def write(deployed, kind, folder, tmp_path):
    # The writer copies every other file of the model's folder.
    (source := tmp_path / "source").mkdir(mode=0o700)
    shutil.copyfile(original() / "config.json", source / "config.json")
    saver = AscendV1Saver(
        holding(deployed), AscendV1Config(save_directory=str(folder)), Mock(IModel, model_path=source)
    )
    saver.pre_run()
    saver.post_run()
    assert f'"{kind}"' in (folder / "quant_model_description.json").read_text()
