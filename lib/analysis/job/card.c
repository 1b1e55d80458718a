/* What is kept of a dump while its run is not the one that is shown. */
#include "lib/analysis/job/runs.h"
#include "lib/analysis/memory/host_room.h"
#include "lib/frameworks/launchers.h"

static const char *name_launch(const struct cmt_snapshot *snapshot, struct cmt_arena *scratch)
{
    const char *launch = "";

    for (unsigned i = 0; i < CMT_LAUNCH_VARIABLE_COUNT; i++) {
        const char *value = cmt_snapshot_variable(snapshot, CMT_LAUNCH_VARIABLE(i));

        if (value)
            launch = cmt_arena_printf(scratch, "%s%u=%s\n", launch, i, value);
    }
    /* A script may set the port in its workers and not in itself; that is no other launch. */
    if (snapshot->process.rank != CMT_NONE && snapshot->process.world_size != CMT_NONE) {
        const char *port = cmt_snapshot_variable(snapshot, "MASTER_PORT");

        if (snapshot->process.world_size > 1)
            launch = cmt_arena_printf(scratch, "%s%u:%s", launch, snapshot->process.world_size,
                                      port ? port : "");
    }
    return launch;
}

static const char *copy_text(const char *text, struct cmt_arena *arena)
{
    if (!text)
        return NULL;
    return text[0] ? cmt_arena_string(arena, text) : "";
}

struct cmt_card cmt_runs_card(const struct cmt_sighting *sighting, uint64_t now_unix_ns,
                              struct cmt_arena *arena)
{
    const struct cmt_snapshot *snapshot = sighting->snapshot;
    uint32_t *pids = CMT_ARENA_NEW(arena, uint32_t, snapshot->tenant_count);
    CMT_SCRATCH_ARENA(scratch);
    struct cmt_card card = {
        .host = copy_text(snapshot->process.host, arena),
        .command = copy_text(snapshot->process.command, arena),
        .label = copy_text(snapshot->moment.label, arena),
        .launch = copy_text(name_launch(snapshot, &scratch), arena),
        .run_id = copy_text(cmt_snapshot_variable(snapshot, "CUMEMTRACE_RUN"), arena),
        .restarts = copy_text(cmt_snapshot_variable(snapshot, CMT_AGENT_RESTARTS), arena),
        .pid = snapshot->process.pid,
        .parent_pid = snapshot->process.parent_pid,
        .rank = snapshot->process.rank,
        .reason = snapshot->moment.reason,
        .pid_namespace = snapshot->process.pid_namespace,
        .started_unix_ns = snapshot->process.started_unix_ns,
        .taken_unix_ns = snapshot->moment.taken_unix_ns,
        .sequence = snapshot->moment.sequence,
        .failure_number = snapshot->failure.number,
        .recovered_through = snapshot->moment.recovered_through,
        .tenant_pids = pids,
        .has_devices = snapshot->device_count,
        .host_was_tight = cmt_host_room(snapshot).tight,
        .fate = cmt_runs_fate(sighting, now_unix_ns),
    };

    for (; pids && card.tenant_count < snapshot->tenant_count; card.tenant_count++)
        pids[card.tenant_count] = snapshot->tenants[card.tenant_count].pid;
    arena->failed |= scratch.failed;
    return card;
}
