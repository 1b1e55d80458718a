/* A library that allocates a tensor as it is loaded, and frees it as it is unloaded. */
#include "cuda_test.h"
#include "tests/sim/c10/c10.h"

static void *tensor;
static void *plain;

__attribute__((constructor)) static void load(void)
{
    OK(cudaMalloc(&plain, 3 * MiB));
    tensor = c10_allocate(5 * MiB);
    /* Here the loader's lock is held while the dump is written. */
    if (getenv("FAIL_IN_CONSTRUCTOR") && c10_allocate(1024 * GiB))
        abort();
}

__attribute__((destructor)) static void unload(void)
{
    c10_free(tensor);
    OK(cudaFree(plain));
}
