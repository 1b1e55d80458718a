/* Frees that went wrong: all are counted, and the first few distinct ones are kept. */
#include "interpose/record/state.h"
#include "interpose/stack/stack.h"
#include "lib/base/macros.h"

static struct {
    uint64_t count;
    size_t kept_count;
    struct cmt_invalid_free kept[CMT_MAX_INVALID_FREES];
} invalid;

void cmt_invalid_frees_reset(void)
{
    memset(&invalid, 0, sizeof(invalid));
}

static const struct cmt_recent_free *recent_free(uint64_t key)
{
    size_t size = CMT_COUNT(cmt_recorder.recent_frees);

    for (size_t back = 1; back <= CMT_MIN(cmt_recorder.free_count, size); back++) {
        const struct cmt_recent_free *recent =
            &cmt_recorder.recent_frees[(cmt_recorder.free_count - back) % size];

        if (recent->key == key)
            return recent;
    }
    return NULL;
}

/* An ordinary free records only its caller, but one that was itself invalid has a whole stack. */
static uint32_t earlier_invalid_stack(uint64_t address)
{
    for (size_t i = invalid.kept_count; i--;)
        if (invalid.kept[i].address == address &&
            invalid.kept[i].kind == CMT_INVALID_FREE_LIVE_BLOCKS)
            return invalid.kept[i].stack;
    return CMT_STACK_EMPTY;
}

/* Fills in the kind and the allocation's stack. Returns the caller of an earlier free, or 0. */
static uintptr_t explain(const struct cmt_release *release, struct cmt_invalid_free *bad)
{
    bool is_address = release->kind != CMT_BLOCK_PHYSICAL && release->kind != CMT_BLOCK_ARRAY;
    const struct cmt_node *node =
        is_address ? cmt_table_find(&cmt_recorder.tensors, release->key) : NULL;
    const struct cmt_recent_free *recent = recent_free(release->key);
    uintptr_t earlier_caller = 0;

    if (release->known) {
        bad->kind = bad->code ? CMT_INVALID_FREE_MISMATCHED : CMT_INVALID_FREE_LIVE_BLOCKS;
        bad->allocation_stack = cmt_recorder.accounts[release->account]->stack;
    } else if (is_address && !(node && node->state == CMT_NODE_UNBACKED) &&
               (node || (node = cmt_table_find(&cmt_recorder.registered, release->key)) ||
                (node = cmt_regions_around(release->key, CMT_NO_SLOT)))) {
        bool is_whole =
            node->entry.key == release->key && cmt_tally_of(node)->kind != CMT_BLOCK_TENSOR;

        bad->kind = is_whole ? CMT_INVALID_FREE_MISMATCHED : CMT_INVALID_FREE_INTERIOR;
    } else if (recent) {
        bad->kind = CMT_INVALID_FREE_TWICE;
        bad->allocation_stack = cmt_recorder.accounts[recent->account]->stack;
        bad->earlier_free_stack = earlier_invalid_stack(release->key);
        earlier_caller = bad->earlier_free_stack ? 0 : recent->caller;
    }
    /* The tensor says more than the stack that happened to grow its region. */
    if (node)
        bad->allocation_stack = cmt_tally_of(node)->stack;
    return earlier_caller;
}

static void keep(const struct cmt_invalid_free *bad)
{
    invalid.count++;
    cmt_recorder.change_count++;
    for (size_t i = 0; i < invalid.kept_count; i++)
        if (invalid.kept[i].kind == bad->kind && invalid.kept[i].stack == bad->stack) {
            invalid.kept[i].count++;
            return;
        }
    if (invalid.kept_count < CMT_MAX_INVALID_FREES)
        invalid.kept[invalid.kept_count++] = *bad;
}

void cmt_record_invalid_free(const struct cmt_release *release, const char *api, uint32_t code,
                             uint32_t stack)
{
    struct cmt_invalid_free bad = {
        .api = api, .code = code, .address = release->key, .count = 1, .stack = stack};

    if (!cmt_recorder_enter())
        return;
    cmt_recorder_tick();
    bad.time_ns = cmt_recorder.now_ns;

    uintptr_t earlier_caller = explain(release, &bad);

    cmt_recorder_unlock();
    if (earlier_caller)
        bad.earlier_free_stack = cmt_stack_of_caller(earlier_caller);
    cmt_recorder_lock();
    keep(&bad);
    cmt_recorder_unlock();
}

void cmt_invalid_frees_export(struct cmt_snapshot *snapshot)
{
    snapshot->moment.invalid_free_count = invalid.count;
    snapshot->invalid_free_count = invalid.kept_count;
    snapshot->invalid_frees = cmt_arena_copy(&snapshot->arena, invalid.kept,
                                             invalid.kept_count * sizeof(invalid.kept[0]));
}
