#include "lib/analysis/verdict/peers.h"

#include "lib/analysis/leaks/curve.h"
#include "lib/analysis/sites/frame_names.h"

/* A line that holds less than this part of a neighbour's memory explains nothing. */
#define NAMED_ONE_IN 10

struct holder {
    const struct cmt_owner *owner; /* or NULL */
    uint64_t bytes;
};

static const struct cmt_job_process *whole_peer(const struct cmt_inquiry *inquiry, uint32_t index)
{
    return index != CMT_NONE && inquiry->job->processes[index].is_whole
               ? &inquiry->job->processes[index]
               : NULL;
}

/* A dump that is older than the failure gives the level that it ended with. */
static struct cmt_point at_failure(const struct cmt_inquiry *inquiry,
                                   const struct cmt_snapshot *snapshot,
                                   const struct cmt_point *points)
{
    uint32_t count = snapshot->timeline.interval_count;
    uint64_t interval = (inquiry->snapshot->process.started_unix_ns + inquiry->failure->time_ns -
                         snapshot->process.started_unix_ns) /
                        snapshot->timeline.interval_ns;

    if (!count)
        return (struct cmt_point){0};
    if (interval < count)
        return points[interval];
    return (struct cmt_point){points[count - 1].end, points[count - 1].end, points[count - 1].end};
}

static struct cmt_point gauge_at_failure(const struct cmt_inquiry *inquiry,
                                         const struct cmt_snapshot *snapshot,
                                         enum cmt_gauge_kind kind, uint32_t device)
{
    struct cmt_point points[CMT_MAX_INTERVALS] = {0};

    cmt_curve_add_gauge(snapshot, kind, device, points);
    return at_failure(inquiry, snapshot, points);
}

static uint64_t owned_at_failure(const struct cmt_inquiry *inquiry,
                                 const struct cmt_snapshot *snapshot, const struct cmt_owner *owner)
{
    struct cmt_point points[CMT_MAX_INTERVALS] = {0};

    for (size_t i = 0; i < owner->account_count; i++)
        cmt_curve_add_series(snapshot->accounts[owner->accounts[i]].history, points,
                             snapshot->timeline.interval_count);
    return at_failure(inquiry, snapshot, points).peak;
}

static struct holder find_largest(const struct cmt_inquiry *inquiry,
                                  const struct cmt_job_process *peer)
{
    const struct cmt_snapshot *snapshot = peer->analysis.snapshot;
    const struct cmt_owners *owners = &peer->analysis.owners;
    struct holder largest = {0};

    for (size_t i = 0; i < owners->total_count; i++) {
        struct holder holder = {&owners->items[i], 0};

        if (holder.owner->memory != CMT_MEMORY_DEVICE ||
            !cmt_inquiry_is_failing_gpu(inquiry, peer, holder.owner->device))
            continue;
        holder.bytes = owned_at_failure(inquiry, snapshot, holder.owner);
        if (holder.bytes > largest.bytes)
            largest = holder;
    }
    return largest;
}

const char *cmt_peers_describe(const struct cmt_inquiry *inquiry, uint32_t index,
                               const struct cmt_neighbour *neighbour)
{
    const struct cmt_job_process *peer = &inquiry->job->processes[index];
    struct holder largest = peer->is_whole ? find_largest(inquiry, peer) : (struct holder){0};
    const char *text = CMT_WORDS(inquiry, IS_TRACED,
                                 .name = peer->analysis.snapshot->process.rank == CMT_NONE
                                             ? CMT_WORDS(inquiry, TRACED_TOO, 0)
                                             : cmt_job_process_name(peer, inquiry->arena));

    if (!largest.owner ||
        (neighbour->bytes != CMT_UNKNOWN && largest.bytes < neighbour->bytes / NAMED_ONE_IN))
        return text;
    return CMT_WORDS(inquiry, LARGEST_PART, .name = text, .process = index,
                     .stack = largest.owner->stack,
                     .bytes = CMT_MIN(largest.bytes, neighbour->bytes));
}

/* A neighbour that has paused its work keeps its allocator's cache. */
void cmt_peers_offer_idle_cache(struct cmt_inquiry *inquiry, uint32_t index)
{
    const struct cmt_job_process *peer = whole_peer(inquiry, index);
    const struct cmt_snapshot *snapshot = peer ? peer->analysis.snapshot : NULL;

    for (size_t i = 0; peer && i < snapshot->region_count; i++) {
        const struct cmt_region *region = &snapshot->regions[i];

        if (!cmt_inquiry_is_failing_gpu(inquiry, peer, region->device))
            continue;

        uint64_t held_bytes =
            gauge_at_failure(inquiry, snapshot, CMT_GAUGE_HELD, region->device).floor;
        uint64_t used_bytes =
            gauge_at_failure(inquiry, snapshot, CMT_GAUGE_IN_USE, region->device).peak;
        struct cmt_facts facts = {.process = index, .allocator = region->allocator};

        if (held_bytes >= used_bytes + CMT_MAX(used_bytes, inquiry->short_bytes) &&
            cmt_inquiry_advise(inquiry, CMT_ADVICE_EMPTY_IN_PEER, &facts))
            CMT_SHOW(inquiry, IDLE_IN_PEER, .bytes = held_bytes - used_bytes, .process = index,
                     .allocator = region->allocator);
        return;
    }
}

/* An engine that serves a model takes the room for its cache once, with no data in it. */
static bool is_reserve(const struct cmt_inquiry *inquiry, const struct cmt_analysis *analysis,
                       const struct cmt_account *account)
{
    enum cmt_purpose purpose = analysis->sites.origins[account->stack].purpose;
    const char *name = cmt_tensors_operator(analysis->snapshot, account->stack, inquiry->arena);

    return purpose == CMT_PURPOSE_CACHE ||
           (purpose == CMT_PURPOSE_INPUTS && account->allocation_count == account->at_peak.count &&
            name && cmt_names_contain_any(name, "empty zeros"));
}

void cmt_peers_offer_smaller_reserve(struct cmt_inquiry *inquiry, uint32_t index,
                                     const struct cmt_neighbour *neighbour)
{
    const struct cmt_job_process *peer = whole_peer(inquiry, index);
    struct holder largest = peer ? find_largest(inquiry, peer) : (struct holder){0};

    if (!largest.owner || largest.bytes <= neighbour->bytes / 2)
        return;
    for (size_t i = 0; i < largest.owner->account_count; i++) {
        const struct cmt_account *account =
            &peer->analysis.snapshot->accounts[largest.owner->accounts[i]];

        if (account->at_peak.bytes > largest.bytes / 2 &&
            is_reserve(inquiry, &peer->analysis, account))
            CMT_ADVISE(inquiry, SHRINK_IN_PEER, .process = index, .stack = account->stack,
                       .count = neighbour->pid);
    }
}
