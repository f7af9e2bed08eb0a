"""Whatever `ag.ops` does not serve is an error that names the operator's own argument."""

import functools

import operator_cases as cases
import pytest
import torch
from ascend_gemm.ops import _operator
from operator_cases import (
    BF16,
    E8M0,
    F16,
    F32,
    FP4,
    FP8,
    HIFLOAT8,
    I8,
    I32,
    K,
    N,
    codes,
    int4,
    one_kernel_for_each_spec,  # noqa: F401
    powers,
)

ONES = torch.ones(N)
PAIRS = torch.tensor([[0, 2], [2, 1], [1, 0]])

# For each good call: a change to it, the error, and the start of the message.
REFUSED = {
    cases.w8a8_dynamic: [
        ({"y_scale": ONES}, ValueError, "`y_scale` is not served"),
        ({"offset": ONES}, ValueError, "`offset` is served only for an int8 result"),
        ({"x1": None}, TypeError, "`x1` is missing"),
        ({"x2": None}, TypeError, "`x2` is missing"),
        ({"scale": None}, TypeError, "`scale` is missing"),
        ({"x1": codes(5, K).numpy()}, TypeError, "`x1` must be a tensor, not ndarray"),
        ({"bias": [ONES]}, TypeError, "`bias` must be a tensor, not list"),
        ({"x2": codes(K, N).to_sparse()}, TypeError, "`x2` must be a dense tensor"),
        ({"x1": codes(K)}, ValueError, "`x1` must be a matrix"),
        ({"x2": codes(K)}, ValueError, "`x2` must be a matrix"),
        ({"x1": codes(5, K, dtype=F16)}, TypeError, "`x1` is float16, but must be int8"),
        ({"x1": codes(5, K).double()}, TypeError, "`x1` is float64, but must be int8"),
        ({"x2": codes(K, N, dtype=FP8)}, TypeError, "`x2` is float8_e4m3fn, but must be int8 or int4 when `x1`"),
        ({"x2": codes(K + 1, N)}, ValueError, r"`x2` has the shape \[97, 40\]"),
        ({"x2": codes(K, 2 * N)[:, ::2]}, ValueError, "`x2` must be contiguous along k or along n"),
        ({"scale": powers(N - 1)}, ValueError, "`scale` has the shape"),
        ({"scale": codes(N)}, TypeError, "`scale` is int8"),
        ({"pertoken_scale": powers(4)}, ValueError, "`pertoken_scale` has the shape"),
        ({"pertoken_scale": powers(5, dtype=F16)}, TypeError, "`pertoken_scale` is float16, but must be float32"),
        ({"bias": codes(N)}, TypeError, "`bias` is int8, but must be int32, float16"),
        ({"bias": ONES[:1]}, ValueError, "`bias` has the shape"),
        ({"output_dtype": None}, TypeError, "`output_dtype` gives int8, but .* with `pertoken_scale`"),
        ({"output_dtype": I32}, ValueError, "`pertoken_scale` is not served for an int32 result"),
        ({"output_dtype": torch.float64}, TypeError, "`output_dtype` is torch.float64, a type that is not served"),
        ({"output_dtype": "bf16"}, TypeError, "`output_dtype` must be a dtype"),
        ({"x1_dtype": HIFLOAT8}, TypeError, "`x1_dtype` is 290, a type that is not served"),
        ({"x2_dtype": F16}, TypeError, "`x2_dtype` is float16, but `x2` is int8"),
        ({"scale_dtype": E8M0}, TypeError, "`scale_dtype` is float8_e8m0fnu, but `scale` is bfloat16"),
        ({"pertoken_scale": None, "pertoken_scale_dtype": F32}, ValueError, "`pertoken_scale_dtype` is given, but"),
        ({"group_sizes": 32}, TypeError, "`group_sizes` must be a list"),
        ({"group_sizes": [1, 32]}, ValueError, r"`group_sizes` must be \[m, n, k\]"),
        ({"group_sizes": [0, 0, 32]}, ValueError, r"`group_sizes` is .* but the scales make it \[1, 1, 96\]"),
        ({"group_sizes": [128, 0, 0]}, ValueError, "`group_sizes` is .* more than one row of `x1`"),
    ],
    cases.int8_by_default: [({"offset": ONES.half()}, TypeError, "`offset` is float16, but must be float32")],
    cases.int32_is_not_scaled: [
        ({"offset": ONES}, ValueError, "`offset` is not served for an int32 result"),
        ({"bias": ONES}, TypeError, "`bias` is float32, but must be int32"),
    ],
    cases.batches: [
        ({"x1": codes(3, 5, K)}, ValueError, r"`x2` has the batch \[2\] and `x1` has \[3\]"),
        ({"x1": codes(3, 1, 5, K)}, ValueError, "`x2` has the batch .* one weight for all products, or one for each"),
    ],
    cases.w4a4: [
        ({"x1": int4(codes(K // 8, 40)).T}, ValueError, "a transposed 4-bit `x1` is not served"),
        ({"x2": codes(K, N)}, TypeError, "`x2` is int8, but must be int4"),
    ],
    cases.w4a4_in_groups: [
        ({"bias": ONES.int()}, TypeError, "`bias` is int32"),
        ({"scale": powers(3, N)}, ValueError, "`scale` has 3 rows, but must have one for each 64 of k"),
    ],
    cases.w4a8_with_any_scale_bias: [
        ({"bias": ONES}, ValueError, "`bias` is not served for an int8 `x1` with an int4 `x2`"),
        ({"offset": None}, TypeError, "`offset` is missing"),
        ({"offset": ONES[:3]}, ValueError, r"`offset` has the shape \[3\]"),
        ({"output_dtype": I32}, TypeError, "`output_dtype` gives int32"),
        ({"x2": int4(codes(2, K, N))}, ValueError, "a batch of `x2` is not served"),
    ],
    cases.fp8: [
        ({"pertoken_scale": None, "bias": ONES}, ValueError, "`bias` is served for float8_e4m3fn only with a scale"),
        ({"output_dtype": I8}, TypeError, "`output_dtype` gives int8"),
    ],
    cases.fp8_in_blocks: [({"group_sizes": [1, 128, 80]}, ValueError, "no kernel serves these `x1`, `x2`, `scale`")],
    cases.mxfp8: [
        ({"pertoken_scale": None, "pertoken_scale_dtype": None}, ValueError, "`scale` is float8_e8m0fnu, so `x1`"),
        ({"pertoken_scale_dtype": None}, TypeError, "`pertoken_scale` is uint8, but must be float8_e8m0fnu"),
        ({"scale": torch.ones(3, N, 2, dtype=torch.uint8)}, ValueError, "`scale` has the shape"),
        ({"group_sizes": [1, 1, 64]}, ValueError, "`group_sizes` is"),
    ],
    cases.w8a16: [
        ({"x": codes(5, K)}, TypeError, "`x` is int8, but must be float16 or bfloat16"),
        ({"weight": codes(K, N, dtype=BF16)}, TypeError, "`weight` is bfloat16"),
        ({"weight": codes(K, N, dtype=FP8)}, ValueError, "`antiquant_offset` is not served for a `weight` of float8"),
        ({"weight_dtype": HIFLOAT8}, TypeError, "`weight_dtype` is 290"),
        ({"antiquant_offset": ONES[:1]}, ValueError, "`antiquant_offset` has the shape"),
        ({"antiquant_offset": ONES.int()}, TypeError, "`antiquant_offset` is int32"),
        ({"antiquant_scale": powers(3, N)}, ValueError, "`antiquant_scale` has .* no `antiquant_group_size`"),
        ({"antiquant_group_size": 32}, ValueError, "`antiquant_group_size` is 32, but `antiquant_scale` makes it 96"),
        ({"antiquant_group_size": 48}, ValueError, "`antiquant_group_size` is 48, but must be 0 or a multiple of 32"),
        ({"antiquant_group_size": "32"}, TypeError, "`antiquant_group_size` must be a whole number"),
        ({"quant_offset": ONES}, ValueError, "`quant_offset` is not served without `quant_scale`"),
        ({"quant_scale": ONES[:3]}, ValueError, "`quant_scale` has the shape"),
        ({"inner_precise": 2}, ValueError, "`inner_precise` is 2"),
    ],
    cases.mxfp4_weights_in_float32: [({"inner_precise": 1}, TypeError, "`weight` is .* when `inner_precise` is 1")],
    cases.w8a8_experts: [
        *[
            ({name: [ONES]}, ValueError, f"`{name}` is not served")
            for name in ("offset", "activation_input", "activation_quant_scale", "activation_quant_offset")
        ],
        ({"tuning_config": [16]}, ValueError, "`tuning_config` is not served"),
        ({"antiquant_scale": [ONES]}, ValueError, "`antiquant_scale` is not served for an `x` of int8"),
        ({"antiquant_offset": [ONES]}, ValueError, "`antiquant_offset` is not served for an `x` of int8"),
        ({"x": codes(5, K)}, TypeError, "`x` must be a list of tensors"),
        ({"x": []}, ValueError, "`x` is an empty list"),
        ({"x": [codes(1, 5, K)]}, ValueError, "`x` must be a matrix"),
        ({"weight": [None]}, TypeError, "`weight` must hold tensors"),
        ({"weight": [codes(3, K, N)] * 2, "scale": None}, ValueError, "each tensor of `weight` must be a matrix"),
        ({"weight": [codes(1, 3, K, N)]}, ValueError, "`weight` must hold one"),
        ({"scale": None}, TypeError, "`scale` is missing"),
        ({"scale": [None]}, TypeError, "`scale` must hold tensors"),
        ({"scale": [ONES] * 3}, ValueError, "`scale` has 3 tensors, but must have 1"),
        ({"scale": [powers(2, N)]}, ValueError, "`scale` has the shape"),
        ({"group_type": None}, ValueError, "`group_type` is missing"),
        ({"group_type": 1}, ValueError, "`group_type` is 1"),
        ({"group_type": -1}, ValueError, "`group_list` must be None when `group_type` is -1"),
        ({"group_type": -1, "group_list": None}, ValueError, "`split_item` must be 0 or 1 when `group_type` is -1"),
        ({"group_type": 2}, ValueError, "`scale` is not served when `group_type` is 2"),
        ({"split_item": 4}, ValueError, "`split_item` is 4"),
        ({"group_list_type": 3}, ValueError, "`group_list_type` is 3"),
        ({"group_list_type": "counts"}, TypeError, "`group_list_type` must be a whole number"),
        ({"group_list": None}, ValueError, "`x` has 1 tensors, but .* or a `group_list`"),
        ({"group_list": torch.tensor(cases.COUNTS).int()}, TypeError, "`group_list` is int32, but must be int64"),
        ({"group_list": torch.tensor([1, 1])}, ValueError, r"`group_list` has the shape \[2\]"),
        ({"group_list": torch.tensor([3, 3, 3])}, ValueError, ".*entry 1 of `group_list` ends at 6"),
        ({"group_list": [1, 1, 1], "per_token_scale": [ONES]}, ValueError, "`per_token_scale` must have a value"),
        ({"group_list": [1, 1, 1], "scale": [ONES]}, ValueError, "`scale` must have a row for each of the 3"),
        ({"act_type": 3}, ValueError, "`act_type` is 3"),
        ({"act_type": 1, "per_token_scale": None, "output_dtype": I8}, TypeError, "`output_dtype` .* an `act_type`"),
        ({"output_dtype": I32}, ValueError, "`scale` is not served for an int32 result"),
    ],
    cases.w8a8_experts_in_lists: [
        ({"weight": [codes(K, N), codes(K, N), codes(N, K).T]}, ValueError, "the tensors of `weight` .* transposed"),
        ({"scale": [ONES, ONES, ONES[:3]]}, ValueError, "the tensors of `scale` must have one type, shape"),
        ({"bias": [ONES]}, ValueError, "`bias` has 1 tensors, but must have 3"),
    ],
    cases.w4a8_experts: [
        ({"bias": None}, TypeError, "`bias` is missing"),
        ({"output_dtype": None}, TypeError, "`output_dtype` gives int8"),
        ({"scale": [powers(3, 4, 64)]}, ValueError, "`scale` has 4 rows, but .* a multiple of 16 of k"),
    ],
    cases.float_experts: [
        ({"scale": [ONES]}, ValueError, "`scale` is not served for an `x` of bfloat16"),
        ({"per_token_scale": [ONES]}, ValueError, "`per_token_scale` is not served"),
        ({"antiquant_offset": [ONES]}, ValueError, "`antiquant_offset` is not served without `antiquant_scale`"),
        ({"weight": [codes(3, K, N)]}, TypeError, "`weight` is int8, but .* `antiquant_scale`"),
        ({"x_dtype": FP4}, TypeError, "`x_dtype` is"),
        ({"output_dtype": I8}, TypeError, "`output_dtype` gives int8"),
    ],
    cases.mxfp8_by_mxfp4_experts: [({"scale_dtype": E8M0}, ValueError, "`scale_dtype` is not served without `scale`")],
    cases.groups_along_k: [
        ({"x": [codes(5, K)]}, ValueError, "`x` must hold one tensor of floats"),
        ({"group_list": PAIRS, "group_list_type": 2}, ValueError, "a `group_list_type` of 2 is not served"),
        ({"group_list": [40, 40, K]}, TypeError, "`group_list` must be a tensor"),
    ],
    cases.groups_listed_on_the_host: [
        ({"group_list": [2, 1, 3]}, ValueError, "`group_list` gives a group a negative size"),
        ({"group_list": [2, 3]}, ValueError, "`group_list` has 2 entries, but `weight` has 3"),
        ({"group_list": [2, 3, 6]}, ValueError, "`x` must be a matrix that covers all groups of `group_list`"),
        ({"group_list": [2, 2.5, 3]}, TypeError, "`group_list` must be a vector or a list of whole numbers"),
        ({"group_list_type": 2}, ValueError, "a `group_list_type` of 2 is served only"),
        ({"x": [codes(1, K, dtype=F16)] * 3}, ValueError, "`group_list` must agree with the rows"),
    ],
    cases.independent_products: [({"group_type": 0, "split_item": 2}, ValueError, "for a single result, `x` must")],
    cases.swiglu: [
        ({"offset": ONES}, ValueError, "`offset` is not served"),
        ({"bias": ONES}, ValueError, "`bias` is not served for an int8 `weight`"),
        ({"x": codes(5, K, dtype=FP8)}, TypeError, "`x` is float8_e4m3fn, but must be int8"),
        ({"x_scale": powers(4)}, ValueError, "`x_scale` has the shape"),
        ({"weight_scale": ONES}, ValueError, "`weight_scale` must be a matrix"),
        ({"weight_scale": powers(3, 32)}, ValueError, "`weight_scale` has the shape"),
        ({"weight": codes(3, K, 63)}, ValueError, "`weight` must be .* with an even n"),
        ({"weight": codes(3, 2, 5, 16, 32)}, ValueError, r"`weight` has .* a contiguous \[3, 2, 6, 16, 32\]"),
        ({"weight": int4(codes(3, K, 64))}, TypeError, "`bias` is missing"),
    ],
}


@functools.cache
def good_call(make):
    case = make(5).on("cpu")
    case()
    return case, dict(_operator._plans)


@pytest.mark.parametrize(
    ("make", "change", "error", "message"),
    [pytest.param(make, *row, id=f"{make.__name__}-{'-'.join(row[0])}") for make in REFUSED for row in REFUSED[make]],
)
def test_refusals(make, change, error, message):
    case, plans = good_call(make)
    # The good call's plan must not let the bad one through.
    _operator._plans.update(plans)
    with pytest.raises(error, match=f"^{message}"):
        case(**change)


def test_refusals_on_an_npu(npu):
    with pytest.raises(TypeError, match="`x1` is float8_e4m3fn, which takes an Ascend 950"):
        cases.fp8(5).on(npu)()
    with pytest.raises(ValueError, match="`scale` is on the host, but `x1` is on npu:0"):
        cases.w8a8_dynamic(5).on(npu)(scale=powers(N, dtype=BF16))
    with pytest.raises(ValueError, match="`bias` is on cpu"):
        cases.w4a8_experts(5).on(npu)(bias=[torch.zeros(3, 64)])


def test_4_bit_fractals_are_refused_on_a_950(npu, monkeypatch):
    monkeypatch.setattr("ascend_gemm._native.npu_arch", lambda index: "ascend-950")
    with pytest.raises(ValueError, match="a 4-bit `weight` in FRACTAL_NZ is not served on Ascend 950"):
        cases.w4a8_experts(5).on(npu)()
