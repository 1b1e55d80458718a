/* The size of an embedding table is worked out in an int, and wraps for a larger vocabulary. */
#include "check.h"

#include <cuda_runtime_api.h>

#include <string.h>

static int table_bytes(unsigned words, unsigned width)
{
    return (int)(words * width * sizeof(float));
}

int main(int argc, char **argv)
{
    int fixed = argc > 1 && !strcmp(argv[1], "fixed");
    unsigned words = 2200000, width = 300;
    size_t bytes = fixed ? sizeof(float) * words * width : (size_t)table_bytes(words, width);
    void *queries, *table;

    check(cudaMalloc(&queries, 64 * MIB));
    check(cudaMalloc(&table, bytes)); // culprit
    return 0;
}
