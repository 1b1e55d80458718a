#include "tools/render/contents.h"

#include <string.h>

#include "lib/base/macros.h"
#include "tools/render/lifetimes.h"

/* Lifetimes tell kinds better than stacks do, so the log is used if it has the peak. */
static struct cmt_by_kind contents_at_peak(const struct cmt_analysis *analysis, uint32_t device,
                                           struct cmt_arena *arena)
{
    const struct cmt_snapshot *snapshot = analysis->snapshot;
    struct cmt_by_kind sums = {.when = ""};
    CMT_SCRATCH_ARENA(scratch);
    struct cmt_lifetimes lifetimes = cmt_lifetimes_find(analysis, &scratch);
    struct cmt_levels levels = {&lifetimes, .device = device};
    uint32_t peak = cmt_levels_find_peak(&levels);

    for (size_t i = 0; peak == CMT_NONE && i < snapshot->account_count; i++)
        if (snapshot->accounts[i].device == device)
            sums.bytes[analysis->kinds.of_account[i]] += snapshot->accounts[i].at_peak.bytes;
    if (peak != CMT_NONE) {
        memcpy(sums.bytes, levels.bytes, sizeof(sums.bytes));
        sums.when = cmt_lifetimes_describe(&lifetimes, peak, arena);
    }
    return sums;
}

struct cmt_by_kind cmt_contents_of_device(const struct cmt_analysis *analysis, uint32_t device,
                                          bool peak, struct cmt_arena *arena)
{
    struct cmt_by_kind sums = {.when = ""};

    for (size_t kind = 0; kind < CMT_KIND_COUNT; kind++)
        sums.bytes[kind] = analysis->kinds.devices[device].bytes[kind];
    return peak ? contents_at_peak(analysis, device, arena) : sums;
}

struct cmt_owner_contents cmt_contents_of_owner(const struct cmt_analysis *analysis,
                                                const struct cmt_owner *owner, bool peak)
{
    const struct cmt_snapshot *snapshot = analysis->snapshot;
    struct cmt_owner_contents contents = {.allocator =
                                              cmt_contents_allocator(snapshot, owner->allocator)};
    uint64_t bytes[CMT_KIND_COUNT] = {0}, most_bytes = 0;

    for (size_t i = 0; i < owner->account_count; i++) {
        const struct cmt_account *account = &snapshot->accounts[owner->accounts[i]];
        uint64_t held_bytes = peak ? account->at_peak.bytes : account->live.bytes;

        bytes[analysis->kinds.of_account[owner->accounts[i]]] += held_bytes;
        if (held_bytes > most_bytes)
            contents.keeper = account->keeper ? snapshot->keepers[account->keeper].path : NULL;
        most_bytes = CMT_MAX(most_bytes, held_bytes);
    }
    for (enum cmt_kind kind = 0; kind < CMT_KIND_COUNT; kind++)
        contents.kind = bytes[kind] > bytes[contents.kind] ? kind : contents.kind;
    contents.is_mixed = bytes[contents.kind] < owner->amount.bytes - owner->amount.bytes / 10;
    return contents;
}

const char *cmt_contents_allocator(const struct cmt_snapshot *snapshot, uint32_t allocator)
{
    return allocator == CMT_ALLOCATOR_DRIVER ? NULL : snapshot->allocators[allocator].name;
}

const char *cmt_contents_how_kept(const struct cmt_kept *kept, struct cmt_arena *arena)
{
    static const struct {
        enum cmt_keeper_trait trait;
        const char *words;
    } ways[] = {
        {CMT_KEEPER_UNREACHABLE, "garbage in a cycle"},
        {CMT_KEEPER_EXCEPTION, "only an exception leads to it"},
        {CMT_KEEPER_THROUGH_GRAPH, "through its autograd graph"},
        {CMT_KEEPER_SMALL_VIEW, "small views of large blocks"},
        {CMT_KEEPER_CLOSURE, "in a closure"},
        {CMT_KEEPER_NATIVE, "held by native code"},
    };
    const char *how = "";

    for (size_t i = 0; i < CMT_COUNT(ways); i++)
        if (kept->traits & ways[i].trait)
            how = cmt_arena_printf(arena, "%s%s%s", how, how[0] ? "; " : "", ways[i].words);
    if (!kept->function[0])
        return how;
    return cmt_arena_printf(arena, "%s%sa local of %s()", how, how[0] ? "; " : "", kept->function);
}
