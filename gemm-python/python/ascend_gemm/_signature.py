"""What a kernel takes, as plain data that `torch.compile` can read."""

from typing import Any, NamedTuple


class Parameter(NamedTuple):
    name: str
    form: str  # its type and layout
    dtypes: tuple[str, ...]  # the first is that of a new output
    axes: tuple[tuple[str, int], ...]  # each with how much of it shares a value, where 0 is all; none for a scalar
    is_stacked: bool  # whether an axis for the groups or the batch comes first
    is_list: bool
    is_written: bool
    is_made: bool  # an output that the caller need not give
    is_weight: bool
    is_groups: bool
    is_transposed: bool
    is_fractal: bool
    is_nibbles: bool


class Signature(NamedTuple):
    family: str  # dense, batched, independent, or the axis that groups share out: rows or depth
    has_two_weights: bool
    parameters: tuple[Parameter, ...]


def parameter(fields: dict[str, Any]) -> Parameter:
    return Parameter(**fields)._replace(dtypes=tuple(fields["dtypes"]), axes=tuple(fields["axes"]))
