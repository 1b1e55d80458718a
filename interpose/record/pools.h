/* What the driver keeps in reserve: stream-ordered pools, and each device's graph memory. */
#ifndef CMT_RECORD_POOLS_H
#define CMT_RECORD_POOLS_H

#include "interpose/record/accounts.h"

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
void cmt_record_reserve_size(const struct cmt_reserve *reserve, uint64_t size_bytes,
                             uint64_t threshold_bytes);

/* For the recorder, under its lock. */

/* The id of a stream-ordered allocation's pool; 0 if memory is short. */
uint64_t cmt_pools_id(const struct cmt_allocation *allocation);

/* A graph that allocates on the device has been made. */
void cmt_pools_add_graph(uint32_t slot);

/* Adds a stream-ordered or graph block to what is live in its reserve, or takes it away. */
void cmt_pools_count(const struct cmt_live_block *block, bool live);

/* Fills in the device's idle and pending bytes. Returns the sum of the idle ones that are known. */
uint64_t cmt_pools_measure(struct cmt_device *device);

#endif
