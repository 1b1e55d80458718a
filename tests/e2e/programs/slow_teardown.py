"""Holds 64 MiB until the interpreter's teardown, and then waits to be killed."""

import ctypes
import os


class Buffer:
    def __init__(self):
        self.driver = ctypes.CDLL("libcuda.so.1")
        self.address = ctypes.c_void_p()
        context = ctypes.c_void_p()
        assert self.driver.cuInit(0) == 0
        assert self.driver.cuCtxCreate_v2(ctypes.byref(context), 0, 0) == 0
        assert self.driver.cuMemAlloc_v2(ctypes.byref(self.address), ctypes.c_size_t(64 << 20)) == 0

    def __del__(self, read=os.read, write=os.write):
        assert self.driver.cuMemFree_v2(self.address) == 0
        write(1, b"freed\n")
        read(0, 1)


buffer = Buffer()
