/* PyTorch's tensors, and the spans of addresses that they lie in. */
#include <search.h>

#include "interpose/record/journal.h"
#include "interpose/record/state.h"
#include "lib/base/macros.h"

struct range {
    uint64_t address;
    uint64_t size_bytes;
};

int cmt_ranges_compare(const void *left, const void *right)
{
    struct range a, b;

    memcpy(&a, left, sizeof(a));
    memcpy(&b, right, sizeof(b));
    if (a.address < b.address)
        return b.address - a.address < a.size_bytes ? 0 : -1;
    return a.address - b.address < b.size_bytes || a.address == b.address ? 0 : 1;
}

void *cmt_ranges_find(void *const *tree, uint64_t address, uint64_t size_bytes)
{
    void **found = tfind(&(struct range){address, size_bytes}, tree, cmt_ranges_compare);

    return found ? *found : NULL;
}

/* Returns NULL if it overlaps another, or if memory is short. */
struct cmt_span *cmt_span_add(uint64_t address, uint64_t size_bytes, struct cmt_node *node)
{
    struct cmt_span *span = cmt_recorder_need(malloc(sizeof(*span)));

    if (!span)
        return NULL;
    *span = (struct cmt_span){.address = address, .size_bytes = size_bytes, .node = node};

    void **placed = cmt_recorder_need(tsearch(span, &cmt_recorder.spans, cmt_ranges_compare));

    if (placed && *placed == span)
        return span;
    free(span);
    return NULL;
}

bool cmt_span_remove(struct cmt_span *span)
{
    bool had_tensors = span->tensor_count;

    if (had_tensors)
        CMT_TABLE_EACH (&cmt_recorder.tensors, struct cmt_node, tensor)
            if (tensor->span == span) {
                cmt_node_discharge(tensor, CMT_NODE_UNBACKED);
                tensor->span = NULL;
                cmt_recorder.unbacked_count++;
            }
    cmt_recorder.last_span = NULL;
    tdelete(span, &cmt_recorder.spans, cmt_ranges_compare);
    free(span);
    return had_tensors;
}

void cmt_span_adopt(struct cmt_span *span)
{
    if (!cmt_recorder.unbacked_count)
        return;
    CMT_TABLE_EACH (&cmt_recorder.tensors, struct cmt_node, tensor)
        if (tensor->state == CMT_NODE_UNBACKED &&
            tensor->entry.key - span->address < span->size_bytes) {
            tensor->span = span;
            span->tensor_count++;
            cmt_recorder.unbacked_count--;
            cmt_node_charge(tensor);
        }
}

/* Remembers where PyTorch's allocator calls CUDA, to know its failures from other code's. */
static void learn_allocator(uint32_t slot, pthread_t thread)
{
    uintptr_t caller = cmt_recorder.devices[slot].last_caller;

    /* Some other library has allocated since the segment. */
    if (!pthread_equal(cmt_recorder.devices[slot].last_thread, thread))
        return;
    for (size_t i = 0; i < CMT_COUNT(cmt_recorder.allocator_callers); i++) {
        uintptr_t *known = &cmt_recorder.allocator_callers[i];

        if (!*known || *known == caller) {
            *known = caller;
            return;
        }
    }
}

bool cmt_allocator_calls_from(uintptr_t caller)
{
    for (size_t i = 0; i < CMT_COUNT(cmt_recorder.allocator_callers); i++)
        if (cmt_recorder.allocator_callers[i] == caller)
            return true;
    return false;
}

static struct cmt_span *find_span(uint64_t address, uint32_t slot, pthread_t thread)
{
    struct cmt_span *span = cmt_ranges_find(&cmt_recorder.spans, address, 1);
    struct cmt_node *region = span ? span->node : cmt_regions_around(address, slot);

    if (!span && region)
        span = cmt_span_add(region->entry.key, region->size_bytes, region);
    if (!span || !region || region->state == CMT_NODE_DIVIDED)
        return span;
    if (region->state == CMT_NODE_PENDING)
        learn_allocator(slot, thread);
    if (span->reservation)
        cmt_reservation_divide(span->reservation);
    else
        cmt_node_discharge(region, CMT_NODE_DIVIDED);
    return span;
}

