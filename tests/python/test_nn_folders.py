"""`checkpoint=` and `tables=`. tests/checkpoints also runs `ag.nn` on what each format's own library writes."""

import copy
import json
import subprocess
import sys

import ascend_gemm as ag
import pytest
import torch
from models import EXPERTS, TOLERANCE, converted, error, language_model, logits, mlp, skeleton, write
from operands import assert_equal, nibbles, whole
from safetensors.torch import load_file
from transformers.integrations.mxfp4 import convert_moe_packed_tensors

pytestmark = pytest.mark.filterwarnings("error::UserWarning")
F32 = torch.float32
ACT_ORDER = {"quant_method": "gptq", "checkpoint_format": "gptq_v2", "bits": 4, "group_size": 16, "desc_act": True}
# These have no bias, and would need one more kernel.
UNBIASED = ["self_attn", "lm_head"]


def words(codes):
    return nibbles(codes).contiguous().view(torch.int32)


def gptq(name, n, k):
    """A random layer's tensors, and the weight that they mean."""
    codes, zeros, scales = torch.randint(16, (n, k)), torch.randint(6, 10, (k // 16, n)), whole(k // 16, n) / 64
    groups = torch.randperm(k) // 16
    tensors = {"qweight": words(codes).T, "qzeros": words(zeros), "scales": scales, "g_idx": groups.int()}
    return {f"{name}.{leaf}": each for leaf, each in tensors.items()}, (codes - zeros[groups].T) * scales[groups].T


@pytest.fixture
def llama():
    return language_model("llama", mlp_bias=True, tie_word_embeddings=True)


@pytest.mark.parametrize("is_meta", [True, False])
def test_a_float_checkpoint_fills_a_skeleton(tmp_path, llama, is_meta):
    llama.save_pretrained(tmp_path, max_shard_size="8KB")
    model = skeleton(llama.config) if is_meta else language_model("llama", mlp_bias=True, tie_word_embeddings=True)
    ag.nn.convert(model, checkpoint=tmp_path, skip="self_attn")
    assert model.lm_head.weight is model.model.embed_tokens.weight and len(converted(model)) == 4
    torch.testing.assert_close(model.state_dict(), llama.state_dict(), rtol=0, atol=0)
    assert error(logits(model), logits(llama)) < TOLERANCE


def test_a_base_models_checkpoint_and_a_tie_that_the_skeleton_lost(tmp_path):
    original = language_model("gpt2")
    original.transformer.save_pretrained(tmp_path)
    model = skeleton(original.config)
    model.lm_head.weight = torch.nn.Parameter(model.lm_head.weight.clone())
    ag.nn.convert(model, checkpoint=tmp_path)
    torch.testing.assert_close(model.state_dict(), original.state_dict(), rtol=0, atol=0)


def test_a_head_of_its_own_outranks_the_tie(tmp_path, llama):
    state = llama.state_dict() | {"lm_head.weight": torch.randn(40, 32)}
    model = ag.nn.convert(skeleton(llama.config), checkpoint=write(tmp_path, state))
    torch.testing.assert_close(model.state_dict(), state, rtol=0, atol=0)


def test_act_order_with_the_rest_of_the_model(tmp_path, llama):
    state = llama.state_dict()
    for name, layer in llama.model.layers.named_modules(prefix="model.layers"):
        if isinstance(layer, torch.nn.Linear):
            tensors, weight = gptq(name, *state.pop(f"{name}.weight").shape)
            state |= tensors
            layer.weight.data = weight.float()
    write(tmp_path, state, quantization_config=ACT_ORDER)
    model = ag.nn.convert(skeleton(llama.config), checkpoint=tmp_path, skip=UNBIASED)
    assert [layer.is_quantised for layer in converted(model).values()] == [True] * 3
    for name, layer in converted(model).items():
        assert_equal(layer.dequantised_weight(), llama.get_submodule(name).weight.detach())
    assert error(logits(model), logits(llama)) < TOLERANCE
    with pytest.raises(ValueError, match="has 48 inputs, but got 49"):
        model.model.layers[0].mlp.down_proj(torch.zeros(1, 49))


def test_a_skipped_static_layer_gets_the_bias_that_was_folded_away(tmp_path):
    codes, bias = whole(8, 16, dtype=torch.int8), whole(8, dtype=torch.int32)
    tensors = {"weight": codes, "input_scale": torch.tensor([0.5]), "input_offset": torch.tensor([3.0])}
    tensors |= {"deq_scale": torch.full((8,), 0.125), "quant_bias": (8 * bias - 3 * codes.sum(1)).int()}
    write(tmp_path, {f"0.{name}": each for name, each in tensors.items()})
    (tmp_path / "quant_model_description.json").write_text(json.dumps({"0.weight": "W8A8"}))
    model = ag.nn.convert(torch.nn.Sequential(torch.nn.Linear(16, 8)), checkpoint=tmp_path, skip="0")
    torch.testing.assert_close(model.state_dict(), {"0.weight": codes / 4, "0.bias": bias.float()}, rtol=0, atol=0)
    with pytest.raises(ValueError, match="layer 0 has a bias in `checkpoint`"):
        ag.nn.convert(torch.nn.Sequential(torch.nn.Linear(16, 8, bias=False)), checkpoint=tmp_path, skip="0")


def test_an_fp8_layer_quantises_its_input_once_it_is_on_a_950(tmp_path, npu, monkeypatch):
    tensors = {"0.weight": whole(8, 32).to(torch.float8_e4m3fn), "0.weight_scale": torch.tensor(0.5)}
    settings = {"quant_method": "fp8", "activation_scheme": "static"}
    write(tmp_path, tensors | {"0.input_scale": torch.tensor(0.25)}, quantization_config=settings)
    moved, made = (
        ag.nn.convert(torch.nn.Sequential(torch.nn.Linear(32, 8, bias=False)), checkpoint=tmp_path, soc=soc)[0]
        for soc in (None, "950PR_9589")
    )
    assert "quantise" not in moved.kernel.to_toml() and "quantise" in made.kernel.to_toml()
    monkeypatch.setattr(ag._native, "npu_arch", lambda index: "ascend-950")
    assert moved.to(npu).cpu().kernel is made.kernel
    torch.testing.assert_close(moved.state_dict(), made.state_dict(), rtol=0, atol=0)
    assert_equal(moved.dequantised_weight(), tensors["0.weight"].float() / 2)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"model.norm.weight": None}, "no value for model.norm.weight"),
        ({"model.layers.0.mlp.up_proj.weight": None}, "no value for model.layers.0.mlp.up_proj.weight"),
        ({"model.norm.weight": torch.ones(3)}, r"model.norm.weight is \[32\] in the model, but \[3\]"),
        ({"model.norm.weight": torch.ones(32).char()}, "model.norm.weight is torch.float32 in the model"),
        ({"model.norm.bias": torch.ones(32)}, "has model.norm.bias, but the model's model.norm has no bias"),
        ({"model.layers.0.mlp.up_proj.smooth": torch.ones(32)}, "up_proj: its description does not account"),
    ],
)
def test_a_checkpoint_that_does_not_fit_changes_nothing(tmp_path, llama, change, message):
    before = copy.deepcopy(llama.state_dict())
    state = {key: 2 * each for key, each in before.items()} | change
    with pytest.raises(ValueError, match=message):
        ag.nn.convert(llama, checkpoint=write(tmp_path, {key: each for key, each in state.items() if each is not None}))
    assert not converted(llama)
    torch.testing.assert_close(llama.state_dict(), before, rtol=0, atol=0)


