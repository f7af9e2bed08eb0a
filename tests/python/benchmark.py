"""The host's cost of a warm call, against the stand-in CANN and torch_npu. `run --benchmark` starts it."""

import functools
import statistics
import sys
import timeit

import ascend_gemm as ag
import operator_cases
import torch
import torch_npu  # noqa: F401
from operands import KERNELS, nibbles, stand_in, whole

LIMIT_US = 8
ROUNDS, CALLS = 200, 200
NPU = "npu:0"


@torch.library.custom_op("benchmark::bare", mutates_args=())
def bare(a: torch.Tensor, b: torch.Tensor) -> torch.Tensor:
    return a.new_empty((8, 256))


def cases():
    """Each with whether it is held to the limit."""
    x, w, y = whole(8, 512, device=NPU), whole(256, 512, device=NPU).T, whole(8, 256, device=NPU)
    per_column, per_row = torch.ones(256).to(NPU), torch.ones(8).to(NPU)
    x8, w8, x3 = x.cpu().char().to(NPU), w.T.cpu().char().to(NPU).T, x.view(2, 4, 512)
    w4 = KERNELS["w4a16"].pack(nibbles(torch.zeros(256, 512)).to(NPU).T)
    scales, zeros = whole(16, 256, device=NPU), nibbles(torch.zeros(16, 256)).to(NPU)
    plain, linear, w8a8, w4a16, listed = (KERNELS[name] for name in ("plain", "linear", "w8a8", "w4a16", "listed"))
    auto = ag.Kernel.from_toml(
        "policy = 'auto'\nargs = { a = 'f16', b = { type = 'f16', layout = 'column-major' }, c = 'f16' }"
    )
    yield "A bare torch custom op that only allocates", False, lambda: bare(x, w)
    yield "Dense", True, lambda: plain(x, w)
    yield "Dense, with out=", True, lambda: plain(x, w, out=y)
    yield "The auto policy, on [batch, sequence, k]", True, lambda: auto(x3, w)
    yield "An epilogue with a workspace", True, lambda: linear(a=x, b=w, bias=per_column, alpha=0.5)
    yield "W8A8", True, lambda: w8a8(x8, w8, channel=per_column, token=per_row)
    yield "W4A16, packed, with zero points", True, lambda: w4a16(x, w4, scales=scales, zeros=zeros)
    for count in (8, 64, 1024):
        stack, groups = whole(count, 512, 16, device=NPU), torch.zeros(count, dtype=torch.int64).to(NPU)
        forms = [("stacked", KERNELS["experts"], stack), ("in a packed list", listed, listed.pack(list(stack)))]
        for form, kernel, b in forms + [("in a plain list", listed, list(stack))] * (count == 64):
            yield f"{count} experts {form}", not isinstance(b, list), lambda k=kernel, b=b, g=groups: k(x, b, groups=g)


def operators():
    """The stand-in runs torch's own operators on the host, so a call that needs one would say nothing here."""
    torch.npu.config.allow_internal_format = True
    for make, changes in [
        (operator_cases.w8a8_dynamic, {}),
        (operator_cases.w8a16, {"antiquant_offset": None}),
        (operator_cases.w8a8_experts, {}),
        (operator_cases.swiglu, {}),
    ]:
        operator, arguments, _ = make(8).on(NPU)
        yield f"`{operator.__name__}`", False, functools.partial(operator, **arguments | changes)


def main():
    timed = [(name, is_held, call, []) for name, is_held, call in [*cases(), *operators()]]
    torch.npu.synchronize()
    stand_in().standInDiscard(True)
    with torch.inference_mode():
        # The cases take turns, so that a slow spell of the machine meets them all.
        for _ in range(ROUNDS):
            for _, _, call, times in timed:
                times.append(timeit.timeit(call, number=CALLS) / CALLS * 1e6)
    medians = [statistics.median(times) for *_, times in timed]
    print("| Call | Median, us | Over the bare op |\n|---|--:|--:|")
    for (name, *_), us in zip(timed, medians):
        print(f"| {name} | {us:.1f} | {us / medians[0]:.2f} |")
    slow = [name for (name, is_held, *_), us in zip(timed, medians) if is_held and us >= LIMIT_US]
    sys.exit(f"over {LIMIT_US} us: {slow}" if slow else 0)


if __name__ == "__main__":
    main()
