/*
 * Who holds what: live blocks are charged to accounts, and accounts add up to each device's levels
 * and peak. Every change is logged. The caller holds the recorder's lock.
 *
 * A new block from the driver is *pending*: we cannot yet tell whether it is in use, or is a region
 * in which an allocator will report a block next. Charging it at once would put a region's idle
 * part into the peak and the history. So it is charged when something on its device is next given
 * back, or a block arrives that is not in it, or many more follow, or time moves on. The order of
 * additions cannot change a peak.
 */
#ifndef CMT_RECORD_ACCOUNTS_H
#define CMT_RECORD_ACCOUNTS_H

#include <pthread.h>

#include "interpose/record/event.h"
#include "interpose/record/hash.h"
#include "interpose/record/state.h"

struct cmt_live_account {
    struct cmt_hash_entry entry;
    uint32_t index;
    uint32_t stack;
    uint8_t slot;
    uint8_t memory;
    uint8_t kind;
    uint8_t allocator;
    uint32_t first_shape;
    uint64_t count;
    uint64_t allocation_count;
    uint64_t peak_epoch; /* its device's when it last changed; if still so, `at_peak` is right */
    struct cmt_amount at_peak;
    struct cmt_level bytes;
    struct cmt_step_account steps;
};

enum cmt_block_state {
    CMT_STATE_UNBACKED, /* a new block, or an allocator's block whose memory has gone */
    CMT_STATE_PENDING,
    CMT_STATE_CHARGED,
    CMT_STATE_DIVIDED, /* it is a region, and the blocks in it are charged instead */
};

/* Small, since there may be millions. */
struct cmt_live_block {
    struct cmt_hash_entry entry;
    uint64_t size_bytes;
    uint64_t born_ms : 44;
    uint64_t account : 20;
    union {
        struct cmt_live_region *region; /* from an allocator: NULL if we never saw its region */
        uint64_t holder;                /* from the driver: its context or pool, by id */
    };
    uint32_t step_mark;
    uint32_t log_number;
    struct cmt_description description;
    uint8_t state;   /* enum cmt_block_state */
    uint8_t divider; /* the allocator whose region it is, once it is divided */
    bool in_steps;   /* counted there; sooner than it is charged, unless it is likely a region */
};

struct cmt_live_device {
    struct cmt_level levels[CMT_GAUGE_KIND_COUNT];
    uint64_t peak_bytes;
    uint64_t peak_time_ns;
    uint64_t peak_epoch;
    uint64_t allocation_count;
    uint64_t suballocation_count;
    struct cmt_buffer pending; /* of struct cmt_live_block * */

    /* Of the latest block from the driver. */
    uintptr_t last_caller;
    pthread_t last_thread;
    bool last_may_be_region;
};

/* Only accounts.c changes these. */
extern struct cmt_accounts {
    struct cmt_live_account **by_index;
    size_t count;
    uint64_t allocation_count;
    uint64_t last_allocation_ns;
    uint64_t pinned_bytes;
    bool capped;
    struct cmt_live_device devices[CMT_NO_SLOT + 1];
} cmt_accounts;

/* Finds or adds the allocation's account. NULL if memory is short. */
struct cmt_live_account *cmt_account_for(const struct cmt_allocation *allocation);

/* As cmt_hash_prefetch, for the account that the allocation is likely to have. */
void cmt_account_prefetch(const struct cmt_allocation *allocation, size_t size);

static inline struct cmt_live_account *cmt_account_of(const struct cmt_live_block *block)
{
    return cmt_accounts.by_index[block->account];
}

/* Fills in a new block, and counts the allocation. It is neither charged nor held yet. */
void cmt_block_begin(struct cmt_live_block *block, struct cmt_live_account *account,
                     const struct cmt_allocation *allocation);

/* Makes a new block what `was` had been until it was released. It is held again. */
void cmt_block_restore(struct cmt_live_block *block, const struct cmt_live_block *was);

/* Charges it to its account, or takes it from there, if the change of state calls for that. */
void cmt_block_set_state(struct cmt_live_block *block, enum cmt_block_state state);
void cmt_block_divide(struct cmt_live_block *block, uint32_t allocator);

/* The steps and the log need events in order, so they may be told of a block that is pending. */
void cmt_block_count_in_steps(struct cmt_live_block *block, bool in_use);

/* Adds it to what its device holds, or takes it away. */
void cmt_block_hold(const struct cmt_live_block *block, bool held);

/* Holds a new block from the driver, and makes it pending. */
void cmt_pending_add(struct cmt_live_block *block, uintptr_t caller, pthread_t thread,
                     bool may_be_region);

/* Charges what is pending on a device. Do so before removing any block of that device. */
void cmt_pending_settle(uint32_t slot);
struct cmt_live_block **cmt_pending_list(uint32_t slot, size_t *count);

/*
 * Counts in the steps and the log what the thread has just left pending, so that its next block
 * does not overtake that. What another thread has left may be a region that it is about to divide.
 */
void cmt_pending_count_latest(uint32_t slot, pthread_t thread);

/*
 * Gives every pending block its take in the steps and the log, since a snapshot shows it as in use.
 * Do so before a refusal, and before copying the log. One that proves to be a region gets a give.
 */
void cmt_pending_log(void);

/* Moves time on, never back, and closes the history's intervals that have ended. */
void cmt_accounts_move_to(uint64_t clock_ns);

#endif
