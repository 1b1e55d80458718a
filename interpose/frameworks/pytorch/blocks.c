/*
 * The two functions through which PyTorch's allocator tells its profiler of every tensor and every
 * refusal. They run under the allocator's mutex, usually without the GIL.
 */
#include "interpose/frameworks/pytorch/blocks.h"

#include <errno.h>
#include <string.h>

#include "interpose/base/thread.h"
#include "interpose/dump/dump.h"
#include "interpose/frameworks/pytorch/births.h"
#include "interpose/frameworks/pytorch/messages.h"
#include "interpose/hooks/failure.h"
#include "interpose/hooks/routes.h"
#include "interpose/probe/driver.h"
#include "interpose/probe/self.h"
#include "lib/base/text.h"

typedef void usage_function(void *, int64_t, size_t, size_t, struct cmt_c10_device);
typedef void refusal_function(int64_t, size_t, size_t, struct cmt_c10_device);

/* Whether the recorder knows of the failure for which this thread is about to make an error. */
static CMT_THREAD_LOCAL bool is_recorded;

static void describe_block(struct cmt_allocation *block)
{
    is_recorded = false;
    cmt_births_describe(block, false);
}

struct cmt_adapter cmt_pytorch = {.name = "pytorch", .describe = describe_block};

static bool is_caching_off(void)
{
    const char *value = cmt_probe_variable("PYTORCH_NO_CUDA_MEMORY_CACHING");

    return value && strcmp(value, "0") != 0;
}

static struct cmt_description describe_request(uint64_t size_bytes)
{
    struct cmt_allocation request = {.size_bytes = size_bytes};
    int saved_errno = errno;

    if (cmt_adapter_allocator(&cmt_pytorch)) {
        request.stack = cmt_hooks_stack(CMT_STACK_OF_FAILURE);
        cmt_births_describe(&request, true);
    }
    errno = saved_errno;
    return request.description;
}

/* When the driver refuses it, the caching allocator gives back its idle regions and asks again. */
static void recognise(const char *path, struct cmt_refusal *refusal)
{
    struct cmt_failure *failure = &refusal->failure;

    if (!cmt_text_starts_with(cmt_text_basename(path), "libc10_cuda") ||
        failure->memory != CMT_MEMORY_DEVICE)
        return;
    if (is_caching_off() ||
        (failure->kind != CMT_BLOCK_PLAIN && failure->kind != CMT_BLOCK_PHYSICAL)) {
        failure->description = describe_request(failure->requested_bytes);
        is_recorded = true;
        return;
    }
    failure->allocator = cmt_adapter_allocator(&cmt_pytorch);
    refusal->asker = failure->allocator ? CMT_ASKER_RETRIES_ONCE : CMT_ASKER_MAY_RETRY;
}
CMT_RECOGNISE(recognise);

static uint32_t ordinal_of(struct cmt_c10_device device)
{
    return device.index < 0 ? cmt_probe_current().ordinal : (uint8_t)device.index;
}

/* The current stream's number, plus one; or 0. The allocator has just asked the same. */
static uint64_t stream_of(struct cmt_c10_device device)
{
    struct stream {
        struct cmt_c10_device device;
        int64_t id;
    };
    static struct stream (*_Atomic current)(int8_t index);
    static atomic_bool searched;

    if (!searched && cmt_adapter_allocator(&cmt_pytorch)) {
        current = cmt_functions_next("_ZN3c104cuda20getCurrentCUDAStreamEa");
        searched = true;
    }
    return current ? (uint64_t)current(device.index).id + 1 : 0;
}

/* c10::reportMemoryUsageToProfiler. The size is negative for a free. */
static void usage(usage_function *real, void *address, int64_t size, size_t allocated,
                  size_t reserved, struct cmt_c10_device device)
{
    if (size > 0 && device.type == CMT_C10_CUDA)
        cmt_adapter_take(&cmt_pytorch, &(struct cmt_allocation){.key = (uintptr_t)address,
                                                                .size_bytes = (uint64_t)size,
                                                                .holder = stream_of(device),
                                                                .ordinal = ordinal_of(device)});
    else if (size < 0 && device.type == CMT_C10_CUDA)
        cmt_adapter_give(&cmt_pytorch, (uintptr_t)address);
    if (real)
        real(address, size, allocated, reserved, device);
}

static void refuse(uint64_t size_bytes, uint32_t ordinal)
{
    is_recorded = true;
    cmt_adapter_refuse(&cmt_pytorch,
                       &(struct cmt_allocation){.size_bytes = size_bytes,
                                                .ordinal = ordinal,
                                                .description = describe_request(size_bytes)});
}

/* The allocator unlocks its mutex between its report and its exception. Some refusals have no
 * report. */
void cmt_blocks_on_error(const struct cmt_saved_arguments *arguments)
{
    /* (this, place, message), and a std::string begins with the address of its text. */
    const char *message =
        *(const char *const *)cmt_argument(arguments, 1 + CMT_LARGE_ARGUMENT_REGISTERS);
    int saved_errno = errno;

    if (!is_recorded && cmt_messages_is_refusal(message))
        refuse(cmt_messages_requested_bytes(message, cmt_births_pending_bytes()),
               CMT_CURRENT_DEVICE);
    is_recorded = false;
    cmt_dump_after_unlocking();
    errno = saved_errno;
}

/* c10::reportOutOfMemoryToProfiler. The exception comes next, so the tensors are all still live. */
static void refusal(refusal_function *real, int64_t size, size_t allocated, size_t reserved,
                    struct cmt_c10_device device)
{
    if (device.type == CMT_C10_CUDA)
        refuse((uint64_t)size, ordinal_of(device));
    if (real)
        real(size, allocated, reserved, device);
}

void _ZN3c1027reportMemoryUsageToProfilerEPvlmmNS_6DeviceE(void *address, int64_t size,
                                                           size_t allocated, size_t reserved,
                                                           struct cmt_c10_device device)
{
    usage(CMT_REAL_FOR_CALLER(_ZN3c1027reportMemoryUsageToProfilerEPvlmmNS_6DeviceE), address, size,
          allocated, reserved, device);
}

void _ZN3c1027reportOutOfMemoryToProfilerElmmNS_6DeviceE(int64_t size, size_t allocated,
                                                         size_t reserved,
                                                         struct cmt_c10_device device)
{
    refusal(CMT_REAL_FOR_CALLER(_ZN3c1027reportOutOfMemoryToProfilerElmmNS_6DeviceE), size,
            allocated, reserved, device);
}

/* Before PyTorch 2.0 the totals were signed. */

void _ZN3c1027reportMemoryUsageToProfilerEPvlllNS_6DeviceE(void *address, int64_t size,
                                                           size_t allocated, size_t reserved,
                                                           struct cmt_c10_device device)
{
    usage(CMT_REAL_FOR_CALLER(_ZN3c1027reportMemoryUsageToProfilerEPvlllNS_6DeviceE), address, size,
          allocated, reserved, device);
}

void _ZN3c1027reportOutOfMemoryToProfilerElllNS_6DeviceE(int64_t size, size_t allocated,
                                                         size_t reserved,
                                                         struct cmt_c10_device device)
{
    refusal(CMT_REAL_FOR_CALLER(_ZN3c1027reportOutOfMemoryToProfilerElllNS_6DeviceE), size,
            allocated, reserved, device);
}
