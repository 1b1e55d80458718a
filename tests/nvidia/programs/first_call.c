/* The same first call, for runtimes whose compiler is not at hand. */
#include <cuda_runtime_api.h>
#include <stdio.h>

int main(void)
{
    int count;
    cudaError_t result = cudaGetDeviceCount(&count);

    printf("%d\n", result);
    return result != cudaSuccess;
}
