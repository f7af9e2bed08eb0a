"""Python programs, packed weights and state dicts as users of the release have them. tests/python/run runs this."""

import inspect
from pathlib import Path

import ascend_gemm as ag
import numpy as np
import pytest
import torch

HERE = Path(__file__).parent
SPEC = "name = 'fractal'\n[args]\na = 'f16'\nb = { type = 'f16', layout = 'fractal-nz-transposed' }\nc = 'f16'"


def test_a_stored_weight_runs():
    data = np.zeros((16, 16), np.float16)
    data[:2, :3] = [[1, 2, 3], [4, 5, 6]]
    b = ag.Packed(data.view(np.uint8).ravel(), (3, 2), "f16 fractal-nz-transposed")
    kernel, x = ag.Kernel.from_toml(SPEC), np.ones((1, 1, 3), np.float16)
    assert kernel(x, b).tolist() == kernel(a=x, b=b, out=np.zeros((1, 1, 2), np.float16)).tolist() == [[[6, 15]]]
    again = kernel.pack(data[:2, :3].T)
    assert (again.data.tobytes(), again.shape, again.form) == (data.tobytes(), b.shape, b.form)


def test_a_saved_graph_runs():
    import ascend_gemm.torch_ops  # noqa: F401

    x, data = torch.ones(1, 3, dtype=torch.float16), torch.ones(256, dtype=torch.float16).view(torch.uint8)
    labels = "a,b=f16 fractal-nz-transposed:3x2"
    (y,), out = torch.ops.ascend_gemm.run(SPEC, labels, [x, data], []), torch.zeros(1, 2, dtype=torch.float16)
    torch.ops.ascend_gemm.run_into(SPEC, labels + ",c", [x, data], [], [out])
    assert y.tolist() == out.tolist() == [[3, 3]]


def test_the_tools():
    kernel = ag.Kernel.from_toml(ag.Kernel.from_toml(SPEC).to_toml())
    accuracy = kernel.check(m=1, n=2, k=3, groups=None, batch=None, device="sim", soc="910B3")
    profile = kernel.estimate(m=1, n=2, k=3, groups=None, batch=None, soc="910B3", warm=True)
    assert isinstance(accuracy, ag.Accuracy) and accuracy.compared > accuracy.largest_error
    assert isinstance(profile, ag.Profile) and profile.estimated_us > profile.lower_bound_us
    assert profile.peak_share and profile.bottleneck and profile.advice and "<svg" in profile.svg()
    assert "fractal_kernel" in kernel.emit(unit=0)
    table = ag.Kernel.from_file(HERE / "specs/table_950.toml")
    assert (table.name, table.arch) == ("table_950", "ascend-950")
    assert issubclass(ag.KernelError, RuntimeError) and ag.PackedList and ag.__version__


def test_the_other_signatures():
    keywords = dict.fromkeys
    inspect.signature(ag.Kernel.tune).bind(
        0, 1, 2, 3, **keywords(["groups", "batch", "device", "soc", "warm", "batch_invariant"])
    )
    inspect.signature(ag.Kernel.emit_project).bind(0, "folder", force=True)
    inspect.signature(ag.nn.convert).bind(0, **keywords(["checkpoint", "quantise", "quantize", "tables", "skip", "soc"]))
    assert all(issubclass(each, torch.nn.Module) for each in (ag.nn.Linear, ag.nn.GroupedLinear, ag.nn.Experts))
    inspect.signature(ag.ops.npu_quant_matmul).bind(0, 1, 2, pertoken_scale=3, bias=4, offset=5, output_dtype=6)
    inspect.signature(ag.ops.npu_weight_quant_batchmatmul).bind(0, 1, 2, 3, antiquant_group_size=4)
    inspect.signature(ag.ops.npu_grouped_matmul).bind(0, 1, group_list=2, split_item=3, group_type=4)
    inspect.signature(ag.ops.npu_grouped_matmul_swiglu_quant).bind(0, 1, 2, 3, 4, bias=5)


@pytest.mark.parametrize(("scheme", "levels", "step"), [("w8a8", 3, 127), ("w4a16", 15, 1)])
def test_a_converted_layers_state_loads(scheme, levels, step):
    layer = ag.nn.convert(torch.nn.Linear(160, 8), quantise=scheme)
    layer.load_state_dict(torch.load(HERE / "converted.pt")[scheme])
    assert layer.dequantised_weight().equal((torch.arange(8.0 * 160).view(8, 160) % levels - levels // 2) * step)
    assert (layer.bias + 0).tolist() == list(range(8))
