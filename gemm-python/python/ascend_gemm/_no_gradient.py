"""The backward pass of every operator here. torch.compile traces one whether or not it will run, so the error that it
raises has to come from inside an operator.
"""

from typing import Any

import torch


@torch.library.custom_op("ascend_gemm::gradient", mutates_args=())
def _gradient(results: list[torch.Tensor], shape: list[int], dtype: torch.dtype) -> torch.Tensor:
    raise RuntimeError("a kernel of ascend_gemm has no gradient")


@_gradient.register_fake
def _gradient_fake(results: list[torch.Tensor], shape: list[int], dtype: torch.dtype) -> torch.Tensor:
    return results[0].new_empty(shape, dtype=dtype)


def refuse_gradient(operator: Any) -> None:
    operator.register_autograd(_backward, setup_context=_keep_shapes)


def _keep_shapes(ctx: Any, inputs: tuple[Any, ...], output: Any) -> None:
    def kept(value: Any) -> Any:
        # An empty list counts as one of tensors.
        if isinstance(value, list) and all(isinstance(each, torch.Tensor) for each in value):
            return list(map(kept, value))
        return (value.shape, value.dtype) if isinstance(value, torch.Tensor) and value.requires_grad else None

    ctx.inputs = list(map(kept, inputs))


def _backward(ctx: Any, *results: Any) -> tuple[Any, ...]:
    flat = [each for result in results for each in (result if isinstance(result, list) else [result])]

    def gradient(kept: Any) -> Any:
        if isinstance(kept, list):
            return list(map(gradient, kept))
        return kept and _gradient([each for each in flat if each is not None], *kept)

    return tuple(map(gradient, ctx.inputs))
