/* A volume of 2.7 GiB would fit, but its size in bytes passes through an int. */
#include "check.h"

#include <cuda_runtime_api.h>

struct volume {
    size_t width, height, depth;
    void *voxels;
};

static size_t bytes_of(const struct volume *volume)
{
    return volume->width * volume->height * volume->depth * sizeof(float);
}

static void upload(struct volume *volume, int is_wide)
{
    int bytes = (int)bytes_of(volume);

    check(cudaMalloc(&volume->voxels, is_wide ? bytes_of(volume) : (size_t)bytes)); // culprit
}

int main(int argc, char **argv)
{
    struct volume projections = {1024, 768, 360, NULL}, reconstruction = {900, 900, 900, NULL};

    (void)argv;
    upload(&projections, argc > 1);
    upload(&reconstruction, argc > 1);
    return 0;
}