static struct cmt_span *span_at(uint64_t address, uint32_t slot, pthread_t thread)
{
    struct cmt_span *span = cmt_recorder.last_span;

    if (!span || address - span->address >= span->size_bytes)
        cmt_recorder.last_span = find_span(address, slot, thread);
    return cmt_recorder.last_span;
}

static void remove_tensor(struct cmt_node *tensor)
{
    const struct cmt_tally *tally = cmt_tally_of(tensor);

    cmt_pending_settle(tally->slot);
    if (tensor->span)
        tensor->span->tensor_count--;
    else if (tensor->state == CMT_NODE_UNBACKED)
        cmt_recorder.unbacked_count--;
    else
        cmt_node_hold(tensor, false);
    cmt_node_discharge(tensor, CMT_NODE_UNBACKED);
    cmt_table_remove(&cmt_recorder.tensors, tensor);
}

static void add_tensor(const struct cmt_event *event, uint32_t slot, pthread_t thread)
{
    uint64_t address = event->allocation.key;
    struct cmt_node *tensor = cmt_table_find(&cmt_recorder.tensors, address);
    struct cmt_span *span = span_at(address, slot, thread);
    /* A pluggable allocator may put tensors in managed memory. */
    enum cmt_memory memory = span && span->node ? cmt_tally_of(span->node)->memory : 0;
    struct cmt_tally *tally =
        cmt_tally_for(event->allocation.stack, memory == CMT_MEMORY_PINNED ? CMT_NO_SLOT : slot,
                      memory, CMT_BLOCK_TENSOR);

    if (tensor)
        remove_tensor(tensor);
    cmt_recorder_move_to(event->clock_ns);
    cmt_pending_settle(slot);
    /* Memory that another process lent us is in none of our rows. */
    if (!tally || (span && !span->node))
        return;
    tensor = cmt_recorder_need(CMT_TABLE_ADD(&cmt_recorder.tensors, address, struct cmt_node));
    if (!tensor)
        return;
    cmt_node_begin(tensor, tally, event->allocation.size_bytes);
    cmt_node_charge(tensor);
    tensor->span = span;
    if (span)
        span->tensor_count++;
    else
        cmt_node_hold(tensor, true);
}

static void end_request(uint32_t slot, bool allocated)
{
    struct cmt_device_state *device = &cmt_recorder.devices[slot];

    if (CMT_UNLIKELY(device->is_retrying || device->unreported_number))
        cmt_failures_end_request(device, allocated);
}

void cmt_apply_tensor(const struct cmt_event *event, pthread_t thread)
{
    uint32_t slot = cmt_recorder_slot(event->allocation.ordinal);

    if (!cmt_notices.has_tensors)
        cmt_notices.has_tensors = true;
    add_tensor(event, slot, thread);
    cmt_recorder.devices[slot].tensor_count++;
    end_request(slot, true);
}

void cmt_record_tensor(uint64_t address, uint64_t size_bytes, uint32_t ordinal, uint32_t stack)
{
    struct cmt_event event = {
        .kind = CMT_EVENT_TENSOR,
        .allocation = {.key = address,
                       .size_bytes = size_bytes,
                       .ordinal = ordinal,
                       .stack = stack},
    };

    if (size_bytes > CMT_MAX_SIZE_BYTES)
        return;
    if (!cmt_notices.has_tensors || cmt_seed_comes_from(stack))
        cmt_journal_add_now(&event);
    else
        cmt_journal_add(&event);
}

void cmt_apply_tensor_free(const struct cmt_event *event)
{
    struct cmt_node *tensor = cmt_table_find(&cmt_recorder.tensors, event->allocation.key);

    if (!tensor)
        return;
    cmt_recorder_move_to(event->clock_ns);
    end_request(cmt_tally_of(tensor)->slot, false);
    remove_tensor(tensor);
}

void cmt_record_tensor_free(uint64_t address)
{
    struct cmt_event event = {.kind = CMT_EVENT_TENSOR_FREE, .allocation.key = address};

    if (cmt_seed_may_be(address))
        cmt_journal_add_now(&event);
    else
        cmt_journal_add(&event);
}
