/* A read aligner sizes its arena as a share of the whole GPU, after its index is already there. */
#include "check.h"

#include <cuda_runtime_api.h>

struct index {
    void *transform, *suffixes, *reference;
};

static void load_index(struct index *index)
{
    check(cudaMalloc(&index->transform, 1480 * MIB));
    check(cudaMalloc(&index->suffixes, 740 * MIB));
    check(cudaMalloc(&index->reference, 370 * MIB));
}

static void *reserve_arena(int from_what_is_free)
{
    size_t free_bytes, total_bytes;
    void *arena;

    check(cudaMemGetInfo(&free_bytes, &total_bytes));
    check(cudaMalloc(&arena, (from_what_is_free ? free_bytes : total_bytes) / 10 * 8)); // culprit
    return arena;
}

int main(int argc, char **argv)
{
    struct index index;
    void *arena;

    (void)argv;
    load_index(&index);
    arena = reserve_arena(argc > 1); // culprit
    for (int batch = 0; batch < 20; batch++) {
        check(cudaMemset(arena, 0, 64 * MIB));
        check(cudaDeviceSynchronize());
    }
    return 0;
}
