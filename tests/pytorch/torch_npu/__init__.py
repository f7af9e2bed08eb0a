"""A stand-in for torch_npu over the stand-in CANN. It is not hardware.

As in the real one, writes wait in a task queue until `npu_stream` is read, so a launch
that skips that read overtakes them.
"""

import contextlib
import ctypes
import hashlib
import os
import subprocess
import sys
import types
from pathlib import Path

import torch

_acl = ctypes.CDLL("libascendcl.so", ctypes.RTLD_GLOBAL)
_acl.aclInit(None)
_tasks = []
_streams = {}
_capturing = []


def _load_backend():
    source, home = Path(__file__).with_name("backend.cpp"), Path(torch.__file__).parent
    key = hashlib.sha256(source.read_bytes() + torch.__version__.encode()).hexdigest()
    library = Path(os.environ["STAND_IN_PROGRAMS"], f"torch-{key[:16]}.so")
    if not library.exists():
        library.parent.mkdir(parents=True, exist_ok=True)
        partial = library.with_suffix(f".{os.getpid()}")
        # conda's PyTorch keeps its headers and libraries in the environment's own directories.
        roots = [home, sys.base_prefix, os.environ["ASCEND_HOME_PATH"]]
        paths = [flag for root in roots for flag in (f"-I{root}/include", f"-L{root}/lib")]
        flags = ["-std=c++20", "-O1", "-shared", "-fPIC", "-ltorch_cpu", "-lc10"]
        subprocess.run(["c++", source, *paths, *flags, "-o", partial], check=True)
        partial.rename(library)
    torch.ops.load_library(library)


def _succeed(code):
    assert code == 0, f"ACL returned {code}"


def _current_device():
    index = ctypes.c_int32(0)
    _acl.aclrtGetDevice(ctypes.byref(index))
    return index.value


@contextlib.contextmanager
def _device(device):
    previous = _current_device()
    _succeed(_acl.aclrtSetDevice(device.index))
    try:
        yield
    finally:
        _succeed(_acl.aclrtSetDevice(previous))


class Stream:
    def __init__(self, device):
        self.device, self._handle = device, ctypes.c_void_p()
        with _device(device):
            _succeed(_acl.aclrtCreateStream(ctypes.byref(self._handle)))

    @property
    def npu_stream(self):
        while _tasks:
            _tasks.pop(0)()
        return self._handle.value

    def wait(self):
        with _device(self.device):
            _succeed(_acl.aclrtSynchronizeStreamWithTimeout(self._handle, -1))


def _current_stream(device):
    if device.index not in _streams:
        _streams[device.index] = Stream(device)
    return _streams[device.index]


def _raw_stream(index):
    return (_streams.get(index) or _current_stream(torch.device("npu", index))).npu_stream


def _synchronize(device=None):
    stream = _current_stream(device or torch.device("npu", _current_device()))
    assert stream.npu_stream
    stream.wait()


class NPUGraph:
    def __init__(self):
        self._handle = ctypes.c_size_t()

    def replay(self):
        _succeed(_acl.standInReplay(self._handle, ctypes.c_void_p(_raw_stream(_current_device()))))


@contextlib.contextmanager
def _graph(graph):
    """Only launches and memsets can be captured. A copy or a wait aborts the process."""
    _synchronize()
    _capturing.append(graph)
    torch.ops.npu._set_capturing(True)
    _acl.standInBeginCapture()
    try:
        yield
    finally:
        _acl.standInEndCapture(ctypes.byref(graph._handle))
        torch.ops.npu._set_capturing(False)
        _capturing.pop()


def _set_stream(stream):
    _current_stream(stream.device).wait()
    _streams[stream.device.index] = stream


def _transfer(tensor, values=None):
    """Downloads the elements of a tensor, or overwrites them."""
    _current_stream(tensor.device).wait()
    sizes = zip(tensor.shape, tensor.stride())
    span = 1 + sum((size - 1) * step for size, step in sizes) if tensor.numel() else 0
    host = torch.empty(span, dtype=tensor.dtype)
    here, there = ctypes.c_void_p(host.data_ptr()), ctypes.c_void_p(tensor.data_ptr())
    size, view = (
        ctypes.c_size_t(host.nbytes),
        host.as_strided(tensor.shape, tensor.stride()),
    )
    if span:
        with _device(tensor.device):
            _succeed(_acl.aclrtMemcpy(here, size, there, size, 2))
            if values is not None:
                view.copy_(values)
                _succeed(_acl.aclrtMemcpy(there, size, here, size, 1))
    return view


def _copy_from(source, target, non_blocking=False):
    if source.device.type == "npu":
        assert _current_stream(source.device).npu_stream
        source = _transfer(source)
    if target.device.type != "npu":
        return target.copy_(source)
    values = source.clone()
    _tasks.append(lambda: _transfer(target, values))
    return target


def _copy_from_and_resize(source, target):
    return _copy_from(
        source, target if target.numel() else target.resize_(source.shape)
    )


def npu_format_cast(tensor, acl_format):
    assert acl_format == 29
    if not npu.config.allow_internal_format:
        return tensor
    *stack, rows, columns = tensor.shape
    line = 32 // tensor.element_size()
    padded = torch.nn.functional.pad(tensor.cpu(), (0, -columns % line, 0, -rows % 16))
    packed = (
        padded.unflatten(-1, (-1, line)).transpose(-3, -2).flatten().to(tensor.device)
    )
    torch.ops.npu._mark_fractal(packed)
    return packed[: tensor.numel()].view(*stack, rows, columns).data


def npu_fusion_attention(*arguments, **options):
    """transformers imports this wherever it finds an NPU."""
    raise NotImplementedError("the stand-in has no attention")


def get_npu_format(tensor):
    return torch.ops.npu.get_npu_format(tensor)


def get_storage_size(tensor):
    """In the elements that the storage was made with."""
    base = tensor if tensor._base is None else tensor._base
    return tensor.untyped_storage().nbytes() // base.element_size()


class _Hooks(torch._C._acc.PrivateUse1Hooks):
    def is_available(self):
        return True

    def has_primary_context(self, index):
        return True

    def is_built(self):
        return True


npu = types.ModuleType("torch.npu")
vars(npu).update(
    NPUGraph=NPUGraph,
    Stream=Stream,
    config=types.SimpleNamespace(allow_internal_format=False),
    current_device=_current_device,
    current_stream=_current_stream,
    device=_device,
    device_count=lambda: 2,
    graph=_graph,
    is_available=lambda: True,
    is_current_stream_capturing=lambda: bool(_capturing),
    is_initialized=lambda: True,
    manual_seed_all=lambda seed: None,
    set_stream=_set_stream,
    synchronize=_synchronize,
    _is_in_bad_fork=lambda: False,
)

_C = types.SimpleNamespace(_npu_getCurrentRawStream=_raw_stream)

torch.utils.rename_privateuse1_backend("npu")
torch._register_device_module("npu", npu)
_hooks = _Hooks()
torch._C._acc.register_python_privateuseone_hook(_hooks)
_load_backend()
_aten = torch.library.Library("aten", "IMPL")
_aten.impl("_copy_from", _copy_from, "PrivateUse1")
_aten.impl("_copy_from_and_resize", _copy_from_and_resize, "PrivateUse1")
