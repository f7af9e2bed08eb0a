"""Finds a checkpoint's value for every tensor of a model, without changing the model."""

import os
import warnings
from collections.abc import Callable
from typing import NamedTuple

import torch

from ._folder import Folder
from ._scheme import FLOATS, Target
from ._sites import Site
from ._transformers import Customs
from ._weights import Weights

Slot = tuple[torch.nn.Module, str]

# For each weight of an experts module, the names that its parts may have in a numbered expert.
_PARTS: dict[str, list[tuple[str, ...]]] = {
    "gate_up_proj": [("gate_proj", "up_proj"), ("w1", "w3"), ("gate_up_proj",)],
    "up_proj": [("up_proj",)],
    "down_proj": [("down_proj",), ("w2",)],
}
_MOST_NAMES = 4


class Loaded(NamedTuple):
    tensors: dict[Slot, torch.Tensor]
    """Tied slots have the same one."""
    quantised: dict[Slot, list[Weights]]
    """By the weight that they stand for, in parts along n."""


def load(
    model: torch.nn.Module, sites: list[Site], path: str | os.PathLike[str], target_of: Callable[[torch.Tensor], Target]
) -> Loaded:
    loader = _Loader(model, path, target_of)
    for site in sites:
        if site.obstacle is None:
            loader.load_site(site)
    loader.load_the_rest()
    loader.report_unread()
    return loader.loaded


