"""Generates the same tokens with plain PyTorch and with every linear layer on the simulator."""

import ascend_gemm as ag
from transformers import AutoModelForCausalLM, AutoTokenizer

NAME = "HuggingFaceTB/SmolLM2-135M-Instruct"
tokenizer, model = AutoTokenizer.from_pretrained(NAME), AutoModelForCausalLM.from_pretrained(NAME)
prompt = tokenizer("The capital of France is", return_tensors="pt")
expected = model.generate(**prompt, max_new_tokens=3, do_sample=False)
tokens = ag.nn.convert(model).generate(**prompt, max_new_tokens=3, do_sample=False)
assert tokens.equal(expected)
print(tokenizer.decode(tokens[0]))
