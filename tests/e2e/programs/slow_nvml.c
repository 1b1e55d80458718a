/* An NVML for one GPU of 8 GiB that takes 300 ms over its memory, and has one lock for all calls.
 */
#define NVML_NO_UNVERSIONED_FUNC_DEFS
#include <nvml.h>

#include <pthread.h>
#include <stdatomic.h>
#include <unistd.h>

atomic_int slow_nvml_readings_begun;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

nvmlReturn_t nvmlInit_v2(void)
{
    pthread_mutex_lock(&lock);
    pthread_mutex_unlock(&lock);
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetHandleByUUID(const char *uuid, nvmlDevice_t *device)
{
    *device = (nvmlDevice_t)&lock;
    return uuid ? NVML_SUCCESS : NVML_ERROR_INVALID_ARGUMENT;
}

nvmlReturn_t nvmlDeviceGetMemoryInfo(nvmlDevice_t device, nvmlMemory_t *memory)
{
    pthread_mutex_lock(&lock);
    slow_nvml_readings_begun++;
    usleep(300000);
    *memory = (nvmlMemory_t){.total = 8ULL << 30, .free = 7ULL << 30, .used = 1ULL << 30};
    pthread_mutex_unlock(&lock);
    return device ? NVML_SUCCESS : NVML_ERROR_INVALID_ARGUMENT;
}
