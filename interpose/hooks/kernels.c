#include "interpose/hooks/kernels.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "interpose/base/thread.h"
#include "interpose/loader/functions.h"
#include "interpose/record/launches.h"
#include "lib/base/macros.h"

enum {
    SLOT_BITS = 17,   /* twice as many slots as the recorder names kernels */
    MOST_PROBES = 32, /* after so many, a handle displaces an older one, which loses its name */
    MOST_REFUSED_NAMES = 64,
    LOCAL_SIZE_BYTES = 3, /* CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES */
};

/* A slot holds a handle shifted left, with its kind in the lowest bit; or 0. */
static _Atomic uint64_t slots[1 << SLOT_BITS];
static CMT_THREAD_LOCAL const void *refused;

/* The slot that has the handle, or else the one that it should take. */
static _Atomic uint64_t *find_slot(const void *handle)
{
    size_t first = (uintptr_t)handle * UINT64_C(0x9e3779b97f4a7c15) >> (64 - SLOT_BITS);

    for (size_t i = 0; i < MOST_PROBES; i++) {
        _Atomic uint64_t *slot = &slots[(first + i) % CMT_COUNT(slots)];
        uint64_t held = *slot;

        if (!held || held >> 1 == (uintptr_t)handle)
            return slot;
    }
    return &slots[first];
}

static enum cmt_handle_kind kind_of(const void *handle)
{
    uint64_t held = *find_slot(handle);

    return held && held >> 1 == (uintptr_t)handle ? held & 1 : CMT_HANDLE_UNKNOWN;
}

const char *cmt_kernels_name(const void *handle)
{
    enum cmt_handle_kind kind = kind_of(handle);
    const char *name = NULL;

    if (kind == CMT_HANDLE_UNKNOWN)
        return NULL;

    CUresult result = kind == CMT_HANDLE_KERNEL ? CMT_ASK(cuKernelGetName, &name, (void *)handle)
                                                : CMT_ASK(cuFuncGetName, &name, (void *)handle);

    return result == CUDA_SUCCESS ? name : NULL;
}

/* Before CUDA 12.3 the driver cannot be asked for a name later, so `name` is kept now. */
void cmt_kernels_add(const void *handle, enum cmt_handle_kind kind, const char *name)
{
    while (handle && kind_of(handle) != kind) {
        _Atomic uint64_t *slot = find_slot(handle);
        uint64_t held = *slot;

        /* Another thread may have taken the slot since it was found. */
        if (slot == find_slot(handle) &&
            atomic_compare_exchange_strong(slot, &held, (uintptr_t)handle << 1 | kind))
            break;
    }
    if (name && !cmt_kernels_name(handle))
        cmt_record_kernel((uintptr_t)handle, name);
}

void cmt_kernels_note_refusal(const void *handle)
{
    refused = handle;
}

/* The module may be unloaded before the last dump, so the name is copied, once. */
static const char *keep_name(const char *name)
{
    static char *_Atomic names[MOST_REFUSED_NAMES];

    for (size_t i = 0; name && i < CMT_COUNT(names); i++) {
        char *kept = names[i], *copy = kept ? NULL : strdup(name);

        if (copy && atomic_compare_exchange_strong(&names[i], &kept, copy))
            return copy;
        free(copy);
        if (kept && strcmp(kept, name) == 0)
            return kept;
    }
    return NULL;
}

void cmt_kernels_describe_refused(struct cmt_failure *failure)
{
    void *handle = (void *)refused;
    enum cmt_handle_kind kind = kind_of(handle);
    int bytes = 0;

    refused = NULL;
    if (failure->operation != CMT_OPERATION_LAUNCH || failure->code != CUDA_ERROR_OUT_OF_MEMORY ||
        kind == CMT_HANDLE_UNKNOWN)
        return;

    CUresult result = kind == CMT_HANDLE_KERNEL
                          ? CMT_ASK(cuKernelGetAttribute, &bytes, LOCAL_SIZE_BYTES, handle,
                                    (CUdevice)failure->ordinal)
                          : CMT_ASK(cuFuncGetAttribute, &bytes, LOCAL_SIZE_BYTES, handle);

    failure->kernel = keep_name(cmt_kernels_name(handle));
    failure->local_bytes = result == CUDA_SUCCESS && bytes > 0 ? (uint64_t)bytes : 0;
}
