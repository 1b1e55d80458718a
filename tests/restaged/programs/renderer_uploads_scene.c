/* A volume renderer uploads its scene and lights for every frame, and frees neither. */
#include "check.h"

#include <cuda_runtime_api.h>

struct canvas {
    void *volume, *estimate;
    size_t pitch;
};

static void *upload(size_t bytes)
{
    void *copy;

    check(cudaMalloc(&copy, bytes)); // culprit
    check(cudaMemset(copy, 0, bytes));
    return copy;
}

static void render(struct canvas *canvas, int tidy)
{
    void *scene = upload(48 * 1024); // culprit
    void *lights = upload(3 * MIB);  // culprit
    void *blurred;

    check(cudaMalloc(&blurred, canvas->pitch * 1080));
    check(cudaMemcpy(blurred, canvas->estimate, canvas->pitch * 1080, cudaMemcpyDeviceToDevice));
    check(cudaDeviceSynchronize());
    check(cudaFree(blurred));
    if (tidy) {
        check(cudaFree(lights));
        check(cudaFree(scene));
    }
}

int main(int argc, char **argv)
{
    struct canvas canvas;

    (void)argv;
    check(cudaMalloc(&canvas.volume, 2048 * MIB));
    check(cudaMallocPitch(&canvas.estimate, &canvas.pitch, 1920 * 16, 1080));
    for (int frame = 0; frame < 3000; frame++)
        render(&canvas, argc > 1);
    return 0;
}
