/*
 * The recorder: what this process holds, has held and has failed to get. It knows no CUDA function.
 *
 * Any thread may call any verb. Each may take the recorder's one lock, under which nothing is
 * called but malloc; the caller holds none of our locks, and saves errno. If malloc fails the
 * recorder says so once and stops, and every verb then does nothing.
 * An `ordinal` is CUDA's, or CMT_NONE; a `stack` comes from stack/stack.h.
 */
#ifndef CMT_RECORD_RECORD_H
#define CMT_RECORD_RECORD_H

#include "lib/snapshot/limits.h"
#include "lib/snapshot/snapshot.h"

/* Starts the clock. Once, before any other verb. */
void cmt_record_start(void);

/* When that was, on the monotonic clock: time 0 of every snapshot. */
uint64_t cmt_record_origin_ns(void);

/* Abandons the parent's tables, unread: another thread may have been changing them. */
void cmt_record_reset_in_child(void);

/* Regions: what the driver gave out. */

struct cmt_allocation {
    uint64_t key; /* its address or handle */
    uint64_t size_bytes;
    uint64_t holder;  /* the pool of a stream-ordered one; else the context that was current */
    uintptr_t caller; /* where the program called CUDA */
    uint32_t stack;
    uint32_t ordinal;
    enum cmt_memory memory;
    enum cmt_block_kind kind;
};

void cmt_record_allocation(const struct cmt_allocation *allocation);

/* A release in progress. CMT_BLOCK_PLAIN stands for every kind that is freed by its address. */
struct cmt_release {
    enum cmt_block_kind kind;
    uint64_t key;
    uintptr_t caller;

    /* The recorder's own. */
    bool is_in_journal; /* if so, the rest is filled in only if the release fails */
    bool known;
    bool divided;
    bool had_tensors;
    uint32_t account;
    uint64_t size_bytes;
    uint64_t born_ms;
    uint64_t holder;
    uint64_t mapped_at;
};

/* Before the real call: once the driver has it back, another thread may be given the same key. */
void cmt_record_release_begin(struct cmt_release *release);

/* After the real call. Undoes the release if that failed. */
void cmt_record_release_end(struct cmt_release *release, bool released);

/*
 * A release that the driver rejected, and that has been undone; or one that took a region from
 * under live tensors, with `code` 0. `api` is a static string.
 */
void cmt_record_invalid_free(const struct cmt_release *release, const char *api, uint32_t code,
                             uint32_t stack);

/* Memory of another process has been opened or imported. */
void cmt_record_borrowing(void);

/* Blocks: PyTorch's tensors. */

void cmt_record_tensor(uint64_t address, uint64_t size_bytes, uint32_t ordinal, uint32_t stack);
void cmt_record_tensor_free(uint64_t address);

/* The stack of the first gradient of the backward() under way; empty if none is, or several. */
uint32_t cmt_record_backward_seed(void);

/* Virtual memory. The physical memory itself is an allocation of CMT_BLOCK_PHYSICAL. */

void cmt_record_reserve(uint64_t address, uint64_t size_bytes);
void cmt_record_unreserve(uint64_t address, uint64_t size_bytes);
void cmt_record_map(uint64_t address, uint64_t size_bytes, uint64_t handle);
void cmt_record_unmap(uint64_t address, uint64_t size_bytes);

/* One more reference: to what is mapped at `address`, or if that is 0, to a handle of ours. */
void cmt_record_retain(uint64_t handle, uint64_t address);
void cmt_record_share(uint64_t handle);

/* Contexts. A `handle` of 0 means the device's primary context. */

/* Makes the device part of every later snapshot. */
void cmt_record_touch(uint32_t ordinal);
void cmt_record_context(uint64_t handle, uint32_t ordinal, uint32_t stack);

/* The device of a context that we saw created or retained, or CMT_NONE. */
uint32_t cmt_record_context_ordinal(uint64_t handle);

/* Notes a reference to the primary context. Returns whether that context is new. */
bool cmt_record_primary_retain(uint32_t ordinal, uint64_t handle);

/* Returns whether, by our count, that was the last reference. */
bool cmt_record_primary_release(uint32_t ordinal);

