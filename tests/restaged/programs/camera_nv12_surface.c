/* A decoder takes two buffers for each frame of a camera's stream, and frees only the second. */
#include "check.h"

#include <cuda_runtime_api.h>

#define PIXELS (3840ul * 2160)

static void decode_frame(int fixed)
{
    void *nv12, *rgba;

    check(cudaMalloc(&nv12, PIXELS * 3 / 2)); // culprit
    check(cudaMalloc(&rgba, PIXELS * 4));
    check(cudaDeviceSynchronize());
    check(cudaFree(rgba));
    if (fixed)
        check(cudaFree(nv12));
}

int main(int argc, char **argv)
{
    void *reference_frames;

    (void)argv;
    check(cudaMalloc(&reference_frames, 16 * PIXELS * 3 / 2));
    for (int frame = 0; frame < 1800; frame++)
        decode_frame(argc > 1);
    check(cudaFree(reference_frames));
    return 0;
}
