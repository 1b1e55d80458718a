/* What the driver keeps in reserve: stream-ordered pools, and each device's graph memory. */
#include "interpose/record/state.h"

static struct cmt_pool *add_pool(uint64_t handle, uint32_t ordinal, enum cmt_memory memory)
{
    struct cmt_pool *pool = cmt_recorder_need(
        CMT_TABLE_ADD(&cmt_recorder.pools, ++cmt_recorder.serial, struct cmt_pool));

    if (!pool)
        return NULL;
    pool->handle = handle;
    pool->ordinal = ordinal;
    pool->memory = memory;
    pool->reserved_bytes = CMT_UNKNOWN;
    cmt_alias_set(&cmt_recorder.pool_handles, handle, pool);
    return pool;
}

void cmt_record_pool(uint64_t handle, uint32_t ordinal, enum cmt_memory memory)
{
    if (!cmt_recorder_enter())
        return;
    if (!cmt_alias_find(&cmt_recorder.pool_handles, handle))
        add_pool(handle, ordinal, memory);
    cmt_recorder_unlock();
}

void cmt_record_pool_place(struct cmt_allocation *allocation)
{
    cmt_recorder_lock();

    const struct cmt_pool *pool = cmt_alias_find(&cmt_recorder.pool_handles, allocation->holder);

    if (pool) {
        allocation->ordinal = pool->ordinal;
        allocation->memory = pool->memory;
    }
    cmt_recorder_unlock();
}

/* Allocations whose pool the driver would not name share a stand-in for each device. */
static uint64_t unnamed_pool(uint32_t ordinal)
{
    return UINT64_MAX - ordinal;
}

static bool can_be_asked(const struct cmt_pool *pool)
{
    return pool->handle && pool->handle != unnamed_pool(pool->ordinal);
}

struct cmt_pool *cmt_pool_of(const struct cmt_allocation *allocation)
{
    uint64_t handle = allocation->holder ? allocation->holder : unnamed_pool(allocation->ordinal);
    struct cmt_pool *pool = cmt_alias_find(&cmt_recorder.pool_handles, handle);

    return pool ? pool : add_pool(handle, allocation->ordinal, allocation->memory);
}

/* A destroyed pool lasts until its last allocation is freed. */
static void drop_if_finished(struct cmt_pool *pool)
{
    if (!pool->handle && !pool->live_bytes)
        cmt_table_remove(&cmt_recorder.pools, pool);
}

uint64_t cmt_record_pool_end_begin(uint64_t handle)
{
    if (!cmt_recorder_enter())
        return 0;

    struct cmt_pool *pool = cmt_alias_find(&cmt_recorder.pool_handles, handle);
    uint64_t id = pool ? pool->entry.key : 0;

    if (pool) {
        cmt_alias_remove(&cmt_recorder.pool_handles, handle);
        pool->handle = 0;
    }
    cmt_recorder_unlock();
    return id;
}

void cmt_record_pool_end(uint64_t id, uint64_t handle, bool destroyed)
{
    if (!id || !cmt_recorder_enter())
        return;

    struct cmt_pool *pool = cmt_table_find(&cmt_recorder.pools, id);

    if (pool && destroyed) {
        drop_if_finished(pool);
    } else if (pool) {
        pool->handle = handle;
        cmt_alias_set(&cmt_recorder.pool_handles, handle, pool);
    }
    cmt_recorder_unlock();
}

void cmt_reserve_count(const struct cmt_node *node, bool live)
{
    const struct cmt_tally *tally = cmt_tally_of(node);
    uint64_t bytes = live ? node->size_bytes : -node->size_bytes;
    struct cmt_pool *pool;

    if (tally->kind == CMT_BLOCK_GRAPH) {
        cmt_recorder.devices[tally->slot].graph_live_bytes += bytes;
    } else if (tally->kind == CMT_BLOCK_STREAM &&
               (pool = cmt_table_find(&cmt_recorder.pools, node->holder))) {
        pool->used = true;
        pool->live_bytes += bytes;
        drop_if_finished(pool);
    }
}

static uint64_t idle_part(uint64_t reserved_bytes, uint64_t live_bytes)
{
    if (reserved_bytes == CMT_UNKNOWN)
        return CMT_UNKNOWN;
    return reserved_bytes > live_bytes ? reserved_bytes - live_bytes : 0;
}

void cmt_reserve_idle(uint32_t slot, uint64_t *pool_bytes, uint64_t *graph_bytes)
{
    const struct cmt_device_state *device = &cmt_recorder.devices[slot];

    *graph_bytes =
        device->has_graphs ? idle_part(device->graph_reserved_bytes, device->graph_live_bytes) : 0;
    *pool_bytes = 0;
    CMT_TABLE_EACH (&cmt_recorder.pools, struct cmt_pool, pool) {
        uint64_t idle_bytes = idle_part(pool->reserved_bytes, pool->live_bytes);

        /* What a destroyed pool still keeps cannot be asked, and shows as overhead. */
        if (pool->ordinal != slot || pool->memory != CMT_MEMORY_DEVICE || !pool->handle ||
            (!pool->used && idle_bytes == CMT_UNKNOWN))
            continue;
        *pool_bytes = idle_bytes == CMT_UNKNOWN || *pool_bytes == CMT_UNKNOWN
                          ? CMT_UNKNOWN
                          : *pool_bytes + idle_bytes;
    }
}

size_t cmt_record_reserves(struct cmt_reserve **reserves)
{
    struct cmt_buffer list = {0};

    cmt_recorder_lock();
    CMT_TABLE_EACH (&cmt_recorder.pools, struct cmt_pool, pool)
        if (can_be_asked(pool) && pool->used && pool->memory == CMT_MEMORY_DEVICE)
            cmt_buffer_put(&list, &(struct cmt_reserve){pool->handle, pool->ordinal},
                           sizeof(**reserves));
    for (uint32_t slot = 0; slot < CMT_MAX_DEVICES; slot++)
        if ((cmt_recorder.device_mask >> slot & 1) && cmt_recorder.devices[slot].has_graphs)
            cmt_buffer_put(&list, &(struct cmt_reserve){0, slot}, sizeof(**reserves));
    cmt_recorder_unlock();
    *reserves = (struct cmt_reserve *)list.bytes;
    return list.size / sizeof(**reserves);
}

void cmt_record_reserve_size(const struct cmt_reserve *reserve, uint64_t size_bytes)
{
    if (!cmt_recorder_enter())
        return;

    struct cmt_pool *pool = cmt_alias_find(&cmt_recorder.pool_handles, reserve->pool);

    if (size_bytes > CMT_MAX_SIZE_BYTES)
        size_bytes = CMT_UNKNOWN;
    if (!reserve->pool)
        cmt_recorder.devices[reserve->ordinal].graph_reserved_bytes = size_bytes;
    else if (pool)
        pool->reserved_bytes = size_bytes;
    cmt_recorder_unlock();
}
