"""A spec that is being put together, with the operator's argument behind each of its own."""

import copy
import json
import math

from .._kernel import shared
from ._arguments import Argument, Call
from ._launch import Launch, renamed
from ._operands import ASCEND_950, Weight, arch_for, as_parameter
from ._types import NIBBLES

POLICY = "auto"


class Recipe:
    def __init__(self, call: Call, x: Argument, weight: Weight, result: str) -> None:
        self.call, self.x, self.weight, self.result = call, x, weight, result
        self.arch = arch_for(call, x)
        self.epilogue = "acc"
        self.settings: dict[str, object] = {"policy": POLICY, "arch": self.arch}
        self.fields: dict[str, dict[str, object]] = {"c": {"type": result}}
        self.arguments: dict[str, Argument] = {}
        if self.arch == ASCEND_950 and weight.layout.startswith("fractal") and weight.argument.element in NIBBLES:
            # There the width of a strip follows the type of the other operand.
            raise ValueError(f"a 4-bit `{weight.argument.name}` in FRACTAL_NZ is not served on Ascend 950")
        self.add("a", x)
        self.add("b", weight.argument, layout=weight.layout, list=weight.is_list)

    @property
    def is_grouped(self) -> bool:
        return "groups" in self.fields

    def own_shape(self, argument: Argument) -> tuple[int, ...]:
        """Without the axes that count the groups or the batch."""
        return argument.shape[1:] if self.is_grouped else argument.shape[-2:]

    def is_single(self, argument: Argument) -> bool:
        """Whether one value serves a whole matrix."""
        return math.prod(self.own_shape(argument)) == 1

    def add(self, name: str, argument: Argument, **keys: object) -> str:
        self.fields[name] = {"type": argument.element, **keys}
        self.arguments[name] = argument
        return name

    def add_columns(self, name: str, argument: Argument) -> str:
        """A value for each column, or one for all."""
        return self.add(name, argument, per="group" if self.is_single(argument) else "column")

    def add_groups(self, argument: Argument, split: str, kind: str) -> None:
        argument.expect("i64")
        self.add("groups", argument, split=split, list=kind)

    def copy(self) -> "Recipe":
        other = copy.copy(self)
        other.settings, other.fields, other.arguments = dict(self.settings), dict(self.fields), dict(self.arguments)
        return other

    def launch(self) -> Launch:
        lines = [*_pairs(self.settings | {"epilogue": self.epilogue}), "[args]"]
        lines += [f"{name} = {{ {', '.join(_pairs(keys))} }}" for name, keys in self.fields.items()]
        try:
            kernel = shared("\n".join(lines))
        except ValueError as error:
            names = {name: each.name for name, each in self.arguments.items()}
            together = ", ".join(f"`{name}`" for name in names)
            reason = str(error).split(": ", str(error).startswith("line "))[-1]
            raise renamed(ValueError(f"no kernel serves these {together} together: {reason}"), names) from None
        weight = as_parameter(self.call, self.weight, kernel._signature.parameters[1])
        return Launch(kernel, self.arguments | {"b": weight})


def _pairs(keys: dict[str, object]) -> list[str]:
    return [f"{key} = {json.dumps(value)}" for key, value in keys.items()]
