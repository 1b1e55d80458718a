/* Each stage of a reconstruction has its own pool, which keeps all that the stage ever used. */
#include "check.h"

#include <cuda_runtime_api.h>

#include <stdint.h>

static cudaMemPool_t make_pool(void)
{
    struct cudaMemPoolProps properties = {.allocType = cudaMemAllocationTypePinned};
    uint64_t threshold = UINT64_MAX;
    cudaMemPool_t pool;

    properties.location.type = cudaMemLocationTypeDevice;
    check(cudaMemPoolCreate(&pool, &properties)); // culprit
    check(cudaMemPoolSetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &threshold));
    return pool;
}

static void run_stage(cudaMemPool_t pool, size_t bytes, cudaStream_t stream)
{
    for (int slab = 0; slab < 10; slab++) {
        void *input, *output;

        check(cudaMallocFromPoolAsync(&input, bytes, pool, stream));  // culprit
        check(cudaMallocFromPoolAsync(&output, bytes, pool, stream)); // culprit
        check(cudaMemcpyAsync(output, input, bytes, cudaMemcpyDeviceToDevice, stream));
        check(cudaFreeAsync(input, stream));
        check(cudaFreeAsync(output, stream));
    }
    check(cudaStreamSynchronize(stream));
}

int main(int argc, char **argv)
{
    const size_t flatten_filter_project[] = {900 * MIB, 1300 * MIB, 1500 * MIB};
    cudaStream_t stream;
    void *projections;

    (void)argv;
    check(cudaStreamCreate(&stream));
    check(cudaMalloc(&projections, 1500 * MIB));
    for (int stage = 0; stage < 3; stage++) {
        cudaMemPool_t pool = make_pool();

        run_stage(pool, flatten_filter_project[stage], stream);
        if (argc > 1)
            check(cudaMemPoolTrimTo(pool, 0));
    }
    return 0;
}
