/* Finding the driver, each thread's device and last error, and questions about devices. */
#include "tests/sim/runtime/runtime.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stddef.h>
#include <string.h>

#define MAX_DEVICES 16

struct driver sim_driver;

static const struct entry {
    const char *name, *symbol;
    int version;
    size_t offset;
} entries[] = {
#define ENTRY(name, symbol, version) {#name, #symbol, version, offsetof(struct driver, symbol)},
#define STUB(name, symbol, version)
#include "tests/sim/entries.def"
};

static const struct error {
    int code;
    const char *name, *text;
} errors[] = {
#define ERROR(code, driver_name, runtime_name, text) {code, runtime_name, text},
#include "tests/sim/errors.def"
    {-1, "unrecognized error code", "unrecognized error code"},
};

static cudaError_t load_result;
static pthread_mutex_t primary_lock = PTHREAD_MUTEX_INITIALIZER;
static _Atomic(CUcontext) primaries[MAX_DEVICES];
static _Atomic bool is_retained[MAX_DEVICES];
static __thread int thread_device;
static __thread cudaError_t last_error;

static void find_entries(void *library)
{
    __typeof__(&cuGetProcAddress_v2) look_up = dlsym(library, "cuGetProcAddress_v2");
    void *function = NULL;

    if (look_up) {
        /* NVIDIA's runtime starts with an empty name, and then asks the resolver for itself. */
        look_up("", &function, 0, 0, NULL);
        look_up("cuGetProcAddress", &function, 12000, 0, NULL);
        look_up = function;
    }
    for (const struct entry *entry = entries; entry < entries + sizeof(entries) / sizeof(*entry);
         entry++) {
        cuuint64_t flags =
            strstr(entry->symbol, "_pt") ? CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM : 0;

        function = NULL;
        if (look_up)
            look_up(entry->name, &function, entry->version, flags, NULL);
        else
            function = dlsym(library, entry->symbol);
        memcpy((char *)&sim_driver + entry->offset, &function, sizeof(function));
    }
}

static void load_driver(void)
{
    void *library = dlopen("libcuda.so.1", RTLD_NOW);
    int version = 0;

    if (library)
        find_entries(library);
    if (DRIVER(cuDriverGetVersion, &version) || version / 1000 < CUDART_VERSION / 1000)
        load_result = cudaErrorInsufficientDriver;
    else
        load_result = DRIVER(cuInit, 0);
}

cudaError_t sim_need_driver(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;

    pthread_once(&once, load_driver);
    return load_result;
}

static cudaError_t use_device(int device)
{
    CUcontext context = NULL;
    cudaError_t result = cudaSuccess;

    if (device < 0 || device >= MAX_DEVICES)
        return cudaErrorInvalidDevice;
    if (!is_retained[device]) {
        pthread_mutex_lock(&primary_lock);
        if (!is_retained[device] &&
            !(result = DRIVER(cuDevicePrimaryCtxRetain, &context, device))) {
            primaries[device] = context;
            is_retained[device] = true;
        }
        pthread_mutex_unlock(&primary_lock);
    }
    if (result)
        return result;
    thread_device = device;
    return DRIVER(cuCtxSetCurrent, primaries[device]);
}

cudaError_t sim_need_context(void)
{
    CUcontext current = NULL;
    cudaError_t result = sim_need_driver() ?: DRIVER(cuCtxGetCurrent, &current);

    if (result || (current && (current != primaries[thread_device] || is_retained[thread_device])))
        return result;
    return use_device(thread_device);
}

static cudaError_t get_device(int *device)
{
    if (DRIVER(cuCtxGetDevice, device))
        *device = thread_device;
    return cudaSuccess;
}

static cudaError_t reset_device(void)
{
    int device;

    get_device(&device);
    thread_device = device;
    bool was_retained = atomic_exchange(&is_retained[device], false);
    /* NVIDIA's runtime gets these two by their oldest names. */
    cudaError_t result = DRIVER(cuDevicePrimaryCtxReset, device) ?: DRIVER(cuCtxSetCurrent, NULL);

    return result || !was_retained ? result : DRIVER(cuDevicePrimaryCtxRelease, device);
}

cudaError_t sim_finish(cudaError_t result)
{
    if (result && result != cudaErrorNotReady)
        last_error = result;
    return result;
}

cudaError_t cudaGetLastError(void)
{
    cudaError_t error = last_error;

    last_error = cudaSuccess;
    return error;
}

cudaError_t cudaPeekAtLastError(void)
{
    return last_error;
}

static const struct error *find_error(cudaError_t code)
{
    const struct error *error = errors;

    while (error->code >= 0 && error->code != (int)code)
        error++;
    return error;
}

const char *cudaGetErrorName(cudaError_t code)
{
    return find_error(code)->name;
}

const char *cudaGetErrorString(cudaError_t code)
{
    return find_error(code)->text;
}

cudaError_t cudaRuntimeGetVersion(int *version)
{
    *version = CUDART_VERSION;
    return cudaSuccess;
}

cudaError_t cudaDriverGetVersion(int *version)
{
    sim_need_driver();
    if (DRIVER(cuDriverGetVersion, version))
        *version = 0;
    return cudaSuccess;
}

static cudaError_t get_entry_point(const char *name, void **function, unsigned version,
                                   unsigned long long flags,
                                   enum cudaDriverEntryPointQueryResult *status)
{
    return DRIVER(cuGetProcAddress_v2, name, function, (int)version, flags,
                  (CUdriverProcAddressQueryResult *)status);
}

