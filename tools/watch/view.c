#include "tools/watch/view.h"

#include "lib/base/macros.h"
#include "lib/base/order.h"
#include "tools/render/contents.h"
#include "tools/render/table.h"
#include "tools/render/words.h"

enum {
    BAR_COLUMNS = 20,
    FIXED_LINES = 13, /* titles, headings and the blank lines between tables */
    PLAIN_ROWS = 16,  /* of each table, where there is no height to fit */
    TREND_COLUMNS = 12,
    WIDTH_FOR_CONTENTS = 100,
};

struct view {
    struct cmt_terminal *out;
    const struct cmt_report *report;
    const struct cmt_findings *findings;
    size_t rows_left;
};

/* A process's owner, or what grows in it. */
struct item {
    const struct cmt_job_process *process;
    const struct cmt_owner *owner;
    const char *text;
    double weight;
};

/* Takes a table's share of the rows that are left; what it does not need goes to the next. */
static size_t take_rows(struct view *view, size_t wanted, size_t tables_left)
{
    size_t share = view->out->height ? CMT_MAX(view->rows_left / tables_left, 2) : PLAIN_ROWS;
    size_t taken = CMT_MIN(wanted, share);

    view->rows_left -= CMT_MIN(view->rows_left, taken);
    return taken;
}

static void print_title(struct view *view, const char *title, size_t shown, size_t total)
{
    if (shown < total)
        cmt_terminal_heading(view->out, "%s (%zu of %zu)", title, shown, total);
    else
        cmt_terminal_heading(view->out, "%s", title);
}

static void add_bar(struct cmt_table *table, const struct cmt_ledger *ledger)
{
    if (table->out->width < 90 || ledger->total_bytes == CMT_UNKNOWN ||
        ledger->free_bytes > ledger->total_bytes || !ledger->total_bytes) {
        cmt_table_skip(table, 1);
        return;
    }

    double used = 1 - (double)ledger->free_bytes / (double)ledger->total_bytes;
    int filled = (int)(used * BAR_COLUMNS + 0.5);

    cmt_table_cell(table, used > 0.9 ? CMT_STYLE_BAD : CMT_STYLE_PLAIN, "[%-*.*s] %3.0f%%",
                   BAR_COLUMNS, filled, "####################", used * 100);
}

static void add_gpu(struct cmt_table *table, const struct cmt_job *job,
                    const struct cmt_job_gpu *gpu)
{
    const struct cmt_gpu_user *newest = &gpu->users[0];
    uint64_t in_use = 0, cached = 0;

    for (const struct cmt_gpu_user *user = gpu->users; user < gpu->users + gpu->user_count;
         user++) {
        const struct cmt_job_process *process = &job->processes[user->process];

        in_use += process->analysis.ledgers[user->device].in_use_bytes;
        cached += process->analysis.ledgers[user->device].cached_bytes;
        if (process->fate.last_seen_unix_ns >
            job->processes[newest->process].fate.last_seen_unix_ns)
            newest = user;
    }

    const struct cmt_analysis *analysis = &job->processes[newest->process].analysis;
    const struct cmt_ledger *ledger = &analysis->ledgers[newest->device];

    cmt_table_cell(table, CMT_STYLE_PLAIN, "GPU %u",
                   analysis->snapshot->devices[newest->device].ordinal);
    CMT_TABLE_ADD(table, analysis->snapshot->process.host, cmt_words_size(in_use).text,
                  cmt_words_size(cached).text, cmt_words_size(ledger->free_bytes).text,
                  cmt_words_size(ledger->total_bytes).text);
    add_bar(table, ledger);
}

static void print_gpus(struct view *view)
{
    static const struct cmt_column columns[] = {
        {.heading = "device"},
        {.heading = "host", .shrinks = true, .cut = CMT_CUT_END},
        {.heading = "in use", .right = true},
        {.heading = "cached", .right = true},
        {.heading = "free", .right = true},
        {.heading = "total", .right = true},
        {.heading = "used by all"},
    };
    const struct cmt_job *job = &view->report->job;
    struct cmt_table table = {view->out, columns, .column_count = CMT_COUNT(columns)};
    size_t shown = take_rows(view, job->gpu_count, 4);

    for (size_t i = 0; i < shown; i++)
        add_gpu(&table, job, &job->gpus[i]);
    print_title(view, "GPUs", shown, job->gpu_count);
    cmt_table_print(&table);
}

