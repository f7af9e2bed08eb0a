"""What the vendor's operators compute, as the scales and the epilogue of a recipe."""

import math

import torch

from ._arguments import Argument
from ._operands import ASCEND_950
from ._recipe import Recipe
from ._scales import (
    add_mx_token_scale,
    add_mx_weight_scale,
    add_output_offset,
    as_floats,
    group_depth,
    has_groups,
)
from ._types import FLOATS, FP8, spelt

_FP8_BLOCK = 128
_WEIGHTS_FOR = {"i8": ("i8", "i4"), "i4": ("i4",), "f4e2m1": ("f4e2m1",)} | dict.fromkeys(FP8, (*FP8, "f4e2m1"))


def check_quantised_operands(recipe: Recipe) -> None:
    x = recipe.x
    x.expect(*_WEIGHTS_FOR)
    recipe.weight.argument.expect(*_WEIGHTS_FOR[x.element], when=f"when `{x.name}` is {spelt(x.element)}")


def is_w4a8(recipe: Recipe) -> bool:
    return (recipe.x.element, recipe.weight.argument.element) == ("i8", "i4")


def check_result(recipe: Recipe, *elements: str, when: str) -> None:
    if recipe.result not in elements:
        raise TypeError(f"`output_dtype` gives {spelt(recipe.result)}, but must be {spelt(*elements)} {when}")


def add_bias(recipe: Recipe, bias: Argument | None, *elements: str) -> None:
    if bias is not None:
        bias.expect(*elements)
        recipe.epilogue = f"({recipe.epilogue} + {recipe.add('bias', bias, per='column')})"


def add_token_scale(recipe: Recipe, token: Argument | None) -> None:
    if token is not None:
        token.expect("f32")
        is_single = not recipe.is_grouped and math.prod(token.shape) == 1 != math.prod(recipe.x.shape[:-1])
        recipe.epilogue += f" * {recipe.add('token', token, per='group' if is_single else 'row')}"


def add_weight_scale(recipe: Recipe, scale: Argument, depth: int = 0) -> list[int]:
    """Makes the scale part of `acc`, and gives its block."""
    if has_groups(recipe, scale):
        block = [group_depth(recipe, scale, depth), 1]
    else:
        block = [0, 0 if recipe.is_single(scale) else 1]
    recipe.add("scale", as_floats(scale), scales="b", block=block)
    return block


def quantised(
    recipe: Recipe,
    scale: Argument,
    token: Argument | None,
    bias: Argument | None,
    offset: Argument | None = None,
    blocks: tuple[int, int] = (0, 0),
    may_use_fixpipe: bool = True,
) -> None:
    """Both operands are narrow. `blocks` is what the caller says that a scale covers of k and of n."""
    is_integer = recipe.x.element in ("i8", "i4")
    if not is_integer:
        check_result(recipe, *FLOATS, when=f"for a `{recipe.x.name}` of {spelt(recipe.x.element)}")
    elif token is not None or has_groups(recipe, scale):
        check_result(recipe, *FLOATS, when=f"with `{(token or scale).name}` in this form")
    else:
        check_result(recipe, "i8", *FLOATS, when=f"with `{scale.name}`")
    if offset is not None and recipe.result != "i8" and not (is_integer and has_groups(recipe, scale)):
        raise ValueError(f"`{offset.name}` is served only for an int8 result, or with integer weights in groups")

    if is_integer and has_groups(recipe, scale):
        block = add_weight_scale(recipe, scale, blocks[0])
        if offset is not None:
            # The one offset that the vendor subtracts.
            offset.expect(*FLOATS)
            recipe.add("zeros", offset, zeros="b", block=block)
        add_token_scale(recipe, token)
    elif is_integer:
        _per_channel(recipe, scale, token, bias, offset, may_use_fixpipe)
        return
    elif scale.element == "e8m0":
        _mx(recipe, scale, token)
    elif has_groups(recipe, scale):
        _fp8_blocks(recipe, scale, token, blocks)
    elif bias is not None and token is None:
        raise ValueError(f"`{bias.name}` is served for {spelt(recipe.x.element)} only with a scale for each token")
    else:
        recipe.epilogue += f" * {recipe.add_columns('scale', as_floats(scale))}"
        add_token_scale(recipe, token)
    add_bias(recipe, bias, *FLOATS)


