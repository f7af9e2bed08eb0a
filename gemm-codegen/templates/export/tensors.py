
def _canonical(values: _Values) -> tuple[_Values, list[int]]:
    """Views of the inputs with the axes that the kernel has, and the axes of `a` that became m, if several did."""
    a = values["a"]
    rows = list(a.shape[:-1]) if _TAKES_LEADING_AXES and a.dim() > 2 else []
    views = dict(values)
    for argument in _TENSORS:
        tensor = values.get(argument.name)
        if not isinstance(tensor, torch.Tensor):
            continue
        if rows and argument.axes[0] == "m" and list(tensor.shape[: len(rows)]) == rows:
            tensor = _viewed(argument, tensor, [math.prod(rows), *tensor.shape[len(rows) :]])
        views[argument.name] = _without_unit_axes(argument, tensor)
    return views, rows


def _without_unit_axes(argument: _Argument, tensor: torch.Tensor) -> torch.Tensor:
    """Checkpoints keep a value for each column as [n], [n, 1] or [1, n]."""
    if tensor.dim() == len(argument.axes) and "1" not in argument.axes:
        return tensor
    stack = 1 if len(argument.axes) > 1 and argument.axes[0] == "count" else 0
    axes, given = argument.axes[stack:], list(tensor.shape[stack:])
    # Of a shareable input, [n, 1] could also be a batch; and two nibbles of a byte lie along one axis.
    if argument.shareable or argument.nibbles or tensor.dim() < stack:
        return tensor
    if sum(axis != "1" for axis in axes) > 1 or sum(1 for length in given if length != 1) > 1:
        return tensor
    line = [1 if axis == "1" else math.prod(given) for axis in axes]
    is_whole = math.prod(line) == math.prod(given)
    return _viewed(argument, tensor, [*tensor.shape[:stack], *line]) if is_whole else tensor


def _viewed(argument: _Argument, tensor: torch.Tensor, shape: list[int]) -> torch.Tensor:
    try:
        return tensor.view(shape)
    except (RuntimeError, ValueError) as error:
        found = f"{argument.name} is {list(tensor.shape)} with the strides {tensor.stride()}"
        raise ValueError(f"{found}, and cannot be viewed as {shape}; make it contiguous") from error


def _with_rows(output: torch.Tensor, rows: list[int]) -> torch.Tensor:
    return output.view([*rows, *output.shape[1:]]) if rows else output


def _measure(values: _Values) -> dict[str, int]:
    """Checks dtypes, devices and shapes, and finds the sizes. They may be symbolic."""
    sizes = {"1": 1, "2": 2}
    device = values["a"].device
    for argument in _TENSORS:
        if argument.returned:
            continue
        name, given = argument.name, values[argument.name]
        if isinstance(given, list):
            if not given:
                raise ValueError(f"{name} is an empty list")
            if sizes.setdefault("count", len(given)) != len(given):
                raise ValueError(f"{name} has {len(given)} tensors, but b has {sizes['count']}")
        for tensor in given if isinstance(given, list) else [given]:
            if tensor.dtype != argument.dtype and not (argument.nibbles and tensor.dtype == torch.uint8):
                raise TypeError(f"{name} is {tensor.dtype}, but must be {argument.dtype}")
            if tensor.device != device:
                raise ValueError(f"{name} is on {tensor.device}, but a is on {device}")
            _match_shape(argument, _shape(argument, tensor), sizes)
    if "count" not in sizes and any("count" in each.axes for each in _TENSORS):
        raise ValueError("no input has a first axis for the batch")
    return sizes


def _shape(argument: _Argument, tensor: torch.Tensor) -> list[int]:
    """In elements, of which a byte may hold two along the axis that is stored innermost."""
    shape = list(tensor.shape)
    if argument.nibbles and len(shape) > 1:
        shape[-2 if argument.transposed else -1] *= 2
    return shape


def _match_shape(argument: _Argument, shape: list[int], sizes: dict[str, int]) -> None:
    axes = argument.axes
    if argument.shareable and len(shape) == len(axes) - 1:
        axes = axes[1:]
    expected = f"{argument.name} must be [{', '.join(axes)}]"
    if len(shape) != len(axes):
        raise ValueError(f"{expected}, but has {len(shape)} axes")
    for axis, length in zip(axes, shape):
        if axis.startswith("ceil("):
            sizes[axis] = _length(axis, sizes)
        if axis not in sizes:
            sizes[axis] = length
            sizes[f"{axis} / 2"] = length // 2
            if axis == "n / 2":
                sizes["n"] = 2 * length
        elif length != sizes[axis]:
            raise ValueError(f"{expected} with {axis} = {sizes[axis]}, but is {shape}")


def _length(axis: str, sizes: dict[str, int]) -> int:
    if not axis.startswith("ceil("):
        return sizes[axis]
    whole, _, block = axis[5:-1].rpartition(" / ")
    return (sizes[whole] + int(block) - 1) // int(block)


