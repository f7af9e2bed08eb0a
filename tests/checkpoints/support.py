"""One layer of SmolLM2, and the comparison of `run --layer` and `ag.nn` with a library's own result."""

import functools
import json
import os
import subprocess
import warnings
from pathlib import Path

import ascend_gemm as ag
import torch
from huggingface_hub import snapshot_download
from safetensors import safe_open
from safetensors.torch import load_file, save_file

LAYER = "model.layers.0.mlp.down_proj"
ROWS, N, K = 5, 576, 1536
ON_950 = ("--soc", "950PR_9589")


@functools.cache
def original():
    return Path(
        snapshot_download("HuggingFaceTB/SmolLM2-135M-Instruct", allow_patterns=["config.json", "*.safetensors"])
    )


def weight(name=LAYER):
    with safe_open(original() / "model.safetensors", "pt") as file:
        return file.get_tensor(f"{name}.weight")


def linear(dtype):
    """The model has no biases, so one is made up."""
    layer = torch.nn.Linear(K, N, dtype=dtype).requires_grad_(False)
    layer.weight.copy_(weight())
    layer.bias.copy_(torch.linspace(-2, 2, N))
    return layer


def holding(layer):
    """A model that has just this layer, under its usual name."""
    for name in reversed(LAYER.split(".")):
        layer = torch.nn.ModuleDict({name: layer})
    return layer


def save(folder, tensors, quantization_config, prefix=f"{LAYER}."):
    config = json.loads((original() / "config.json").read_text())
    (folder / "config.json").write_text(json.dumps(config | {"quantization_config": quantization_config}))
    save_file({prefix + name: tensor.contiguous() for name, tensor in tensors.items()}, folder / "model.safetensors")


def activation(dtype, k=K):
    return torch.randn(ROWS, k, generator=torch.Generator().manual_seed(0)).to(dtype)


def without_ties():
    """An f16 activation that no power of two puts halfway between two narrow floats, where libraries round differently.

    Its values are those of bf16, through which the chip converts to 4 bits.
    """
    return (activation(torch.bfloat16).view(torch.int16) | 1).view(torch.bfloat16).half()


def near_levels(dtype, bits):
    """An activation, and what quantising each row makes of it. No value is near a tie."""
    largest, generator = 2 ** (bits - 1) - 1, torch.Generator().manual_seed(0)
    levels = torch.randint(-min(largest - 1, 31), min(largest, 32), (ROWS, K), generator=generator).double()
    offsets = torch.randint(-1, 2, (ROWS, K), generator=generator) / 4
    levels[:, 0], offsets[:, 0] = largest, 0
    steps = 2.0 ** -torch.arange(1, ROWS + 1)[:, None]
    return ((levels + offsets) * steps).to(dtype), levels * steps


def product(x, weights, bias=None):
    return torch.nn.functional.linear(x.double(), weights.double(), None if bias is None else bias.double())


def check(folder, x, expected, work, *flags, layer=LAYER):
    """Each side may round the weights to x's type, and ours rounds the result: under one epsilon in all, by norm."""
    save_file({"a": x}, work / "x.safetensors")
    command = [os.environ["ASCEND_GEMM"], "run", "--layer", f"{folder}:{layer}", *flags]
    subprocess.run([*command, "--in", "a=x.safetensors", "--out", "c=y.safetensors"], cwd=work, check=True)
    results = [load_file(work / "y.safetensors")["c"]]
    if layer == LAYER:
        results.append(through_nn(folder, x, dict(zip(flags[::2], flags[1::2])).get("--soc")))
    for y in results:
        assert (y.dtype, y.shape) == (x.dtype, expected.shape)
        assert relative_error(y, expected) < torch.finfo(x.dtype).eps


def relative_error(y, expected):
    error = ((y.double() - expected).norm(dim=1) / expected.norm(dim=1)).max().item()
    print(f"relative error {error:.1e}")
    return error


def through_nn(folder, x, soc):
    """The converted layer's result. Its dequantised weight must also be the one that its kernel multiplies by."""
    model = holding(torch.nn.Linear(K, N, bias=False, device="meta", dtype=x.dtype))
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "the model has no place for")
        layer = ag.nn.convert(model, checkpoint=folder, soc=soc).get_submodule(LAYER)
    y = layer(x)
    plain = product(x, layer.dequantised_weight(), layer.bias)
    # Quantising the activation to 4 bits costs a fifth of the result's norm. A wrong code or scale costs all of it.
    assert relative_error(y, plain) < (0.3 if "quantise" in layer.kernel.to_toml() else torch.finfo(x.dtype).eps)
    return y
