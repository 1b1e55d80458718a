#include "interpose/record/virtual.h"

#include <inttypes.h>
#include <search.h>
#include <utlist.h>

#include "interpose/base/thread.h"
#include "interpose/record/driver_blocks.h"
#include "interpose/record/journal.h"

static CMT_PROCESS_LOCAL struct {
    struct cmt_hash physicals; /* by a serial number */
    struct cmt_hash handles;   /* those that still have one, by handle */
    uint64_t serial;
    void *reservations;
    _Atomic uint64_t borrowing_count; /* it needs no lock */
    uint64_t shared_released_bytes;
} virtual;

const struct cmt_hash *cmt_physicals(void)
{
    return &virtual.physicals;
}

static struct cmt_physical *new_physical(uint64_t handle)
{
    struct cmt_physical *physical =
        cmt_state_need(CMT_HASH_ADD(&virtual.physicals, ++virtual.serial, struct cmt_physical));

    if (physical) {
        physical->reference_count = 1;
        cmt_state_need(cmt_alias_set(&virtual.handles, handle, physical));
    }
    return physical;
}

void cmt_physical_add(const struct cmt_allocation *allocation, pthread_t thread)
{
    struct cmt_live_account *account = cmt_account_for(allocation);
    struct cmt_physical *physical = account ? new_physical(allocation->key) : NULL;

    if (!physical)
        return;
    cmt_block_begin(&physical->block, account, allocation);
    cmt_pending_add(&physical->block, allocation->caller, thread, true);
    if (allocation->divider)
        cmt_block_divide(&physical->block, allocation->divider);
}

void cmt_physical_claim_new(uint32_t slot, uint32_t allocator)
{
    size_t count;
    struct cmt_live_block **pending = cmt_pending_list(slot, &count);

    while (count-- && cmt_account_of(pending[count])->kind == CMT_BLOCK_PHYSICAL &&
           !((struct cmt_physical *)pending[count])->mapping_count)
        cmt_block_divide(pending[count], allocator);
}

static void drop_if_unused(struct cmt_physical *physical)
{
    struct cmt_live_block *block = &physical->block;

    if (physical->reference_count || physical->mapping_count)
        return;
    if (physical->shared)
        virtual.shared_released_bytes += block->size_bytes;
    cmt_pending_settle(cmt_account_of(block)->slot);
    cmt_block_set_state(block, CMT_STATE_UNBACKED);
    cmt_block_hold(block, false);
    cmt_hash_remove(&virtual.physicals, physical);
}

bool cmt_physical_release(uint64_t handle, struct cmt_physical *was)
{
    struct cmt_physical *physical = cmt_alias_find(&virtual.handles, handle);

    if (!physical)
        return false;
    *was = *physical;
    if (--physical->reference_count == 0)
        cmt_alias_remove(&virtual.handles, handle);
    drop_if_unused(physical);
    return true;
}

static bool retain(uint64_t handle, uint64_t address)
{
    struct cmt_live_region *region =
        address ? cmt_regions_find(CMT_ALLOCATOR_DRIVER, address, 1) : NULL;
    struct cmt_physical *physical = region && region->reservation
                                        ? (struct cmt_physical *)region->block
                                        : cmt_alias_find(&virtual.handles, handle);

    if (!physical)
        return false;
    physical->reference_count++;
    cmt_state_need(cmt_alias_set(&virtual.handles, handle, physical));
    return true;
}

void cmt_physical_restore(uint64_t handle, const struct cmt_physical *was)
{
    struct cmt_physical *physical = retain(handle, was->mapped_at) ? NULL : new_physical(handle);

    if (physical)
        cmt_block_restore(&physical->block, &was->block);
}

void cmt_record_retain(uint64_t handle, uint64_t address)
{
    if (!cmt_journal_enter())
        return;
    retain(handle, address);
    cmt_journal_leave();
}

void cmt_record_share(uint64_t handle)
{
    if (!cmt_journal_enter())
        return;

    struct cmt_physical *physical = cmt_alias_find(&virtual.handles, handle);

    if (physical)
        physical->shared = true;
    cmt_journal_leave();
}

