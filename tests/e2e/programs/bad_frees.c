/* Frees that are wrong, each in a function of its own so that the report's stacks can be told
 * apart. */
#include "cuda_test.h"

#include "tests/sim/c10/c10.h"

void *allocate_buffer(void)
{
    void *memory;

    OK(cudaMalloc(&memory, 4 * MiB));
    return memory;
}

void *allocate_tensor(void)
{
    return c10_allocate(4096);
}

void free_properly(void *memory)
{
    OK(cudaFree(memory));
}

void free_wrongly(void *memory, cudaError_t expected)
{
    RETURNS((int)expected, cudaFree(memory));
    RETURNS((int)expected, cudaGetLastError());
}

static void twice(void)
{
    void *memory = allocate_buffer();

    free_properly(memory);
    free_wrongly(memory, cudaErrorInvalidValue);
}

static void interior(void)
{
    free_wrongly((char *)allocate_buffer() + 512, cudaErrorInvalidValue);
}

static void host_pointer(void)
{
    int local;

    allocate_buffer();
    free_wrongly(&local, cudaErrorInvalidValue);
}

static void inner_tensor(void)
{
    c10_allocate(4096);
    free_wrongly(allocate_tensor(), cudaErrorInvalidValue);
}

/* The first tensor of a segment has the segment's address, so the driver accepts this. */
static void first_tensor(void)
{
    free_wrongly(allocate_tensor(), cudaSuccess);
}

/* A handle's own look-up skips the tracer, so this allocation is one that it never saw. */
static void never_seen(void)
{
    void *(*real_dlsym)(void *, const char *) = dlsym(dlopen("libc.so.6", RTLD_NOW), "dlsym");
    CUresult (*allocate)(CUdeviceptr *, size_t) =
        real_dlsym(dlopen("libcuda.so.1", RTLD_NOW), "cuMemAlloc_v2");
    CUdeviceptr address;

    allocate_buffer();
    OK(allocate(&address, 100 * MiB));
    mark("unseen");
    free_properly((void *)address);
}

int main(int count, char **arguments)
{
    static const struct scenario scenarios[] = {
        SCENARIO(twice),
        SCENARIO(interior),
        SCENARIO(host_pointer),
        SCENARIO(inner_tensor),
        SCENARIO(first_tensor),
        SCENARIO(never_seen),
        {0},
    };

    return count == 2 ? run_scenario(scenarios, arguments) : 2;
}
