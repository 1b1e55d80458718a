/* A chat program reloads its model when a setting changes. Unloading skips the GPU layers. */
#include "check.h"

#include <cuda.h>

enum {
    LAYERS = 32,
    ON_GPU = 20
};

struct model {
    CUdeviceptr layers[LAYERS], scratch;
};

static struct model *load_model(void)
{
    struct model *model = calloc(1, sizeof *model);

    check(!model);
    for (int layer = 0; layer < ON_GPU; layer++)
        check(cuMemAlloc(&model->layers[layer], 62 * MIB)); // culprit
    check(cuMemAlloc(&model->scratch, 400 * MIB));
    return model;
}

static void unload_model(struct model *model, int fixed)
{
    for (int layer = 0; fixed && layer < ON_GPU; layer++)
        check(cuMemFree(model->layers[layer]));
    check(cuMemFree(model->scratch));
    free(model);
}

int main(int argc, char **argv)
{
    CUcontext context;

    (void)argv;
    check(cuInit(0));
    check(cuDevicePrimaryCtxRetain(&context, 0));
    check(cuCtxSetCurrent(context));
    for (int reload = 0; reload < 10; reload++) {
        struct model *model = load_model();

        for (int token = 0; token < 16; token++) {
            check(cuMemcpyDtoD(model->scratch, model->layers[token], MIB));
            check(cuCtxSynchronize());
        }
        unload_model(model, argc > 1);
    }
    return 0;
}
