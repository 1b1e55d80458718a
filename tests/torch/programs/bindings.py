"""The main families through NVIDIA's cuda-bindings, which looks up the driver's functions."""

import ctypes

from cuda.bindings import driver as cu

MiB = 1 << 20


def ok(answer):
    assert answer[0] == cu.CUresult.CUDA_SUCCESS, answer
    return answer[1] if len(answer) > 1 else None


ok(cu.cuInit(0))
ok(cu.cuCtxSetCurrent(ok(cu.cuDevicePrimaryCtxRetain(ok(cu.cuDeviceGet(0))))))
stream = ok(cu.cuStreamCreate(0))
where = cu.CUmemAllocationProp()
where.type = cu.CUmemAllocationType.CU_MEM_ALLOCATION_TYPE_PINNED
where.location.type = cu.CUmemLocationType.CU_MEM_LOCATION_TYPE_DEVICE

plain = ok(cu.cuMemAlloc(3 * MiB + 1))
pitched = ok(cu.cuMemAllocPitch(1000, 1024, 4))
managed = ok(cu.cuMemAllocManaged(5 * MiB, 1))
pinned = ok(cu.cuMemHostAlloc(7 * MiB, 0))
ordered = ok(cu.cuMemAllocAsync(9 * MiB, stream))
physical = ok(cu.cuMemCreate(12 * MiB, where, 0))
ok(cu.cuMemMap(ok(cu.cuMemAddressReserve(12 * MiB, 0, 0, 0)), 12 * MiB, 0, physical, 0))
ok(cu.cuMemRelease(physical))
ok(cu.cuMemFree(ok(cu.cuMemAlloc(100 * MiB))))
ok(cu.cuMemFreeAsync(ok(cu.cuMemAllocAsync(50 * MiB, stream)), stream))

ctypes.CDLL("libcuda.so.1").cusim_save_books(b"held")
ctypes.CDLL(None).cumemtrace_dump(b"held")
