#include "lib/analysis/job/job.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

#include "lib/analysis/memory/host_room.h"
#include "lib/base/macros.h"
#include "lib/base/order.h"

#define NEVER UINT64_MAX

struct joiner {
    const struct cmt_job_input *inputs;
    struct cmt_job_sites *sites;
    uint32_t first; /* the input whose trouble came first, or CMT_NONE */
    const struct cmt_job *job;
    struct cmt_gpu_user *users;
};

static bool host_was_short(const struct cmt_snapshot *snapshot)
{
    struct cmt_host_room room = cmt_host_room(snapshot);

    return room.tight || room.filling;
}

/* By when it had failed or been killed, or NEVER. */
static uint64_t trouble_time_ns(const struct cmt_job_input *input)
{
    const struct cmt_snapshot *snapshot = input->snapshot;
    const struct cmt_outline *outline = input->outline;

    if (input->fate.state == CMT_STATE_FAILED)
        return snapshot->process.started_unix_ns + snapshot->failure.time_ns;
    if (input->fate.state != CMT_STATE_VANISHED)
        return NEVER;
    if (input->fate.oom_ruled_out ||
        !(input->fate.oom_killed || (outline ? outline->host_was_short : host_was_short(snapshot))))
        return NEVER;
    /* All that is certain is that it was gone when its next checkpoint fell due. */
    if (snapshot->moment.next_checkpoint_ns == CMT_UNKNOWN)
        return NEVER - 1;
    return snapshot->process.started_unix_ns + snapshot->moment.next_checkpoint_ns;
}

static int by_precedence(const void *context, uint32_t left, uint32_t right)
{
    const struct joiner *joiner = context;
    const struct cmt_process *a = &joiner->inputs[left].snapshot->process;
    const struct cmt_process *b = &joiner->inputs[right].snapshot->process;
    int order = (right == joiner->first) - (left == joiner->first);

    order = order ? order : CMT_COMPARE(a->rank, b->rank);
    return order ? order : CMT_COMPARE(a->started_unix_ns, b->started_unix_ns);
}

/* Where it computes most; before it has computed, where its rank points or it holds most. */
static uint32_t working_device(const struct cmt_analysis *analysis)
{
    const struct cmt_snapshot *snapshot = analysis->snapshot;
    uint32_t best = CMT_NONE;

    for (uint32_t i = 0; i < snapshot->device_count; i++) {
        const struct cmt_device *device = &snapshot->devices[i];
        const struct cmt_device *rival = best == CMT_NONE ? device : &snapshot->devices[best];
        uint32_t local_rank = snapshot->process.local_rank;
        int order = CMT_COMPARE(device->launch_count, rival->launch_count);

        order = order ? order : (device->ordinal == local_rank) - (rival->ordinal == local_rank);
        order = order ? order : CMT_COMPARE(device->peak_bytes, rival->peak_bytes);
        if (best == CMT_NONE || order > 0)
            best = i;
    }
    return best;
}

static int by_gpu(const void *context, uint32_t left, uint32_t right)
{
    const struct joiner *joiner = context;
    struct cmt_gpu_user user_a = joiner->users[left], user_b = joiner->users[right];
    const struct cmt_snapshot *a = joiner->job->processes[user_a.process].analysis.snapshot;
    const struct cmt_snapshot *b = joiner->job->processes[user_b.process].analysis.snapshot;
    int order = strcmp(a->process.host, b->process.host);

    /* Containers on one machine have different host names, so a UUID outranks the host. */
    if (a->devices[user_a.device].uuid[0] || b->devices[user_b.device].uuid[0])
        return strcmp(a->devices[user_a.device].uuid, b->devices[user_b.device].uuid);
    order = order ? order
                  : cmt_order_strings(cmt_snapshot_variable(a, "CUDA_VISIBLE_DEVICES"),
                                      cmt_snapshot_variable(b, "CUDA_VISIBLE_DEVICES"));
    return order
               ? order
               : CMT_COMPARE(a->devices[user_a.device].ordinal, b->devices[user_b.device].ordinal);
}

static int join_gpus(struct joiner *joiner, struct cmt_job *job, struct cmt_arena *arena)
{
    struct cmt_gpu_user *sorted;
    const uint32_t *order;
    size_t count = 0;

    for (uint32_t i = 0; i < job->process_count; i++)
        for (uint32_t j = 0; j < job->processes[i].analysis.snapshot->device_count; j++)
            if (!CMT_ARENA_PUSH(arena, joiner->users, count, {i, j}))
                return -ENOMEM;
    order = cmt_order(count, by_gpu, joiner, arena);
    sorted = CMT_ARENA_NEW(arena, struct cmt_gpu_user, count);
    job->gpus = CMT_ARENA_NEW(arena, struct cmt_job_gpu, count);
    if (!order || !sorted || !job->gpus)
        return -ENOMEM;
    for (size_t start = 0, end; start < count; start = end) {
        end = cmt_order_group_end(order, count, start, by_gpu, joiner);
        for (size_t i = start; i < end; i++) {
            sorted[i] = joiner->users[order[i]];
            job->processes[sorted[i].process].gpus[sorted[i].device] = (uint32_t)job->gpu_count;
        }
        job->gpus[job->gpu_count++] = (struct cmt_job_gpu){sorted + start, end - start};
    }
    return 0;
}

