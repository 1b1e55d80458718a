/* A simulation's neighbour list is made anew whenever it must grow. The old one is not freed. */
#include "check.h"

#include <cuda_runtime_api.h>

#include <stdbool.h>

struct list {
    void *pairs;
    size_t capacity;
};

static void reserve(struct list *list, size_t bytes, bool frees_old)
{
    if (bytes <= list->capacity)
        return;
    if (frees_old)
        check(cudaFree(list->pairs));
    check(cudaMalloc(&list->pairs, bytes)); // culprit
    list->capacity = bytes;
}

int main(int argc, char **argv)
{
    struct list neighbours = {NULL, 0};
    void *positions, *forces;

    (void)argv;
    check(cudaMalloc(&positions, 384 * MIB));
    check(cudaMalloc(&forces, 384 * MIB));
    for (size_t step = 0; step < 2000; step++) {
        reserve(&neighbours, (220 + step / 40) * MIB, argc > 1); // culprit
        check(cudaMemsetAsync(forces, 0, 384 * MIB, 0));
        check(cudaDeviceSynchronize());
    }
    return 0;
}
