/* Prometheus's text format. docs/fleet.md lists the metrics. What is not known has no sample. */
#include <inttypes.h>
#include <string.h>

#include "lib/analysis/leaks/leaks.h"
#include "lib/base/macros.h"
#include "lib/base/order.h"
#include "lib/base/text.h"
#include "lib/base/units.h"
#include "tools/export/formats.h"

/* Each has about ten series for each GPU that it uses. */
#define MOST_PROCESSES 256

struct metrics {
    FILE *stream;
    const struct cmt_report *report;
    struct cmt_arena arena;
    const uint32_t *order; /* of the job's processes */
    size_t count;          /* of those that get series */
    const char *name;      /* of the metric being written */
};

static void begin_metric(struct metrics *metrics, const char *name, const char *help)
{
    metrics->name = name;
    fprintf(metrics->stream, "# HELP %s %s\n# TYPE %s gauge\n", name, help, name);
}

static void write_label(struct metrics *metrics, const char *name, const char *text)
{
    fprintf(metrics->stream, ",%s=\"", name);
    for (const char *at = cmt_text_printable(&metrics->arena, text); *at; at++)
        fprintf(metrics->stream, *at == '"' || *at == '\\' ? "\\%c" : "%c", *at);
    fputc('"', metrics->stream);
}

/* In containers many processes have the same pid, so the start is part of a process's name. */
static void begin_sample(struct metrics *metrics, const struct cmt_snapshot *snapshot,
                         uint32_t device)
{
    const struct cmt_process *process = &snapshot->process;

    fprintf(metrics->stream, "%s{pid=\"%" PRIu32 "\",started=\"%" PRIu64 "\"", metrics->name,
            process->pid, process->started_unix_ns / CMT_MILLISECOND_NS);
    write_label(metrics, "host", process->host);
    if (process->rank != CMT_NONE)
        fprintf(metrics->stream, ",rank=\"%" PRIu32 "\"", process->rank);
    if (device == CMT_NONE)
        return;
    fprintf(metrics->stream, ",gpu=\"%" PRIu32 "\"", snapshot->devices[device].ordinal);
    write_label(metrics, "uuid", snapshot->devices[device].uuid);
}

static void end_sample(struct metrics *metrics, double value)
{
    fprintf(metrics->stream, "} %.15g\n", value);
}

static void write_ledger(struct metrics *metrics, const struct cmt_analysis *analysis,
                         uint32_t device)
{
    for (enum cmt_ledger_row row = 0; row < CMT_ROW_COUNT; row++) {
        const char *key = cmt_ledger_rows[row].key;
        int64_t bytes;

        if (!cmt_ledger_row(&analysis->ledgers[device], row, &bytes))
            continue;
        begin_sample(metrics, analysis->snapshot, device);
        fprintf(metrics->stream, ",row=\"%.*s\"", (int)(strlen(key) - strlen("_bytes")), key);
        end_sample(metrics, (double)bytes);
    }
}

static void write_total(struct metrics *metrics, const struct cmt_analysis *analysis,
                        uint32_t device)
{
    if (analysis->ledgers[device].total_bytes == CMT_UNKNOWN)
        return;
    begin_sample(metrics, analysis->snapshot, device);
    end_sample(metrics, (double)analysis->ledgers[device].total_bytes);
}

static void write_peak(struct metrics *metrics, const struct cmt_analysis *analysis,
                       uint32_t device)
{
    begin_sample(metrics, analysis->snapshot, device);
    end_sample(metrics, (double)analysis->snapshot->devices[device].peak_bytes);
}

/* Of the fastest leak: its time already counts all else that grows on that GPU. */
static void write_time_left(struct metrics *metrics, const struct cmt_analysis *analysis,
                            uint32_t device)
{
    CMT_SCRATCH_ARENA(scratch);
    struct cmt_leaks leaks = {0};

    cmt_leaks_find(analysis, &scratch, &leaks);
    for (size_t i = 0; i < leaks.count; i++) {
        const struct cmt_leak *leak = &leaks.items[i];

        if (leak->owner->device != device || leak->owner->memory != CMT_MEMORY_DEVICE ||
            leak->growth.seconds_to_full < 0)
            continue;
        begin_sample(metrics, analysis->snapshot, device);
        write_label(metrics, "site",
                    cmt_frame_describe(analysis->snapshot, leak->owner->site, &scratch));
        end_sample(metrics, leak->growth.seconds_to_full);
        break;
    }
}

static const struct device_metric {
    const char *name;
    const char *help;
    void (*write)(struct metrics *metrics, const struct cmt_analysis *analysis, uint32_t device);
} device_metrics[] = {
    {"cumemtrace_ledger_bytes", "Where a GPU's memory is, as one process sees it.", write_ledger},
    {"cumemtrace_total_bytes", "The GPU's memory.", write_total},
    {"cumemtrace_peak_bytes", "The most that the process has had in use.", write_peak},
    {"cumemtrace_until_full_seconds", "When a leak will fill the GPU.", write_time_left},
};

