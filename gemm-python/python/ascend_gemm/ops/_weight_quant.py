"""`npu_weight_quant_batchmatmul`"""

from typing import Any

import torch

from ._arguments import Call, choice
from ._arithmetic import scaled_block, weight_only
from ._batches import arrange_batch, product_like
from ._operands import activation, weight_of
from ._operator import Operator, Plan
from ._recipe import Recipe
from ._scales import add_output_offset, as_floats, has_groups
from ._types import TypeCode

_GROUP_MULTIPLE = 32


def npu_weight_quant_batchmatmul(
    x: torch.Tensor,
    weight: torch.Tensor,
    antiquant_scale: torch.Tensor,
    antiquant_offset: torch.Tensor | None = None,
    quant_scale: torch.Tensor | None = None,
    quant_offset: torch.Tensor | None = None,
    bias: torch.Tensor | None = None,
    antiquant_group_size: int = 0,
    inner_precise: int = 0,
    weight_dtype: TypeCode = None,
) -> torch.Tensor:
    """`x @ ((weight + antiquant_offset) * antiquant_scale) + bias`, in the type of `x`.

    With `quant_scale`, that is scaled, has `quant_offset` added and becomes int8.
    """
    result: torch.Tensor = _OPERATOR(
        (x, weight, None, antiquant_scale, antiquant_offset, quant_scale, quant_offset, bias),
        (antiquant_group_size, inner_precise, weight_dtype),
    )
    return result


def _plan(call: Call) -> Plan:
    x, scale = activation(call, "x"), call.required("antiquant_scale")
    quant_scale = call.optional("quant_scale")
    recipe = Recipe(call, x, weight_of(call, "weight", x, "weight_dtype"), "i8" if quant_scale else x.element)
    depth, bias = call.settings["antiquant_group_size"], call.optional("bias")
    if not isinstance(depth, int):
        raise TypeError(f"`antiquant_group_size` must be a whole number, not {type(depth).__name__}")
    if depth < 0 or depth % _GROUP_MULTIPLE:
        raise ValueError(f"`antiquant_group_size` is {depth}, but must be 0 or a multiple of {_GROUP_MULTIPLE}")
    if depth == 0 and has_groups(recipe, scale):
        raise ValueError(
            f"`antiquant_scale` has the shape {list(scale.shape)}, "
            f"but with no `antiquant_group_size` must have 1 or {recipe.weight.n} values"
        )
    arrange_batch(recipe)
    weight_only(recipe, scale, call.optional("antiquant_offset"), bias, depth)
    if depth and min(depth, recipe.weight.k) != min(scaled_block(recipe)[0], recipe.weight.k):
        raise ValueError(f"`antiquant_group_size` is {depth}, but `antiquant_scale` makes it {scaled_block(recipe)[0]}")

    if choice("inner_precise", call.settings["inner_precise"], (0, 1)):
        recipe.weight.argument.expect("i8", "i4", when="when `inner_precise` is 1")
        recipe.settings["digits"] = True
    if quant_scale is None:
        call.refuse("quant_offset", when="without `quant_scale`")
    else:
        recipe.epilogue += f" * {recipe.add_columns('output_scale', as_floats(quant_scale))}"
        add_output_offset(recipe, quant_scale, call.optional("quant_offset"))
    return recipe.launch()


def _fake(call: Call) -> Any:
    x = call.tensor("x")
    dtype = x.dtype if call.tensor("quant_scale") is None else torch.int8
    return product_like(x, call.tensor("weight"), call.settings["weight_dtype"], dtype)


_OPERATOR = Operator(
    "weight_quant_batchmatmul",
    ("x", "weight", "x_scale", "antiquant_scale", "antiquant_offset", "quant_scale", "quant_offset", "bias"),
    ("antiquant_group_size", "inner_precise", "weight_dtype"),
    _plan,
    _fake,
)
