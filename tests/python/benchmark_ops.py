"""What `ag.ops` adds to the host's cost of a warm `Kernel` call, against the stand-in CANN and torch_npu."""

import timeit
import types
from unittest import mock

import operator_cases as cases
import torch
import torch_npu  # noqa: F401
from ascend_gemm import Kernel
from ascend_gemm.ops import _launch, _operator

ROUNDS, CALLS = 100, 200
NPU = "npu:0"


def plain_w8a8(m):
    case = cases.w8a8_dynamic(m)
    return case._replace(arguments=case.arguments | {"x2": case.arguments["x2"].stored})


def w8a16_with_no_offset(m):
    case = cases.w8a16(m)
    return case._replace(arguments=case.arguments | {"antiquant_offset": None})


# The stand-in runs torch's own operators on the host, so a call that needs one would say nothing here.
TIMED = {
    "`npu_quant_matmul`, W8A8": plain_w8a8,
    "The same, FRACTAL_NZ": cases.w8a8_dynamic,
    "`npu_weight_quant_batchmatmul`, FRACTAL_NZ, no offset": w8a16_with_no_offset,
    "`npu_grouped_matmul`, W8A8, FRACTAL_NZ": cases.w8a8_experts,
    "`npu_grouped_matmul_swiglu_quant`, FRACTAL_NZ": cases.swiglu,
}


def both_calls(case):
    """The operator's call, and that of its kernel on arguments that are ready. Neither goes on into native code."""
    _operator._plans.clear()
    seen, results = [], (torch.empty(0).to(NPU),) * 2
    with mock.patch.object(_launch.Launch, "run", lambda launch, named: seen.append((launch, named)) or results):
        case()
    ((launch, named),), (operator, arguments, _) = seen, case
    kernel = Kernel(launch._kernel.to_toml())
    launch._call = lambda *_: results
    kernel._native = types.SimpleNamespace(call=launch._call)
    return lambda: operator(**arguments), lambda: kernel(**named)


def least_us(call):
    return min(timeit.repeat(call, number=CALLS, repeat=ROUNDS)) / CALLS * 1e6


def main():
    torch.npu.config.allow_internal_format = True
    print("| Call | Microseconds more than its `Kernel` |\n|---|--:|")
    for name, make in TIMED.items():
        whole, alone = both_calls(make(8).on(NPU))
        with torch.inference_mode():
            print(f"| {name} | {least_us(whole) - least_us(alone):.1f} |")


if __name__ == "__main__":
    main()
