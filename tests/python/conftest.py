"""`run` starts these tests, with the package installed and a stand-in for CANN and for torch_npu."""

import importlib

import pytest
import torch


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.fixture
def npu(monkeypatch):
    importlib.import_module("torch_npu")
    monkeypatch.setattr(torch.npu.config, "allow_internal_format", True)
    return "npu:0"


@pytest.fixture(params=["cpu", "npu"])
def device(request):
    return "cpu" if request.param == "cpu" else request.getfixturevalue("npu")
