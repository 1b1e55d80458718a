/*
 * The recorder's tables, and what its files share. Private to record/.
 * Everything here is used under the recorder's lock, unless it says otherwise.
 *
 *   tally      what one stack holds: a snapshot's account
 *   node       a live region or tensor, charged to a tally
 *   span       addresses that tensors can lie in: a mapping, or a region that PyTorch divides
 *
 * A new region is *pending*: we cannot yet tell whether it is in use, or is a segment for which
 * PyTorch will report a tensor next. Charging it at once would put a segment's idle part into the
 * peak and the history. So it is charged when something on its device is next released, or a tensor
 * arrives that is not in it, or time moves on. The order of additions cannot change a peak.
 */
#ifndef CMT_RECORD_STATE_H
#define CMT_RECORD_STATE_H

#include <pthread.h>
#include <stdatomic.h>

#include "interpose/record/history.h"
#include "interpose/record/record.h"
#include "interpose/record/table.h"

/* Devices by ordinal, then one slot for memory that is on none. */
#define CMT_NO_SLOT CMT_MAX_DEVICES

struct cmt_tally {
    struct cmt_entry entry;
    uint32_t index;
    uint32_t stack;
    uint8_t slot;
    uint8_t memory;
    uint8_t kind;
    bool seeds_backward;
    uint64_t count;
    uint64_t allocation_count;
    uint64_t peak_epoch; /* its device's when it last changed; if still so, `at_peak` is right */
    struct cmt_amount at_peak;
    struct cmt_level bytes;
};

enum cmt_node_state {
    CMT_NODE_UNBACKED, /* a new node, or a tensor whose memory has gone */
    CMT_NODE_PENDING,
    CMT_NODE_CHARGED,
    CMT_NODE_DIVIDED, /* a region of PyTorch's: its tensors are charged instead */
};

/* Small, since there is one for each live block. */
struct cmt_node {
    struct cmt_entry entry;
    uint64_t size_bytes;
    uint64_t born_ms : 42;
    uint64_t account : 20;
    uint64_t state : 2;
    union {
        struct cmt_span *span; /* a tensor's; NULL if we never saw its region */
        uint64_t holder;       /* a region's context or pool, by id */
    };
};

/* Memory from cuMemCreate. It outlives its handle for as long as it is mapped. */
struct cmt_physical {
    struct cmt_node node;
    uint64_t reference_count;
    uint64_t mapping_count;
    uint64_t mapped_at; /* one of its mappings, or 0 */
    bool shared;        /* it was exported */
};

struct cmt_reservation {
    uint64_t address;
    uint64_t size_bytes;
    struct cmt_span *mappings;
    bool divided;
};

struct cmt_span {
    uint64_t address;
    uint64_t size_bytes;
    struct cmt_node *node;               /* NULL for a mapping of borrowed memory */
    struct cmt_reservation *reservation; /* set for every mapping, and only for those */
    uint64_t tensor_count;               /* that start in it */
    struct cmt_span *prev, *next;
};

struct cmt_pool {
    struct cmt_entry entry;
    uint64_t handle;
    uint64_t live_bytes;
    uint64_t reserved_bytes; /* as last read; or CMT_UNKNOWN */
    uint32_t ordinal;
    enum cmt_memory memory;
    bool used;
};

struct cmt_device_state {
    struct cmt_level levels[CMT_GAUGE_KIND_COUNT];
    uint64_t peak_bytes;
    uint64_t peak_time_ns;
    uint64_t peak_epoch;
    uint64_t allocation_count;
    uint64_t tensor_count;
    uint64_t launch_count;
    uint64_t last_use_ns;
    struct cmt_buffer pending; /* of struct cmt_node * */
    uintptr_t last_caller;     /* of the latest region */
    pthread_t last_thread;

    uint64_t primary_handle;
    uint32_t primary_reference_count;
    bool primary_live;

    bool has_graphs;
    uint64_t graph_live_bytes;
    uint64_t graph_reserved_bytes;

    /* PyTorch's allocator holds this device's mutex from a request's first try to its last. */
    bool is_retrying;
    struct cmt_failure first_try;
    uint64_t unreported_number; /* a failure here that PyTorch may be about to report */
};

