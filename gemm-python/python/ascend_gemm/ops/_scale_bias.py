"""W4A8, where the vendor computes `((x - 8) @ w + scale_bias) * token` and asks for a `scale_bias` of `8 * sum(w)`.

The two cancel, and our kernels multiply `x` itself. So a `scale_bias` that is what it should be is left out. For any
other, one more launch finds what it adds beyond that.
"""

import warnings
import weakref
from collections.abc import Sequence
from typing import Any

import torch

from ._arguments import Argument
from ._arithmetic import add_token_scale, add_weight_scale
from ._operands import npu
from ._recipe import Recipe

_SHIFT = 8
# Its scales may have been cut to the 10 bits of a scale word since it was computed.
_RELATIVE_TOLERANCE = 2**-9

# By the storage and address of a scale_bias: the tensors that it was held against, and whether it was their own.
_verdicts: weakref.WeakKeyDictionary[torch.UntypedStorage, dict[int, tuple[object, bool]]] = weakref.WeakKeyDictionary()


def w4a8(recipe: Recipe, scale: Argument, token: Argument | None, depth: int = 0) -> None:
    add_weight_scale(recipe, scale, depth)
    add_token_scale(recipe, token)


class WithScaleBias:
    def __init__(self, recipe: Recipe, scale_bias: Argument) -> None:
        scale_bias.expect("f32")
        weight, scale = recipe.weight, recipe.arguments["scale"]
        self._name, self._k, self._count = scale_bias.name, weight.k, weight.stack[0] if weight.stack else 1
        self._places = scale_bias.place, scale.place, weight.argument.place
        self._plain = recipe.launch()
        if [length for length in scale_bias.shape if length != 1] != [x for x in (self._count, weight.n) if x != 1]:
            wanted = [*weight.stack, weight.n]
            raise ValueError(f"`{self._name}` has the shape {list(scale_bias.shape)}, but must have {wanted}")

        general = recipe.copy()
        general.epilogue = recipe.epilogue.replace("acc", f"(acc + {general.add('excess', scale_bias, per='column')})")
        self._general = general.launch()

        sums = recipe.copy()
        sums.fields = {name: keys for name, keys in recipe.fields.items() if name in ("a", "b", "scale")}
        sums.arguments = {name: recipe.arguments[name] for name in sums.fields}
        sums.fields["c"], sums.epilogue = {"type": "f32"}, "acc"
        sums.settings = {"arch": recipe.arch}
        if recipe.is_grouped:
            sums.add_groups(recipe.arguments["groups"], "m", "counts")
        self._sums = sums.launch()

    def __call__(self, tensors: Sequence[Any]) -> Any:
        given: list[torch.Tensor] = []
        for place in self._places:
            given += tensors[place] if isinstance(tensors[place], list) else [tensors[place]]
        if given[0].device.type != "npu":
            named, is_own = self._with_excess(tensors, may_wait=given[0].is_cpu)
            return self._plain(tensors) if is_own else self._general.run(named)

        identity = [
            (weakref.ref(each.untyped_storage()), each.data_ptr(), each.is_inference() or each._version)
            for each in given
        ]
        verdicts = _verdicts.setdefault(given[0].untyped_storage(), {})
        held_against, is_own = verdicts.get(given[0].data_ptr(), (None, False))
        is_known = held_against == identity
        if not (is_known and is_own):
            may_wait = not is_known and not npu().is_capturing()
            named, is_own = self._with_excess(tensors, may_wait)
            if may_wait:
                verdicts[given[0].data_ptr()] = identity, is_own
            if may_wait and not is_own:
                warnings.warn(
                    f"`{self._name}` is not 8 times the weight's column sums, so each call takes two launches"
                )
        return self._plain(tensors) if is_own else self._general.run(named)

    def _with_excess(self, tensors: Sequence[Any], may_wait: bool) -> tuple[dict[str, Any], bool]:
        """The general kernel's arguments, and whether the excess is known to be mere rounding."""
        named = self._general.bind(tensors)
        scale_bias, scale, device = named["excess"], named["scale"], named["a"].device
        if scale_bias.device != device:
            raise ValueError(f"`{self._name}` is on {scale_bias.device}, but the operands are on {device}")
        inputs = {"a": torch.full((self._count, self._k), _SHIFT, dtype=torch.int8, device=device)}
        if "groups" in named:
            inputs["groups"] = torch.ones(self._count, dtype=torch.int64, device=device)
        sums = self._sums.run(inputs | {"b": named["b"], "scale": scale})
        excess = named["excess"] = scale_bias.reshape(sums.shape) - sums
        if not may_wait or not sums.numel():
            return named, False
        # One unit of an integer sum, which is far below the vendor's own rounding of those sums to f16.
        unit = scale.float().abs().reshape(self._count, -1, sums.shape[1] if scale.numel() > self._count else 1).amax(1)
        return named, bool((excess.abs() <= unit + _RELATIVE_TOLERANCE * sums.abs()).all())