class _Loader:
    def __init__(
        self, model: torch.nn.Module, path: str | os.PathLike[str], target_of: Callable[[torch.Tensor], Target]
    ) -> None:
        self.model, self.target_of, self.customs = model, target_of, Customs(model)
        self.folder = Folder(path, self.customs)
        self.loaded = Loaded({}, {})
        self.settled: set[Slot] = set()

    def load_site(self, site: Site) -> None:
        for leaf, bias_leaf in site.leaves():
            weight = site.module.get_parameter(leaf)
            target = self.target_of(weight)
            layers = self._layers(site, leaf, target)
            if not layers:
                continue
            parts = [self.folder.weights(layer, target) for layer in layers]
            self._check(site.title, weight.mT if site.has_k_first else weight, parts)
            if site.is_wanted and all(self.folder.is_quantised(layer, target) for layer in layers):
                self._check_bias(site.title, (site.module, bias_leaf), parts)
                self.loaded.quantised[site.module, leaf] = parts
                self.settled |= {(site.module, leaf), (site.module, bias_leaf)}
            else:
                self._dequantise(site.title, (site.module, leaf), (site.module, bias_leaf), parts, site.has_k_first)

    def _layers(self, site: Site, leaf: str, target: Target) -> list[str]:
        """The layers that make up a weight, or none if it is stored as the model has it."""
        if not site.is_experts:
            layer = self.folder.layer_name(site.name)
            return [layer] if layer is not None and self.folder.is_quantised(layer, target) else []
        key = _joined(site.name, leaf)
        if (name := self.folder.tensor_name(key)) is not None:
            return [name] if self.folder.is_changed(name) else []
        if (layer := self.folder.layer_name(key)) is not None:
            return [layer]
        for parts in _PARTS[leaf] if getattr(site.module, "is_concatenated", True) else _PARTS[leaf][-1:]:
            firsts = [self.folder.layer_name(_joined(site.name, f"0.{part}")) for part in parts]
            if all(firsts):
                return [".*.".join(f".{first}".rsplit(".0.", 1))[1:] for first in firsts]
        return []

    def _check(self, layer: str, weight: torch.Tensor, parts: list[Weights]) -> None:
        wanted = (*weight.shape[:-2], weight.shape[-2] // len(parts), weight.shape[-1])
        for part in parts:
            if (found := (*part.shape[:-2], part.shape[-1], part.shape[-2])) != wanted:
                raise ValueError(f"layer {layer} is {list(wanted)} in the model, but {list(found)} in `checkpoint`")

    def _check_bias(self, layer: str, slot: Slot, parts: list[Weights]) -> None:
        has_bias = all("bias" in part.tensors or part.has_folded_bias() for part in parts)
        if slot[0]._parameters.get(slot[1]) is not None and not has_bias:
            raise ValueError(f"layer {layer} has a bias in the model, but none in `checkpoint`")

    def _dequantise(self, layer: str, slot: Slot, bias_slot: Slot, parts: list[Weights], has_k_first: bool) -> None:
        weight = torch.cat([part.dequantised() for part in parts], -2)
        self._put(layer, slot, (weight.mT if has_k_first else weight).contiguous())
        self._check_bias(layer, bias_slot, parts)
        biases = [bias for part in parts if (bias := part.bias()) is not None]
        if bias_slot[0]._parameters.get(bias_slot[1]) is not None:
            self._put(layer, bias_slot, torch.cat(biases, -1))
        elif any(bias.any() for bias in biases):
            raise ValueError(f"layer {layer} has a bias in `checkpoint`, but none in the model")

    def _put(self, key: str, slot: Slot, value: torch.Tensor) -> None:
        old = getattr(*slot)
        if value.shape != old.shape:
            raise ValueError(f"{key} is {list(old.shape)} in the model, but {list(value.shape)} in `checkpoint`")
        if value.dtype != old.dtype and _is_wide_float(value) != _is_wide_float(old):
            raise ValueError(f"{key} is {old.dtype} in the model, but {value.dtype} in `checkpoint`")
        value = value.to("cpu" if old.is_meta else old.device, old.dtype)
        is_parameter = isinstance(old, torch.nn.Parameter)
        self.loaded.tensors[slot] = torch.nn.Parameter(value, old.requires_grad) if is_parameter else value
        self.settled.add(slot)

    def load_the_rest(self) -> None:
        slots = {
            _joined(name, leaf): (module, leaf)
            for name, module in self.model.named_modules(remove_duplicate=False)
            for leaf, tensor in (*module._parameters.items(), *module._buffers.items())
            if tensor is not None
        }
        for key, slot in slots.items():
            if slot not in self.settled:
                self._load_tensor(key, slot)
        self._tie(slots)
        missing = [key for key, slot in slots.items() if slot not in self.settled]
        if missing:
            raise ValueError(f"`checkpoint` has no value for {_listed(missing)}")

    def _load_tensor(self, key: str, slot: Slot) -> None:
        (module, leaf), owner = slot, key.rpartition(".")[0]
        old = getattr(module, leaf)
        if leaf in module._non_persistent_buffers_set or old.numel() == 0:
            value = torch.empty_like(old, device="cpu") if old.numel() == 0 else None
            if not old.is_meta:
                self.settled.add(slot)
                return
            value = self.customs.computed_buffer(owner, leaf) if value is None else value
            if value is None:
                raise ValueError(f"{key} is in no checkpoint, so the model must make it off the meta device")
            self._put(key, slot, value)
            return
        name, layer = self.folder.tensor_name(key), self.folder.layer_name(owner)
        value = None if name is None else self.folder.tensor(name)
        if leaf == "weight" and old.ndim == 2 and layer is not None and (value is None or not _is_wide_float(value)):
            parts = [self.folder.weights(layer, self.target_of(old))]
            self._dequantise(owner, slot, (module, "bias"), parts, False)
        elif value is not None:
            self._put(key, slot, value)

    def _tie(self, slots: dict[str, Slot]) -> None:
        """A tie holds unless the checkpoint has different values for its two ends."""
        firsts: dict[int, Slot] = {}
        groups: dict[Slot, list[Slot]] = {}
        ties = self.customs.ties()
        for key, slot in slots.items():
            source = slots.get(ties.get(key, key), slot)
            groups.setdefault(firsts.setdefault(id(getattr(*source)), source), []).append(slot)
        tensors = self.loaded.tensors
        for group in groups.values():
            value = next((tensors[slot] for slot in group if slot in tensors), None)
            if value is None:
                continue
            for slot in group:
                if slot not in self.settled or slot in tensors and _are_equal(tensors[slot], value):
                    tensors[slot] = value
                    self.settled.add(slot)

    def report_unread(self) -> None:
        modules = {each: module for name, module in self.model.named_modules() for each in self.customs.spellings(name)}
        unread = {key: name for key, name in self.folder.unread().items() if not self.customs.is_obsolete(key)}
        for key, name in list(unread.items()):
            owner, _, leaf = key.rpartition(".")
            # Smoothing gives norms a bias, without which the layers after them are wrong.
            if leaf == "bias" and "weight" in getattr(modules.get(owner), "_parameters", ()):
                if self.folder.tensor(name).any():
                    raise ValueError(f"`checkpoint` has {name}, but the model's {owner} has no bias")
                del unread[key]
        if unread:
            warnings.warn(f"the model has no place for {_listed(list(unread.values()))} of `checkpoint`", stacklevel=4)


def _is_wide_float(tensor: torch.Tensor) -> bool:
    return tensor.dtype in (*FLOATS, torch.float64)


def _are_equal(one: torch.Tensor, other: torch.Tensor) -> bool:
    return one is other or (one.device, one.dtype) == (other.device, other.dtype) and torch.equal(one, other)


def _joined(module: str, leaf: str) -> str:
    return f"{module}.{leaf}" if module else leaf


def _listed(names: list[str]) -> str:
    more = f" and {len(names) - _MOST_NAMES} more" if len(names) > _MOST_NAMES else ""
    return ", ".join(names[:_MOST_NAMES]) + more
