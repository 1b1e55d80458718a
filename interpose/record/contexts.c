/* Contexts: who created them, and what dies with them. A primary context's id is its ordinal. */
#include "interpose/record/state.h"
#include "lib/base/macros.h"

/* A program that makes and ends contexts for ever keeps only its latest in the list. */
#define MOST_LISTED 256

struct created {
    struct cmt_entry entry;
    uint32_t id;
    uint32_t ordinal;
};

static struct {
    struct cmt_table created; /* by handle */
    uint32_t created_count;
    size_t listed_count;
    struct listed {
        uint32_t id;
        struct cmt_context context; /* with a slot for its device */
    } listed[MOST_LISTED];
} contexts;

void cmt_contexts_reset(void)
{
    memset(&contexts, 0, sizeof(contexts));
}

static void list(uint32_t id, uint32_t slot, uint32_t stack)
{
    if (contexts.listed_count == MOST_LISTED) {
        size_t ended = 0;

        while (ended + 1 < MOST_LISTED && contexts.listed[ended].context.live)
            ended++;
        memmove(&contexts.listed[ended], &contexts.listed[ended + 1],
                (--contexts.listed_count - ended) * sizeof(contexts.listed[0]));
    }
    contexts.listed[contexts.listed_count++] = (struct listed){
        id, {slot, stack, cmt_recorder.now_ns, .primary = id == slot, .live = true}};
    cmt_recorder.devices[slot].last_use_ns = cmt_recorder.now_ns;
    cmt_recorder.change_count++;
}

void cmt_record_context(uint64_t handle, uint32_t ordinal, uint32_t stack)
{
    if (ordinal >= CMT_MAX_DEVICES || !cmt_recorder_enter())
        return;

    struct created *created = handle ? cmt_table_find(&contexts.created, handle) : NULL;

    if (handle && !created)
        created = cmt_recorder_need(CMT_TABLE_ADD(&contexts.created, handle, struct created));
    if (created) {
        created->id = CMT_NO_SLOT + ++contexts.created_count;
        created->ordinal = ordinal;
    }
    cmt_recorder_tick();
    list(created ? created->id : ordinal, cmt_recorder_slot(ordinal), stack);
    cmt_failures_new_context(ordinal);
    cmt_recorder_unlock();
}

uint32_t cmt_context_id(uint64_t handle, uint32_t slot)
{
    const struct created *created =
        contexts.created.count ? cmt_table_find(&contexts.created, handle) : NULL;

    return created ? created->id : slot;
}

static uint32_t primary_ordinal(uint64_t handle)
{
    for (uint32_t slot = 0; slot < CMT_MAX_DEVICES; slot++)
        if ((cmt_recorder.device_mask >> slot & 1) &&
            cmt_recorder.devices[slot].primary_handle == handle)
            return slot;
    return CMT_NONE;
}

uint32_t cmt_record_context_ordinal(uint64_t handle)
{
    cmt_recorder_lock();

    const struct created *created = cmt_table_find(&contexts.created, handle);
    uint32_t ordinal = created ? created->ordinal : primary_ordinal(handle);

    cmt_recorder_unlock();
    return ordinal;
}

uint32_t cmt_record_context_id(uint64_t handle, uint32_t ordinal)
{
    cmt_recorder_lock();

    uint32_t id = handle ? cmt_context_id(handle, CMT_NONE) : ordinal;

    cmt_recorder_unlock();
    return handle || id < CMT_MAX_DEVICES ? id : CMT_NONE;
}

bool cmt_record_primary_retain(uint32_t ordinal, uint64_t handle)
{
    if (ordinal >= CMT_MAX_DEVICES || !cmt_recorder_enter())
        return false;

    struct cmt_device_state *device = &cmt_recorder.devices[cmt_recorder_slot(ordinal)];
    bool is_new = !device->primary_live;

    if (handle)
        device->primary_handle = handle;
    device->primary_reference_count++;
    device->primary_live = true;
    cmt_recorder_unlock();
    return is_new;
}

bool cmt_record_primary_release(uint32_t ordinal)
{
    if (ordinal >= CMT_MAX_DEVICES || !cmt_recorder_enter())
        return false;

    uint32_t *count = &cmt_recorder.devices[ordinal].primary_reference_count;
    bool was_last = *count && --*count == 0;

    cmt_recorder_unlock();
    return was_last;
}

static void drop_regions(enum cmt_block_kind kind, uint32_t id)
{
    CMT_TABLE_EACH (cmt_regions_table(kind), struct cmt_node, node)
        if (cmt_tally_of(node)->kind == kind && node->holder == id)
            cmt_regions_remove(node);
}

void cmt_record_context_end(uint32_t id)
{
    if (id == CMT_NONE || !cmt_recorder_enter())
        return;
    cmt_recorder_tick();
    drop_regions(CMT_BLOCK_PLAIN, id);
    drop_regions(CMT_BLOCK_REGISTERED, id);
    drop_regions(CMT_BLOCK_ARRAY, id);
    if (id < CMT_MAX_DEVICES)
        cmt_recorder.devices[id].primary_live = false;
    CMT_TABLE_EACH (&contexts.created, struct created, created)
        if (created->id == id)
            cmt_table_remove(&contexts.created, created);
    for (size_t i = 0; i < contexts.listed_count; i++)
        if (contexts.listed[i].id == id)
            contexts.listed[i].context.live = false;
    cmt_recorder.change_count++;
    cmt_recorder_unlock();
}

void cmt_contexts_export(struct cmt_snapshot *snapshot, const uint32_t *devices)
{
    snapshot->contexts = CMT_ARENA_NEW(&snapshot->arena, struct cmt_context, contexts.listed_count);
    for (size_t i = 0; snapshot->contexts && i < contexts.listed_count; i++) {
        struct cmt_context *context = &snapshot->contexts[snapshot->context_count++];

        *context = contexts.listed[i].context;
        context->device = devices[context->device];
    }
}
