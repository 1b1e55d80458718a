#include "interpose/hooks/call.h"

#include <errno.h>

#include "interpose/base/thread.h"
#include "interpose/dump/dump.h"
#include "interpose/hooks/failure.h"
#include "interpose/hooks/routes.h"
#include "interpose/loader/modules.h"
#include "interpose/probe/driver.h"
#include "interpose/stack/stack.h"
#include "lib/base/macros.h"
#include "lib/snapshot/codes.h"

/* Values, not pointers into frames: a signal handler may jump out of a call and never end it. */
static CMT_THREAD_LOCAL struct {
    uintptr_t driver_frame; /* where on the stack the driver call under way began; 0 if none is */
    uintptr_t runtime_frame;
    bool inner_failure;        /* a driver call inside the runtime's has been dealt with */
    uint16_t inner_operations; /* a bit for each kind of driver call made inside it */
    uint16_t runtime_function;
    uint32_t chosen_ordinal;
    uintptr_t runtime_caller;
    uint64_t releasing_key;
} thread;

static bool is_runtime(const struct cmt_call *call)
{
    return cmt_functions[call->function].layer == CMT_LAYER_RUNTIME;
}

/* A call that seems to be under way may have been left by longjmp, or by an exception. */
static __attribute__((noinline)) void forget_abandoned(uintptr_t caller)
{
    /* Another interposer may end with a jump to our hook, and so leave no frame between the two. */
    if (cmt_modules_is_tracer(caller))
        return;
    if (thread.driver_frame && !cmt_stack_is_within(thread.driver_frame))
        thread.driver_frame = 0;
    if (!thread.driver_frame && thread.runtime_frame && !cmt_stack_is_within(thread.runtime_frame))
        thread.runtime_frame = 0;
}

/* Its frame marks where the call began, and must lie below that of any wrapper. */
__attribute__((noinline)) struct cmt_call cmt_call_begin(enum cmt_function function,
                                                         uintptr_t caller)
{
    struct cmt_call call = {
        .saved_errno = errno,
        .real = cmt_routes_real(function, caller),
        .function = function,
    };
    uintptr_t frame = (uintptr_t)__builtin_frame_address(0);

    /* The one usual way to be inside another call is to be the runtime's call of the driver. */
    if (CMT_UNLIKELY(thread.driver_frame || (thread.runtime_frame &&
                                             (is_runtime(&call) || frame >= thread.runtime_frame))))
        forget_abandoned(caller);
    call.caller = thread.runtime_frame ? thread.runtime_caller : caller;
    if (thread.driver_frame || !call.real)
        return call;
    if (!is_runtime(&call)) {
        call.is_outermost = true;
        thread.driver_frame = frame;
    } else if (!thread.runtime_frame) {
        call.is_outermost = true;
        thread.runtime_frame = frame;
        thread.inner_failure = false;
        thread.inner_operations = 0;
        thread.runtime_function = function;
        thread.runtime_caller = caller;
        thread.releasing_key = 0;
    }
    call.traced = call.is_outermost;
    return call;
}

bool cmt_call_is_recorded(const struct cmt_call *call)
{
    return call->traced && cmt_dump_is_active();
}

bool cmt_call_is_under_way(void)
{
    return thread.driver_frame || thread.runtime_frame;
}

bool cmt_call_can_forward(const struct cmt_call *call)
{
    errno = call->saved_errno;
    return call->real;
}

bool cmt_call_was_passed_on(const struct cmt_call *call)
{
    return is_runtime(call) &&
           (thread.inner_operations >> cmt_functions[call->function].operation & 1);
}

bool cmt_call_returned(struct cmt_call *call, CUresult result)
{
    enum cmt_operation operation = cmt_functions[call->function].operation;

    call->saved_errno = errno;
    call->result = result;
    if (!call->traced)
        return false;
    if (!is_runtime(call))
        thread.inner_operations |= 1U << operation;
    else if (operation != CMT_OPERATION_OTHER && cmt_call_was_passed_on(call))
        call->traced = result != CUDA_SUCCESS;
    if (!call->traced || result != CUDA_SUCCESS)
        return false;
    /* A look-up or a wait is no use of CUDA worth a thread and a file. */
    call->traced = operation == CMT_OPERATION_OTHER ? cmt_dump_is_active() : cmt_dump_start();
    return call->traced;
}

uint32_t cmt_call_device(void)
{
    uint32_t ordinal = cmt_probe_current().ordinal;

    return ordinal == CMT_NONE && thread.runtime_frame ? thread.chosen_ordinal : ordinal;
}

void cmt_call_chose_device(uint32_t ordinal)
{
    thread.chosen_ordinal = ordinal;
}

static struct cmt_failure describe(const struct cmt_call *call, enum cmt_function named,
                                   const struct cmt_allocation *request)
{
    struct cmt_failure failure = {
        .api = cmt_functions[named].name,
        .code = (uint32_t)call->result,
        .operation = cmt_functions[call->function].operation,
        .kind = CMT_BLOCK_PLAIN,
        .ordinal = request ? request->ordinal : CMT_CURRENT_DEVICE,
    };

    if (cmt_code_is_setup(failure.code) && failure.operation != CMT_OPERATION_CONTEXT)
        failure.operation = CMT_OPERATION_INIT;
    if (failure.ordinal == CMT_CURRENT_DEVICE)
        failure.ordinal = failure.operation == CMT_OPERATION_INIT ? CMT_NONE : cmt_call_device();
    if (request && request->size_bytes) {
        failure.memory = request->memory;
        failure.kind = request->kind;
        failure.has_request = failure.has_driver_request = true;
        failure.requested_bytes = failure.driver_requested_bytes = request->size_bytes;
    }
    return failure;
}

