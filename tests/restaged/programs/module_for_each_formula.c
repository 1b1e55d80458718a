/* A search compiles and loads a kernel for each formula that it tries, and unloads none. */
#include "check.h"

#include <cuda.h>

#include <stdbool.h>

static void try_formula(int number, bool unloads)
{
    char code[64];
    CUmodule module;
    CUfunction fitness;
    CUdeviceptr errors;

    snprintf(code, sizeof code, "formula %d", number);
    check(cuModuleLoadData(&module, code)); // culprit
    check(cuModuleGetFunction(&fitness, module, "fitness"));
    check(cuMemAlloc(&errors, 48 * MIB));
    check(cuLaunchKernel(fitness, 1024, 1, 1, 256, 1, 1, 0, NULL, (void *[]){&errors}, NULL));
    check(cuCtxSynchronize());
    check(cuMemFree(errors));
    if (unloads)
        check(cuModuleUnload(module));
}

int main(int argc, char **argv)
{
    CUcontext context;
    CUdeviceptr observations;

    (void)argv;
    check(cuInit(0));
    check(cuDevicePrimaryCtxRetain(&context, 0));
    check(cuCtxSetCurrent(context));
    check(cuMemAlloc(&observations, 1900 * MIB));
    for (int number = 0; number < 4000; number++)
        try_formula(number, argc > 1);
    return 0;
}
