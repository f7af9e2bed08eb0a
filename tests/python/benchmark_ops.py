"""What `ag.ops` adds to the host's cost of a warm `Kernel` call, against the stand-in CANN and torch_npu."""

import statistics
import timeit

import operator_cases as cases
import torch
import torch_npu  # noqa: F401
from ascend_gemm.ops import _launch
from kernels import stand_in

ROUNDS, CALLS = 100, 100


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
    """The operator's, and that of its kernel on arguments that are ready."""
    seen, run = [], _launch.Launch.run
    _launch.Launch.run = lambda launch, named: seen.append((launch._kernel, named)) or run(launch, named)
    case()
    _launch.Launch.run = run
    ((kernel, named),), (operator, arguments, _) = seen, case
    return lambda: operator(**arguments), lambda: kernel(**named)


def main():
    torch.npu.config.allow_internal_format = True
    timed = {name: [(call, []) for call in both_calls(make(8).on("npu:0"))] for name, make in TIMED.items()}
    torch.npu.synchronize()
    stand_in().standInDiscard(True)
    with torch.inference_mode():
        for _ in range(ROUNDS):
            for pair in timed.values():
                for call, times in pair:
                    times.append(timeit.timeit(call, number=CALLS) / CALLS * 1e6)
    print("| Call | Median, us | Its `Kernel` alone | Ratio |\n|---|--:|--:|--:|")
    for name, pair in timed.items():
        whole, alone = (statistics.median(times) for _, times in pair)
        print(f"| {name} | {whole:.1f} | {alone:.1f} | {whole / alone:.2f} |")


if __name__ == "__main__":
    main()
