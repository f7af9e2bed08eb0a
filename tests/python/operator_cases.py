"""Calls of `ag.ops`, each with its result in f64. Scales are powers of two, so every result is exact before it is stored."""

from typing import NamedTuple

import pytest
import torch
from ascend_gemm import ops
from ascend_gemm.ops import _operator, _recipe
from operands import exact, nibbles

F16, BF16, F32, I8, I32 = torch.float16, torch.bfloat16, torch.float32, torch.int8, torch.int32
FP8 = torch.float8_e4m3fn
# torch_npu's own constants.
E8M0, FP4, HIFLOAT8 = 293, 296, 290
K, N, COUNTS = 96, 40, [2, 0, 1]
E2M1 = torch.tensor([0, 0.5, 1, 1.5, 2, 3, 4, 6, -0.0, -0.5, -1, -1.5, -2, -3, -4, -6], dtype=torch.float64)


@pytest.fixture(autouse=True)
def one_kernel_for_each_spec(monkeypatch):
    monkeypatch.setattr(_recipe, "POLICY", "pingpong")
    monkeypatch.setattr(_operator, "_plans", {})


class Case(NamedTuple):
    operator: object
    arguments: dict
    expected: object  # a tensor, or a list of them, in the type of the result

    def __call__(self, **changes):
        return self.operator(**self.arguments | changes)

    def on(self, device):
        return self._replace(arguments={name: moved(value, device) for name, value in self.arguments.items()})


class Nz(NamedTuple):
    """A weight that is cast to FRACTAL_NZ if it goes to an NPU, and then viewed."""

    stored: torch.Tensor
    view: object = lambda tensor: tensor


def moved(value, device):
    if isinstance(value, Nz):
        stored = value.stored.to(device)
        return value.view(stored if device == "cpu" else pytest.importorskip("torch_npu").npu_format_cast(stored, 29))
    if isinstance(value, list):
        return [moved(each, device) for each in value]
    return value.to(device) if isinstance(value, torch.Tensor) else value


def codes(*shape, dtype=I8, limit=8):
    return torch.randint(-limit, limit, shape).to(dtype)


def powers(*shape, dtype=F32, least=-4):
    return (2.0 ** torch.randint(least, least + 3, shape)).to(dtype)


def int4(values):
    return nibbles(values).view(I32)


def words(scale, offset=0):
    return scale.view(I32).long() | (torch.as_tensor(offset).long() & 0x1FF) << 37 | 1 << 46


def to_int8(values, offset=0):
    return (values.round() + offset).clamp(-128, 127).to(I8)


def spread(scales, rows, axis=-2):
    return exact(scales).repeat_interleave(rows, axis)


def in_pairs(exponents):
    """[rows, k / 32] as the vendor's [rows, k / 64, 2]."""
    padded = torch.nn.functional.pad(exponents.int() + 127, (0, exponents.shape[-1] % 2))
    return padded.to(torch.uint8).unflatten(-1, (-1, 2))


def of_each_row(per_group, m):
    """Each row's own member of a stack, and zeros past the last group."""
    padded = torch.cat([exact(per_group), torch.zeros(1, *per_group.shape[1:])])
    return padded.repeat_interleave(torch.tensor([*COUNTS, m - sum(COUNTS)]), 0)


def grouped_product(x, w):
    return torch.einsum("mk,mkn->mn", exact(x), of_each_row(w, len(x)))


def quant_matmul(expected, x1, x2, scale, **rest):
    arguments = {"x1": x1, "x2": x2, "scale": scale, **rest}
    return Case(ops.npu_quant_matmul, arguments, expected.to(rest.get("output_dtype", I8)))


def weight_quant(expected, x, weight, scale, **rest):
    arguments = {"x": x, "weight": weight, "antiquant_scale": scale, **rest}
    return Case(ops.npu_weight_quant_batchmatmul, arguments, expected.to(I8 if "quant_scale" in rest else x.dtype))


def grouped(expected, x, weight, **rest):
    experts = {"group_list": torch.tensor(COUNTS), "group_list_type": 1, "group_type": 0, "split_item": 2}
    arguments = {"x": x, "weight": weight, **experts, **rest}
    return Case(ops.npu_grouped_matmul, arguments, [each.to(rest.get("output_dtype", x[0].dtype)) for each in expected])


def w8a8_dynamic(m):
    x, w, scale, token, bias = codes(m, K), codes(K, N), powers(N, dtype=BF16), powers(m), codes(N, dtype=BF16)
    y = exact(x) @ exact(w) * exact(scale) * token[:, None] + bias
    return quant_matmul(y, x, Nz(w), scale, pertoken_scale=token, bias=bias, output_dtype=BF16)


