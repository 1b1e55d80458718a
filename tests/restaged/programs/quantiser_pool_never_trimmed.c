/* Weights are quantised through a pool that keeps everything. Serving then needs a cache. */
#include "check.h"

#include <cuda.h>

enum {
    GROUPS = 4
};

static void quantise(CUdeviceptr packed, CUstream stream)
{
    CUdeviceptr original, hessian;

    check(cuMemAllocAsync(&original, 2400 * MIB, stream)); // culprit
    check(cuMemAllocAsync(&hessian, 900 * MIB, stream));   // culprit
    check(cuMemcpyDtoDAsync(packed, original, 600 * MIB, stream));
    check(cuMemFreeAsync(hessian, stream));
    check(cuMemFreeAsync(original, stream));
    check(cuStreamSynchronize(stream));
}

int main(int argc, char **argv)
{
    cuuint64_t keep = ~(cuuint64_t)0;
    CUdeviceptr packed[GROUPS], keys_and_values;
    CUmemoryPool pool;
    CUcontext context;
    CUstream stream;

    (void)argv;
    check(cuInit(0));
    check(cuDevicePrimaryCtxRetain(&context, 0));
    check(cuCtxSetCurrent(context));
    check(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
    check(cuDeviceGetDefaultMemPool(&pool, 0));
    check(cuMemPoolSetAttribute(pool, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, &keep)); // culprit
    for (int group = 0; group < GROUPS; group++) {
        check(cuMemAlloc(&packed[group], 600 * MIB));
        quantise(packed[group], stream);
    }
    if (argc > 1)
        check(cuMemPoolTrimTo(pool, 0));
    check(cuMemAlloc(&keys_and_values, 3072 * MIB));
    return 0;
}
