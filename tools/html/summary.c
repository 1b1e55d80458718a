/* What the page knows of every process, however many there are. */
#include "lib/base/macros.h"
#include "lib/base/units.h"
#include "tools/html/data.h"

enum {
    MOST_NEIGHBOURS = 8,
    MOST_OWNERS = 5,
};

static json_t *build_ledger(const struct cmt_ledger *ledger)
{
    json_t *unexplained =
        ledger->has_unexplained ? json_integer(ledger->unexplained_bytes) : json_null();

    return json_pack("{so so so so so so so}", "inUse", cmt_json_size(ledger->in_use_bytes),
                     "cached", cmt_json_size(ledger->cached_bytes), "overhead",
                     cmt_json_size(ledger->overhead_bytes), "others",
                     cmt_json_size(ledger->other_processes_bytes), "reserved",
                     cmt_json_size(ledger->driver_reserved_bytes), "unexplained", unexplained,
                     "free", cmt_json_size(ledger->free_bytes));
}

static json_t *build_device(const struct cmt_device *device, const struct cmt_ledger *ledger)
{
    json_t *neighbours = json_array();

    for (size_t i = 0; i < CMT_MIN(ledger->neighbour_count, MOST_NEIGHBOURS); i++) {
        const struct cmt_neighbour *neighbour = &ledger->neighbours[i];

        neighbours =
            cmt_json_append(neighbours, json_pack("{so so so}", "pid", json_integer(neighbour->pid),
                                                  "name", cmt_html_text(neighbour->name), "bytes",
                                                  cmt_json_size(neighbour->bytes)));
    }
    return json_pack("{so so so so so so so so}", "ordinal", json_integer(device->ordinal), "name",
                     cmt_html_text(device->name), "uuid", cmt_html_text(device->uuid), "total",
                     cmt_json_size(ledger->total_bytes), "peak", cmt_json_size(device->peak_bytes),
                     "ledger", build_ledger(ledger), "neighbours", neighbours, "neighbourCount",
                     cmt_json_size(ledger->neighbour_count));
}

static json_t *build_devices(const struct cmt_analysis *analysis)
{
    json_t *devices = json_array();

    for (size_t i = 0; i < analysis->snapshot->device_count; i++)
        devices = cmt_json_append(
            devices, build_device(&analysis->snapshot->devices[i], &analysis->ledgers[i]));
    return devices;
}

static json_t *build_owners(const struct cmt_analysis *analysis, struct cmt_arena *arena)
{
    json_t *owners = json_array();

    for (size_t i = 0; i < CMT_MIN(analysis->owners.count, MOST_OWNERS); i++) {
        const struct cmt_owner *owner = &analysis->owners.items[i];
        const char *label = cmt_html_owner_label(&analysis->sites, owner, arena);

        owners = cmt_json_append(owners, json_pack("{so so so}", "label", cmt_html_text(label),
                                                   "bytes", cmt_json_size(owner->amount.bytes),
                                                   "count", cmt_json_size(owner->amount.count)));
    }
    return owners;
}

static json_t *build_outliers(const struct cmt_job_process *process, struct cmt_arena *arena)
{
    json_t *outliers = json_array();

    for (size_t i = 0; i < process->outlier_count; i++) {
        const struct cmt_outlier *outlier = &process->outliers[i];
        const char *label =
            cmt_sites_describe(&process->analysis.sites, outlier->site, outlier->via, arena);

        outliers =
            cmt_json_append(outliers, json_pack("{so so so}", "label", cmt_html_text(label),
                                                "bytes", cmt_json_size(outlier->bytes), "median",
                                                cmt_json_size(outlier->median_bytes)));
    }
    return outliers;
}

static json_t *build_strays(const struct cmt_job *job, size_t process)
{
    const struct cmt_snapshot *snapshot = job->processes[process].analysis.snapshot;
    json_t *strays = json_array();

    for (const struct cmt_stray *stray = job->strays; stray < job->strays + job->stray_count;
         stray++)
        if (stray->process == process)
            strays = cmt_json_append(strays, json_pack("{so so}", "ordinal",
                                                       cmt_json_device(snapshot, stray->device),
                                                       "bytes", cmt_json_size(stray->bytes)));
    return strays;
}

static json_t *build_notes(const char *const *notes, size_t count)
{
    json_t *array = json_array();

    for (size_t i = 0; i < count; i++)
        array = cmt_json_append(array, cmt_html_text(notes[i]));
    return array;
}

static json_t *build_process(const struct cmt_job *job, size_t index, struct cmt_arena *arena)
{
    const struct cmt_job_process *process = &job->processes[index];
    const struct cmt_analysis *analysis = &process->analysis;
    const struct cmt_process *who = &analysis->snapshot->process;
    uint64_t taken_unix_ns = who->started_unix_ns + analysis->snapshot->moment.time_ns;

    /* clang-format off */
    return json_pack("{so so so so so ss sb so so so so so so so}",
        "name", cmt_html_text(cmt_job_process_name(process, arena)),
        "rank", cmt_json_number(who->rank),
        "pid", json_integer(who->pid),
        "host", cmt_html_text(who->host),
        "command", cmt_html_text(who->command),
        "state", cmt_state_name(process->fate.state),
        "fallout", process->fallout,
        "takenUnixMs", cmt_json_size(taken_unix_ns / CMT_MILLISECOND_NS),
        "device", cmt_html_index(process->device),
        "devices", build_devices(analysis),
        "owners", build_owners(analysis, arena),
        "outliers", build_outliers(process, arena),
        "strays", build_strays(job, index),
        "notes", build_notes(analysis->notes, analysis->note_count));
    /* clang-format on */
}

json_t *cmt_html_summary(const struct cmt_report *report, uint32_t focus)
{
    struct cmt_arena arena = {0};
    json_t *processes = json_array();

    for (size_t i = 0; i < report->job.process_count; i++)
        processes = cmt_json_append(processes, build_process(&report->job, i, &arena));
    if (arena.failed)
        processes = cmt_json_append(processes, NULL);
    cmt_arena_release(&arena);
    return json_pack("{so so so}", "focus", json_integer(focus), "processes", processes, "notes",
                     build_notes(report->notes, report->note_count));
}
