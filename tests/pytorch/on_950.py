"""Runs an op in a process whose device is a 950."""

import importlib

from support import assert_equal, npu, whole

importlib.import_module("torch_npu")
a, b = whole(17, 72), whole(72, 33)
found = importlib.import_module("for_950_op").run(*npu(a, b))
assert_equal(found, (a.float() @ b.float()) ** 2)
