/*
 * Another interposer of cuMemAlloc_v2, which counts its calls. It finds the real function with
 * RTLD_NEXT or, with BY_HANDLE, in the driver's handle. With HOOKS_DLSYM it wraps dlsym as well.
 */
#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

int cuMemAlloc_v2(unsigned long long *address, size_t size);

static int call_count;

#ifdef HOOKS_DLSYM
static void *real_dlsym(void *handle, const char *name)
{
    void *real = dlvsym(RTLD_NEXT, "dlsym", "GLIBC_2.34");

    real = real ? real : dlvsym(RTLD_NEXT, "dlsym", "GLIBC_2.2.5");
    return ((void *(*)(void *, const char *))real)(handle, name);
}

void *dlsym(void *handle, const char *name)
{
    return strcmp(name, "made_up_by_rival") == 0 ? (void *)real_dlsym : real_dlsym(handle, name);
}
#endif

int cuMemAlloc_v2(unsigned long long *address, size_t size)
{
#ifdef BY_HANDLE
    void *real = dlsym(dlopen("libcuda.so.1", RTLD_NOW), "cuMemAlloc_v2");
#else
    void *real = dlsym(RTLD_NEXT, "cuMemAlloc_v2");
#endif

    call_count++;
    return ((int (*)(unsigned long long *, size_t))real)(address, size);
}

__attribute__((destructor)) static void say_count(void)
{
    printf("the rival saw %d\n", call_count);
}
