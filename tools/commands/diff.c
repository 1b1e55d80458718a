/* cumemtrace diff: what each site holds in one dump, or run, against another. */
#include <string.h>

#include "lib/base/macros.h"
#include "tools/commands/commands.h"
#include "tools/diff/comparison.h"
#include "tools/io/diagnostic.h"
#include "tools/render/contents.h"
#include "tools/render/json.h"
#include "tools/render/table.h"
#include "tools/render/words.h"
#include "tools/report/report.h"

enum {
    DEFAULT_TOP = 20
};

static void add_sizes(struct cmt_table *table, uint64_t before, uint64_t after)
{
    if (after == before)
        CMT_TABLE_ADD(table, "0");
    else if (after > before)
        cmt_table_cell(table, CMT_STYLE_WARNING, "+%s", cmt_size(after - before).text);
    else
        cmt_table_cell(table, CMT_STYLE_GOOD, "-%s", cmt_size(before - after).text);
    CMT_TABLE_ADD(table, cmt_size(before).text, cmt_size(after).text);
}

static void print_side(struct cmt_terminal *out, const char *name, const struct cmt_report *report)
{
    const struct cmt_snapshot *first = report->job.processes[0].analysis.snapshot;

    cmt_terminal_print(out, CMT_STYLE_STRONG, "%-8s", name);
    if (report->job.process_count > 1)
        cmt_terminal_print(out, CMT_STYLE_PLAIN, "%zu processes, with ", report->job.process_count);
    cmt_terminal_wrap(out, 8, CMT_STYLE_PLAIN, "pid %u, %s into its run%s%s", first->process.pid,
                      cmt_duration(first->moment.time_ns).text, first->moment.label[0] ? ": " : "",
                      first->moment.label);
    for (size_t i = 0; i < report->note_count; i++)
        cmt_terminal_wrap(out, 8, CMT_STYLE_FAINT, "%s", report->notes[i]);
}

/* Leaves out the rows that hold nothing on either side. */
static void print_rows(struct cmt_terminal *out, const char *title, const char *heading,
                       const struct cmt_compared *rows, size_t count, size_t top)
{
    const struct cmt_column columns[] = {
        {.heading = "change", .right = true},
        {.heading = "before", .right = true},
        {.heading = "after", .right = true},
        {.heading = heading, .shrinks = true, .cut = CMT_CUT_MIDDLE},
    };
    struct cmt_table table = {out, columns, CMT_COUNT(columns), .top = top};

    for (size_t i = 0; i < count; i++) {
        if (!rows[i].bytes[0] && !rows[i].bytes[1])
            continue;
        add_sizes(&table, rows[i].bytes[0], rows[i].bytes[1]);
        CMT_TABLE_ADD(&table, rows[i].name);
    }
    cmt_table_print_titled(&table, title, heading);
}

static void print_changes(struct cmt_terminal *out, const struct cmt_diff *diff, size_t top)
{
    static const struct cmt_column columns[] = {
        {.heading = "change", .right = true},
        {.heading = "before", .right = true},
        {.heading = "after", .right = true},
        {.heading = "blocks", .right = true},
        {.heading = "memory"},
        {.heading = "site", .shrinks = true, .cut = CMT_CUT_END},
    };
    struct cmt_table table = {out, columns, .column_count = CMT_COUNT(columns)};
    size_t shown = top ? CMT_MIN(top, diff->count) : diff->count;

    for (size_t i = 0; i < shown; i++) {
        const struct cmt_change *change = &diff->changes[i];
        const struct cmt_owner *owner = change->owner;

        add_sizes(&table, change->before.bytes, change->after.bytes);
        cmt_table_cell(&table, CMT_STYLE_PLAIN, "%s -> %s",
                       cmt_words_count(change->before.count).text,
                       cmt_words_count(change->after.count).text);
        CMT_TABLE_ADD(&table,
                      cmt_words_place(change->sites->snapshot, owner->memory, owner->device).text,
                      cmt_sites_describe(change->sites, owner->site, owner->via, &out->arena));
    }
    cmt_terminal_heading(out, "%s", diff->count ? "By site" : "No site has changed");
    if (diff->count)
        cmt_table_print(&table);
    if (shown < diff->count)
        cmt_terminal_line(out, CMT_STYLE_FAINT, "  and %zu more; --top 0 lists all",
                          diff->count - shown);
    if (diff->count && diff->unchanged_count)
        cmt_terminal_line(out, CMT_STYLE_FAINT, "  %zu unchanged", diff->unchanged_count);
}

static void print_text(const struct cmt_comparison *comparison, size_t top)
{
    CMT_SCOPED(cmt_terminal_close) struct cmt_terminal out = cmt_terminal_open(stdout);

    print_side(&out, "Before", &comparison->sides[0]);
    print_side(&out, "After", &comparison->sides[1]);
    print_rows(&out, "In all", "memory", comparison->totals, CMT_TOTAL_COUNT, 0);
    if (memcmp(comparison->kinds[CMT_KIND_OTHER].bytes, comparison->totals[CMT_TOTAL_IN_USE].bytes,
               sizeof(comparison->kinds->bytes)) != 0)
        print_rows(&out, "By kind", "kind", comparison->kinds, CMT_KIND_COUNT, 0);
    print_rows(&out, "By keeper", "keeper", comparison->keepers, comparison->keeper_count, top);
    print_changes(&out, &comparison->sites, top);
}

