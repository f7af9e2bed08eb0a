"""Matrix-multiply kernels for Huawei Ascend NPUs. Host data runs on the built-in simulator.

Importing this needs numpy alone. `ascend_gemm.nn` and `ascend_gemm.ops` need PyTorch, and load on first use.
"""

import importlib
import os
from types import ModuleType
from typing import TYPE_CHECKING

from . import _native
from ._kernel import Kernel
from ._native import Accuracy, KernelError, Profile
from ._packed import Packed, PackedList

__all__ = ["Accuracy", "Kernel", "KernelError", "Packed", "PackedList", "Profile"]
__version__: str = _native.VERSION

os.register_at_fork(after_in_child=_native.after_fork)

if TYPE_CHECKING:
    from . import nn, ops

    __all__ += ["nn", "ops"]
else:

    def __getattr__(name: str) -> ModuleType:
        if name in ("nn", "ops"):
            return importlib.import_module(f".{name}", __name__)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
