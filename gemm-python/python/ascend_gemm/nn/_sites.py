"""Which of a model's modules can be converted."""

import fnmatch
from collections.abc import Iterable
from typing import NamedTuple

import torch

from ._experts import stacks_of

_HARMLESS_METHODS = ("__init__", "__repr__", "extra_repr", "reset_parameters")
# Forward hooks go on working. These others expect the parameters or a gradient.
_UNSERVED_HOOKS = ("_backward_hooks", "_backward_pre_hooks", "_state_dict_hooks", "_load_state_dict_pre_hooks")


class Site(NamedTuple):
    """A linear layer or an experts module."""

    name: str
    module: torch.nn.Module
    is_experts: bool
    has_k_first: bool
    is_skipped: bool
    obstacle: str | None

    @property
    def is_wanted(self) -> bool:
        return not self.is_skipped and self.obstacle is None

    @property
    def title(self) -> str:
        return self.name or type(self.module).__name__

    def leaves(self) -> list[tuple[str, str]]:
        """The names of each weight and its bias."""
        return [(name, f"{name}_bias") for name in stacks_of(self.module)] if self.is_experts else [("weight", "bias")]


def find(model: torch.nn.Module, skip: str | Iterable[str]) -> list[Site]:
    names: dict[torch.nn.Module, list[str]] = {}
    for name, module in model.named_modules(remove_duplicate=False):
        names.setdefault(module, []).append(name)
    skipped = _skipped(names, skip)
    attention = {each.out_proj for each in names if isinstance(each, torch.nn.MultiheadAttention)}
    sites = []
    for module, (name, *_) in names.items():
        is_experts, base = _is_experts(module), _linear_class(module)
        if is_experts or base is not None:
            has_k_first = bool(module.is_transposed) if is_experts else base is not torch.nn.Linear
            site = Site(name, module, is_experts, has_k_first, module in skipped, None)
            obstacle = "MultiheadAttention does not call it" if module in attention else _obstacle(site, base)
            sites.append(site._replace(obstacle=obstacle))
        elif any(name.endswith("_proj") and each.ndim == 3 for name, each in module.named_parameters(recurse=False)):
            sites.append(Site(name, module, False, False, module in skipped, "its experts have an unknown interface"))
    return sites


def _skipped(names: dict[torch.nn.Module, list[str]], skip: str | Iterable[str]) -> set[torch.nn.Module]:
    patterns = list(skip) if isinstance(skip, Iterable) and not isinstance(skip, str) else [skip]
    skipped: set[torch.nn.Module] = set()
    for pattern in patterns:
        if not isinstance(pattern, str):
            raise TypeError(f"`skip` must hold the names of modules, not {type(pattern).__name__}")
        found = {
            module
            for module, aliases in names.items()
            if any(fnmatch.fnmatchcase(f".{name}.", f"*.{pattern}.*") for name in aliases)
        }
        if not found:
            raise ValueError(f"`skip` has {pattern!r}, which names no module of the model")
        skipped |= found
    return skipped


def _linear_class(module: torch.nn.Module) -> type | None:
    for each in type(module).__mro__:
        if each is torch.nn.Linear or (each.__module__, each.__name__) == ("transformers.pytorch_utils", "Conv1D"):
            return each
    return None


def _is_experts(module: torch.nn.Module) -> bool:
    """transformers' `use_experts_implementation` sets these, and promises what the module computes."""
    return {"has_gate", "has_bias", "is_transposed"} <= vars(module).keys() and hasattr(module, "_apply_gate")


def _obstacle(site: Site, base: type | None) -> str | None:
    module = site.module
    own_classes = [each for each in type(module).__mro__ if base is not None and each not in base.__mro__]
    members = [(name, member) for each in own_classes for name, member in vars(each).items()]
    methods = [name for name, member in members if callable(member) or hasattr(member, "__get__")]
    if "forward" in vars(module) or set(methods) - {*_HARMLESS_METHODS, "__dict__", "__weakref__"}:
        return "it has code of its own"
    if any(getattr(module, hooks) for hooks in _UNSERVED_HOOKS):
        return "it has hooks for its gradient or state"
    tensors = dict(module.named_parameters(recurse=False))
    has_others = tensors.keys() - {"weight", "bias"} or module._buffers or module._modules
    if any(weight not in tensors for weight, _ in site.leaves()) or has_others and not site.is_experts:
        return "it has other tensors than a weight and a bias"
    if any(type(each) is not torch.nn.Parameter or each.layout != torch.strided for each in tensors.values()):
        return "its parameters are not plain tensors"
    return "it is empty" if any(each.numel() == 0 for each in tensors.values()) else None
