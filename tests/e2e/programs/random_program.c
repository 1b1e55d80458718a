/*
 * random_program SEED THREADS: random calls of every family, on several devices and contexts, with
 * injected and real failures. Threads free each other's memory. They pause together for each mark.
 */
#include "cuda_test.h"

#include <pthread.h>
#include <stdbool.h>

#define DEVICES 3
#define MAX_THREADS 8
#define ROUNDS 3
#define CALLS_PER_ROUND 400
#define SLOTS 48

struct item {
    void (*release)(struct item *item);
    CUdeviceptr address;
    CUmemGenericAllocationHandle handle; /* a reference that is still held */
    size_t bytes;
    CUcontext context; /* the thread's own, if the item ends with it */
    CUmemoryPool pool;
    CUgraphExec executable;
};

static __thread unsigned seed;
static __thread CUcontext own_context, current_context;
static __thread CUdevice own_device, current_device;
static __thread struct item items[SLOTS];

static CUcontext primaries[DEVICES];
static CUstream streams[DEVICES];
static pthread_barrier_t barrier;
static pthread_mutex_t exchange_lock = PTHREAD_MUTEX_INITIALIZER;
static struct item exchange[8];

static unsigned below(unsigned limit)
{
    return (unsigned)rand_r(&seed) % limit;
}

static size_t some_bytes(void)
{
    return 1 + below(1u << (8 + below(21)));
}

/* Arms a failure for one call in thirty. Each caller goes straight on to make that call. */
static void perhaps_fail(const char *api)
{
    if (!below(30))
        cusim_fail_next(api, CUDA_ERROR_OUT_OF_MEMORY);
}

static bool succeeded(int result)
{
    if (result)
        RETURNS(CUDA_ERROR_OUT_OF_MEMORY, result);
    return !result;
}

static void free_device(struct item *item)
{
    OK(below(2) ? (int)cuMemFree_v2(item->address) : (int)cudaFree((void *)item->address));
}

static bool make_plain(struct item *item)
{
    *item = (struct item){.release = free_device, .context = current_context};
    perhaps_fail("cuMemAlloc");
    return succeeded(below(2) ? (int)cuMemAlloc_v2(&item->address, some_bytes())
                              : (int)cudaMalloc((void **)&item->address, some_bytes()));
}

static bool make_pitched(struct item *item)
{
    size_t pitch;

    *item = (struct item){.release = free_device, .context = current_context};
    perhaps_fail("cuMemAllocPitch");
    return succeeded(
        cudaMallocPitch((void **)&item->address, &pitch, 1 + below(9000), 1 + below(3000)));
}

static bool make_managed(struct item *item)
{
    *item = (struct item){.release = free_device, .context = current_context};
    perhaps_fail("cuMemAllocManaged");
    return succeeded(cuMemAllocManaged(&item->address, some_bytes(), CU_MEM_ATTACH_GLOBAL));
}

static void free_pinned(struct item *item)
{
    OK(cudaFreeHost((void *)item->address));
}

static bool make_pinned(struct item *item)
{
    *item = (struct item){.release = free_pinned, .context = current_context};
    perhaps_fail("cuMemHostAlloc");
    return succeeded(cuMemHostAlloc((void **)&item->address, some_bytes(), 0));
}

static void free_registered(struct item *item)
{
    OK(cuMemHostUnregister((void *)item->address));
    free((void *)item->address);
}

/* In a primary context, which lasts, so that the buffer is always unregistered and freed. */
static bool make_registered(struct item *item)
{
    size_t bytes = 1 + below(20000);
    void *memory = malloc(bytes);

    *item = (struct item){.release = free_registered, .address = (uintptr_t)memory};
    if (current_context != own_context && succeeded(cuMemHostRegister_v2(memory, bytes, 0)))
        return true;
    free(memory);
    return false;
}

static void free_array(struct item *item)
{
    OK(cuArrayDestroy((CUarray)item->address));
}

