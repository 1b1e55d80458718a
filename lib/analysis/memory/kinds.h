/*
 * What each block is for: a parameter, a gradient, an activation. The objects that a walk of the
 * heap met decide it. Where there was no walk, it is guessed from stacks and lifetimes.
 */
#ifndef CMT_ANALYSIS_MEMORY_KINDS_H
#define CMT_ANALYSIS_MEMORY_KINDS_H

#include "lib/analysis/sites/sites.h"

/* The device memory that is in use on one device. */
struct cmt_device_kinds {
    uint64_t bytes[CMT_KIND_COUNT];     /* they sum to what is in use */
    const char *dtypes[CMT_KIND_COUNT]; /* of over half of each kind's bytes; or NULL */

    /* All 0 without a walk. */
    uint64_t kept_bytes;      /* in blocks that have a keeper */
    uint64_t own_work_bytes;  /* with no keeper, and made by the call that failed */
    uint64_t exception_bytes; /* kept by exceptions alone */
    uint64_t saved_bytes;     /* activations that autograd has saved for a backward pass */
};

struct cmt_kinds {
    bool from_objects;                      /* else from stacks and lifetimes */
    const uint8_t *of_block;                /* enum cmt_kind, for each block */
    const uint8_t *of_account;              /* its heaviest; by its stack if it has no blocks */
    const struct cmt_device_kinds *devices; /* one for each device */
};

int cmt_kinds_find(const struct cmt_sites *sites, struct cmt_arena *arena, struct cmt_kinds *kinds);

/* As JSON has it: "parameters", "kv_cache". */
const char *cmt_kind_code(enum cmt_kind kind);

/* As a sentence has it: "optimizer state", "key-value cache". */
const char *cmt_kind_words(enum cmt_kind kind);

#endif
