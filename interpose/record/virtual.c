/*
 * Virtual memory: reservations, mappings and physical memory. The bytes belong to the physical
 * memory, however often it is mapped, and go when its last handle and last mapping have gone.
 * Once a tensor has appeared in a reservation, all that is mapped there is PyTorch's cache.
 */
#include <search.h>
#include <utlist.h>

#include "interpose/record/state.h"

static struct cmt_physical *new_physical(uint64_t handle)
{
    struct cmt_physical *physical = cmt_recorder_need(
        CMT_TABLE_ADD(&cmt_recorder.physicals, ++cmt_recorder.serial, struct cmt_physical));

    if (physical) {
        physical->reference_count = 1;
        cmt_alias_set(&cmt_recorder.handles, handle, physical);
    }
    return physical;
}

void cmt_physical_add(const struct cmt_allocation *allocation, struct cmt_tally *tally)
{
    struct cmt_physical *physical = new_physical(allocation->key);

    if (!physical)
        return;
    cmt_node_begin(&physical->node, tally, allocation->size_bytes);
    cmt_pending_add(&physical->node);
}

static void drop_if_unused(struct cmt_physical *physical)
{
    struct cmt_node *node = &physical->node;

    if (physical->reference_count || physical->mapping_count)
        return;
    if (physical->shared)
        cmt_recorder.shared_released_bytes += node->size_bytes;
    cmt_pending_settle(cmt_tally_of(node)->slot);
    cmt_node_discharge(node, CMT_NODE_UNBACKED);
    cmt_node_hold(node, false);
    cmt_table_remove(&cmt_recorder.physicals, physical);
}

void cmt_physical_release(struct cmt_release *release)
{
    struct cmt_physical *physical = cmt_alias_find(&cmt_recorder.handles, release->key);

    if (!physical)
        return;
    release->known = true;
    release->divided = physical->node.state == CMT_NODE_DIVIDED;
    release->account = physical->node.account;
    release->size_bytes = physical->node.size_bytes;
    release->born_ms = physical->node.born_ms;
    release->mapped_at = physical->mapped_at;
    if (--physical->reference_count == 0)
        cmt_alias_remove(&cmt_recorder.handles, release->key);
    drop_if_unused(physical);
}

static bool retain(uint64_t handle, uint64_t address)
{
    struct cmt_span *span = address ? cmt_ranges_find(&cmt_recorder.spans, address, 1) : NULL;
    struct cmt_physical *physical = span && span->reservation
                                        ? (struct cmt_physical *)span->node
                                        : cmt_alias_find(&cmt_recorder.handles, handle);

    if (!physical)
        return false;
    physical->reference_count++;
    cmt_alias_set(&cmt_recorder.handles, handle, physical);
    return true;
}

void cmt_physical_undo(const struct cmt_release *release)
{
    if (retain(release->key, release->mapped_at))
        return;

    struct cmt_physical *physical = new_physical(release->key);

    if (!physical)
        return;
    physical->node.size_bytes = release->size_bytes;
    physical->node.born_ms = release->born_ms;
    physical->node.account = release->account;
    physical->node.state = CMT_NODE_DIVIDED;
    cmt_node_hold(&physical->node, true);
    if (!release->divided)
        cmt_node_charge(&physical->node);
}

void cmt_record_retain(uint64_t handle, uint64_t address)
{
    if (!cmt_recorder_enter())
        return;
    retain(handle, address);
    cmt_recorder_unlock();
}

void cmt_record_share(uint64_t handle)
{
    if (!cmt_recorder_enter())
        return;

    struct cmt_physical *physical = cmt_alias_find(&cmt_recorder.handles, handle);

    if (physical)
        physical->shared = true;
    cmt_recorder_unlock();
}

