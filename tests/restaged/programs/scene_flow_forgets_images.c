/* Scene flow makes a pyramid for each pair of frames. Its clean-up misses the two full images. */
#include "check.h"

#include <cuda_runtime_api.h>

enum {
    LEVELS = 5,
    PIXELS = 1280 * 720
};

struct solver {
    void *colour, *depth;
    void *pyramid[LEVELS], *motion[LEVELS];
};

static void prepare(struct solver *solver)
{
    check(cudaMalloc(&solver->colour, PIXELS * sizeof(float))); // culprit
    check(cudaMalloc(&solver->depth, PIXELS * sizeof(float)));  // culprit
    for (int level = 0; level < LEVELS; level++) {
        size_t bytes = (PIXELS >> 2 * level) * sizeof(float);

        check(cudaMalloc(&solver->pyramid[level], 4 * bytes));
        check(cudaMalloc(&solver->motion[level], 9 * bytes));
        check(cudaMemset(solver->motion[level], 0, 9 * bytes));
    }
}

static void clean_up(struct solver *solver, int images_too)
{
    for (int level = 0; level < LEVELS; level++) {
        check(cudaFree(solver->pyramid[level]));
        check(cudaFree(solver->motion[level]));
    }
    if (images_too) {
        check(cudaFree(solver->colour));
        check(cudaFree(solver->depth));
    }
}

int main(int argc, char **argv)
{
    struct solver solver;

    (void)argv;
    for (int frame = 0; frame < 1500; frame++) {
        prepare(&solver);
        check(cudaDeviceSynchronize());
        clean_up(&solver, argc > 1);
    }
    return 0;
}
