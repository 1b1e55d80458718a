/* The blocks that allocators report, and the regions that they turn out to lie in. */
#include "interpose/record/allocators.h"

#include "interpose/record/by_address.h"
#include "interpose/record/driver_blocks.h"
#include "interpose/record/virtual.h"
#include "lib/base/macros.h"

static bool lies_in(const struct cmt_allocation *allocation, uint64_t address, uint64_t size_bytes)
{
    uint64_t offset = allocation->key - address;

    return offset < size_bytes && allocation->size_bytes <= size_bytes - offset;
}

/* Makes the driver's memory around a new block that allocator's region. */
static struct cmt_live_region *claim(struct cmt_live_region *mapping,
                                     const struct cmt_allocation *allocation, pthread_t thread)
{
    struct cmt_live_block *block =
        mapping ? mapping->block : cmt_driver_blocks_around(allocation->key);
    struct cmt_live_region *region = mapping;

    if (!mapping && block && lies_in(allocation, block->entry.key, block->size_bytes))
        region = cmt_region_add(block->entry.key, block->size_bytes, block);
    if (!region)
        return NULL;
    if (block && block->state == CMT_STATE_PENDING) {
        const struct cmt_live_device *device = &cmt_accounts.devices[cmt_account_of(block)->slot];

        /* On another thread, some other library has allocated since the region was asked for. */
        if (pthread_equal(device->last_thread, thread))
            cmt_allocators_learn(allocation->allocator, device->last_caller);
    }
    if (mapping)
        cmt_reservation_divide(mapping->reservation, allocation->allocator);
    else
        cmt_region_divide(region, allocation->allocator);
    return region;
}

/* A block in another allocator's region is either inside one of its blocks, or beside them. */
static struct cmt_live_region *claim_inside(struct cmt_live_region *outer,
                                            const struct cmt_allocation *allocation)
{
    struct cmt_live_region *inner;

    if (outer->is_shared || !outer->block)
        return outer;
    CMT_HASH_EACH (&cmt_allocators[outer->allocator].blocks, struct cmt_live_block, block)
        if (block->region && lies_in(allocation, block->entry.key, block->size_bytes) &&
            (inner = cmt_region_add(block->entry.key, block->size_bytes, block))) {
            cmt_region_divide(inner, allocation->allocator);
            return inner;
        }
    outer->is_shared = true;
    return outer;
}

static struct cmt_live_region *find_region(const struct cmt_allocation *allocation,
                                           pthread_t thread)
{
    struct cmt_live_region *region = cmt_regions_find(CMT_ALLOCATOR_DRIVER, allocation->key, 1);

    if (!region || !region->allocator)
        return claim(region, allocation, thread);
    for (unsigned depth = 0;
         region->allocator != allocation->allocator && depth < CMT_MAX_ALLOCATORS; depth++) {
        struct cmt_live_region *inner = cmt_regions_find(region->allocator, allocation->key, 1);

        if (!inner)
            return claim_inside(region, allocation);
        region = inner;
    }
    return region;
}

/* A block may run on from one mapping into the next. */
static bool has_room(const struct cmt_live_region *region, const struct cmt_allocation *allocation)
{
    if (region->reservation)
        return lies_in(allocation, region->reservation->address, region->reservation->size_bytes);
    return lies_in(allocation, region->address, region->size_bytes) &&
           allocation->size_bytes <= region->size_bytes - region->used.bytes;
}

static void remove_block(struct cmt_live_allocator *allocator, struct cmt_live_block *block)
{
    cmt_pending_settle(cmt_account_of(block)->slot);
    cmt_region_take_out(block);
    cmt_by_address_remove((uint32_t)(allocator - cmt_allocators), block);
    cmt_hash_remove(&allocator->blocks, block);
}

static void add_block(struct cmt_live_region *region, struct cmt_allocation allocation)
{
    /* An allocator may put its blocks in managed or pinned memory. */
    if (region) {
        *(region->reservation ? &region->reservation->holder : &region->holder) = allocation.holder;
        allocation.memory = cmt_account_of(region->block)->memory;
        if (allocation.ordinal == CMT_NONE)
            allocation.ordinal = cmt_account_of(region->block)->slot;
    }

    struct cmt_hash *table = &cmt_allocators[allocation.allocator].blocks;
    struct cmt_live_account *account = cmt_account_for(&allocation);
    struct cmt_live_block *block =
        account ? cmt_state_need(CMT_HASH_ADD(table, allocation.key, struct cmt_live_block)) : NULL;

    if (!block)
        return;
    cmt_by_address_add(allocation.allocator, block);
    cmt_pending_settle(account->slot);
    cmt_block_begin(block, account, &allocation);
    cmt_region_put(region, block);
}

void cmt_suballocations_add(const struct cmt_allocation *allocation, pthread_t thread)
{
    struct cmt_live_allocator *allocator = &cmt_allocators[allocation->allocator];
    struct cmt_live_block *stale = cmt_hash_find(&allocator->blocks, allocation->key);

    if (CMT_UNLIKELY(stale)) {
        if (stale->state != CMT_STATE_UNBACKED)
            cmt_record_bad_call();
        remove_block(allocator, stale);
    }

    struct cmt_live_region *region = allocator->last_region;

    if (!region || allocation->key - region->address >= region->size_bytes)
        region = allocator->last_region = find_region(allocation, thread);
    /* Memory that another process lent us is in none of our rows. */
    if (region && !region->block)
        return;
    if (region ? has_room(region, allocation) : allocation->ordinal != CMT_NONE)
        add_block(region, *allocation);
    else
        cmt_record_bad_call();
}

void cmt_suballocations_remove(const struct cmt_allocation *allocation)
{
    struct cmt_live_allocator *allocator = &cmt_allocators[allocation->allocator];
    struct cmt_live_block *block = cmt_hash_find(&allocator->blocks, allocation->key);

    if (block) {
        remove_block(allocator, block);
        return;
    }

    const struct cmt_live_region *region =
        cmt_regions_find(CMT_ALLOCATOR_DRIVER, allocation->key, 1);

    if (!region || region->block)
        cmt_record_bad_call();
}
