"""The experts modules of transformers 5, which keep all experts in one tensor, as grouped kernels."""

import copy
from typing import Any

import torch

from ._layer import Layer


class GroupedLinear(Layer):
    """One projection of all experts, in one launch."""

    def forward(self, input: torch.Tensor, counts: torch.Tensor) -> torch.Tensor:
        """`input` is sorted by expert, and `counts` has the number of rows that each gets. Any later row gives zeros."""
        if self._order is not None:
            if input.ndim != 2 or input.shape[1] != self.in_features:
                raise ValueError(f"layer {self._name} takes [rows, {self.in_features}], not {list(input.shape)}")
            rows = torch.arange(input.shape[0], device=input.device)
            experts = torch.searchsorted(counts.cumsum(0)[:-1], rows, right=True)
            input = input.gather(1, self._order[experts])
        output: torch.Tensor = self.kernel(input, self._b, groups=counts, **self._inputs)
        return output


class Experts(torch.nn.Module):
    """Sorts the tokens by expert, with no wait for the device. The gate and any norm remain the model's own code."""

    _original: Any
    _ups: tuple[str, ...]

    @staticmethod
    def replace(module: torch.nn.Module, projections: dict[str, GroupedLinear]) -> None:
        """The last projection is `down_proj`. The others' outputs are joined."""
        # The copy shares the module's tables of parameters and children, so it follows every move and load.
        vars(module).update(_original=copy.copy(module), _ups=tuple(projections)[:-1])
        for name in stacks_of(module):
            del module._parameters[name]
            module._parameters.pop(f"{name}_bias", None)
        module._modules.update(projections)
        module.__class__ = Experts
        module.register_state_dict_post_hook(_join_state)  # type: ignore[no-untyped-call]

    def forward(self, hidden_states: torch.Tensor, top_k_index: torch.Tensor, top_k_weights: torch.Tensor) -> Any:
        original, down, top_k = self._original, self.get_submodule("down_proj"), top_k_index.shape[-1]
        # An index one past the last expert stands for none.
        count, choices = self._layer("down_proj")._shape[0], top_k_index.flatten().long()
        counts = choices.new_zeros(count + 1).scatter_add(0, choices, torch.ones_like(choices))[:count]
        # An NPU sorts integers on its slow scalar cores.
        order = choices.float().argsort()

        rows = hidden_states.flatten(0, -2).index_select(0, order // top_k)
        ups = [self._layer(name)(rows, counts) for name in self._ups]
        up = ups[0] if len(ups) == 1 else torch.cat(ups, -1)
        rows = down(original._apply_gate(up) if original.has_gate else original.act_fn(up), counts)
        if getattr(original, "has_post_expert_norm", False):
            experts = choices[order].clamp(max=count - 1)
            rows = original._apply_post_expert_norm(rows, experts) * (choices[order] < count).unsqueeze(-1)

        rows = torch.empty_like(rows).index_copy(0, order, rows).view(-1, top_k, rows.shape[-1])
        total = (rows * top_k_weights.reshape(-1, top_k, 1)).sum(1).to(hidden_states.dtype)
        return total.view(*hidden_states.shape[:-1], rows.shape[-1])

    def _layer(self, name: str) -> GroupedLinear:
        layer = self._modules[name]
        assert isinstance(layer, GroupedLinear)
        return layer

    def _float_state(self, prefix: str) -> list[tuple[str, list[str], bool]]:
        """Each key of the original module, the keys of its parts here, and whether it has k first."""
        up, down = stacks_of(self._original)
        stacks = {up: self._ups, down: (down,)}
        return [
            (prefix + stack + ending, [f"{prefix}{part}.{leaf}" for part in parts], is_turned)
            for stack, parts in stacks.items()
            for ending, leaf, is_turned in [("", "weight", self._original.is_transposed), ("_bias", "bias", False)]
            if all(not self._layer(part).is_quantised for part in parts)
            and (leaf == "weight" or "bias" in self._layer(parts[0])._formats)
        ]

    def _load_from_state_dict(self, state_dict: dict[str, Any], prefix: str, *arguments: Any) -> None:
        for key, parts, is_turned in self._float_state(prefix):
            if isinstance(whole := state_dict.get(key), torch.Tensor) and whole.ndim > 1:
                del state_dict[key]
                pieces = (whole.mT if is_turned else whole).tensor_split(len(parts), 1)
                state_dict.update(zip(parts, pieces, strict=True))
        super()._load_from_state_dict(state_dict, prefix, *arguments)


def _join_state(module: Experts, state_dict: dict[str, Any], prefix: str, local_metadata: Any) -> None:
    for key, parts, is_turned in module._float_state(prefix):
        whole = torch.cat([state_dict.pop(part) for part in parts], 1)
        state_dict[key] = whole.mT.contiguous() if is_turned else whole


def stacks_of(module: torch.nn.Module) -> tuple[str, str]:
    """The names of an experts module's two weights."""
    return "gate_up_proj" if module.has_gate else "up_proj", "down_proj"
