/* A server frees a request's key-value buffer when it completes, but not when the client leaves. */
#include "check.h"

#include <cuda_runtime_api.h>

#include <string.h>

static int fixed;

static void serve(int prompt_tokens, int client_leaves)
{
    size_t bytes = (size_t)(prompt_tokens + 256) * 128 * 1024;
    void *keys_values, *logits;

    check(cudaMalloc(&keys_values, bytes)); // culprit
    check(cudaMalloc(&logits, MIB));
    check(cudaMemset(keys_values, 0, bytes));
    check(cudaDeviceSynchronize());
    check(cudaFree(logits));
    if (client_leaves && !fixed)
        return;
    check(cudaFree(keys_values));
}

int main(int argc, char **argv)
{
    void *weights;

    fixed = argc > 1 && !strcmp(argv[1], "fixed");
    check(cudaMalloc(&weights, 4100 * MIB));
    for (int request = 0; request < 400; request++)
        serve(200 + request * 131 % 900, request % 7 == 3);
    return 0;
}