static void unmap(struct cmt_live_region *region)
{
    struct cmt_physical *physical = (struct cmt_physical *)region->block;

    if (physical) {
        cmt_pending_settle(cmt_account_of(region->block)->slot);
        physical->mapping_count--;
        if (physical->mapped_at == region->address)
            physical->mapped_at = 0;
    }
    DL_DELETE(region->reservation->mappings, region);
    cmt_region_remove(region);
    if (physical)
        drop_if_unused(physical);
}

/* Whatever we still list at addresses that the driver has unmapped or given out anew. */
static void clear(uint64_t address, uint64_t size_bytes)
{
    for (struct cmt_live_region *region;
         (region = cmt_regions_find(CMT_ALLOCATOR_DRIVER, address, size_bytes));)
        if (region->reservation)
            unmap(region);
        else
            cmt_driver_blocks_remove(region->block);
}

static void remove_reservation(struct cmt_reservation *reservation)
{
    while (reservation->mappings)
        unmap(reservation->mappings);
    tdelete(reservation, &virtual.reservations, cmt_ranges_compare);
    free(reservation);
}

static struct cmt_reservation *add_reservation(uint64_t address, uint64_t size_bytes)
{
    struct cmt_reservation *reservation;

    while ((reservation = cmt_ranges_find(&virtual.reservations, address, size_bytes)))
        remove_reservation(reservation);
    reservation = cmt_state_need(malloc(sizeof(*reservation)));
    if (!reservation)
        return NULL;
    *reservation = (struct cmt_reservation){.address = address, .size_bytes = size_bytes};
    if (cmt_state_need(tsearch(reservation, &virtual.reservations, cmt_ranges_compare)))
        return reservation;
    free(reservation);
    return NULL;
}

void cmt_record_reserve(uint64_t address, uint64_t size_bytes)
{
    if (!cmt_journal_enter())
        return;
    add_reservation(address, size_bytes);
    cmt_journal_leave();
}

void cmt_record_unreserve(uint64_t address, uint64_t size_bytes)
{
    if (!cmt_journal_enter())
        return;

    struct cmt_reservation *reservation = cmt_ranges_find(&virtual.reservations, address, 1);

    /* The driver refuses to free addresses that are still mapped. */
    if (reservation && reservation->address == address && reservation->size_bytes == size_bytes &&
        !reservation->mappings)
        remove_reservation(reservation);
    cmt_journal_leave();
}

void cmt_reservation_divide(struct cmt_reservation *reservation, uint32_t allocator)
{
    struct cmt_live_region *region;

    reservation->allocator = allocator;
    DL_FOREACH (reservation->mappings, region)
        cmt_region_divide(region, allocator);
}

static void map(uint64_t address, uint64_t size_bytes, struct cmt_physical *physical)
{
    struct cmt_reservation *reservation = cmt_ranges_find(&virtual.reservations, address, 1);

    if (!reservation)
        reservation = add_reservation(address, size_bytes);

    struct cmt_live_region *region =
        reservation ? cmt_region_add(address, size_bytes, physical ? &physical->block : NULL)
                    : NULL;

    if (!region)
        return;
    region->reservation = reservation;
    DL_APPEND(reservation->mappings, region);
    cmt_state.change_count++;
    if (physical) {
        physical->mapping_count++;
        physical->mapped_at = physical->mapped_at ? physical->mapped_at : address;
    }
    if (reservation->allocator)
        cmt_region_divide(region, reservation->allocator);
}

void cmt_record_map(uint64_t address, uint64_t size_bytes, uint64_t handle)
{
    if (!cmt_journal_enter())
        return;
    clear(address, size_bytes);
    map(address, size_bytes, cmt_alias_find(&virtual.handles, handle));
    cmt_journal_leave();
}

void cmt_record_unmap(uint64_t address, uint64_t size_bytes)
{
    if (!cmt_journal_enter())
        return;
    clear(address, size_bytes);
    cmt_journal_leave();
}

void cmt_record_borrowing(void)
{
    virtual.borrowing_count++;
}

void cmt_virtual_note(struct cmt_snapshot *snapshot)
{
    if (virtual.borrowing_count)
        cmt_snapshot_note(snapshot,
                          "memory was borrowed from another process or API %" PRIu64
                          " times: it is in none of this process's rows",
                          (uint64_t) virtual.borrowing_count);
    if (virtual.shared_released_bytes)
        cmt_snapshot_note(snapshot,
                          "%s was exported and then released here: an open descriptor or another "
                          "process may still hold it",
                          cmt_size(virtual.shared_released_bytes).text);
}
