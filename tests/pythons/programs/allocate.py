"""Allocates through the runtime, dumps, and prints the line that did it."""

import ctypes
import sys

runtime = ctypes.CDLL("libcudart.so.13")


def allocate():
    address = ctypes.c_void_p()
    return runtime.cudaMalloc(ctypes.byref(address), 3 << 20) or sys._getframe().f_lineno


print(allocate())
assert ctypes.CDLL(None).cumemtrace_dump(b"held") == 0