static void write_processes(struct metrics *metrics)
{
    const struct cmt_job *job = &metrics->report->job;

    begin_metric(metrics, "cumemtrace_process_info", "A traced process, and what became of it.");
    for (size_t i = 0; i < metrics->count; i++) {
        const struct cmt_job_process *process = &job->processes[metrics->order[i]];

        begin_sample(metrics, process->analysis.snapshot, CMT_NONE);
        write_label(metrics, "command", process->analysis.snapshot->process.command);
        write_label(metrics, "state", cmt_state_name(process->fate.state));
        end_sample(metrics, 1);
    }
    for (size_t metric = 0; metric < CMT_COUNT(device_metrics); metric++) {
        begin_metric(metrics, device_metrics[metric].name, device_metrics[metric].help);
        for (size_t i = 0; i < metrics->count; i++) {
            const struct cmt_analysis *analysis = &job->processes[metrics->order[i]].analysis;

            for (uint32_t device = 0; device < analysis->snapshot->device_count; device++)
                device_metrics[metric].write(metrics, analysis, device);
        }
    }
    begin_metric(metrics, "cumemtrace_omitted_processes", "Processes that have no series here.");
    fprintf(metrics->stream, "%s %zu\n", metrics->name, job->process_count - metrics->count);
}

/* With --run all the report has one verdict for all the runs, so each is judged again alone. */
static enum cmt_cause cause_of(struct metrics *metrics, const struct cmt_run *run)
{
    const struct cmt_catalog *catalog = &metrics->report->catalog;
    struct cmt_report alone = {0};
    struct cmt_job_input *inputs = NULL;
    size_t count = 0;

    if (metrics->report->run)
        return run == metrics->report->run ? metrics->report->verdict.cause : CMT_CAUSE_NONE;
    for (size_t i = 0; i < run->member_count; i++) {
        const struct cmt_catalog_entry *entry = &catalog->entries[run->members[i].shown];

        if (entry->snapshot)
            CMT_ARENA_PUSH(&alone.arena, inputs, count,
                           {entry->snapshot, .fate = run->members[i].fate});
    }
    if (count)
        cmt_report_analyse(inputs, NULL, count, &alone);
    cmt_report_release(&alone);
    return alone.verdict.cause;
}

static void write_failures(struct metrics *metrics)
{
    const struct cmt_catalog *catalog = &metrics->report->catalog;
    size_t counts[CMT_CAUSE_COUNT] = {0};
    uint64_t latest_ns[CMT_CAUSE_COUNT] = {0};

    for (size_t i = 0; i < catalog->run_count; i++) {
        enum cmt_cause cause = cause_of(metrics, &catalog->runs[i]);

        counts[cause]++;
        latest_ns[cause] = CMT_MAX(latest_ns[cause], catalog->runs[i].last_seen_unix_ns);
    }
    begin_metric(metrics, "cumemtrace_failed_runs", "Runs that failed, by cause.");
    for (enum cmt_cause cause = CMT_CAUSE_NONE + 1; cause < CMT_CAUSE_COUNT; cause++)
        fprintf(metrics->stream, "%s{cause=\"%s\"} %zu\n", metrics->name, cmt_cause_name(cause),
                counts[cause]);
    begin_metric(metrics, "cumemtrace_last_failure_timestamp_seconds",
                 "When the latest of them was last seen.");
    for (enum cmt_cause cause = CMT_CAUSE_NONE + 1; cause < CMT_CAUSE_COUNT; cause++)
        if (counts[cause])
            fprintf(metrics->stream, "%s{cause=\"%s\"} %" PRIu64 "\n", metrics->name,
                    cmt_cause_name(cause), latest_ns[cause] / CMT_SECOND_NS);
}

static int running_then_latest(const void *context, uint32_t left, uint32_t right)
{
    const struct cmt_job_process *processes = context;
    const struct cmt_fate *a = &processes[left].fate, *b = &processes[right].fate;
    int order = (b->state == CMT_STATE_RUNNING) - (a->state == CMT_STATE_RUNNING);

    /* Running ones keep the job's order, so that the same ones have series at each scrape. */
    if (order || a->state == CMT_STATE_RUNNING)
        return order;
    return CMT_COMPARE(b->last_seen_unix_ns, a->last_seen_unix_ns);
}

void cmt_export_prometheus(const struct cmt_export *export)
{
    const struct cmt_job *job = &export->report->job;
    struct metrics metrics = {.stream = export->stream,
                              .report = export->report,
                              .count = CMT_MIN(job->process_count, MOST_PROCESSES)};

    metrics.order =
        cmt_order(job->process_count, running_then_latest, job->processes, &metrics.arena);
    write_processes(&metrics);
    write_failures(&metrics);
    cmt_arena_release(&metrics.arena);
}
