"""A kernel, with the way from an operator's tensors to its arguments."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from .._kernel import Kernel
from ._arguments import Argument


class Launch:
    def __init__(self, kernel: Kernel, arguments: Mapping[str, Argument]) -> None:
        self._kernel = kernel
        self._call = kernel._native.call
        self._places = [(name, each.place) for name, each in arguments.items()]
        self._steps = [(name, step) for name, each in arguments.items() for step in each.steps]
        self._names = {name: each.name for name, each in arguments.items()}

    def bind(self, tensors: Sequence[Any]) -> dict[str, Any]:
        named = {}
        for name, place in self._places:
            named[name] = tensors[place]
        for name, step in self._steps:
            named[name] = step(named[name])
        return named

    def run(self, named: dict[str, Any]) -> Any:
        try:
            results = self._call((), named, False)
            return self._kernel(**named) if results is NotImplemented else results
        except (TypeError, ValueError) as error:
            raise renamed(error, self._names) from None

    def __call__(self, tensors: Sequence[Any]) -> Any:
        return self.run(self.bind(tensors))


def renamed(error: Exception, names: Mapping[str, str]) -> Exception:
    """A kernel's error, in the operator's words."""
    message = str(error).replace("the group list", "`groups`")
    return type(error)(re.sub(r"`(\w+)`", lambda match: f"`{names.get(match[1], match[1])}`", message))
