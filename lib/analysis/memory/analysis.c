#include "lib/analysis/memory/analysis.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

#include "lib/base/units.h"

static void note(struct cmt_analysis *analysis, struct cmt_arena *arena, const char *text)
{
    CMT_ARENA_PUSH(arena, analysis->notes, analysis->note_count, text);
}

/* Device memory that PyTorch took in whole pieces, with never a word of the tensors in them. */
static uint64_t undivided_bytes(const struct cmt_analysis *analysis, uint32_t device)
{
    const struct cmt_snapshot *snapshot = analysis->snapshot;
    uint64_t bytes = 0;

    if (snapshot->devices[device].suballocation_count ||
        cmt_snapshot_variable(snapshot, "PYTORCH_NO_CUDA_MEMORY_CACHING"))
        return 0;
    for (size_t i = 0; i < snapshot->account_count; i++) {
        const struct cmt_account *account = &snapshot->accounts[i];

        if (account->device == device && account->memory == CMT_MEMORY_DEVICE &&
            (account->kind == CMT_BLOCK_PLAIN || account->kind == CMT_BLOCK_PHYSICAL) &&
            cmt_owners_library(&analysis->sites, account) == &cmt_library_pytorch)
            bytes += account->live.bytes;
    }
    return bytes;
}

static void note_device(struct cmt_analysis *analysis, struct cmt_arena *arena, uint32_t index)
{
    const struct cmt_device *device = &analysis->snapshot->devices[index];
    uint64_t undivided = undivided_bytes(analysis, index);

    if (analysis->ledgers[index].note)
        note(analysis, arena, analysis->ledgers[index].note);
    if (analysis->ledgers[index].reserve_is_partial)
        note(analysis, arena,
             cmt_arena_printf(arena,
                              "GPU %" PRIu32
                              ": the driver would not say what is idle in its pools and graphs, so "
                              "that is counted as overhead and not as cached",
                              device->ordinal));
    if (device->integrated)
        note(analysis, arena,
             cmt_arena_printf(arena,
                              "GPU %" PRIu32 " shares the host's memory, so whatever the host uses "
                              "is under unexplained",
                              device->ordinal));
    if (undivided)
        note(analysis, arena,
             cmt_arena_printf(arena,
                              "GPU %" PRIu32 ": PyTorch reported no tensors, so its %s is shown as "
                              "whole regions, all in use, each under the line that made it grow",
                              device->ordinal, cmt_size(undivided).text));
}

static void note_arena(struct cmt_analysis *analysis, struct cmt_arena *arena,
                       const struct cmt_library_share *share)
{
    if (!share->library->opaque || share->memory != CMT_MEMORY_DEVICE || share->device == CMT_NONE)
        return;
    note(analysis, arena,
         cmt_arena_printf(arena,
                          "GPU %" PRIu32 ": %s manages its %s itself. cumemtrace cannot see inside "
                          "that arena, and counts all of it as in use",
                          analysis->snapshot->devices[share->device].ordinal, share->library->name,
                          cmt_size(share->amount.bytes).text));
}

int cmt_analysis_begin(const struct cmt_snapshot *snapshot, struct cmt_arena *arena,
                       struct cmt_analysis *analysis)
{
    memset(analysis, 0, sizeof(*analysis));
    analysis->snapshot = snapshot;
    if (cmt_sites_find(snapshot, arena, &analysis->sites) ||
        cmt_owners_find(&analysis->sites, CMT_MEASURE_LIVE, arena, &analysis->owners) ||
        cmt_fragmentation_find(&analysis->sites, arena, &analysis->fragmentation))
        return -ENOMEM;
    return cmt_ledgers_find(snapshot, analysis->fragmentation, arena, &analysis->ledgers);
}

int cmt_analysis_run(const struct cmt_snapshot *snapshot, struct cmt_arena *arena,
                     struct cmt_analysis *analysis)
{
    if (cmt_analysis_begin(snapshot, arena, analysis) ||
        cmt_kinds_find(&analysis->sites, arena, &analysis->kinds) ||
        cmt_keepers_find(&analysis->sites, &analysis->kinds, arena, &analysis->keepers) ||
        cmt_fragmentation_find_pages(&analysis->sites, arena, &analysis->pages))
        return -ENOMEM;
    for (size_t i = 0; i < snapshot->note_count; i++)
        note(analysis, arena, snapshot->notes[i].text);
    for (uint32_t i = 0; i < snapshot->device_count; i++)
        note_device(analysis, arena, i);
    for (size_t i = 0; i < analysis->owners.library_count; i++) {
        const struct cmt_library_share *share = &analysis->owners.libraries[i];

        if (share->memory == CMT_MEMORY_PINNED)
            analysis->pinned_bytes += share->amount.bytes;
        if (share->memory == CMT_MEMORY_MANAGED)
            analysis->managed_bytes += share->amount.bytes;
        note_arena(analysis, arena, share);
    }
    return arena->failed ? -ENOMEM : 0;
}
