/* A reconstruction counts the bytes of its volume in an int. The volume takes 3 GiB, which fits the
 * GPU but not the int. */
#include "check.h"

#include <cuda_runtime_api.h>

static size_t volume_bytes(int side, int slices, int fixed)
{
    int bytes = side * side * slices * sizeof(float); // culprit

    return fixed ? sizeof(float) * side * side * slices : (size_t)bytes;
}

int main(int argc, char **argv)
{
    void *projections, *volume;

    (void)argv;
    check(cudaMalloc(&projections, 720 * MIB));
    check(cudaMalloc(&volume, volume_bytes(1024, 768, argc > 1))); // culprit
    check(cudaFree(volume));
    check(cudaFree(projections));
    return 0;
}
