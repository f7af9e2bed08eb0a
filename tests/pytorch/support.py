import torch


def whole(*shape, dtype=torch.float16):
    """Small whole numbers, whose products and sums are exact."""
    return torch.randint(-3, 4, shape).to(dtype)


def npu(*tensors, device="npu:0"):
    return [tensor.to(device) for tensor in tensors]


def assert_equal(found, expected):
    assert found.device.type == "npu"
    torch.testing.assert_close(found.cpu(), expected.to(found.dtype), rtol=0, atol=0)


def nibbles(codes):
    """Two to a byte along the last axis, the earlier in the low half."""
    codes = codes.to(torch.uint8) & 15
    return codes[..., 0::2] | codes[..., 1::2] << 4
