"""`run` starts these tests, with a project for each kernel of the catalogue in PROJECTS."""

import importlib
import os
import sys
from pathlib import Path

import pytest
import torch


@pytest.fixture
def load(monkeypatch):
    importlib.import_module("torch_npu")
    monkeypatch.setattr(torch.npu.config, "allow_internal_format", True)
    torch.manual_seed(0)

    def load(name):
        sys.path.append(str(Path(os.environ["PROJECTS"], name)))
        return importlib.import_module(f"{name}_op")

    return load
