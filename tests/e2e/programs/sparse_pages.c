/* Fills 64 of the driver's pages with small blocks, and then keeps only one block in each. */
#include "cuda_test.h"

enum {
    PAGES = 64,
    BLOCKS_IN_PAGE = 8
};

int main(void)
{
    static void *blocks[PAGES * BLOCKS_IN_PAGE];

    for (size_t i = 0; i < PAGES * BLOCKS_IN_PAGE; i++)
        OK(cudaMalloc(&blocks[i], 2 * MiB / BLOCKS_IN_PAGE));
    for (size_t i = 0; i < PAGES * BLOCKS_IN_PAGE; i++)
        if (i % BLOCKS_IN_PAGE)
            OK(cudaFree(blocks[i]));
    return 0;
}
