/* What the simulated driver promises to the tests that stand on it. */
#include "cuda_test.h"

#include <unistd.h>

static void a_million_allocations(void)
{
    static CUdeviceptr addresses[1000000];

    for (size_t i = 0; i < 1000000; i++)
        OK(cuMemAlloc_v2(&addresses[i], 128 * 1024));
    RETURNS(CUDA_ERROR_OUT_OF_MEMORY, cuMemAlloc_v2(&(CUdeviceptr){0}, 20 * GiB));
    for (size_t i = 0; i < 1000000; i++)
        OK(cuMemFree_v2(addresses[i]));
}

static void a_fault_surfaces_later_and_sticks(void)
{
    dim3 one = {1, 1, 1};
    void *memory;

    cusim_fault_next_kernel(CUDA_ERROR_ASSERT);
    OK(cudaLaunchKernel(a_million_allocations, one, one, NULL, 0, NULL));
    OK(cudaMalloc(&memory, 1));
    RETURNS(CUDA_ERROR_ASSERT, cudaDeviceSynchronize());
    RETURNS(CUDA_ERROR_ASSERT, cudaMalloc(&memory, 1));
    OK(cudaDeviceReset());
    OK(cudaMalloc(&memory, 1));
}

static void an_unsafe_call_breaks_a_capture(void)
{
    CUgraph graph;

    OK(cuStreamBeginCapture_v2_ptsz(NULL, CU_STREAM_CAPTURE_MODE_GLOBAL));
    OK(cuMemGetInfo_v2(NULL, NULL));
    RETURNS(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, cuCtxSynchronize());
    RETURNS(CUDA_ERROR_STREAM_CAPTURE_INVALIDATED, cuStreamEndCapture_ptsz(NULL, &graph));
}

/* The child cannot use CUDA, and keeps the parent's memory taken until its input ends. */
static void an_orphan(void)
{
    OK(cuMemAlloc_v2(&(CUdeviceptr){0}, GiB));
    if (fork())
        pause();
    RETURNS(CUDA_ERROR_NOT_INITIALIZED, cuInit(0));
    puts("forked");
    fflush(stdout);
    while (getchar() != EOF)
        continue;
}

static void print_free_bytes(void)
{
    size_t free_bytes;

    OK(cuMemGetInfo_v2(&free_bytes, NULL));
    printf("%zu\n", free_bytes);
}

int main(int count, char **arguments)
{
    static const struct scenario scenarios[] = {
        SCENARIO(a_million_allocations),
        SCENARIO(a_fault_surfaces_later_and_sticks),
        SCENARIO(an_unsafe_call_breaks_a_capture),
        SCENARIO(an_orphan),
        SCENARIO(print_free_bytes),
        {0},
    };

    use_primary(0);
    return count == 2 ? run_scenario(scenarios, arguments) : 2;
}