static void unmap_span(struct cmt_span *span)
{
    struct cmt_physical *physical = (struct cmt_physical *)span->node;

    if (physical) {
        cmt_pending_settle(cmt_tally_of(span->node)->slot);
        physical->mapping_count--;
        if (physical->mapped_at == span->address)
            physical->mapped_at = 0;
    }
    DL_DELETE(span->reservation->mappings, span);
    cmt_span_remove(span);
    if (physical)
        drop_if_unused(physical);
}

/* Whatever we still list at addresses that the driver has unmapped or given out anew. */
static void clear_spans(uint64_t address, uint64_t size_bytes)
{
    for (struct cmt_span *span; (span = cmt_ranges_find(&cmt_recorder.spans, address, size_bytes));)
        if (span->reservation)
            unmap_span(span);
        else
            cmt_regions_remove(span->node);
}

static void remove_reservation(struct cmt_reservation *reservation)
{
    while (reservation->mappings)
        unmap_span(reservation->mappings);
    tdelete(reservation, &cmt_recorder.reservations, cmt_ranges_compare);
    free(reservation);
}

static struct cmt_reservation *add_reservation(uint64_t address, uint64_t size_bytes)
{
    struct cmt_reservation *reservation;

    while ((reservation = cmt_ranges_find(&cmt_recorder.reservations, address, size_bytes)))
        remove_reservation(reservation);
    reservation = cmt_recorder_need(malloc(sizeof(*reservation)));
    if (!reservation)
        return NULL;
    *reservation = (struct cmt_reservation){.address = address, .size_bytes = size_bytes};
    if (cmt_recorder_need(tsearch(reservation, &cmt_recorder.reservations, cmt_ranges_compare)))
        return reservation;
    free(reservation);
    return NULL;
}

void cmt_record_reserve(uint64_t address, uint64_t size_bytes)
{
    if (!cmt_recorder_enter())
        return;
    add_reservation(address, size_bytes);
    cmt_recorder_unlock();
}

void cmt_record_unreserve(uint64_t address, uint64_t size_bytes)
{
    if (!cmt_recorder_enter())
        return;

    struct cmt_reservation *reservation = cmt_ranges_find(&cmt_recorder.reservations, address, 1);

    /* The driver refuses to free addresses that are still mapped. */
    if (reservation && reservation->address == address && reservation->size_bytes == size_bytes &&
        !reservation->mappings)
        remove_reservation(reservation);
    cmt_recorder_unlock();
}

void cmt_reservation_divide(struct cmt_reservation *reservation)
{
    struct cmt_span *span;

    reservation->divided = true;
    DL_FOREACH (reservation->mappings, span)
        if (span->node)
            cmt_node_discharge(span->node, CMT_NODE_DIVIDED);
}

static void map(uint64_t address, uint64_t size_bytes, struct cmt_physical *physical)
{
    struct cmt_reservation *reservation = cmt_ranges_find(&cmt_recorder.reservations, address, 1);

    if (!reservation)
        reservation = add_reservation(address, size_bytes);

    struct cmt_span *span =
        reservation ? cmt_span_add(address, size_bytes, physical ? &physical->node : NULL) : NULL;

    if (!span)
        return;
    span->reservation = reservation;
    DL_APPEND(reservation->mappings, span);
    cmt_recorder.change_count++;
    if (!physical)
        return;
    physical->mapping_count++;
    if (!physical->mapped_at)
        physical->mapped_at = address;
    if (reservation->divided) {
        cmt_node_discharge(&physical->node, CMT_NODE_DIVIDED);
        cmt_span_adopt(span);
    }
}

void cmt_record_map(uint64_t address, uint64_t size_bytes, uint64_t handle)
{
    if (!cmt_recorder_enter())
        return;
    clear_spans(address, size_bytes);
    map(address, size_bytes, cmt_alias_find(&cmt_recorder.handles, handle));
    cmt_recorder_unlock();
}

void cmt_record_unmap(uint64_t address, uint64_t size_bytes)
{
    if (!cmt_recorder_enter())
        return;
    cmt_recorder_tick();
    clear_spans(address, size_bytes);
    cmt_recorder_unlock();
}
