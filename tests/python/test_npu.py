"""What is particular to NPU tensors: streams, formats, graphs, and what a warm call must not do."""

import ctypes

import ascend_gemm as ag
import pytest
import torch
from operands import COUNTS, KERNELS, assert_equal, by_group, calls, exact, stand_in, whole


def test_a_launch_follows_the_task_queue_and_the_current_stream(npu):
    x, w, later = whole(4, 32, device=npu), whole(16, 32, device=npu), whole(4, 32)
    KERNELS["plain"](x, w.T).cpu()
    torch.npu.set_stream(torch.npu.Stream(x.device))
    x.copy_(later)
    assert_equal(KERNELS["plain"](x, w.T), exact(later) @ exact(w).T)


def test_each_device_runs_its_own_tensors(npu):
    x, w = whole(4, 32, device="npu:1"), whole(16, 32, device="npu:1")
    y = KERNELS["plain"](x, w.T)
    assert (y.device.index, torch.npu.current_device()) == (1, 0)
    assert_equal(y, exact(x) @ exact(w).T)
    for other, name in [(npu, "npu:0"), ("cpu", "the host")]:
        with pytest.raises(ValueError, match=f"`b` is on {name}, but `a` is on npu:1"):
            KERNELS["plain"](x, whole(32, 16, device=other))


def test_a_warm_call_only_launches(npu):
    x, w, groups = whole(8, 64, device=npu)[:, 16:48], [whole(32, 16, device=npu) for _ in range(3)], [1, 3, 4]
    groups, packed = torch.tensor(groups).to(npu), KERNELS["listed"].pack(w)

    def work():
        KERNELS["listed"](x, w, groups=groups)
        KERNELS["listed"](x, packed, groups=groups)
        KERNELS["split"](x, w[0])

    work()
    names = [
        "standInLaunch",
        "aclrtMalloc",
        "standInMallocForTorch",
        "aclrtMemcpy",
        "aclrtSynchronizeStreamWithTimeout",
    ]
    before = [calls(name) for name in names]
    work()
    assert [calls(name) - count for name, count in zip(names, before)] == [3, 0, 0, 0, 0]


def test_a_plain_list_is_read_at_each_call(npu):
    x, w, groups = whole(4, 16, device=npu), [whole(16, 16, device=npu) for _ in range(2)], torch.tensor([1, 3]).to(npu)
    KERNELS["listed"](x, w, groups=groups)
    w[1].data = whole(16, 16, device=npu)
    assert_equal(KERNELS["listed"](x, w, groups=groups), by_group(x, w, [1, 3]))


def test_a_weight_that_is_copied_at_each_call_is_reported(npu):
    x, w = whole(4, 32, device=npu), whole(32, 16, device=npu)
    with pytest.warns(UserWarning, match="`b` is copied at each call") as seen:
        assert_equal(KERNELS["plain"](x, w), exact(x) @ exact(w))
    assert seen[0].filename == __file__
    assert KERNELS["plain"].pack(w).stride() == (1, 32)


def test_torch_npus_own_fractals(npu):
    import torch_npu

    x, w = whole(3, 40, device=npu), whole(21, 40, device=npu)
    cast = torch_npu.npu_format_cast(w, 29)
    for b in (cast.T, KERNELS["fractal"].pack(cast.T)):
        assert_equal(KERNELS["fractal"](x, b), exact(x) @ exact(w).T)
    for kernel, b, message in [
        ("plain", cast.T, "`b` has the NPU format 29"),
        ("fractal", w.T, "`b` must be in fractals"),
        ("fractal", cast[:17].T, "no other view"),
    ]:
        with pytest.raises(ValueError, match=message):
            KERNELS[kernel](x, b)


def test_a_scalar_on_the_device_and_another_chips_spec_are_refused(npu):
    x, w, bias = whole(4, 32, device=npu), whole(16, 32, device=npu), torch.zeros(16).to(npu)
    with pytest.raises(TypeError, match="`alpha` must be a number"):
        KERNELS["linear"](x, w.T, bias=bias, alpha=bias[0])
    codes, scales = (torch.zeros(4, length, dtype=torch.uint8).to(npu) for length in (32, 2))
    with pytest.raises(ValueError, match="950"):
        KERNELS["mx"](codes, codes.T, xs=scales, ws=scales.T)


