
def _call(function: str, *arguments: object) -> None:
    status = getattr(_library(), f"{_OP}_{function}")(*arguments)
    if status != 0:
        cause = getattr(_library(), f"{_OP}_last_error")().decode(errors="replace")
        raise (RuntimeError if status == _DEVICE_ERROR else ValueError)(f"{_OP}: {cause}")


@functools.cache
def _library() -> ctypes.CDLL:
    """The library that was installed beside this file, or else a build from the cache."""
    here, name = Path(__file__).resolve().parent, f"lib{_OP}.so"
    library = ctypes.CDLL(str((here if (here / name).exists() else _cached_build(here)) / name))
    getattr(library, f"{_OP}_last_error").restype = ctypes.c_char_p
    return library


def _cached_build(project: Path) -> Path:
    """One process builds while the others wait. An entry appears whole, by one rename."""
    toolkit = os.environ.get("ASCEND_HOME_PATH") or os.environ.get("ASCEND_TOOLKIT_HOME")
    if not toolkit:
        raise RuntimeError(f"{_OP} needs CANN to build its kernel; source CANN's set_env.sh")
    kernels = [_KERNEL, *(f"{_KERNEL}_{index}" for index in range(1, _KERNEL_COUNT))]
    names = ["CMakeLists.txt", f"{_OP}.h", f"{_OP}.cpp"]
    names += [kernel + end for kernel in kernels for end in (".cpp", "_launch.cpp")]
    versions = [
        Path(toolkit, f"{platform.machine()}-linux/ascend_toolkit_install.info"),
        Path(toolkit, "share/info/runtime/version.info"),
    ]
    files = [project / name for name in names] + [file for file in versions if file.exists()]
    caches = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    cache = Path(os.environ.get("ASCEND_GEMM_CACHE") or caches / "ascend-gemm").absolute()
    entry = cache / f"{_OP}-{platform.machine()}-{_digest(files)}"
    if _is_whole(entry):
        return entry
    try:
        cache.mkdir(mode=0o700, parents=True, exist_ok=True)
        with entry.with_suffix(".lock").open("w") as lock:
            # The system drops the lock when its holder dies.
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not _is_whole(entry):
                _build(project, entry)
    except OSError as error:
        raise RuntimeError(f"cannot build {_OP} in {cache} (ASCEND_GEMM_CACHE): {error}") from error
    return entry


def _build(project: Path, entry: Path) -> None:
    if shutil.which("cmake") is None:
        raise RuntimeError(f"{_OP} needs CMake to build its kernel, and none is on PATH")
    with tempfile.TemporaryDirectory(prefix=f"{entry.name}.staging-", dir=entry.parent) as staging:
        build, built = f"{staging}/build", Path(staging, "lib")
        configure = ["-S", str(project), "-B", build]
        make = ["--build", build, "--parallel", str(len(os.sched_getaffinity(0)))]
        for step in (configure, make, ["--install", build, "--prefix", staging]):
            done = subprocess.run(["cmake", *step], capture_output=True, check=False)
            if done.returncode != 0:
                log = (done.stdout + done.stderr).decode(errors="replace")
                raise RuntimeError(f"cmake could not build {project}:\n{log}")
        (built / "digest").write_text(_digest(sorted(built.glob("*.so"))))
        shutil.rmtree(entry, ignore_errors=True)
        built.rename(entry)


def _is_whole(entry: Path) -> bool:
    try:
        return (entry / "digest").read_bytes() == _digest(sorted(entry.glob("*.so"))).encode()
    except OSError:
        return False


def _digest(files: list[Path]) -> str:
    parts = b"".join(hashlib.sha256(file.read_bytes()).digest() for file in files)
    return hashlib.sha256(parts).hexdigest()[:32]
