"""An operator's two ways in: straight to a launch that was planned once, or through a custom op for torch's tracers."""

from collections.abc import Callable, Sequence
from typing import Any

import torch

from .._no_gradient import refuse_gradient
from ._arguments import Call, check_tensor
from ._operands import storage_key

Plan = Callable[[Sequence[Any]], Any]

_MAX_PLANS = 4096
_plans: dict[object, Plan] = {}


class Operator:
    """Its first three tensors are the activation, the weight and the activation's scale, which alone change with m.

    `plan` may depend on nothing that the key leaves out. Whatever else is wrong with a call, the kernel refuses.
    """

    def __init__(
        self,
        name: str,
        tensors: Sequence[str],
        settings: Sequence[str],
        plan: Callable[[Call], Plan],
        fake: Callable[[Call], Any],
        lists: Sequence[str] = (),
        results: str = "Tensor",
    ) -> None:
        self._tensors, self._settings, self._plan, self._lists = tuple(tensors), tuple(settings), plan, tuple(lists)
        count = len(tensors)
        parameters = [f"Tensor{'[]' * (each in lists)}? {each}" for each in tensors]
        schema = f"({', '.join(parameters + [f'int? {each}' for each in settings])}) -> {results}"

        def real(*values: Any) -> Any:
            return self._run(values[:count], values[count:])

        self._op = torch.library.custom_op(f"ascend_gemm::{name}", real, mutates_args=(), schema=schema)
        self._op.register_fake(lambda *values: fake(self._call(values[:count], values[count:])))
        refuse_gradient(self._op)

    def __call__(self, tensors: tuple[Any, ...], settings: tuple[Any, ...]) -> Any:
        if torch.compiler.is_compiling() or torch._C._len_torch_dispatch_stack() or torch._C._is_tracing():
            return self._op(*tensors, *settings)
        return self._run(tensors, settings)

    def _run(self, tensors: Sequence[Any], settings: tuple[Any, ...]) -> Any:
        try:
            plan = _plans[self._key(tensors, settings)]
        except (KeyError, AttributeError, TypeError, RuntimeError):
            plan = None
        return (plan or self._new_plan(tensors, settings))(tensors)

    def _key(self, tensors: Sequence[Any], settings: tuple[Any, ...]) -> object:
        x, weight, token, *others = tensors
        shape = x.shape
        rows: object
        if len(shape) == 2:
            rows = shape[1], token is None or (token.dtype, token.ndim, token.numel() == 1 != shape[0])
        else:
            rows = shape, token is None or (token.dtype, token.shape)
        key = [self, settings, x.dtype, x.device, rows]
        for each in weight if self._lists else (weight,):
            key += each.dtype, each.shape, each.stride(), storage_key(each)
        for each in others:
            if each is None:
                key.append(None)
            elif self._lists and isinstance(each, list):
                key.append(tuple([(member.dtype, member.shape, member.device) for member in each]))
            else:
                key.append((each.dtype, each.shape))
        return tuple(key)

    def _new_plan(self, tensors: Sequence[Any], settings: tuple[Any, ...]) -> Plan:
        for name, value in zip(self._tensors, tensors, strict=True):
            if value is not None and name not in self._lists:
                check_tensor(name, value)
        plan = self._plan(self._call(tensors, settings))
        if len(_plans) >= _MAX_PLANS:
            _plans.clear()
        _plans[self._key(tensors, settings)] = plan
        return plan

    def _call(self, tensors: Sequence[Any], settings: Sequence[Any]) -> Call:
        return Call(self._tensors, tensors, dict(zip(self._settings, settings, strict=True)))
