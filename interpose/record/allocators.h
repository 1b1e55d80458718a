/* The allocators that report to us, and the live blocks of each. Number 0 is the driver. */
#ifndef CMT_RECORD_ALLOCATORS_H
#define CMT_RECORD_ALLOCATORS_H

#include "interpose/record/accounts.h"

/* Longer names are cut to this. */
#define CMT_ALLOCATOR_NAME_BYTES 127

/*
 * The number of the allocator with this name, which is added if it is new; 0 if there are too many.
 * It stays good in a forked child. Takes no lock once the name is known.
 */
uint32_t cmt_record_allocator(const char *name);

/* The name as it was kept, which lasts for ever. */
const char *cmt_record_allocator_name(uint32_t allocator);

/* Counts a report that made no sense, and was ignored. Takes no lock. */
void cmt_record_bad_call(void);

/*
 * Something that an adapter cannot see, for every later snapshot to note once. `text` lasts for
 * ever. Takes no lock, and may come before the recorder starts.
 */
void cmt_record_note(const char *text);

/* For the recorder, under its lock. */

struct cmt_live_allocator {
    struct cmt_hash blocks; /* by address */
    void *divided;          /* a tree of its blocks that are other allocators' regions */
    struct cmt_live_region *last_region;
    uint64_t unbacked_count;
    uint32_t parent;
};

extern struct cmt_live_allocator cmt_allocators[CMT_MAX_ALLOCATORS];

/* How many there are, with the driver. */
uint32_t cmt_allocators_count(void);

/* Remembers where an allocator calls the driver, to know its requests from other code's. */
void cmt_allocators_learn(uint32_t allocator, uintptr_t caller);

/* The allocator that has divided memory which was asked for at this address; or 0. */
uint32_t cmt_allocators_at(uintptr_t caller);

void cmt_allocators_copy(struct cmt_snapshot *snapshot);

/* A block that an allocator reports, and the region that it turns out to lie in. */
void cmt_suballocations_add(const struct cmt_allocation *allocation, pthread_t thread);
void cmt_suballocations_remove(const struct cmt_allocation *allocation);

#endif