def _per_channel(
    recipe: Recipe,
    scale: Argument,
    token: Argument | None,
    bias: Argument | None,
    offset: Argument | None,
    may_use_fixpipe: bool,
) -> None:
    """An int32 bias comes before the scales, and a float one after."""
    is_bias_first = bias is None or bias.element == "i32"
    if is_bias_first:
        add_bias(recipe, bias, "i32")
    # The cube adds no bias to int4 products, and the 950 has no int4 on its cube.
    fits_cube = recipe.x.element == "i8" or (bias is None and recipe.arch != ASCEND_950)
    is_bare = may_use_fixpipe and is_bias_first and token is None and not recipe.is_single(scale)
    if scale.element == "i64" and recipe.result == "f16" and fits_cube and is_bare:
        factor = scale.viewed("i64") if scale.dtype != torch.int64 else scale
    else:
        factor = as_floats(scale)
    recipe.epilogue += f" * {recipe.add_columns('scale', factor)}"
    add_token_scale(recipe, token)
    if not is_bias_first:
        add_bias(recipe, bias, "i32", *FLOATS)
    if recipe.result == "i8":
        add_output_offset(recipe, scale, offset)


def _mx(recipe: Recipe, scale: Argument, token: Argument | None) -> None:
    if token is None:
        raise ValueError(f"`{scale.name}` is {spelt('e8m0')}, so `{recipe.x.name}` needs such scales too")
    token.expect("e8m0", when=f"as `{scale.name}` is")
    add_mx_weight_scale(recipe, scale, "column-major")
    add_mx_token_scale(recipe, token)


def _fp8_blocks(recipe: Recipe, scale: Argument, token: Argument | None, blocks: tuple[int, int]) -> None:
    scale.expect(*FLOATS)
    depth = blocks[0] or _FP8_BLOCK
    width = blocks[1] or (1 if scale.shape[-1] == recipe.weight.n else _FP8_BLOCK)
    recipe.add("scale", scale, scales="b", block=[depth, width])
    if token is not None:
        token.expect("f32")
        recipe.add("token", token, scales="a", block=[1, depth])


def weight_only(recipe: Recipe, scale: Argument, offset: Argument | None, bias: Argument | None, depth: int) -> None:
    """`x @ ((weight + offset) * scale) + bias`"""
    weight = recipe.weight.argument
    recipe.x.expect("f16", "bf16", when=f"with `{scale.name}`")
    weight.expect("i8", "i4", *FP8, "f4e2m1", when=f"with `{scale.name}`")
    if offset is not None and weight.element not in ("i8", "i4"):
        raise ValueError(f"`{offset.name}` is not served for a `{weight.name}` of {spelt(weight.element)}")
    if scale.element in ("u8", "e8m0") and weight.element not in ("i8", "i4"):
        add_mx_weight_scale(recipe, scale._replace(element="e8m0"), "row-major")
    else:
        block = add_weight_scale(recipe, scale, depth)
        if offset is not None:
            recipe.add("zeros", _zero_points(offset, scale), zeros="b", block=block)
    add_bias(recipe, bias, *FLOATS)


def _zero_points(offset: Argument, scale: Argument) -> Argument:
    """A kernel subtracts its zero points. They are made at each call, as nothing shows every write to `offset`."""
    if scale.element != "i64":
        offset.expect(*FLOATS)
        return offset.then(torch.neg)
    offset.expect("i32", when=f"when `{scale.name}` is int64")
    return offset.then(lambda whole: whole.float().neg_(), "f32")


def scaled_block(recipe: Recipe) -> tuple[int, int]:
    """How much of k and of n shares one of the weight's scales."""
    field = recipe.fields.get("scale", {})
    block = field.get("block", [0, int(field.get("per") == "column")])
    assert isinstance(block, list)
    return block[0] or recipe.weight.k, block[1] or recipe.weight.n
