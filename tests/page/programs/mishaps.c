/* Holds memory on two GPUs, frees some twice, and ends with a kernel that faults. */
#include "tests/e2e/programs/cuda_test.h"

void gather_rows(void);

void gather_rows(void)
{
}

static void *take(int device, size_t size_bytes)
{
    void *memory;

    OK(cudaSetDevice(device));
    OK(cudaMalloc(&memory, size_bytes));
    return memory;
}

int main(void)
{
    const dim3 one = {1, 1, 1};
    void *scratch = take(0, 10 * MiB);
    void *managed;

    take(0, 300 * MiB);
    take(1, 700 * MiB);
    OK(cudaMallocManaged(&managed, 50 * MiB, cudaMemAttachGlobal));
    OK(cudaFree(scratch));
    RETURNS(cudaErrorInvalidValue, cudaFree(scratch));
    cusim_fault_next_kernel(710);
    OK(cudaLaunchKernel((const void *)gather_rows, one, one, NULL, 0, NULL));
    OK(cudaDeviceSynchronize());
}
