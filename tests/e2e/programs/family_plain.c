/* Memory that belongs to a context, and what ends it. */
#include "families.h"

#include <pthread.h>

static void plain_and_pitched(void)
{
    CUdeviceptr plain, pitched;
    struct cudaPitchedPtr volume;
    void *rows, *nothing;
    size_t pitch;

    OK(cuMemAlloc_v2(&plain, 3 * MiB));
    OK(cuMemAllocPitch_v2(&pitched, &pitch, 1000, 1024, 4));
    OK(cudaMallocPitch(&rows, &pitch, 1537, 1024));
    OK(cudaMalloc3D(&volume, (struct cudaExtent){1000, 1024, 5}));
    OK(cudaMalloc(&nothing, 0));
    OK(cudaFree(nothing));
    EXPECT(.gpu0 = 3 + 1 + 2 + 5);
    OK(cudaFree((void *)pitched));
    OK(cuMemFree_v2((CUdeviceptr)volume.ptr));
    EXPECT(.gpu0 = 3 + 2);
}

static void a_failed_free_keeps_the_memory(void)
{
    CUdeviceptr address;

    OK(cuMemAlloc_v2(&address, 4 * MiB));
    cusim_fail_next("cuMemFree", CUDA_ERROR_UNKNOWN);
    RETURNS(CUDA_ERROR_UNKNOWN, cuMemFree_v2(address));
    EXPECT(.gpu0 = 4);
    OK(cuMemFree_v2(address));
    EXPECT(.gpu0 = 0);
}

static void *free_with_second_device(void *address)
{
    use_primary(1);
    OK(cuMemFree_v2((CUdeviceptr)address));
    return NULL;
}

static void a_free_is_charged_to_the_memorys_device(void)
{
    void *first, *second;
    pthread_t thread;

    OK(cudaMalloc(&first, 4 * MiB));
    OK(cudaSetDevice(1));
    OK(cudaMalloc(&second, 6 * MiB));
    EXPECT(.gpu0 = 4, .gpu1 = 6);
    OK(pthread_create(&thread, NULL, free_with_second_device, first));
    OK(pthread_join(thread, NULL));
    EXPECT(.gpu1 = 6);
}

static void managed_memory_is_apart(void)
{
    CUdeviceptr by_driver;
    void *by_runtime;

    OK(cuMemAllocManaged(&by_driver, 10 * GiB, CU_MEM_ATTACH_GLOBAL));
    OK(cudaMallocManaged(&by_runtime, 5 * MiB, cudaMemAttachGlobal));
    EXPECT(.managed = 10240 + 5);
    OK(cuMemFree_v2(by_driver));
    EXPECT(.managed = 5);
}

static void pinned_and_registered(void)
{
    static char memory[3][MiB];
    void *pinned[4];
    CUdeviceptr alias;

    OK(cuMemAllocHost_v2(&pinned[0], 2 * MiB));
    OK(cuMemHostAlloc(&pinned[1], 4 * MiB, CU_MEMHOSTALLOC_DEVICEMAP));
    OK(cudaMallocHost(&pinned[2], 8 * MiB));
    OK(cudaHostAlloc(&pinned[3], 16 * MiB, 0));
    OK(cuMemHostGetDevicePointer_v2(&alias, pinned[1], 0));
    OK(cuMemHostRegister(memory[0], MiB, 0));
    OK(cuMemHostRegister_v2(memory[1], MiB, 0));
    OK(cudaHostRegister(memory[2], MiB, 0));
    EXPECT(.pinned = 33);
    OK(cuMemFreeHost(pinned[0]));
    OK(cudaFreeHost(pinned[3]));
    OK(cuMemHostUnregister(memory[0]));
    OK(cudaHostUnregister(memory[2]));
    EXPECT(.pinned = 13);
}

static void arrays(void)
{
    struct cudaChannelFormatDesc two_halves = {16, 16, 0, 0, cudaChannelFormatKindFloat};
    CUDA_ARRAY3D_DESCRIPTOR shape = {1024, 1024, 4, CU_AD_FORMAT_UNSIGNED_INT8, 4, 0};
    CUarray line, volume, unbacked;
    CUmipmappedArray levels;
    cudaArray_t image;

    OK(cuArrayCreate_v2(&line, &(CUDA_ARRAY_DESCRIPTOR){MiB / 4, 0, CU_AD_FORMAT_FLOAT, 1}));
    OK(cuArray3DCreate_v2(&volume, &shape));
    OK(cudaMallocArray(&image, &two_halves, 1024, 512, 0));
    EXPECT(.gpu0 = 1 + 16 + 2);
    OK(cuMipmappedArrayCreate(&levels, &shape, 2));
    EXPECT(.gpu0 = 19 + 16 + 2);
    shape.Flags = CUDA_ARRAY3D_DEFERRED_MAPPING;
    OK(cuArray3DCreate_v2(&unbacked, &shape));
    OK(cuMipmappedArrayDestroy(levels));
    OK(cuArrayDestroy(volume));
    OK(cudaFreeArray(image));
    EXPECT(.gpu0 = 1);
    OK(cuArrayDestroy(unbacked));
    shape.Flags = CUDA_ARRAY3D_LAYERED;
    OK(cuMipmappedArrayCreate(&levels, &shape, 2));
    EXPECT(.gpu0 = 1 + 16 + 4);
}

