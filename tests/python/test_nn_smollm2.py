"""A real model. With `-s`, the slow tests print the figures of docs/models.md."""

import copy
import runpy
from pathlib import Path

import ascend_gemm as ag
import pytest
import torch
from models import TOLERANCE, converted, dequantised, error, logits, rounding_inputs
from transformers import AutoModelForCausalLM, AutoTokenizer

NAME = "HuggingFaceTB/SmolLM2-135M-Instruct"


def prompt():
    return AutoTokenizer.from_pretrained(NAME)("The capital of France is", return_tensors="pt")


def test_the_example(capsys):
    names = runpy.run_path(str(Path(__file__).parents[2] / "examples/python/smollm2.py"))
    assert len(converted(names["model"])) == 211
    assert capsys.readouterr().out.startswith("The capital of France is Paris")


@pytest.mark.slow
@pytest.mark.parametrize("scheme", ["w8a8", "w4a16"])
def test_quantised_logits_in_f32(scheme):
    original, tokens = AutoModelForCausalLM.from_pretrained(NAME, dtype=torch.float32), prompt().input_ids
    model = ag.nn.convert(copy.deepcopy(original), quantise=scheme)
    reference = dequantised(original, model)
    with rounding_inputs(reference, model if scheme == "w8a8" else original, settles_ties=True):
        found = logits(model, tokens)
        ours = error(found, logits(reference, tokens))
    print(f"\n{scheme} in f32: {ours:.1e}; from the float model {error(found, logits(original, tokens)):.1e}")
    assert ours < TOLERANCE


@pytest.mark.slow
@pytest.mark.parametrize("scheme", [None, "w8a8", "w4a16"])
def test_logits_in_bf16_are_as_near_as_pytorchs(scheme):
    original, tokens = AutoModelForCausalLM.from_pretrained(NAME), prompt().input_ids
    model = ag.nn.convert(copy.deepcopy(original), quantise=scheme)
    exact = logits(dequantised(copy.deepcopy(original).float(), model), tokens)
    reference = dequantised(original, model)
    with rounding_inputs(reference, model if scheme == "w8a8" else original, settles_ties=False):
        ours, theirs = error(logits(model, tokens), exact), error(logits(reference, tokens), exact)
    print(f"\n{scheme} in bf16: ours {ours:.1e}, PyTorch's {theirs:.1e}")
    assert ours < 2 * theirs


@pytest.mark.slow
def test_a_longer_answer_has_the_same_tokens():
    model, question = AutoModelForCausalLM.from_pretrained(NAME, dtype=torch.float32), prompt()
    expected = model.generate(**question, max_new_tokens=16, do_sample=False)
    assert ag.nn.convert(model).generate(**question, max_new_tokens=16, do_sample=False).equal(expected)
