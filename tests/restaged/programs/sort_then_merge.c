/* Runs are sorted in stream-ordered scratch. The merge allocates before the frees have happened. */
#include "check.h"

#include <cuda_runtime_api.h>

enum {
    RUNS = 4
};

struct run {
    cudaStream_t stream;
    void *keys;
};

static void sort(struct run *run, size_t bytes)
{
    void *alternate, *histogram;

    check(cudaMallocAsync(&alternate, bytes, run->stream));
    check(cudaMallocAsync(&histogram, bytes / 8, run->stream));
    check(cudaMemcpyAsync(alternate, run->keys, bytes, cudaMemcpyDeviceToDevice, run->stream));
    check(cudaFreeAsync(histogram, run->stream));
    check(cudaFreeAsync(alternate, run->stream));
}

int main(int argc, char **argv)
{
    const size_t bytes = 896 * MIB;
    struct run runs[RUNS];
    void *merged;

    (void)argv;
    for (int i = 0; i < RUNS; i++) {
        check(cudaStreamCreateWithFlags(&runs[i].stream, cudaStreamNonBlocking));
        check(cudaMalloc(&runs[i].keys, bytes));
    }
    for (int i = 0; i < RUNS; i++)
        sort(&runs[i], bytes);
    if (argc > 1)
        check(cudaDeviceSynchronize());
    check(cudaMalloc(&merged, RUNS * bytes));
    return 0;
}
