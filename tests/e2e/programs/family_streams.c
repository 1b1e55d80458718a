/* Stream-ordered memory, its pools, and graphs. */
#include "families.h"

static void freed_memory_is_idle_until_a_synchronisation(void)
{
    CUdeviceptr first, second;
    void *third, *fourth;

    OK(cuMemAllocAsync(&first, 2 * MiB, NULL));
    OK(cuMemAllocAsync_ptsz(&second, 4 * MiB, NULL));
    OK(cudaMallocAsync(&third, 8 * MiB, NULL));
    OK(cudaMallocAsync_ptsz(&fourth, 16 * MiB, NULL));
    EXPECT(.gpu0 = 30, .idle = 2);
    OK(cuMemFreeAsync_ptsz(first, NULL));
    OK(cudaFreeAsync_ptsz(third, NULL));
    OK(cuMemFree_v2(second));
    EXPECT(.gpu0 = 16, .idle = 16);
    OK(cudaDeviceSynchronize());
    EXPECT(.gpu0 = 16);
}

static void a_pool_keeps_its_threshold_until_trimmed(void)
{
    cuuint64_t keep_bytes = 64 * MiB;
    CUmemoryPool pool;
    CUdeviceptr address;

    OK(cuMemPoolCreate(&pool, POOL(on_device(0))));
    OK(cuMemPoolSetAttribute(pool, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, &keep_bytes));
    OK(cuMemAllocFromPoolAsync_ptsz(&address, 128 * MiB, pool, NULL));
    OK(cuMemFreeAsync(address, NULL));
    OK(cuStreamSynchronize(NULL));
    EXPECT(.idle = 64);
    OK(cuMemPoolTrimTo(pool, 10 * MiB));
    EXPECT(.idle = 10);
    OK(cuMemPoolDestroy(pool));
    EXPECT(.idle = 0);
}

static void the_current_pool_can_be_replaced(void)
{
    CUmemLocation location = on_device(0);
    CUmemoryPool first, second;
    CUdeviceptr address;

    OK(cuMemAllocAsync(&address, 2 * MiB, NULL));
    OK(cuMemPoolCreate(&first, POOL(location)));
    OK(cuMemPoolCreate(&second, POOL(location)));
    OK(cuDeviceSetMemPool(0, first));
    OK(cuMemAllocAsync(&address, 4 * MiB, NULL));
    OK(cuMemSetMemPool(&location, CU_MEM_ALLOCATION_TYPE_PINNED, second));
    OK(cuMemAllocAsync(&address, 8 * MiB, NULL));
    EXPECT(.gpu0 = 14, .idle = 3 * 32 - 14);
}

static void a_destroyed_pool_waits_for_its_allocations(void)
{
    CUmemoryPool pool;
    CUdeviceptr address;

    OK(cuMemPoolCreate(&pool, POOL(on_device(0))));
    OK(cuMemAllocFromPoolAsync(&address, 32 * MiB, pool, NULL));
    OK(cuMemPoolDestroy(pool));
    EXPECT(.gpu0 = 32);
    OK(cuMemFreeAsync(address, NULL));
    EXPECT(.gpu0 = 0);
}

static void memory_is_on_the_device_of_its_stream_or_pool(void)
{
    CUmemoryPool made, given;
    CUdeviceptr address;
    CUstream stream;

    use_primary(1);
    OK(cuStreamCreate(&stream, 0));
    use_primary(0);
    OK(cuMemAllocAsync(&address, 2 * MiB, stream));
    EXPECT(.gpu1 = 2);
    OK(cuMemPoolCreate(&made, POOL(on_device(1))));
    OK(cuMemAllocFromPoolAsync(&address, 4 * MiB, made, NULL));
    OK(cuDeviceGetDefaultMemPool(&given, 1));
    OK(cuMemAllocFromPoolAsync(&address, 8 * MiB, given, NULL));
    EXPECT(.gpu1 = 14);
    OK(cuStreamDestroy_v2(stream));
}

