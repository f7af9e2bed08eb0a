"""The outputs of a call whose sizes may be symbolic. Holding the inputs to them is left to the real call."""

import math
from typing import Any

import torch

from ._packed import Packed
from ._signature import Parameter, Signature


def new_outputs(signature: Signature, given: dict[str, Any], is_zeroed: bool) -> dict[str, Any]:
    """Each output that `given` lacks."""
    a, b = (_shapes(parameter, given[parameter.name]) for parameter in signature.parameters[:2])
    like = given["a"][0] if signature.parameters[0].is_list else given["a"]
    rows, stack = _rows_and_stack(signature, given, a, b)
    outputs: dict[str, Any] = {}
    for parameter in signature.parameters:
        if not parameter.is_made or parameter.name in given:
            continue
        times = 2 if signature.has_two_weights else 1
        if not parameter.is_list:
            outputs[parameter.name] = _new(parameter, stack, rows, times * b[0][-1], a[0][-1], like.device, is_zeroed)
            continue
        members = []
        for index in range(stack[0]):
            own_a, own_b = a[index % len(a)], b[index % len(b)]
            members.append(_new(parameter, [], own_a[:1], times * own_b[-1], own_a[-1], like.device, is_zeroed))
        outputs[parameter.name] = members
    return outputs


def _rows_and_stack(
    signature: Signature, given: dict[str, Any], a: list[list[Any]], b: list[list[Any]]
) -> tuple[list[Any], list[Any]]:
    """The axes that stand for m, and those that count the groups or the batch."""
    family, a_is_list = signature.family, signature.parameters[0].is_list
    if family == "batched":
        rank = max(len(a[0]), len(b[0]))
        mine, theirs = ([1] * (rank - len(shape)) + shape[:-2] for shape in (a[0], b[0]))
        return a[0][-2:-1], theirs if math.prod(mine) == 1 else mine
    if family == "depth":
        return a[0][-2:-1], [given[each.name].numel() for each in signature.parameters if each.is_groups]
    if a_is_list:
        return [sum([shape[0] for shape in a])], [len(a)]
    if signature.parameters[2].is_list and "c" not in given:
        raise TypeError("`out` is missing: only the group list knows how many rows each tensor of `c` has")
    return a[0][:-1], []


def _shapes(parameter: Parameter, value: Any) -> list[list[Any]]:
    """In elements, for each tensor."""
    shapes = []
    for array in value if parameter.is_list else [value]:
        shape = list(array.shape)
        if len(shape) < (2 if parameter.is_weight else 1):
            raise ValueError(f"`{parameter.name}` must be a matrix, but has the shape {shape}")
        if parameter.is_nibbles and not isinstance(array, Packed):
            shape[-2 if parameter.is_transposed else -1] *= 2 * array.element_size()
        shapes.append(shape)
    return shapes


def _new(
    parameter: Parameter, stack: list[Any], rows: list[Any], n: Any, k: Any, device: torch.device, is_zeroed: bool
) -> torch.Tensor:
    shape = list(stack) if parameter.is_stacked else []
    first = len(shape)
    for axis, block in parameter.axes:
        shape += rows if axis == "m" else [({"n": n, "n / 2": n // 2, "k": k}[axis] + block - 1) // block]
    if parameter.is_nibbles:
        shape[-1] = (shape[-1] + 1) // 2
    make, dtype = torch.zeros if is_zeroed else torch.empty, getattr(torch, parameter.dtypes[0])
    order = list(range(len(shape)))
    if parameter.is_transposed:
        order.insert(first, order.pop())
    stored = make([shape[axis] for axis in order], dtype=dtype, device=device)
    return stored.movedim(first, -1) if parameter.is_transposed else stored
