"""The single launches that `npu_grouped_matmul` is made of."""

import functools
from typing import Any

from ._arguments import Call, choice
from ._arithmetic import add_bias, check_quantised_operands, check_result, is_w4a8, quantised, weight_only
from ._operands import activation, columns, weight_of
from ._operator import Operator, Plan
from ._recipe import Recipe
from ._scale_bias import WithScaleBias, w4a8
from ._types import DTYPES, FLOATS, FP8, element_of, named_element, spelt

LIST_KINDS = ("cumulative", "counts", "sparse")
PER_WEIGHT = ("bias", "scale", "antiquant_scale", "antiquant_offset")
_TENSORS = ("x", "weight", "per_token_scale", *PER_WEIGHT, "group_list")
_SETTINGS = (
    "group_list_type",
    "act_type",
    "output_dtype",
    "x_dtype",
    "weight_dtype",
    "scale_dtype",
    "per_token_scale_dtype",
)
_ACTIVATIONS = {0: "", 1: "y.relu()", 2: "y.gelu()", 4: "y * (1.702 * y).sigmoid()", 5: "y.silu()"}


def _result(call: Call) -> str:
    return named_element("output_dtype", call.settings["output_dtype"], element_of(call.tensor("x").dtype))


def _plan(call: Call, split: str | None) -> Plan:
    """`split` is the axis that the groups share out, if there are any."""
    x = activation(call, "x", "x_dtype")
    recipe = Recipe(call, x, weight_of(call, "weight", x, "weight_dtype"), _result(call))
    if len(recipe.weight.stack) != (split == "m"):
        wanted = "one [count, k, n] tensor, or a list of matrices" if split == "m" else "matrices"
        raise ValueError(f"`weight` must hold {wanted}, but has the shape {list(recipe.weight.argument.shape)}")
    if split is not None:
        if len(x.shape) != 2:
            raise ValueError(f"`x` must be a matrix, but has the shape {list(x.shape)}")
        recipe.add_groups(call.required("group_list"), split, LIST_KINDS[call.settings["group_list_type"]])
    if split == "k":
        recipe.add("a", x, layout="column-major")
    activation_text = _ACTIVATIONS[choice("act_type", call.settings["act_type"], _ACTIVATIONS)]

    if x.element in FLOATS:
        _floats(recipe)
    else:
        _narrow(recipe, may_use_fixpipe=not activation_text)
    if activation_text:
        check_result(recipe, *FLOATS, when="with an `act_type`")
        recipe.epilogue = f"{{ let y = {recipe.epilogue}; {activation_text} }}"
    return WithScaleBias(recipe, call.required("bias")) if is_w4a8(recipe) else recipe.launch()


def _floats(recipe: Recipe) -> None:
    call, when = recipe.call, f"for an `x` of {spelt(recipe.x.element)}"
    call.refuse("scale", "scale_dtype", "per_token_scale", "per_token_scale_dtype", when=when)
    check_result(recipe, *FLOATS, when=when)
    scale, bias = call.optional("antiquant_scale"), call.optional("bias")
    if scale is not None:
        weight_only(recipe, scale, call.optional("antiquant_offset"), bias, 0)
        return
    call.refuse("antiquant_offset", when="without `antiquant_scale`")
    recipe.weight.argument.expect(recipe.x.element, when="as `x` is, or else have an `antiquant_scale`")
    add_bias(recipe, bias, *FLOATS)


def _narrow(recipe: Recipe, may_use_fixpipe: bool) -> None:
    call, when = recipe.call, f"for an `x` of {spelt(recipe.x.element)}"
    check_quantised_operands(recipe)
    call.refuse("antiquant_offset", when=when)
    token, bias = call.optional("per_token_scale", "per_token_scale_dtype"), call.optional("bias")
    if recipe.x.element in FP8 and recipe.weight.argument.element == "f4e2m1" and call.tensor("scale") is None:
        call.refuse("scale_dtype", when="without `scale`")
        scale = call.required("antiquant_scale")
        scale.expect("e8m0", "u8")
        quantised(recipe, scale._replace(element="e8m0"), token, bias)
        return
    call.refuse("antiquant_scale", when=when)
    if is_w4a8(recipe):
        check_result(recipe, *FLOATS, when="for an int8 `x` with an int4 `weight`")
        w4a8(recipe, call.required("scale", "scale_dtype"), token)
    elif recipe.result == "i32" and recipe.x.element in ("i8", "i4"):
        call.refuse("scale", "scale_dtype", "per_token_scale", when="for an int32 result; see `output_dtype`")
        add_bias(recipe, bias, "i32")
    else:
        quantised(recipe, call.required("scale", "scale_dtype"), token, bias, may_use_fixpipe=may_use_fixpipe)


def _fake(call: Call, split: str | None) -> Any:
    x, weight = call.tensor("x"), call.tensor("weight")
    n = columns(x, weight[0] if isinstance(weight, list) else weight, call.settings["weight_dtype"])
    stack = call.tensor("group_list").shape[:1] if split == "k" else ()
    return x.new_empty((*stack, *x.shape[:-1], n), dtype=DTYPES[_result(call)])


def _operator(name: str, split: str | None, lists: tuple[str, ...] = ()) -> Operator:
    plan, fake = functools.partial(_plan, split=split), functools.partial(_fake, split=split)
    return Operator(f"grouped_matmul_{name}", _TENSORS, _SETTINGS, plan, fake, lists)


ONE_PRODUCT = _operator("one_product", None)
STACKED = _operator("stacked", "m")
LISTED = _operator("listed", "m", ("weight", *PER_WEIGHT))
ALONG_K = _operator("along_k", "k")
