"""`npu_grouped_matmul`: from its lists of tensors to launches. `torch.compile` traces all of this."""

from collections.abc import Sequence
from typing import Any, TypeAlias

import torch

from ._arguments import choice
from ._grouped_launches import ALONG_K, LISTED, ONE_PRODUCT, PER_WEIGHT, STACKED
from ._types import TypeCode

Tensors: TypeAlias = Sequence[torch.Tensor]

_NO_GROUPS, _ALONG_M, _ALONG_K = -1, 0, 2
_CUMULATIVE, _COUNTS, _SPARSE = 0, 1, 2
_UNSERVED = ("offset", "activation_input", "activation_quant_scale", "activation_quant_offset", "tuning_config")


def npu_grouped_matmul(
    x: Tensors,
    weight: Tensors,
    *,
    bias: Tensors | None = None,
    scale: Tensors | None = None,
    offset: Tensors | None = None,
    antiquant_scale: Tensors | None = None,
    antiquant_offset: Tensors | None = None,
    per_token_scale: Tensors | None = None,
    group_list: torch.Tensor | Sequence[int] | None = None,
    activation_input: Tensors | None = None,
    activation_quant_scale: Tensors | None = None,
    activation_quant_offset: Tensors | None = None,
    split_item: int | None = 0,
    group_type: int | None = None,
    group_list_type: int | None = 0,
    act_type: int | None = 0,
    tuning_config: Sequence[int] | None = None,
    output_dtype: TypeCode = None,
    x_dtype: TypeCode = None,
    weight_dtype: TypeCode = None,
    scale_dtype: TypeCode = None,
    per_token_scale_dtype: TypeCode = None,
) -> list[torch.Tensor]:
    """A product for each group: plain, quantised by `scale`, or with weights that `antiquant_scale` widens.

    A `split_item` of 0 or 1 gives a tensor for each group, and 2 or 3 a list of one tensor with all of them.
    """
    unserved = offset, activation_input, activation_quant_scale, activation_quant_offset, tuning_config
    for index, value in enumerate(unserved):
        if value is not None and not (isinstance(value, (list, tuple)) and len(value) == 0):
            raise ValueError(f"`{_UNSERVED[index]}` is not served")
    if group_type is None and not isinstance(group_list, (list, tuple)):
        raise ValueError("`group_type` is missing: it is -1 for no groups, 0 for groups along m and 2 along k")
    axis = choice("group_type", group_type, (_NO_GROUPS, _ALONG_M, _ALONG_K))
    is_joined = choice("split_item", split_item, (0, 1, 2, 3)) >= 2
    kind = choice("group_list_type", group_list_type, (_CUMULATIVE, _COUNTS, _SPARSE))
    settings = kind, act_type, output_dtype, x_dtype, weight_dtype, scale_dtype, per_token_scale_dtype
    per_weight = bias, scale, antiquant_scale, antiquant_offset
    _check_list("x", x)
    _check_list("weight", weight)
    if axis == _ALONG_K:
        _check_along_k(x, kind, per_weight, per_token_scale)
    if axis == _NO_GROUPS and (group_list is not None or is_joined):
        name = "`group_list` must be None" if group_list is not None else "`split_item` must be 0 or 1"
        raise ValueError(f"{name} when `group_type` is -1")

    if is_joined and len(x) == 1 and isinstance(group_list, torch.Tensor):
        token = _only("per_token_scale", per_token_scale)
        if axis == _ALONG_M and (len(weight) > 1 or weight[0].ndim == 2):
            lists = [_each(name, value, len(weight)) for name, value in zip(PER_WEIGHT, per_weight, strict=True)]
            return [LISTED((x[0], list(weight), token, *lists, group_list), settings)]
        tensors = (
            x[0],
            _only("weight", weight),
            token,
            _only("bias", bias),
            _only("scale", scale),
            _only("antiquant_scale", antiquant_scale),
            _only("antiquant_offset", antiquant_offset),
            group_list,
        )
        return [(STACKED if axis == _ALONG_M else ALONG_K)(tensors, settings)]
    if is_joined and axis == _ALONG_K:
        raise TypeError("`group_list` must be a tensor for a single result along k")
    return _one_by_one(x, weight, per_token_scale, per_weight, group_list, axis, is_joined, settings)