def test_a_graph_keeps_its_workspace_when_a_larger_one_is_needed(npu):
    x, w, graph = whole(4, 1024, device=npu), whole(1024, 32, device=npu), torch.npu.NPUGraph()
    KERNELS["split"](x, w)
    with torch.npu.graph(graph):
        y = KERNELS["split"](x, w)
    KERNELS["split"](whole(256, 1024, device=npu), whole(1024, 512, device=npu))
    guards = [torch.full((1 << bits,), 7, dtype=torch.uint8).to(npu) for bits in range(9, 20)]
    x.copy_(whole(4, 1024))
    graph.replay()
    assert_equal(y, exact(x) @ exact(w))
    assert all((guard.cpu() == 7).all() for guard in guards)


def test_a_graph_reads_new_groups_and_keeps_its_lists_table(npu, monkeypatch):
    monkeypatch.setattr("ascend_gemm._npu._MAX_SHARED_TABLES", 2)
    x, w, groups = whole(8, 32, device=npu), [whole(32, 16, device=npu) for _ in range(2)], torch.tensor([4, 4]).to(npu)
    others, graph = [[whole(32, 16, device=npu) for _ in range(2)] for _ in range(6)], torch.npu.NPUGraph()
    KERNELS["listed"](x, w, groups=groups)
    with torch.npu.graph(graph):
        y = KERNELS["listed"](x, w, groups=groups)
        with pytest.raises(RuntimeError, match="call once before"):
            KERNELS["listed"](x, w[::-1], groups=groups)
    for other in others:
        KERNELS["listed"](x, other, groups=groups)
    for counts in ([4, 4], [1, 2]):
        groups.copy_(torch.tensor(counts))
        graph.replay()
        assert_equal(y, by_group(x, w, counts))


def test_each_stream_and_each_graph_has_a_workspace_of_its_own(npu):
    x, w = whole(4, 1024, device=npu), whole(1024, 32, device=npu)

    def workspace():
        KERNELS["split"](x, w)
        words, count = (ctypes.c_uint64 * 128)(), ctypes.c_size_t(128)
        stand_in().standInLastLaunch(words, ctypes.byref(count))
        return words[count.value - 2]

    first = workspace()
    assert workspace() == first
    with torch.npu.graph(torch.npu.NPUGraph()):
        captured = workspace()
    torch.npu.set_stream(torch.npu.Stream(x.device))
    assert len({first, captured, workspace()}) == 3


def test_a_weight_that_is_cast_after_a_call_is_noticed(npu):
    import torch_npu

    x, w = whole(3, 32, device=npu), whole(16, 32, device=npu)
    KERNELS["plain"](x, w.T)
    w.data = torch_npu.npu_format_cast(w, 29)
    with pytest.raises(ValueError, match="`b` has the NPU format 29"):
        KERNELS["plain"](x, w.T)


@pytest.mark.parametrize(
    ("element", "dtype"),
    [("f8e4m3", "float8_e4m3fn"), ("f8e5m2", "float8_e5m2"), ("f4e2m1", "float4_e2m1fn_x2"), ("bf16", "bfloat16")],
)
def test_each_narrow_type_is_known_on_the_device(npu, element, dtype):
    operand = "bf16" if element == "bf16" else "f16"
    kernel = ag.Kernel.from_toml(
        f"[args]\na = '{operand}'\nb = {{ type = '{element}', list = true }}\nc = 'f32'\n"
        "groups = { type = 'i64', split = 'm', list = 'counts' }"
    )
    bytes_ = torch.zeros(32, 32, dtype=torch.uint8).to(npu)
    kernel._native.members([bytes_.view(getattr(torch, dtype))])
    for other in (torch.float8_e4m3fnuz, torch.float8_e8m0fnu, torch.bool, torch.int16):
        with pytest.raises(TypeError, match=f"`b` is {other}"):
            kernel._native.members([bytes_.view(other)])


def test_a_second_list_is_checked_at_each_call(npu):
    listed = "{ type = 'f16', list = true }"
    kernel = ag.Kernel(f"gated = 'gate * up'\n[args]\na = 'f16'\nb = {listed}\nb_up = {listed}\nc = 'f32'\n{COUNTS}")
    x, w, groups = whole(4, 32, device=npu), list(whole(2, 32, 16, device=npu)), torch.tensor([1, 3]).to(npu)
    packed = kernel.pack(w)
    assert_equal(kernel(x, packed, b_up=w, groups=groups), by_group(x, w, [1, 3]) ** 2)
    with pytest.raises(ValueError, match="b_up"):
        kernel(x, packed, b_up=w[:1], groups=groups)
