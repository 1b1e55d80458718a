#include "interpose/record/pools.h"

#include "interpose/base/thread.h"
#include "interpose/record/journal.h"
#include "lib/base/macros.h"

struct pool {
    struct cmt_hash_entry entry;
    uint64_t handle;
    uint64_t live_bytes;
    uint64_t reserved_bytes;  /* as last read; or CMT_UNKNOWN */
    uint64_t threshold_bytes; /* likewise: a synchronisation leaves it no more than this */
    uint32_t ordinal;
    enum cmt_memory memory;
    bool used;
};

static CMT_PROCESS_LOCAL struct {
    struct cmt_hash by_id;
    struct cmt_hash by_handle; /* those not destroyed */
    uint64_t last_id;
    struct pool graphs[CMT_NO_SLOT + 1];
} pools;

static struct pool *add_pool(uint64_t handle, uint32_t ordinal, enum cmt_memory memory)
{
    struct pool *pool = cmt_state_need(CMT_HASH_ADD(&pools.by_id, ++pools.last_id, struct pool));

    if (!pool)
        return NULL;
    pool->handle = handle;
    pool->ordinal = ordinal;
    pool->memory = memory;
    pool->reserved_bytes = CMT_UNKNOWN;
    cmt_state_need(cmt_alias_set(&pools.by_handle, handle, pool));
    return pool;
}

void cmt_record_pool(uint64_t handle, uint32_t ordinal, enum cmt_memory memory)
{
    if (!cmt_journal_enter())
        return;
    if (!cmt_alias_find(&pools.by_handle, handle))
        add_pool(handle, ordinal, memory);
    cmt_journal_leave();
}

void cmt_record_pool_place(struct cmt_allocation *allocation)
{
    if (!cmt_journal_enter())
        return;

    const struct pool *pool = cmt_alias_find(&pools.by_handle, allocation->holder);

    if (pool) {
        allocation->ordinal = pool->ordinal;
        allocation->memory = pool->memory;
    }
    cmt_journal_leave();
}

/* Allocations whose pool the driver would not name share a stand-in for each device. */
static uint64_t unnamed_pool(uint32_t ordinal)
{
    return UINT64_MAX - ordinal;
}

static bool can_be_asked(const struct pool *pool)
{
    return pool->handle && pool->handle != unnamed_pool(pool->ordinal);
}

uint64_t cmt_pools_id(const struct cmt_allocation *allocation)
{
    uint64_t handle = allocation->holder ? allocation->holder : unnamed_pool(allocation->ordinal);
    struct pool *pool = cmt_alias_find(&pools.by_handle, handle);

    if (!pool)
        pool = add_pool(handle, allocation->ordinal, allocation->memory);
    return pool ? pool->entry.key : 0;
}

void cmt_pools_add_graph(uint32_t slot)
{
    if (!pools.graphs[slot].used)
        pools.graphs[slot].reserved_bytes = CMT_UNKNOWN;
    pools.graphs[slot].used = true;
}

/* A destroyed pool lasts until its last allocation is freed. */
static void drop_if_finished(struct pool *pool)
{
    if (!pool->handle && !pool->live_bytes)
        cmt_hash_remove(&pools.by_id, pool);
}

uint64_t cmt_record_pool_end_begin(uint64_t handle)
{
    if (!cmt_journal_enter())
        return 0;

    struct pool *pool = cmt_alias_find(&pools.by_handle, handle);
    uint64_t id = pool ? pool->entry.key : 0;

    if (pool) {
        cmt_alias_remove(&pools.by_handle, handle);
        pool->handle = 0;
    }
    cmt_journal_leave();
    return id;
}

void cmt_record_pool_end(uint64_t id, uint64_t handle, bool destroyed)
{
    if (!id || !cmt_journal_enter())
        return;

    struct pool *pool = cmt_hash_find(&pools.by_id, id);

    if (pool && destroyed) {
        drop_if_finished(pool);
    } else if (pool) {
        pool->handle = handle;
        cmt_state_need(cmt_alias_set(&pools.by_handle, handle, pool));
    }
    cmt_journal_leave();
}

