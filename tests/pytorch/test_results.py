"""Each way in which an op takes its tensors, against PyTorch's own product on the CPU."""

import ctypes

import pytest
import torch
import torch_npu
from support import assert_equal, npu, whole

F32, I8 = torch.float32, torch.int8


@pytest.mark.parametrize("m,n,k", [(37, 70, 50), (1, 1, 1), (0, 8, 8), (5, 7, 0)])
@pytest.mark.parametrize("device", ["npu:0", "npu:1"])
def test_linear(load, device, m, n, k):
    x, weight, bias = (
        whole(m, k, dtype=F32),
        whole(n, k, dtype=F32),
        whole(n, dtype=F32),
    )
    a, w, b = npu(x, weight, bias, device=device)
    y = load("linear").run(a, w.t(), bias=b, alpha=0.5)
    assert str(y.device) == device and torch_npu.npu.current_device() == 0
    assert_equal(y, (0.5 * x @ weight.t() + bias).relu())


def test_a_table_runs_its_entry_or_the_auto_policy(load):
    words, length = (ctypes.c_uint64 * 2)(), ctypes.c_size_t(2)
    weight, scales = whole(32, 96, dtype=I8), whole(1, 96)
    # The entry's tile is a third of n wide, and the policy starts one core for so little.
    for m, blocks in [(8, 3), (9, 1)]:
        x = whole(m, 32)
        a, b, s = npu(x, weight, scales)
        assert_equal(load("tuned").run(a, b, scales=s), x @ (weight * scales))
        ctypes.CDLL("libruntime.so").standInLastLaunch(words, ctypes.byref(length))
        assert words[1] == blocks


def test_leading_axes_and_unit_axes(load):
    x, weight, scales = whole(2, 3, 32), whole(32, 96, dtype=I8), whole(96)
    a, b, s = npu(x, weight, scales)
    for given in (s, s[:, None], s[None]):
        assert_equal(load("tuned").run(a, b, scales=given), x @ (weight * scales))
    with pytest.raises(ValueError, match=r"a is \[3, 2, 32\].*make it contiguous"):
        load("tuned").run(a.transpose(0, 1), b, scales=s)
    with pytest.raises(ValueError, match=r"scales must be \[1, n\]"):
        load("tuned").run(a, b, scales=s.view(2, 48))


def test_slices_are_read_in_place(load):
    x, weight, bias = (
        whole(40, 90, dtype=F32),
        whole(80, 64, dtype=F32),
        whole(99, dtype=F32),
    )
    a, w, b = npu(x, weight, bias)
    y = load("linear").run(a[1::2, 3:53], w[5:, :50].t(), bias=b[7:82], alpha=2.0)
    assert_equal(y, (2 * x[1::2, 3:53] @ weight[5:, :50].t() + bias[7:82]).relu())


def test_a_launch_follows_the_task_queue_on_the_current_stream(load):
    linear = load("linear")
    a, w, b = npu(torch.zeros(16, 16), torch.ones(16, 16), torch.zeros(16))
    assert_equal(linear.run(a, w.t(), bias=b, alpha=1.0), torch.zeros(16, 16))
    stream = torch_npu.npu.Stream(a.device)
    torch_npu.npu.set_stream(stream)
    a.fill_(1)
    assert torch_npu._tasks
    assert_equal(linear.run(a, w.t(), bias=b, alpha=1.0), torch.full((16, 16), 16))
    words, length = (ctypes.c_uint64 * 1)(), ctypes.c_size_t(1)
    ctypes.CDLL("libruntime.so").standInLastLaunch(words, ctypes.byref(length))
    assert words[0] == stream.npu_stream


def test_a_column_major_result(load):
    x, weight = whole(20, 33), whole(50, 33)
    a, w = npu(x, weight)
    y = load("column_major_c").run(a, w.t())
    assert y.stride() == (1, 20)
    assert_equal(y, x @ weight.t())


def test_a_batch_may_share_an_input(load):
    batched, (x, weight) = load("batched"), (whole(3, 9, 20), whole(3, 20, 17))
    a, b = npu(x, weight)
    assert_equal(batched.run(a, b), x @ weight)
    assert_equal(batched.run(a, b[1]), x @ weight[1])
    assert_equal(batched.run(a[2].expand(3, 9, 20), b), x[2] @ weight)
    assert_equal(batched.run(a[::2], b[1:]), x[::2] @ weight[1:])
    with pytest.raises(ValueError, match="no input has a first axis"):
        batched.run(a[0], b[0])


