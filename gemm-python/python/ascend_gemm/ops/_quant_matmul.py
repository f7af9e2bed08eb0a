"""`npu_quant_matmul`"""

from collections.abc import Sequence
from typing import Any

import torch

from ._arguments import Call
from ._arithmetic import add_bias, check_quantised_operands, check_result, is_w4a8, quantised, scaled_block
from ._batches import arrange_batch, product_like
from ._operands import activation, weight_of
from ._operator import Operator, Plan
from ._recipe import Recipe
from ._scale_bias import WithScaleBias, w4a8
from ._types import DTYPES, FLOATS, TypeCode, named_element

_GROUP_SIZES = ("group_m", "group_n", "group_k")


def npu_quant_matmul(
    x1: torch.Tensor,
    x2: torch.Tensor,
    scale: torch.Tensor,
    *,
    offset: torch.Tensor | None = None,
    pertoken_scale: torch.Tensor | None = None,
    bias: torch.Tensor | None = None,
    output_dtype: TypeCode = None,
    x1_dtype: TypeCode = None,
    x2_dtype: TypeCode = None,
    pertoken_scale_dtype: TypeCode = None,
    scale_dtype: TypeCode = None,
    group_sizes: Sequence[int] | None = None,
    y_scale: torch.Tensor | None = None,
) -> torch.Tensor:
    """`x1 @ x2 * scale * pertoken_scale`, with an int32 bias before the scales and a float one after.

    The result is int8 by default, and then has `offset` added. An int32 result is not scaled.
    """
    if y_scale is not None:
        raise ValueError("`y_scale` is not served")
    sizes = (0, 0, 0) if group_sizes is None else _three(group_sizes)
    result: torch.Tensor = _OPERATOR(
        (x1, x2, pertoken_scale, scale, offset, bias),
        (output_dtype, x1_dtype, x2_dtype, pertoken_scale_dtype, scale_dtype, *sizes),
    )
    return result


def _three(sizes: Sequence[int]) -> Sequence[int]:
    if not isinstance(sizes, (list, tuple)) or not all(isinstance(size, int) for size in sizes):
        raise TypeError("`group_sizes` must be a list of whole numbers")
    if len(sizes) not in (0, 3) or any(size < 0 for size in sizes):
        raise ValueError("`group_sizes` must be [m, n, k], and none may be negative")
    return sizes or (0, 0, 0)


def _result(call: Call) -> str:
    return named_element("output_dtype", call.settings["output_dtype"], "i8")


def _plan(call: Call) -> Plan:
    x = activation(call, "x1", "x1_dtype")
    recipe = Recipe(call, x, weight_of(call, "x2", x, "x2_dtype"), _result(call))
    check_quantised_operands(recipe)
    scale, token = call.required("scale", "scale_dtype"), call.optional("pertoken_scale", "pertoken_scale_dtype")
    offset, bias = call.optional("offset"), call.optional("bias")
    _, width, depth = (call.settings[name] for name in _GROUP_SIZES)
    arrange_batch(recipe, token, bias)

    if is_w4a8(recipe):
        when = "for an int8 `x1` with an int4 `x2`"
        call.refuse("bias", when=when)
        check_result(recipe, *FLOATS, when=when)
        if recipe.weight.stack:
            raise ValueError(f"a batch of `x2` is not served {when}")
        w4a8(recipe, scale, token, depth)
        _check_group_sizes(recipe)
        return WithScaleBias(recipe, call.required("offset"))
    if recipe.result == "i32" and x.element in ("i8", "i4"):
        call.refuse("pertoken_scale", "offset", when="for an int32 result, which is not scaled")
        scale.expect(*FLOATS, "i64")
        add_bias(recipe, bias, "i32")
    else:
        quantised(recipe, scale, token, bias, offset, (depth, width))
    _check_group_sizes(recipe)
    return recipe.launch()


def _check_group_sizes(recipe: Recipe) -> None:
    """A size of 0 is left to the shapes, and one that is past its axis is the whole of it."""
    given, (depth, width) = [recipe.call.settings[name] for name in _GROUP_SIZES], scaled_block(recipe)
    k, n = recipe.weight.k, recipe.weight.n
    if given[0] > 1:
        raise ValueError(f"`group_sizes` is {given}, but blocks of more than one row of `x1` are not served")
    if min(given[1], n) not in (0, min(width, n)) or min(given[2], k) not in (0, min(depth, k)):
        raise ValueError(f"`group_sizes` is {given}, but the scales make it {[1, width, depth]}")


def _fake(call: Call) -> Any:
    return product_like(call.tensor("x1"), call.tensor("x2"), call.settings["x2_dtype"], DTYPES[_result(call)])


_OPERATOR = Operator(
    "quant_matmul",
    ("x1", "x2", "pertoken_scale", "scale", "offset", "bias"),
    ("output_dtype", "x1_dtype", "x2_dtype", "pertoken_scale_dtype", "scale_dtype", *_GROUP_SIZES),
    _plan,
    _fake,
)
