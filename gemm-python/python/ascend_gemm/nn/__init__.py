"""Runs a PyTorch model's linear layers and experts on our kernels. `convert` makes the modules that are named here."""

from ._convert import convert
from ._experts import Experts, GroupedLinear
from ._linear import Linear

__all__ = ["Experts", "GroupedLinear", "Linear", "convert"]