static void add_process(struct cmt_table *table, const struct cmt_report *report,
                        const struct cmt_job_process *process)
{
    const struct cmt_snapshot *snapshot = process->analysis.snapshot;
    enum cmt_state state = process->fate.state;
    uint64_t in_use = 0, peak = 0;
    uint64_t seen_ns = CMT_MIN(process->fate.last_seen_unix_ns, report->catalog.now_unix_ns);

    for (size_t i = 0; i < snapshot->device_count; i++) {
        in_use += process->analysis.ledgers[i].in_use_bytes;
        peak = CMT_MAX(peak, snapshot->devices[i].peak_bytes);
    }
    CMT_TABLE_ADD(table, cmt_words_number(snapshot->process.rank).text,
                  cmt_words_number(snapshot->process.pid).text);
    cmt_table_cell(table,
                   state == CMT_STATE_FAILED || state == CMT_STATE_VANISHED ? CMT_STYLE_BAD
                                                                            : CMT_STYLE_PLAIN,
                   "%s", cmt_state_name(state));
    CMT_TABLE_ADD(table, snapshot->steps.count ? cmt_words_count(snapshot->steps.count).text : "",
                  cmt_words_size(in_use).text);
    if (table->out->width >= 80)
        CMT_TABLE_ADD(table, cmt_size(peak).text,
                      cmt_words_size(snapshot->host.resident_bytes).text);
    else
        cmt_table_skip(table, 2);
    cmt_table_cell(table, CMT_STYLE_PLAIN, "%s ago",
                   cmt_duration(report->catalog.now_unix_ns - seen_ns).text);
    CMT_TABLE_ADD(table, snapshot->process.command);
}

static void print_processes(struct view *view)
{
    static const struct cmt_column columns[] = {
        {.heading = "rank", .right = true},
        {.heading = "pid", .right = true},
        {.heading = "state"},
        {.heading = "step", .right = true},
        {.heading = "in use", .right = true},
        {.heading = "GPU peak", .right = true},
        {.heading = "host RAM", .right = true},
        {.heading = "seen", .right = true},
        {.heading = "command", .shrinks = true, .cut = CMT_CUT_START},
    };
    const struct cmt_job *job = &view->report->job;
    struct cmt_table table = {view->out, columns, .column_count = CMT_COUNT(columns)};
    size_t shown = take_rows(view, job->process_count, 3);

    for (size_t i = 0; i < shown; i++)
        add_process(&table, view->report, &job->processes[i]);
    print_title(view, "Processes", shown, job->process_count);
    cmt_table_print(&table);
}

static int heaviest_first(const void *context, uint32_t a, uint32_t b)
{
    const struct item *items = context;

    return CMT_COMPARE(items[b].weight, items[a].weight);
}

static const char *process_name(const struct view *view, const struct item *item)
{
    return view->report->job.process_count > 1
               ? cmt_job_process_name(item->process, &view->out->arena)
               : "";
}

static void print_growth(struct view *view)
{
    static const struct cmt_column columns[] = {{0}, {.shrinks = true, .cut = CMT_CUT_END}};
    struct cmt_table table = {view->out, columns, .column_count = CMT_COUNT(columns)};
    struct cmt_arena *arena = &view->out->arena;
    struct item *items = NULL;
    size_t count = 0;

    for (size_t i = 0; i < view->findings->count; i++) {
        const struct cmt_job_process *process = view->findings->items[i].process;
        const struct cmt_sites *sites = &process->analysis.sites;
        const struct cmt_leaks *leaks = &view->findings->items[i].leaks;

        for (size_t j = 0; j < leaks->count; j++)
            CMT_ARENA_PUSH(arena, items, count,
                           {process, NULL, cmt_leak_describe(sites, &leaks->items[j], arena),
                            leaks->items[j].growth.bytes_per_second});
        for (size_t j = 0; j < leaks->creep_count; j++)
            CMT_ARENA_PUSH(arena, items, count,
                           {process, NULL, cmt_creep_describe(sites, &leaks->creeps[j], arena),
                            leaks->creeps[j].growth.bytes_per_second});
    }

    const uint32_t *order = cmt_order(count, heaviest_first, items, arena);
    size_t shown = take_rows(view, count, 2);

    for (size_t i = 0; i < shown; i++) {
        CMT_TABLE_ADD(&table, process_name(view, &items[order[i]]));
        cmt_table_cell(&table, CMT_STYLE_WARNING, "%s", items[order[i]].text);
    }
    print_title(view, "Growth", shown, count);
    if (count)
        cmt_table_print(&table);
    else
        cmt_terminal_line(view->out, CMT_STYLE_PLAIN, "  %s",
                          view->findings->too_short ? "too early to tell" : "none that is steady");
}

