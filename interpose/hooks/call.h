/*
 * One hooked call, from its entry to its return. A wrapper begins it, forwards it, says what it
 * did in the recorder's verbs, and ends it:
 *
 *     struct cmt_call call = CMT_CALL(cuThing);
 *
 *     if (CMT_FORWARD(&call, cuThing, argument))
 *         cmt_record_thing(argument);
 *     return cmt_call_end(&call);
 *
 * The caller gets the real function's result and errno. Each effect counts once: a call that the
 * driver or another interposer makes inside a driver call is only forwarded, and a runtime call is
 * recorded only if no driver call of its kind was made inside it.
 */
#ifndef CMT_HOOKS_CALL_H
#define CMT_HOOKS_CALL_H

#include "interpose/loader/functions.h"
#include "interpose/record/record.h"

struct cmt_call {
    void *real;
    uintptr_t caller; /* where the program entered the outermost hook */
    enum cmt_function function;
    CUresult result;
    int saved_errno;
    bool is_outermost; /* of its layer */
    bool traced;
};

#define CMT_CALL(name) cmt_call_begin(CMT_##name, (uintptr_t)__builtin_return_address(0))
struct cmt_call cmt_call_begin(enum cmt_function function, uintptr_t caller);

/*
 * Calls the real function, which has the type of `name`. True if it succeeded and is ours to
 * record, and then the tracer has started. Read its results only in that case.
 */
#define CMT_FORWARD(call, name, ...)                                              \
    cmt_call_returned(call, cmt_call_can_forward(call)                            \
                                ? ((__typeof__(name) *)(call)->real)(__VA_ARGS__) \
                                : CUDA_ERROR_NOT_SUPPORTED)
bool cmt_call_can_forward(const struct cmt_call *call);
bool cmt_call_returned(struct cmt_call *call, CUresult result);

/* Whether the call is ours to record, and the tracer has started: for work before forwarding. */
bool cmt_call_is_recorded(const struct cmt_call *call);

/* Whether the calling thread is inside any hooked call. */
bool cmt_call_is_under_way(void);

/* Whether it is a runtime call, inside which a driver call of its kind was made. */
bool cmt_call_was_passed_on(const struct cmt_call *call);

/* Deals with a failure, if it is one that matters, and returns the real function's result. */
CUresult cmt_call_end(struct cmt_call *call);

/* The same, with what the call was for. Only `ordinal`, `memory`, `kind` and the size are read. */
CUresult cmt_call_end_request(struct cmt_call *call, const struct cmt_allocation *request);

/* For `ordinal`: the device of the calling thread's context. */
#define CMT_CURRENT_DEVICE (CMT_NONE - 1)

/* Ends an allocation. If it succeeded, records it, adding the stack, the caller and the context. */
CUresult cmt_call_end_allocation(struct cmt_call *call, struct cmt_allocation *allocation);

/* The same, for the usual case that needs no further details. */
CUresult cmt_call_end_plain(struct cmt_call *call, uint64_t key, uint64_t size_bytes,
                            enum cmt_memory memory, enum cmt_block_kind kind);

/* Around a release. A `key` of 0 is no release at all. */
struct cmt_release cmt_call_begin_release(struct cmt_call *call, enum cmt_block_kind kind,
                                          uint64_t key);
CUresult cmt_call_end_release(struct cmt_call *call, struct cmt_release *release);

/* The current device; for a runtime that hides its driver from us, the one that it was told. */
uint32_t cmt_call_device(void);
void cmt_call_chose_device(uint32_t ordinal);

/* Saturates, since a request that overflows is one of the failures to explain. */
uint64_t cmt_call_product(uint64_t a, uint64_t b);

#endif
