import pytest
import torch
from support import assert_equal, nibbles, npu, whole


def by_blocks(values, rows, columns, shape):
    return values.float().repeat_interleave(rows, 0).repeat_interleave(columns, 1)[: shape[0], : shape[1]]


def test_int4_with_groups_and_zero_points(load):
    x, codes, zeros = whole(5, 150), torch.randint(-8, 8, (150, 22)), torch.randint(-8, 8, (3, 22))
    scales = (2.0 ** torch.randint(-2, 1, (3, 22))).half()
    weight = (codes - by_blocks(zeros, 64, 1, codes.shape)) * by_blocks(scales, 64, 1, codes.shape)
    a, b, bs, bz = npu(x, nibbles(codes), scales, nibbles(zeros))
    op = load("w4a16_ring")
    assert_equal(op.run(a, b, bs=bs, bz=bz), x.float() @ weight)
    with pytest.raises(ValueError, match="ceil"):
        op.run(a, b, bs=bs[:2], bz=bz)


def test_block_fp8_as_pytorch_stores_it(load):
    x, weight = whole(5, 200, dtype=torch.bfloat16), whole(130, 200).to(torch.float8_e4m3fn)
    scales = torch.tensor([[1.0, 2.0], [4.0, 0.5]])
    a, b, bs = npu(x, weight, scales)
    expected = x.float() @ (weight.float().t() * by_blocks(scales, 128, 128, (200, 130)))
    assert_equal(load("block_fp8").run(a, b.t(), bs=bs), expected)


def test_w4a8_experts_from_transposed_bytes(load):
    x, codes = torch.randint(-128, 128, (6, 40), dtype=torch.int8), torch.randint(-8, 8, (2, 18, 40))
    scales = 2.0 ** torch.randint(-3, 0, (2, 1, 18))
    a, b, bs, groups = npu(x, nibbles(codes), scales, torch.tensor([2, 4]))
    expected = torch.cat([rows.float() @ w.float().t() * s for rows, w, s in zip(x.split([2, 4]), codes, scales)])
    assert_equal(load("w4a8_grouped").run(a, b.transpose(1, 2), bs=bs, groups=groups), expected)