void cmt_pools_count(const struct cmt_live_block *block, bool live)
{
    const struct cmt_live_account *account = cmt_account_of(block);
    uint64_t bytes = live ? block->size_bytes : -block->size_bytes;
    struct pool *pool;

    if (account->kind == CMT_BLOCK_GRAPH) {
        pools.graphs[account->slot].live_bytes += bytes;
    } else if (account->kind == CMT_BLOCK_STREAM &&
               (pool = cmt_hash_find(&pools.by_id, block->holder))) {
        pool->used = true;
        pool->live_bytes += bytes;
        drop_if_finished(pool);
    }
}

static uint64_t idle_part(const struct pool *pool)
{
    if (pool->reserved_bytes == CMT_UNKNOWN)
        return CMT_UNKNOWN;
    return pool->reserved_bytes > pool->live_bytes ? pool->reserved_bytes - pool->live_bytes : 0;
}

uint64_t cmt_pools_measure(struct cmt_device *device)
{
    uint64_t idle_bytes = 0;
    bool is_known = true;

    device->pool_pending_bytes = 0;
    CMT_HASH_EACH (&pools.by_id, struct pool, pool) {
        /* What a destroyed pool still keeps cannot be asked, and shows as overhead. */
        if (pool->ordinal != device->ordinal || pool->memory != CMT_MEMORY_DEVICE || !pool->handle)
            continue;
        if (pool->reserved_bytes == CMT_UNKNOWN) {
            is_known &= !pool->used;
            continue;
        }
        idle_bytes += idle_part(pool);
        if (pool->reserved_bytes > pool->threshold_bytes)
            device->pool_pending_bytes +=
                CMT_MIN(idle_part(pool), pool->reserved_bytes - pool->threshold_bytes);
    }
    device->pool_idle_bytes = is_known ? idle_bytes : CMT_UNKNOWN;
    device->graph_idle_bytes = idle_part(&pools.graphs[device->ordinal]);
    return (is_known ? idle_bytes : 0) +
           (device->graph_idle_bytes == CMT_UNKNOWN ? 0 : device->graph_idle_bytes);
}

size_t cmt_record_reserves(struct cmt_reserve **reserves)
{
    struct cmt_buffer list = {0};

    *reserves = NULL;
    if (!cmt_journal_enter_to_read())
        return 0;
    CMT_HASH_EACH (&pools.by_id, struct pool, pool)
        if (can_be_asked(pool) && pool->used && pool->memory == CMT_MEMORY_DEVICE)
            cmt_buffer_put(&list, &(struct cmt_reserve){pool->handle, pool->ordinal},
                           sizeof(**reserves));
    for (uint32_t slot = 0; slot < CMT_MAX_DEVICES; slot++)
        if (cmt_state_is_touched(slot) && pools.graphs[slot].used)
            cmt_buffer_put(&list, &(struct cmt_reserve){0, slot}, sizeof(**reserves));
    cmt_journal_leave();
    *reserves = (struct cmt_reserve *)list.bytes;
    return list.size / sizeof(**reserves);
}

void cmt_record_reserve_size(const struct cmt_reserve *reserve, uint64_t size_bytes,
                             uint64_t threshold_bytes)
{
    if (!cmt_journal_enter())
        return;

    struct pool *pool = reserve->pool ? cmt_alias_find(&pools.by_handle, reserve->pool)
                                      : &pools.graphs[reserve->ordinal];

    if (pool) {
        pool->reserved_bytes = size_bytes > CMT_MAX_SIZE_BYTES ? CMT_UNKNOWN : size_bytes;
        pool->threshold_bytes = threshold_bytes;
    }
    cmt_journal_leave();
}