def _allocate(sizes: dict[str, int], device: torch.device) -> dict[str, torch.Tensor]:
    make = torch.zeros if _ZERO_OUTPUTS else torch.empty
    outputs = {}
    for argument in _TENSORS:
        if argument.returned:
            shape = [_length(axis, sizes) for axis in argument.axes]
            if argument.nibbles:
                shape[-1] = (shape[-1] + 1) // 2
            if argument.transposed:
                shape[-2:] = shape[-1], shape[-2]
            stored = make(shape, dtype=argument.dtype, device=device)
            outputs[argument.name] = stored.mT if argument.transposed else stored
    return outputs


def _distances(argument: _Argument, tensor: torch.Tensor) -> tuple[int, int]:
    """The leading dimension and the stride between products, as the C interface takes them."""
    ld, stride = _steps(argument, tensor)
    if not argument.nibbles:
        return ld, stride
    return (ld if argument.kind == "fractal" else 2 * ld), min(2 * stride, _SHARED)


def _steps(argument: _Argument, tensor: torch.Tensor) -> tuple[int, int]:
    name, is_fractal = argument.name, argument.kind == "fractal"
    height, line = argument.fractal
    stored = tensor.mT if argument.transposed else tensor
    is_stack = len(argument.axes) > 1 and argument.axes[0] == "count"
    has_parts = is_stack and tensor.dim() == len(argument.axes)
    stride = 0 if has_parts else _SHARED
    if tensor.numel() == 0:
        return (_padded(stored.shape[-2], height) if is_fractal else stored.shape[-1]), stride

    found = int(_torch_npu.get_npu_format(tensor))
    if found not in ((_FRACTAL_NZ,) if is_fractal else _PLAIN_FORMATS):
        wanted = _HOW_TO_PACK if is_fractal else "ND (2)"
        raise ValueError(f"{name} has the NPU format {found}, but must have {wanted}")
    if is_fractal:
        *stack, rows, columns = stored.shape
        packed = math.prod(stack) * _padded(rows, height) * _padded(columns, line)
        base = stored if tensor._base is None else tensor._base
        is_whole = stored.is_contiguous() and stored.storage_offset() == 0
        is_whole &= base.shape[-2:] == stored.shape[-2:]
        if not is_whole or _torch_npu.get_storage_size(tensor) != packed:
            how = "the transpose of a whole" if argument.transposed else "a whole"
            raise ValueError(f"{name} must be {how} FRACTAL_NZ tensor, and no other view of one")
        return _padded(rows, height), stride

    if has_parts:
        stored, stride = stored[0], stored.stride(0) or _SHARED
    ld = inner = stored.shape[-1]
    if argument.kind == "vector":
        fits, wanted = stored.is_contiguous(), "contiguous"
    else:
        ld = stored.stride(0) if stored.shape[0] > 1 else inner
        fits = (inner == 1 or stored.stride(1) == 1) and ld >= inner
        wanted = "column-major, as weight.t() is" if argument.transposed else "row-major"
    if not fits:
        raise ValueError(f"{name} has the strides {tensor.stride()}, but must be {wanted}")
    return ld, stride


def _padded(length: int, unit: int) -> int:
    return -(-length // unit) * unit


def _list_entry(argument: _Argument, tensor: torch.Tensor) -> list[int]:
    (rows, columns), ld = _shape(argument, tensor), _distances(argument, tensor)[0]
    words = {"data": tensor.data_ptr(), "rows": rows, "columns": columns, "ld": ld}
    return [words[name] for name in _LIST_ENTRY]


def _launch(values: _Values, sizes: dict[str, int]) -> None:
    device = values["a"].device
    if device.type != "npu":
        raise ValueError(f"{_OP} runs on an NPU, but its tensors are on {device}")
    fields: _Values = {f"{name}_value": value for name, value in values.items()} | sizes
    tables = []
    for argument in _TENSORS:
        name, given = argument.name, values[argument.name]
        if isinstance(given, list):
            words = [word for each in given for word in _list_entry(argument, each)]
            fields[f"{name}_tensors"] = (ctypes.c_uint64 * len(words))(*words)
            given = torch.tensor(words, dtype=torch.int64).to(device)
            tables.append(given)
        else:
            fields[f"{name}_ld"], fields[f"{name}_stride"] = _distances(argument, given)
        fields[f"{name}_data"] = given.data_ptr()
    args = ctypes.byref(_Args(*(fields[field[0]] for field in _Args._fields_)))

    with _torch_npu.npu.device(device):
        size = ctypes.c_size_t()
        _call("workspace_size", args, ctypes.c_uint32(0), ctypes.byref(size), None)
        # The allocator lends this memory again only to later work on the same stream.
        workspace = torch.empty(size.value, dtype=torch.uint8, device=device)
        address = ctypes.c_void_p(workspace.data_ptr())
        # Reading npu_stream drains torch_npu's task queue, so it must follow the last torch call.
        stream = ctypes.c_void_p(_torch_npu.npu.current_stream(device).npu_stream)
        _call("launch", args, ctypes.c_uint32(0), address, size, stream)
