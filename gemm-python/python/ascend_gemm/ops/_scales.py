"""The vendor's forms of scales and offsets, and the steps that turn each into a kernel's."""

import math

import torch

from ._arguments import Argument
from ._recipe import Recipe
from ._types import FLOATS

MX_BLOCK = 32
# A scale word's high half has a signed offset of 9 bits, above 5 others.
_OFFSET_BITS, _BITS_BELOW_OFFSET = 9, 5


def as_floats(scale: Argument) -> Argument:
    """A scale word has the bits of an f32 in its low half. Only Fixpipe reads it as it is."""
    scale.expect(*FLOATS, "i64")
    if scale.element != "i64":
        return scale
    return scale.then(lambda words: _halves(words, torch.float32)[..., 0].contiguous(), "f32")


def _halves(words: torch.Tensor, dtype: torch.dtype) -> torch.Tensor:
    return words.unsqueeze(-1).view(dtype)


def _offsets_in(words: torch.Tensor) -> torch.Tensor:
    return (_halves(words, torch.int32)[..., 1] << 32 - _OFFSET_BITS - _BITS_BELOW_OFFSET) >> 32 - _OFFSET_BITS


def add_output_offset(recipe: Recipe, scale: Argument, offset: Argument | None) -> None:
    """For an int8 result. Callers pass `offset` beside words that hold it too, so only one of the two counts."""
    if offset is not None:
        offset.expect("f32")
        whole = f"{recipe.add_columns('offset', offset)}.round().clamp(-256.0, 255.0)"
    elif scale.element == "i64":
        whole = recipe.add_columns("offset", scale.then(_offsets_in, "i32"))
    else:
        return
    recipe.epilogue = f"({recipe.epilogue}).round() + {whole}"


def group_depth(recipe: Recipe, scale: Argument, given: int = 0) -> int:
    """How much of k shares a row of scales. Unless it is given, the groups must all be whole."""
    k, (count, _) = recipe.weight.k, recipe.own_shape(scale)
    depth = given or k // max(count, 1)
    if depth == 0 or depth % 16 or (count != math.ceil(k / depth) if given else count * depth != k):
        size = given or "a multiple of 16"
        raise ValueError(f"`{scale.name}` has {count} rows, but must have one for each {size} of k, which is {k}")
    return depth


def has_groups(recipe: Recipe, scale: Argument) -> bool:
    shape, n = recipe.own_shape(scale), recipe.weight.n
    return len(shape) == 2 and shape not in ((1, n), (n, 1), (1, 1))


def add_mx_weight_scale(recipe: Recipe, scale: Argument, layout: str) -> None:
    """The vendor's shape is [k / 64, n, 2], or else [k / 32, n]."""
    k = recipe.weight.k
    if len(scale.shape) > 2 + recipe.is_grouped and scale.shape[-1] == 2:
        scale = scale.then(lambda pairs: _unpadded(pairs.transpose(-3, -2).flatten(-2), k).mT)
    elif len(scale.shape) > 1:
        scale = scale.then(lambda rows: _unpadded(rows.mT, k).mT)
    recipe.add("scale", scale, scales="b", block=[MX_BLOCK, 1], layout=layout)


def add_mx_token_scale(recipe: Recipe, scale: Argument) -> None:
    """The vendor's shape is [m, k / 64, 2], or else [m, k / 32]."""
    k = recipe.weight.k
    if len(scale.shape) > len(recipe.x.shape):
        scale = scale.then(lambda pairs: pairs.flatten(-2))
    recipe.add("token", scale.then(lambda rows: _unpadded(rows, k)), scales="a", block=[1, MX_BLOCK])


def _unpadded(scales: torch.Tensor, k: int) -> torch.Tensor:
    """Without the scale that only fills the last pair."""
    count = math.ceil(k / MX_BLOCK)
    return scales[..., :count] if count % 2 and scales.shape[-1:] == (count + 1,) else scales
