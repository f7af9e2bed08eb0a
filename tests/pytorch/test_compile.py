"""torch.compile traces through an op by its fake implementation."""

import pytest
import torch
import torch_npu
from support import assert_equal, npu, whole
from torch._dynamo.testing import CompileCounterWithBackend
from torch._subclasses import FakeTensorMode

F32 = torch.float32


def test_one_graph_serves_every_batch_size(load):
    linear, counter = load("linear"), CompileCounterWithBackend("aot_eager")

    @torch.compile(backend=counter, fullgraph=True, dynamic=True)
    def layer(x, weight, bias):
        return linear.run(x + 1, weight.t(), bias=bias, alpha=0.5) * 2

    weight, bias = whole(24, 40, dtype=F32), whole(24, dtype=F32)
    for m in (5, 37, 64):
        x = whole(m, 40, dtype=F32)
        assert_equal(
            layer(*npu(x, weight, bias)), (0.5 * (x + 1) @ weight.t() + bias).relu() * 2
        )
    assert counter.frame_count == 1


def test_one_graph_serves_leading_axes(load):
    linear, counter = load("linear"), CompileCounterWithBackend("aot_eager")

    @torch.compile(backend=counter, fullgraph=True, dynamic=True)
    def layer(x, weight, bias):
        return linear.run(x, weight.t(), bias=bias, alpha=1.0)

    weight, bias = whole(24, 40, dtype=F32), whole(24, 1, dtype=F32)
    for rows in [(2, 5), (3, 7)]:
        x = whole(*rows, 40, dtype=F32)
        assert_equal(layer(*npu(x, weight, bias)), (x @ weight.t() + bias.t()).relu())
    assert counter.frame_count == 1


def test_an_in_place_result_survives_compilation(load):
    op, (x, weight, old, row) = (
        load("class"),
        (whole(9, 20), whole(20, 17), whole(9, 17), whole(9)),
    )
    a, b, c, r = npu(x, weight, old, row)
    torch.compile(
        lambda: op.run(a, b, c, lambda_=1.0, torch=r, self_=1.0),
        backend="aot_eager",
        fullgraph=True,
    )()
    assert_equal(c, x @ weight + old + row[:, None])


def test_the_fake_agrees_with_the_kernel(load):
    a, b, pairs = npu(whole(10, 24), whole(24, 24), torch.tensor([[1, 3]]))
    checks = ("test_schema", "test_faketensor")
    torch.library.opcheck(load("column_major_c")._op, (a, b.t()), test_utils=checks)
    torch.library.opcheck(load("listed")._op, (a, [b, b], pairs), test_utils=checks)


def test_the_fake_checks_shapes_and_builds_nothing(load):
    op = load("requantised")
    with FakeTensorMode():
        a, b = (
            torch.empty(shape, dtype=torch.int8, device="npu:1")
            for shape in [(5, 8), (8, 6)]
        )
        channel, token = torch.empty(6, device="npu:1"), torch.empty(5, device="npu:1")
        y, scales = torch.ops.ascend_gemm.requantised_op(a, b, channel, token)
        assert (y.shape, y.dtype, y.device) == ((5, 6), torch.int8, a.device)
        assert (scales.shape, scales.dtype) == ((5,), F32)
        y, scales = op.run(a[None], b, channel=channel[None], token=token.view(1, 5, 1))
        assert (y.shape, scales.shape) == ((1, 5, 6), (1, 5))
        with pytest.raises(ValueError, match=r"channel must be \[n\] with n = 6"):
            op.run(a, b, channel=token, token=channel)
    assert (
        op._library.cache_info().currsize == 0 and torch_npu.npu.current_device() == 0
    )
