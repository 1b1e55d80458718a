/* A query frees its partitions to a pool, in stream order, and at once asks for a hash table. */
#include "check.h"

#include <cuda.h>

static void partition(CUmemoryPool pool, CUstream stream, int count)
{
    CUdeviceptr parts[64];

    for (int i = 0; i < count; i++) {
        check(cuMemAllocFromPoolAsync(&parts[i], (64 + i % 5 * 16) * MIB, pool, stream));
        check(cuMemsetD8Async(parts[i], 0, MIB, stream));
    }
    while (count--)
        check(cuMemFreeAsync(parts[count], stream));
}

int main(int argc, char **argv)
{
    CUmemPoolProps properties = {
        .allocType = CU_MEM_ALLOCATION_TYPE_PINNED,
        .location = {.type = CU_MEM_LOCATION_TYPE_DEVICE},
    };
    CUdeviceptr orders, hash_table;
    CUmemoryPool pool;
    CUcontext context;
    CUstream stream;

    (void)argv;
    check(cuInit(0));
    check(cuDevicePrimaryCtxRetain(&context, 0));
    check(cuCtxSetCurrent(context));
    check(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
    check(cuMemPoolCreate(&pool, &properties));
    check(cuMemAlloc(&orders, 2200 * MIB));
    partition(pool, stream, 40);
    if (argc > 1)
        check(cuStreamSynchronize(stream));
    check(cuMemAlloc(&hash_table, 2800 * MIB));
    return 0;
}
