"""`ag.ops` under torch.compile, and with tensors that hold no data."""

import ascend_gemm as ag
import operator_cases as cases
import pytest
import torch
from operator_cases import (
    assert_result,
    one_kernel_for_each_spec,  # noqa: F401
)
from torch._dynamo.testing import CompileCounterWithBackend
from torch._subclasses import FakeTensorMode
from torch.utils._pytree import tree_leaves, tree_map_only

COMPILED = [
    (cases.w8a8_dynamic, "npu"),
    (cases.w8a8_experts_in_lists, "npu"),
    (cases.mxfp4, "cpu"),
    (cases.w4a16_with_a_short_last_group, "cpu"),
    (cases.groups_listed_on_the_host, "cpu"),
    (cases.swiglu, "cpu"),
]


@pytest.mark.parametrize(("make", "device"), COMPILED, indirect=["device"])
def test_one_graph_serves_every_batch_size(make, device):
    torch.compiler.reset()
    counter, name = CompileCounterWithBackend("aot_eager"), make(5).operator.__name__

    def function(arguments):
        # The offset that SwiGLU returns holds no value.
        results = tree_leaves(getattr(ag.ops, name)(**arguments))[:2]
        return results, [each.shape for each in results]

    compiled = torch.compile(function, backend=counter, dynamic=True, fullgraph=True)
    for m in (7, 17, 33):
        arguments = make(m).on(device).arguments
        (found, promised), (expected, real) = compiled(arguments), function(arguments)
        assert promised == real
        assert_result(found, [each.cpu() for each in expected])
    assert counter.frame_count == 1


@pytest.mark.parametrize("make", cases.ON_BOTH + cases.ON_THE_HOST)
def test_fake_and_meta_results_have_the_real_shapes_and_types(make):
    def described(results):
        return [(each.shape, each.dtype) for each in tree_leaves(results)]

    case, mode = make(5).on("cpu"), FakeTensorMode()
    fakes = tree_map_only(torch.Tensor, mode.from_tensor, case.arguments)
    with mode:
        assert described(case(**fakes)) == described(case.expected)
    assert described(case.on("meta")()) == described(case.expected)


@pytest.mark.parametrize("is_compiled", [False, True])
@pytest.mark.parametrize("make", [cases.w8a8_dynamic, cases.w8a8_experts_in_lists])
def test_only_a_backward_pass_that_runs_is_an_error(make, is_compiled):
    torch.compiler.reset()
    case = make(5).on("cpu")
    operator, arguments = case.operator, case.arguments
    tree_leaves(arguments["scale"])[0].requires_grad_()
    results = torch.compile(
        lambda: operator(**arguments), backend="aot_eager", fullgraph=True, disable=not is_compiled
    )()
    assert_result(results, case.expected)
    with pytest.raises(RuntimeError, match="no gradient"):
        tree_leaves(results)[0].sum().backward()
