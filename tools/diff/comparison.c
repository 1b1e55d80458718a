#include "tools/diff/comparison.h"

#include <stdlib.h>
#include <string.h>

#include "lib/base/macros.h"
#include "tools/render/contents.h"

static void add(struct cmt_compared *row, size_t side, const char *name, uint64_t bytes)
{
    row->name = name;
    row->bytes[side] = CMT_MIN(row->bytes[side] + bytes, (uint64_t)INT64_MAX);
}

static void add_process(struct cmt_comparison *comparison, size_t side,
                        const struct cmt_analysis *analysis, struct cmt_arena *arena)
{
    struct cmt_compared *totals = comparison->totals;
    bool peak = comparison->peak;

    for (uint32_t i = 0; i < analysis->snapshot->device_count; i++) {
        struct cmt_by_kind sums = cmt_contents_of_device(analysis, i, peak, arena);

        for (enum cmt_kind kind = 0; kind < CMT_KIND_COUNT; kind++) {
            add(&comparison->kinds[kind], side, cmt_kind_words(kind), sums.bytes[kind]);
            add(&totals[CMT_TOTAL_IN_USE], side, peak ? "in use at the peak" : "in use",
                sums.bytes[kind]);
        }
        add(&totals[CMT_TOTAL_CACHED], side, "cached",
            peak ? 0 : analysis->ledgers[i].cached_bytes);
    }
    if (peak)
        return;
    add(&totals[CMT_TOTAL_MANAGED], side, "managed", analysis->managed_bytes);
    add(&totals[CMT_TOTAL_PINNED], side, "pinned", analysis->pinned_bytes);
    comparison->has_keepers &= analysis->keepers.walked;
    for (size_t i = 0; i < analysis->keepers.count; i++) {
        struct cmt_compared *row =
            CMT_ARENA_APPEND(arena, comparison->keepers, comparison->keeper_count);

        add(row, side, analysis->keepers.items[i].path, analysis->keepers.items[i].amount.bytes);
    }
}

static int by_name(const void *a, const void *b)
{
    return strcmp(((const struct cmt_compared *)a)->name, ((const struct cmt_compared *)b)->name);
}

static long long change_of(const struct cmt_compared *row)
{
    return llabs((int64_t)row->bytes[1] - (int64_t)row->bytes[0]);
}

static int by_change(const void *a, const void *b)
{
    return change_of(a) == change_of(b) ? by_name(a, b) : CMT_COMPARE(change_of(b), change_of(a));
}

/* Joins the rows of one path. Returns how many have changed, which then come first. */
static size_t join_keepers(struct cmt_compared *rows, size_t count)
{
    size_t joined = 0;

    qsort(rows, count, sizeof(*rows), by_name);
    for (size_t i = 0; i < count; i++)
        if (!joined || by_name(&rows[joined - 1], &rows[i]))
            rows[joined++] = rows[i];
        else
            for (size_t side = 0; side < 2; side++)
                add(&rows[joined - 1], side, rows[i].name, rows[i].bytes[side]);
    qsort(rows, joined, sizeof(*rows), by_change);
    while (joined && !change_of(&rows[joined - 1]))
        joined--;
    return joined;
}

void cmt_comparison_make(struct cmt_comparison *comparison)
{
    struct cmt_report *sides = comparison->sides;
    struct cmt_arena *arena = &sides[1].arena;

    comparison->has_keepers = !comparison->peak;
    for (size_t side = 0; side < 2; side++)
        for (size_t i = 0; i < sides[side].job.process_count; i++)
            add_process(comparison, side, &sides[side].job.processes[i].analysis, arena);
    comparison->keeper_count = comparison->has_keepers && comparison->keepers
                                   ? join_keepers(comparison->keepers, comparison->keeper_count)
                                   : 0;
    cmt_diff_find(&sides[0].job, &sides[1].job, arena, &comparison->sites);
}
