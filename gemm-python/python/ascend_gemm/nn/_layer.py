"""What dense and grouped layers share: packed buffers that move, cast, save and load, and the kernel that takes them."""

import warnings
from collections.abc import Callable, Mapping
from typing import Any, cast

import torch

from .. import _arrays
from .._kernel import Kernel, shared
from .._packed import Packed
from . import _codes
from ._scheme import Target
from ._weights import Weights, from_floats

_INPUT = "kernel_"
_ORDER = "column_order"
_LABEL = "scheme"


class Layer(torch.nn.Module):
    """Its buffers are the kernel's inputs. A call reads them from plain attributes, which `_bind` keeps in step."""

    kernel: Kernel
    _b: Packed | torch.Tensor
    _inputs: dict[str, torch.Tensor]
    _order: torch.Tensor | None

    def __init__(self, name: str, weights: Weights, target: Target, tables: Mapping[str, str]) -> None:
        """`tables` has the text of each by the spec that it serves."""
        super().__init__()
        self._name, self._tables = name, dict(tables)
        self._pack(weights, target)

    @property
    def is_quantised(self) -> bool:
        return self._formats["b"].element not in ("f16", "bf16", "f32")

    def dequantised_weight(self, dtype: torch.dtype = torch.float32) -> torch.Tensor:
        """A new tensor of what the weights mean: [out_features, in_features], after any axis for the experts."""
        return self._unpacked().dequantised().to(dtype, copy=True, memory_format=torch.contiguous_format)

    dequantized_weight = dequantised_weight

    def extra_repr(self) -> str:
        return f"{self._label()}, {self._target.dtype} on {self._target.arch}"

    def _label(self) -> str:
        """All that gives the buffers their meaning."""
        blocks = {name: f" {list(self._formats[name].block)}" for name in ("scales", "zeros") if name in self._formats}
        formats = [f"{name}: {each.element}{blocks.get(name, '')}" for name, each in sorted(self._formats.items())]
        formats += [] if self._order is None else ["act-order"]
        return ", ".join([f"in_features={self.in_features}", f"out_features={self.out_features}", *formats])

    def _kernel_for(self, spec: str) -> Kernel:
        return shared(self._tables.get(spec, spec))

    def _pack(self, weights: Weights, target: Target, in_place: bool = False) -> None:
        """Writing `in_place`, where the tensors are alike, keeps a captured graph valid."""
        kernel = self._kernel_for(weights.scheme.spec(target, self._name))
        with torch.inference_mode(False):
            buffers = {} if weights.order is None else {_ORDER: weights.order}
            for name, tensor in weights.tensors.items():
                is_nibbles = weights.formats[name].element in _codes.NIBBLES
                if name == "b":
                    tensor = tensor.cpu() if kernel._signature.parameters[1].is_fractal else tensor
                    packed = kernel.pack(_codes.paired(tensor.mT).mT if is_nibbles else tensor)
                    tensor = packed.data if isinstance(packed, Packed) else packed
                else:
                    tensor = (_codes.paired(tensor) if is_nibbles else tensor).contiguous()
                buffers[_INPUT + name] = tensor
            buffers = {name: tensor.to(target.device) for name, tensor in buffers.items()}
        self._scheme, self._formats, self._shape = weights.scheme, weights.formats, weights.shape
        self.in_features, self.out_features = weights.shape[-2:]
        self._bind(self._overwritten(buffers) if in_place else buffers, target)

    def _overwritten(self, buffers: dict[str, torch.Tensor]) -> dict[str, torch.Tensor]:
        def kept(old: torch.Tensor | None, new: torch.Tensor) -> torch.Tensor:
            if old is None or (old.shape, old.dtype, old.device) != (new.shape, new.dtype, new.device):
                return new
            return old.copy_(new)

        return {name: kept(self._buffers.get(name), new.detach()) for name, new in buffers.items()}

    def _bind(self, buffers: dict[str, torch.Tensor], target: Target) -> None:
        kernel = self._kernel_for(self._scheme.spec(target, self._name))
        inputs: dict[str, Any] = {}
        for parameter in kernel._signature.parameters:
            if (key := _INPUT + parameter.name) not in buffers:
                continue
            if parameter.is_fractal:
                inputs[parameter.name] = Packed(buffers[key], self._shape, parameter.form)
                continue
            # Chips differ on the layout of scales, and a move need not keep strides.
            if not _arrays.stored(parameter, buffers[key]).is_contiguous():
                buffers[key] = _arrays.copied(parameter, buffers[key])
            inputs[parameter.name] = buffers[key]
        self._buffers.clear()
        for name, tensor in buffers.items():
            self.register_buffer(name, tensor, persistent=False)
        self.kernel, self._target = kernel, target
        self._b, self._inputs, self._order = inputs.pop("b"), inputs, buffers.get(_ORDER)

    def _held(self) -> dict[str, torch.Tensor]:
        return cast("dict[str, torch.Tensor]", self._buffers)

    def _unpacked(self) -> Weights:
        *stack, k, n = self._shape
        tensors = {name: self._held()[_INPUT + name] for name in self._formats}
        b = self.kernel._signature.parameters[1]
        if b.is_nibbles:
            tensors["b"] = _codes.unpaired(_codes.unpacked(tensors["b"], (*stack, n, (k + 1) // 2)), k).mT
        elif b.is_fractal:
            dtype = getattr(torch, b.dtypes[0])
            tensors["b"] = _codes.unpacked(tensors["b"], (*stack, n, k * dtype.itemsize)).view(dtype).mT
        if "zeros" in tensors and self._formats["zeros"].element == "i4":
            tensors["zeros"] = _codes.unpaired(tensors["zeros"], tensors["scales"].shape[-1])
        return Weights(self._scheme, self._formats, tensors, self._order)

    def _floats(self, dtype: torch.dtype) -> tuple[torch.Tensor, torch.Tensor | None]:
        """The weight and bias of a layer that is not quantised."""
        tensors = self._unpacked().tensors
        return tensors["b"].mT.to(dtype), tensors["bias"].to(dtype) if "bias" in tensors else None

    def _target_after(self, fn: Callable[[torch.Tensor], torch.Tensor]) -> Target:
        """What a move or a cast is to. One that no kernel serves is an error."""
        before = self._target
        probe = fn(torch.empty(0, dtype=before.dtype, device=before.device))
        target = before.moved(probe.dtype, probe.device)
        spec = self._scheme.spec(target, self._name)
        if self._scheme.spec(before, self._name) in self._tables and spec not in self._tables:
            message = f"the tuning tables are not for {target.dtype} on {target.arch}, so the layers now run untuned"
            warnings.warn(message, stacklevel=1)
        return target

    def _apply(self, fn: Callable[[torch.Tensor], torch.Tensor], recurse: bool = True) -> Any:
        """A cast changes the activations' type and any float weights, but never codes or scales."""
        before, target = self._target, self._target_after(fn)
        if target.dtype != before.dtype and not self.is_quantised:
            self._pack(from_floats(*self._floats(target.dtype), None, target, self._name), target)
        elif target.dtype != before.dtype:
            self._bind({name: tensor.to(target.device) for name, tensor in self._held().items()}, target)
        else:
            self._bind({name: _uncast(fn, tensor) for name, tensor in self._held().items()}, target)
        return self

    def _state(self) -> dict[str, torch.Tensor]:
        """A float layer's is that of the layer which it replaced."""
        if self.is_quantised:
            label = torch.tensor(list(self._label().encode()), dtype=torch.uint8, device="cpu")
            return {_LABEL: label} | self._held()
        weight, bias = self._floats(self._target.dtype)
        return {"weight": weight} if bias is None else {"weight": weight, "bias": bias}

    def _load(self, state: dict[str, torch.Tensor], device: torch.device) -> None:
        target = self._target.moved(self._target.dtype, device)
        if self.is_quantised:
            buffers = {name: state[name].to(device, copy=True) for name in self._buffers}
            self._bind(self._overwritten(buffers), target)
        else:
            weight, bias = state["weight"].to(target.dtype, copy=True), state.get("bias")
            bias = None if bias is None else bias.to(target.dtype, copy=True)
            self._pack(from_floats(weight, bias, None, target, self._name), target, in_place=True)

    def _save_to_state_dict(self, destination: dict[str, Any], prefix: str, keep_vars: bool) -> None:
        destination.update({prefix + name: tensor.contiguous() for name, tensor in self._state().items()})

    def _load_from_state_dict(
        self,
        state_dict: dict[str, Any],
        prefix: str,
        local_metadata: dict[str, Any],
        strict: bool,
        missing_keys: list[str],
        unexpected_keys: list[str],
        error_msgs: list[str],
    ) -> None:
        own = self._state()
        given = {name: state_dict.pop(prefix + name) for name in own if prefix + name in state_dict}
        missing_keys += [prefix + name for name in own if name not in given]
        super()._load_from_state_dict(
            state_dict, prefix, local_metadata, strict, missing_keys, unexpected_keys, error_msgs
        )
        if fault := self._fault(given, own):
            error_msgs.append(f"layer {self._name}: {fault}")
        elif given:
            is_assigned = local_metadata.get("assign_to_params_buffers", False)
            first = next(tensor for name, tensor in given.items() if name != _LABEL)
            self._load(own | given, first.device if is_assigned else self._target.device)

    def _fault(self, given: dict[str, Any], own: dict[str, torch.Tensor]) -> str | None:
        for name, tensor in given.items():
            if not isinstance(tensor, torch.Tensor):
                return f"`{name}` must be a tensor, not {type(tensor).__name__}"
            if name == _LABEL and tensor.dtype == torch.uint8:
                if (label := bytes(tensor.flatten().tolist()).decode(errors="replace")) != self._label():
                    return f"it has ({self._label()}), but was saved with ({label})"
            elif tensor.shape != own[name].shape:
                return f"`{name}` has the shape {list(tensor.shape)}, but must have {list(own[name].shape)}"
            elif tensor.dtype != own[name].dtype and (self.is_quantised or not tensor.is_floating_point()):
                return f"`{name}` is {tensor.dtype}, but must be {own[name].dtype}"
        if self.is_quantised and given and len(given) < len(own):
            return f"its tensors only make sense together, and `{min(own.keys() - given.keys())}` is missing"
        return None


def _uncast(fn: Callable[[torch.Tensor], torch.Tensor], tensor: torch.Tensor) -> torch.Tensor:
    applied = fn(tensor)
    return applied if applied.dtype == tensor.dtype else tensor.to(applied.device)
