/* mixed_kinds KINDS: for each letter, takes a block: p is plain, s stream-ordered, and v physical.
 */
#include "cuda_test.h"

int main(int count, char **arguments)
{
    CUmemAllocationProp where = {.type = CU_MEM_ALLOCATION_TYPE_PINNED, .location = on_device(0)};
    CUmemGenericAllocationHandle handle;
    CUdeviceptr address;
    size_t bytes = 0;

    use_primary(0);
    for (const char *kind = arguments[count - 1]; *kind; kind++) {
        bytes += 2 * MiB;
        OK(*kind == 'v'   ? cuMemCreate(&handle, bytes, &where, 0)
           : *kind == 's' ? cuMemAllocAsync(&address, bytes, NULL)
                          : cuMemAlloc_v2(&address, bytes));
    }
    return 0;
}
