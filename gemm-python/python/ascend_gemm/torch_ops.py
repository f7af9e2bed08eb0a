"""Kernels as PyTorch operators, for whatever has to see them: torch.compile, torch.export, autograd and fake tensors.

Two operators serve every kernel. Each takes the spec's text, so a graph that is cached or saved needs nothing else. Its
`labels` say what each tensor is: the argument's name, then "=" and the label of a packed weight.
Importing this module registers them, and it has no other public interface.
"""

from typing import Any

import numpy as np
import torch

from . import _arrays
from ._kernel import Kernel, shared
from ._no_gradient import refuse_gradient
from ._packed import Packed, PackedList, relabelled
from ._shapes import new_outputs
from ._signature import Signature


@torch.library.custom_op("ascend_gemm::run", mutates_args=())
def run(spec: str, labels: str, inputs: list[torch.Tensor], scalars: list[float]) -> list[torch.Tensor]:
    kernel = shared(spec)
    results = kernel._native.call((), _named(kernel._signature, labels, inputs, scalars), True)
    return _flat(results if isinstance(results, tuple) else [results])


@run.register_fake
def _run_fake(spec: str, labels: str, inputs: list[torch.Tensor], scalars: list[float]) -> list[torch.Tensor]:
    signature = shared(spec)._signature
    return _flat(new_outputs(signature, _named(signature, labels, inputs, scalars), False).values())


refuse_gradient(run)


@torch.library.custom_op("ascend_gemm::run_into", mutates_args=["out"])
def run_into(spec: str, labels: str, inputs: list[torch.Tensor], scalars: list[float], out: list[torch.Tensor]) -> None:
    kernel = shared(spec)
    kernel._native.call((), _named(kernel._signature, labels, inputs + out, scalars), True)


def call(kernel: Kernel, operands: tuple[Any, ...], arguments: dict[str, Any]) -> Any:
    signature = kernel._signature
    given = _by_name(signature, operands, arguments)
    written = [each for each in signature.parameters if each.is_written]
    if not isinstance(given["a"][0] if isinstance(given["a"], list) else given["a"], torch.Tensor):
        return kernel._native.call(operands, arguments, True)
    is_into = any(each.name in given for each in written)
    if is_into:
        given.update(new_outputs(signature, given, signature.family == "rows"))

    scalars = [float(given[each.name]) for each in signature.parameters if not each.axes]
    labels, inputs = _labelled(signature, given, False)
    if is_into:
        out_labels, out = _labelled(signature, given, True)
        if torch.is_grad_enabled() and any(tensor.requires_grad for tensor in inputs + out):
            raise RuntimeError("a kernel has no gradient, and one of its tensors requires that; use torch.no_grad()")
        run_into(kernel._text, ",".join(labels + out_labels), inputs, scalars, out)
        results = [given[each.name] for each in written]
    else:
        results = run(kernel._text, ",".join(labels), inputs, scalars)
        if written[0].is_list:
            count = len(results) - len(written) + 1
            results = [results[:count], *results[count:]]
    return results[0] if len(results) == 1 else tuple(results)


def _by_name(signature: Signature, operands: tuple[Any, ...], arguments: dict[str, Any]) -> dict[str, Any]:
    parameters = {each.name: each for each in signature.parameters}
    positional = ["a", "b"] if parameters["c"].is_made else ["a", "b", "c"]
    if len(operands) > len(positional):
        raise TypeError(f"the arguments after `{positional[-1]}` are passed by name")
    pairs = list(zip(positional, operands, strict=False))
    for name, value in arguments.items():
        outputs = [each.name for each in signature.parameters if each.is_written]
        if name in parameters:
            pairs.append((name, value))
        elif name != "out":
            raise TypeError(f"there is no argument `{name}`")
        elif not isinstance(value, tuple) or len(outputs) == 1:
            pairs.append(("c", value))
        elif len(value) == len(outputs):
            pairs += list(zip(outputs, value, strict=True))
        else:
            raise TypeError(f"`out` has {len(value)} tensors, but the kernel has {len(outputs)} outputs")

    given: dict[str, Any] = {}
    for name, value in pairs:
        if value is None:
            continue
        if name in given:
            raise TypeError(f"`{name}` is given twice")
        if parameters[name].is_list and not isinstance(value, list | tuple | PackedList):
            raise TypeError(f"`{name}` must be a list of matrices, not {type(value).__name__}")
        if parameters[name].is_list:
            value = list(value.tensors if isinstance(value, PackedList) else value)
        if parameters[name].is_groups and isinstance(value, list | tuple):
            value = _arrays.group_list(parameters[name], value)
        if not parameters[name].axes and isinstance(value, str | bytes):
            raise TypeError(f"`{name}` must be a number, not {type(value).__name__}")
        given[name] = _tensor(name, value) if parameters[name].is_groups else value
    for each in signature.parameters:
        if each.name not in given and not each.is_made:
            raise TypeError(f"`{each.name}` is missing")
    return given


def _tensor(name: str, value: Any) -> torch.Tensor:
    if not isinstance(value, torch.Tensor | np.ndarray):
        raise TypeError(f"`{name}` must be a numpy array or a torch tensor, not {type(value).__name__}")
    return value if isinstance(value, torch.Tensor) else torch.from_numpy(value)


def _labelled(signature: Signature, given: dict[str, Any], is_written: bool) -> tuple[list[str], list[torch.Tensor]]:
    labels, tensors = [], []
    for each in signature.parameters:
        if each.is_written != is_written or not each.axes:
            continue
        for value in given[each.name] if each.is_list else [given[each.name]]:
            labels.append(f"{each.name}={value.label}" if isinstance(value, Packed) else each.name)
            tensors.append(_tensor(each.name, value.data if isinstance(value, Packed) else value))
    return labels, tensors


def _named(signature: Signature, labels: str, tensors: list[torch.Tensor], scalars: list[float]) -> dict[str, Any]:
    named: dict[str, Any] = {each.name: [] for each in signature.parameters if each.is_list and not each.is_made}
    lists = {each.name for each in signature.parameters if each.is_list}
    for label, tensor in zip(labels.split(","), tensors, strict=True):
        name, _, packing = label.partition("=")
        value = relabelled(tensor, packing) if packing else tensor
        if name in lists:
            named.setdefault(name, []).append(value)
        else:
            named[name] = value
    return named | dict(zip((each.name for each in signature.parameters if not each.axes), scalars, strict=True))


def _flat(results: Any) -> list[torch.Tensor]:
    return [tensor for result in results for tensor in (result if isinstance(result, list) else [result])]
