"""`ag.nn.convert` on models in memory."""

import copy
import io
import pickle

import ascend_gemm as ag
import pytest
import torch
from models import (
    TOLERANCE,
    converted,
    dequantised,
    error,
    language_model,
    logits,
    mlp,
    rounding_inputs,
    whole_linear,
)
from operands import assert_equal, calls, whole
from torch.nn.utils import parametrizations, prune

pytestmark = pytest.mark.filterwarnings("error::UserWarning")
F16, BF16, F32 = torch.float16, torch.bfloat16, torch.float32


def pair(dtype=F32, **options):
    original = mlp(dtype)
    return original, ag.nn.convert(copy.deepcopy(original), **options)


def assert_same(model, original, dtype=F32, device="cpu"):
    x = whole(2, 3, 40, dtype=dtype)
    y = model(x.to(device))
    assert y.dtype == dtype
    assert_equal(y.detach(), original(x).detach())


@pytest.mark.parametrize("dtype", [F32, F16, pytest.param(BF16, marks=pytest.mark.slow)])
def test_layers_are_swapped_in_place(dtype):
    model = mlp(dtype)
    original, first = copy.deepcopy(model), model[0]
    assert ag.nn.convert(model) is model
    assert converted(model) == {"0": first, "2": model[2]}
    assert (first.in_features, first.out_features, list(model.parameters())) == (40, 21, [])
    assert_equal(first.dequantised_weight(), original[0].weight.detach())
    assert_same(model, original, dtype)
    with torch.inference_mode():
        assert_same(model, original, dtype)
    assert model(whole(0, 40, dtype=dtype)).shape == (0, 7)


def test_a_gradient_is_an_error_only_when_it_is_asked_for():
    (original, model), x = pair(), whole(3, 40, dtype=F32).requires_grad_()
    y = model(x)
    assert_equal(y.detach(), original(x).detach())
    with pytest.raises(RuntimeError, match="has no gradient"):
        y.sum().backward()


def test_it_moves_to_an_npu_and_back_or_is_converted_there(npu):
    original, model = pair(F16)
    assert_same(model.to(npu), original, F16, npu)
    assert_same(ag.nn.convert(copy.deepcopy(original).to(npu)), original, F16, npu)
    assert_same(model.cpu(), original, F16)


def test_an_npu_gives_the_layers_its_arch(npu):
    original, model = pair(F16, soc="950PR_9589")
    assert model[0].kernel.arch == "ascend-950"
    assert model.to(npu)[0].kernel.arch == "atlas-a2"
    with pytest.raises(ValueError, match="`soc` is 950PR_9589, .* npu:0 is atlas-a2"):
        ag.nn.convert(original.to(npu), soc="950PR_9589")


def test_a_warm_forward_only_launches_and_a_graph_sees_new_weights(npu):
    model, other, x = ag.nn.convert(whole_linear(40, 21, F16)).to(npu), whole_linear(40, 21, F16), whole(3, 40)
    on_npu, graph = x.to(npu), torch.npu.NPUGraph()
    model(on_npu)
    names = ["standInLaunch", "aclrtMalloc", "aclrtMemcpy", "aclrtSynchronizeStreamWithTimeout"]
    before = [calls(name) for name in names]
    model(on_npu)
    assert [calls(name) - count for name, count in zip(names, before)] == [1, 0, 0, 0]
    with torch.npu.graph(graph):
        y = model(on_npu)
    model.load_state_dict(other.state_dict())
    graph.replay()
    assert_equal(y, other(x).detach())


class Tied(torch.nn.Module):
    def __init__(self, dtype):
        super().__init__()
        self.embed, self.head = torch.nn.Embedding(21, 40), whole_linear(40, 21, dtype)
        self.embed.weight = self.head.weight

    def forward(self, tokens):
        return self.head(self.embed(tokens))

    def expected(self, tokens):
        weight = self.embed.weight.detach().cpu().double()
        return weight[tokens] @ weight.T + self.head.bias.detach().cpu()


class Reader(torch.nn.Module):
    """It reads a layer's tensors, as Mamba does, and another's type, as T5 does."""

    def __init__(self, dtype):
        super().__init__()
        self.read, self.called = whole_linear(40, 21, dtype), whole_linear(21, 7, dtype)

    def forward(self, x):
        return self.called((x @ self.read.weight.T + self.read.bias).to(self.called.weight.dtype))


