"""A forward pass on an input that requires a gradient. Only a backward pass that really runs is an error.

`torch.compile` traces the backward pass in advance, so the error has to come from inside an operator.
"""

from collections.abc import Callable
from typing import Any

import torch


@torch.library.custom_op("ascend_gemm::no_gradient", mutates_args=())
def _no_gradient(gradient: torch.Tensor, inputs: int) -> torch.Tensor:
    raise RuntimeError("a layer that ascend_gemm.nn converted has no gradient")


@_no_gradient.register_fake
def _no_gradient_fake(gradient: torch.Tensor, inputs: int) -> torch.Tensor:
    return gradient.new_empty((*gradient.shape[:-1], inputs))


class _ForwardOnly(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, input: torch.Tensor, run: Callable[[torch.Tensor], torch.Tensor]) -> torch.Tensor:
        ctx.inputs = input.shape[-1]
        return run(input.detach())

    @staticmethod
    def backward(ctx: Any, gradient: torch.Tensor) -> tuple[torch.Tensor, None]:
        return _no_gradient(gradient, ctx.inputs), None


def forward_only(input: torch.Tensor, run: Callable[[torch.Tensor], torch.Tensor]) -> torch.Tensor:
    output: torch.Tensor = _ForwardOnly.apply(input, run)  # type: ignore[no-untyped-call]
    return output
