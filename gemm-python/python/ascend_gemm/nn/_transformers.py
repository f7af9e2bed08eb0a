"""What a model of transformers knows about its own checkpoints. Any other model gets the plain answers."""

import copy
import importlib
import re
import sys
from typing import Any

import torch

# They only stack, join and turn experts, as the reader does too.
_STACKING = {"MergeModulelist", "Concatenate", "Transpose"}


class Customs:
    def __init__(self, model: torch.nn.Module) -> None:
        self._model: Any = model
        self._renamings: list[Any] = []
        self._converters: list[Any] = []
        base = getattr(sys.modules.get("transformers.modeling_utils"), "PreTrainedModel", ())
        if not isinstance(model, base):
            return
        try:
            mapping = importlib.import_module("transformers.conversion_mapping").get_model_conversion_mapping
        except ImportError:
            # Before version 5, a model's names are its checkpoint's.
            return
        for transform in mapping(model):
            (self._converters if hasattr(transform, "operations") else self._renamings).append(transform)

    def renamed(self, key: str) -> str:
        """The model's name for a tensor of the checkpoint, but for the base model's prefix."""
        for renaming in self._renamings:
            key, _ = renaming.rename_source_key(key)
        return key

    def spellings(self, key: str) -> list[str]:
        """A base model's checkpoint serves a model with a head, and the other way round."""
        prefix = getattr(self._model, "base_model_prefix", "")
        return [key, f"{prefix}.{key}", key.removeprefix(f"{prefix}.")] if prefix else [key]

    def changes(self, key: str, is_experts: bool) -> set[str]:
        """What transformers would do to the values of a tensor, given its `renamed` name."""
        for converter in self._converters:
            if converter.rename_source_key(key)[1] is not None:
                return {type(each).__name__ for each in converter.operations} - (_STACKING if is_experts else set())
        return set()

    def ties(self) -> dict[str, str]:
        """The source of each tied parameter. A skeleton may have lost the tie itself."""
        return dict(getattr(self._model, "all_tied_weights_keys", None) or {})

    def is_obsolete(self, key: str) -> bool:
        patterns = getattr(self._model, "_keys_to_ignore_on_load_unexpected", None) or ()
        return any(re.search(pattern, key) for pattern in (*patterns, r"rotary_emb\.inv_freq$", "position_ids$"))

    def computed_buffer(self, owner: str, leaf: str) -> torch.Tensor | None:
        """A buffer that no checkpoint has, such as rotary frequencies, for a module on the meta device."""
        path = owner.split(".") if owner else []
        around = [self._model.get_submodule(".".join(path[:depth])) for depth in range(len(path), -1, -1)]
        initialise = next((each._init_weights for each in around if hasattr(each, "_init_weights")), None)
        if initialise is None:
            return None

        def starting_from(fill: int) -> torch.Tensor:
            module = _on_meta(around[0])
            for name, buffer in module.named_buffers(recurse=False):
                module._buffers[name] = torch.full_like(buffer, fill, device="cpu")
            with torch.no_grad(), torch.device("cpu"):
                initialise(module)
            return module.get_buffer(leaf)

        # One that is left unset, or set at random, differs.
        first, second = starting_from(0), starting_from(1)
        return first if not first.is_meta and torch.equal(first, second) else None


def _on_meta(module: torch.nn.Module) -> torch.nn.Module:
    """A copy that has no tensor in common with it."""
    twins: dict[int, Any] = {id(each): torch.empty_like(each, device="meta") for each in module.buffers()}
    for each in module.parameters():
        twins[id(each)] = torch.nn.Parameter(torch.empty_like(each, device="meta"), each.requires_grad)
    return copy.deepcopy(module, twins)