static int attribute(int device, CUdevice_attribute which)
{
    int value = 0;

    return DRIVER(cuDeviceGetAttribute, &value, which, device) ? 0 : value;
}

static cudaError_t get_properties(struct cudaDeviceProp *properties, int device)
{
#define ATTRIBUTE(name) attribute(device, CU_DEVICE_ATTRIBUTE_##name)
    *properties = (struct cudaDeviceProp){
        .major = ATTRIBUTE(COMPUTE_CAPABILITY_MAJOR),
        .minor = ATTRIBUTE(COMPUTE_CAPABILITY_MINOR),
        .multiProcessorCount = ATTRIBUTE(MULTIPROCESSOR_COUNT),
        .warpSize = ATTRIBUTE(WARP_SIZE),
        .maxThreadsPerBlock = ATTRIBUTE(MAX_THREADS_PER_BLOCK),
        .maxThreadsPerMultiProcessor = ATTRIBUTE(MAX_THREADS_PER_MULTIPROCESSOR),
        .maxBlocksPerMultiProcessor = ATTRIBUTE(MAX_BLOCKS_PER_MULTIPROCESSOR),
        .maxThreadsDim = {ATTRIBUTE(MAX_BLOCK_DIM_X), ATTRIBUTE(MAX_BLOCK_DIM_Y),
                          ATTRIBUTE(MAX_BLOCK_DIM_Z)},
        .maxGridSize = {ATTRIBUTE(MAX_GRID_DIM_X), ATTRIBUTE(MAX_GRID_DIM_Y),
                        ATTRIBUTE(MAX_GRID_DIM_Z)},
        .sharedMemPerBlock = ATTRIBUTE(MAX_SHARED_MEMORY_PER_BLOCK),
        .sharedMemPerBlockOptin = ATTRIBUTE(MAX_SHARED_MEMORY_PER_BLOCK_OPTIN),
        .sharedMemPerMultiprocessor = ATTRIBUTE(MAX_SHARED_MEMORY_PER_MULTIPROCESSOR),
        .regsPerBlock = ATTRIBUTE(MAX_REGISTERS_PER_BLOCK),
        .regsPerMultiprocessor = ATTRIBUTE(MAX_REGISTERS_PER_MULTIPROCESSOR),
        .l2CacheSize = ATTRIBUTE(L2_CACHE_SIZE),
        .pciBusID = ATTRIBUTE(PCI_BUS_ID),
        .integrated = ATTRIBUTE(INTEGRATED),
        .unifiedAddressing = ATTRIBUTE(UNIFIED_ADDRESSING),
        .managedMemory = ATTRIBUTE(MANAGED_MEMORY),
        .canMapHostMemory = ATTRIBUTE(CAN_MAP_HOST_MEMORY),
        .memoryPoolsSupported = ATTRIBUTE(MEMORY_POOLS_SUPPORTED),
    };
    (void)DRIVER(cuDeviceGetUuid_v2, &properties->uuid, device);
    return DRIVER(cuDeviceGetName, properties->name, sizeof(properties->name), device)
               ?: DRIVER(cuDeviceTotalMem_v2, &properties->totalGlobalMem, device);
}

#define ENTRY_POINT_RESULT unsigned long long flags, enum cudaDriverEntryPointQueryResult *status

API(cudaGetDriverEntryPoint, driver, (const char *name, void **function, ENTRY_POINT_RESULT),
    get_entry_point(name, function, CUDART_VERSION, flags, status))
API(cudaGetDriverEntryPoint_ptsz, driver, (const char *name, void **function, ENTRY_POINT_RESULT),
    get_entry_point(name, function, CUDART_VERSION, flags ?: cudaEnablePerThreadDefaultStream,
                    status))
API(cudaGetDriverEntryPointByVersion, driver,
    (const char *name, void **function, unsigned version, ENTRY_POINT_RESULT),
    get_entry_point(name, function, version, flags, status))
API(cudaGetDriverEntryPointByVersion_ptsz, driver,
    (const char *name, void **function, unsigned version, ENTRY_POINT_RESULT),
    get_entry_point(name, function, version, flags ?: cudaEnablePerThreadDefaultStream, status))
API(cudaGetDeviceCount, driver, (int *count), DRIVER(cuDeviceGetCount, count))
API(cudaGetDevice, driver, (int *device), get_device(device))
API(cudaSetDevice, driver, (int device), use_device(device))
API(cudaDeviceReset, driver, (void), reset_device())
API(cudaGetDeviceProperties, driver, (struct cudaDeviceProp * properties, int device),
    get_properties(properties, device))
#if CUDART_VERSION < 13000
API(cudaGetDeviceProperties_v2, driver, (struct cudaDeviceProp * properties, int device),
    get_properties(properties, device))
#endif
API(cudaDeviceGetAttribute, driver, (int *value, enum cudaDeviceAttr which, int device),
    DRIVER(cuDeviceGetAttribute, value, (CUdevice_attribute)which, device))
API(cudaDeviceGetPCIBusId, driver, (char *id, int length, int device),
    DRIVER(cuDeviceGetPCIBusId, id, length, device))
API(cudaDeviceCanAccessPeer, driver, (int *can, int device, int peer), (*can = 0, cudaSuccess))
API(cudaDeviceSetLimit, context, (enum cudaLimit limit, size_t value),
    DRIVER(cuCtxSetLimit, (CUlimit)limit, value))
API(cudaDeviceGetLimit, context, (size_t * value, enum cudaLimit limit),
    DRIVER(cuCtxGetLimit, value, (CUlimit)limit))
API(cudaDeviceSynchronize, context, (void), DRIVER(cuCtxSynchronize))
