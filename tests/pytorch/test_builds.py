"""Where an op's library comes from."""

import os
import runpy
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from support import assert_equal, npu, whole

HERE = Path(__file__).parent


def compiles(name):
    log = Path(os.environ["ASCEND_HOME_PATH"], "bisheng.log")
    return log.read_text().count(f"/{name}_kernel_launch.cpp") if log.exists() else 0


def test_two_ranks_share_one_build(load, tmp_path):
    project = Path(os.environ["PROJECTS"], "dense_f32")
    variables = os.environ | {"PYTHONPATH": str(project), "GLOO_SOCKET_IFNAME": "lo"}
    command = [sys.executable, HERE / "rank.py"]
    ranks = [
        subprocess.Popen([*command, rank, tmp_path / "meet"], env=variables)
        for rank in "01"
    ]
    try:
        assert [rank.wait(timeout=300) for rank in ranks] == [0, 0]
    finally:
        for rank in ranks:
            rank.kill()
    assert compiles("dense_f32") == 1

    (library,) = Path(os.environ["ASCEND_GEMM_CACHE"]).glob(
        "dense_f32_op-*/libdense_f32_kernel.so"
    )
    os.truncate(library, 4096)
    x = whole(8, 8, dtype=torch.float32)
    assert_equal(load("dense_f32").run(*npu(x, x)), x @ x)
    assert compiles("dense_f32") == 2


def test_an_installed_op_needs_no_compiler(load, tmp_path, monkeypatch):
    project, build = Path(os.environ["PROJECTS"], "dense_f16"), tmp_path / "build"
    install = ["--install", build, "--prefix", tmp_path]
    for step in (["-S", project, "-B", build], ["--build", build], install):
        subprocess.run(["cmake", *step], check=True)
    build.rename(tmp_path / "gone")
    monkeypatch.syspath_prepend(tmp_path / "lib")
    monkeypatch.setenv("PATH", "")
    x = whole(8, 8)
    assert_equal(load("dense_f16").run(*npu(x, x)), x @ x)
    assert compiles("dense_f16") == 1


def test_a_build_that_cannot_be_made_says_why(load, tmp_path, monkeypatch):
    op, (x,) = load("preload"), npu(whole(8, 8))
    for variable, value, words in [
        ("PATH", "", "needs CMake"),
        ("ASCEND_HOME_PATH", "", "set_env.sh"),
        ("ASCEND_HOME_PATH", str(tmp_path), "is not a CANN toolkit"),
        ("ASCEND_GEMM_CACHE", f"{__file__}/below-a-file", "ASCEND_GEMM_CACHE"),
    ]:
        with (
            monkeypatch.context() as patch,
            pytest.raises(RuntimeError, match=words.replace(" ", r"\s+")),
        ):
            patch.setenv(variable, value)
            op.run(x, x)


def test_a_second_op_of_the_same_name_is_refused(load):
    with pytest.raises(ImportError, match="already has an op linear_op"):
        runpy.run_path(load("linear").__file__)


def test_an_op_runs_on_its_own_architecture_alone(load):
    op, (x,) = load("for_950"), npu(whole(8, 8))
    with pytest.raises(RuntimeError, match="for ascend-950, but device 0 is"):
        op.run(x, x)
    # The stand-in's chip is fixed for a process.
    variables = {"STAND_IN_SOC": "Ascend950PR_9579"}
    subprocess.run([sys.executable, HERE / "on_950.py"], env=os.environ | variables, check=True)
