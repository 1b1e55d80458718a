/* quick_end plain|physical fails|exits|asks: takes 3 blocks and ends at once, freeing nothing. */
#include "cuda_test.h"

static CUresult take(const char *kind, size_t bytes)
{
    CUmemAllocationProp where = {.type = CU_MEM_ALLOCATION_TYPE_PINNED, .location = on_device(0)};
    CUmemGenericAllocationHandle handle;
    CUdeviceptr address;

    return strcmp(kind, "plain") ? cuMemCreate(&handle, bytes, &where, 0)
                                 : cuMemAlloc_v2(&address, bytes);
}

int main(int count, char **arguments)
{
    use_primary(0);
    OK(take(arguments[1], 2 * MiB));
    OK(take(arguments[1], 4 * MiB));
    OK(take(arguments[1], 8 * MiB));
    if (!strcmp(arguments[count - 1], "asks"))
        mark("asked");
    return !strcmp(arguments[count - 1], "fails") &&
           take(arguments[1], 1024 * GiB) != CUDA_ERROR_OUT_OF_MEMORY;
}
