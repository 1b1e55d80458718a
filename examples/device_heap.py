"""A heap for kernels' malloc() takes most of the GPU, and no allocation shows it."""

from ctypes import byref, c_uint64

from driver import cuda, free_bytes, use_device

LIMIT_MALLOC_HEAP_SIZE = 2

use_device(0)
free = free_bytes()
cuda.cuCtxSetLimit(LIMIT_MALLOC_HEAP_SIZE, free * 6 // 10)
cuda.cuMemAlloc_v2(byref(c_uint64()), free // 2)
