#include "interpose/record/driver_blocks.h"

#include "interpose/base/thread.h"
#include "interpose/record/contexts.h"
#include "interpose/record/journal.h"
#include "interpose/record/pools.h"
#include "interpose/record/regions.h"
#include "lib/base/macros.h"

/* Their keys can be the same as a pointer's. */
static CMT_PROCESS_LOCAL struct cmt_hash registered, arrays;

struct cmt_hash *cmt_driver_blocks(enum cmt_block_kind kind)
{
    if (kind == CMT_BLOCK_REGISTERED)
        return &registered;
    return kind == CMT_BLOCK_ARRAY ? &arrays : &cmt_allocators[CMT_ALLOCATOR_DRIVER].blocks;
}

bool cmt_driver_blocks_remove(struct cmt_live_block *block)
{
    const struct cmt_live_account *account = cmt_account_of(block);

    cmt_pending_settle(account->slot);

    bool had_blocks = cmt_region_remove_of(block);

    cmt_block_set_state(block, CMT_STATE_UNBACKED);
    cmt_block_hold(block, false);
    cmt_pools_count(block, false);
    cmt_hash_remove(cmt_driver_blocks(account->kind), block);
    return had_blocks;
}

static struct cmt_live_block *new_block(enum cmt_block_kind kind, uint64_t key)
{
    struct cmt_hash *table = cmt_driver_blocks(kind);
    struct cmt_live_block *stale = cmt_hash_find(table, key);

    /* The driver has reused the key, so what had it has gone by some way that we do not see. */
    if (stale)
        cmt_driver_blocks_remove(stale);
    return cmt_state_need(CMT_HASH_ADD(table, key, struct cmt_live_block));
}

void cmt_driver_blocks_add(const struct cmt_allocation *allocation, pthread_t thread)
{
    struct cmt_live_account *account = cmt_account_for(allocation);
    struct cmt_live_block *block = account ? new_block(allocation->kind, allocation->key) : NULL;

    if (!block)
        return;
    cmt_block_begin(block, account, allocation);
    block->holder =
        allocation->kind == CMT_BLOCK_STREAM
            ? cmt_pools_id(allocation)
            : cmt_contexts_id(allocation->holder, CMT_MIN(allocation->ordinal, CMT_NO_SLOT));

    bool is_buffer = !allocation->divider && !cmt_allocators_at(allocation->caller);

    if (is_buffer)
        cmt_pending_count_latest(account->slot, thread);
    /*
     * Anyone else's buffer, if it were left pending until its release, would have no history. Where
     * an allocator calls from is not known before its first block, so a stack's first waits too.
     */
    cmt_pending_add(block, allocation->caller, thread,
                    allocation->kind == CMT_BLOCK_PLAIN &&
                        (account->allocation_count == 1 || cmt_allocators_at(allocation->caller)));
    if (is_buffer)
        cmt_block_count_in_steps(block, true);
    cmt_pools_count(block, true);

    struct cmt_live_region *region = allocation->divider && allocation->kind == CMT_BLOCK_PLAIN
                                         ? cmt_region_add(allocation->key, block->size_bytes, block)
                                         : NULL;

    if (region)
        cmt_region_divide(region, allocation->divider);
}

void cmt_driver_blocks_restore(const struct cmt_live_block *was)
{
    struct cmt_live_block *block = new_block(cmt_account_of(was)->kind, was->entry.key);

    if (!block)
        return;
    cmt_block_restore(block, was);
    cmt_pools_count(block, true);

    struct cmt_live_region *region =
        was->divider ? cmt_region_add(was->entry.key, was->size_bytes, block) : NULL;

    if (region)
        cmt_region_divide(region, was->divider);
    else
        cmt_block_set_state(block, CMT_STATE_CHARGED);
}

static bool is_around(const struct cmt_live_block *block, uint64_t address)
{
    return address - block->entry.key < block->size_bytes;
}

struct cmt_live_block *cmt_driver_blocks_around(uint64_t address)
{
    const struct cmt_hash *table = cmt_driver_blocks(CMT_BLOCK_PLAIN);
    struct cmt_live_block *found = cmt_hash_find(table, address);

    if (found)
        return found;
    /* A new region is the latest block of its device, wherever in it its first block is. */
    for (uint32_t slot = 0; slot < CMT_MAX_DEVICES; slot++) {
        size_t count = 0;
        struct cmt_live_block **pending =
            cmt_state_is_touched(slot) ? cmt_pending_list(slot, &count) : NULL;

        if (count && cmt_account_of(pending[count - 1])->kind == CMT_BLOCK_PLAIN &&
            is_around(pending[count - 1], address))
            return pending[count - 1];
    }
    CMT_HASH_EACH (table, struct cmt_live_block, block)
        if (is_around(block, address))
            return block;
    return NULL;
}

static void drop(enum cmt_block_kind kind, uint32_t id)
{
    CMT_HASH_EACH (cmt_driver_blocks(kind), struct cmt_live_block, block)
        if (cmt_account_of(block)->kind == kind && block->holder == id)
            cmt_driver_blocks_remove(block);
}

void cmt_record_context_end(uint32_t id)
{
    if (id == CMT_NONE || !cmt_journal_enter())
        return;
    drop(CMT_BLOCK_PLAIN, id);
    drop(CMT_BLOCK_REGISTERED, id);
    drop(CMT_BLOCK_ARRAY, id);
    cmt_contexts_end(id);
    cmt_journal_leave();
}