/* Its level through the run, each point as high as its character. */
static void add_history(struct cmt_table *table, const struct item *item)
{
    static const char heights[] = " _.-=^";
    const struct cmt_snapshot *snapshot = item->process->analysis.snapshot;
    uint32_t count = snapshot->timeline.interval_count;
    struct cmt_point points[CMT_MAX_INTERVALS];
    char cells[TREND_COLUMNS + 1] = "";
    uint64_t high = 1;

    cmt_leaks_history(snapshot, item->owner, points);
    for (uint32_t i = 0; i < count; i++)
        high = CMT_MAX(high, points[i].end);
    for (uint32_t i = 0; i < TREND_COLUMNS; i++) {
        uint64_t level = points[((i + 1) * count - 1) / TREND_COLUMNS].end;

        cells[i] = heights[level ? 1 + (int)((double)level / (double)high * 4 + 0.5) : 0];
    }
    cmt_table_cell(table, CMT_STYLE_FAINT, "%s", cells);
}

static void print_owners(struct view *view)
{
    static const struct cmt_column columns[] = {
        {.heading = "process"},
        {.heading = "size", .right = true},
        {.heading = "blocks", .right = true},
        {.heading = "memory"},
        {.heading = "history"},
        {.heading = "kind", .shrinks = true, .cut = CMT_CUT_END},
        {.heading = "site", .shrinks = true, .cut = CMT_CUT_END},
        {.heading = "kept by", .shrinks = true, .cut = CMT_CUT_MIDDLE},
    };
    const struct cmt_job *job = &view->report->job;
    struct cmt_table table = {view->out, columns, .column_count = CMT_COUNT(columns)};
    struct cmt_arena *arena = &view->out->arena;
    struct item *items = NULL;
    size_t count = 0;

    for (size_t i = 0; i < job->process_count; i++) {
        const struct cmt_owners *owners = &job->processes[i].analysis.owners;

        for (size_t j = 0; j < owners->count; j++)
            CMT_ARENA_PUSH(arena, items, count,
                           {&job->processes[i], &owners->items[j], NULL,
                            (double)owners->items[j].amount.bytes});
    }

    const uint32_t *order = cmt_order(count, heaviest_first, items, arena);
    size_t shown = take_rows(view, count, 1);

    for (size_t i = 0; i < shown; i++) {
        const struct item *item = &items[order[i]];
        const struct cmt_sites *sites = &item->process->analysis.sites;
        const struct cmt_owner *owner = item->owner;
        struct cmt_owner_contents contents =
            cmt_contents_of_owner(&item->process->analysis, owner, false);
        bool is_wide = view->out->width >= WIDTH_FOR_CONTENTS;

        CMT_TABLE_ADD(&table, process_name(view, item), cmt_words_size(owner->amount.bytes).text,
                      cmt_words_count(owner->amount.count).text,
                      cmt_words_place(sites->snapshot, owner->memory, owner->device).text);
        add_history(&table, item);
        CMT_TABLE_ADD(&table, is_wide && contents.kind ? cmt_kind_code(contents.kind) : "",
                      cmt_sites_describe(sites, owner->site, owner->via, arena),
                      is_wide && contents.keeper ? contents.keeper : "");
    }
    if (!count)
        return;
    print_title(view, "Owners", shown, count);
    cmt_table_print(&table);
}

void cmt_view_print(struct cmt_terminal *out, const struct cmt_report *report,
                    const struct cmt_findings *findings)
{
    struct view view = {out, report, findings, out->height - CMT_MIN(out->height, FIXED_LINES)};

    print_gpus(&view);
    print_processes(&view);
    print_growth(&view);
    print_owners(&view);
}
