/* What the accounting programs share. They name every CUDA function by its exported symbol. */
#ifndef CUDA_TEST_H
#define CUDA_TEST_H

#define __CUDA_API_VERSION_INTERNAL
#include <cuda.h>
#include <cuda_runtime_api.h>

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tests/sim/sim.h"

#define MiB ((size_t)1 << 20)
#define GiB ((size_t)1 << 30)

/* Exits with 1, as a careful program would, unless the call returns `code`. */
#define RETURNS(code, call)                                                                  \
    do {                                                                                     \
        int returned = (int)(call);                                                          \
        if (returned != (code)) {                                                            \
            fprintf(stderr, "%s:%d: %s returned %d\n", __FILE__, __LINE__, #call, returned); \
            exit(1);                                                                         \
        }                                                                                    \
    } while (0)
#define OK(call) RETURNS(0, call)

/* Saves the simulator's books and, under the tracer, a dump of the same moment. */
static inline void mark(const char *label)
{
    int (*dump)(const char *) = (int (*)(const char *))dlsym(RTLD_DEFAULT, "cumemtrace_dump");

    cusim_save_books(label);
    if (dump)
        OK(dump(label));
    puts(label);
}

static inline void mark_step(void)
{
    static int step;
    char label[32];

    snprintf(label, sizeof(label), "step-%03d", step++);
    mark(label);
}

static inline CUcontext use_primary(CUdevice device)
{
    CUcontext context;

    OK(cuInit(0));
    OK(cuDevicePrimaryCtxRetain(&context, device));
    OK(cuCtxSetCurrent(context));
    return context;
}

static inline CUmemLocation on_device(CUdevice device)
{
    return (CUmemLocation){.type = CU_MEM_LOCATION_TYPE_DEVICE, .id = device};
}

#define ON_HOST ((CUmemLocation){.type = CU_MEM_LOCATION_TYPE_HOST_NUMA})
#define PHYSICAL(where) \
    (&(CUmemAllocationProp){.type = CU_MEM_ALLOCATION_TYPE_PINNED, .location = (where)})
#define POOL(where) \
    (&(CUmemPoolProps){.allocType = CU_MEM_ALLOCATION_TYPE_PINNED, .location = (where)})

struct scenario {
    const char *name;
    void (*run)(void);
};

#define SCENARIO(name) \
    {                  \
#name, name    \
    }

/* Runs the scenario that the first argument names, from a list that ends with an empty one. */
static inline int run_scenario(const struct scenario *scenario, char **arguments)
{
    for (; arguments[1] && scenario->name; scenario++) {
        if (strcmp(scenario->name, arguments[1]) == 0) {
            scenario->run();
            return 0;
        }
    }
    return 2;
}

#endif
