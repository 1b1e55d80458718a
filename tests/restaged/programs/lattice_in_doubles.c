/* A lattice Boltzmann solver keeps two copies of 19 populations for every cell, as doubles. */
#include "check.h"

#include <cuda_runtime_api.h>

#define CELLS (384ul * 288 * 256)
#define DIRECTIONS 19

static void *make_field(size_t components, size_t element)
{
    void *field;

    check(cudaMalloc(&field, CELLS * components * element)); // culprit
    check(cudaMemset(field, 0, CELLS * components * element));
    return field;
}

int main(int argc, char **argv)
{
    const size_t real = argc > 1 ? sizeof(float) : sizeof(double); // culprit
    void *walls = make_field(1, 1);
    void *density = make_field(1, real);
    void *velocity = make_field(3, real);
    void *now = make_field(DIRECTIONS, real);  // culprit
    void *next = make_field(DIRECTIONS, real); // culprit

    (void)argv;
    for (int step = 0; step < 10; step++) {
        void *streamed = next;

        check(cudaMemcpy(next, now, CELLS * DIRECTIONS * real, cudaMemcpyDeviceToDevice));
        next = now;
        now = streamed;
    }
    check(cudaFree(next));
    check(cudaFree(now));
    check(cudaFree(velocity));
    check(cudaFree(density));
    check(cudaFree(walls));
    return 0;
}
