/* The outer of a driver in two layers, as under WSL: it finds the inner one's functions by dlsym.
 */
#include <dlfcn.h>
#include <stddef.h>
#include <stdlib.h>

static void *inner(const char *name)
{
    return dlsym(dlopen(getenv("INNER_DRIVER"), RTLD_NOW | RTLD_LOCAL), name);
}

#define PASS(name, parameters, ...)                             \
    int name parameters;                                        \
    int name parameters                                         \
    {                                                           \
        return ((__typeof__(name) *)inner(#name))(__VA_ARGS__); \
    }

PASS(cuInit, (unsigned flags), flags)
PASS(cuDevicePrimaryCtxRetain, (void **context, int device), context, device)
PASS(cuCtxSetCurrent, (void *context), context)
PASS(cuCtxGetDevice, (int *device), device)
PASS(cuMemAlloc_v2, (unsigned long long *address, size_t size), address, size)
PASS(cuMemFree_v2, (unsigned long long address), address)
