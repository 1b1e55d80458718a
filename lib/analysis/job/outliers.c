/* Which sites make one process of a job hold more, or less, than the median process. */
#include <errno.h>
#include <stdlib.h>

/* The table grows in the arena of the `sites` that are being added to. */
#define HASH_NONFATAL_OOM 1
#define uthash_malloc(size) cmt_arena_array(sites->arena, size, 1)
#define uthash_free(memory, size) ((void)0)
#include <uthash.h>

#include "lib/analysis/job/job.h"
#include "lib/base/macros.h"
#include "lib/base/order.h"
#include "lib/base/units.h"

#define MAX_OUTLIERS 3
#define OWNERS_COMPARED 256 /* of each process; the smaller ones cannot be material */
#define MATERIAL_SHARE 0.05 /* of what the process has in use */
#define MATERIAL_BYTES CMT_MIB

struct cmt_job_site_entry {
    uint64_t hash;
    struct cmt_job_site site;
    UT_hash_handle hh;
};

/* Known by its hash alone, since the snapshot in which it was first met may be gone. */
static struct cmt_job_site *site_of(struct cmt_job_sites *sites,
                                    const struct cmt_analysis *analysis,
                                    const struct cmt_owner *owner)
{
    uint64_t hash = cmt_frame_hash(analysis->snapshot, owner->site);
    struct cmt_job_site_entry *entry;

    hash = hash * 31 +
           (owner->via == owner->site ? hash : cmt_frame_hash(analysis->snapshot, owner->via));
    HASH_FIND(hh, sites->table, &hash, sizeof(hash), entry);
    if (!entry && (entry = CMT_ARENA_NEW(sites->arena, struct cmt_job_site_entry, 1))) {
        entry->hash = hash;
        entry->site.name =
            cmt_sites_describe(&analysis->sites, owner->site, owner->via, sites->arena);
        entry->site.number = sites->count++;
        HASH_ADD(hh, sites->table, hash, sizeof(hash), entry);
    }
    return entry ? &entry->site : NULL;
}

int cmt_job_find_holdings(const struct cmt_analysis *analysis, struct cmt_job_sites *sites,
                          struct cmt_arena *arena, struct cmt_outline *outline)
{
    size_t owner_count = CMT_MIN(analysis->owners.count, OWNERS_COMPARED);
    struct cmt_holding *holdings = CMT_ARENA_NEW(arena, struct cmt_holding, owner_count);

    outline->holdings = holdings;
    for (size_t i = 0; holdings && i < owner_count; i++) {
        const struct cmt_owner *owner = &analysis->owners.items[i];
        struct cmt_job_site *site;

        if (owner->memory != CMT_MEMORY_DEVICE || owner->device == CMT_NONE)
            continue;
        if (!(site = site_of(sites, analysis, owner)))
            return -ENOMEM;
        if (site->slot >= outline->holding_count || holdings[site->slot].job_site != site) {
            site->slot = outline->holding_count++;
            holdings[site->slot] = (struct cmt_holding){site, owner->site, owner->via, 0};
        }
        holdings[site->slot].bytes += owner->amount.bytes;
    }
    return holdings && !sites->arena->failed ? 0 : -ENOMEM;
}

static int64_t excess_bytes(const struct cmt_outlier *outlier)
{
    return (int64_t)(outlier->bytes - outlier->median_bytes);
}

static void consider(struct cmt_job_process *process, struct cmt_outlier outlier)
{
    uint64_t larger = CMT_MAX(outlier.bytes, outlier.median_bytes);
    uint64_t difference = larger - CMT_MIN(outlier.bytes, outlier.median_bytes);
    uint64_t in_use_bytes = 0;
    size_t at = process->outlier_count;

    for (size_t i = 0; i < process->analysis.snapshot->device_count; i++)
        in_use_bytes += process->analysis.ledgers[i].in_use_bytes;
    if (difference < MATERIAL_BYTES || difference < larger / 5 ||
        (double)difference < MATERIAL_SHARE * (double)in_use_bytes)
        return;
    for (; at && excess_bytes(&process->outliers[at - 1]) < excess_bytes(&outlier); at--)
        if (at < MAX_OUTLIERS)
            process->outliers[at] = process->outliers[at - 1];
    if (at < MAX_OUTLIERS)
        process->outliers[at] = outlier;
    process->outlier_count = CMT_MIN(process->outlier_count + 1, MAX_OUTLIERS);
}

/* What the processes hold at one site. */
struct spread {
    size_t count;
    uint64_t *bytes; /* of each that holds any */
    uint64_t median_bytes;
};

#define EACH_HOLDING(job, process, holding)                                 \
    for (struct cmt_job_process *process = (job)->processes;                \
         process < (job)->processes + (job)->process_count; process++)      \
        for (const struct cmt_holding *holding = process->outline.holdings; \
             holding < process->outline.holdings + process->outline.holding_count; holding++)

/* The workers that have nothing at the site count as holding 0 there. */
static uint64_t median_bytes(const struct spread *spread, size_t worker_count)
{
    size_t middle = (worker_count - 1) / 2, absent = worker_count - spread->count;

    if (!spread->count || middle < absent)
        return 0;
    qsort(spread->bytes, spread->count, sizeof(*spread->bytes), cmt_order_sizes);
    return spread->bytes[middle - absent];
}

static struct spread *find_spreads(const struct cmt_job *job, size_t site_count,
                                   struct cmt_arena *scratch)
{
    struct spread *spreads = CMT_ARENA_NEW(scratch, struct spread, site_count);
    size_t worker_count = 0; /* a launcher, which touches no GPU, is no worker */

    if (!spreads)
        return NULL;
    EACH_HOLDING(job, process, holding)
    {
        struct spread *spread = &spreads[holding->job_site->number];

        CMT_ARENA_PUSH(scratch, spread->bytes, spread->count, holding->bytes);
    }
    for (size_t i = 0; i < job->process_count; i++)
        worker_count += job->processes[i].device != CMT_NONE;
    for (size_t i = 0; i < site_count; i++)
        spreads[i].median_bytes = median_bytes(&spreads[i], worker_count);
    return scratch->failed ? NULL : spreads;
}

int cmt_job_find_outliers(struct cmt_job *job, size_t site_count, struct cmt_arena *arena)
{
    CMT_SCRATCH_ARENA(scratch);
    const struct spread *spreads = find_spreads(job, site_count, &scratch);

    for (size_t i = 0; i < job->process_count; i++)
        job->processes[i].outliers = CMT_ARENA_NEW(arena, struct cmt_outlier, MAX_OUTLIERS);
    if (!spreads || arena->failed)
        return -ENOMEM;
    EACH_HOLDING(job, process, holding)
    {
        consider(process, (struct cmt_outlier){holding->site, holding->via, holding->job_site,
                                               holding->bytes,
                                               spreads[holding->job_site->number].median_bytes});
    }
    return 0;
}
