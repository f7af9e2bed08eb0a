"""Leading axes, which broadcast as they do in `torch.matmul`."""

import math
from collections.abc import Callable
from typing import Any

import torch

from ._arguments import Argument
from ._operands import columns
from ._recipe import Recipe

_broadcast: Callable[..., torch.Size] = torch.broadcast_shapes


def arrange_batch(recipe: Recipe, token: Argument | None = None, bias: Argument | None = None) -> None:
    """The leading axes of the activation are just more rows, unless something else tells its matrices apart."""
    x, weight = recipe.x, recipe.weight
    shares_tokens = token is not None and len(token.shape) == 1 and 1 != token.shape[0] == x.shape[-2]
    is_batched = math.prod(x.shape[:-2]) != 1 and (shares_tokens or (bias is not None and len(bias.shape) == 3))
    if not is_batched and not weight.stack:
        return
    try:
        batch = tuple(_broadcast(x.shape[:-2], weight.stack))
    except (RuntimeError, ValueError):
        batch = None
    if batch is None or math.prod(weight.stack) not in (1, math.prod(batch)):
        raise ValueError(
            f"`{weight.argument.name}` has the batch {list(weight.stack)} and `{x.name}` has {list(x.shape[:-2])}, "
            "but there must be one weight for all products, or one for each"
        )
    recipe.settings["batched"] = True
    if x.shape[:-2] != batch:
        recipe.add("a", x.then(lambda rows: rows.expand(*batch, -1, -1)))


def product_like(x: torch.Tensor, weight: torch.Tensor, weight_dtype: object, dtype: torch.dtype) -> Any:
    """An empty result, for sizes that may be symbolic."""
    batch = _broadcast(x.shape[:-2], weight.shape[:-2])
    return x.new_empty((*batch, *x.shape[-2:-1], columns(x, weight, weight_dtype)), dtype=dtype)
