"""`npu_grouped_matmul_swiglu_quant`"""

from typing import Any

import torch

from ._arguments import Call
from ._arithmetic import add_token_scale, check_quantised_operands, is_w4a8
from ._operands import activation, spelt_out_fractals, weight_of
from ._operator import Operator, Plan
from ._recipe import Recipe
from ._scale_bias import WithScaleBias, w4a8
from ._scales import as_floats

_FRACTAL_AXES = 5


def npu_grouped_matmul_swiglu_quant(
    x: torch.Tensor,
    weight: torch.Tensor,
    group_list: torch.Tensor,
    weight_scale: torch.Tensor,
    x_scale: torch.Tensor,
    *,
    bias: torch.Tensor | None = None,
    offset: torch.Tensor | None = None,
) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
    """A grouped int8 product with its scales, SiLU of its first half times its second, and int8 again for each row.

    `group_list` has running totals. The results are the codes, each row's scale, and an offset that holds no value.
    """
    if offset is not None:
        raise ValueError("`offset` is not served")
    codes, scales = _OPERATOR((x, weight, x_scale, weight_scale, bias, group_list), ())
    return codes, scales, scales.new_empty(())


def _plan(call: Call) -> Plan:
    x, scale, token = activation(call, "x"), call.required("weight_scale"), call.required("x_scale")
    x.expect("i8")
    if len(x.shape) != 2 or len(scale.shape) < 2:
        wrong = scale if len(x.shape) == 2 else x
        raise ValueError(f"`{wrong.name}` must be a matrix, but has the shape {list(wrong.shape)}")
    if len(call.required("weight").shape) == _FRACTAL_AXES:
        weight = spelt_out_fractals(call, "weight", x, scale.shape[-1])
    else:
        weight = weight_of(call, "weight", x)
    if len(weight.stack) != 1 or weight.n % 2:
        raise ValueError(
            f"`weight` must be [count, k, n] with an even n, but has the shape {list(weight.argument.shape)}"
        )
    recipe = Recipe(call, x, weight, "i8")
    check_quantised_operands(recipe)
    recipe.add_groups(call.required("group_list"), "m", "cumulative")
    recipe.settings["gated"] = "gate.silu() * up"
    recipe.fields["row_scales"] = {"type": "f32", "per": "row", "output": True}
    if is_w4a8(recipe):
        w4a8(recipe, scale, token)
        return WithScaleBias(recipe, call.required("bias"))
    call.refuse("bias", when="for an int8 `weight`")
    recipe.epilogue += f" * {recipe.add('scale', as_floats(scale), per='column')}"
    add_token_scale(recipe, token)
    return recipe.launch()


def _fake(call: Call) -> Any:
    x, n = call.tensor("x"), call.tensor("weight_scale").shape[-1]
    return x.new_empty((x.shape[0], n // 2), dtype=torch.int8), x.new_empty(x.shape[0], dtype=torch.float32)


_OPERATOR = Operator(
    "grouped_matmul_swiglu_quant",
    ("x", "weight", "x_scale", "weight_scale", "bias", "group_list"),
    (),
    _plan,
    _fake,
    results="(Tensor, Tensor)",
)