static bool make_array(struct item *item)
{
    CUDA_ARRAY3D_DESCRIPTOR shape = {1 + below(2000),   below(500),     0,
                                     CU_AD_FORMAT_HALF, 1u << below(3), 0};

    shape.Depth = shape.Height ? below(4) : 0;
    *item = (struct item){.release = free_array, .context = current_context};
    perhaps_fail("cuArray3DCreate");
    return succeeded(cuArray3DCreate_v2((CUarray *)&item->address, &shape));
}

static void free_async(struct item *item)
{
    if (below(4))
        OK((below(2) ? cuMemFreeAsync : cuMemFreeAsync_ptsz)(item->address, NULL));
    else
        free_device(item);
    if (item->pool)
        OK(cuMemPoolDestroy(item->pool));
}

static bool make_async(struct item *item)
{
    CUstream stream = below(2) ? streams[below(DEVICES)] : NULL;

    *item = (struct item){.release = free_async};
    perhaps_fail("cuMemAllocAsync");
    return succeeded(
        (below(2) ? cuMemAllocAsync : cuMemAllocAsync_ptsz)(&item->address, some_bytes(), stream));
}

static bool make_in_new_pool(struct item *item)
{
    *item = (struct item){.release = free_async};
    perhaps_fail("cuMemPoolCreate");
    if (!succeeded(cuMemPoolCreate(&item->pool,
                                   POOL(below(4) ? on_device((int)below(DEVICES)) : ON_HOST))))
        return false;
    if (succeeded(cuMemAllocFromPoolAsync(&item->address, some_bytes(), item->pool, NULL)))
        return true;
    OK(cuMemPoolDestroy(item->pool));
    return false;
}

/* Each is mapped twice, side by side, and the mappings are undone together or one by one. */
static void free_virtual(struct item *item)
{
    CUmemGenericAllocationHandle retained = 0;

    if (below(2))
        OK(cuMemRetainAllocationHandle(&retained,
                                       (void *)(item->address + below(2 * item->bytes))));
    if (item->handle)
        OK(cuMemRelease(item->handle));
    if (below(2)) {
        OK(cuMemUnmap(item->address, 2 * item->bytes));
    } else {
        OK(cuMemUnmap(item->address + item->bytes, item->bytes));
        OK(cuMemUnmap(item->address, item->bytes));
    }
    if (retained)
        OK(cuMemRelease(retained));
    OK(cuMemAddressFree(item->address, 2 * item->bytes));
}

static bool make_virtual(struct item *item)
{
    *item = (struct item){.release = free_virtual, .bytes = (1 + below(20)) * (2 * MiB)};
    perhaps_fail("cuMemCreate");
    if (!succeeded(cuMemCreate(&item->handle, item->bytes,
                               PHYSICAL(below(5) ? on_device((int)below(DEVICES)) : ON_HOST), 0)))
        return false;
    OK(cuMemAddressReserve(&item->address, 2 * item->bytes, 0, 0, 0));
    OK(cuMemMap(item->address, item->bytes, 0, item->handle, 0));
    OK(cuMemMap(item->address + item->bytes, item->bytes, 0, item->handle, 0));
    if (below(2)) {
        OK(cuMemRelease(item->handle));
        item->handle = 0;
    }
    return true;
}

static void free_graph(struct item *item)
{
    free_async(item);
    OK(cuGraphExecDestroy(item->executable));
}

static bool make_graph(struct item *item)
{
    CUdeviceptr temporary;
    CUgraph graph;

    *item = (struct item){.release = free_graph};
    OK(cuStreamBeginCapture_v2_ptsz(NULL, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL));
    OK(cuMemAllocAsync_ptsz(&temporary, some_bytes(), NULL));
    OK(cuMemFreeAsync_ptsz(temporary, NULL));
    OK(cuMemAllocAsync(&item->address, some_bytes(), CU_STREAM_PER_THREAD));
    OK(cuStreamEndCapture_ptsz(NULL, &graph));
    OK(cuGraphInstantiateWithFlags(&item->executable, graph, 0));
    OK(cuGraphDestroy(graph));
    perhaps_fail("cuGraphLaunch");
    if (succeeded(cuGraphLaunch(item->executable, NULL)))
        return true;
    OK(cuGraphExecDestroy(item->executable));
    return false;
}

