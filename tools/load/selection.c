#include "tools/load/selection.h"

#include "tools/io/diagnostic.h"

static struct cmt_catalog_entry *entry_of(const struct cmt_selection *selection, size_t input)
{
    return &selection->catalog->entries[selection->entries[input]];
}

static bool read_whole(struct cmt_selection *selection, size_t input)
{
    struct cmt_catalog_entry *entry = entry_of(selection, input);
    struct cmt_snapshot *whole;

    if (!cmt_catalog_open(selection->catalog, selection->entries[input], CMT_EXTENT_WHOLE, &whole,
                          NULL))
        return false;
    cmt_snapshot_free(entry->snapshot);
    entry->snapshot = whole;
    entry->outline = NULL;
    cmt_source_lines_resolve(selection->symbols, whole);
    return true;
}

/*
 * An outline needs only how much is idle in regions, which the accounts tell as well as the blocks.
 * That may not be so if allocators share regions, or if blocks lie in none, which a note then says.
 */
static bool open_for_outline(struct cmt_catalog *catalog, size_t entry,
                             struct cmt_snapshot **snapshot, struct cmt_snapshot **summary)
{
    if (!cmt_catalog_open(catalog, entry, CMT_EXTENT_WITHOUT_BLOCKS, snapshot, summary))
        return false;

    bool has_several_allocators = (*snapshot)->allocator_count > CMT_ALLOCATOR_DRIVER + 2;

    if (!(*snapshot)->region_count || !(has_several_allocators || (*snapshot)->note_count))
        return true;
    cmt_snapshot_free(*snapshot);
    cmt_snapshot_free(*summary);
    return cmt_catalog_open(catalog, entry, CMT_EXTENT_WHOLE, snapshot, summary);
}

static bool read_outline(struct cmt_selection *selection, size_t input)
{
    struct cmt_catalog *catalog = selection->catalog;
    struct cmt_catalog_entry *entry = entry_of(selection, input);
    struct cmt_outline *outline = CMT_ARENA_NEW(&catalog->arena, struct cmt_outline, 1);
    struct cmt_snapshot *whole, *summary;

    if (!open_for_outline(catalog, selection->entries[input], &whole, &summary))
        return false;
    entry->snapshot = summary;
    entry->outline = outline;
    cmt_source_lines_resolve(selection->symbols, whole);
    cmt_job_outline(&(struct cmt_job_input){whole, .fate = selection->inputs[input].fate},
                    &selection->sites, &catalog->arena, outline);
    cmt_snapshot_free(whole);
    return true;
}

/* Goes on past a damaged dump, so that one more choice deals with all of them. */
static bool read_all(struct cmt_selection *selection)
{
    bool outlines = selection->detail.is_limited && selection->count > 1;
    bool are_sound = true;

    for (size_t i = 0; i < selection->count; i++) {
        if (entry_of(selection, i)->snapshot)
            continue;
        cmt_progress("reading dump %zu of %zu", i + 1, selection->count);
        are_sound &= outlines ? read_outline(selection, i) : read_whole(selection, i);
    }
    return are_sound;
}

static bool is_tenant(const struct cmt_snapshot *snapshot, uint32_t device, uint32_t pid)
{
    for (size_t i = 0; i < snapshot->tenant_count; i++)
        if (snapshot->tenants[i].device == device && snapshot->tenants[i].pid == pid)
            return true;
    return false;
}

/* The verdict is about the first process, and about those that hold memory on its GPUs. */
static void mark_wanted(const struct cmt_job *job, struct cmt_detail detail, bool *is_wanted)
{
    const struct cmt_job_process *first = job->processes;
    const struct cmt_job_process *focus = cmt_job_find(job, detail.rank, detail.pid);

    is_wanted[0] = is_wanted[focus ? focus - first : 0] = true;
    for (uint32_t device = 0; device < first->analysis.snapshot->device_count; device++) {
        const struct cmt_job_gpu *gpu = &job->gpus[first->gpus[device]];

        for (const struct cmt_gpu_user *user = gpu->users; user < gpu->users + gpu->user_count;
             user++)
            is_wanted[user->process] |=
                is_tenant(first->analysis.snapshot, device,
                          job->processes[user->process].analysis.ledgers[user->device].own_pid);
        for (const struct cmt_stray *stray = job->strays;
             stray && stray < job->strays + job->stray_count; stray++)
            is_wanted[stray->process] |=
                job->processes[stray->process].gpus[stray->device] == first->gpus[device];
    }
}

/* Returns how many more it has read in full, or -1 if one proved damaged. */
static int read_wanted(struct cmt_selection *selection, const struct cmt_job *job,
                       struct cmt_arena *arena)
{
    bool *is_wanted = CMT_ARENA_NEW(arena, bool, job->process_count);
    int count = 0;

    mark_wanted(job, selection->detail, is_wanted);
    for (size_t i = 0; i < job->process_count; i++) {
        if (!is_wanted[i] || job->processes[i].is_whole)
            continue;
        if (!read_whole(selection, job->processes[i].input))
            return -1;
        count++;
    }
    return count;
}

bool cmt_selection_join(struct cmt_selection *selection, struct cmt_arena *arena,
                        struct cmt_job *job)
{
    int read_count;

    if (!read_all(selection))
        return false;
    /* A live process may have replaced its dump, so the job is joined anew after any is read. */
    do {
        cmt_arena_release(arena);
        for (size_t i = 0; i < selection->count; i++) {
            selection->inputs[i].snapshot = entry_of(selection, i)->snapshot;
            selection->inputs[i].outline = entry_of(selection, i)->outline;
        }
        cmt_job_join_outlined(selection->inputs, selection->count, &selection->sites, arena, job);
        read_count = read_wanted(selection, job, arena);
    } while (read_count > 0);
    return read_count == 0;
}