def w8a8_static(m):
    """Fixpipe drops the low 13 bits of a scale."""
    x, w, scale, bias = codes(2, m, K), codes(N, K), powers(N), codes(N, dtype=I32, limit=99)
    y = (exact(x) @ exact(w).T + bias) * scale
    return quant_matmul(y, x, Nz(w, torch.t), words(scale) | 0x1FFF, bias=bias, output_dtype=F16)


def int8_by_default(m):
    x, w, scale, offset = codes(m, K), codes(K, N), powers(1, least=-2), codes(N, dtype=F32, limit=99)
    return quant_matmul(to_int8(exact(x) @ exact(w) * scale, offset), x, w, scale, offset=offset + 0.25)


def offsets_in_scale_words(m):
    x, w, scale, offset = codes(m, K), codes(K, N), powers(N), codes(N, limit=99)
    return quant_matmul(to_int8(exact(x) @ exact(w) * scale, offset), x, w, words(scale, offset))


def int32_is_not_scaled(m):
    x, w, bias = codes(m, K, limit=128), codes(K, N, limit=128), codes(N, dtype=I32)
    return quant_matmul(exact(x) @ exact(w) + bias, x, w, powers(N), bias=bias, output_dtype=I32)


def batches(m):
    x, w, scale, token, bias = codes(m, K), codes(2, K, N), powers(N), powers(m), codes(2, 1, N, dtype=I32)
    y = (exact(x) @ exact(w) + bias) * scale * token[:, None]
    return quant_matmul(y, x, w, scale, pertoken_scale=token, bias=bias, output_dtype=F16)


def a_batch_shares_token_scales(m):
    x, w, scale, token, bias = codes(2, 3, m, K), codes(K, N), powers(N), powers(m), codes(N, dtype=I32)
    y = (exact(x) @ exact(w) + bias) * scale * token[:, None]
    return quant_matmul(y, x, w, scale, pertoken_scale=token, bias=bias, output_dtype=F16)


def w4a4(m):
    x, w, scale, token = codes(m, K), codes(N, K), powers(N), powers(m)
    y = exact(x) @ exact(w).T * scale * token[:, None]
    return quant_matmul(y, int4(x), int4(w).T, scale, pertoken_scale=token, output_dtype=F16)


def w4a4_in_groups(m):
    x, w, scale, zero, token = codes(m, 128), codes(N, 128), powers(2, N), codes(2, N, dtype=F16), powers(m, 1)
    y = exact(x) @ ((w.T - spread(zero, 64)) * spread(scale, 64)) * token
    rest = {"offset": zero, "pertoken_scale": token, "group_sizes": [1, 1, 64], "output_dtype": F16}
    return quant_matmul(y, int4(x), int4(w).T, scale, **rest)


def w4a8_with_any_scale_bias(m):
    x, w, scale, token, bias = codes(m, K, limit=128), codes(K, N), powers(3, N), powers(m, 1), codes(N, dtype=F32)
    y = ((exact(x) - 8) @ (w * spread(scale, 32)) + bias) * token
    rest = {"offset": bias, "pertoken_scale": token, "group_sizes": [0, 0, 32], "output_dtype": BF16}
    return quant_matmul(y, x, int4(w), words(scale), **rest)


def fp8(m):
    x, w, scale, token = codes(m, K, dtype=FP8), codes(K, N, dtype=torch.float8_e5m2), powers(N), powers(1)
    y = exact(x) @ exact(w) * scale * token
    return quant_matmul(y, x, w, scale, pertoken_scale=token, output_dtype=F32)


def fp8_in_blocks(m):
    x, w, scale, token = codes(m, 160, dtype=FP8), codes(130, 160, dtype=FP8), powers(2, 2), powers(m, 2)
    y = (exact(x) * spread(token, 128, 1)[:, :160]) @ (exact(w).T * spread(spread(scale, 128), 128, 1)[:160, :130])
    return quant_matmul(y, x, w.T, scale, pertoken_scale=token, group_sizes=[1, 128, 128], output_dtype=F32)


def mxfp8(m):
    x, w, xs, ws = codes(m, K, dtype=FP8), codes(K, N, dtype=FP8), codes(m, 3, limit=2), codes(N, 3, limit=2)
    y = (exact(x) * 2 ** spread(xs, 32, 1)) @ (exact(w) * 2 ** spread(ws.T, 32))
    rest = {"scale_dtype": E8M0, "pertoken_scale_dtype": E8M0, "group_sizes": [1, 1, 32], "output_dtype": F32}
    return quant_matmul(y, x, w, in_pairs(ws).transpose(0, 1).contiguous(), pertoken_scale=in_pairs(xs), **rest)


