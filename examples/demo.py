"""A small model server that runs out of GPU memory. It needs only Python and the driver."""

import time
from ctypes import byref, c_uint64

from driver import MiB, cuda, free_bytes, use_device


def load_model(layer_count: int, layer_bytes: int) -> list[c_uint64]:
    layers = [c_uint64() for _ in range(layer_count)]
    for layer in layers:
        cuda.cuMemAlloc_v2(byref(layer), layer_bytes)
    return layers


def answer(request_bytes: int) -> None:
    scratch, reply = c_uint64(), c_uint64()
    cuda.cuMemAlloc_v2(byref(scratch), 4 * request_bytes)
    cuda.cuMemAlloc_v2(byref(reply), request_bytes)  # Nothing ever frees this.
    time.sleep(0.015)
    cuda.cuMemFree_v2(scratch)


use_device(0)
unit = max(free_bytes() // 160 // (2 * MiB), 1) * 2 * MiB
model = load_model(12, free_bytes() // 40 // (2 * MiB) * 2 * MiB)
for _ in range(1000):
    answer(unit)
