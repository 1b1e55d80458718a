"""One process spreads a small job over its GPUs, and someone else has nearly filled one of them."""

from ctypes import byref, c_uint64

import neighbour
from driver import MiB, cuda, device_count, use_device

devices = range(min(device_count(), 4))
for device in devices:
    use_device(device)

with neighbour.occupying(devices[len(devices) // 2], leave_bytes=160 * MiB):
    for _layer in range(3):
        for device in devices:
            use_device(device)
            cuda.cuMemAlloc_v2(byref(c_uint64()), 66_800_000)
