"""Each kind of kernel and argument, on the simulator and on the stand-in NPU."""

import copy
import math
import pickle
import random

import ascend_gemm as ag
import ml_dtypes
import numpy as np
import pytest
import torch
from operands import KERNELS, assert_equal, by_group, exact, nibbles, whole


def test_numpy_in_gives_numpy_out():
    x, w, bias = whole(5, 32).numpy(), whole(16, 32).numpy(), whole(16, dtype=torch.float32).numpy()
    y = KERNELS["linear"](a=x, b=w.T, bias=bias, alpha=0.5)
    assert type(y) is np.ndarray
    np.testing.assert_array_equal(y, (0.5 * x @ w.T + bias).astype(np.float16), strict=True)


def test_numpy_arrays_in_any_state():
    x, w = whole(6, 32).numpy(), whole(16, 32).numpy()
    unaligned = np.frombuffer(b"_" + x.tobytes(), np.float16, offset=1).reshape(x.shape)
    for odd in [x[::-1], x[:, ::-1], x.astype(">f2"), np.asfortranarray(x), unaligned, np.broadcast_to(x[0], x.shape)]:
        np.testing.assert_array_equal(KERNELS["plain"](odd, w.T), odd @ w.T)
    out = np.zeros((6, 16), ">f2")
    assert KERNELS["plain"](x, w.T, out=out) is out
    np.testing.assert_array_equal(out, x @ w.T)
    assert KERNELS["columns"](x, w.T).flags.f_contiguous


def test_numpy_gets_bf16_from_ml_dtypes():
    x, w = np.ones((3, 32), np.int8), np.ones((32, 16), np.int8)
    y = KERNELS["w8a8"](x, w, channel=np.ones(16, np.float32), token=np.full(3, 0.5, np.float32))
    np.testing.assert_array_equal(y, np.full((3, 16), 16, ml_dtypes.bfloat16), strict=True)


@pytest.mark.parametrize("leading", [(), (1,), (2, 3), (2, 1, 3), (0,), (2, 0)])
def test_leading_axes(device, leading):
    x, w = whole(*leading, 32, device=device), whole(16, 32, device=device)
    y = KERNELS["plain"](x, w.T)
    assert (y.device, y.shape) == (x.device, (*leading, 16))
    assert_equal(y, exact(x) @ exact(w).T)


def test_scales_with_unit_axes(device):
    x, w = whole(3, 32, dtype=torch.int8, device=device), whole(16, 32, dtype=torch.int8, device=device)
    channel, token = (2.0 ** torch.arange(16.0)).to(device), torch.tensor([1.0, 0.5, 0.25]).to(device)
    expected = exact(x) @ exact(w).T * exact(channel) * exact(token)[:, None]
    for shape in [(-1,), (-1, 1), (1, -1)]:
        assert_equal(KERNELS["w8a8"](x, w.T, channel=channel.view(shape), token=token.view(shape)), expected)


def test_empty_sizes(device):
    assert KERNELS["plain"](whole(5, 32, device=device), whole(32, 0, device=device)).shape == (5, 0)
    bias = whole(7, dtype=torch.float32, device=device)
    y = KERNELS["linear"](whole(5, 0, device=device), whole(0, 7, device=device), bias=bias, alpha=1)
    assert_equal(y, exact(bias).expand(5, 7))


def scattered(values, rng, device):
    """The values, as a view with random gaps, offsets and order of axes in a buffer of sevens."""
    order = list(range(values.dim()))
    if rng.random() < 0.3:
        rng.shuffle(order)
    steps, starts = [rng.choice([1, 1, 1, 2]) for _ in order], [rng.choice([0, 0, 1, 3]) for _ in order]
    shape = [start + length * step + rng.choice([0, 0, 2]) for start, length, step in zip(starts, values.shape, steps)]
    window = tuple(
        slice(start, start + length * step, step) for start, length, step in zip(starts, values.shape, steps)
    )

    def view(buffer):
        return buffer.permute([order.index(axis) for axis in range(len(order))])[window]

    buffer = torch.full([shape[axis] for axis in order], 7, dtype=values.dtype)
    view(buffer).copy_(values)
    buffer = buffer.to(device)
    return view(buffer), buffer, view


