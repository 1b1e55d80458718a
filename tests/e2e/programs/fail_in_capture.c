/* Fails, allocates and dumps while its own thread, and then another, captures in global mode. */
#include "cuda_test.h"

#include <pthread.h>

static CUcontext context;
static CUstream captured, other;

static void *disturb(void *unused)
{
    CUmemGenericAllocationHandle handle;
    CUdeviceptr address;

    OK(cuCtxSetCurrent(context));
    OK(cuMemAllocAsync(&address, MiB, other));
    OK(cuMemAllocAsync(&address, MiB, captured));
    RETURNS(CUDA_ERROR_OUT_OF_MEMORY, cuMemCreate(&handle, 100 * GiB, PHYSICAL(on_device(0)), 0));
    mark_step();

    CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_GLOBAL;

    OK(cuThreadExchangeStreamCaptureMode(&mode));
    RETURNS(CU_STREAM_CAPTURE_MODE_GLOBAL, mode);
    return unused;
}

int main(void)
{
    pthread_t thread;
    CUgraph graph;

    context = use_primary(0);
    OK(cuStreamCreate(&captured, CU_STREAM_NON_BLOCKING));
    OK(cuStreamCreate(&other, CU_STREAM_NON_BLOCKING));
    OK(cuStreamBeginCapture_v2(captured, CU_STREAM_CAPTURE_MODE_GLOBAL));
    disturb(NULL);
    OK(pthread_create(&thread, NULL, disturb, NULL));
    OK(pthread_join(thread, NULL));
    OK(cuStreamEndCapture(captured, &graph));
    return 0;
}
