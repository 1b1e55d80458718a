/* A solver assembles a matrix in scratch from its own pool, and factors it without waiting. */
#include "check.h"

#include <cuda.h>

static void assemble(CUdeviceptr matrix, CUmemoryPool pool, CUstream stream)
{
    CUdeviceptr rows, columns, values;

    check(cuMemAllocFromPoolAsync(&rows, 1100 * MIB, pool, stream));
    check(cuMemAllocFromPoolAsync(&columns, 1100 * MIB, pool, stream));
    check(cuMemAllocFromPoolAsync(&values, 2200 * MIB, pool, stream));
    check(cuMemcpyDtoDAsync(matrix, values, 1400 * MIB, stream));
    check(cuMemFreeAsync(values, stream));
    check(cuMemFreeAsync(columns, stream));
    check(cuMemFreeAsync(rows, stream));
}

int main(int argc, char **argv)
{
    CUmemPoolProps properties = {.allocType = CU_MEM_ALLOCATION_TYPE_PINNED};
    CUdeviceptr matrix, lower, upper;
    CUmemoryPool scratch;
    CUcontext context;
    CUstream stream;

    (void)argv;
    properties.location.type = CU_MEM_LOCATION_TYPE_DEVICE;
    check(cuInit(0));
    check(cuDevicePrimaryCtxRetain(&context, 0));
    check(cuCtxSetCurrent(context));
    check(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
    check(cuMemPoolCreate(&scratch, &properties));
    check(cuMemAlloc(&matrix, 1400 * MIB));
    assemble(matrix, scratch, stream);
    if (argc > 1)
        check(cuStreamSynchronize(stream));
    check(cuMemAlloc(&lower, 1800 * MIB));
    check(cuMemAlloc(&upper, 1800 * MIB));
    return 0;
}
