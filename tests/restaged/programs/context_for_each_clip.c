/* A transcoder gives each clip a thread and a context. It frees the surfaces, not the context. */
#include "check.h"

#include <cuda.h>
#include <pthread.h>

static CUdevice device;
static int destroys_contexts;

static void *transcode(void *clip)
{
    CUcontext context;
    CUdeviceptr surfaces[8];

    check(cuCtxCreate(&context, NULL, 0, device)); // culprit
    for (int i = 0; i < 8; i++)
        check(cuMemAlloc(&surfaces[i], 3840 * 2160 * 3 / 2));
    check(cuCtxSynchronize());
    for (int i = 0; i < 8; i++)
        check(cuMemFree(surfaces[i]));
    check(destroys_contexts ? cuCtxDestroy(context) : cuCtxPopCurrent(&context));
    return clip;
}

int main(int argc, char **argv)
{
    (void)argv;
    destroys_contexts = argc > 1;
    check(cuInit(0));
    check(cuDeviceGet(&device, 0));
    for (int clip = 0; clip < 50; clip++) {
        pthread_t thread;

        if (pthread_create(&thread, NULL, transcode, NULL) || pthread_join(thread, NULL))
            return 3;
    }
    return 0;
}
