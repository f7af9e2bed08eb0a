"""A layer's specs. They all come from the checkpoint reader, so that the tables of `tune --model` fit them."""

import functools
from collections.abc import Mapping
from typing import NamedTuple

import torch

from .. import _native

FLOATS = (torch.float16, torch.bfloat16, torch.float32)
USUAL_ARCH = "atlas-a2"


class Target(NamedTuple):
    """Where a layer runs, and on what activations."""

    arch: str
    dtype: torch.dtype
    device: torch.device

    def moved(self, dtype: torch.dtype, device: torch.device) -> "Target":
        """The simulator can be any chip, so off an NPU the arch stays."""
        return Target(_native.npu_arch(device.index) if device.type == "npu" else self.arch, dtype, device)


class Scheme(NamedTuple):
    specs: Mapping[tuple[str, str], tuple[str | None, str | None]]
    """By arch and activation: the spec, or else why there is none."""

    def spec(self, target: Target, layer: str) -> str:
        if target.dtype not in FLOATS:
            raise TypeError(f"layer {layer} can be float16, bfloat16 or float32, but not {target.dtype}")
        spec, refusal = self.specs[target.arch, name_of(target.dtype)]
        if spec is None:
            raise ValueError(f"layer {layer} has no kernel for {target.dtype} on {target.arch}: {refusal}")
        return spec


@functools.cache
def in_memory(quantise: str | None, dtype: torch.dtype, k: int, has_bias: bool, is_grouped: bool) -> Scheme:
    return Scheme(_native.scheme_specs(quantise, name_of(dtype), k, has_bias, is_grouped))


def name_of(dtype: torch.dtype) -> str:
    return str(dtype).removeprefix("torch.")
