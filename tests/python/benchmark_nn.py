"""What a converted layer adds to its kernel's call on the host, and what a token of SmolLM2 costs on the simulator."""

import os
import time
import timeit

import ascend_gemm as ag
import torch
from transformers import AutoModelForCausalLM

NAME = "HuggingFaceTB/SmolLM2-135M-Instruct"
TOKENS, ROUNDS, CALLS = 3, 200, 1000


class Empty(torch.nn.Module):
    def forward(self, x):
        return x


def host_cost():
    x, layer, empty = torch.zeros(1, 16), ag.nn.convert(torch.nn.Linear(16, 16)), Empty()
    layer.kernel = kernel = lambda *operands, **arguments: x
    calls = [lambda: kernel(x, x, bias=x), lambda: layer(x), lambda: empty(x)]
    bare, converted, module = (min(timeit.repeat(call, number=CALLS, repeat=ROUNDS)) / CALLS * 1e6 for call in calls)
    print(f"A layer adds {converted - bare:.1f} us to its kernel's call. An empty module takes {module:.1f} us.")


def token_cost(scheme):
    model = ag.nn.convert(AutoModelForCausalLM.from_pretrained(NAME), quantise=scheme)
    output = model(torch.tensor([[504]]))
    cpu, wall = sum(os.times()[:4]), time.perf_counter()
    for _ in range(TOKENS):
        output = model(output.logits.argmax(-1), cache=output.cache)
    cpu, wall = sum(os.times()[:4]) - cpu, time.perf_counter() - wall
    print(f"{scheme or 'bf16'}: {cpu / TOKENS:.1f} CPU-seconds and {wall / TOKENS:.1f} seconds a token")


if __name__ == "__main__":
    with torch.no_grad():
        host_cost()
        for scheme in (None, "w8a8", "w4a16"):
            token_cost(scheme)
