/*
 * A job through time, in Chrome's JSON trace format: counters for each GPU, site and host, and
 * instants for what happened; and from the log, each change by kind, under the steps and phases.
 * Times count from the job's first use of CUDA.
 */
#include <assert.h>
#include <inttypes.h>

#include "lib/analysis/leaks/leaks.h"
#include "lib/base/macros.h"
#include "lib/snapshot/codes.h"
#include "tools/export/export_subject.h"
#include "tools/render/json.h"
#include "tools/render/lifetimes.h"
#include "tools/render/spaces.h"
#include "tools/render/words.h"

enum {
    MOST_SITES = 10
}; /* for each space; the rest share a counter */

struct trace {
    FILE *stream;
    uint64_t started_unix_ns;
    size_t event_count;

    /* The process being written. */
    uint32_t number; /* stands in for its pid, which may recur on another host */
    const struct cmt_snapshot *snapshot;
    struct cmt_arena *arena;
    const struct cmt_export_subject *subject;
    struct cmt_lifetimes lifetimes;
    uint64_t *times_ns; /* of the log's entries */
};

/* Takes the reference to `arguments`. */
static void write_event(struct trace *trace, const char *phase, const char *name, uint64_t time_ns,
                        json_t *arguments)
{
    uint64_t start_ns = trace->snapshot->process.started_unix_ns - trace->started_unix_ns;
    json_t *event =
        json_pack("{ss so ss so so so ss* so}", "ph", phase, "name", cmt_json_text(name), "cat",
                  "cumemtrace", "pid", json_integer(trace->number), "tid",
                  json_integer(trace->number), "ts", cmt_json_size((start_ns + time_ns) / 1000),
                  "s", phase[0] == 'i' ? "p" : NULL, "args", arguments);
    char *text = json_dumps(event, JSON_COMPACT | JSON_ENSURE_ASCII);

    assert(text);
    fprintf(trace->stream, "%s\n%s", trace->event_count++ ? "," : "", text);
    free(text);
    json_decref(event);
}

/* A counter keeps its value until its next event, so only changes and the last value are written.
 */
static void write_counter(struct trace *trace, const char *name, const uint64_t *levels)
{
    const struct cmt_timeline *timeline = &trace->snapshot->timeline;
    uint64_t now_ns = trace->snapshot->moment.time_ns;

    for (uint32_t i = 0; i < timeline->interval_count; i++) {
        bool is_last = i + 1 == timeline->interval_count;
        uint64_t time_ns = is_last ? now_ns : CMT_MIN((i + 1) * timeline->interval_ns, now_ns);

        if (is_last || levels[i] != (i ? levels[i - 1] : 0))
            write_event(trace, "C", name, time_ns,
                        json_pack("{sI}", "bytes", (json_int_t)levels[i]));
    }
}

static void write_gauge(struct trace *trace, const struct cmt_gauge *gauge)
{
    static const struct {
        const char *name;
        bool is_peak;
    } kinds[CMT_GAUGE_KIND_COUNT] = {
        [CMT_GAUGE_IN_USE] = {"peak in use", true},
        [CMT_GAUGE_HELD] = {"in use and cached"},
        [CMT_GAUGE_RESERVE] = {"idle in pools"},
        [CMT_GAUGE_OVERHEAD] = {"overhead"},
        [CMT_GAUGE_FREE] = {"free"},
        [CMT_GAUGE_RESIDENT] = {"resident"},
        [CMT_GAUGE_AVAILABLE] = {"available"},
        [CMT_GAUGE_CGROUP_USED] = {"used by the cgroup"},
        [CMT_GAUGE_OTHER] = {"other"},
    };
    const struct cmt_snapshot *snapshot = trace->snapshot;
    struct cmt_quantity place = {"host"};
    struct cmt_point points[CMT_MAX_INTERVALS];
    uint64_t levels[CMT_MAX_INTERVALS] = {0};

    if (!cmt_series_unpack(gauge->history, points, snapshot->timeline.interval_count))
        return;
    for (uint32_t i = 0; i < snapshot->timeline.interval_count; i++)
        levels[i] = kinds[gauge->kind].is_peak ? points[i].peak : points[i].end;
    if (gauge->device != CMT_NONE)
        place = cmt_words_place(snapshot, CMT_MEMORY_DEVICE, gauge->device);
    write_counter(trace,
                  cmt_arena_printf(trace->arena, "%s %s", place.text, kinds[gauge->kind].name),
                  levels);
}

