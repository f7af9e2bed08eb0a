"""A checkpoint's folder, under the model's names and as torch tensors. Only the native reader knows the formats."""

import os
import re
import warnings

import torch

from .. import _native
from .._kernel import shared
from ._scheme import Scheme, Target, name_of
from ._transformers import Customs
from ._weights import Weights, formats_of

_DTYPES = {
    "BOOL": torch.bool,
    "U8": torch.uint8,
    "I8": torch.int8,
    "I16": torch.int16,
    "I32": torch.int32,
    "I64": torch.int64,
    "F16": torch.float16,
    "BF16": torch.bfloat16,
    "F32": torch.float32,
    "F64": torch.float64,
    "C64": torch.complex64,
    "F8_E4M3": torch.float8_e4m3fn,
    "F8_E5M2": torch.float8_e5m2,
}
# What may follow the name of a layer that has all experts in one tensor.
_STACK_ENDING = re.compile("_(bias|blocks|scales)$")


class Folder:
    """It keeps account of what has been read."""

    def __init__(self, path: str | os.PathLike[str], customs: Customs) -> None:
        self._native, self._customs = _native.Checkpoint(path), customs
        names = self._native.names()
        self._tensors = {customs.renamed(name): name for name, _ in names}
        layers = {layer for _, layer in names if layer is not None}
        self._layers = {customs.renamed(f"{layer}.weight").removesuffix(".weight"): layer for layer in layers}
        self._read_tensors: set[str] = set()
        self._read_layers: set[str] = set()

    def tensor_name(self, key: str) -> str | None:
        return next((self._tensors[each] for each in self._customs.spellings(key) if each in self._tensors), None)

    def layer_name(self, module: str) -> str | None:
        return next((self._layers[each] for each in self._customs.spellings(module) if each in self._layers), None)

    def is_changed(self, name: str) -> bool:
        return bool(self._customs.changes(self._customs.renamed(name), False))

    def tensor(self, name: str) -> torch.Tensor:
        self._refuse_changes(name, False)
        dtype, shape, data = self._native.tensor(name)
        if dtype not in _DTYPES:
            raise ValueError(f"`checkpoint` has {name} as {dtype}, which only a quantised layer can be")
        self._read_tensors.add(name)
        return torch.frombuffer(data, dtype=_DTYPES[dtype]).view(shape).clone()

    def is_quantised(self, layer: str, target: Target) -> bool:
        return self._native.describe(layer, target.arch)[1]

    def weights(self, layer: str, target: Target) -> Weights:
        """`layer` may have `*` for the number of an expert."""
        shape, _, doubts = self._native.describe(layer, target.arch)
        for name in (layer, f"{layer}.weight"):
            self._refuse_changes(name.replace("*", "0"), len(shape) == 3)
        for doubt in doubts:
            warnings.warn(f"`checkpoint`: {doubt}", stacklevel=1)
        scheme = Scheme(self._native.specs(layer))
        scheme.spec(target, layer)
        # A chip that quantises the activation takes more inputs, and the model may yet move to one.
        activation = name_of(target.dtype)
        specs = {arch: spec for (arch, dtype), (spec, _) in scheme.specs.items() if spec and dtype == activation}
        arch = max(specs, key=lambda arch: len(formats_of(specs[arch])))
        formats = formats_of(specs[arch])
        dtypes = {each.name: each.dtypes for each in shared(specs[arch])._signature.parameters}
        tensors = {}
        for name, (sides, data) in self._native.inputs(layer, arch, activation).items():
            dtype = getattr(torch, "uint8" if "uint8" in dtypes[name] else dtypes[name][0])
            tensors[name] = torch.frombuffer(data, dtype=dtype).view(sides).clone()

        order = None
        if any(orders := self._native.column_orders(layer, arch)):
            order = torch.tensor([each or range(shape[-2]) for each in orders], device="cpu").view(shape[:-1])
        self._read_layers.update(layer.replace("*", str(number)) for number in range(len(orders)))
        return Weights(scheme, formats, tensors, order)

    def unread(self) -> dict[str, str]:
        """The stored names by the model's."""
        return {
            key: name
            for key, name in self._tensors.items()
            if name not in self._read_tensors
            and self._read_layers.isdisjoint([name.rpartition(".")[0], _STACK_ENDING.sub("", name)])
        }

    def _refuse_changes(self, name: str, is_experts: bool) -> None:
        if changes := self._customs.changes(self._customs.renamed(name), is_experts):
            raise ValueError(
                f"`checkpoint` has {name}, which transformers rearranges ({', '.join(sorted(changes))}); load a float "
                "model with from_pretrained, and convert that"
            )
