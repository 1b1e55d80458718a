/* A stitcher tells its pool to keep all that is freed, for speed. When the photographs have been
 * warped, the blender, which does not use the pool, finds no room for its canvas. */
#include "check.h"

#include <cuda_runtime_api.h>
#include <stdint.h>

#define PHOTOS 24

static void warp_photos(cudaStream_t stream)
{
    void *pyramids[PHOTOS];

    for (int i = 0; i < PHOTOS; i++)
        check(cudaMallocAsync(&pyramids[i], 240 * MIB, stream)); // culprit
    for (int i = 0; i < PHOTOS; i++)
        check(cudaFreeAsync(pyramids[i], stream));
    check(cudaStreamSynchronize(stream));
}

int main(int argc, char **argv)
{
    uint64_t keep = UINT64_MAX;
    cudaMemPool_t pool;
    cudaStream_t stream;
    void *canvas;

    (void)argv;
    check(cudaStreamCreate(&stream));
    check(cudaDeviceGetDefaultMemPool(&pool, 0));
    check(cudaMemPoolSetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &keep)); // culprit
    warp_photos(stream);
    if (argc > 1)
        check(cudaMemPoolTrimTo(pool, 0));
    check(cudaMalloc(&canvas, 3600 * MIB));
    check(cudaFree(canvas));
    return 0;
}
