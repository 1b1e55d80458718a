/* A quantised model fits, but its cache defaults to the 32,768 tokens that it was trained on. */
#include "check.h"

#include <cuda_runtime_api.h>

#include <string.h>

enum {
    LAYERS = 32,
    KV_WIDTH = 1024
};

static void *keys[LAYERS], *values[LAYERS];

static void init_kv_cache(size_t tokens)
{
    for (int layer = 0; layer < LAYERS; layer++) {
        check(cudaMalloc(&keys[layer], tokens * KV_WIDTH * 2));   // culprit
        check(cudaMalloc(&values[layer], tokens * KV_WIDTH * 2)); // culprit
    }
}

int main(int argc, char **argv)
{
    int fixed = argc > 1 && !strcmp(argv[1], "fixed");
    void *weights, *scratch;

    check(cudaMalloc(&weights, 3550 * MIB));
    init_kv_cache(fixed ? 8192 : 32768); // culprit
    check(cudaMalloc(&scratch, 560 * MIB));
    return 0;
}