def test_an_in_place_result_and_names_that_python_reserves(load):
    x, weight, old, row = whole(9, 20), whole(20, 17), whole(9, 30), whole(9)
    a, b, c, r = npu(x, weight, old, row)
    assert load("class").run(a, b, c[:, 2:19], lambda_=2.0, torch=r, self_=0.5) is None
    old[:, 2:19] = 2 * x @ weight + 0.5 * old[:, 2:19] + row[:, None]
    assert_equal(c, old)
    with pytest.raises(ValueError, match="c is written, but overlaps a"):
        load("class").run(c[:, :20], b, c[:, 2:19], lambda_=1.0, torch=r, self_=1.0)


def by_groups(x, weights, sizes):
    parts = [
        rows @ weight for rows, weight in zip(x[: sum(sizes)].split(sizes), weights)
    ]
    return torch.cat([*parts, torch.zeros(len(x) - sum(sizes), weights[0].shape[1])])


def test_packed_quantised_experts(load):
    x, weights, sizes = whole(12, 24, dtype=I8), whole(3, 24, 40, dtype=I8), [2, 0, 7]
    channel, token, bias = (
        whole(3, 40, dtype=F32),
        whole(12, dtype=F32),
        whole(3, 40, dtype=F32),
    )
    a, plain, *rest = npu(x, weights, channel, token, bias, torch.tensor(sizes))
    rest = dict(zip(["channel", "token", "bias", "groups"], rest))
    experts, packed = load("w8a8_grouped"), torch_npu.npu_format_cast(plain, 29)
    expected = by_groups(x.float(), weights * channel[:, None], sizes) * token[:, None]
    expected[:9] += bias.repeat_interleave(torch.tensor(sizes), 0)
    assert_equal(experts.run(a, packed, **rest), expected)

    with pytest.raises(ValueError, match=r"format 2, but must have FRACTAL_NZ"):
        experts.run(a, plain, **rest)
    with pytest.raises(ValueError, match="a whole FRACTAL_NZ tensor"):
        experts.run(a[:, :20], packed[:, :20], **rest)
    with pytest.raises(
        ValueError, match=r"groups must be \[count\] with count = 3, but is \[2\]"
    ):
        experts.run(a, packed, **rest | {"groups": rest["groups"][:2]})


def test_a_cast_that_torch_npu_ignored_is_explained(load, monkeypatch):
    monkeypatch.setattr(torch.npu.config, "allow_internal_format", False)
    a, w = npu(whole(5, 70, dtype=I8), whole(40, 70, dtype=I8))
    with pytest.raises(ValueError, match=r"torch\.npu\.config\.allow_internal_format"):
        load("nz_i8_transposed").run(a, torch_npu.npu_format_cast(w, 29).t())


def test_packed_weights_as_pytorch_keeps_them(load):
    x, weight = whole(5, 70, dtype=I8), whole(40, 70, dtype=I8)
    a, w = npu(x, weight)
    op, packed = load("nz_i8_transposed"), torch_npu.npu_format_cast(w, 29)
    assert_equal(op.run(a, packed.t()), x.float() @ weight.float().t())
    with pytest.raises(ValueError, match="the transpose of a whole"):
        op.run(a[:, :40], packed)
    with pytest.raises(ValueError, match="a has the NPU format 29"):
        op.run(torch_npu.npu_format_cast(a, 29), packed.t())


def test_a_list_of_weights_under_a_sparse_list(load):
    x, weights = whole(10, 24), [whole(24, 40) for _ in range(3)]
    a, pairs = npu(x, torch.tensor([[2, 3], [0, 6]]))
    y = load("listed").run(a, npu(*weights), groups=pairs)
    assert_equal(y, by_groups(x, [weights[2], weights[0]], [3, 6]))


def test_groups_along_k(load):
    x, gradient = whole(30, 9), whole(30, 17)
    a, b, ends = npu(x, gradient, torch.tensor([11, 11, 30]))
    parts = zip(x.split([11, 0, 19]), gradient.split([11, 0, 19]))
    assert_equal(
        load("grouped_k").run(a.t(), b, groups=ends),
        torch.stack([p.t() @ q for p, q in parts]),
    )


