/* A tracker returns early from frames with nothing in them, past the free of its pyramid. */
#include "check.h"

#include <cuda_runtime_api.h>

#include <stdbool.h>

static bool always_frees;

static void *image(size_t width, size_t height)
{
    void *pixels;
    size_t pitch;

    check(cudaMallocPitch(&pixels, &pitch, width * sizeof(float), height)); // culprit
    return pixels;
}

static void track(int frame)
{
    void *pyramid = image(3840, 3240); // culprit
    void *flow;

    check(cudaDeviceSynchronize());
    if (frame % 5 == 3) {
        if (always_frees)
            check(cudaFree(pyramid));
        return;
    }
    flow = image(2 * 3840, 2160);
    check(cudaDeviceSynchronize());
    check(cudaFree(flow));
    check(cudaFree(pyramid));
}

int main(int argc, char **argv)
{
    void *background = image(3840, 2160);

    (void)argv;
    always_frees = argc > 1;
    for (int frame = 0; frame < 1500; frame++)
        track(frame);
    check(cudaFree(background));
    return 0;
}