def _one_by_one(
    x: Tensors,
    weight: Tensors,
    per_token_scale: Tensors | None,
    per_weight: tuple[Tensors | None, ...],
    group_list: Any,
    axis: int,
    is_joined: bool,
    settings: tuple[Any, ...],
) -> list[torch.Tensor]:
    """A launch for each product. One for all would have to upload where each tensor is, at every call."""
    is_stacked = len(weight) == 1 and weight[0].ndim == 3
    weights = list(weight[0]) if is_stacked else weight
    others = [
        _unstacked(name, value, len(weights)) if is_stacked else _each(name, value, len(weights))
        for name, value in zip(PER_WEIGHT, per_weight, strict=True)
    ]
    tokens, rest = _each("per_token_scale", per_token_scale, len(x)), 0
    if axis == _ALONG_K and group_list is None:
        sizes = [each.shape[0] for each in weights]
    else:
        sizes = [] if group_list is None else _sizes(group_list, settings[0], len(weights))
    if sizes and len(x) == 1:
        cut = 1 if axis == _ALONG_K else 0
        rest = x[0].shape[cut] - sum(sizes) if x[0].ndim == 2 else -1
        if rest < 0:
            raise ValueError("`x` must be a matrix that covers all groups of `group_list`")
        if tokens is not None and tokens[0].shape[:1] != x[0].shape[:1]:
            raise ValueError("`per_token_scale` must have a value for each row of `x`")
        tokens = None if tokens is None else list(tokens[0].split_with_sizes([*sizes, rest])[:-1])
        x = x[0].split_with_sizes([*sizes, rest], cut)[:-1]
    elif len(x) != len(weights):
        raise ValueError(f"`x` has {len(x)} tensors, but must have one for each of {len(weights)}, or a `group_list`")
    elif sizes and sizes != [each.shape[0] for each in x]:
        raise ValueError("`group_list` must agree with the rows of each tensor of `x`")

    results = []
    for index, each in enumerate(weights):
        own = [None if values is None else values[index] for values in (tokens, *others)]
        results.append(ONE_PRODUCT((x[index], each, *own, None), settings))
    if not is_joined:
        return results
    if any(each.ndim != 2 or each.shape[1] != results[0].shape[1] for each in results):
        raise ValueError("for a single result, `x` must hold matrices, and each tensor of `weight` must have one n")
    return [torch.cat([*results, results[0].new_zeros((rest, results[0].shape[1]))])]


def _sizes(group_list: Any, kind: int, count: int) -> list[int]:
    """Reading a tensor waits for its device."""
    if kind == _SPARSE:
        raise ValueError("a `group_list_type` of 2 is served only for one `x`, one result and a tensor as `group_list`")
    entries = group_list.tolist() if isinstance(group_list, torch.Tensor) else group_list
    if not isinstance(entries, (list, tuple)) or not all(isinstance(entry, int) for entry in entries):
        raise TypeError("`group_list` must be a vector or a list of whole numbers")
    if len(entries) != count:
        raise ValueError(f"`group_list` has {len(entries)} entries, but `weight` has {count} matrices")
    starts = [0, *entries[:-1]] if kind == _CUMULATIVE else [0] * count
    sizes = [end - start for start, end in zip(starts, entries, strict=True)]
    if any(size < 0 for size in sizes):
        raise ValueError("`group_list` gives a group a negative size")
    return sizes


def _check_along_k(x: Tensors, kind: int, per_weight: tuple[Any, ...], per_token_scale: Any) -> None:
    for name, value in zip((*PER_WEIGHT, "per_token_scale"), (*per_weight, per_token_scale), strict=True):
        if value is not None:
            raise ValueError(f"`{name}` is not served when `group_type` is 2")
    if len(x) != 1 or x[0].dtype not in (torch.float16, torch.bfloat16, torch.float32):
        raise ValueError("`x` must hold one tensor of floats when `group_type` is 2")
    if kind == _SPARSE:
        raise ValueError("a `group_list_type` of 2 is not served when `group_type` is 2")


def _check_list(name: str, tensors: Any) -> None:
    if not isinstance(tensors, (list, tuple)):
        raise TypeError(f"`{name}` must be a list of tensors, not {type(tensors).__name__}")
    if not tensors:
        raise ValueError(f"`{name}` is an empty list")
    for each in tensors:
        if not isinstance(each, torch.Tensor):
            raise TypeError(f"`{name}` must hold tensors, not {type(each).__name__}")


def _each(name: str, tensors: Any, count: int) -> list[torch.Tensor] | None:
    """An empty list is none, as it is for the vendor."""
    if tensors is None or (isinstance(tensors, (list, tuple)) and not tensors):
        return None
    _check_list(name, tensors)
    if len(tensors) != count:
        raise ValueError(f"`{name}` has {len(tensors)} tensors, but must have {count}")
    return list(tensors)


def _only(name: str, tensors: Any) -> Any:
    if tensors is None:
        return None
    if type(tensors) is not list or len(tensors) != 1 or tensors[0] is None:
        tensors = _each(name, tensors, 1) or [None]
    return tensors[0]


def _unstacked(name: str, tensors: Any, count: int) -> list[torch.Tensor] | None:
    stack = _each(name, tensors, 1)
    if stack is not None and stack[0].shape[:1] != (count,):
        raise ValueError(f"`{name}` must have a row for each of the {count} matrices of `weight`")
    return None if stack is None else list(stack[0])