static __attribute__((noinline)) void fail(const struct cmt_call *call,
                                           const struct cmt_allocation *request)
{
    enum cmt_function named = call->function;

    if ((is_runtime(call) && thread.inner_failure) ||
        !cmt_failure_matters(call->function, call->result, request) ||
        !(cmt_dump_is_inherited() ? cmt_dump_is_active() : cmt_dump_start()))
        return;
    /* The user knows the runtime's name for a thing, but a failed start is not a failed cudaMalloc.
     */
    if (thread.runtime_frame &&
        cmt_functions[thread.runtime_function].operation == cmt_functions[named].operation &&
        named != CMT_cuInit)
        named = thread.runtime_function;

    struct cmt_failure failure = describe(call, named, request);

    cmt_failure_of_call(&failure, call->caller);
    thread.inner_failure = true;
}

CUresult cmt_call_end_request(struct cmt_call *call, const struct cmt_allocation *request)
{
    if (CMT_UNLIKELY(call->result != CUDA_SUCCESS) && call->traced)
        fail(call, request);
    if (call->is_outermost && is_runtime(call))
        thread.runtime_frame = 0;
    else if (call->is_outermost)
        thread.driver_frame = 0;
    errno = call->saved_errno;
    return call->result;
}

CUresult cmt_call_end(struct cmt_call *call)
{
    return cmt_call_end_request(call, NULL);
}

CUresult cmt_call_end_allocation(struct cmt_call *call, struct cmt_allocation *allocation)
{
    if (call->traced && call->result == CUDA_SUCCESS && allocation->size_bytes) {
        if (allocation->ordinal == CMT_CURRENT_DEVICE) {
            struct cmt_current current = cmt_probe_current();

            allocation->holder = current.context;
            allocation->ordinal = current.ordinal == CMT_NONE ? cmt_call_device() : current.ordinal;
        }
        cmt_probe_identify(allocation->ordinal);
        if (cmt_asking.allocator && allocation->memory != CMT_MEMORY_PINNED) {
            allocation->divider = (uint8_t)cmt_asking.allocator;
            cmt_asking.ordinal = allocation->ordinal;
        }
        allocation->caller = call->caller;
        allocation->stack = cmt_hooks_stack(allocation->size_bytes);
        cmt_record(&(struct cmt_event){.kind = CMT_EVENT_TAKE, .allocation = *allocation});
    }
    return cmt_call_end_request(call, allocation);
}

CUresult cmt_call_end_plain(struct cmt_call *call, uint64_t key, uint64_t size_bytes,
                            enum cmt_memory memory, enum cmt_block_kind kind)
{
    return cmt_call_end_allocation(call, &(struct cmt_allocation){.key = key,
                                                                  .size_bytes = size_bytes,
                                                                  .ordinal = CMT_CURRENT_DEVICE,
                                                                  .memory = memory,
                                                                  .kind = kind});
}

struct cmt_release cmt_call_begin_release(struct cmt_call *call, enum cmt_block_kind kind,
                                          uint64_t key)
{
    struct cmt_release release = {.kind = kind};
    bool is_begun = thread.runtime_frame && thread.releasing_key == key;

    if (!key || is_begun || !cmt_call_is_recorded(call))
        return release;
    if (is_runtime(call))
        thread.releasing_key = key;
    release.key = key;
    cmt_dump_before_release();

    struct cmt_event event = {.kind = CMT_EVENT_GIVE,
                              .allocation = {.key = key, .caller = call->caller, .kind = kind}};

    release.had_blocks = cmt_record(&event) == CMT_OUTCOME_HAD_BLOCKS;
    return release;
}

static bool is_rejection(CUresult result)
{
    return result == CUDA_ERROR_INVALID_VALUE || result == cudaErrorInvalidDevicePointer ||
           result == CUDA_ERROR_INVALID_HANDLE || result == CUDA_ERROR_HOST_MEMORY_NOT_REGISTERED;
}

CUresult cmt_call_end_release(struct cmt_call *call, struct cmt_release *release)
{
    /* A destructor that frees after the driver has shut down did its duty, and leaked nothing. */
    if (release->key && call->result != CUDA_SUCCESS && call->result != CUDA_ERROR_DEINITIALIZED)
        cmt_record_undo(release);
    if (release->key &&
        (is_rejection(call->result) || (call->result == CUDA_SUCCESS && release->had_blocks)))
        cmt_record_invalid_free(release, cmt_functions[call->function].name, (uint32_t)call->result,
                                cmt_stack_capture(0));
    return cmt_call_end(call);
}

uint64_t cmt_call_product(uint64_t a, uint64_t b)
{
    uint64_t product;

    return __builtin_mul_overflow(a, b, &product) ? UINT64_MAX : product;
}