static void close_borrowed(struct item *item)
{
    OK(cuIpcCloseMemHandle(item->address));
}

static bool make_borrowed(struct item *item)
{
    CUipcMemHandle handle;

    if (!make_plain(item))
        return false;
    struct item exported = *item;

    OK(cuIpcGetMemHandle(&handle, exported.address));
    OK(cuIpcOpenMemHandle_v2(&item->address, handle, 0));
    item->release = close_borrowed;
    free_device(&exported);
    return true;
}

static bool (*const makers[])(struct item *) = {
    make_plain,      make_plain, make_pitched,  make_managed, make_pinned,
    make_registered, make_array, make_async,    make_async,   make_in_new_pool,
    make_virtual,    make_graph, make_borrowed,
};

static void choose_context(void)
{
    bool is_own = own_context && !below(3);

    current_device = is_own ? own_device : (CUdevice)below(DEVICES);
    current_context = is_own ? own_context : primaries[current_device];
    OK(cuCtxSetCurrent(current_context));
}

static void replace_own_context(void)
{
    if (own_context) {
        for (int i = 0; i < SLOTS; i++)
            if (items[i].context == own_context)
                items[i] = (struct item){0};
        OK(cuCtxDestroy_v2(own_context));
    }
    own_device = (CUdevice)below(DEVICES);
    perhaps_fail("cuCtxCreate");
    if (!succeeded(cuCtxCreate_v2(&own_context, 0, own_device)))
        own_context = NULL;
    OK(cuCtxSetCurrent(NULL));
    choose_context();
}

static void swap_with_other_threads(struct item *item)
{
    if (own_context && item->context == own_context)
        return;
    struct item *shared = &exchange[below(8)];

    pthread_mutex_lock(&exchange_lock);
    struct item theirs = *shared;

    *shared = *item;
    *item = theirs;
    pthread_mutex_unlock(&exchange_lock);
}

static void act(void)
{
    struct item *item = &items[below(SLOTS)];
    unsigned choice = below(100);

    if (choice < 2) {
        replace_own_context();
    } else if (choice < 4) {
        OK(below(2) ? cuCtxSynchronize() : cuDeviceGraphMemTrim(current_device));
    } else if (choice < 14) {
        choose_context();
    } else if (choice < 24) {
        swap_with_other_threads(item);
    } else if (item->release) {
        item->release(item);
        *item = (struct item){0};
    } else if (!makers[below(sizeof(makers) / sizeof(*makers))](item)) {
        *item = (struct item){0};
    }
}

static void *work(void *thread_seed)
{
    seed = (unsigned)(uintptr_t)thread_seed;
    choose_context();
    for (int round = 0; round < ROUNDS; round++) {
        for (int call = 0; call < CALLS_PER_ROUND; call++)
            act();
        pthread_barrier_wait(&barrier);
        pthread_barrier_wait(&barrier);
    }
    return NULL;
}

int main(int count, char **arguments)
{
    RETURNS(3, count);
    unsigned long first_seed = strtoul(arguments[1], NULL, 10) * MAX_THREADS;
    unsigned long thread_count = strtoul(arguments[2], NULL, 10);
    pthread_t threads[MAX_THREADS];

    for (CUdevice device = 0; device < DEVICES; device++) {
        primaries[device] = use_primary(device);
        OK(cuStreamCreate(&streams[device], CU_STREAM_NON_BLOCKING));
    }
    pthread_barrier_init(&barrier, NULL, thread_count + 1);
    for (unsigned long i = 0; i < thread_count; i++)
        OK(pthread_create(&threads[i], NULL, work, (void *)(first_seed + i)));
    for (int round = 0; round < ROUNDS; round++) {
        pthread_barrier_wait(&barrier);
        mark_step();
        pthread_barrier_wait(&barrier);
    }
    for (unsigned long i = 0; i < thread_count; i++)
        OK(pthread_join(threads[i], NULL));
    return 0;
}
