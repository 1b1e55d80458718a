/* Allocates 1, 2 and 4 MiB: by linking, through the driver's handle, and through the runtime. */
#include "cuda_test.h"

int main(void)
{
    void *driver = dlopen("libcuda.so.1", RTLD_NOW);
    CUresult (*by_handle)(CUdeviceptr *, size_t) = dlsym(driver, "cuMemAlloc_v2");
    CUdeviceptr address;
    void *pointer;

    use_primary(0);
    OK(cuMemAlloc_v2(&address, 1 * MiB));
    OK(by_handle(&address, 2 * MiB));
    OK(cudaMalloc(&pointer, 4 * MiB));
    printf("the rival's own name: %d\n", dlsym(RTLD_DEFAULT, "made_up_by_rival") != NULL);
    return 0;
}