struct cmt_recent_free {
    uint64_t key;
    uintptr_t caller;
    uint32_t account;
};

struct cmt_recorder {
    uint64_t origin_ns;
    uint64_t origin_unix_ns;
    uint64_t now_ns;
    uint64_t change_count;
    uint64_t allocation_count;
    uint64_t last_allocation_ns;
    uint64_t snapshot_count;
    bool stopped;
    bool torn; /* stopped in the middle of a change, so no snapshot can be made */

    struct cmt_history history;
    struct cmt_table tallies;
    struct cmt_tally **accounts; /* the same, by index */
    bool accounts_capped;
    uint64_t pinned_bytes;

    struct cmt_table pointers; /* regions that are freed by address */
    struct cmt_table registered;
    struct cmt_table arrays;
    struct cmt_table physicals; /* by a serial number */
    struct cmt_table handles;   /* those that still have one, by handle */
    struct cmt_table tensors;
    uint64_t serial;

    void *spans; /* tsearch trees, by address */
    void *reservations;
    struct cmt_span *last_span;
    uint64_t unbacked_count;
    uint64_t seed_count;
    uintptr_t allocator_callers[8];

    struct cmt_table pools;        /* by id */
    struct cmt_table pool_handles; /* those not destroyed */
    uint64_t borrowing_count;
    uint64_t shared_released_bytes;

    struct cmt_recent_free recent_frees[1024];
    uint64_t free_count;

    uint64_t device_mask;
    struct cmt_device_state devices[CMT_MAX_DEVICES + 1];
};

extern struct cmt_recorder cmt_recorder;

#define CMT_SEVERAL_KEYS UINT64_MAX

/* What threads read without the lock. An event that changes it does not wait in a journal. */
extern struct cmt_notices {
    _Alignas(64) atomic_bool has_tensors;
    _Atomic uint32_t seed_stack;
    _Atomic uint64_t seed_key; /* of the live first gradient; 0 or CMT_SEVERAL_KEYS */
} cmt_notices;

/* recorder.c */

/* Taking the lock brings the tables up to date with every thread's journal. */
void cmt_recorder_lock(void);
bool cmt_recorder_try_lock(void);
void cmt_recorder_unlock(void);

/* Takes the lock. Returns false, without it, if recording has stopped. */
bool cmt_recorder_enter(void);

/* Stops the recorder if `pointer`, the result of an allocation, is NULL. Returns it. */
void *cmt_recorder_need(void *pointer);

/* Moves time on, never back, and closes intervals that have ended. A tick reads the clock for it.
 */
void cmt_recorder_move_to(uint64_t clock_ns);
void cmt_recorder_tick(void);
void cmt_recorder_tick_exactly(void);

/* Marks the device as touched, and returns its slot. */
uint32_t cmt_recorder_slot(uint32_t ordinal);

/* A table from a handle to a record that can outlive it. */
void *cmt_alias_find(const struct cmt_table *aliases, uint64_t handle);
void cmt_alias_set(struct cmt_table *aliases, uint64_t handle, void *record);
void cmt_alias_remove(struct cmt_table *aliases, uint64_t handle);

/* accounts.c */

/* Finds or adds it. NULL if memory is short. */
struct cmt_tally *cmt_tally_for(uint32_t stack, uint32_t slot, enum cmt_memory memory,
                                enum cmt_block_kind kind);

static inline struct cmt_tally *cmt_tally_of(const struct cmt_node *node)
{
    return cmt_recorder.accounts[node->account];
}

/* Without the lock: whether a block from this stack, or with this key, is a first gradient. */
bool cmt_seed_comes_from(uint32_t stack);
bool cmt_seed_may_be(uint64_t key);

/* Fills in a new node, and counts the allocation. It is neither charged nor held yet. */
void cmt_node_begin(struct cmt_node *node, struct cmt_tally *tally, uint64_t size_bytes);
void cmt_node_charge(struct cmt_node *node);

/* Takes it from its tally if it was charged, and leaves it in `state`. */
void cmt_node_discharge(struct cmt_node *node, enum cmt_node_state state);

