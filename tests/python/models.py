"""Tiny models for the tests of `ag.nn`. Most are f32 with biases, so that few kernels are compiled."""

import contextlib
import copy
import json

import ascend_gemm as ag
import torch
import transformers
from operands import whole
from safetensors.torch import save_file

# f32's epsilon, times the square roots of SmolLM2's largest k and of its number of layers, is 7e-5.
TOLERANCE = 1e-4
TOKENS = torch.tensor([[3, 1, 4, 1, 5], [9, 2, 6, 5, 3]])
SIZES = {"vocab_size": 40, "hidden_size": 32, "intermediate_size": 48, "num_hidden_layers": 1, "head_dim": 16}
SIZES |= {"num_attention_heads": 2, "num_key_value_heads": 1, "bos_token_id": 0, "eos_token_id": 0}
EXPERTS = {"num_local_experts": 3, "num_experts_per_tok": 2}


def whole_linear(k, n, dtype=torch.float32, kind=torch.nn.Linear):
    """Its products with `whole` inputs are exact."""
    layer = kind(k, n)
    layer.weight.data, layer.bias.data = whole(n, k, dtype=dtype), whole(n, dtype=dtype)
    return layer


def mlp(dtype=torch.float32):
    return torch.nn.Sequential(whole_linear(40, 21, dtype), torch.nn.Hardtanh(-3, 3), whole_linear(21, 7, dtype))


def language_model(kind, **settings):
    """Every parameter is random, so that one which is lost shows."""
    config = transformers.AutoConfig.for_model(kind, **SIZES | settings)
    model = transformers.AutoModelForCausalLM.from_config(config).eval()
    for parameter in model.parameters():
        parameter.data += torch.randn_like(parameter) / 8
    return model


def skeleton(config):
    with torch.device("meta"):
        return transformers.AutoModelForCausalLM.from_config(copy.deepcopy(config)).eval()


def logits(model, tokens=TOKENS):
    with torch.no_grad():
        return model(tokens).logits


def error(found, expected):
    """The largest of any row, relative and by norm."""
    assert found.shape == expected.shape
    return ((found.cpu().double() - expected.double()).norm(dim=-1) / expected.double().norm(dim=-1)).max().item()


def converted(model):
    return {name: module for name, module in model.named_modules() if isinstance(module, ag.nn.Linear)}


def write(folder, tensors, **config):
    save_file({name: tensor.contiguous().clone() for name, tensor in tensors.items()}, folder / "model.safetensors")
    (folder / "config.json").write_text(json.dumps(config))
    return folder


def dequantised(original, model):
    """A copy of the float model with the weights that its converted twin means."""
    reference = copy.deepcopy(original)
    for name, layer in converted(model).items():
        reference.get_submodule(name).weight.data = layer.dequantised_weight(reference.dtype)
    return reference


def in_steps(x):
    step = x.float().abs().amax(-1, keepdim=True).clamp(min=1e-30) * (1 / 127)
    return x.float() / step, step


@contextlib.contextmanager
def rounding_inputs(reference, model, settles_ties):
    """The reference rounds the input of each quantised layer to 127 steps of its row's peak, as W8A8 does.

    A last-bit difference can put a value across a tie, and later layers blow that up. With `settles_ties`, a value
    within 0.01 of a step from a tie goes the way that it did when the converted model last ran.
    """
    seen = {}

    def record(name):
        return lambda _, inputs: seen.update({name: in_steps(inputs[0])[0].round()})

    def round_input(name):
        def hook(_, inputs):
            steps, step = in_steps(inputs[0])
            codes = steps.round()
            if settles_ties:
                codes = torch.where((steps - seen[name]).abs() < 0.51, seen[name], codes)
            return (codes * step).to(inputs[0].dtype)

        return hook

    with contextlib.ExitStack() as hooks:
        for name, layer in converted(model).items():
            if layer.is_quantised:
                hooks.enter_context(layer.register_forward_pre_hook(record(name)))
                hooks.enter_context(reference.get_submodule(name).register_forward_pre_hook(round_input(name)))
        yield