static void host_and_managed_pools_are_not_device_memory(void)
{
    CUmemPoolProps managed = {.allocType = CU_MEM_ALLOCATION_TYPE_MANAGED,
                              .location = on_device(0)};
    CUmemoryPool pool;
    CUdeviceptr address;

    OK(cuMemPoolCreate(&pool, POOL(ON_HOST)));
    OK(cuMemAllocFromPoolAsync(&address, 2 * MiB, pool, NULL));
    OK(cuMemPoolCreate(&pool, &managed));
    OK(cuMemAllocFromPoolAsync(&address, 4 * MiB, pool, NULL));
    EXPECT(.pinned = 2, .managed = 4);
    OK(cuMemFreeAsync(address, NULL));
    OK(cuMemGetDefaultMemPool(&pool, &ON_HOST, CU_MEM_ALLOCATION_TYPE_PINNED));
    OK(cuMemAllocFromPoolAsync(&address, 8 * MiB, pool, NULL));
    EXPECT(.pinned = 10);
}

static void captured_memory_is_live_only_after_a_launch(void)
{
    CUdeviceptr kept, temporary;
    CUgraphExec executable;
    CUstream stream;
    CUgraph graph;

    OK(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
    OK(cuStreamBeginCapture_v2(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    OK(cuMemAllocAsync(&kept, 6 * MiB, stream));
    OK(cudaMallocAsync((void **)&temporary, 20 * MiB, stream));
    OK(cudaFreeAsync((void *)temporary, stream));
    EXPECT(.gpu0 = 0);
    OK(cuStreamEndCapture(stream, &graph));
    OK(cuGraphInstantiateWithFlags(&executable, graph, 0));
    OK(cuGraphUpload(executable, stream));
    EXPECT(.idle = 26);
    OK(cuGraphLaunch(executable, stream));
    EXPECT(.gpu0 = 6, .idle = 20);
    OK(cuMemFreeAsync(kept, stream));
    EXPECT(.idle = 26);
    OK(cudaGraphLaunch(executable, stream));
    OK(cuGraphExecDestroy(executable));
    OK(cuGraphDestroy(graph));
    OK(cuDeviceGraphMemTrim(0));
    EXPECT(.gpu0 = 6);
    OK(cuMemFree_v2(kept));
    EXPECT(.idle = 6);
}

static void the_per_thread_stream_can_be_captured(void)
{
    CUDA_GRAPH_INSTANTIATE_PARAMS parameters = {
        .flags = CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH};
    CUgraphExec executable;
    CUdeviceptr address;
    CUgraph graph;

    OK(cuStreamBeginCapture_v2_ptsz(NULL, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL));
    OK(cuMemAllocAsync_ptsz(&address, 6 * MiB, NULL));
    OK(cuStreamEndCapture_ptsz(NULL, &graph));
    EXPECT(.gpu0 = 0);
    OK(cuGraphInstantiateWithParams_ptsz(&executable, graph, &parameters));
    OK(cuGraphDestroy(graph));
    for (int i = 0; i < 3; i++)
        OK(cuGraphLaunch_ptsz(executable, NULL));
    EXPECT(.gpu0 = 6);
}

static void an_abandoned_capture_leaves_nothing(void)
{
    CUgraphExec executable;
    CUdeviceptr address;
    CUgraph graph;

    for (int i = 0; i < 2; i++) {
        OK(cuStreamBeginCapture_v2_ptsz(NULL, CU_STREAM_CAPTURE_MODE_GLOBAL));
        OK(cuMemAllocAsync_ptsz(&address, 6 * MiB, NULL));
        RETURNS(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, cuStreamSynchronize_ptsz(NULL));
        RETURNS(CUDA_ERROR_STREAM_CAPTURE_INVALIDATED, cuStreamEndCapture_ptsz(NULL, &graph));
    }
    OK(cuGraphCreate(&graph, 0));
    OK(cuGraphInstantiateWithFlags(&executable, graph, 0));
    OK(cuGraphLaunch(executable, NULL));
    EXPECT(.gpu0 = 0);
}

static void a_capture_spreads_to_streams_that_wait_for_it(void)
{
    CUstream origin, joined;
    CUgraphExec executable;
    CUdeviceptr address;
    CUevent event;
    CUgraph graph;

    OK(cuStreamCreate(&origin, CU_STREAM_NON_BLOCKING));
    OK(cuStreamCreate(&joined, CU_STREAM_NON_BLOCKING));
    OK(cuEventCreate(&event, 0));
    OK(cuStreamBeginCapture_v2(origin, CU_STREAM_CAPTURE_MODE_GLOBAL));
    OK(cuEventRecord(event, origin));
    OK(cuStreamWaitEvent(joined, event, 0));
    OK(cuMemAllocAsync(&address, 6 * MiB, joined));
    OK(cuEventRecord(event, joined));
    OK(cuStreamWaitEvent(origin, event, 0));
    OK(cuStreamEndCapture(origin, &graph));
    EXPECT(.gpu0 = 0);
    OK(cuGraphInstantiateWithFlags(&executable, graph, 0));
    OK(cuGraphLaunch(executable, origin));
    EXPECT(.gpu0 = 6);
}

static void a_refused_destroy_keeps_the_pool(void)
{
    CUmemoryPool pool;
    CUdeviceptr address;

    OK(cuMemAllocAsync(&address, 2 * MiB, NULL));
    OK(cuDeviceGetDefaultMemPool(&pool, 0));
    RETURNS(CUDA_ERROR_INVALID_VALUE, cuMemPoolDestroy(pool));
    OK(cuMemAllocAsync(&address, 4 * MiB, NULL));
    EXPECT(.gpu0 = 6, .idle = 26);
}

static void one_graph_frees_what_another_allocates(void)
{
    CUDA_MEM_ALLOC_NODE_PARAMS first = {.poolProps = *POOL(on_device(0)), .bytesize = 4 * MiB};
    CUgraphNodeParams second = {.type = CU_GRAPH_NODE_TYPE_MEM_ALLOC,
                                .alloc = {.poolProps = *POOL(on_device(1)), .bytesize = 10 * MiB}};
    CUgraphExec allocating, freeing;
    CUgraph graphs[2];
    CUgraphNode node;

    OK(cuGraphCreate(&graphs[0], 0));
    OK(cuGraphCreate(&graphs[1], 0));
    OK(cuGraphAddMemAllocNode(&node, graphs[0], NULL, 0, &first));
    OK(cuGraphAddNode_v2(&node, graphs[0], NULL, NULL, 0, &second));
    OK(cuGraphAddMemFreeNode(&node, graphs[1], NULL, 0, first.dptr));
    OK(cuGraphAddNode(
        &node, graphs[1], NULL, 0,
        &(CUgraphNodeParams){.type = CU_GRAPH_NODE_TYPE_MEM_FREE, .free = {second.alloc.dptr}}));
    OK(cuGraphInstantiate(&allocating, graphs[0], NULL, NULL, 0));
    OK(cuGraphInstantiate_v2(&freeing, graphs[1], NULL, NULL, 0));
    for (int round = 0; round < 2; round++) {
        OK(cuGraphLaunch(allocating, NULL));
        EXPECT(.gpu0 = 4, .gpu1 = 10);
        OK(cuGraphLaunch(freeing, NULL));
        EXPECT(.idle = 4);
    }
}

int main(int count, char **arguments)
{
    static const struct scenario scenarios[] = {
        SCENARIO(freed_memory_is_idle_until_a_synchronisation),
        SCENARIO(a_pool_keeps_its_threshold_until_trimmed),
        SCENARIO(the_current_pool_can_be_replaced),
        SCENARIO(a_destroyed_pool_waits_for_its_allocations),
        SCENARIO(memory_is_on_the_device_of_its_stream_or_pool),
        SCENARIO(host_and_managed_pools_are_not_device_memory),
        SCENARIO(captured_memory_is_live_only_after_a_launch),
        SCENARIO(the_per_thread_stream_can_be_captured),
        SCENARIO(an_abandoned_capture_leaves_nothing),
        SCENARIO(a_capture_spreads_to_streams_that_wait_for_it),
        SCENARIO(a_refused_destroy_keeps_the_pool),
        SCENARIO(one_graph_frees_what_another_allocates),
        {0},
    };

    use_primary(0);
    return count == 2 ? run_scenario(scenarios, arguments) : 2;
}