static json_t *change_json(const struct cmt_change *change)
{
    struct cmt_json_frames frames = {.snapshot = change->sites->snapshot};
    /* clang-format off */
    json_t *object = json_pack("{so so so so so so so so so so}",
        "allocator",
            cmt_json_text(cmt_contents_allocator(frames.snapshot, change->owner->allocator)),
        "memory", cmt_json_memory(change->owner->memory),
        "device", cmt_json_device(frames.snapshot, change->owner->device),
        "library", cmt_json_text(change->owner->library->name),
        "site", cmt_json_frame(&frames, change->owner->site),
        "via", cmt_json_frame(&frames, change->owner->via),
        "bytes_before", cmt_json_size(change->before.bytes),
        "bytes_after", cmt_json_size(change->after.bytes),
        "count_before", cmt_json_size(change->before.count),
        "count_after", cmt_json_size(change->after.count));
    /* clang-format on */

    cmt_json_frames_release(&frames);
    return object;
}

static json_t *row_json(const char *key, const char *name, const struct cmt_compared *row)
{
    return json_pack("{so so so}", key, cmt_json_text(name), "bytes_before",
                     cmt_json_size(row->bytes[0]), "bytes_after", cmt_json_size(row->bytes[1]));
}

static void print_json(const struct cmt_comparison *comparison)
{
    json_t *changes = json_array(), *kinds = json_array();
    json_t *keepers = comparison->has_keepers ? json_array() : json_null();
    json_t *notes = cmt_json_texts(comparison->sides[0].notes, comparison->sides[0].note_count);

    for (size_t i = 0; i < comparison->sites.count; i++)
        cmt_json_append(changes, change_json(&comparison->sites.changes[i]));
    for (size_t i = 0; i < comparison->sides[1].note_count; i++)
        cmt_json_append(notes, cmt_json_text(comparison->sides[1].notes[i]));
    for (enum cmt_kind kind = 0; kind < CMT_KIND_COUNT; kind++)
        cmt_json_append(kinds, row_json("kind", cmt_kind_code(kind), &comparison->kinds[kind]));
    for (size_t i = 0; i < comparison->keeper_count; i++)
        cmt_json_append(keepers,
                        row_json("path", comparison->keepers[i].name, &comparison->keepers[i]));
    cmt_json_print(json_pack("{si so so so so}", "schema", CMT_JSON_SCHEMA, "changes", changes,
                             "kinds", kinds, "keepers", keepers, "notes", notes),
                   stdout);
}

static void compare(const struct cmt_arguments *arguments, struct cmt_comparison *comparison)
{
    for (size_t side = 0; comparison->peak && side < 2; side++)
        cmt_report_move_to_peak(&comparison->sides[side]);
    cmt_comparison_make(comparison);
    if (cmt_arguments_flag(arguments, "json"))
        print_json(comparison);
    else
        print_text(comparison, cmt_arguments_count(arguments, "top", DEFAULT_TOP));
}

static int run(const struct cmt_arguments *arguments)
{
    struct cmt_load_request request = cmt_load_request(arguments);
    const char *before_run = cmt_arguments_text(arguments, "before-run");
    const char *after_run = request.run;
    struct cmt_comparison comparison = {.peak = cmt_arguments_flag(arguments, "peak")};

    request.path_count = 1;
    request.run = before_run ? before_run : after_run;

    int status = cmt_report_load(&request, &comparison.sides[0]);

    request.paths++;
    request.run = after_run;
    if (status == CMT_EXIT_OK)
        status = cmt_report_load(&request, &comparison.sides[1]);
    if (status == CMT_EXIT_OK)
        compare(arguments, &comparison);
    cmt_report_release(&comparison.sides[0]);
    cmt_report_release(&comparison.sides[1]);
    return status;
}

static const struct cmt_option options[] = {
    {.name = "json", .help = "Print JSON"},
    {.name = "peak", .help = "Compare what was in use at the peak of each side"},
    {.name = "top",
     .type = CMT_OPTION_COUNT,
     .value = "N",
     .help = "How many changes the text shows; 0 for all (default: 20)",
     .idle_with = "json"},
    {.name = "before-run",
     .type = CMT_OPTION_TEXT,
     .value = "N|all",
     .help = "Like --run, for BEFORE alone: to compare two runs in one directory"},
    {0},
};

const struct cmt_command cmt_command_diff = {
    .name = "diff",
    .summary = "Show what changed, by kind, keeper and site",
    .operands = "BEFORE AFTER",
    .description =
        "Compares two dumps of one process, or two runs: by kind of memory, by the variable that "
        "keeps it, and by the line (site) that allocated it. Each side is a dump, or a directory "
        "whose processes are added up. Sites are matched by file, line and function, so addresses "
        "and directories may differ.",
    .example = "cumemtrace diff dumps/*epoch-1.cmt dumps/*epoch-9.cmt\n"
               "cumemtrace diff --peak monday/ tuesday/",
    .options = options,
    .shared_options = cmt_load_options,
    .least_operands = 2,
    .most_operands = 2,
    .run = run,
};
