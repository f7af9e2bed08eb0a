"""torch_npu's matrix-multiply operators, with their signatures and conventions, on this package's kernels.

CPU tensors run on the simulator, and NPU tensors on their NPU. What is not served is an error that names the argument.
"""

from ._grouped_matmul import npu_grouped_matmul
from ._quant_matmul import npu_quant_matmul
from ._swiglu_quant import npu_grouped_matmul_swiglu_quant
from ._weight_quant import npu_weight_quant_batchmatmul

__all__ = ["npu_grouped_matmul", "npu_grouped_matmul_swiglu_quant", "npu_quant_matmul", "npu_weight_quant_batchmatmul"]
