/*
 * What the driver's kernel handles are. A launch takes a CUfunction or a CUkernel, and asking about
 * one as if it were the other is an error that the driver logs. So each is noted as it is given
 * out.
 */
#ifndef CMT_HOOKS_KERNELS_H
#define CMT_HOOKS_KERNELS_H

#include "lib/snapshot/snapshot.h"

enum cmt_handle_kind {
    CMT_HANDLE_FUNCTION,
    CMT_HANDLE_KERNEL,
    CMT_HANDLE_UNKNOWN,
};

/* The driver has given out this handle. `name` may be NULL. */
void cmt_kernels_add(const void *handle, enum cmt_handle_kind kind, const char *name);

/* The driver's own string; NULL if it has none, or if we never saw the handle given out. */
const char *cmt_kernels_name(const void *handle);

/* The calling thread's launch of this handle has been refused for lack of memory. */
void cmt_kernels_note_refusal(const void *handle);

/* Fills in `kernel` and `local_bytes`, if the failure is that launch. The name lasts for ever. */
void cmt_kernels_describe_refused(struct cmt_failure *failure);

#endif
