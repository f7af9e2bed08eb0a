"""The `weight` and `bias` of a converted layer, for code that reads them in place of calling it."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch.utils._pytree import tree_map_only

from ._scheme import Target


class OnDemand(torch.Tensor):
    """Its type, shape and device cost nothing, and its values are made for each use. It cannot be written.

    That it overrides `__torch_function__` also keeps `TransformerEncoderLayer` off the path that bypasses its layers.
    """

    _what: str
    _make: Callable[[], torch.Tensor]

    @staticmethod
    def of(what: str, shape: Sequence[int], target: Target, make: Callable[[], torch.Tensor]) -> torch.Tensor:
        if torch.compiler.is_compiling():
            return make()
        tensor = torch.Tensor._make_wrapper_subclass(OnDemand, shape, dtype=target.dtype, device=target.device)
        vars(tensor).update(_what=what, _make=make)
        return tensor

    def _refusal(self) -> RuntimeError:
        return RuntimeError(f"{self._what} is packed and cannot be written; use load_state_dict")

    @classmethod
    def __torch_function__(cls, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        name = getattr(func, "__name__", "")
        if name == "__setitem__" or name == "__set__" and getattr(func.__self__, "__name__", "") == "data":
            if isinstance(args[0], OnDemand):
                raise args[0]._refusal()
        elif name in ("tolist", "numpy", "__array__", "__repr__", "__deepcopy__", "__reduce_ex__"):
            args = (args[0]._make(), *args[1:])
        with torch._C.DisableTorchFunctionSubclass():
            return func(*args, **kwargs or {})

    @classmethod
    def __torch_dispatch__(cls, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:  # type: ignore[override]
        kwargs = kwargs or {}
        if func is torch.ops.aten.detach.default:
            return cls.of(args[0]._what, args[0].shape, Target("", args[0].dtype, args[0].device), args[0]._make)
        for index, argument in enumerate(func._schema.arguments):
            value = args[index] if index < len(args) else kwargs.get(argument.name)
            if isinstance(value, OnDemand) and argument.alias_info and argument.alias_info.is_write:
                raise value._refusal()
        args, kwargs = tree_map_only(OnDemand, lambda tensor: tensor._make(), (args, kwargs))
        return func(*args, **kwargs)
