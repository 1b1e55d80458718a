/* Virtual memory with its reference counts, and memory that is borrowed. */
#include "families.h"

#define POSIX_FD CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR

static CUdeviceptr base;

static CUmemGenericAllocationHandle create_at(size_t offset_bytes, size_t bytes)
{
    CUmemGenericAllocationHandle handle;

    OK(cuMemCreate(&handle, bytes, PHYSICAL(on_device(0)), 0));
    OK(cuMemMap(base + offset_bytes, bytes, 0, handle, 0));
    return handle;
}

static void a_mapping_keeps_released_memory(void)
{
    EXPECT(.gpu0 = 0);
    OK(cuMemRelease(create_at(0, 4 * MiB)));
    EXPECT(.gpu0 = 4);
    OK(cuMemUnmap(base, 4 * MiB));
    OK(cuMemAddressFree(base, 64 * GiB));
    EXPECT(.gpu0 = 0);
}

static void a_handle_keeps_unmapped_memory(void)
{
    CUmemGenericAllocationHandle handle = create_at(0, 4 * MiB);

    OK(cuMemUnmap(base, 4 * MiB));
    EXPECT(.gpu0 = 4);
    OK(cuMemRelease(handle));
    EXPECT(.gpu0 = 0);
}

static void two_mappings_of_one_handle_count_once(void)
{
    CUmemGenericAllocationHandle handle = create_at(0, 4 * MiB);

    OK(cuMemMap(base + 4 * MiB, 4 * MiB, 0, handle, 0));
    OK(cuMemRelease(handle));
    EXPECT(.gpu0 = 4);
    OK(cuMemUnmap(base, 4 * MiB));
    EXPECT(.gpu0 = 4);
    OK(cuMemUnmap(base + 4 * MiB, 4 * MiB));
    EXPECT(.gpu0 = 0);
}

static void one_unmap_covers_adjacent_mappings(void)
{
    for (size_t i = 0; i < 5; i++)
        OK(cuMemRelease(create_at(i * 2 * MiB, 2 * MiB)));
    OK(cuMemUnmap(base + 2 * MiB, 6 * MiB));
    EXPECT(.gpu0 = 4);
}

/* As NCCL frees: retain, release, unmap, release. */
static void a_retained_handle_is_released_twice(void)
{
    CUmemGenericAllocationHandle handle;

    create_at(0, 6 * MiB);
    OK(cuMemRetainAllocationHandle(&handle, (void *)(base + 3 * MiB)));
    OK(cuMemRelease(handle));
    OK(cuMemUnmap(base, 6 * MiB));
    EXPECT(.gpu0 = 6);
    OK(cuMemRelease(handle));
    EXPECT(.gpu0 = 0);
}

static void physical_memory_is_where_its_properties_say(void)
{
    CUmemGenericAllocationHandle on_host, on_other;

    OK(cuCtxSetCurrent(NULL));
    OK(cuMemCreate(&on_host, 2 * MiB, PHYSICAL(ON_HOST), 0));
    OK(cuMemCreate(&on_other, 4 * MiB, PHYSICAL(on_device(1)), 0));
    OK(cuMemMap(base, 2 * MiB, 0, on_host, 0));
    OK(cuMemMap(base + 2 * MiB, 4 * MiB, 0, on_other, 0));
    EXPECT(.gpu1 = 4, .pinned = 2);
}

static void imported_and_multicast_handles_are_not_ours(void)
{
    CUmemGenericAllocationHandle imported, multicast;
    int fd;

    OK(cuMemExportToShareableHandle(&fd, create_at(0, 4 * MiB), POSIX_FD, 0));
    OK(cuMemImportFromShareableHandle(&imported, (void *)(intptr_t)fd, POSIX_FD));
    OK(cuMulticastCreate(&multicast, &(CUmulticastObjectProp){.numDevices = 2, .size = 8 * MiB}));
    OK(cuMemMap(base + 4 * MiB, 4 * MiB, 0, imported, 0));
    OK(cuMemMap(base + 8 * MiB, 8 * MiB, 0, multicast, 0));
    EXPECT(.gpu0 = 4);
    OK(cuMemRelease(imported));
    OK(cuMemRelease(multicast));
    OK(cuMemUnmap(base + 4 * MiB, 12 * MiB));
    EXPECT(.gpu0 = 4);
}

static void ipc_memory_is_not_ours(void)
{
    CUdeviceptr exported, opened[3];
    CUipcMemHandle handle;
    cudaIpcMemHandle_t same;

    OK(cuMemAlloc_v2(&exported, 4 * MiB));
    OK(cuIpcGetMemHandle(&handle, exported));
    memcpy(&same, &handle, sizeof(same));
    OK(cuIpcOpenMemHandle(&opened[0], handle, 0));
    OK(cuIpcOpenMemHandle_v2(&opened[1], handle, 0));
    OK(cudaIpcOpenMemHandle((void **)&opened[2], same, 0));
    EXPECT(.gpu0 = 4);
    for (int i = 0; i < 3; i++)
        OK(cuIpcCloseMemHandle(opened[i]));
    EXPECT(.gpu0 = 4);
}

static void imported_pointers_are_freed_but_not_ours(void)
{
    CUdeviceptr exported, imported, external;
    CUmemPoolPtrExportData data;
    CUmemoryPool ours, theirs;
    CUexternalMemory memory;
    int fd;

    OK(cuMemPoolCreate(&ours, POOL(on_device(0))));
    OK(cuMemAllocFromPoolAsync(&exported, 4 * MiB, ours, NULL));
    OK(cuMemPoolExportToShareableHandle(&fd, ours, POSIX_FD, 0));
    OK(cuMemPoolExportPointer(&data, exported));
    OK(cuMemPoolImportFromShareableHandle(&theirs, (void *)(intptr_t)fd, POSIX_FD, 0));
    OK(cuMemPoolImportPointer(&imported, theirs, &data));
    OK(cuImportExternalMemory(&memory, &(CUDA_EXTERNAL_MEMORY_HANDLE_DESC){.size = 8 * MiB}));
    OK(cuExternalMemoryGetMappedBuffer(&external, memory,
                                       &(CUDA_EXTERNAL_MEMORY_BUFFER_DESC){.size = 8 * MiB}));
    EXPECT(.gpu0 = 4, .idle = 28);
    OK(cuMemFreeAsync(imported, NULL));
    OK(cudaFree((void *)external));
    OK(cuDestroyExternalMemory(memory));
    EXPECT(.gpu0 = 4, .idle = 28);
}

int main(int count, char **arguments)
{
    static const struct scenario scenarios[] = {
        SCENARIO(a_mapping_keeps_released_memory),
        SCENARIO(a_handle_keeps_unmapped_memory),
        SCENARIO(two_mappings_of_one_handle_count_once),
        SCENARIO(one_unmap_covers_adjacent_mappings),
        SCENARIO(a_retained_handle_is_released_twice),
        SCENARIO(physical_memory_is_where_its_properties_say),
        SCENARIO(imported_and_multicast_handles_are_not_ours),
        SCENARIO(ipc_memory_is_not_ours),
        SCENARIO(imported_pointers_are_freed_but_not_ours),
        {0},
    };

    use_primary(0);
    OK(cuMemAddressReserve(&base, 64 * GiB, 0, 0, 0));
    return count == 2 ? run_scenario(scenarios, arguments) : 2;
}