@pytest.mark.filterwarnings("ignore:`b` is copied")
@pytest.mark.parametrize("seed", range(25))
def test_seeded_views(device, seed):
    rng = random.Random(seed)
    leading, n, k = (
        [rng.randint(1, 3) for _ in range(rng.randint(1, 3))],
        rng.choice([1, 2, 17]),
        rng.choice([1, 3, 40]),
    )
    rows = leading if rng.random() < 0.7 else [math.prod(leading)]
    x, w, residual = whole(*leading, k), whole(k, n), whole(*rows, n)
    a, b, added = (scattered(values, rng, device)[0] for values in (x, w, residual))
    outputs = [scattered(like, rng, device) for like in (whole(*rows, n), whole(*rows, 1, dtype=torch.float32))]
    expected = [buffer.cpu().clone() for _, buffer, _ in outputs]

    KERNELS["several"](a, b, residual=added, out=tuple(out for out, _, _ in outputs))
    product = (exact(x) @ exact(w)).reshape(*rows, n)
    for (_, buffer, view), wanted, values in zip(outputs, expected, [product + residual, product.sum(-1, True)]):
        view(wanted).copy_(values)
        assert_equal(buffer, wanted)


def test_outputs_come_in_order_and_may_be_given_by_name(device):
    x, w, residual = (whole(*shape, device=device) for shape in [(2, 3, 32), (32, 16), (2, 3, 16)])
    norm = torch.empty(2, 3, device=device)
    c, same = KERNELS["several"](x, w, residual=residual, norm=norm)
    assert same is norm
    assert_equal(c, exact(x) @ exact(w) + exact(residual))
    assert_equal(norm, (exact(x) @ exact(w)).sum(-1))


def test_c_in_place(device):
    x, w, c = (whole(*shape, device=device) for shape in [(3, 32), (32, 16), (3, 16)])
    expected, version = exact(x) @ exact(w) + 2 * exact(c), c._version
    assert KERNELS["in_place"](x, w, c) is c
    assert_equal(c, expected)
    assert c._version > version


@pytest.mark.parametrize(
    ("left", "right"),
    [((2, 3), (2, 3)), ((4,), ()), ((), (4,)), ((1,), (4,)), ((), ()), ((0,), ()), ((2,), (1, 2)), ((1, 1), (3,))],
)
def test_batches(device, left, right):
    x, w = whole(*left, 5, 32, device=device), whole(*right, 32, 16, device=device)
    assert_equal(KERNELS["batched"](x, w), exact(x) @ exact(w))


@pytest.mark.parametrize("counts", [[2, 0, 6], [2, 3, 0], [0, 0, 0]])
def test_experts_stacked_listed_and_sparse(device, counts):
    x, w = whole(8, 32, device=device), whole(3, 32, 16, device=device)
    groups, expected = torch.tensor(counts).to(device), by_group(x, w, counts)
    pairs = torch.tensor(sorted(enumerate(counts), key=lambda pair: pair[1] == 0), dtype=torch.int32).to(device)
    listed = KERNELS["listed"]
    for kernel, b, list_ in [
        (KERNELS["experts"], w, groups),
        (listed, list(w), groups),
        (listed, listed.pack(list(w)), groups),
        (KERNELS["sparse"], w, pairs),
    ]:
        # The allocator hands this memory to the result.
        torch.full((8, 16), 9, dtype=torch.float16).to(device).cpu()
        assert_equal(kernel(x, b, groups=list_), expected)


def test_a_packed_list_serves_other_tensors_and_shapes(device):
    w = [whole(32, 16, device=device) for _ in range(2)]
    packed = KERNELS["listed"].pack(w)
    inputs = [(whole(sum(counts), 32, device=device), counts) for counts in ([1, 3], [4, 0], [5, 2], [2, 2])]
    results = [KERNELS["listed"](x, packed, groups=torch.tensor(counts).to(device)) for x, counts in inputs]
    for y, (x, counts) in zip(results, inputs):
        assert_equal(y, by_group(x, w, counts))