def test_a_quantised_layer_must_have_the_models_shape_and_bias(tmp_path):
    write(tmp_path, gptq("0", 8, 32)[0], quantization_config=ACT_ORDER)
    for layer, message in [(torch.nn.Linear(32, 16), r"is \[16, 32\] in the"), (torch.nn.Linear(32, 8), "has a bias")]:
        with pytest.raises(ValueError, match=f"layer 0 {message}"):
            ag.nn.convert(torch.nn.Sequential(layer), checkpoint=tmp_path)


def test_tensors_that_only_one_side_has(tmp_path):
    write(tmp_path, mlp().state_dict() | {"draft.weight": torch.ones(2)})
    with pytest.warns(UserWarning, match="no place for draft.weight"):
        ag.nn.convert(mlp(), checkpoint=tmp_path)
    model = mlp()
    model.register_buffer("mask", torch.ones(2, device="meta"), persistent=False)
    model._init_weights = lambda module: None
    with pytest.raises(ValueError, match="mask is in no checkpoint"):
        ag.nn.convert(model, checkpoint=tmp_path)


def experts_of(model):
    return model.model.layers[0].mlp.experts


@pytest.mark.parametrize("kind", ["mixtral", pytest.param("gpt_oss", marks=pytest.mark.slow)])
def test_float_experts_are_grouped(tmp_path, kind):
    original = language_model(kind, **EXPERTS)
    original.save_pretrained(tmp_path)
    loaded = ag.nn.convert(skeleton(original.config), checkpoint=tmp_path, skip=UNBIASED)
    other = ag.nn.convert(language_model(kind, **EXPERTS), skip=UNBIASED)
    other.load_state_dict(loaded.state_dict())
    for model in (loaded, copy.deepcopy(other)):
        assert isinstance(experts_of(model).gate_up_proj, ag.nn.GroupedLinear)
        torch.testing.assert_close(model.state_dict(), original.state_dict(), rtol=0, atol=0)
        assert error(logits(model), logits(original)) < TOLERANCE


