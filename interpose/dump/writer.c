#include "interpose/dump/writer.h"

#include "interpose/base/clock.h"
#include "interpose/base/thread.h"
#include "interpose/dump/store.h"
#include "interpose/keepers/descriptions.h"
#include "interpose/keepers/results.h"
#include "interpose/probe/gpus.h"
#include "interpose/probe/neighbours.h"
#include "interpose/probe/packages.h"
#include "interpose/probe/self.h"
#include "interpose/record/record.h"
#include "interpose/stack/stack.h"

/* A little more than the writer's own patience with NVML and the disk together. */
#define PROGRAM_PATIENCE_NS (4500 * CMT_MILLISECOND_NS)

struct cmt_worker cmt_writer CMT_PROCESS_LOCAL;
uint64_t cmt_writer_promised_ns;

bool cmt_writer_await(struct cmt_task *task)
{
    cmt_worker_submit(&cmt_writer, task);
    return cmt_worker_wait(&cmt_writer, task, PROGRAM_PATIENCE_NS);
}

static void sample_host(const struct cmt_host *host)
{
    cmt_record_sample(CMT_GAUGE_RESIDENT, CMT_NONE, host->resident_bytes);
    cmt_record_sample(CMT_GAUGE_AVAILABLE, CMT_NONE, host->available_bytes);
    cmt_record_sample(CMT_GAUGE_CGROUP_USED, CMT_NONE, host->cgroup_used_bytes);
}

static bool is_asked_for(const struct cmt_snapshot *snapshot)
{
    return snapshot->moment.reason == CMT_REASON_FAILURE ||
           snapshot->moment.reason == CMT_REASON_REQUEST;
}

int cmt_writer_complete(struct cmt_snapshot *snapshot)
{
    uint64_t age_ns = cmt_clock_now_ns() - cmt_record_origin_ns() - snapshot->moment.time_ns;

    snapshot->moment.taken_unix_ns = cmt_store_unix_ns() - age_ns;
    cmt_record_sort(snapshot);
    cmt_descriptions_export_shapes(snapshot);
    /* What keeps a block may change. A dump that is asked for gets a walk of its own, later. */
    cmt_results_apply(snapshot, is_asked_for(snapshot) ? CMT_NEVER : 0);
    cmt_probe_process(snapshot);
    cmt_probe_host(&snapshot->host, &snapshot->arena);
    sample_host(&snapshot->host);
    cmt_gpus_describe(snapshot);
    if (snapshot->moment.reason == CMT_REASON_FAILURE)
        cmt_neighbours_find_openers(snapshot);
    if (snapshot->moment.reason != CMT_REASON_EXIT && cmt_writer_promised_ns != CMT_NEVER)
        snapshot->moment.next_checkpoint_ns = cmt_writer_promised_ns - cmt_record_origin_ns();
    if (cmt_stack_export(snapshot) != 0)
        return cmt_store_lost();
    cmt_packages_describe(snapshot);
    return snapshot->arena.failed ? cmt_store_lost() : 0;
}

struct cmt_snapshot *cmt_writer_take(enum cmt_reason reason, uint32_t exit_status)
{
    cmt_gpus_read(reason);

    struct cmt_snapshot *snapshot = cmt_record_snapshot(reason, exit_status);

    if (snapshot && cmt_writer_complete(snapshot) == 0)
        return snapshot;
    cmt_store_lost();
    cmt_snapshot_free(snapshot);
    return NULL;
}
