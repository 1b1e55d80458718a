/* A GPT in plain C keeps all activations of a batch in one block, sized for a larger card. */
#include "check.h"

#include <cuda.h>

enum {
    LAYERS = 12,
    HEADS = 12,
    WIDTH = 768,
    LENGTH = 1024,
    VOCABULARY = 50304
};
enum {
    PARAMETERS = 124475904
};

static CUdeviceptr floats(size_t count)
{
    CUdeviceptr block;

    check(cuMemAlloc(&block, count * sizeof(float))); // culprit
    check(cuMemsetD32(block, 0, count));
    return block;
}

static size_t activations_for(size_t batch)
{
    size_t tokens = batch * LENGTH;

    return tokens * (LAYERS * (16 * WIDTH + HEADS * LENGTH) + VOCABULARY);
}

int main(int argc, char **argv)
{
    size_t batch = argc > 1 ? 4 : 5;
    CUdeviceptr blocks[5];
    CUcontext context;

    (void)argv;
    check(cuInit(0));
    check(cuDevicePrimaryCtxRetain(&context, 0));
    check(cuCtxSetCurrent(context));
    /* The weights, their gradients and Adam's two moments. */
    for (int copy = 0; copy < 4; copy++)
        blocks[copy] = floats(PARAMETERS);
    blocks[4] = floats(activations_for(batch)); // culprit
    check(cuCtxSynchronize());
    for (int block = 0; block < 5; block++)
        check(cuMemFree(blocks[block]));
    return 0;
}