def test_experts_compile_and_pass_over_the_index_that_stands_for_none():
    original = experts_of(language_model("mixtral", **EXPERTS))
    x, choices, weights = torch.randn(3, 32), torch.tensor([[2, 3], [3, 0], [2, 0]]), torch.rand(3, 2)
    x.requires_grad_()
    expected = original(x, choices % 3, weights * (choices < 3)).detach()
    experts = ag.nn.convert(original)
    for each in (experts, torch.compile(experts, backend="aot_eager", fullgraph=True)):
        assert error(each(x, choices, weights), expected) < TOLERANCE


@pytest.fixture
def numbered(tmp_path):
    """A Mixtral whose folder has numbered experts in act-order, each with an order of its own."""
    original = language_model("mixtral", **EXPERTS)
    original.save_pretrained(tmp_path)
    state, weights = load_file(tmp_path / "model.safetensors"), {}
    for key in [key for key in state if ".experts." in key]:
        tensors, weights[key.partition("experts.")[2]] = gptq(key.removesuffix(".weight"), *state.pop(key).shape)
        state |= tensors
    w1, w2, w3 = (torch.stack([weights[f"{expert}.w{part}.weight"] for expert in range(3)]) for part in (1, 2, 3))
    experts_of(original).load_state_dict({"gate_up_proj": torch.cat([w1, w3], 1), "down_proj": w2})
    write(tmp_path, state, quantization_config=ACT_ORDER)
    return original


def test_numbered_experts_fill_a_fused_module(tmp_path, numbered):
    model = ag.nn.convert(skeleton(numbered.config), checkpoint=tmp_path, skip=UNBIASED)
    assert experts_of(model).up_proj.is_quantised
    assert error(logits(model), logits(numbered)) < TOLERANCE
    skipped = ag.nn.convert(skeleton(numbered.config), checkpoint=tmp_path, skip="experts")
    torch.testing.assert_close(skipped.state_dict(), numbered.state_dict(), rtol=0, atol=0)


def test_numbered_experts_fill_numbered_layers(tmp_path):
    (first, _), (second, weight) = (gptq(f"experts.{number}.w1", 8, 32) for number in range(2))
    experts = torch.nn.ModuleList(torch.nn.ModuleDict({"w1": torch.nn.Linear(32, 8, bias=False)}) for _ in range(2))
    write(tmp_path, first | second, quantization_config=ACT_ORDER)
    ag.nn.convert(torch.nn.ModuleDict({"experts": experts}), checkpoint=tmp_path)
    assert_equal(experts[1].w1.dequantised_weight(), weight)


