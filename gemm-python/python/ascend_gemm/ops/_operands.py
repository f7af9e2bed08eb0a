"""How the two operands lie in memory, and so which layout reads them in place."""

import functools
import importlib
import math
from typing import Any, NamedTuple

import torch

from .. import _arrays, _native
from .._packed import Packed
from .._signature import Parameter
from ._arguments import Argument, Call, first_of
from ._types import DTYPES, FLOATS, FP8, NIBBLES, element_of, named_element, spelt

ATLAS_A2, ASCEND_950 = "atlas-a2", "ascend-950"
_FRACTAL_NZ = 29


class Weight(NamedTuple):
    argument: Argument
    layout: str
    stack: tuple[int, ...]
    k: int
    n: int
    is_list: bool = False


@functools.cache
def npu() -> Any:
    return importlib.import_module(".._npu", __package__)


def storage_key(weight: torch.Tensor) -> object:
    """With the shape and strides, all that the check of a weight's format reads."""
    if weight.is_cpu or weight.device.type != "npu":
        return None
    npu_format = npu().format_of(weight)
    if npu_format != _FRACTAL_NZ:
        return npu_format
    base = weight._base
    return weight.storage_offset(), weight.untyped_storage().nbytes(), base is None or (base.dtype, base.shape)


def activation(call: Call, name: str, typed_by: str | None = None) -> Argument:
    x = call.required(name, typed_by)
    if len(x.shape) < 2:
        raise ValueError(f"`{name}` must be a matrix, but has the shape {list(x.shape)}")
    if x.element == "i32":
        x = x._replace(element="i4")
    if x.element not in NIBBLES:
        return x

    def packed_along_k(tensor: torch.Tensor) -> torch.Tensor:
        if is_transposed(tensor):
            raise ValueError(f"a transposed 4-bit `{name}` is not served")
        return tensor

    return x.then(packed_along_k)


def arch_for(call: Call, x: Argument) -> str:
    device, needs_950 = call.tensor(x.name).device, x.element in (*FP8, "f4e2m1")
    if device.type != "npu":
        return ASCEND_950 if needs_950 else ATLAS_A2
    arch = _native.npu_arch(device.index)
    if needs_950 and arch != ASCEND_950:
        raise TypeError(f"`{x.name}` is {spelt(x.element)}, which takes an Ascend 950, but {device} is an {arch}")
    return arch


def is_transposed(matrix: torch.Tensor) -> bool:
    return matrix.stride(-2) == 1 and (matrix.stride(-1) != 1 or matrix.shape[-1] > 1)


def weight_element(x: str, declared: str) -> str:
    """An int32 holds eight int4, and a float32 that is no match for `x` eight FP4."""
    return "i4" if declared == "i32" else "f4e2m1" if declared == "f32" != x else declared


def columns(x: torch.Tensor, weight: torch.Tensor, code: object) -> Any:
    """The n of a weight whose sizes may be symbolic."""
    element = weight_element(element_of(x.dtype), named_element("weight_dtype", code, element_of(weight.dtype)))
    is_packed = element in NIBBLES and weight.ndim > 1 and not is_transposed(weight)
    return weight.shape[-1] * (2 * weight.itemsize if is_packed else 1)


def weight_of(call: Call, name: str, x: Argument, typed_by: str | None = None) -> Weight:
    argument, value = call.required(name), call.tensor(name)
    first, is_list = first_of(name, value), isinstance(value, list)
    if first.ndim < 2 or (is_list and first.ndim > 2):
        raise ValueError(
            f"{'each tensor of ' * is_list}`{name}` must be a matrix, but has the shape {list(first.shape)}"
        )
    *stack, k, n = first.shape
    transposed, is_fractal = is_transposed(first), _is_fractal(first)
    for member in value if is_list else [first]:
        if is_transposed(member) != transposed or _is_fractal(member) != is_fractal:
            raise ValueError(f"the tensors of `{name}` must have one format, and be all transposed or none")
        if not transposed and member.stride(-1) != 1 and n > 1 and member.numel():
            raise ValueError(f"`{name}` must be contiguous along k or along n, but has the strides {member.stride()}")

    element = weight_element(x.element, call.declared(name, first, typed_by))
    if element in NIBBLES:
        k, n = (2 * first.itemsize * k, n) if transposed else (k, 2 * first.itemsize * n)
    argument = argument._replace(element=element, shape=tuple(first.shape), steps=())
    if element not in ("i8", "i4", *FLOATS) and element_of(first.dtype) != element:
        carrier = DTYPES[element if element in FP8 else "i32" if first.itemsize == 4 else "u8"]
        argument = argument.then(
            (lambda members: [each.view(carrier) for each in members]) if is_list else (lambda one: one.view(carrier))
        )
    layouts = ("fractal-nz", "fractal-nz-transposed") if is_fractal else ("row-major", "column-major")
    return Weight(argument, layouts[transposed], (len(value),) if is_list else tuple(stack), k, n, is_list)


def spelt_out_fractals(call: Call, name: str, x: Argument, n: int) -> Weight:
    """A stack of weights in the shape that FRACTAL_NZ stores them: [experts, strips, fractals, 16 rows, 32 bytes]."""
    tensor, k = call.tensor(name), x.shape[-1]
    argument = call.required(name)
    argument = argument._replace(element=weight_element(x.element, argument.element))
    argument.expect("i8", "i4")
    rows, width = _arrays.FRACTAL_ROWS, _arrays.FRACTAL_BYTES
    strip = 2 * width if argument.element == "i4" else width
    shape = [tensor.shape[0], math.ceil(n / strip), math.ceil(k / rows), rows, width // tensor.itemsize]
    if list(tensor.shape) != shape or not tensor.is_contiguous():
        raise ValueError(f"`{name}` has the shape {list(tensor.shape)}, but in fractals must be a contiguous {shape}")
    return Weight(argument, "fractal-nz", (shape[0],), k, n)


def as_parameter(call: Call, weight: Weight, parameter: Parameter) -> Argument:
    """Checks a weight in fractals now, so that a call has only to label it."""
    argument = weight.argument
    if not parameter.is_fractal:
        return argument
    value, form = call.tensor(argument.name), parameter.form
    shape = (weight.k, weight.n) if weight.is_list else (*weight.stack, weight.k, weight.n)
    if len(argument.shape) == len(shape):
        for member in value if weight.is_list else [value]:
            npu().check_fractal(parameter._replace(name=argument.name), member)
    fields = vars(Packed(None, shape, form))

    def packed(data: torch.Tensor) -> Packed:
        # The constructor would spell the label anew, which costs as much as the rest of the operator's own work.
        result = object.__new__(Packed)
        vars(result).update(fields, data=data)
        return result

    return argument._replace(steps=((lambda members: list(map(packed, members))) if weight.is_list else packed,))


def _is_fractal(weight: torch.Tensor) -> bool:
    return weight.device.type == "npu" and bool(npu().is_fractal(weight))
