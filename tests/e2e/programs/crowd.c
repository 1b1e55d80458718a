/* Sixteen threads that allocate, launch, free, fail and dump at once. Each keeps 3 MiB. */
#include "cuda_test.h"

#include <pthread.h>

#include "tests/sim/c10/c10.h"

enum {
    THREAD_COUNT = 16,
    ROUND_COUNT = 400
};

static void map_and_unmap(int device)
{
    CUmemGenericAllocationHandle physical;
    CUdeviceptr reserved;

    OK(cuMemAddressReserve(&reserved, 2 * MiB, 0, 0, 0));
    OK(cuMemCreate(&physical, 2 * MiB, PHYSICAL(on_device(device)), 0));
    OK(cuMemMap(reserved, 2 * MiB, 0, physical, 0));
    OK(cuMemRelease(physical));
    OK(cuMemUnmap(reserved, 2 * MiB));
    OK(cuMemAddressFree(reserved, 2 * MiB));
}

static void use_a_pool(int device)
{
    CUmemoryPool pool;
    CUdeviceptr address;

    OK(cuMemPoolCreate(&pool, POOL(on_device(device))));
    OK(cuMemAllocFromPoolAsync(&address, MiB, pool, NULL));
    OK(cuMemFreeAsync(address, NULL));
    OK(cuStreamSynchronize(NULL));
    OK(cuMemPoolDestroy(pool));
}

static void *work(void *argument)
{
    int (*dump)(const char *) = (int (*)(const char *))dlsym(RTLD_DEFAULT, "cumemtrace_dump");
    int number = (int)(intptr_t)argument, device = number % 2;
    void *pointer;

    OK(cudaSetDevice(device));
    OK(cudaMalloc(&pointer, 2 * MiB));
    c10_allocate(MiB);
    for (int round = 0; round < ROUND_COUNT; round++) {
        void *tensor = c10_allocate((size_t)512 << round % 14);

        OK(cudaMalloc(&pointer, MiB));
        OK(cudaLaunchKernel((void *)work, (dim3){1, 1, 1}, (dim3){1, 1, 1}, NULL, 0, NULL));
        OK(cudaFree(pointer));
        c10_free(tensor);
        if (round % 8 == 0) {
            map_and_unmap(device);
            use_a_pool(device);
        }
        if (round % 200 == number)
            dump("crowd");
        if (round == 100 + number)
            RETURNS(cudaErrorMemoryAllocation, cudaMalloc(&pointer, 1024 * GiB));
        if (round == 300 + number)
            RETURNS(1, c10_allocate(1024 * GiB) == NULL);
    }
    return NULL;
}

int main(void)
{
    pthread_t threads[THREAD_COUNT];

    for (intptr_t i = 0; i < THREAD_COUNT; i++)
        OK(pthread_create(&threads[i], NULL, work, (void *)i));
    for (int i = 0; i < THREAD_COUNT; i++)
        pthread_join(threads[i], NULL);
    return 0;
}
