/* The host's side, and what memory was doing before a process vanished. */
#include <inttypes.h>

#include "lib/base/macros.h"
#include "lib/snapshot/series.h"
#include "tools/report/sheet.h"

enum {
    MOST_MOMENTS = 5
};

/* Adds "BEFORE 1.5 GiB AFTER" to a list, if that size is known and is not a limit left unset. */
static void add_figure(const struct cmt_sheet *sheet, const char **list, const char *before,
                       uint64_t bytes, const char *after)
{
    if (bytes < CMT_UNLIMITED)
        *list = cmt_arena_printf(sheet->arena, "%s%s%s%s%s", *list, (*list)[0] ? ", " : "", before,
                                 cmt_size(bytes).text, after);
}

static const char *of_limit(const struct cmt_sheet *sheet, const char *verb, uint64_t limit_bytes)
{
    return limit_bytes < CMT_UNLIMITED
               ? cmt_arena_printf(sheet->arena, " %s of %s", verb, cmt_size(limit_bytes).text)
               : cmt_arena_printf(sheet->arena, " %s", verb);
}

static void print_figures(const struct cmt_sheet *sheet, const char *label, const char *list)
{
    if (!list[0])
        return;
    cmt_terminal_print(sheet->out, CMT_STYLE_PLAIN, "  %-9s", label);
    cmt_terminal_wrap(sheet->out, sheet->out->column, CMT_STYLE_PLAIN, "%s", list);
}

void cmt_section_host(const struct cmt_sheet *sheet)
{
    const struct cmt_host *host = &sheet->snapshot->host;
    const struct cmt_analysis *analysis = sheet->analysis;
    bool pins = sheet->failure && sheet->failure->memory == CMT_MEMORY_PINNED;
    const char *machine = "";
    const char *cgroup = "";
    const char *process = "";
    const char *limits = "";

    add_figure(sheet, &machine, "", host->available_bytes,
               of_limit(sheet, "available", host->total_bytes));
    if (host->cgroup_limit_bytes < CMT_UNLIMITED)
        add_figure(sheet, &cgroup, "", host->cgroup_used_bytes,
                   of_limit(sheet, "used", host->cgroup_limit_bytes));
    add_figure(sheet, &process, "", host->resident_bytes, " resident");
    add_figure(sheet, &process, "", host->virtual_bytes, " of addresses");
    if (analysis->pinned_bytes)
        add_figure(sheet, &process, "", analysis->pinned_bytes, " pinned");
    if (analysis->managed_bytes)
        add_figure(sheet, &process, "", analysis->managed_bytes, " managed");
    add_figure(sheet, &limits, "ulimit -v is ", host->address_limit_bytes, "");
    if (pins)
        add_figure(sheet, &limits, "ulimit -l is ", host->lock_limit_bytes, "");
    if (machine[0] || cgroup[0] || process[0] || limits[0])
        cmt_terminal_heading(sheet->out, "Host memory");
    print_figures(sheet, "machine", machine);
    print_figures(sheet, "cgroup", cgroup);
    print_figures(sheet, "process", process);
    print_figures(sheet, "limits", limits);
}

static const char *gauge_label(const struct cmt_sheet *sheet, const struct cmt_gauge *gauge)
{
    static const char *const labels[CMT_GAUGE_KIND_COUNT] = {
        [CMT_GAUGE_IN_USE] = "in use",           [CMT_GAUGE_FREE] = "free",
        [CMT_GAUGE_RESIDENT] = "host resident",  [CMT_GAUGE_AVAILABLE] = "host available",
        [CMT_GAUGE_CGROUP_USED] = "cgroup used",
    };

    if (!labels[gauge->kind] || gauge->device == CMT_NONE)
        return labels[gauge->kind];
    return cmt_arena_printf(sheet->arena, "GPU %" PRIu32 " %s",
                            sheet->snapshot->devices[gauge->device].ordinal, labels[gauge->kind]);
}

static void add_gauge(const struct cmt_sheet *sheet, struct cmt_table *table,
                      const struct cmt_gauge *gauge, const uint32_t *intervals)
{
    struct cmt_point points[CMT_MAX_INTERVALS];
    uint32_t count = sheet->snapshot->timeline.interval_count;
    const char *label = gauge_label(sheet, gauge);
    uint32_t first = 0;

    if (!label || !cmt_series_unpack(gauge->history, points, count))
        return;
    /* A sampled gauge is 0 until its first sample, which is not to be shown as a figure. */
    while (gauge->kind != CMT_GAUGE_IN_USE && first < count && !points[first].peak)
        first++;
    if (first == count)
        return;
    CMT_TABLE_ADD(table, label);
    for (size_t i = 0; i + 1 < table->column_count; i++)
        CMT_TABLE_ADD(table, intervals[i] < first ? "" : cmt_size(points[intervals[i]].end).text);
}

void cmt_section_last_moments(const struct cmt_sheet *sheet)
{
    const struct cmt_snapshot *snapshot = sheet->snapshot;
    const struct cmt_timeline *timeline = &snapshot->timeline;
    uint64_t seen_ns = sheet->process->fate.last_seen_unix_ns;
    uint64_t now_ns = CMT_MAX(sheet->report->catalog.now_unix_ns, seen_ns);
    size_t count = CMT_MIN(timeline->interval_count, sheet->out->width < 80 ? 2 : MOST_MOMENTS);
    struct cmt_column columns[1 + MOST_MOMENTS] = {{.heading = "into the run"}};
    struct cmt_table table = {sheet->out, columns, .column_count = 1 + count};
    uint32_t intervals[MOST_MOMENTS] = {0};

    if (sheet->process->fate.state != CMT_STATE_VANISHED)
        return;
    cmt_terminal_heading(sheet->out, "Last seen %s, %s ago", cmt_words_date(seen_ns).text,
                         cmt_duration(now_ns - seen_ns).text);
    for (size_t i = 0; i < count; i++) {
        intervals[i] = (uint32_t)((i + 1) * timeline->interval_count / count - 1);

        uint64_t end_ns =
            CMT_MIN((intervals[i] + 1) * timeline->interval_ns, snapshot->moment.time_ns);

        columns[1 + i] = (struct cmt_column){
            cmt_arena_string(sheet->arena, cmt_duration(end_ns).text), .right = true};
    }
    for (size_t i = 0; i < snapshot->gauge_count; i++)
        add_gauge(sheet, &table, &snapshot->gauges[i], intervals);
    cmt_table_print(&table);
}