def test_the_host_takes_a_plain_group_list_and_checks_it():
    x, w = whole(8, 32), whole(2, 32, 16)
    assert_equal(KERNELS["experts"](x, w, groups=[3, 5]), by_group(x, w, [3, 5]))
    for groups, error in [([6, 6], ValueError), ([-1, 9], ValueError), ([1.5, 2], TypeError), ([2**70, 0], ValueError)]:
        with pytest.raises(error, match="group"):
            KERNELS["experts"](x, w, groups=groups)


def test_groups_along_k(device):
    x, w = whole(32, 16, device=device).T, whole(32, 8, device=device)
    y = KERNELS["depth"](x, w, groups=torch.tensor([[0, 24, 32]]).to(device))
    assert_equal(y, torch.stack([exact(x)[:, part] @ exact(w)[part] for part in map(slice, [0, 0, 24], [0, 24, 32])]))


def test_independent_products(device):
    sizes = [(3, 16, 32), (1, 5, 7)]
    xs, ws = [whole(m, k, device=device) for m, _, k in sizes], [whole(k, n, device=device) for _, n, k in sizes]
    for y, x, w in zip(KERNELS["independent"](xs, ws), xs, ws, strict=True):
        assert_equal(y, exact(x) @ exact(w))


def test_packed_weights(device):
    x, w = whole(3, 40, device=device), whole(21, 40, device=device)
    packed = KERNELS["fractal"].pack(w.T)
    assert (packed.shape, packed.data.device) == ((40, 21), x.device)
    assert_equal(KERNELS["fractal"](x, packed), exact(x) @ exact(w).T)
    with pytest.raises(TypeError, match="`b` was packed as f16 fractal"):
        KERNELS["plain"](x, packed)
    with pytest.raises(ValueError, match="packed `b` must be 3072 contiguous"):
        KERNELS["fractal"](x, ag.Packed(packed.data[:-32], packed.shape, packed.form))


def test_the_host_packs_for_itself():
    x, w = whole(3, 40), whole(21, 40)
    for convert in (torch.Tensor.numpy, torch.Tensor.clone):
        assert_equal(torch.as_tensor(KERNELS["fractal"](convert(x), convert(w).T)), exact(x) @ exact(w).T)


@pytest.mark.parametrize(("k", "dtype"), [(64, torch.uint8), (64, torch.int32), (63, torch.int8)])
def test_4_bit_weights_with_scales_and_zero_points(device, k, dtype):
    x, codes, zeros, scales = whole(3, k), torch.randint(-8, 8, (17, k)), torch.randint(-2, 3, (2, 17)), whole(2, 17)
    b = KERNELS["w4a16"].pack(nibbles(codes).view(dtype).to(device).T)
    y = KERNELS["w4a16"](x.to(device), b, scales=scales.to(device), zeros=nibbles(zeros).to(device))
    assert_equal(
        y, exact(x) @ ((codes.T - zeros.repeat_interleave(32, 0)[:k]) * exact(scales).repeat_interleave(32, 0)[:k])
    )


def test_mxfp4_on_the_simulated_950():
    levels = torch.tensor([0, 0.5, 1, 1.5, 2, 3, 4, 6], dtype=torch.float64)
    x, w, xs, ws = torch.randint(8, (2, 3, 64)), torch.randint(8, (5, 64)), whole(2, 3, 2), whole(5, 2)
    scales = {name: (each + 127).to(torch.uint8) for name, each in [("xs", xs), ("ws", ws.T)]}
    y = KERNELS["mx"](nibbles(x), nibbles(w).T, **scales)
    x, w = (levels[codes] * 2 ** exact(each).repeat_interleave(32, -1) for codes, each in [(x, xs), (w, ws)])
    assert_equal(y, x @ w.T)


@pytest.mark.parametrize(("left", "right"), [((6,), (2, 3)), ((2, 1), (1, 2)), ((2,), (3,))])
def test_batches_that_differ_are_refused(left, right):
    with pytest.raises(ValueError, match="`a` has the batch"):
        KERNELS["batched"](whole(*left, 5, 32), whole(*right, 32, 16))