/* The sites are numbered, since two may read the same, and viewers sort tracks by name. */
static void write_space(struct trace *trace, const struct cmt_spaces *spaces, uint32_t index)
{
    const struct cmt_analysis *analysis = spaces->analysis;
    struct cmt_space rest = spaces->items[index];
    struct cmt_point points[CMT_MAX_INTERVALS];
    uint64_t levels[CMT_MAX_INTERVALS] = {0};
    unsigned count = 0;

    write_counter(trace, cmt_arena_printf(trace->arena, "%s in use", rest.name), rest.levels);
    for (size_t i = 0; i < analysis->owners.total_count; i++) {
        const struct cmt_owner *owner = &analysis->owners.items[spaces->by_highest[i]];

        if (!spaces->highest_bytes[spaces->by_highest[i]] ||
            cmt_spaces_index(spaces, owner->memory, owner->device) != index || ++count > MOST_SITES)
            continue;
        cmt_leaks_history(trace->snapshot, owner, points);
        for (uint32_t j = 0; j < trace->snapshot->timeline.interval_count; j++) {
            levels[j] = points[j].end;
            rest.levels[j] -= levels[j];
        }

        const char *site =
            cmt_sites_describe(&analysis->sites, owner->site, owner->via, trace->arena);

        write_counter(trace,
                      cmt_arena_printf(trace->arena, "%s site %02u: %s", rest.name, count, site),
                      levels);
    }
    if (count > MOST_SITES)
        write_counter(trace, cmt_arena_printf(trace->arena, "%s sites: the rest", rest.name),
                      rest.levels);
}

/* Takes the reference to `arguments`, and adds the stack to them. */
static void write_instant(struct trace *trace, const char *name, uint64_t time_ns, uint32_t stack,
                          json_t *arguments)
{
    json_t *frames = json_array();

    for (size_t i = 0, count = cmt_export_walk(trace->subject, stack); i < count; i++) {
        const struct cmt_export_frame *frame = trace->subject->walk[i];

        cmt_json_append(frames, json_sprintf("%s (%s)", frame->function, frame->location));
    }
    cmt_json_set(arguments, "stack", frames);
    write_event(trace, "i", name, time_ns, arguments);
}

static void write_instants(struct trace *trace)
{
    const struct cmt_snapshot *snapshot = trace->snapshot;
    const struct cmt_failure *failure = &snapshot->failure;

    for (size_t i = 0; i < snapshot->context_count; i++) {
        const struct cmt_context *context = &snapshot->contexts[i];

        write_instant(trace, "context created", context->time_ns, context->stack,
                      json_pack("{so}", "device", cmt_json_device(snapshot, context->device)));
    }
    for (size_t i = 0; i < snapshot->invalid_free_count; i++) {
        const struct cmt_invalid_free *fault = &snapshot->invalid_frees[i];

        write_instant(trace, "invalid free", fault->time_ns, fault->stack,
                      json_pack("{so ss}", "api", cmt_json_text(fault->api), "fault",
                                cmt_words_invalid_free(fault->kind)->meaning));
    }
    if (failure->number)
        write_instant(trace, cmt_code_name(failure->code), failure->time_ns, failure->stack,
                      json_pack("{so so so*}", "api", cmt_json_text(failure->api), "device",
                                cmt_json_device(snapshot, failure->device), "requested_bytes",
                                failure->has_request
                                    ? json_integer((json_int_t)failure->requested_bytes)
                                    : NULL));
}

/* The log's clock counts milliseconds, so the entries that share one are spread evenly over it. */
static void find_times(struct trace *trace)
{
    const struct cmt_log *log = &trace->lifetimes.log;

    trace->times_ns = CMT_ARENA_NEW(trace->arena, uint64_t, log->count);
    for (size_t first = 0, end = 0; first < log->count; first = end) {
        uint64_t time_ms = log->entries[first].time_ms;

        while (end < log->count && log->entries[end].time_ms == time_ms)
            end++;
        for (size_t i = first; i < end; i++)
            trace->times_ns[i] =
                time_ms * CMT_MILLISECOND_NS + (i - first) * CMT_MILLISECOND_NS / (end - first);
    }
}

