/* Memory that processes of this job have put on a GPU that is not theirs. */
#include "lib/analysis/verdict/causes.h"

#define STRAYS_NAMED 3

static const struct cmt_neighbour *find_neighbour(const struct cmt_inquiry *inquiry, uint32_t pid)
{
    for (size_t i = 0; i < inquiry->ledger->neighbour_count; i++)
        if (inquiry->ledger->neighbours[i].pid == pid)
            return &inquiry->ledger->neighbours[i];
    return NULL;
}

/* What another process's stray held at the failure, which its own dump may be too old to say. */
static uint64_t held_at_failure(const struct cmt_inquiry *inquiry, const struct cmt_stray *stray)
{
    const struct cmt_job_process *process = &inquiry->job->processes[stray->process];
    uint32_t pid = process->analysis.ledgers[stray->device].own_pid;
    const struct cmt_neighbour *listed = find_neighbour(inquiry, pid);

    if (!stray->process || !cmt_inquiry_is_failing_gpu(inquiry, process, stray->device))
        return 0;
    if (listed && listed->bytes != CMT_UNKNOWN)
        return listed->bytes;
    if (process->fate.exit_status != CMT_NONE &&
        process->fate.last_seen_unix_ns <
            inquiry->snapshot->process.started_unix_ns + inquiry->failure->time_ns)
        return 0;
    if (process->analysis.ledgers[stray->device].overhead_bytes == CMT_UNKNOWN)
        return stray->bytes + cmt_inquiry_context_bytes(inquiry);
    return stray->bytes;
}

struct cmt_suspicion cmt_weigh_wrong_device(const struct cmt_inquiry *inquiry)
{
    struct cmt_suspicion suspicion = {.ceiling = CMT_CONFIDENCE_MEDIUM};

    for (size_t i = 0; i < inquiry->job->stray_count; i++) {
        const struct cmt_stray *stray = &inquiry->job->strays[i];
        uint64_t bytes = held_at_failure(inquiry, stray);

        suspicion.bytes = CMT_MIN(suspicion.bytes + bytes, cmt_inquiry_foreign_bytes(inquiry));
        if (bytes && stray->certain) {
            suspicion.ceiling = CMT_CONFIDENCE_HIGH;
            suspicion.regardless = true;
        }
    }
    return suspicion;
}

void cmt_show_stray(struct cmt_inquiry *inquiry, const struct cmt_stray *stray)
{
    const struct cmt_analysis *analysis = &inquiry->job->processes[stray->process].analysis;
    const struct cmt_snapshot *snapshot = analysis->snapshot;
    enum cmt_sentence sentence = CMT_SAY_STRAY_CONTEXT;
    const char *text;

    if (cmt_sites_loads_checkpoint(&analysis->sites, stray->stack))
        sentence = CMT_SAY_STRAY_CHECKPOINT;
    else if (stray->tensor_bytes ||
             (snapshot->failure.number && stray->stack == snapshot->failure.stack))
        sentence = CMT_SAY_STRAY_MEMORY;
    text = cmt_inquiry_words(inquiry, sentence,
                             CMT_FACTS(.process = stray->process, .stack = stray->stack,
                                       .count = stray->own_ordinal,
                                       .other_count = snapshot->devices[stray->device].ordinal));
    cmt_inquiry_show(
        inquiry,
        stray->bytes ? CMT_WORDS(inquiry, HOLDS_THERE, .name = text, .bytes = stray->bytes) : text);
}

/* Copying a checkpoint off the wrong GPU can open contexts on still others: mend the load. */
static const struct cmt_stray *root_stray(const struct cmt_job *job, const struct cmt_stray *stray)
{
    const struct cmt_sites *sites = &job->processes[stray->process].analysis.sites;

    for (size_t i = 0; !stray->tensor_bytes && i < job->stray_count; i++)
        if (job->strays[i].process == stray->process &&
            cmt_sites_loads_checkpoint(sites, job->strays[i].stack))
            return &job->strays[i];
    return stray;
}

static void advise_on_stray(struct cmt_inquiry *inquiry, const struct cmt_stray *stray,
                            uint64_t bytes)
{
    const struct cmt_sites *sites = &inquiry->job->processes[stray->process].analysis.sites;
    enum cmt_advice advice = CMT_ADVICE_SET_DEVICE;

    if (cmt_sites_loads_checkpoint(sites, stray->stack))
        advice = CMT_ADVICE_MAP_LOCATION;
    else if (sites->snapshot->process.local_rank == CMT_NONE)
        advice = CMT_ADVICE_USE_OWN_GPU;
    cmt_inquiry_advise(inquiry, advice,
                       CMT_FACTS(.process = stray->process, .stack = stray->stack,
                                 .count = stray->own_ordinal, .bytes = stray->process ? bytes : 0));
}

void cmt_explain_wrong_device(struct cmt_inquiry *inquiry, uint64_t bytes)
{
    const struct cmt_stray *first = NULL;
    size_t count = 0;

    for (size_t i = 0; i < inquiry->job->stray_count; i++) {
        const struct cmt_stray *stray = &inquiry->job->strays[i];

        if (stray->process ? !held_at_failure(inquiry, stray)
                           : !cmt_inquiry_is_failing_gpu(inquiry, inquiry->process, stray->device))
            continue;
        if (!first || !stray->process)
            first = stray;
        if (count++ < STRAYS_NAMED || !stray->process)
            cmt_show_stray(inquiry, stray);
    }
    if (!first)
        return;
    if (!first->process)
        CMT_SUMMARIZE(inquiry, OWN_STRAY, .count = inquiry->device->ordinal,
                      .other_count = first->own_ordinal);
    else if (count == 1)
        CMT_SUMMARIZE(inquiry, STRAY_HOLDS, .bytes = bytes);
    else
        CMT_SUMMARIZE(inquiry, STRAYS_HOLD, .bytes = bytes, .count = count);
    if (root_stray(inquiry->job, first) != first)
        cmt_show_stray(inquiry, root_stray(inquiry->job, first));
    advise_on_stray(inquiry, root_stray(inquiry->job, first), bytes);
}
