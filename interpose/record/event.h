/*
 * What the hooks and the frameworks' adapters tell the recorder. An `ordinal` is CUDA's, or
 * CMT_NONE. A `stack` comes from stack/stack.h, and an `allocator` from cmt_record_allocator.
 */
#ifndef CMT_RECORD_EVENT_H
#define CMT_RECORD_EVENT_H

#include "lib/snapshot/limits.h"
#include "lib/snapshot/snapshot.h"

/* To give a block back, only `allocator` and `key` are needed; for the driver, also `kind`. */
struct cmt_allocation {
    uint64_t key; /* its address or handle */
    uint64_t size_bytes;
    /*
     * From the driver: the pool of a stream-ordered one, or else the context that was current.
     * From an allocator: the stream that its region is kept for, plus one; or 0.
     */
    uint64_t holder;
    uintptr_t caller; /* where the program called CUDA */
    uint32_t stack;
    uint32_t ordinal; /* an allocator may leave it to be learnt from the block's region */
    struct cmt_description description;
    uint8_t allocator;
    uint8_t divider; /* from the driver: the allocator that has asked for it, if that is known */
    enum cmt_memory memory : 8;
    enum cmt_block_kind kind : 8;
};

struct cmt_launch_event {
    uint64_t function; /* 0 for a graph */
    uint64_t stream;
    uint32_t ordinal;
    uint32_t stack;
};

#define CMT_ALL_STREAMS UINT64_MAX

/* Every event so far has a lower number than this. Take it before a wait. It needs no lock. */
uint64_t cmt_record_mark(void);

/* The launches on one stream, or on all of a device's, that were numbered before `mark`. */
struct cmt_launch_span {
    uint64_t handle; /* of the CUDA event that stands for them, if one does */
    uint64_t stream;
    uint64_t mark;
    uint32_t ordinal;
};

/* What is known of the code that was refused. */
enum cmt_asker {
    CMT_ASKER_PROGRAM,      /* nothing */
    CMT_ASKER_PROBES,       /* it asks in order to find a limit, and expects to be refused */
    CMT_ASKER_MAY_RETRY,    /* it may make room, or ask for less, and try again */
    CMT_ASKER_RETRIES_ONCE, /* an allocator that frees its cache and tries again */
    CMT_ASKER_REPORTS,      /* an allocator that will tell us how the whole request ended */
};

/*
 * An error from the driver, or with `reported_by_allocator` an allocator's own refusal. In
 * `failure`, give `ordinal` and not `device`; its strings must last for ever. Its `allocator` is
 * the one that called the driver, if that is known.
 */
struct cmt_refusal {
    struct cmt_failure failure;
    enum cmt_asker asker;
    uintptr_t caller;
};

enum cmt_event_kind {
    CMT_EVENT_TAKE,
    CMT_EVENT_GIVE,
    CMT_EVENT_REFUSE,
    CMT_EVENT_LAUNCH,
    CMT_EVENT_SPAN,   /* the program has recorded a CUDA event */
    CMT_EVENT_FINISH, /* a wait has shown that a span's work is done; its handle alone will do */
};

struct cmt_event {
    uint64_t kind : 8;
    uint64_t number : 56; /* this and the clock are the recorder's to fill in */
    uint64_t clock_ns;
    union {
        struct cmt_allocation allocation;
        const struct cmt_refusal *refusal;
        struct cmt_launch_event launch;
        struct cmt_launch_span span;
    };
};

enum cmt_outcome {
    CMT_OUTCOME_QUIET,
    CMT_OUTCOME_DUMP,       /* a refusal that counts: it must be on disk before the call returns */
    CMT_OUTCOME_LOST,       /* recording has stopped */
    CMT_OUTCOME_HAD_BLOCKS, /* what was given back to the driver still held an allocator's blocks */
};

#endif
