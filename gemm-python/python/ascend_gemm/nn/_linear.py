"""The layers that stand for `torch.nn.Linear`, and for GPT-2's `Conv1D`."""

import warnings
from collections.abc import Callable, Mapping
from typing import Any

import torch

from ._layer import Layer
from ._on_demand import OnDemand
from ._scheme import Target
from ._weights import Weights, from_floats


class Linear(Layer):
    """`input @ weight.T + bias` in one launch. It has no gradient."""

    def __init__(
        self, name: str, weights: Weights, target: Target, tables: Mapping[str, str], has_k_first: bool = False
    ) -> None:
        super().__init__(name, weights, target, tables)
        self._has_k_first = has_k_first
        self._has_folded_bias = weights.has_folded_bias()

    def forward(self, input: torch.Tensor) -> torch.Tensor:
        if self._order is not None:
            input = self._ordered(input, self._order)
        output: torch.Tensor = self.kernel(input, self._b, **self._inputs)
        return output

    def _ordered(self, input: torch.Tensor, order: torch.Tensor) -> torch.Tensor:
        # The kernel could no longer tell that it was too wide.
        if input.shape[-1] != self.in_features:
            raise ValueError(f"layer {self._name} has {self.in_features} inputs, but got {input.shape[-1]}")
        return input.index_select(-1, order)

    @property
    def weight(self) -> torch.Tensor:
        """Read-only, and unpacked for each use of its values."""
        shape = self._shape if self._has_k_first else self._shape[::-1]
        return OnDemand.of(f"the weight of layer {self._name}", shape, self._target, self._read_weight)

    @property
    def bias(self) -> torch.Tensor | None:
        """Read-only."""
        if "bias" not in self._inputs and not self._has_folded_bias:
            return None
        return OnDemand.of(f"the bias of layer {self._name}", self._shape[1:], self._target, self._read_bias)

    def _read_weight(self) -> torch.Tensor:
        if not torch.compiler.is_compiling():
            message = "a converted layer's `weight` is unpacked for each use; if the model does that, skip the layer"
            warnings.warn(message, stacklevel=1)
        return self._turned(self.dequantised_weight(self._target.dtype)).contiguous()

    def _read_bias(self) -> torch.Tensor:
        bias = self._unpacked().bias() if self._has_folded_bias else self._inputs["bias"]
        assert bias is not None
        return bias.to(self._target.dtype, copy=True)

    def _turned(self, weight: torch.Tensor) -> torch.Tensor:
        return weight.T if self._has_k_first else weight

    def _state(self) -> dict[str, torch.Tensor]:
        state = super()._state()
        return state if self.is_quantised else state | {"weight": self._turned(state["weight"])}

    def _load(self, state: dict[str, torch.Tensor], device: torch.device) -> None:
        super()._load(state if self.is_quantised else state | {"weight": self._turned(state["weight"])}, device)

    def __setattr__(self, name: str, value: Any) -> None:
        if name in ("weight", "bias") and name not in self._parameters:
            raise AttributeError(f"the {name} of layer {self._name} is packed and cannot be set; use load_state_dict")
        super().__setattr__(name, value)


class TiedLinear(Linear):
    """It shares a parameter with another module. So it keeps its parameters, and packs them again when they change."""

    def tie(self, weight: torch.nn.Parameter, bias: torch.nn.Parameter | None) -> None:
        self._parameters.update(weight=weight, bias=bias)
        self._packed_from = self._stamp()

    def forward(self, input: torch.Tensor) -> torch.Tensor:
        if not torch.compiler.is_compiling():
            self._follow()
        return super().forward(input)

    @property
    def weight(self) -> torch.Tensor:
        weight = self._parameters["weight"]
        assert weight is not None
        return weight

    @property
    def bias(self) -> torch.Tensor | None:
        return self._parameters["bias"]

    def _stamp(self) -> list[tuple[int, int]]:
        tensors = self._parameters.values()
        return [(each.data_ptr(), 0 if each.is_inference() else each._version) for each in tensors if each is not None]

    def _follow(self, is_forced: bool = False) -> None:
        stamp = self._stamp()
        if (is_forced or stamp != self._packed_from) and not self.weight.is_meta:
            target = self._target.moved(self.weight.dtype, self.weight.device)
            # An f32 buffer is the parameter's own memory, which may now be another module's alone.
            in_place = target == self._target and target.dtype != torch.float32
            self._pack(from_floats(self._turned(self.weight), self.bias, None, target, self._name), target, in_place)
            self._packed_from = stamp

    def _unpacked(self) -> Weights:
        self._follow()
        return super()._unpacked()

    def _apply(self, fn: Callable[[torch.Tensor], torch.Tensor], recurse: bool = True) -> Any:
        if self._target_after(fn).device.type == "meta":
            super()._apply(fn)
        parameters = torch.nn.Module()
        parameters._parameters = self._parameters
        parameters._apply(fn)  # type: ignore[no-untyped-call]
        self._follow()
        return self

    def _save_to_state_dict(self, *arguments: Any) -> None:
        torch.nn.Module._save_to_state_dict(self, *arguments)

    def _load_from_state_dict(self, *arguments: Any) -> None:
        torch.nn.Module._load_from_state_dict(self, *arguments)
        self._follow(is_forced=True)
