"""Runs ops in a process whose device is a 950."""

import importlib
import os
import sys
from pathlib import Path

import torch
from support import assert_equal, nibbles, npu, whole

E2M1 = torch.tensor([0, 0.5, 1, 1.5, 2, 3, 4, 6, -0.0, -0.5, -1, -1.5, -2, -3, -4, -6])


def load(name):
    sys.path.append(str(Path(os.environ["PROJECTS"], name)))
    return importlib.import_module(f"{name}_op")


def powers(exponents):
    return (exponents + 127).to(torch.uint8).view(torch.float8_e8m0fnu)


def an_epilogue_with_no_workspace():
    a, b = whole(17, 72), whole(72, 33)
    assert_equal(load("for_950").run(*npu(a, b)), (a.float() @ b.float()) ** 2)


def mxfp4_in_and_out():
    """The weight is as a checkpoint has it, and picks the first 42 columns, so the result is exact in MXFP4."""
    codes, exponents = torch.randint(0, 16, (5, 64)), torch.randint(-3, 4, (5, 2))
    codes[:, ::32] = 7
    picks, doubled = 2 * torch.eye(42, 64), torch.ones(42, 2)
    a, b, xs, ws = npu(nibbles(codes), nibbles(picks), powers(exponents), powers(doubled))
    c, ys = load("mx_for_950").run(a, b.t(), xs=xs, ws=ws.t())
    assert (c.shape, ys.dtype) == ((5, 21), torch.float8_e8m0fnu)
    found = torch.stack([c.cpu() & 15, c.cpu() >> 4 & 15], -1).flatten(1).long()
    assert torch.equal(E2M1[found[:, :42]], E2M1[codes[:, :42]])
    assert torch.equal(ys.cpu().float(), 2.0 ** (exponents + 1))


importlib.import_module("torch_npu")
torch.manual_seed(0)
an_epilogue_with_no_workspace()
mxfp4_in_and_out()
