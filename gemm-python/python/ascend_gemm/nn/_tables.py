"""The folder of tuning tables that `tune --model` wrote."""

import functools
import os
import warnings
from pathlib import Path
from typing import NamedTuple

from .. import _native
from .._kernel import shared

_batch_invariant = functools.cache(_native.batch_invariant_spec)


class _Table(NamedTuple):
    file: Path
    text: str
    sides: set[tuple[int, int]]
    """The k and n of each entry."""


class Tables:
    def __init__(self, folder: str | os.PathLike[str] | None) -> None:
        self._by_fallback: dict[str, _Table] = {}
        self._used: set[Path] = set()
        if folder is None:
            return
        files = sorted(file for file in Path(folder).glob("*.toml") if not file.name.startswith("."))
        if not files:
            raise ValueError(f"`tables` must be a folder with .toml files, which {os.fspath(folder)} is not")
        for file in files:
            text = _native.Kernel.read(file)
            table = _Table(file, text, {(k, n) for _, n, k in _native.tuned_shapes(text)})
            other = self._by_fallback.setdefault(shared(text)._native.fallback(), table)
            if other is not table:
                raise ValueError(f"`tables` has two for one kernel: {other.file} and {file}")

    def serves(self, spec: str, k: int, n: int) -> bool:
        table = self._find(spec)
        return table is not None and (k, n) in table.sides

    def take(self, spec: str, k: int, n: int) -> dict[str, str]:
        """The spec's table, if there is one. It counts as used if it was tuned for these sizes."""
        table = self._find(spec)
        if table is None:
            return {}
        if (k, n) in table.sides or not table.sides:
            self._used.add(table.file)
        return {spec: table.text}

    def report_unused(self, arches: set[str]) -> None:
        unused = [table for table in self._by_fallback.values() if table.file not in self._used]
        if not unused:
            return
        message = f"`tables` has {', '.join(table.file.name for table in unused)}, which no layer matches"
        if others := {shared(table.text).arch for table in unused} - arches:
            message += f"; its arch is {min(others)}, so convert on that NPU or give its `soc`"
        else:
            message += " in types and sizes"
        if not self._used:
            raise ValueError(message)
        warnings.warn(message, stacklevel=3)

    def _find(self, spec: str) -> _Table | None:
        if not self._by_fallback:
            return None
        found = [self._by_fallback[each] for each in {spec, _batch_invariant(spec)} if each in self._by_fallback]
        if len(found) > 1:
            raise ValueError(f"`tables` has two for one kernel: {found[0].file} and {found[1].file}")
        return found[0] if found else None
