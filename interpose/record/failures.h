/*
 * Which failures count, which deserve a dump, and which the job has recovered from.
 * Threading is as in record.h.
 */
#ifndef CMT_RECORD_FAILURES_H
#define CMT_RECORD_FAILURES_H

#include "lib/snapshot/snapshot.h"

enum cmt_outcome {
    CMT_OUTCOME_QUIET, /* only noted or counted: a first try, an echo, one of a storm */
    CMT_OUTCOME_DUMP,
};

/*
 * A call has failed. Give `ordinal`, not `device`; `api` is a static string. The `kind` is
 * CMT_BLOCK_TENSOR if PyTorch's caching allocator made the call, and will therefore try again.
 */
enum cmt_outcome cmt_record_failure(const struct cmt_failure *failure);

/* PyTorch is about to raise its out-of-memory error. */
enum cmt_outcome cmt_record_tensor_failure(uint32_t ordinal, uint64_t size_bytes, uint32_t stack);

/* Whether a region that was asked for at this return address has since been given tensors. */
bool cmt_record_is_allocator(uintptr_t caller);

/* Whether the allocator has had its memory since failure `number`, and so raised no error. */
bool cmt_record_was_retried(uint64_t number);

#endif
