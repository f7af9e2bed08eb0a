"""What `ag.ops` computes, and what a warm call on an NPU does."""

import inspect

import operator_cases as cases
import pytest
import torch
from ascend_gemm import ops
from ascend_gemm.ops import _operator, _recipe
from kernels import calls, exact, nibbles
from operator_cases import F16, F32, I8, I32, K, N, Nz, assert_result, codes, powers
from operator_cases import one_kernel_for_each_spec as one_kernel_for_each_spec


@pytest.mark.parametrize(
    ("make", "device"),
    [(make, "cpu") for make in cases.ON_BOTH + cases.ON_THE_HOST] + [(make, "npu") for make in cases.ON_BOTH],
    indirect=["device"],
)
def test_results(make, device):
    # All but the first find a plan that was made for other tensors.
    for m in (5, 19):
        case = make(m).on(device)
        assert_result(case(), case.expected)