@pytest.mark.parametrize("backend", ["aot_eager", pytest.param("inductor", marks=pytest.mark.slow)])
def test_one_compiled_graph_serves_every_batch_size(backend):
    original = torch.nn.Sequential(Tied(F16), whole_linear(21, 40, F16), torch.nn.Hardtanh(), Reader(F16))
    original[0].head.weight.data.clamp_(-1, 1)
    torch.compiler.reset()
    compiled = torch.compile(ag.nn.convert(copy.deepcopy(original)), backend=backend, dynamic=True, fullgraph=True)
    for rows, stance in [(3, "default"), (17, "fail_on_recompile")]:
        tokens = torch.randint(21, (rows,))
        with torch.compiler.set_stance(stance):
            assert_equal(compiled(tokens).detach(), original(tokens).detach())
    with pytest.raises(RuntimeError, match="has no gradient"):
        compiled(tokens).sum().backward()
    with torch.no_grad():
        assert_equal(compiled(tokens), original(tokens))


@pytest.mark.parametrize("dtype", [F16, F32])
def test_a_tied_layer_follows_its_weight(dtype):
    model, tokens = ag.nn.convert(Tied(dtype), quantise="w8a8"), torch.arange(5)
    assert model.head.weight is model.embed.weight and not model.head.is_quantised

    def check(model):
        assert_equal(model(tokens).detach(), model.expected(tokens))

    check(model)
    with torch.no_grad():
        model.embed.weight[2] = 1
    check(model)
    model.embed.weight.data = whole(21, 40, dtype=dtype)
    check(model)
    model.load_state_dict({"embed.weight": whole(21, 40)}, strict=False)
    check(model)
    model.head.weight = model.embed.weight = torch.nn.Parameter(whole(21, 40, dtype=dtype))
    check(model)
    twin = copy.deepcopy(model).to(F16 if dtype == F32 else F32)
    assert twin.head.weight is twin.embed.weight
    check(twin)


def test_a_tied_layer_moves_to_an_npu(npu):
    model, x = ag.nn.convert(Tied(F16)), whole(3, 40)
    expected = model.head(x)
    assert_equal(model.to(npu).head(x.to(npu)), expected)


def test_weights_are_packed_once(monkeypatch):
    packs, pack = [], ag.Kernel.pack
    monkeypatch.setattr(ag.Kernel, "pack", lambda *arguments: packs.append(1) or pack(*arguments))
    shared = whole_linear(21, 21, F16)
    model = ag.nn.convert(torch.nn.Sequential(Tied(F16), shared, shared))
    for _ in range(2):
        ag.nn.convert(model).to("cpu", F16)(torch.arange(2))
    assert len(packs) == 2


def saved_and_loaded(value):
    torch.save(value, file := io.BytesIO())
    return torch.load(io.BytesIO(file.getvalue()), weights_only=False)


@pytest.mark.parametrize("twin_of", [copy.deepcopy, saved_and_loaded, lambda model: pickle.loads(pickle.dumps(model))])
def test_a_copy_is_a_model_of_its_own(twin_of):
    (original, model), other = pair(F16), mlp(F16)
    twin = twin_of(model)
    assert_same(twin, original, F16)
    twin.load_state_dict(other.state_dict())
    assert_same(twin, other, F16)
    assert_same(model, original, F16)


@pytest.mark.parametrize("dtype", [F32, F16, BF16])
def test_a_float_models_state_is_the_originals(dtype):
    original, model = pair(dtype)
    torch.testing.assert_close(model.state_dict(), original.state_dict(), rtol=0, atol=0)
    other = mlp(F16).state_dict()
    model.to("meta").load_state_dict(other, assign=True)
    torch.testing.assert_close(model.state_dict(), other, rtol=0, atol=0, check_dtype=False)
    for change, message in [({"0.weight": whole(40, 21)}, "layer 0: `weight` has the shape"), ({"0.x": 1}, "0.x")]:
        with pytest.raises(RuntimeError, match=message):
            model.load_state_dict(other | change)
    assert model.load_state_dict({}, strict=False).missing_keys == list(other)


@pytest.mark.parametrize("scheme", ["w8a8", "w4a16"])
def test_a_quantised_models_state_loads_only_into_its_like(scheme):
    (_, model), (_, other) = pair(quantise=scheme), pair(quantize=scheme)
    state = saved_and_loaded(other.state_dict())
    model.to_empty(device="cpu").load_state_dict(state)
    assert_equal(model[0].dequantised_weight(), other[0].dequantised_weight())
    assert_equal(model[0].bias + 0, other[0].bias + 0)
    # Its buffers have the same sizes.
    narrower = ag.nn.convert(torch.nn.Sequential(whole_linear(39, 21)), quantise=scheme).state_dict()
    for change, message in [
        (state | narrower, "was saved with .in_features=39"),
        ({key: each.half() if each.is_floating_point() else each for key, each in state.items()}, "is torch.float16"),
        ({key: each for key, each in state.items() if "scales" not in key}, "`kernel_scales` is missing"),
    ]:
        with pytest.raises(RuntimeError, match=message):
            model.load_state_dict(change, strict=False)


