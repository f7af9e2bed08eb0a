"""An operator's arguments as planning sees them: names, types and shapes, but no data."""

from collections.abc import Callable, Collection, Sequence
from typing import Any, NamedTuple

import torch

from ._types import DTYPES, FP8, element_of, named_element, spelt

Step = Callable[[Any], Any]


class Argument(NamedTuple):
    name: str
    place: int  # among the tensors of a call
    dtype: torch.dtype
    element: str
    shape: tuple[int, ...]
    steps: tuple[Step, ...] = ()  # what each call does to the tensor before the kernel gets it

    def then(self, step: Step, element: str | None = None) -> "Argument":
        return self._replace(steps=(*self.steps, step), element=element or self.element)

    def viewed(self, element: str) -> "Argument":
        dtype = DTYPES[element]
        return self.then(lambda tensor: tensor.view(dtype), element)

    def expect(self, *elements: str, when: str = "") -> None:
        if self.element not in elements:
            raise TypeError(f"`{self.name}` is {spelt(self.element)}, but must be {spelt(*elements)} {when}".strip())


class Call:
    """The first call of its kind. The tensors come in the order of their names."""

    def __init__(self, names: Sequence[str], tensors: Sequence[Any], settings: dict[str, Any]) -> None:
        self._tensors = {name: (place, tensors[place]) for place, name in enumerate(names)}
        self.settings = settings

    def tensor(self, name: str) -> Any:
        return self._tensors[name][1]

    def required(self, name: str, typed_by: str | None = None) -> Argument:
        argument = self.optional(name, typed_by)
        if argument is None:
            raise TypeError(f"`{name}` is missing")
        return argument

    def optional(self, name: str, typed_by: str | None = None) -> Argument | None:
        """A list of tensors becomes their stack. `typed_by` is the setting that may say what its bytes are."""
        place, value = self._tensors[name]
        if value is None:
            if typed_by and self.settings[typed_by] is not None:
                raise ValueError(f"`{typed_by}` is given, but `{name}` is not")
            return None
        first = first_of(name, value)
        argument = Argument(name, place, first.dtype, element_of(first.dtype), tuple(first.shape))
        if isinstance(value, list):
            argument = argument._replace(shape=(len(value), *first.shape)).then(torch.stack)
        element = self.declared(name, first, typed_by)
        if element == argument.element:
            return argument
        return argument.viewed(element if element in FP8 else "u8")._replace(element=element)

    def declared(self, name: str, tensor: torch.Tensor, typed_by: str | None) -> str:
        own = element_of(tensor.dtype)
        if typed_by is None:
            return own
        element = named_element(typed_by, self.settings[typed_by], own)
        carriers = ("u8", "i8") if element in (*FP8, "e8m0", "f4e2m1") else ("i32",) if element == "i4" else ()
        if element != own and own not in carriers:
            raise TypeError(f"`{typed_by}` is {spelt(element)}, but `{name}` is {spelt(own)}")
        return element

    def refuse(self, *names: str, when: str = "") -> None:
        for name in names:
            if (self.settings[name] if name in self.settings else self.tensor(name)) is not None:
                raise ValueError(f"`{name}` is not served {when}".strip())


def first_of(name: str, value: Any) -> torch.Tensor:
    """The tensor, or the first of a list whose tensors are all alike."""
    members = value if isinstance(value, list) else [value]
    for member in members:
        check_tensor(name, member)
        if (member.dtype, member.shape, member.device) != (members[0].dtype, members[0].shape, members[0].device):
            raise ValueError(f"the tensors of `{name}` must have one type, shape and device")
    first: torch.Tensor = members[0]
    return first


def check_tensor(name: str, value: object) -> None:
    if not isinstance(value, torch.Tensor):
        raise TypeError(f"`{name}` must be a tensor, not {type(value).__name__}")
    if value.layout != torch.strided:
        raise TypeError(f"`{name}` must be a dense tensor")


def choice(name: str, value: Any, choices: Collection[int]) -> int:
    """`None` is 0, as it is for the vendor."""
    if value is not None and not isinstance(value, int):
        raise TypeError(f"`{name}` must be a whole number, not {type(value).__name__}")
    if (value or 0) not in choices:
        raise ValueError(f"`{name}` is {value}, but must be one of {list(choices)}")
    return value or 0
