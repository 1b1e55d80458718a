/*
 * Allocates and frees by one route to the driver, chosen at compile time (LINKED_DRIVER,
 * LINKED_RUNTIME) or by name. It leaves 5 MiB in one block. As a plugin, its entry is `allocate`.
 */
#include "cuda_test.h"

#if defined(LINKED_RUNTIME)

int allocate(const char *route)
{
    void *freed, *kept;

    OK(cudaMalloc(&freed, 3 * MiB));
    OK(cudaMalloc(&kept, 5 * MiB));
    return cudaFree(freed);
}

#else

#if defined(LINKED_DRIVER)
#define FIND(symbol, name, version) symbol
#else
#define FIND(symbol, name, version) ((__typeof__(&symbol))find(route, #symbol, #name, version))

static void *from_runtime(const char *route, const char *name, int version)
{
    void *getter = dlsym(dlopen("libcudart.so.13", RTLD_NOW), route);
    void *function = NULL;

    if (strstr(route, "ByVersion"))
        OK(((__typeof__(&cudaGetDriverEntryPointByVersion))getter)(name, &function, version, 0,
                                                                   NULL));
    else
        OK(((__typeof__(&cudaGetDriverEntryPoint))getter)(name, &function, 0, NULL));
    return function;
}

static void *find(const char *route, const char *symbol, const char *name, int version)
{
    if (strncmp(route, "cudaGet", 7) == 0)
        return from_runtime(route, name, version);
    if (strcmp(route, "default") == 0)
        return dlopen("libcuda.so.1", RTLD_NOW | RTLD_GLOBAL) ? dlsym(RTLD_DEFAULT, symbol) : NULL;

    void *driver = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
    __typeof__(&cuGetProcAddress) old_resolver = dlsym(driver, "cuGetProcAddress");
    __typeof__(&cuGetProcAddress_v2) resolver = dlsym(driver, "cuGetProcAddress_v2");
    void *function = NULL;

    if (strcmp(route, "handle") == 0)
        return dlsym(driver, symbol);
    if (strstr(route, "second-hand")) {
        OK(resolver("cuGetProcAddress", (void **)&old_resolver, 11030, 0, NULL));
        OK(old_resolver("cuGetProcAddress", (void **)&resolver, 12000, 0));
    }
    OK(strstr(route, "v1") ? old_resolver(name, &function, version, 0)
                           : resolver(name, &function, version, 0, NULL));
    return function;
}
#endif

int allocate(const char *route)
{
    CUmemGenericAllocationHandle handle;
    CUdeviceptr freed, kept, range;
    CUcontext context;

    OK(FIND(cuInit, cuInit, 2000)(0));
    OK(FIND(cuDevicePrimaryCtxRetain, cuDevicePrimaryCtxRetain, 7000)(&context, 0));
    OK(FIND(cuCtxSetCurrent, cuCtxSetCurrent, 4000)(context));

    OK(FIND(cuMemCreate, cuMemCreate, 12000)(&handle, 2 * MiB, PHYSICAL(on_device(0)), 0));
    OK(FIND(cuMemAddressReserve, cuMemAddressReserve, 12000)(&range, 2 * MiB, 0, 0, 0));
    OK(FIND(cuMemMap, cuMemMap, 12000)(range, 2 * MiB, 0, handle, 0));
    OK(FIND(cuMemRelease, cuMemRelease, 12000)(handle));
    OK(FIND(cuMemAlloc_v2, cuMemAlloc, 3020)(&freed, 3 * MiB));
    OK(FIND(cuMemAlloc_v2, cuMemAlloc, 13000)(&kept, 5 * MiB));
    OK(FIND(cuMemUnmap, cuMemUnmap, 12000)(range, 2 * MiB));
    return FIND(cuMemFree_v2, cuMemFree, 3020)(freed);
}

#endif

int main(int count, char **arguments)
{
    return allocate(count > 1 ? arguments[1] : "");
}
