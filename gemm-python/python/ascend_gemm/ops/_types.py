"""Element types, by the names that a spec gives them, and the ways in which torch_npu's callers name them."""

from typing import TypeAlias

import torch

TypeCode: TypeAlias = torch.dtype | int | None

FLOATS = ("f16", "bf16", "f32")
FP8 = ("f8e4m3", "f8e5m2")
NIBBLES = ("i4", "f4e2m1")

# Each with torch's name, torch's number and CANN's number. A dtype reaches an operator as torch's number.
_TYPES = [
    ("f16", "float16", 5, 1),
    ("bf16", "bfloat16", 15, 27),
    ("f32", "float32", 6, 0),
    ("i8", "int8", 1, 2),
    ("u8", "uint8", 0, 4),
    ("i32", "int32", 3, 3),
    ("i64", "int64", 4, 9),
    ("i64", "uint64", 29, 10),
    ("i4", "quint4x2", 16, 29),
    ("f8e4m3", "float8_e4m3fn", 24, 36),
    ("f8e5m2", "float8_e5m2", 23, 35),
    ("e8m0", "float8_e8m0fnu", 44, 37),
    ("f4e2m1", "float4_e2m1fn_x2", 45, 40),
]
# torch_npu's own constants, such as `torch_npu.float8_e8m0fnu`, are CANN's numbers plus this.
_CANN_OFFSET = 256

_ELEMENTS: dict[object, str] = {
    code: element
    for element, name, number, cann_number in _TYPES
    for code in (getattr(torch, name, number), number, _CANN_OFFSET + cann_number)
}
DTYPES = {element: getattr(torch, name) for element, name, _, _ in reversed(_TYPES) if hasattr(torch, name)}


def element_of(dtype: torch.dtype) -> str:
    return _ELEMENTS.get(dtype, str(dtype))


def named_element(name: str, code: object, default: str) -> str:
    """What an argument such as `output_dtype` asks for."""
    if code is None:
        return default
    if not isinstance(code, torch.dtype | int) or isinstance(code, bool):
        raise TypeError(f"`{name}` must be a dtype, not {code!r}")
    if code not in _ELEMENTS:
        raise TypeError(f"`{name}` is {code}, a type that is not served")
    return _ELEMENTS[code]


def spelt(*elements: str) -> str:
    """For a message, in torch's words."""
    words = [{"i4": "int4"}.get(each) or str(DTYPES.get(each, each)).removeprefix("torch.") for each in elements]
    return " or ".join(filter(None, [", ".join(words[:-1]), words[-1]]))
