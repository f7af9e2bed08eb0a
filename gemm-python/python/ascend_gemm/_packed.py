"""Weights that have been made ready for a kernel, once."""

from dataclasses import dataclass, field
from typing import Any

from . import _native


@dataclass(frozen=True, eq=False)
class Packed:
    """A weight in the cube's fractals, from `Kernel.pack`."""

    data: Any = field(repr=False)
    """Its bytes as flat uint8, which may be stored or moved to another device; or the FRACTAL_NZ tensor that it wraps."""
    shape: tuple[int, ...]
    """In elements: [k, n], after any axis for the groups."""
    form: str
    """Its type and layout."""
    label: str = field(init=False, repr=False)

    def __post_init__(self) -> None:
        if not all(hasattr(length, "__index__") and length >= 0 for length in self.shape):
            raise ValueError(f"`shape` must have whole lengths, but is {self.shape}")
        object.__setattr__(self, "shape", tuple(self.shape))
        # A compiled graph takes text as a constant, whereas it could make the lengths symbolic.
        object.__setattr__(self, "label", f"{self.form}:{'x'.join(map(str, self.shape))}")


@dataclass(frozen=True, eq=False)
class PackedList:
    """A list of weights with its table on the device, from `Kernel.pack`. A call does not look at each again."""

    tensors: tuple[Any, ...] = field(repr=False)
    members: _native.Members = field(repr=False)
    kernel: Any = field(repr=False)

    def __reduce__(self) -> tuple[Any, ...]:
        # A copy's tensors lie elsewhere.
        return self.kernel.pack, (self.tensors,)


def relabelled(data: Any, label: str) -> Packed:
    form, _, shape = label.partition(":")
    return Packed(data, tuple(map(int, shape.split("x"))), form)
