"""What `ag.ops` computes, and what a warm call on an NPU does."""

import inspect
import weakref

import operator_cases as cases
import pytest
import torch
from ascend_gemm import ops
from ascend_gemm.ops import _operator, _recipe
from operands import calls, exact, nibbles
from operator_cases import (
    F16,
    F32,
    I8,
    I32,
    K,
    N,
    Nz,
    assert_result,
    codes,
    one_kernel_for_each_spec,  # noqa: F401
    powers,
)


@pytest.mark.parametrize(
    ("make", "device"),
    [(make, "cpu") for make in cases.ON_BOTH + cases.ON_THE_HOST] + [(make, "npu") for make in cases.ON_BOTH],
    indirect=["device"],
)
def test_results(make, device):
    # The second finds a plan that was made for other tensors.
    for m in (5, 19):
        case = make(m).on(device)
        assert_result(case(), case.expected)


def test_the_signatures_are_torch_npus():
    def spelt(function):
        signature = inspect.signature(function)
        bare = [each.replace(annotation=each.empty) for each in signature.parameters.values()]
        return str(inspect.Signature(bare)).replace("=None", "?").replace(",", "")

    assert spelt(ops.npu_quant_matmul) == (
        "(x1 x2 scale * offset? pertoken_scale? bias? output_dtype? x1_dtype? x2_dtype? pertoken_scale_dtype? "
        "scale_dtype? group_sizes? y_scale?)"
    )
    assert spelt(ops.npu_weight_quant_batchmatmul) == (
        "(x weight antiquant_scale antiquant_offset? quant_scale? quant_offset? bias? antiquant_group_size=0 "
        "inner_precise=0 weight_dtype?)"
    )
    assert spelt(ops.npu_grouped_matmul) == (
        "(x weight * bias? scale? offset? antiquant_scale? antiquant_offset? per_token_scale? group_list? "
        "activation_input? activation_quant_scale? activation_quant_offset? split_item=0 group_type? "
        "group_list_type=0 act_type=0 tuning_config? output_dtype? x_dtype? weight_dtype? scale_dtype? "
        "per_token_scale_dtype?)"
    )
    assert spelt(ops.npu_grouped_matmul_swiglu_quant) == "(x weight group_list weight_scale x_scale * bias? offset?)"


def assert_quantised(results, values):
    found, scales, offset = results
    assert (found.dtype, scales.dtype, offset.dtype, offset.shape) == (I8, F32, F32, ())
    torch.testing.assert_close(exact(scales), values.abs().amax(1) / 127, rtol=2**-18, atol=0)
    assert ((exact(found) * scales[:, None] - values).abs() <= 0.501 * scales[:, None]).all()
    assert not found[sum(cases.COUNTS) :].any()


def in_strips(stored):
    return stored.unflatten(2, (-1, 32)).unflatten(1, (-1, 16)).permute(0, 3, 1, 2, 4).contiguous()


def test_swiglu():
    w = codes(3, K, 64)
    case = cases.swiglu(5, w).on("cpu")
    assert_quantised(case(), case.expected)
    assert_quantised(case(weight=in_strips(w)), case.expected)


def test_swiglu_with_int4_weights():
    w = codes(3, K, 64)
    case = cases.swiglu(5, w).on("cpu")
    scale, weight = case.arguments["weight_scale"], in_strips(nibbles(w)).view(I32)
    assert_quantised(case(weight=weight, weight_scale=cases.words(scale), bias=8 * w.sum(1) * scale), case.expected)


@pytest.mark.parametrize(
    ("act_type", "function"),
    [
        (2, lambda y: torch.nn.functional.gelu(y, approximate="tanh")),
        (4, lambda y: y / (1 + (-1.702 * y).exp())),
        (5, torch.nn.functional.silu),
    ],
)
def test_activations(act_type, function):
    x, w, scale = codes(5, K), codes(K, N), powers(N, least=-9)
    (y,) = ops.npu_grouped_matmul([x], [w], scale=[scale], group_type=-1, act_type=act_type, output_dtype=F32)
    torch.testing.assert_close(exact(y), function(exact(x) @ exact(w) * scale), rtol=2**-15, atol=2**-30)


def test_a_result_for_each_group_and_one_result_of_several_inputs():
    case = cases.groups_listed_on_the_host(3)
    (x,), (y,), counts = case.arguments["x"], case.expected, {"group_type": 0, "group_list_type": 1}
    assert_result(case(split_item=0), list(y.split(cases.COUNTS)))
    stacks = {name: [torch.stack(case.arguments[name])] for name in ("weight", "bias")}
    assert_result(
        case(split_item=1, group_list=torch.tensor(cases.COUNTS), **counts, **stacks), list(y.split(cases.COUNTS))
    )
    assert_result(case(x=x.split(cases.COUNTS), group_list=None, **counts), [y])


