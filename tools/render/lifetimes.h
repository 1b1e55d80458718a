/*
 * The log as lifetimes: from which entry to which each block was in use, and what it was for.
 * A moment is the index of an entry, and stands for the state just after it. The head of the log
 * and its tail each stand alone, so a block that spans the gap between them has two lifetimes.
 */
#ifndef CMT_RENDER_LIFETIMES_H
#define CMT_RENDER_LIFETIMES_H

#include "lib/analysis/memory/analysis.h"
#include "lib/snapshot/log.h"

struct cmt_lifetime {
    uint64_t size_bytes;
    uint32_t account;
    uint32_t block; /* the snapshot's, if it is alive still and listed; else CMT_NONE */
    uint32_t start; /* its first moment */
    uint32_t end;   /* the first at which it is gone; the log's count if it is alive still */
    enum cmt_kind kind;
};

struct cmt_lifetimes {
    const struct cmt_snapshot *snapshot;
    struct cmt_log log;
    struct cmt_lifetime *items; /* none without a log */
    size_t count;
    uint32_t *of_entry; /* for each take and give, the item that it begins or ends */
};

/* What is in use on one device, moment by moment. */
struct cmt_levels {
    const struct cmt_lifetimes *lifetimes;
    uint32_t device;
    uint32_t passed; /* how many moments; the figures are those of the last of them */
    uint64_t total_bytes;
    uint64_t bytes[CMT_KIND_COUNT];
};

/* Everything lives in the arena. A damaged log counts as none. */
struct cmt_lifetimes cmt_lifetimes_find(const struct cmt_analysis *analysis,
                                        struct cmt_arena *arena);

/* Passes one more moment, if there is one. Start with only `lifetimes` and `device` set. */
bool cmt_levels_advance(struct cmt_levels *levels);

/* Advances to the first moment of the run's peak. Returns it, or CMT_NONE if the log lacks it. */
uint32_t cmt_levels_find_peak(struct cmt_levels *levels);

/* The name of the phase that an entry begins, or NULL. Only steps that train have phases. */
const char *cmt_lifetimes_phase(const struct cmt_lifetimes *lifetimes,
                                const struct cmt_log_entry *entry);

/* "step 3, backward pass"; "" if the log does not show. */
const char *cmt_lifetimes_describe(const struct cmt_lifetimes *lifetimes, uint32_t moment,
                                   struct cmt_arena *arena);

#endif