/* `sites` is NULL for a process that has no others to be compared with. */
static int draw_outline(const struct cmt_analysis *analysis, const struct cmt_fate *fate,
                        struct cmt_job_sites *sites, struct cmt_arena *arena,
                        struct cmt_outline *outline)
{
    size_t device_count = analysis->snapshot->device_count;

    *outline = (struct cmt_outline){
        .ledgers =
            cmt_arena_copy(arena, analysis->ledgers, device_count * sizeof(*analysis->ledgers)),
        .host_was_short = host_was_short(analysis->snapshot),
    };
    if (!outline->ledgers || cmt_job_find_footholds(analysis, fate, arena, outline))
        return -ENOMEM;
    for (size_t i = 0; i < device_count; i++) {
        outline->ledgers[i].neighbours = NULL;
        outline->ledgers[i].neighbour_count = 0;
        outline->ledgers[i].note = NULL;
    }
    return sites ? cmt_job_find_holdings(analysis, sites, arena, outline) : 0;
}

int cmt_job_outline(const struct cmt_job_input *input, struct cmt_job_sites *sites,
                    struct cmt_arena *arena, struct cmt_outline *outline)
{
    CMT_SCRATCH_ARENA(scratch);
    struct cmt_analysis analysis;

    if (cmt_analysis_begin(input->snapshot, &scratch, &analysis))
        return -ENOMEM;
    return draw_outline(&analysis, &input->fate, sites, arena, outline);
}

static int add_process(const struct joiner *joiner, uint32_t index, struct cmt_arena *arena,
                       struct cmt_job_process *process)
{
    const struct cmt_job_input *input = &joiner->inputs[index];
    const struct cmt_outline *outline = input->outline;
    enum cmt_state state = input->fate.state;

    process->input = index;
    process->fate = input->fate;
    process->fallout = joiner->first != CMT_NONE && joiner->first != index &&
                       (state == CMT_STATE_FAILED || state == CMT_STATE_VANISHED);
    process->gpus = CMT_ARENA_NEW(arena, uint32_t, input->snapshot->device_count);
    process->is_whole = !outline;
    if (outline) {
        process->outline = *outline;
        process->analysis.snapshot = input->snapshot;
        process->analysis.ledgers = outline->ledgers;
    } else if (cmt_analysis_run(input->snapshot, arena, &process->analysis) ||
               draw_outline(&process->analysis, &input->fate, joiner->sites, arena,
                            &process->outline)) {
        return -ENOMEM;
    }
    process->device = working_device(&process->analysis);
    return process->gpus ? 0 : -ENOMEM;
}

int cmt_job_join_outlined(const struct cmt_job_input *inputs, size_t count,
                          struct cmt_job_sites *sites, struct cmt_arena *arena, struct cmt_job *job)
{
    struct joiner joiner = {
        .inputs = inputs, .sites = count > 1 ? sites : NULL, .first = CMT_NONE, .job = job};
    uint64_t first_ns = NEVER;
    const uint32_t *order;

    *job = (struct cmt_job){.processes = CMT_ARENA_NEW(arena, struct cmt_job_process, count)};
    for (uint32_t i = 0; i < count; i++) {
        uint64_t time_ns = trouble_time_ns(&inputs[i]);

        if (time_ns < first_ns) {
            first_ns = time_ns;
            joiner.first = i;
        }
    }
    order = cmt_order(count, by_precedence, &joiner, arena);
    if (!order || !job->processes)
        return -ENOMEM;
    for (; job->process_count < count; job->process_count++)
        if (add_process(&joiner, order[job->process_count], arena,
                        &job->processes[job->process_count]))
            return -ENOMEM;
    if (join_gpus(&joiner, job, arena) || cmt_job_find_strays(job, arena))
        return -ENOMEM;
    return count > 1 ? cmt_job_find_outliers(job, sites->count, arena) : 0;
}

int cmt_job_join(const struct cmt_job_input *inputs, size_t count, struct cmt_arena *arena,
                 struct cmt_job *job)
{
    return cmt_job_join_outlined(inputs, count, &(struct cmt_job_sites){.arena = arena}, arena,
                                 job);
}

const struct cmt_job_process *cmt_job_find(const struct cmt_job *job, uint32_t rank, uint32_t pid)
{
    for (size_t i = 0; i < job->process_count; i++) {
        const struct cmt_process *process = &job->processes[i].analysis.snapshot->process;

        if ((rank == CMT_NONE || process->rank == rank) && (pid == CMT_NONE || process->pid == pid))
            return &job->processes[i];
    }
    return NULL;
}

const char *cmt_job_process_name(const struct cmt_job_process *process, struct cmt_arena *arena)
{
    const struct cmt_process *identity = &process->analysis.snapshot->process;

    if (identity->rank != CMT_NONE)
        return cmt_arena_printf(arena, "rank %" PRIu32, identity->rank);
    return cmt_arena_printf(arena, "pid %" PRIu32, identity->pid);
}