def test_a_gated_kernel_with_two_outputs(load):
    x, weights = whole(6, 24, dtype=I8), whole(1, 24, 40, dtype=I8)
    channel, token = torch.rand(1, 40), torch.rand(6)
    a, b, *rest = npu(x, weights, channel, token, torch.tensor([6]))
    rest = dict(zip(["channel", "token", "groups"], rest))
    y, scales = load("expert_swiglu").run(a, torch_npu.npu_format_cast(b, 29), **rest)
    gate, up = (x.float() @ weights[0].float() * channel * token[:, None]).chunk(
        2, dim=1
    )
    expected = torch.nn.functional.silu(gate) * up
    torch.testing.assert_close(scales.cpu(), expected.abs().amax(1) / 127)
    assert (y.cpu() - expected / scales.cpu()[:, None]).abs().max() <= 0.501


def test_the_small_policy(load):
    x, weight = whole(33, 90), whole(90, 150)
    assert_equal(load("small").run(*npu(x, weight)), x @ weight)


@pytest.mark.parametrize(
    "change,error,words",
    [
        (
            lambda a, b, v: (a.half(), b, v),
            TypeError,
            "a is torch.float16, but must be torch.float32",
        ),
        (
            lambda a, b, v: (a, b, v.cpu()),
            ValueError,
            "bias is on cpu, but a is on npu:0",
        ),
        (lambda a, b, v: (a, b.to("npu:1"), v), ValueError, "b is on npu:1"),
        (lambda a, b, v: (a.cpu(), b.cpu(), v.cpu()), ValueError, "runs on an NPU"),
        (lambda a, b, v: (a, b[None], v), ValueError, "but has 3 axes"),
        (lambda a, b, v: (a, b[1:], v), ValueError, "with k = 8"),
        (lambda a, b, v: (a, b.contiguous(), v), ValueError, "must be column-major"),
        (lambda a, b, v: (a[:1].expand(4, 8), b, v), ValueError, "must be row-major"),
        (lambda a, b, v: (a[:, ::2], b[:4], v), ValueError, "must be row-major"),
        (lambda a, b, v: (a, b, v[:1].expand(6)), ValueError, "must be contiguous"),
    ],
)
def test_nothing_is_copied_or_cast(load, change, error, words):
    a, w, bias = npu(torch.ones(4, 8), torch.ones(6, 8), torch.ones(6))
    a, b, bias = change(a, w.t(), bias)
    with pytest.raises(error, match=words):
        load("linear").run(a, b, bias=bias, alpha=1.0)


def test_further_outputs_follow_c_in_alphabetical_order(load):
    x, weight, residual = whole(5, 24), whole(24, 70), whole(5, 70)
    a, b, r = npu(x, weight, residual)
    y, squares, stream = load("residual_and_norm").run(a, b, residual=r)
    product = x.float() @ weight.float()
    assert_equal(stream, product + residual)
    assert_equal(squares, product.square().sum(1))
    expected = torch.nn.functional.rms_norm(product + residual, [70], eps=1e-6)
    torch.testing.assert_close(y.cpu(), expected.half())


def test_two_weights_and_a_scale_for_each_expert(load):
    x, gate, up, sizes = whole(9, 24), whole(3, 24, 20), whole(3, 24, 20), [2, 0, 7]
    a, b, second, groups = npu(x, gate, up, torch.tensor(sizes))
    gates, ups = (by_groups(x.float(), w.float(), sizes) for w in (gate, up))
    y = load("two_weights").run(a, b, up=second, groups=groups)
    torch.testing.assert_close(y.cpu(), (torch.nn.functional.silu(gates) * ups).half())

    scales = torch.tensor([1, 2, 4], dtype=torch.bfloat16)
    y = load("per_group").run(a, b, expert=scales.to("npu:0"), groups=groups)
    assert_equal(y, by_groups(x.float(), gate * scales[:, None, None], sizes))


def test_a_prologue_reads_a_weight_for_each_k(load):
    x, gamma = whole(4, 40), whole(40, dtype=torch.bfloat16)
    weights = whole(1, 40, 24, dtype=I8)
    a, b, g, groups = npu(x, weights, gamma, torch.tensor([4]))
    op = load("static_quantisation")
    assert_equal(op.run(a, b, gamma=g, groups=groups), (x * gamma) @ weights[0].float())
    with pytest.raises(ValueError, match="gamma must be"):
        op.run(a, b, gamma=g[:24], groups=groups)