def test_a_result_for_each_group_along_k():
    x, w, sizes = codes(K, 5, dtype=F16).T, codes(K, N, dtype=F16), [40, 0, 56]
    expected = [(exact(left) @ exact(right)).half() for left, right in zip(x.split(sizes, 1), w.split(sizes))]
    assert_result(ops.npu_grouped_matmul([x], w.split(sizes), group_type=2), expected)


def test_inner_precise_allows_digits():
    x, w = torch.randn(3, K).half(), codes(N, K).T
    x[:, 0], w[0] = 1000, 0
    y = ops.npu_weight_quant_batchmatmul(x, w, torch.ones(N).half(), inner_precise=1)
    product = exact(x) @ exact(w)
    error, rounding = (exact(y) - product).abs(), 2**-10 * product.abs()
    assert (error <= 1000 / 60000 * w.abs().sum(0) + rounding).all()
    assert (error > rounding + 0.01).any()


def test_no_rows(device):
    case = cases.w8a8_dynamic(0).on(device)
    assert_result(case(), case.expected)


def test_every_write_to_an_offset_is_seen():
    case = cases.w8a16(3).on("cpu")
    offset = case.arguments["antiquant_offset"]
    right = offset.clone()
    offset.data.copy_(right + 1)
    assert not torch.equal(case(), case.expected)
    offset.data.copy_(right)
    assert_result(case(), case.expected)


def work_of(call):
    """How many launches a call takes, and whether it does anything else with the device."""
    names = ["aclrtMalloc", "standInMallocForTorch", "aclrtMemcpy", "aclrtSynchronizeStreamWithTimeout"]
    launches, others = calls("standInLaunch"), sum(map(calls, names))
    call()
    return calls("standInLaunch") - launches, sum(map(calls, names)) != others


def w4a8_with_float_scales(m):
    """The stand-in runs torch's operators on the host, so scale words would show as copies."""
    case = cases.w4a8_experts(m)
    return case._replace(arguments=case.arguments | {"scale": [case.arguments["scale"][0].int().view(F32)]})


@pytest.mark.parametrize("make", [cases.w8a8_dynamic, cases.w8a8_static, cases.w8a8_experts, w4a8_with_float_scales])
def test_a_warm_call_is_one_launch_that_a_graph_can_capture(npu, make):
    case, graph = make(5).on(npu), torch.npu.NPUGraph()
    case()
    assert work_of(case) == (1, False)
    x = case.arguments["x1"] if "x1" in case.arguments else case.arguments["x"][0]
    values = x.cpu()
    x.copy_(torch.zeros_like(values))
    with torch.npu.graph(graph):
        y = case()
    x.copy_(values)
    graph.replay()
    assert_result(y, case.expected)


def test_the_auto_policy_has_one_plan_for_every_batch_size(monkeypatch):
    monkeypatch.setattr(_recipe, "POLICY", "auto")
    for m in (5, 1, 300):
        case = cases.int32_is_not_scaled(m)
        assert_result(case(), case.expected)
    assert len(_operator._plans) == 1


def test_a_scale_bias_is_checked_again_once_it_changes(npu):
    case = w4a8_with_float_scales(3).on(npu)
    (bias,), (token,) = case.arguments["bias"], case.arguments["per_token_scale"]
    case()
    bias.copy_(bias.cpu() + 64)
    with pytest.warns(UserWarning, match="`bias` is not 8 times"):
        (y,) = case(x=[torch.zeros(3, K, dtype=I8).to(npu)])
    assert_result(y, (64 * token.cpu()[:, None]).expand(3, 64).bfloat16())
    assert work_of(case)[0] == 2


def test_a_plan_is_not_taken_for_a_weight_that_is_stored_otherwise(npu):
    plain = cases.w8a8_dynamic(5)
    case, w = plain.on(npu), plain.arguments["x2"].stored
    assert_result(case(), case.expected)
    assert_result(case(x2=w.to(npu)), case.expected)
    taller = cases.moved(Nz(torch.cat([w, w])), npu)
    with pytest.raises(ValueError, match="`x2` must be a whole FRACTAL_NZ tensor"):
        case(x2=taller[:K])


@pytest.mark.parametrize("make", [cases.w8a8_experts, cases.w4a8_experts])
def test_a_plan_keeps_no_tensor(npu, make):
    case = make(5).on(npu)
    case()
    storages = [weakref.ref(each[0].untyped_storage()) for each in case.arguments.values() if isinstance(each, list)]
    del case
    assert not any(storage() is not None for storage in storages)
