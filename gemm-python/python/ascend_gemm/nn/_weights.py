"""A layer's tensors while they are not packed, and what they mean."""

from typing import NamedTuple

import torch

from .._kernel import shared
from . import _codes
from ._scheme import Scheme, Target, in_memory


class Format(NamedTuple):
    element: str
    block: tuple[int, ...]
    """How much of each axis shares a value, where 0 is all."""


class Weights(NamedTuple):
    scheme: Scheme
    formats: dict[str, Format]
    tensors: dict[str, torch.Tensor]
    """By their names in the spec. `b` is [k, n], after any axis for the experts, and a 4-bit value has a byte."""
    order: torch.Tensor | None = None
    """Under act-order, the layer's input that each row of `b` multiplies."""

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.tensors["b"].shape)

    def dequantised(self) -> torch.Tensor:
        """As f32 and as torch has it: [n, k], in the order of the layer's inputs."""
        weight = self._multiplied()
        if "deq_scale" in self.tensors:
            weight = weight * (self.tensors["deq_scale"].unsqueeze(-2) / self.tensors["input_scale"].unsqueeze(-1))
        if self.order is not None:
            weight = torch.empty_like(weight).scatter(-2, self.order.unsqueeze(-1).expand_as(weight), weight)
        return weight.mT

    def bias(self) -> torch.Tensor | None:
        """As f32. msModelSlim's static scheme has it only in a sum with what undoes the activation's offset."""
        if not self.has_folded_bias():
            return self.tensors.get("bias")
        offsets = self.tensors["input_offset"].unsqueeze(-1)
        return (self.tensors["quant_bias"] + (offsets * self._multiplied()).sum(-2)) * self.tensors["deq_scale"]

    def has_folded_bias(self) -> bool:
        return "quant_bias" in self.formats and self.formats["quant_bias"].element == "i32"

    def _multiplied(self) -> torch.Tensor:
        weight = _codes.values(self.formats["b"].element, self.tensors["b"])
        if "zeros" in self.tensors:
            weight = weight - self._for_each_weight("zeros")
        return weight * self._for_each_weight("scales") if "scales" in self.tensors else weight

    def _for_each_weight(self, name: str) -> torch.Tensor:
        element, block = self.formats[name]
        values = _codes.values(element, self.tensors[name])
        for axis, side in zip((-2, -1), block, strict=True):
            if side > 1:
                values = values.repeat_interleave(side, axis).narrow(axis, 0, self.shape[axis])
        return values


def formats_of(spec: str) -> dict[str, Format]:
    """Of the inputs that a layer keeps."""
    return {
        each.name: Format(each.form.split()[0], tuple(block for _, block in each.axes))
        for each in shared(spec)._signature.parameters
        if each.name not in ("a", "c", "groups")
    }


def scheme_for(weight: torch.Tensor, bias: torch.Tensor | None, quantise: str | None) -> Scheme:
    return in_memory(quantise, weight.dtype, weight.shape[-1], bias is not None, weight.ndim == 3)


def from_floats(
    weight: torch.Tensor, bias: torch.Tensor | None, quantise: str | None, target: Target, layer: str
) -> Weights:
    """`weight` is [n, k], after any axis for the experts."""
    weight, scheme = weight.detach(), scheme_for(weight, bias, quantise)
    formats = formats_of(scheme.spec(target, layer))
    tensors = {"b": weight.mT}
    if quantise is not None:
        scale_dtype = torch.float32 if formats["scales"].element == "f32" else weight.dtype
        codes, scales = _rounded(weight.cpu(), formats["b"].element, formats["scales"].block[0], scale_dtype)
        tensors = {"b": codes.mT, "scales": scales.mT}
    return Weights(scheme, formats, tensors if bias is None else tensors | {"bias": bias.detach().float()})


def _rounded(weight: torch.Tensor, element: str, group: int, dtype: torch.dtype) -> tuple[torch.Tensor, torch.Tensor]:
    """To the nearest multiple of a scale that puts each group's largest magnitude at the largest code."""
    if weight.ndim == 3:
        codes, scales = zip(*(_rounded(expert, element, group, dtype) for expert in weight), strict=True)
        return torch.stack(codes), torch.stack(scales)
    k, largest = weight.shape[-1], 127 if element == "i8" else 7
    groups = torch.nn.functional.pad(weight.float(), (0, -k % (group or k))).reshape(len(weight), -1, group or k)
    # A subnormal scale could be rounded far enough down for codes to overflow, and a zero one cannot divide.
    scale = (groups.abs().amax(-1, keepdim=True) / largest).clamp(min=torch.finfo(dtype).tiny).to(dtype)
    code = (groups / scale.float()).round().flatten(-2)[:, :k].to(torch.int8)
    return code if element == "i8" else code.view(torch.uint8) & 15, scale.squeeze(-1)
