"""What the package needs of torch_npu. It is imported by the first call on an NPU."""

import importlib
import math
from collections.abc import Callable
from typing import Any

import numpy as np
import torch

from ._arrays import FRACTAL_BYTES, FRACTAL_ROWS, stored
from ._signature import Parameter

_torch_npu: Any = importlib.import_module("torch_npu")

_FRACTAL_NZ = 29
_MAX_SHARED_TABLES = 1024

_shared_tables: dict[tuple[bytes, torch.device], torch.Tensor] = {}
_captured_tables: dict[tuple[bytes, torch.device], torch.Tensor] = {}


def _public_stream(index: int) -> int:
    return int(_torch_npu.npu.current_stream(torch.device("npu", index)).npu_stream)


def _direct(path: str, root: Any, public: Callable[..., Any]) -> Any:
    """torch_npu's public functions wrap these in Python, which costs more than the rest of a call."""
    for name in path.split("."):
        root = getattr(root, name, None)
    return root or public


raw_stream: Callable[[int], int] = _direct("_C._npu_getCurrentRawStream", _torch_npu, _public_stream)
is_capturing: Callable[[], bool] = _direct(
    "_C._npu_isCurrentStreamCapturing", _torch_npu, _torch_npu.npu.is_current_stream_capturing
)
format_of: Callable[[torch.Tensor], int] = _direct(
    "npu.get_npu_format.default._op", torch.ops, _torch_npu.get_npu_format
)


def is_fractal(tensor: torch.Tensor) -> bool:
    return format_of(tensor) == _FRACTAL_NZ


def check_fractal(parameter: Parameter, tensor: torch.Tensor) -> None:
    """A view of a FRACTAL_NZ tensor has ordinary strides, which say nothing of where its elements are."""
    whole = stored(parameter, tensor)
    *stack, rows, columns = whole.shape
    width = columns * tensor.itemsize
    padded = math.prod(stack) * (rows + -rows % FRACTAL_ROWS) * (width + -width % FRACTAL_BYTES)
    # It counts the items that the storage was made with. 4-bit weights may be cast as bytes, and then viewed as int32.
    size = _torch_npu.get_storage_size(tensor)
    is_all = padded == size * tensor.itemsize or (parameter.is_nibbles and padded == size)
    base = whole if tensor._base is None else tensor._base
    has_same_rows = base.shape[-2:-1] == (rows,) and base.shape[-1] * base.itemsize == width
    if not (whole.is_contiguous() and whole.storage_offset() == 0 and has_same_rows and is_all):
        how = "the transpose of a whole" if parameter.is_transposed else "a whole"
        raise ValueError(f"`{parameter.name}` must be {how} FRACTAL_NZ tensor, and no other view of one")


def new_table(words: bytes, device: torch.device) -> torch.Tensor:
    if is_capturing():
        raise RuntimeError(
            "a new list of tensors needs an upload, which a graph cannot capture; call once before with the same "
            "tensors, and give a list of results as `out`"
        )
    return torch.from_numpy(np.frombuffer(words, np.int64).copy()).to(device)


def shared_table(words: bytes, device: torch.device) -> torch.Tensor:
    """A table says only where tensors are, so it serves every list that lies there."""
    key = words, device
    table = _shared_tables.get(key, _captured_tables.get(key))
    if table is None:
        table = new_table(words, device)
        if len(_shared_tables) >= _MAX_SHARED_TABLES:
            # A queued kernel on any stream may still read one.
            for owner in {owner for _, owner in _shared_tables}:
                _torch_npu.npu.synchronize(owner)
            _shared_tables.clear()
        _shared_tables[key] = table
    elif is_capturing():
        _captured_tables[key] = table
    return table
