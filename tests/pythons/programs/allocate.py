"""Allocates through the runtime, dumps, and prints the line that did it."""

import ctypes
import sys

process = ctypes.CDLL(None)


def allocate():
    address = ctypes.c_void_p()
    return process.cudaMalloc(ctypes.byref(address), 3 << 20) or sys._getframe().f_lineno


print(allocate())
assert process.cumemtrace_dump(b"held") == 0
