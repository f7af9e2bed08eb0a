"""The kernels that the tests share, so that few are compiled, and tensors whose products are exact."""

import ctypes

import ascend_gemm as ag
import torch

COLUMNS = "layout = 'column-major'"
COUNTS = "groups = { type = 'i64', split = 'm', list = 'counts' }"
TEXTS = {
    "plain": f"[args]\na = 'f16'\nb = {{ type = 'f16', {COLUMNS} }}\nc = 'f16'",
    "linear": f"epilogue = 'alpha * acc + bias'\n[args]\na = 'f16'\nb = {{ type = 'f16', {COLUMNS} }}\nc = 'f16'\n"
    "bias = { type = 'f32', per = 'column' }\nalpha = { type = 'f32', per = 'launch' }",
    "w8a8": f"epilogue = 'acc * channel * token'\n[args]\na = 'i8'\nb = {{ type = 'i8', {COLUMNS} }}\nc = 'bf16'\n"
    "channel = { type = 'f32', per = 'column' }\ntoken = { type = 'f32', per = 'row' }",
    "several": "epilogue = 'acc + residual'\n[args]\na = 'f16'\nb = 'f16'\nc = 'f16'\n"
    "residual = { type = 'f16', per = 'element' }\nnorm = { type = 'f32', per = 'row', output = 'acc.row_sum()' }",
    "gated": "gated = 'gate * up'\n[args]\na = 'f16'\nb = 'f16'\nc = 'f32'",
    "columns": f"[args]\na = 'f16'\nb = 'f16'\nc = {{ type = 'f32', {COLUMNS} }}",
    "in_place": "epilogue = 'acc + 2 * c'\n[args]\na = 'f16'\nb = 'f16'\nc = { type = 'f16', inout = true }",
    "batched": "batched = true\n[args]\na = 'f16'\nb = 'f16'\nc = 'f16'",
    "split": "policy = { kind = 'pingpong', split_k = 4 }\n[args]\na = 'f16'\nb = 'f16'\nc = 'f32'",
    "fractal": "[args]\na = 'f16'\nb = { type = 'f16', layout = 'fractal-nz-transposed' }\nc = 'f16'",
    "w4a16": "[args]\na = 'f16'\nb = { type = 'i4', layout = 'fractal-nz-transposed' }\nc = 'f16'\n"
    "scales = { type = 'f16', scales = 'b', block = [32, 1] }\nzeros = { type = 'i4', zeros = 'b', block = [32, 1] }",
    "experts": f"[args]\na = 'f16'\nb = 'f16'\nc = 'f16'\n{COUNTS}",
    "listed": f"[args]\na = 'f16'\nb = {{ type = 'f16', list = true }}\nc = 'f16'\n{COUNTS}",
    "sparse": "[args]\na = 'f16'\nb = 'f16'\nc = 'f16'\ngroups = { type = 'i32', split = 'm', list = 'sparse' }",
    "depth": f"[args]\na = {{ type = 'f16', {COLUMNS} }}\nb = 'f16'\nc = 'f32'\n"
    "groups = { type = 'i64', split = 'k', list = 'cumulative' }",
    "independent": "[args]\n" + "".join(f"{name} = {{ type = 'f16', list = true }}\n" for name in "abc"),
    "mx": f"arch = 'ascend-950'\n[args]\na = 'f4e2m1'\nb = {{ type = 'f4e2m1', {COLUMNS} }}\nc = 'f32'\n"
    f"xs = {{ type = 'e8m0', scales = 'a', block = [1, 32] }}\n"
    f"ws = {{ type = 'e8m0', scales = 'b', block = [32, 1], {COLUMNS} }}",
}
KERNELS = {name: ag.Kernel.from_toml(f"name = '{name}'\n{text}") for name, text in TEXTS.items()}


def whole(*shape, dtype=torch.float16, device="cpu"):
    return torch.randint(-3, 4, shape).to(dtype).to(device)


def exact(tensor):
    return tensor.cpu().double()


def assert_equal(found, expected):
    torch.testing.assert_close(found.cpu(), expected.cpu().to(found.dtype), rtol=0, atol=0)


def nibbles(codes):
    """Two to a byte along the last axis, the earlier in the low half."""
    codes = torch.nn.functional.pad(codes, (0, codes.shape[-1] % 2)).to(torch.uint8) & 15
    return codes[..., 0::2] | codes[..., 1::2] << 4


def by_group(x, weights, counts):
    """Rows past the last group are zero."""
    rest = x.shape[0] - sum(counts)
    *parts, _ = exact(x).split([*counts, rest])
    products = [part @ exact(weight) for part, weight in zip(parts, weights)]
    return torch.cat([*products, torch.zeros(rest, weights[0].shape[-1])])


def stand_in():
    return ctypes.CDLL("libascendcl.so")


def calls(function):
    count = ctypes.c_uint64()
    assert stand_in().standInCalls(function.encode(), ctypes.byref(count)) == 0
    return count.value