def test_gpt_oss_in_mxfp4(tmp_path):
    original = language_model("gpt_oss", **EXPERTS, intermediate_size=64)
    state = original.state_dict()
    for key in [key for key in state if key.endswith("_proj")]:
        count, k, n = state.pop(key).shape
        blocks, scales = torch.randint(256, (count, n, k // 32, 16)), torch.randint(121, 125, (count, n, k // 32))
        state |= {f"{key}_blocks": blocks.byte(), f"{key}_scales": scales.byte()}
        original.get_parameter(key).data = convert_moe_packed_tensors(blocks.byte(), scales.byte(), dtype=F32)
    write(tmp_path, state, quantization_config={"quant_method": "mxfp4"})
    model = ag.nn.convert(skeleton(original.config), checkpoint=tmp_path, skip="lm_head")
    assert_equal(experts_of(model).down_proj.dequantised_weight().mT, experts_of(original).down_proj.detach())
    assert error(logits(model), logits(original)) < TOLERANCE


def tuned(folder, *flags):
    command = [sys.executable, "-m", "ascend_gemm", "tune", "--model", folder, "--m", "1", "--out", folder / "tables"]
    subprocess.run([*command, *flags], check=True)
    return folder / "tables"


@pytest.mark.parametrize("flags", [(), pytest.param(("--batch-invariant",), marks=pytest.mark.slow)])
def test_the_tables_of_tune_serve_a_model_in_memory(tmp_path, flags):
    original, x = mlp(torch.float16)[:1], whole(1, 40)
    tables = tuned(write(tmp_path, original.state_dict()), *flags)
    model = ag.nn.convert(copy.deepcopy(original), tables=tables)
    assert model[0].kernel.to_toml() == ag.Kernel.from_file(*tables.iterdir()).to_toml()
    assert "[[tuned]]" in copy.deepcopy(model).to("cpu")[0].kernel.to_toml()
    assert_equal(model(x), original(x).detach())
    with pytest.warns(UserWarning, match="now run untuned"):
        model.float()


def as_modelslim(folder):
    (folder / "quant_model_description.json").write_text(json.dumps({"0.weight": "W8A8_DYNAMIC"}))
    return write(folder, {"0.weight": whole(8, 144, dtype=torch.int8), "0.weight_scale": torch.ones(8, 1)})


def as_compressed_tensors(folder):
    group = {"targets": ["Linear"], "weights": {"num_bits": 4, "group_size": 128}}
    settings = {"quant_method": "compressed-tensors", "format": "pack-quantized", "config_groups": {"group_0": group}}
    tensors = {"0.weight_packed": words(torch.zeros(8, 144)), "0.weight_shape": torch.tensor([8, 144])}
    return write(folder, tensors | {"0.weight_scale": whole(8, 2, dtype=torch.bfloat16)}, quantization_config=settings)


@pytest.mark.parametrize(("scheme", "written"), [("w8a8", as_modelslim), ("w4a16", as_compressed_tensors)])
def test_quantising_gives_the_spec_of_a_checkpoint(tmp_path, scheme, written):
    loaded, quantised = (
        ag.nn.convert(torch.nn.Sequential(torch.nn.Linear(144, 8, bias=False)).bfloat16(), **options)[0]
        for options in [{"checkpoint": written(tmp_path)}, {"quantise": scheme}]
    )
    assert quantised.is_quantised and loaded.kernel.to_toml() == quantised.kernel.to_toml()


def table(layer, n, k):
    return f"{layer.kernel.to_toml()}\n[[tuned]]\nshape = [1, {n}, {k}]\npolicy = 'preload'\n"


def test_tables_that_serve_no_layer_are_reported(tmp_path):
    plain, half, other_chip = (
        ag.nn.convert(mlp(dtype), soc=soc)[0] for dtype, soc in [(F32, None), (torch.half, None), (F32, "950PR_9589")]
    )
    for text, message in [
        (table(half, 21, 40), "no layer matches in types and sizes"),
        (table(plain, 21, 20), "no layer matches in types and sizes"),
        (table(other_chip, 21, 40), "its arch is ascend-950"),
        ("nonsense", "odd.toml:1"),
    ]:
        (tmp_path / "odd.toml").write_text(text)
        with pytest.raises(ValueError, match=message):
            ag.nn.convert(mlp(), tables=tmp_path)
    (tmp_path / "right.toml").write_text(table(plain, 21, 40))
    (tmp_path / "odd.toml").write_text(table(half, 21, 40))
    with pytest.warns(UserWarning, match="`tables` has odd.toml, which no layer matches"):
        ag.nn.convert(mlp(), tables=tmp_path)
    (tmp_path / "odd.toml").write_text(table(plain, 7, 21))
    with pytest.raises(ValueError, match="two for one kernel"):
        ag.nn.convert(mlp(), tables=tmp_path)


def test_gate_and_up_stay_apart_if_they_were_tuned_so(tmp_path):
    original = language_model("mixtral", **EXPERTS)
    fused = experts_of(ag.nn.convert(copy.deepcopy(original))).gate_up_proj
    (tmp_path / "experts.toml").write_text(table(fused, 48, 32))
    model = ag.nn.convert(language_model("mixtral", **EXPERTS), tables=tmp_path)
    model.load_state_dict(original.state_dict())
    assert_equal(experts_of(model).up_proj.dequantised_weight(), experts_of(original).gate_up_proj[:, 48:].detach())
    torch.testing.assert_close(model.state_dict(), original.state_dict(), rtol=0, atol=0)
