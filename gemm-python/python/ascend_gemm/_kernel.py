"""The `Kernel` class."""

import functools
import operator
import os
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

from . import _arrays, _native, _signature
from ._packed import PackedList

_MAX_SIZE = 2**31 - 1


class Request(NamedTuple):
    m: int
    n: int
    k: int
    groups: list[int] | None
    batch: int | None
    device: str | None
    soc: str | None


class Kernel:
    """A spec or a tuning table. It is compiled for a device by the first call there, and any thread may use it."""

    def __init__(self, text: str) -> None:
        """The same as `from_toml`."""
        if not isinstance(text, str):
            raise TypeError(f"`text` must be a spec in TOML, not {type(text).__name__}; Kernel.from_file reads a file")
        self._native = _native.Kernel(text)
        self._text = self._native.to_toml()
        family, has_two_weights, parameters = self._native.describe()
        self._signature = _signature.Signature(family, has_two_weights, tuple(map(_signature.parameter, parameters)))

    @staticmethod
    def from_toml(text: str) -> "Kernel":
        """Reads the text of a spec file or of a tuning table."""
        return Kernel(text)

    @staticmethod
    def from_file(path: str | os.PathLike[str]) -> "Kernel":
        """Reads a spec file or a tuning table."""
        return Kernel(_native.Kernel.read(path))

    def to_toml(self) -> str:
        """The text that `from_toml` and the command line read."""
        return self._text

    @property
    def name(self) -> str:
        return self._native.name

    @property
    def arch(self) -> str:
        return self._native.arch

    def __call__(self, /, *operands: Any, **arguments: Any) -> Any:
        """Runs the kernel: on the simulator for host data, and on torch's current stream for NPU tensors.

        `a`, `b` and an in-place `c` may come first. The rest go by their names in the spec. The result is `c`, or a
        tuple of it and the other outputs in alphabetical order. `out=` gives `c`, or such a tuple, to write into.
        """
        torch = sys.modules.get("torch")
        if torch is None or not (
            torch.compiler.is_compiling() or torch._C._len_torch_dispatch_stack() or torch._C._is_tracing()
        ):
            results = self._native.call(operands, arguments, False)
            if results is not NotImplemented:
                return results
        from . import torch_ops

        return torch_ops.call(self, operands, arguments)

    def pack(self, weight: Any) -> Any:
        """Makes `b` ready, once, on the device where it is. Pass the result as `b`.

        A fractal layout gives a `Packed`, a list a `PackedList`, and any other layout an array. A torch tensor that
        is right already is shared, and not copied.
        """
        b = self._signature.parameters[1]
        if not b.is_list:
            return _arrays.laid_out(b, weight)
        if isinstance(weight, PackedList):
            weight = weight.tensors
        if not isinstance(weight, list | tuple):
            raise TypeError(f"`b` must be a list of matrices, not {type(weight).__name__}")
        tensors = tuple(_arrays.laid_out(b, each) for each in weight)
        return PackedList(tensors, self._native.members(tensors), self)

    def check(
        self,
        m: int,
        n: int,
        k: int,
        *,
        groups: Iterable[int] | None = None,
        batch: int | None = None,
        device: str | None = None,
        soc: str | None = None,
    ) -> _native.Accuracy:
        """Holds the kernel against a reference on seeded inputs, and raises `KernelError` if it is wrong.

        `groups` has each group's size. `device` is "sim" or "npu:N", by default as ASCEND_GEMM_DEVICE says.
        """
        return self._native.check(_request(m, n, k, groups, batch, device, soc))

    def estimate(
        self,
        m: int,
        n: int,
        k: int,
        *,
        groups: Iterable[int] | None = None,
        batch: int | None = None,
        soc: str | None = None,
        warm: bool = False,
    ) -> _native.Profile:
        """Estimates a launch's time on a chip, with an empty L2 unless `warm`."""
        return self._native.estimate(_request(m, n, k, groups, batch, "sim", soc), warm)

    def tune(
        self,
        m: int,
        n: int,
        k: int,
        *,
        groups: Iterable[int] | None = None,
        batch: int | None = None,
        device: str | None = None,
        soc: str | None = None,
        warm: bool = False,
        batch_invariant: bool = False,
    ) -> "Kernel":
        """A new kernel, whose table also has the fastest entry that was found for this shape."""
        return Kernel(self._native.tune(_request(m, n, k, groups, batch, device, soc), warm, batch_invariant))

    def emit(self, unit: int = 0) -> str:
        """The Ascend C. A table or the auto policy has several kernels, which `unit` counts from 0."""
        units = self._native.units()
        if _size("unit", unit) >= len(units):
            raise ValueError(f"`unit` is {unit}, but this kernel's last is {len(units) - 1}")
        return units[unit]

    def emit_project(self, directory: str | os.PathLike[str], *, force: bool = False) -> None:
        """Writes a CMake project for C and PyTorch. Only `force` replaces a file that has other contents."""
        files = {Path(directory, name): text.encode() for name, text in self._native.project()}
        for path, contents in files.items():
            if not force and path.exists() and path.read_bytes() != contents:
                raise FileExistsError(f"{path} is there with other contents; force=True replaces it")
        Path(directory).mkdir(parents=True, exist_ok=True)
        for path, contents in files.items():
            path.write_bytes(contents)

    def __reduce__(self) -> tuple[Any, ...]:
        return shared, (self._text,)

    def __repr__(self) -> str:
        return f"<Kernel {self.name}({', '.join(each.name for each in self._signature.parameters)}) for {self.arch}>"


@functools.cache
def shared(text: str) -> Kernel:
    """One kernel for each text, so that it is loaded once."""
    return Kernel(text)


def _size(name: str, value: Any) -> int:
    try:
        size = operator.index(value)
    except TypeError:
        raise TypeError(f"`{name}` must be a whole number, not {value!r}") from None
    if not 0 <= size <= _MAX_SIZE:
        raise ValueError(f"`{name}` is {size}, but must be from 0 to {_MAX_SIZE}")
    return size


def _request(
    m: int, n: int, k: int, groups: Iterable[int] | None, batch: int | None, device: str | None, soc: str | None
) -> Request:
    if groups is not None and not isinstance(groups, Iterable):
        raise TypeError(f"`groups` must have the size of each group, but is {groups!r}")
    return Request(
        _size("m", m),
        _size("n", n),
        _size("k", k),
        None if groups is None else [_size("groups", size) for size in groups],
        None if batch is None else _size("batch", batch),
        None if device is None else str(device),
        None if soc is None else str(soc),
    )