@pytest.mark.parametrize("shape", [(2, 1, 1), (2, 1)])
def test_a_value_for_each_product_is_not_taken_for_one_for_each_row(shape):
    scales = "s = { type = 'f32', per = 'row' }"
    kernel = ag.Kernel(f"batched = true\nepilogue = 'acc * s'\n[args]\na = 'f16'\nb = 'f16'\nc = 'f16'\n{scales}")
    with pytest.raises(ValueError, match="`s` has the shape"):
        kernel(whole(2, 2, 16), whole(2, 16, 1), s=torch.ones(shape))


def test_only_packed_data_passes_for_packed(device):
    x, w = whole(3, 32, device=device), whole(16, 32, device=device)
    for shape in [(32, 16), (32, 8192)]:
        with pytest.raises(ValueError, match="the data of the packed `b`"):
            KERNELS["fractal"](x, ag.Packed(w, shape, "f16 fractal-nz-transposed"))


def test_a_packed_list_survives_sharing_and_copying():
    x, w = whole(4, 32), [whole(32, 16), whole(32, 16)]
    packed = KERNELS["listed"].pack(w)
    litter = [(each.share_memory_(), whole(32, 16)) for each in w]
    for b in (packed, copy.deepcopy(packed)):
        assert_equal(KERNELS["listed"](x, b, groups=[1, 3]), by_group(x, [each for each, _ in litter], [1, 3]))


def test_a_tensor_that_is_negated_lazily_or_freed():
    x, w = whole(8, 32), whole(16, 32)
    assert_equal(KERNELS["plain"](torch._neg_view(x), w.T), -exact(x) @ exact(w).T)
    rows = x[4:]
    x.untyped_storage().resize_(0)
    with pytest.raises(ValueError, match="`a` has no memory"):
        KERNELS["plain"](rows, w.T)


def test_a_kernel_can_be_pickled():
    x, w = whole(3, 32), whole(16, 32)
    assert_equal(pickle.loads(pickle.dumps(KERNELS["plain"]))(x, w.T), exact(x) @ exact(w).T)


GOOD = {"a": whole(4, 32), "b": whole(16, 32).T, "bias": torch.zeros(16), "alpha": 1.0}


@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        ({"a": None}, TypeError, "`a` is missing"),
        ({"a": [[1.0]]}, TypeError, "`a` must be a numpy array or a torch tensor, not list"),
        ({"a": torch.zeros(4, 32)}, TypeError, "`a` is torch.float32, but must be float16"),
        ({"a": whole()}, ValueError, "`a` must be a matrix"),
        ({"a": whole(4, 32).to_sparse()}, TypeError, "`a` is not a dense tensor"),
        ({"b": whole(16, 32)}, ValueError, r"`b` has the shape \[16, 32\], but must be \[k, n\]"),
        ({"b": whole(2, 32, 16)}, ValueError, "`b` has the shape"),
        ({"bias": np.zeros(16)}, TypeError, "`bias` is float64"),
        ({"bias": torch.zeros(4, 4)}, ValueError, r"`bias` .* must be \[n\], which here is \[16\]"),
        ({"bias": torch.zeros(1)}, ValueError, "`bias` has the shape"),
        ({"alpha": "1"}, TypeError, "`alpha` must be a number"),
        ({"beta": 1}, TypeError, "there is no argument `beta`"),
        ({"out": whole(16, 4)}, ValueError, "`c` has the shape"),
        ({"out": whole(4, 16), "c": whole(4, 16)}, TypeError, "`c` is given twice"),
        ({"out": GOOD["a"][:, :16]}, ValueError, "`c` is written, but overlaps `a`"),
        ({"out": whole(16).expand(4, 16)}, ValueError, "`c` is written, but several of its elements"),
        ({"out": np.broadcast_to(np.float16(0), (4, 16))}, ValueError, "`c` is written, but the array is read-only"),
    ],
)
def test_bad_input_names_the_argument(change, error, message):
    with pytest.raises(error, match=message):
        KERNELS["linear"](**GOOD | change)


def test_only_the_operands_are_positional():
    with pytest.raises(TypeError, match="after `b` are passed by name"):
        KERNELS["linear"](*GOOD.values())
