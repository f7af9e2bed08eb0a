"""Reading, checking, estimating, tuning and emitting; the command; the installed files."""

import json
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import ascend_gemm as ag
import pytest
from operands import KERNELS, TEXTS, assert_equal, exact, whole

COMMAND = Path(sys.executable).with_name("ascend-gemm")


def test_a_file_is_read_as_windows_saves_it(tmp_path):
    path = tmp_path / "spéc.toml"
    path.write_bytes(b"\xef\xbb\xbf" + KERNELS["linear"].to_toml().replace("\n", "\r\n").encode())
    for name in (path, str(path)):
        assert ag.Kernel.from_file(name).to_toml() == KERNELS["linear"].to_toml()


def test_a_bad_spec_says_where(tmp_path):
    (tmp_path / "bad.toml").write_text(f"\nl1 = [128, 256, 512]\n{TEXTS['plain']}")
    with pytest.raises(ValueError, match=r"bad\.toml:2: .*L1"):
        ag.Kernel.from_file(tmp_path / "bad.toml")
    with pytest.raises(ValueError, match=r"absent\.toml"):
        ag.Kernel.from_file(tmp_path / "absent.toml")
    with pytest.raises(TypeError, match="from_file"):
        ag.Kernel.from_toml(tmp_path / "bad.toml")


def test_check(npu):
    assert KERNELS["plain"].check(17, 33, 72).compared == 2 * 17 * 33
    assert KERNELS["experts"].check(8, 16, 32, groups=[3, 5], device=npu).largest_error < 0.1


def test_an_estimate_is_the_commands_and_draws_itself(tmp_path):
    (tmp_path / "spec.toml").write_text(KERNELS["plain"].to_toml())
    line = [COMMAND, "profile", tmp_path / "spec.toml", "--shape", "256x512x1024", "--soc", "910B4", "--json"]
    report, profile = json.loads(subprocess.check_output(line)), KERNELS["plain"].estimate(256, 512, 1024, soc="910B4")
    assert profile.estimated_us == pytest.approx(report["estimated_us"], rel=1e-12)
    assert (profile.bottleneck, profile.advice) == (report["bottleneck"], report["advice"])
    assert profile.lower_bound_us < profile.estimated_us
    assert "estimate" in repr(profile)
    assert len(ElementTree.fromstring(profile._repr_svg_())) > 10


@pytest.mark.parametrize(
    ("sizes", "options", "error", "message"),
    [
        ((-1, 1, 1), {}, ValueError, "`m` is -1"),
        ((1, 1.5, 1), {}, TypeError, "`n` must be a whole number"),
        ((1, 1, 2**64), {}, ValueError, "`k` is"),
        ((1, 1, 1), {"soc": "H100"}, ValueError, "soc"),
        ((1, 1, 1), {"soc": "950PR_9589"}, ValueError, "soc"),
        ((1, 1, 1), {"groups": 2}, TypeError, "`groups`"),
        ((1, 1, 1), {"groups": [1]}, ValueError, "group list"),
    ],
)
def test_a_bad_problem_is_named(sizes, options, error, message):
    with pytest.raises(error, match=message):
        KERNELS["plain"].estimate(*sizes, **options)


def test_tuning_gives_a_faster_table_that_runs():
    tuned = KERNELS["plain"].tune(8, 256, 2048)
    assert "[[tuned]]" in tuned.to_toml()
    assert tuned.estimate(8, 256, 2048).estimated_us < KERNELS["plain"].estimate(8, 256, 2048).estimated_us
    x, w = whole(8, 2048), whole(256, 2048)
    assert_equal(tuned(x, w.T), exact(x) @ exact(w).T)


def test_emit(tmp_path):
    assert "void plain_kernel(" in KERNELS["plain"].emit()
    with pytest.raises(ValueError, match="`unit` is 1"):
        KERNELS["plain"].emit(1)
    KERNELS["plain"].emit_project(tmp_path)
    (tmp_path / "plain_op.h").write_text("edited")
    with pytest.raises(FileExistsError, match=r"plain_op\.h"):
        KERNELS["plain"].emit_project(tmp_path)
    KERNELS["plain"].emit_project(tmp_path, force=True)
    assert "plain_op_launch" in (tmp_path / "plain_op.h").read_text()


def test_the_command_keeps_its_exit_statuses():
    assert subprocess.check_output([COMMAND, "--version"], text=True).split() == ["ascend-gemm", ag.__version__]
    assert subprocess.run([COMMAND, "emit", "absent.toml"], capture_output=True, check=False).returncode == 2


def test_the_stubs_describe_the_native_module(tmp_path):
    assert Path(ag.__file__).with_name("py.typed").exists()
    stub = Path(ag.__file__).with_name("_native.pyi").read_text()
    classes = [each for each in vars(ag._native).values() if isinstance(each, type) and not issubclass(each, Exception)]
    names = [name for each in [ag._native, *classes] for name in vars(each) if not name.startswith("__")]
    assert [name for name in names if not any(f"{start}{name}" in stub for start in ("def ", "class ", "\n"))] == []


def test_the_manuals_example():
    page = (Path(__file__).parents[2] / "docs/python.md").read_text()
    subprocess.run([sys.executable, "-c", page.split("```python")[1].split("```")[0]], check=True)