def mxfp4(m):
    x, w, xs, ws = torch.randint(16, (m, 128)), torch.randint(16, (N, 128)), codes(m, 4, limit=2), codes(N, 4, limit=2)
    y = (E2M1[x] * 2 ** spread(xs, 32, 1)) @ (E2M1[w] * 2 ** spread(ws, 32, 1)).T
    rest = {"x1_dtype": FP4, "x2_dtype": FP4, "scale_dtype": E8M0, "pertoken_scale_dtype": E8M0, "output_dtype": F32}
    return quant_matmul(y, nibbles(x), nibbles(w).T, in_pairs(ws).transpose(0, 1), pertoken_scale=in_pairs(xs), **rest)


def w8a16(m):
    x, w, bias = codes(2, m, K, dtype=BF16), codes(K, N), codes(N, dtype=F32)
    scale, offset = powers(N, dtype=BF16), codes(N, dtype=BF16)
    y = exact(x) @ ((exact(w) + offset) * scale) + bias
    return weight_quant(y, x, Nz(w), scale, antiquant_offset=offset, bias=bias)


def w4a16_with_a_short_last_group(m):
    x, w, scale, offset = codes(m, K, dtype=F16), codes(N, K), powers(N, 2, dtype=F16).T, codes(2, N, dtype=F16)
    y = exact(x) @ ((w.T + spread(offset, 64)[:K]) * spread(scale, 64)[:K])
    return weight_quant(y, x, int4(w).T, scale, antiquant_offset=offset, antiquant_group_size=64)


def w8a16_to_int8(m):
    x, w, scale, offset = codes(m, K, dtype=F16), codes(N, K), powers(1), codes(1, dtype=I32)
    after, shift = powers(N, least=-1), codes(N, dtype=F32)
    y = to_int8(exact(x) @ ((exact(w).T + offset) * scale) * after, shift)
    return weight_quant(y, x, w.T, words(scale), antiquant_offset=offset, quant_scale=after, quant_offset=shift)


def mxfp4_weights_in_float32(m):
    x, w, scale = codes(m, K, dtype=BF16), torch.randint(16, (K, N)), codes(3, N, limit=2)
    y = exact(x) @ (E2M1[w] * 2 ** spread(scale, 32))
    return weight_quant(y, x, nibbles(w).view(F32), (scale.int() + 127).to(torch.uint8), antiquant_group_size=32)


def float_experts(m):
    x, w, bias = codes(m, K, dtype=BF16), codes(3, N, K, dtype=BF16), codes(3, N, dtype=F32)
    y = grouped_product(x, w.mT) + of_each_row(bias, m)
    return grouped([y], [x], [w.mT], bias=[bias], group_list=torch.tensor(COUNTS).cumsum(0), group_list_type=0)


def w8a8_experts(m):
    x, w, scale, token = codes(m, K), codes(3, K, N), powers(3, N, dtype=BF16), powers(m)
    y = grouped_product(x, w) * of_each_row(scale, m) * token[:, None]
    return grouped([y], [x], [Nz(w)], scale=[scale], per_token_scale=[token], output_dtype=BF16)


def w8a8_experts_in_lists(m):
    x, w, scale, token, bias = codes(m, K), codes(3, K, N), powers(3, N), powers(m), codes(3, N, dtype=I32)
    y = ((grouped_product(x, w) + of_each_row(bias, m)) * of_each_row(scale, m) * token[:, None]).relu()
    rest = {"scale": list(scale), "bias": list(bias), "per_token_scale": [token], "act_type": 1, "output_dtype": F16}
    return grouped([y], [x], [Nz(each) for each in w], **rest)


def int32_experts_by_pairs(m):
    x, w, pairs = codes(m, K), codes(3, K, N), torch.tensor([[0, 2], [2, 1], [1, 0]])
    rest = {"group_list": pairs, "group_list_type": 2, "split_item": 3, "output_dtype": I32}
    return grouped([grouped_product(x, w)], [x], [w], **rest)


def w4a8_experts(m):
    """The weight is cast as bytes, and then viewed as int32."""
    x, w, scale, token = codes(m, K, limit=128), codes(3, K, 64), powers(3, 1, 64), powers(m)
    y = grouped_product(x, w * scale) * token[:, None]
    rest = {"scale": [words(scale)], "bias": [8 * (w * scale).sum(1)], "per_token_scale": [token], "output_dtype": BF16}
    return grouped([y], [x], [Nz(nibbles(w).view(I8), lambda weight: weight.view(I32))], **rest)