/* A number for the context that stays its own when the handle is reused; CMT_NONE if unknown. */
uint32_t cmt_record_context_id(uint64_t handle, uint32_t ordinal);

/* Drops what dies with a context: not stream-ordered, graph or physical memory. */
void cmt_record_context_end(uint32_t id);

/* Pools, and the driver's reserves. */

void cmt_record_pool(uint64_t handle, uint32_t ordinal, enum cmt_memory memory);

/* Before and after the real call that destroys a pool. The first gives the second its `id`. */
uint64_t cmt_record_pool_end_begin(uint64_t handle);
void cmt_record_pool_end(uint64_t id, uint64_t handle, bool destroyed);

/* If we know the allocation's pool, sets its `ordinal` and `memory` to that pool's. */
void cmt_record_pool_place(struct cmt_allocation *allocation);

struct cmt_reserve {
    uint64_t pool; /* 0 for a device's graph memory */
    uint32_t ordinal;
};

/* Lists those worth asking the driver about. Returns how many; the caller frees the array. */
size_t cmt_record_reserves(struct cmt_reserve **reserves);
void cmt_record_reserve_size(const struct cmt_reserve *reserve, uint64_t size_bytes);

/* Graphs. Their allocations are live from a launch until a free. */

/*
 * A node that allocates, or with a size of 0 frees. During a capture `graph` names that capture,
 * until cmt_record_graph_rename gives its nodes to the graph that it made, or with 0 drops them.
 */
void cmt_record_graph_node(uint64_t graph, const struct cmt_allocation *allocation);
void cmt_record_graph_rename(uint64_t capture, uint64_t graph);
void cmt_record_graph_instantiate(uint64_t executable, uint64_t graph);
void cmt_record_graph_run(uint64_t executable);
void cmt_record_graph_end(uint64_t graph_or_executable);

/* Launches, kept until a synchronisation shows them to be innocent. */

struct cmt_launch_event {
    uint64_t function; /* 0 for a graph */
    uint64_t stream;
    uint32_t ordinal;
    uint32_t stack;
};

/* Returns false, having done nothing, if the function has not been named yet. */
bool cmt_record_launch(const struct cmt_launch_event *launch);

/* Copies `name`, which may be NULL. */
void cmt_record_kernel(uint64_t function, const char *name);

/* Some code was unloaded, so a function's handle may now mean another. */
void cmt_record_forget_kernels(void);

#define CMT_ALL_STREAMS UINT64_MAX

/* The launches so far. Take it before a wait, and give it back after one that succeeded. */
uint64_t cmt_record_launch_mark(void);
void cmt_record_synchronised(uint32_t ordinal, uint64_t stream, uint64_t mark);
void cmt_record_event(uint64_t event, uint32_t ordinal, uint64_t stream);
void cmt_record_event_done(uint64_t event);

/* For the writer. */

/* A level that the probes read. `ordinal` is CMT_NONE for the host. */
void cmt_record_sample(enum cmt_gauge_kind kind, uint32_t ordinal, uint64_t bytes);

struct cmt_pulse {
    uint64_t change_count; /* rises whenever the tables change */
    uint64_t device_mask;  /* by ordinal */
    uint64_t in_use_bytes[CMT_MAX_DEVICES];
    uint64_t held_bytes[CMT_MAX_DEVICES];
    uint64_t
        reserve_bytes[CMT_MAX_DEVICES]; /* the part of that which is idle in pools and graphs */
    uint64_t pinned_bytes;
    bool faulted; /* a sticky error has been seen */
};

void cmt_record_pulse(struct cmt_pulse *pulse);

/*
 * A copy of the tables, with its stacks, process and probed figures left for others to fill, and
 * its blocks not yet in order. NULL if memory is short. `exit_status` is CMT_NONE but at exit.
 */
struct cmt_snapshot *cmt_record_snapshot(enum cmt_reason reason, uint32_t exit_status);

/* Puts the blocks in order. It takes no lock, and is slow enough to leave to the writer. */
void cmt_record_sort(struct cmt_snapshot *snapshot);

#endif
