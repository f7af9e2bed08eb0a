"""Threads, forks and signals. Most need a process of their own."""

import ctypes
import os
import pty
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from operands import KERNELS, assert_equal, exact, stand_in, whole

START = f"""
import os, sys, time
import numpy as np
import ascend_gemm as ag
kernel = ag.Kernel.from_toml({KERNELS["plain"].to_toml()!r})

def multiply(value):
    y = kernel(np.full((4, 32), value, np.float16), np.ones((32, 16), np.float16))
    assert (y == 32 * value).all()

def in_child(work):
    if (child := os.fork()) == 0:
        work()
        sys.exit()
    return child
"""


def python(script, **environment):
    subprocess.run([sys.executable, "-c", START + script], check=True, timeout=300, env=os.environ | environment)


def test_numpy_and_a_compiler_are_all_that_a_first_call_needs(tmp_path):
    python("multiply(1); assert 'torch' not in sys.modules", ASCEND_GEMM_CACHE=str(tmp_path))


def test_a_child_and_its_parent_both_work_after_a_fork():
    python("""
assert os.waitpid(in_child(lambda: multiply(1)), 0)[1] == 0
multiply(2)
child = in_child(lambda: [multiply(3) for _ in range(20)])
[multiply(4) for _ in range(20)]
assert os.waitpid(child, 0)[1] == 0
multiply(5)
""")


def test_a_child_cannot_use_its_parents_npu():
    python("""
def refused():
    try:
        kernel.check(4, 16, 32, device="npu:0")
        os._exit(1)
    except RuntimeError as error:
        assert "spawn" in str(error)
    multiply(1)

kernel.check(4, 16, 32, device="npu:0")
assert os.waitpid(in_child(refused), 0)[1] == 0
""")


def test_a_pytorch_before_2_10_gives_the_same():
    python("""
import torch, torch_npu
del torch.Tensor.__dlpack_c_exchange_api__
x, w = torch.arange(6 * 40).remainder(5).half().view(6, 40), torch.eye(32).half()[:16]
assert kernel(x.to("npu:0")[1:, 3:35], w.to("npu:0").T).cpu().equal(x[1:, 3:19])
""")


def test_threads_share_a_kernel():
    xs, w = [whole(m, 32) for m in range(1, 17)], whole(16, 32)
    with ThreadPoolExecutor(4) as pool:
        for x, y in zip(xs, pool.map(lambda x: KERNELS["plain"](x, w.T), xs)):
            assert_equal(y, exact(x) @ exact(w).T)


def test_other_threads_run_during_a_compile(tmp_path):
    # The compiler goes on only once another thread of its caller has seen that it started.
    compiler = tmp_path / "c++"
    compiler.write_text(f"""#!/bin/sh
case "$*" in *" -o "*) touch {tmp_path}/started; until [ -e {tmp_path}/seen ]; do sleep 0.01; done;; esac
exec c++ "$@"
""")
    compiler.chmod(0o755)
    script = f"""
import pathlib, threading
def watch():
    while not os.path.exists("{tmp_path}/started"):
        time.sleep(0.01)
    pathlib.Path("{tmp_path}/seen").touch()
threading.Thread(target=watch, daemon=True).start()
multiply(1)
"""
    python(script, CXX=str(compiler), ASCEND_GEMM_CACHE=str(tmp_path / "cache"))
    assert (tmp_path / "seen").exists()


def test_other_threads_run_during_a_blocked_launch(npu):
    x, w, ticks, done = whole(4, 32, device=npu), whole(16, 32, device=npu), [], threading.Event()
    KERNELS["plain"](x, w.T)

    def tick():
        while not done.wait(0.01):
            ticks.append(time.monotonic())

    stand_in().standInBlockLaunch(ctypes.c_uint64(2000))
    threading.Thread(target=tick).start()
    start = time.monotonic()
    KERNELS["plain"](x, w.T)
    end = time.monotonic()
    done.set()
    assert any(start + 0.5 < each < end - 0.5 for each in ticks)


@pytest.mark.parametrize(
    ("work", "shown"),
    [
        ("x = np.zeros((8192, 16384), np.float16); kernel(x, x.T)", b"simulating plain"),
        ("kernel.tune(16384, 16384, 16384)", b"tuning 16384x16384x16384"),
    ],
)
def test_long_work_shows_progress_and_stops_on_ctrl_c(work, shown):
    script = f"""
try:
    {work}
    sys.exit("it was not interrupted")
except KeyboardInterrupt:
    pass
deadline = time.monotonic() + 20
while len(os.listdir("/proc/self/task")) > 1:
    assert time.monotonic() < deadline, "the work goes on"
    time.sleep(0.01)
multiply(1)
"""
    ours, theirs = pty.openpty()
    environment = os.environ | {"TERM": "xterm", "OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    # A test runner in the background may have been started with the signal ignored.
    script = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)" + START + script
    with subprocess.Popen([sys.executable, "-c", script], stderr=theirs, env=environment) as child:
        os.close(theirs)
        seen = b""
        while shown not in seen:
            seen += os.read(ours, 256)
        child.send_signal(signal.SIGINT)
        assert child.wait(120) == 0, os.read(ours, 4096)
    os.close(ours)
