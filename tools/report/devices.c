/* The sections about whole GPUs: their ledgers, who else is on them, and our contexts. */
#include <inttypes.h>
#include <string.h>

#include "lib/analysis/job/relations.h"
#include "lib/base/macros.h"
#include "tools/report/sheet.h"

enum {
    LABEL_COLUMNS = 17,
    GPU_COLUMNS = 11,
    MOST_GPUS_ABREAST = 8,
    BAR_COLUMNS = 20,
    WIDTH_FOR_MEANINGS = 80,
    WIDTH_FOR_FULL_BARS = 92,
};

/* CMT_UNKNOWN also for a remainder below 0, which has no share to draw. */
static uint64_t row_bytes(const struct cmt_ledger *ledger, enum cmt_ledger_row row)
{
    int64_t bytes;

    return cmt_ledger_row(ledger, row, &bytes) && bytes >= 0 ? (uint64_t)bytes : CMT_UNKNOWN;
}

static struct cmt_quantity row_size(const struct cmt_ledger *ledger, enum cmt_ledger_row row)
{
    int64_t bytes;

    return cmt_ledger_row(ledger, row, &bytes) ? cmt_signed_size(bytes)
                                               : cmt_words_size(CMT_UNKNOWN);
}

static const char *row_meaning(const struct cmt_sheet *sheet, enum cmt_ledger_row row)
{
    const struct cmt_ledger *ledger = sheet->analysis->ledgers;

    if (row == CMT_ROW_IN_USE)
        return cmt_arena_printf(sheet->arena, "%s; peak %s", cmt_ledger_rows[row].meaning,
                                cmt_size(sheet->snapshot->devices[0].peak_bytes).text);
    if (row == CMT_ROW_UNEXPLAINED && ledger->has_unexplained && ledger->unexplained_bytes < 0)
        return "the other rows overlap";
    if (row_bytes(ledger, row) == CMT_UNKNOWN)
        return "not known";
    if (row == CMT_ROW_UNEXPLAINED &&
        (ledger->overhead_bytes == CMT_UNKNOWN || ledger->other_processes_bytes == CMT_UNKNOWN))
        return "includes the rows not known";
    return row_bytes(ledger, row) ? cmt_ledger_rows[row].meaning : "";
}

static void print_one_ledger(const struct cmt_sheet *sheet)
{
    static const struct cmt_column columns[] = {{0}, {.right = true}, {.right = true}, {0}, {0}};

    const struct cmt_device *device = sheet->snapshot->devices;
    const struct cmt_ledger *ledger = sheet->analysis->ledgers;
    struct cmt_table table = {sheet->out, columns, .column_count = CMT_COUNT(columns)};
    uint64_t total = ledger->total_bytes;
    size_t width = sheet->out->width;
    unsigned bar_columns = width >= WIDTH_FOR_FULL_BARS               ? BAR_COLUMNS
                           : width >= 2 * LABEL_COLUMNS + GPU_COLUMNS ? BAR_COLUMNS / 2
                                                                      : 0;

    cmt_terminal_heading(sheet->out, "GPU %" PRIu32 ": %s%s%s", device->ordinal, device->name,
                         device->name[0] ? ", " : "",
                         total == CMT_UNKNOWN ? "size not known" : cmt_size(total).text);
    for (enum cmt_ledger_row row = 0; row < CMT_ROW_COUNT; row++) {
        uint64_t bytes = row_bytes(ledger, row);

        CMT_TABLE_ADD(&table, cmt_ledger_rows[row].label, row_size(ledger, row).text,
                      bytes ? cmt_words_share(bytes, total).text : "");
        cmt_table_cell(&table, row == CMT_ROW_FREE ? CMT_STYLE_GOOD : CMT_STYLE_SERIES, "%s",
                       cmt_words_bar(bytes, total, bar_columns).text);
        cmt_table_cell(&table, CMT_STYLE_FAINT, "%s",
                       width >= WIDTH_FOR_MEANINGS ? row_meaning(sheet, row) : "");
    }
    cmt_table_print(&table);
}

static void print_ledgers_abreast(const struct cmt_sheet *sheet, size_t first, size_t count)
{
    struct cmt_column columns[1 + MOST_GPUS_ABREAST] = {{.heading = ""}};
    struct cmt_table table = {sheet->out, columns, .column_count = 1 + count};
    const struct cmt_ledger *ledgers = &sheet->analysis->ledgers[first];
    const struct cmt_device *devices = &sheet->snapshot->devices[first];
    size_t failed = sheet->failure ? sheet->failure->device : CMT_NONE;

    for (size_t i = 0; i < count; i++)
        columns[1 + i] = (struct cmt_column){
            cmt_arena_printf(sheet->arena, "%sGPU %" PRIu32, first + i == failed ? "*" : "",
                             devices[i].ordinal),
            .right = true,
        };
    for (enum cmt_ledger_row row = 0; row < CMT_ROW_COUNT; row++) {
        CMT_TABLE_ADD(&table, cmt_ledger_rows[row].label);
        for (size_t i = 0; i < count; i++)
            cmt_table_cell(&table, first + i == failed ? CMT_STYLE_STRONG : CMT_STYLE_PLAIN, "%s",
                           row_size(&ledgers[i], row).text);
    }
    CMT_TABLE_ADD(&table, "total");
    for (size_t i = 0; i < count; i++)
        CMT_TABLE_ADD(&table, cmt_words_size(ledgers[i].total_bytes).text);
    cmt_table_cell(&table, CMT_STYLE_FAINT, "peak in use");
    for (size_t i = 0; i < count; i++)
        cmt_table_cell(&table, CMT_STYLE_FAINT, "%s", cmt_size(devices[i].peak_bytes).text);
    cmt_table_print(&table);
}

