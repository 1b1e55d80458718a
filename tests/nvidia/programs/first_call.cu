// A CUDA program as nvcc builds it. It prints the first error that it meets.
#include <cstdio>

__global__ void fill(int *value)
{
    *value = 1;
}

int main()
{
    int count = 0;
    int *value = nullptr;
    cudaError_t result = cudaGetDeviceCount(&count);

    if (result == cudaSuccess)
        result = cudaMalloc(&value, 3 << 20);
    if (result == cudaSuccess) {
        fill<<<1, 1>>>(value);
        result = cudaDeviceSynchronize();
    }
    printf("%d\n", result);
    return result != cudaSuccess;
}
