"""The CUDA Driver API through ctypes, for the examples that need neither PyTorch nor a toolkit."""

import ctypes
from ctypes import POINTER, byref, c_char_p, c_int, c_size_t, c_uint, c_uint64, c_void_p
from typing import Any

MiB = 1 << 20
ARGUMENTS: dict[str, list[Any]] = {
    "cuInit": [c_uint],
    "cuDeviceGetCount": [POINTER(c_int)],
    "cuDevicePrimaryCtxRetain": [POINTER(c_void_p), c_int],
    "cuCtxSetCurrent": [c_void_p],
    "cuCtxSetLimit": [c_int, c_size_t],
    "cuMemGetInfo_v2": [POINTER(c_size_t), POINTER(c_size_t)],
    "cuMemAlloc_v2": [POINTER(c_uint64), c_size_t],
    "cuMemFree_v2": [c_uint64],
    "cuMemHostAlloc": [POINTER(c_void_p), c_size_t, c_uint],
    "cuMemAddressReserve": [POINTER(c_uint64), c_size_t, c_size_t, c_uint64, c_uint64],
}

cuda = ctypes.CDLL("libcuda.so.1")


def _exit_on_error(result: int, function: Any, _arguments: Any) -> Any:
    if result:
        text = c_char_p()
        cuda.cuGetErrorString(result, byref(text))
        raise SystemExit(f"{function.__name__}: {(text.value or b'error').decode()}")
    return result


for _name, _types in ARGUMENTS.items():
    getattr(cuda, _name).argtypes = _types
    getattr(cuda, _name).errcheck = _exit_on_error


def device_count() -> int:
    count = c_int()
    cuda.cuInit(0)
    cuda.cuDeviceGetCount(byref(count))
    return count.value


def use_device(ordinal: int) -> None:
    context = c_void_p()
    cuda.cuInit(0)
    cuda.cuDevicePrimaryCtxRetain(byref(context), ordinal)
    cuda.cuCtxSetCurrent(context)


def free_bytes() -> int:
    free, total = c_size_t(), c_size_t()
    cuda.cuMemGetInfo_v2(byref(free), byref(total))
    return free.value