def w4a8_experts_in_lists(m):
    case = w4a8_experts(m)
    (weight,), (scale,), (bias,) = (case.arguments[name] for name in ("weight", "scale", "bias"))
    lists = {"weight": [Nz(each, weight.view) for each in weight.stored], "scale": list(scale), "bias": list(bias)}
    return case._replace(arguments=case.arguments | lists)


def w8a16_experts_with_a_scale_each(m):
    x, w, scale, offset = codes(m, K, dtype=F16), codes(3, K, N), powers(3, 1, dtype=F16), codes(3, 1, dtype=F16)
    y = grouped_product(x, (w + offset[..., None]) * exact(scale)[..., None])
    return grouped([y], [x], [w], antiquant_scale=[scale], antiquant_offset=[offset])


def w4a16_experts(m):
    x, w, scale, offset = codes(m, K, dtype=F16), codes(3, K, N), powers(3, 3, N, dtype=F16), codes(3, 3, N, dtype=F16)
    y = grouped_product(x, (w + spread(offset, 32)) * spread(scale, 32))
    return grouped([y], [x], [int4(w)], antiquant_scale=[scale], antiquant_offset=[offset])


def mxfp8_by_mxfp4_experts(m):
    x, w = codes(m, 128, dtype=FP8), torch.randint(16, (3, N, 128))
    xs, ws = codes(m, 4, limit=2), codes(3, N, 4, limit=2)
    y = grouped_product(exact(x) * 2 ** spread(xs, 32, 1), (E2M1[w] * 2 ** spread(ws, 32, 2)).mT)
    scales = {"antiquant_scale": [in_pairs(ws).transpose(1, 2)], "per_token_scale": [in_pairs(xs)]}
    types = {"x_dtype": FP8, "weight_dtype": FP4, "per_token_scale_dtype": E8M0, "output_dtype": F32}
    return grouped([y], [x], [nibbles(w).mT], **scales, **types)


def groups_along_k(m):
    x, w, ends = codes(K, m, dtype=F16).T, codes(K, N, dtype=F16), [40, 40, K]
    y = torch.stack([exact(x)[:, part] @ exact(w)[part] for part in map(slice, [0, *ends], ends)])
    return grouped([y], [x], [w], group_list=torch.tensor(ends), group_list_type=0, group_type=2)


def independent_products(m):
    xs, ws = [codes(2, m, K, dtype=F16), codes(1, 7, 8, dtype=F16)], [codes(K, N, dtype=F16), codes(8, 5, dtype=F16)]
    biases = [codes(N, dtype=F16), codes(5, dtype=F16)]
    ys = [exact(x) @ exact(w) + bias for x, w, bias in zip(xs, ws, biases)]
    return grouped(ys, xs, ws, bias=biases, group_list=None, group_type=-1, split_item=0)


def groups_listed_on_the_host(m):
    x, w, bias = codes(m, K, dtype=F16), codes(3, K, N, dtype=F16), codes(3, N, dtype=F16)
    y = grouped_product(x, w) + of_each_row(bias, m)
    rest = {"group_list": [2, 2, 3], "group_list_type": 0, "group_type": None, "split_item": 3}
    return grouped([y], [x], list(w), bias=list(bias), **rest)


def swiglu(m, w=None):
    """The expected values are those before they are quantised."""
    x, w, scale, token = codes(m, K), codes(3, K, 64) if w is None else w, powers(3, 64), powers(m)
    gate, up = (grouped_product(x, w) * of_each_row(scale, m) * token[:, None]).chunk(2, 1)
    arguments = {"x": x, "weight": Nz(w), "group_list": torch.tensor(COUNTS).cumsum(0), "weight_scale": scale}
    return Case(ops.npu_grouped_matmul_swiglu_quant, arguments | {"x_scale": token}, gate * gate.sigmoid() * up)


ON_BOTH = [w8a8_dynamic, w8a8_static, w8a8_experts, w8a8_experts_in_lists, w4a8_experts]
ON_THE_HOST = [
    *(int8_by_default, offsets_in_scale_words, int32_is_not_scaled, batches, a_batch_shares_token_scales),
    *(w4a4, w4a4_in_groups, w4a8_with_any_scale_bias, fp8, fp8_in_blocks, mxfp8, mxfp4),
    *(w8a16, w4a16_with_a_short_last_group, w8a16_to_int8, mxfp4_weights_in_float32),
    *(float_experts, int32_experts_by_pairs, w4a16_experts, mxfp8_by_mxfp4_experts),
    *(w4a8_experts_in_lists, w8a16_experts_with_a_scale_each),
    *(groups_along_k, independent_products, groups_listed_on_the_host),
]


def assert_result(found, expected):
    found = [each.cpu() for each in found] if isinstance(found, list) else found.cpu()
    torch.testing.assert_close(found, expected, rtol=0, atol=0)
