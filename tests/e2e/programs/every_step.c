/* Makes each call that can fail for want of memory, once, and exits with 1 at the first that does.
 */
#include "cuda_test.h"

static CUcontext context;

void create_contexts(void)
{
    CUcontext primary;

    OK(cuInit(0));
    OK(cuDevicePrimaryCtxRetain(&primary, 0));
    OK(cuCtxCreate_v2(&context, 0, 0));
    OK(cuCtxCreate_v3(&context, NULL, 0, 0, 0));
    OK(cuCtxCreate_v4(&context, NULL, 0, 0));
    OK(cuCtxSetLimit(CU_LIMIT_STACK_SIZE, 2048));
}

void load_and_launch(void)
{
    CUlibrary library;
    CUfunction kernel;
    CUmodule module;

    OK(cuModuleLoad(&module, "kernels.cubin"));
    OK(cuModuleLoadData(&module, ""));
    OK(cuModuleLoadDataEx(&module, "", 0, NULL, NULL));
    OK(cuModuleLoadFatBinary(&module, ""));
    OK(cuLibraryLoadData(&library, "", NULL, NULL, 0, NULL, NULL, 0));
    OK(cuLibraryLoadFromFile(&library, "kernels.cubin", NULL, NULL, 0, NULL, NULL, 0));
    OK(cuModuleGetFunction(&kernel, module, "scale"));
    OK(cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, NULL, NULL, NULL));
    OK(cuLaunchKernel_ptsz(kernel, 1, 1, 1, 1, 1, 1, 0, NULL, NULL, NULL));
    OK(cuLaunchKernelEx(&(CUlaunchConfig){.gridDimX = 1}, kernel, NULL, NULL));
    OK(cuLaunchCooperativeKernel(kernel, 1, 1, 1, 1, 1, 1, 0, NULL, NULL));
}

void run_graph(void)
{
    CUgraphExec executable;
    CUstream stream;
    CUgraph graph;

    OK(cuStreamCreate(&stream, 0));
    OK(cuGraphCreate(&graph, 0));
    OK(cuGraphInstantiateWithFlags(&executable, graph, 0));
    OK(cuGraphUpload(executable, stream));
    OK(cuGraphLaunch(executable, stream));
    OK(cuGraphLaunch_ptsz(executable, stream));
    OK(cuGraphExecDestroy(executable));
    OK(cuGraphDestroy(graph));
    OK(cuStreamDestroy_v2(stream));
}

/* Every request is for 6 MiB. */
void allocate(void)
{
    static char buffer[6 * MiB];
    CUmemGenericAllocationHandle handle;
    CUdeviceptr address;
    CUmemoryPool pool;
    CUarray array;
    void *pinned;
    size_t pitch;

    OK(cuMemAlloc_v2(&address, 6 * MiB));
    OK(cuMemAllocPitch_v2(&address, &pitch, 6 * 1024, 1024, 4));
    OK(cuMemAllocManaged(&address, 6 * MiB, CU_MEM_ATTACH_GLOBAL));
    OK(cuMemAllocHost_v2(&pinned, 6 * MiB));
    OK(cuMemHostAlloc(&pinned, 6 * MiB, 0));
    OK(cuMemHostRegister_v2(buffer, 6 * MiB, 0));
    OK(cuArrayCreate_v2(&array, &(CUDA_ARRAY_DESCRIPTOR){1536, 1024, CU_AD_FORMAT_FLOAT, 1}));
    OK(cuMemAllocAsync(&address, 6 * MiB, NULL));
    OK(cuMemPoolCreate(&pool, POOL(on_device(0))));
    OK(cuMemAllocFromPoolAsync(&address, 6 * MiB, pool, NULL));
    OK(cuMemAddressReserve(&address, 6 * MiB, 0, 0, 0));
    OK(cuMemCreate(&handle, 6 * MiB, PHYSICAL(on_device(0)), 0));
}

int main(void)
{
    create_contexts();
    load_and_launch();
    run_graph();
    allocate();
    OK(cuCtxDestroy_v2(context));
    return 0;
}
