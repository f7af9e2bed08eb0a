"""Copying, packing and making numpy arrays and torch tensors. None of this is part of a warm call on an NPU."""

import importlib
import operator
import sys
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np

from ._packed import Packed, PackedList
from ._signature import Parameter

FRACTAL_ROWS = 16
FRACTAL_BYTES = 32


def is_tensor(array: object) -> bool:
    return "torch" in sys.modules and isinstance(array, sys.modules["torch"].Tensor)


def is_on_npu(array: Any) -> bool:
    return is_tensor(array) and array.device.type == "npu"


def zeros(parameter: Parameter, like: Any, shape: tuple[int, ...], strides: tuple[int, ...]) -> Any:
    """A new output on the host, from the library that `like` is from."""
    name = parameter.dtypes[0]
    like = like.tensors if isinstance(like, PackedList) else like
    if is_tensor(like[0] if isinstance(like, list | tuple) else like):
        torch = sys.modules["torch"]
        tensor = torch.empty_strided(shape, strides, dtype=getattr(torch, name), device="cpu")
        tensor.untyped_storage().fill_(0)
        return tensor
    try:
        dtype = np.dtype(getattr(np, name, None) or getattr(importlib.import_module("ml_dtypes"), name))
    except ImportError:
        raise TypeError(f"`{parameter.name}` is {name}, which numpy lacks; install ml_dtypes, or use torch") from None
    if parameter.is_transposed:
        return np.ndarray(shape, dtype, np.zeros(shape, dtype), strides=[step * dtype.itemsize for step in strides])
    return np.zeros(shape, dtype)


def group_list(parameter: Parameter, entries: Sequence[Any]) -> Any:
    name, dtype = parameter.name, np.dtype(parameter.dtypes[0])
    try:
        numbers = [operator.index(entry) for entry in np.array(entries, object).flat]
    except TypeError:
        raise TypeError(f"`{name}` must hold whole numbers") from None
    if any(abs(number) > np.iinfo(dtype).max for number in numbers):
        raise ValueError(f"`{name}` has an entry that is too large for {dtype}")
    return np.array(numbers, dtype)


def stored(parameter: Parameter, array: Any) -> Any:
    """Turns the logical axes into the stored ones, and back."""
    return array.swapaxes(-1, -2) if parameter.is_transposed else array


def copied(parameter: Parameter, array: Any) -> Any:
    """A copy in the parameter's layout, with no gaps."""
    array = stored(parameter, array)
    if is_tensor(array):
        return stored(parameter, array.detach().clone(memory_format=sys.modules["torch"].contiguous_format))
    return stored(parameter, np.array(array, array.dtype.newbyteorder("="), order="C"))


def copy_for_call(parameter: Parameter, array: Any, shape: list[int]) -> Any:
    if parameter.is_weight and is_on_npu(array):
        message = f"`{parameter.name}` is copied at each call to make it {parameter.form}; Kernel.pack does that once"
        warnings.warn(message, stacklevel=3)
    return copied(parameter, (array if is_tensor(array) else np.asarray(array)).reshape(shape))


def copy_back(parameter: Parameter, copy: Any, out: Any) -> None:
    if not is_tensor(out):
        out[...] = copy.reshape(out.shape)
    elif any(length > 1 and step == 0 for length, step in zip(out.shape, out.stride(), strict=True)):
        raise ValueError(f"`{parameter.name}` is written, but several of its elements are one in memory")
    else:
        out.copy_(copy.reshape(out.shape))


def laid_out(parameter: Parameter, weight: Any) -> Any:
    """A weight as the kernel reads it best, on the device where it is."""
    if isinstance(weight, Packed):
        return weight
    name = parameter.name
    if not is_tensor(weight) and not isinstance(weight, np.ndarray):
        raise TypeError(f"`{name}` must be a numpy array or a torch tensor, not {type(weight).__name__}")
    if (str(weight.dtype).removeprefix("torch.") if is_tensor(weight) else weight.dtype.name) not in parameter.dtypes:
        raise TypeError(f"`{name}` is {weight.dtype}, but must be {parameter.dtypes[0]}")
    if parameter.is_fractal:
        return as_packed(parameter, weight, may_download=True)
    _check_matrix(parameter, weight)
    is_dense = is_tensor(weight) and stored(parameter, weight).is_contiguous()
    return weight.detach() if is_dense else copied(parameter, weight)


def as_packed(parameter: Parameter, weight: Any, may_download: bool = False) -> Packed:
    """Packs a weight, or wraps one that torch_npu has packed."""
    _check_matrix(parameter, weight)
    *stack, outer, inner = stored(parameter, weight).shape
    inner *= 2 * weight.itemsize if parameter.is_nibbles else 1
    shape = (*stack, inner, outer) if parameter.is_transposed else (*stack, outer, inner)
    if is_on_npu(weight):
        from . import _npu

        if _npu.is_fractal(weight):
            _npu.check_fractal(parameter, weight)
            return Packed(weight.detach(), shape, parameter.form)
        if not may_download:
            raise ValueError(f"`{parameter.name}` must be in fractals; pack it once, with Kernel.pack")
    if not is_tensor(weight):
        return Packed(_fractals(stored(parameter, copied(parameter, weight))), shape, parameter.form)
    torch = sys.modules["torch"]
    plain = stored(parameter, copied(parameter, weight.cpu()))
    in_bytes = plain.flatten().view(torch.uint8).numpy() if plain.numel() else np.empty(0, np.uint8)
    data = torch.from_numpy(_fractals(in_bytes.reshape(*stack, outer, plain.shape[-1] * plain.itemsize)))
    return Packed(data.to(weight.device), shape, parameter.form)


def _check_matrix(parameter: Parameter, weight: Any) -> None:
    if weight.ndim < 2:
        raise ValueError(f"`{parameter.name}` must be a matrix, but has the shape {list(weight.shape)}")


def _fractals(matrices: Any) -> Any:
    """Strips of 32 bytes, each with all rows, which are padded with zeros to a multiple of 16."""
    matrices = matrices.view(np.uint8)
    *stack, rows, width = matrices.shape
    padded = np.pad(matrices, [(0, 0)] * len(stack) + [(0, -rows % FRACTAL_ROWS), (0, -width % FRACTAL_BYTES)])
    strips = padded.reshape(*padded.shape[:-1], padded.shape[-1] // FRACTAL_BYTES, FRACTAL_BYTES)
    return strips.swapaxes(-2, -3).flatten()
