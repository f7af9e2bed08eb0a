"""Narrow numbers and fractals, taken apart by operators that an NPU has and `torch.compile` can trace."""

import torch

from .._arrays import FRACTAL_BYTES, FRACTAL_ROWS

NIBBLES = ("i4", "f4e2m1")
_E2M1 = (0.0, 0.5, 1.0, 1.5, 2.0, 3.0, 4.0, 6.0)
_FP8 = {"f8e4m3": torch.float8_e4m3fn, "f8e5m2": torch.float8_e5m2, "e8m0": torch.float8_e8m0fnu}


def paired(codes: torch.Tensor) -> torch.Tensor:
    """Two to a byte along the last axis, the earlier in the low half."""
    codes = torch.nn.functional.pad(codes, (0, codes.shape[-1] % 2))
    return codes[..., 0::2] | codes[..., 1::2] << 4


def unpaired(pairs: torch.Tensor, length: int) -> torch.Tensor:
    return torch.stack([pairs & 15, pairs >> 4], -1).flatten(-2)[..., :length]


def unpacked(fractals: torch.Tensor, shape: tuple[int, ...]) -> torch.Tensor:
    """The matrices of bytes that have this shape."""
    *stack, rows, width = shape
    strips = fractals.view(*stack, -1, rows + -rows % FRACTAL_ROWS, FRACTAL_BYTES)
    return strips.transpose(-2, -3).flatten(-2)[..., :rows, :width].contiguous()


def values(element: str, codes: torch.Tensor) -> torch.Tensor:
    """As f32. Atlas A2 converts none of the narrow types, so they are looked up."""
    if element == "i4":
        table = torch.tensor([*range(8), *range(-8, 0)], device="cpu")
    elif element == "f4e2m1":
        table = torch.tensor([*_E2M1, *[-level for level in _E2M1]], device="cpu")
    elif element in _FP8:
        table = torch.arange(256, dtype=torch.uint8, device="cpu").view(_FP8[element])
    else:
        return codes.float()
    return table.float().to(codes.device)[codes.view(torch.uint8).int()]
