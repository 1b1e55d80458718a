/*
 * The inside of the simulated libcudart, built once for each major version and once as an archive.
 * It knows the driver only through cuGetProcAddress, as NVIDIA's does. Its exported functions never
 * call each other, so a preloaded hook sees one call for one call.
 */
#ifndef CUSIM_RUNTIME_H
#define CUSIM_RUNTIME_H

/* Declares every version of each function under its own name, for the compiler to check. */
#define __CUDA_API_VERSION_INTERNAL
#include <cuda-13/include/cuda.h>
#include <cuda_runtime_api.h>

#include <stdbool.h>
#include <stdint.h>

struct driver {
#define ENTRY(name, symbol, version) __typeof__(&(symbol)) symbol;
#define STUB(name, symbol, version)
#include "tests/sim/entries.def"
#undef ENTRY
#undef STUB
};

extern struct driver sim_driver;

/* The two APIs number their common errors alike. */
#define DRIVER(symbol, ...)                                          \
    (sim_driver.symbol ? (cudaError_t)sim_driver.symbol(__VA_ARGS__) \
                       : cudaErrorCallRequiresNewerDriver)

/* Loads and initialises the driver; and the same, with a context made current. */
cudaError_t sim_need_driver(void);
cudaError_t sim_need_context(void);

/* Keeps a failure as the thread's last error, and returns it. */
cudaError_t sim_finish(cudaError_t result);

/* An exported function whose body is one expression. `need` is `driver` or `context`. */
#define API(name, need, parameters, result)               \
    cudaError_t name parameters                           \
    {                                                     \
        return sim_finish(sim_need_##need() ?: (result)); \
    }

/* A function and its per-thread twin, each of which is one call of the driver's matching twin. */
#define STREAM_API(name, parameters, symbol, ...)               \
    API(name, context, parameters, DRIVER(symbol, __VA_ARGS__)) \
    API(name##_ptsz, context, parameters, DRIVER(symbol##_ptsz, __VA_ARGS__))

#endif