def test_a_cast_repacks_floats():
    original, model = pair(BF16)
    assert_same(model.half(), original.half(), F16)
    assert_same(model.float(), original.float(), F32)
    with pytest.raises(TypeError, match="layer 0 can be .* not torch.float64"):
        model.double()
    assert_same(model, original)


@pytest.mark.parametrize("scheme", ["w8a8", "w4a16"])
def test_a_cast_leaves_codes_and_scales_alone(scheme):
    model = ag.nn.convert(torch.nn.Linear(40, 21), quantise=scheme)
    state = copy.deepcopy(model.state_dict())
    for cast, dtype in [(model.half, "f16"), (lambda: model.type(BF16), "bf16"), (lambda: model.type(BF16), "bf16")]:
        assert f'c = {{ type = "{dtype}" }}' in cast().kernel.to_toml()
        torch.testing.assert_close(model.state_dict(), state, rtol=0, atol=0)


@pytest.mark.parametrize(("scheme", "largest", "group"), [("w8a8", 127, 301), ("w4a16", 7, 128)])
@pytest.mark.parametrize("dtype", [F32, F16])
def test_each_weight_is_rounded_to_the_nearest_step_of_its_group(scheme, largest, group, dtype):
    layer = torch.nn.Linear(301, 19, dtype=dtype)
    weight = layer.weight.data.mul_(4.0 ** (torch.arange(301) // 128)).float().clone()
    weight[0] = layer.weight.data[0] = 0
    found = ag.nn.convert(layer, quantise=scheme).dequantised_weight()
    for found_part, part in zip(found.split(group, 1), weight.split(group, 1), strict=True):
        step = part.abs().amax(1, keepdim=True) / largest
        assert ((found_part - part).abs() <= step * 0.501).all()
        assert max(len(row.unique()) for row in found_part) <= 2 * largest + 1


@pytest.mark.parametrize("scheme", ["w8a8", "w4a16"])
def test_a_quantised_model_gives_the_logits_of_its_dequantised_weights(scheme):
    sizes = {"hidden_size": 144, "intermediate_size": 272, "head_dim": 80, "attention_bias": True, "mlp_bias": True}
    original = language_model("llama", **sizes)
    model = ag.nn.convert(copy.deepcopy(original), quantise=scheme, skip="lm_head")
    assert len(converted(model)) == 7
    reference = dequantised(original, model)
    with rounding_inputs(reference, model if scheme == "w8a8" else original, settles_ties=True):
        found = logits(model)
        assert error(found, logits(reference)) < TOLERANCE < error(found, logits(original))


def test_gpt2s_conv1d():
    original = language_model("gpt2")
    model = ag.nn.convert(copy.deepcopy(original), skip="lm_head")
    assert len(converted(model)) == 4
    assert error(logits(model), logits(original)) < TOLERANCE
    model.load_state_dict(original.state_dict())
    torch.testing.assert_close(model.state_dict(), original.state_dict(), rtol=0, atol=0)


def test_pytorchs_encoder_calls_the_converted_layers():
    original = torch.nn.TransformerEncoder(torch.nn.TransformerEncoderLayer(16, 2, 24, batch_first=True), 1).eval()
    with pytest.warns(UserWarning, match="out_proj is left to PyTorch, since MultiheadAttention"):
        model = ag.nn.convert(copy.deepcopy(original))
    assert list(converted(model)) == ["layers.0.linear1", "layers.0.linear2"]
    x, padding = torch.randn(2, 3, 16), torch.tensor([[False, False, True], [False] * 3])
    expected = original(x, src_key_padding_mask=padding).detach()
    # A path that read the weights would warn.
    with torch.no_grad():
        assert error(model(x, src_key_padding_mask=padding), expected) < TOLERANCE


def test_a_weight_can_be_read_but_not_written():
    original, x = Reader(F16), whole(3, 40).clamp(-1, 1)
    model = ag.nn.convert(copy.deepcopy(original))
    weight = model.read.weight
    assert (weight.shape, weight.dtype, weight.device) == ((21, 40), F16, x.device)
    with pytest.warns(UserWarning, match="unpacked for each use"):
        assert_equal(model(x), original(x).detach())
    with pytest.warns(UserWarning, match="unpacked for each use"):
        assert weight.tolist() == original.read.weight.tolist()
    for write in [
        weight.zero_,
        weight.data.zero_,
        model.read.bias.zero_,
        lambda: weight.__setitem__(0, 1),
        lambda: setattr(weight, "data", x),
        lambda: setattr(model.read, "weight", original.read.weight),
    ]:
        with pytest.raises((RuntimeError, AttributeError), match="of layer read is packed"):
            write()


def test_forward_hooks_stay():
    model, x = mlp(), whole(3, 40, dtype=F32)
    plain = model(x).detach()
    hooks = [
        model[0].register_forward_pre_hook(lambda _, inputs: -inputs[0]),
        model[2].register_forward_hook(lambda _, inputs, output: 2 * output),
    ]
    hooked = model(x).detach()
    assert_equal(ag.nn.convert(model)(x), hooked)
    for hook in hooks:
        hook.remove()
    assert_equal(model(x), plain)


class Doubling(torch.nn.Linear):
    def forward(self, x):
        return 2 * super().forward(x)


class OwnStart(torch.nn.Linear):
    def reset_parameters(self):
        torch.nn.init.ones_(self.weight)


def test_layers_that_are_more_than_a_product_are_left_alone():
    layers = torch.nn.ModuleList(whole_linear(4, 4, kind=kind) for kind in [OwnStart, Doubling, *[torch.nn.Linear] * 5])
    layers[2].forward = torch.neg
    parametrizations.weight_norm(layers[3])
    prune.l1_unstructured(layers[4], "weight", 0.5)
    layers[5].register_buffer("weight_scale", torch.ones(1))
    layers[6].register_full_backward_hook(lambda *_: None)
    with pytest.warns(UserWarning, match="is left to PyTorch") as seen:
        assert list(converted(ag.nn.convert(layers))) == ["0"]
    assert str(seen[0].message) == "layer 1 is left to PyTorch, since it has code of its own. So are 2 more."


@pytest.mark.parametrize(
    ("skip", "left"), [("a", ["ab.0", "ab.2"]), (["2"], ["a.0", "ab.0"]), (iter(["a*.0", "ab"]), ["a.2"])]
)
def test_skip_takes_whole_parts_of_names(skip, left):
    assert list(converted(ag.nn.convert(torch.nn.ModuleDict({"a": mlp(), "ab": mlp()}), skip=skip))) == left


def test_a_second_call_converts_what_the_first_skipped():
    model = ag.nn.convert(ag.nn.convert(mlp(), quantise="w8a8", skip="2"))
    assert [layer.is_quantised for layer in converted(model).values()] == [True, False]


@pytest.mark.parametrize(
    ("spoil", "options", "error", "message"),
    [
        (None, {"quantise": "int3"}, ValueError, "`quantise` must be"),
        (None, {"quantise": "w8a8", "quantize": "w8a8"}, TypeError, "give one"),
        (None, {"skip": ["lm_head"]}, ValueError, "`skip` has 'lm_head'"),
        (None, {"skip": 2}, TypeError, "`skip` must hold"),
        (None, {"soc": "910Z"}, ValueError, "soc"),
        (None, {"tables": 1}, TypeError, "`tables` must be"),
        (None, {"tables": "nowhere"}, ValueError, "`tables` must be a folder"),
        (None, {"checkpoint": "nowhere"}, ValueError, "nowhere: cannot read the folder"),
        (torch.nn.Module.double, {}, TypeError, "layer 2 is torch.float64"),
        (lambda layer: layer.to("meta"), {}, ValueError, "layer 2 is on the meta device"),
        (lambda layer: layer.weight.data[0].fill_(torch.inf), {"quantise": "w8a8"}, ValueError, "layer 2 has weights"),
    ],
)
def test_bad_input_leaves_the_model_as_it_was(spoil, options, error, message):
    model = mlp()
    if spoil:
        spoil(model[2])
    with pytest.raises(error, match=message):
        ag.nn.convert(model, **options)
    assert not converted(model)


def test_a_call_that_would_do_nothing_says_so():
    with pytest.raises(TypeError, match="`model` must be"):
        ag.nn.convert("model")
    with pytest.raises(ValueError, match="converted already"):
        ag.nn.convert(pair()[1], quantise="w8a8")
    with pytest.warns(UserWarning, match="no linear layers"):
        ag.nn.convert(torch.nn.ReLU())