/* Not through the JSON library, since there may be millions. */
static void write_level(struct trace *trace, const struct cmt_levels *levels, const char *kind,
                        uint64_t bytes)
{
    uint64_t start_ns = trace->snapshot->process.started_unix_ns - trace->started_unix_ns;

    fprintf(trace->stream,
            ",\n{\"ph\":\"C\",\"name\":\"GPU %" PRIu32 " log: %s\",\"pid\":%" PRIu32
            ",\"tid\":%" PRIu32 ",\"ts\":%" PRIu64 ",\"args\":{\"bytes\":%" PRIu64 "}}",
            trace->snapshot->devices[levels->device].ordinal, kind, trace->number, trace->number,
            (start_ns + trace->times_ns[levels->passed - 1]) / 1000, bytes);
}

static void write_levels(struct trace *trace, uint32_t device)
{
    struct cmt_levels levels = {&trace->lifetimes, .device = device};

    for (struct cmt_levels before = levels; cmt_levels_advance(&levels); before = levels) {
        if (levels.total_bytes != before.total_bytes)
            write_level(trace, &levels, "in use", levels.total_bytes);
        for (enum cmt_kind kind = 0; kind < CMT_KIND_COUNT; kind++)
            if (levels.bytes[kind] != before.bytes[kind])
                write_level(trace, &levels, cmt_kind_words(kind), levels.bytes[kind]);
    }
}

/* Slices for the steps from entry `first` to before `end`, with their phases inside them. */
static void write_steps(struct trace *trace, size_t first, size_t end)
{
    unsigned depth = 0;

    for (size_t i = first; i < end; i++) {
        const struct cmt_log_entry *entry = &trace->lifetimes.log.entries[i];
        const char *phase = cmt_lifetimes_phase(&trace->lifetimes, entry);
        bool is_step = entry->kind == CMT_LOG_STEP;

        if (!is_step && (!phase || !depth))
            continue;
        for (; depth > !is_step; depth--)
            write_event(trace, "E", "", trace->times_ns[i], json_object());
        if (is_step)
            write_event(trace, "B", cmt_arena_printf(trace->arena, "step %" PRIu64, entry->value),
                        trace->times_ns[i], json_object());
        if (phase)
            write_event(trace, "B", phase, trace->times_ns[i], json_object());
        depth = phase ? 2 : 1;
    }
    for (; depth; depth--)
        write_event(trace, "E", "", trace->times_ns[end - 1], json_object());
}

static void write_log(struct trace *trace)
{
    const struct cmt_log *log = &trace->lifetimes.log;

    find_times(trace);
    write_steps(trace, 0, CMT_MIN(log->head_count, log->tail_start));
    write_steps(trace, log->tail_start, log->count);
    for (uint32_t i = 0; i < trace->snapshot->device_count; i++)
        write_levels(trace, i);
}

static void write_process(const struct cmt_export_subject *subject, void *context)
{
    const struct cmt_snapshot *snapshot = subject->snapshot;
    struct cmt_arena *arena = subject->arena;
    const struct cmt_process *who = &snapshot->process;
    const char *name =
        cmt_arena_printf(arena, "%s on %s: %s", cmt_job_process_name(subject->process, arena),
                         who->host, who->command);
    struct trace *trace = context;
    struct cmt_spaces spaces;

    trace->number++;
    trace->snapshot = snapshot;
    trace->arena = arena;
    trace->subject = subject;
    trace->lifetimes = cmt_lifetimes_find(subject->analysis, arena);
    cmt_spaces_find(subject->analysis, false, arena, &spaces);
    write_event(trace, "M", "process_name", 0, json_pack("{so}", "name", cmt_json_text(name)));
    for (uint32_t i = 0; i < spaces.count; i++)
        write_space(trace, &spaces, i);
    for (size_t i = 0; i < snapshot->gauge_count; i++)
        write_gauge(trace, &snapshot->gauges[i]);
    write_instants(trace);
    write_log(trace);
}

void cmt_export_perfetto(const struct cmt_export *export)
{
    const struct cmt_job *job = &export->report->job;
    struct trace trace = {.stream = export->stream, .started_unix_ns = UINT64_MAX};

    for (size_t i = 0; i < job->process_count; i++)
        trace.started_unix_ns = CMT_MIN(
            trace.started_unix_ns, job->processes[i].analysis.snapshot->process.started_unix_ns);
    fputs("{\"displayTimeUnit\":\"ms\",\"traceEvents\":[", export->stream);
    cmt_export_each_process(export, write_process, &trace);
    fputs("\n]}\n", export->stream);
}