/* Of the 63 MiB on the GPU, 32 are stream-ordered and 16 from cuMemCreate: those outlive it. */
static void fill_context(void)
{
    CUmemGenericAllocationHandle handle;
    CUdeviceptr address;
    CUarray array;
    void *pinned;
    size_t pitch;

    OK(cuMemAlloc_v2(&address, 8 * MiB));
    OK(cuMemAllocPitch_v2(&address, &pitch, 4096, 1024, 4));
    OK(cuArrayCreate_v2(&array, &(CUDA_ARRAY_DESCRIPTOR){1024, 768, CU_AD_FORMAT_FLOAT, 1}));
    OK(cuMemAllocManaged(&address, 2 * MiB, CU_MEM_ATTACH_GLOBAL));
    OK(cuMemHostAlloc(&pinned, MiB, 0));
    OK(cuMemAllocAsync(&address, 32 * MiB, NULL));
    OK(cuMemCreate(&handle, 16 * MiB, PHYSICAL(on_device(0)), 0));
}

static void destroying_a_context_frees_only_its_own(void)
{
    CUcontext contexts[3];
    CUdeviceptr address;

    OK(cuMemAlloc_v2(&address, 100 * MiB));
    OK(cuCtxCreate_v2(&contexts[0], 0, 0));
    fill_context();
    OK(cuCtxCreate_v3(&contexts[1], NULL, 0, 0, 1));
    OK(cuMemAlloc_v2(&address, 5 * MiB));
    OK(cuCtxCreate_v4(&contexts[2], NULL, 0, 1));
    OK(cuMemAlloc_v2(&address, 7 * MiB));
    EXPECT(.gpu0 = 163, .gpu1 = 12, .pinned = 1, .managed = 2);
    OK(cuCtxDestroy_v2(contexts[0]));
    EXPECT(.gpu0 = 148, .gpu1 = 12);
    OK(cuCtxDestroy(contexts[2]));
    EXPECT(.gpu0 = 148, .gpu1 = 5);
}

static void only_the_last_release_resets_a_primary_context(void)
{
    CUgreenCtx green;

    use_primary(0);
    OK(cuGreenCtxCreate(&green, NULL, 0, 0));
    fill_context();
    OK(cuDevicePrimaryCtxRelease(0));
    OK(cuDevicePrimaryCtxRelease_v2(0));
    EXPECT(.gpu0 = 63, .pinned = 1, .managed = 2);
    OK(cuGreenCtxDestroy(green));
    EXPECT(.gpu0 = 48);
    use_primary(0);
    fill_context();
    OK(cuDevicePrimaryCtxRelease_v2(0));
    EXPECT(.gpu0 = 96);
}

static void a_reset_spares_stream_ordered_and_virtual_memory(void)
{
    void *memory;

    OK(cudaSetDevice(1));
    OK(cudaMalloc(&memory, 5 * MiB));
    OK(cudaSetDevice(0));
    fill_context();
    OK(cudaDeviceReset());
    EXPECT(.gpu0 = 48, .gpu1 = 5);
    OK(cudaMalloc(&memory, 2 * MiB));
    EXPECT(.gpu0 = 50, .gpu1 = 5);
    OK(cuDevicePrimaryCtxReset_v2(0));
    EXPECT(.gpu0 = 48, .gpu1 = 5);
}

static void code_and_limits_are_overhead(void)
{
    CUmodule module;

    OK(cuModuleLoadData(&module, ""));
    OK(cuCtxSetLimit(CU_LIMIT_STACK_SIZE, 4096));
    OK(cudaDeviceSetLimit(cudaLimitMallocHeapSize, 64 * MiB));
    EXPECT(.gpu0 = 0);
}

int main(int count, char **arguments)
{
    static const struct scenario scenarios[] = {
        SCENARIO(plain_and_pitched),
        SCENARIO(a_failed_free_keeps_the_memory),
        SCENARIO(a_free_is_charged_to_the_memorys_device),
        SCENARIO(managed_memory_is_apart),
        SCENARIO(pinned_and_registered),
        SCENARIO(arrays),
        SCENARIO(destroying_a_context_frees_only_its_own),
        SCENARIO(only_the_last_release_resets_a_primary_context),
        SCENARIO(a_reset_spares_stream_ordered_and_virtual_memory),
        SCENARIO(code_and_limits_are_overhead),
        {0},
    };

    use_primary(0);
    return count == 2 ? run_scenario(scenarios, arguments) : 2;
}
