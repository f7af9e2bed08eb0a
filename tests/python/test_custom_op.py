"""torch.compile, torch.export, fake tensors and autograd."""

import pytest
import torch
from operands import KERNELS, assert_equal, exact, nibbles, whole
from torch._dynamo.testing import CompileCounterWithBackend
from torch._subclasses import FakeTensorMode
from torch.fx.experimental.proxy_tensor import make_fx
from torch.utils._pytree import tree_leaves


@pytest.fixture(autouse=True)
def fresh():
    torch.compiler.reset()


def arguments(name, m, device="cpu"):
    def each(*shape, dtype=torch.float16):
        return whole(*shape, dtype=dtype, device=device)

    def counts():
        return torch.tensor([1, m - 2]).to(device)

    pack = KERNELS[name].pack
    return {
        "linear": lambda: {"a": each(2, m, 32), "b": each(16, 32).T, "bias": each(16, dtype=torch.float32), "alpha": 2},
        "gated": lambda: {"a": each(m, 32), "b": each(32, 48)},
        "columns": lambda: {"a": each(2, m, 32), "b": each(32, 16)},
        "several": lambda: {"a": each(m, 32), "b": each(32, 16), "residual": each(m, 16)},
        "batched": lambda: {"a": each(4, m, 32), "b": each(1, 4, 32, 16)},
        "experts": lambda: {"a": each(m, 32), "b": each(2, 32, 16), "groups": counts()},
        "listed": lambda: {"a": each(m, 32), "b": pack([each(32, 16), each(32, 16)]), "groups": counts()},
        "depth": lambda: {"a": each(m, 16).T, "b": each(m, 8), "groups": counts()},
        "independent": lambda: {"a": [each(m, 32), each(2, 8)], "b": [each(32, 16), each(8, 5)]},
        "w4a16": lambda: {
            "a": each(m, 64),
            "b": pack(nibbles(torch.randint(-8, 8, (16, 64))).to(device).T),
            "scales": each(2, 16),
            "zeros": nibbles(torch.randint(-2, 3, (2, 16))).to(device),
        },
    }[name]()


def assert_same(found, expected):
    for one, other in zip(tree_leaves(found), tree_leaves(expected), strict=True):
        assert (one.shape, one.stride(), one.dtype) == (other.shape, other.stride(), other.dtype)
        assert_equal(one, other)


NAMES = ["linear", "gated", "columns", "several", "batched", "experts", "listed", "depth", "independent", "w4a16"]


@pytest.mark.parametrize(
    ("name", "device"), [(name, "cpu") for name in NAMES] + [("linear", "npu")], indirect=["device"]
)
def test_one_graph_serves_every_batch_size(name, device):
    counter, kernel = CompileCounterWithBackend("aot_eager"), KERNELS[name]

    def function(given):
        results = kernel(**given)
        # The graph takes these from the fake implementation.
        return results, [(*each.shape, *each.stride()) for each in tree_leaves(results)]

    compiled = torch.compile(function, backend=counter, dynamic=True, fullgraph=True)
    for m in (3, 17, 130):
        given = arguments(name, m, device)
        (found, promised), (expected, real) = compiled(given), function(given)
        assert promised == real
        assert_same(found, expected)
    assert counter.frame_count == 1


@pytest.mark.parametrize("backend", [None, "aot_eager", "inductor"])
def test_out_writes_its_rows_alone(backend):
    x, w, buffer = whole(4, 32), whole(16, 32), whole(6, 16)
    expected = buffer.clone()
    expected[1:5] = exact(x) @ exact(w).T

    def function(x, w, buffer):
        KERNELS["plain"](x, w.T, out=buffer[1:5])

    (torch.compile(function, backend=backend, fullgraph=True) if backend else function)(x, w, buffer)
    assert_equal(buffer, expected)
    assert (x._version, w._version) == (0, 0)


def test_the_operators_keep_pytorchs_rules():
    KERNELS["plain"](whole(4, 32).to("meta"), whole(32, 16).to("meta"))
    run, run_into, text = (
        torch.ops.ascend_gemm.run.default,
        torch.ops.ascend_gemm.run_into.default,
        KERNELS["plain"].to_toml(),
    )
    assert [each.name for each in run_into._schema.arguments if each.is_write] == ["out"]
    assert not run._schema.is_mutable
    checks = ("test_schema", "test_faketensor")
    torch.library.opcheck(run, (text, "a,b", [whole(4, 32), whole(32, 16)], []), test_utils=checks)
    torch.library.opcheck(
        run_into, (text, "a,b,c", [whole(4, 32), whole(32, 16)], [], [whole(4, 16)]), test_utils=checks
    )


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_every_tracer_records_the_call():
    class Layer(torch.nn.Module):
        def forward(self, x, w):
            return KERNELS["plain"](x, w.T)

    example, (x, w) = (whole(4, 32), whole(16, 32)), (whole(4, 32), whole(16, 32))
    for traced in (
        make_fx(Layer())(*example),
        torch.export.export(Layer(), example).module(),
        torch.jit.trace(Layer(), example),
    ):
        assert_equal(traced(x, w), exact(x) @ exact(w).T)
    with FakeTensorMode():
        fakes = torch.empty(2, 3, 32, dtype=torch.float16), torch.empty(16, 32, dtype=torch.float16)
    assert Layer()(*fakes).shape == (2, 3, 16)


@pytest.mark.parametrize("is_compiled", [False, True])
@pytest.mark.parametrize("name", ["linear", "several"])
def test_only_a_backward_pass_that_runs_is_an_error(name, is_compiled):
    given = arguments(name, 3)
    expected = KERNELS[name](**given)
    given["b"] = torch.nn.Parameter(given["b"])
    call = torch.compile(lambda: KERNELS[name](**given), backend="aot_eager", fullgraph=True, disable=not is_compiled)
    results = call()
    assert_same(results, expected)
    with pytest.raises(RuntimeError, match="no gradient"):
        tree_leaves(results)[0].sum().backward()


def test_out_never_loses_a_gradient_in_silence():
    x, w = whole(4, 32), torch.nn.Parameter(whole(16, 32))
    with pytest.raises(RuntimeError, match="no gradient"):
        KERNELS["plain"](x, w.T, out=whole(4, 16))
    with torch.no_grad():
        assert not KERNELS["plain"](x, w.T, out=whole(4, 16)).requires_grad


@pytest.mark.parametrize("change", [{"bias": [0.0] * 16}, {"alpha": "2"}])
def test_the_operator_refuses_what_an_eager_call_does(change):
    given = arguments("linear", 3) | change
    given["a"].requires_grad_()
    with pytest.raises(TypeError, match=f"`{next(iter(change))}` must be"):
        KERNELS["linear"](**given)