void cmt_section_ledgers(const struct cmt_sheet *sheet)
{
    const struct cmt_snapshot *snapshot = sheet->snapshot;
    size_t count = snapshot->device_count;
    size_t abreast = CMT_MIN((sheet->out->width - LABEL_COLUMNS) / GPU_COLUMNS, MOST_GPUS_ABREAST);

    if (count == 1)
        print_one_ledger(sheet);
    if (count <= 1)
        return;

    const char *name = snapshot->devices[0].name;

    for (size_t i = 1; i < count; i++)
        name = strcmp(name, snapshot->devices[i].name) == 0 ? name : "";
    cmt_terminal_heading(
        sheet->out, "%zu GPUs%s%s%s", count, name[0] ? ": " : "", name,
        sheet->failure && sheet->failure->device != CMT_NONE ? " (* is where it failed)" : "");
    for (size_t first = 0; first < count; first += abreast) {
        if (first)
            cmt_terminal_end_line(sheet->out);
        print_ledgers_abreast(sheet, first, CMT_MIN(abreast, count - first));
    }
}

static const char *name_neighbour(const struct cmt_sheet *sheet, size_t device,
                                  const struct cmt_neighbour *neighbour)
{
    uint32_t rank = cmt_relations_rank(&sheet->report->job, sheet->process, device, neighbour);
    const char *name = neighbour->name ? neighbour->name : "";

    if (rank == CMT_NONE)
        return name;
    return cmt_arena_printf(sheet->arena, "%s%s(rank %" PRIu32 " of this job)", name,
                            *name ? " " : "", rank);
}

static void print_listed(const struct cmt_sheet *sheet)
{
    static const struct cmt_column columns[] = {
        {"GPU", .right = true},
        {"pid", .right = true},
        {"holds", .right = true},
        {"name", .shrinks = true, .cut = CMT_CUT_END},
    };
    struct cmt_table table = cmt_sheet_table(sheet, columns, CMT_COUNT(columns), 0);

    for (size_t i = 0; i < sheet->snapshot->device_count; i++) {
        const struct cmt_ledger *ledger = &sheet->analysis->ledgers[i];

        for (size_t j = 0; j < ledger->neighbour_count; j++) {
            const struct cmt_neighbour *neighbour = &ledger->neighbours[j];

            CMT_TABLE_ADD(&table, cmt_words_number(sheet->snapshot->devices[i].ordinal).text,
                          cmt_words_number(neighbour->pid).text,
                          cmt_words_size(neighbour->bytes).text,
                          name_neighbour(sheet, i, neighbour));
        }
    }
    cmt_table_print_titled(&table, "Other processes, as NVML lists them", "row");
}

static void print_openers(const struct cmt_sheet *sheet)
{
    static const struct cmt_column columns[] = {
        {"pid", .right = true},
        {"parent", .right = true},
        {"name", .shrinks = true, .cut = CMT_CUT_END},
        {"has open", .shrinks = true, .cut = CMT_CUT_END},
    };
    const struct cmt_opener *openers = sheet->snapshot->openers;
    struct cmt_table table = cmt_sheet_table(sheet, columns, CMT_COUNT(columns), 0);

    for (size_t start = 0, end = 0; start < sheet->snapshot->opener_count; start = end) {
        const char *paths = "";

        for (; end < sheet->snapshot->opener_count && openers[end].pid == openers[start].pid; end++)
            if (strlen(paths) < sheet->out->width)
                paths = cmt_arena_printf(sheet->arena, "%s%s%s", paths, paths[0] ? " " : "",
                                         openers[end].path);
        CMT_TABLE_ADD(&table, cmt_words_number(openers[start].pid).text,
                      cmt_words_number(openers[start].parent_pid).text, openers[start].name, paths);
    }
    cmt_table_print_titled(&table, "Other processes with a GPU's device file open", "row");
}

/* Whether enough is unexplained for it to matter who else has a GPU open. */
static bool has_much_unexplained(const struct cmt_sheet *sheet)
{
    for (size_t i = 0; i < sheet->snapshot->device_count; i++) {
        const struct cmt_ledger *ledger = &sheet->analysis->ledgers[i];

        if (!ledger->has_unexplained ||
            ledger->unexplained_bytes > (int64_t)(ledger->total_bytes / 100))
            return true;
    }
    return !sheet->snapshot->device_count;
}

void cmt_section_neighbours(const struct cmt_sheet *sheet)
{
    print_listed(sheet);
    if (!sheet->view->top || (sheet->memory_matters && has_much_unexplained(sheet)))
        print_openers(sheet);
}

void cmt_section_contexts(const struct cmt_sheet *sheet)
{
    static const struct cmt_column columns[] = {{0}, {0}, {.shrinks = true, .cut = CMT_CUT_END}};
    const struct cmt_snapshot *snapshot = sheet->snapshot;
    struct cmt_table table = cmt_sheet_table(sheet, columns, CMT_COUNT(columns), 0);

    for (size_t i = 0; i < snapshot->context_count; i++) {
        const struct cmt_context *context = &snapshot->contexts[i];

        if (!context->live)
            continue;
        cmt_table_cell(&table, CMT_STYLE_PLAIN, "GPU %" PRIu32,
                       snapshot->devices[context->device].ordinal);
        CMT_TABLE_ADD(&table, context->primary ? "primary" : "its own");
        cmt_table_cell(&table, CMT_STYLE_PLAIN, "created at %s",
                       cmt_sheet_site(sheet, context->stack));
    }
    cmt_table_print_titled(&table, "Contexts", "context");
}