/* Adds it to what its device holds, or takes it away. */
void cmt_node_hold(const struct cmt_node *node, bool held);

/* Holds a region, and makes it pending. */
void cmt_pending_add(struct cmt_node *node);

/* Charges what is pending on a device. Do so before removing any node of that device. */
void cmt_pending_settle(uint32_t slot);

/* The same on every device, but for what PyTorch could still be about to claim. */
void cmt_pending_settle_old(void);
struct cmt_node **cmt_pending_list(uint32_t slot, size_t *count);

/* regions.c */

struct cmt_table *cmt_regions_table(enum cmt_block_kind kind);
void cmt_regions_add(const struct cmt_allocation *allocation, pthread_t thread);

/* Returns whether it had live tensors. */
bool cmt_regions_remove(struct cmt_node *node);

/* The region, freed by address, that has `address` in it; or NULL. May walk the whole table. */
struct cmt_node *cmt_regions_around(uint64_t address, uint32_t slot);

/* tensors.c */

/* For tsearch trees of structs that start with an address and a size: equal if they overlap. */
int cmt_ranges_compare(const void *left, const void *right);
void *cmt_ranges_find(void *const *tree, uint64_t address, uint64_t size_bytes);

struct cmt_span *cmt_span_add(uint64_t address, uint64_t size_bytes, struct cmt_node *node);

/* Its tensors become unbacked. Returns whether there were any. */
bool cmt_span_remove(struct cmt_span *span);

/* Unbacked tensors that start in it are in use again. */
void cmt_span_adopt(struct cmt_span *span);

/* Whether a region that was asked for at this address has had a tensor put in it. */
bool cmt_allocator_calls_from(uintptr_t caller);

/* virtual.c */

void cmt_physical_add(const struct cmt_allocation *allocation, struct cmt_tally *tally);
void cmt_physical_release(struct cmt_release *release);
void cmt_physical_undo(const struct cmt_release *release);
void cmt_reservation_divide(struct cmt_reservation *reservation);

/* pools.c */

struct cmt_pool *cmt_pool_of(const struct cmt_allocation *allocation);

/* Adds a stream-ordered or graph region to what is live in its reserve, or takes it away. */
void cmt_reserve_count(const struct cmt_node *node, bool live);

/* What is idle in a device's pools and in its graph memory; either may be CMT_UNKNOWN. */
void cmt_reserve_idle(uint32_t slot, uint64_t *pool_bytes, uint64_t *graph_bytes);

static inline uint64_t cmt_known(uint64_t bytes)
{
    return bytes == CMT_UNKNOWN ? 0 : bytes;
}

/* contexts.c */

/* A context that we did not see created is taken to be the device's primary one. */
uint32_t cmt_context_id(uint64_t handle, uint32_t slot);

/*
 * Parts with tables of their own. Each is reset in a forked child, and most add to a snapshot,
 * where `devices` gives the index for each slot.
 */

void cmt_contexts_reset(void);
void cmt_contexts_export(struct cmt_snapshot *snapshot, const uint32_t *devices);
void cmt_failures_reset(void);
void cmt_failures_export(struct cmt_snapshot *snapshot, const uint32_t *devices);
void cmt_graphs_reset(void);
void cmt_invalid_frees_reset(void);
void cmt_invalid_frees_export(struct cmt_snapshot *snapshot);
void cmt_launches_reset(void);
void cmt_launches_export(struct cmt_snapshot *snapshot, const uint32_t *devices);

/* failures.c */

/* A tensor has come or gone on the device, so its allocator is done with any earlier request. */
void cmt_failures_end_request(struct cmt_device_state *device, bool allocated);
bool cmt_failures_faulted(void);

/* A device that gives a new context has got over its fault, so later errors are no echo of it. */
void cmt_failures_new_context(uint32_t slot);

/* export_regions.c */

/*
 * Without the lock: gives the snapshot its array of blocks, and returns how many fit. The page
 * faults would otherwise be most of the pause that a checkpoint gives the program.
 */
size_t cmt_regions_make_room(struct cmt_snapshot *snapshot);
void cmt_regions_export(struct cmt_snapshot *snapshot, const uint32_t *devices, size_t room);

#endif
