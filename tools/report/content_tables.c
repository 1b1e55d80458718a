/* The sections about what a GPU's memory is: its peak, its kinds, and the variables that keep it.
 */
#include <inttypes.h>

#include "lib/base/macros.h"
#include "lib/base/order.h"
#include "lib/base/text.h"
#include "tools/render/contents.h"
#include "tools/report/sheet.h"

enum {
    BAR_COLUMNS = 20,
    WIDTH_FOR_BARS = 70,
    KEEPER_FIGURE_COLUMNS = 42, /* about what a row takes before its path */
};

/* Nothing, unless some of it has a kind. */
static void print_kinds(const struct cmt_sheet *sheet, uint32_t device, bool peak,
                        struct cmt_by_kind sums, const char *title)
{
    static const struct cmt_column columns[] = {
        {0}, {.right = true}, {.right = true}, {0}, {.shrinks = true}};
    const struct cmt_kinds *kinds = &sheet->analysis->kinds;
    struct cmt_table table = {sheet->out, columns, .column_count = CMT_COUNT(columns)};
    const uint32_t *order = cmt_order(CMT_KIND_COUNT, cmt_order_largest, sums.bytes, sheet->arena);
    uint64_t total = 0;

    for (size_t kind = 0; kind < CMT_KIND_COUNT; kind++)
        total += sums.bytes[kind];
    if (total == sums.bytes[CMT_KIND_OTHER])
        return;
    for (size_t i = 0; i < CMT_KIND_COUNT && sums.bytes[order[i]]; i++) {
        uint64_t bytes = sums.bytes[order[i]];
        const char *dtype = kinds->devices[device].dtypes[order[i]];
        unsigned bar_columns = sheet->out->width < WIDTH_FOR_BARS ? 0 : BAR_COLUMNS;

        CMT_TABLE_ADD(&table, cmt_kind_words(order[i]), cmt_size(bytes).text,
                      cmt_words_share(bytes, total).text);
        cmt_table_cell(&table, CMT_STYLE_SERIES, "%s",
                       cmt_words_bar(bytes, total, bar_columns).text);
        cmt_table_cell(&table, CMT_STYLE_FAINT, "%s", dtype && !peak ? dtype : "");
    }
    cmt_table_print_titled(&table, title, "kind");
    cmt_terminal_wrap(sheet->out, 2, CMT_STYLE_FAINT, "%s",
                      kinds->from_objects && !peak
                          ? "Kinds come from the program's objects."
                          : "Kinds are guessed from stacks and lifetimes.");
}

/* How it keeps them goes on a line of its own if need be; a shape is left out where it is too wide.
 */
static void add_keeper(const struct cmt_sheet *sheet, struct cmt_table *table,
                       const struct cmt_kept *kept)
{
    struct cmt_arena *arena = sheet->arena;
    const char *how = cmt_contents_how_kept(kept, arena);
    const char *remark = how[0] || !kept->dtype ? how : kept->dtype;
    bool is_listed = !table->top || table->cell_count < table->top * table->column_count;

    if (!how[0] && kept->dtype && kept->shape)
        remark =
            cmt_arena_printf(arena, "%s[%s]", remark, sheet->snapshot->shapes[kept->shape].sizes);

    const char *both = cmt_arena_printf(arena, "%s  (%s)", kept->path, remark);
    bool fits =
        KEEPER_FIGURE_COLUMNS + cmt_width(cmt_text_printable(arena, both)) <= sheet->out->width;

    CMT_TABLE_ADD(
        table, cmt_size(kept->amount.bytes).text,
        cmt_words_share(kept->amount.bytes, sheet->analysis->ledgers[kept->device].in_use_bytes)
            .text,
        cmt_words_count(kept->amount.count).text, cmt_kind_words(kept->kind),
        remark[0] && fits ? both : kept->path);
    if (fits || !how[0] || !is_listed)
        return;
    table->top += table->top != 0;
    cmt_table_skip(table, table->column_count - 1);
    cmt_table_cell(table, CMT_STYLE_FAINT, "  (%s)", how);
}

static void print_unkept(const struct cmt_sheet *sheet, uint32_t device)
{
    const struct cmt_device_kinds *kinds = &sheet->analysis->kinds.devices[device];
    uint64_t in_use_bytes = sheet->analysis->ledgers[device].in_use_bytes;
    uint64_t rest_bytes =
        in_use_bytes - CMT_MIN(kinds->kept_bytes + kinds->own_work_bytes, in_use_bytes);

    if (kinds->own_work_bytes)
        cmt_terminal_wrap(sheet->out, 2, CMT_STYLE_PLAIN,
                          "%s is the failed call's own work, which no variable keeps.",
                          cmt_size(kinds->own_work_bytes).text);
    if (rest_bytes)
        cmt_terminal_wrap(sheet->out, 2, CMT_STYLE_PLAIN, "No keeper was found for %s.",
                          cmt_size(rest_bytes).text);
}

static void print_keepers(const struct cmt_sheet *sheet, uint32_t device, size_t top)
{
    static const struct cmt_column columns[] = {
        {"size", .right = true},
        {"", .right = true},
        {"blocks", .right = true},
        {"kind", .shrinks = true, .cut = CMT_CUT_END},
        {"kept by", .shrinks = true, .cut = CMT_CUT_MIDDLE},
    };
    const struct cmt_keepers *keepers = &sheet->analysis->keepers;
    struct cmt_table table = {sheet->out, columns, CMT_COUNT(columns), .top = top};

    for (size_t i = 0; i < keepers->count; i++)
        if (keepers->items[i].device == device)
            add_keeper(sheet, &table, &keepers->items[i]);
    cmt_table_print_titled(
        &table,
        cmt_arena_printf(sheet->arena,
                         "Keepers on GPU %" PRIu32 ": the variables that keep %s alive",
                         sheet->snapshot->devices[device].ordinal,
                         cmt_size(sheet->analysis->kinds.devices[device].kept_bytes).text),
        "keeper");
    if (table.cell_count)
        print_unkept(sheet, device);
}

void cmt_section_contents(const struct cmt_sheet *sheet, uint32_t device, size_t top)
{
    bool peak = sheet->view->peak;

    /* Without a failure, the report has opened with the peak. */
    if (!peak || sheet->failure)
        print_kinds(sheet, device, peak,
                    cmt_contents_of_device(sheet->analysis, device, peak, sheet->arena),
                    cmt_arena_printf(sheet->arena, "What is in use on GPU %" PRIu32 "%s",
                                     sheet->snapshot->devices[device].ordinal,
                                     peak ? " at its peak" : ""));
    if (!peak)
        print_keepers(sheet, device, top);
}

static void print_peak(const struct cmt_sheet *sheet, uint32_t index)
{
    const struct cmt_device *device = &sheet->snapshot->devices[index];
    const struct cmt_ledger *ledger = &sheet->analysis->ledgers[index];
    struct cmt_by_kind sums = cmt_contents_of_device(sheet->analysis, index, true, sheet->arena);
    uint64_t room_bytes = ledger->in_use_bytes + ledger->cached_bytes + ledger->free_bytes;

    cmt_terminal_heading(sheet->out, "Peak on GPU %" PRIu32 ": %s in use%s%s", device->ordinal,
                         cmt_size(device->peak_bytes).text, sums.when[0] ? ", in " : "", sums.when);
    if (ledger->free_bytes != CMT_UNKNOWN && room_bytes >= device->peak_bytes)
        cmt_terminal_wrap(sheet->out, 2, CMT_STYLE_PLAIN,
                          "That leaves %s of the %s that the GPU has to give this process.",
                          cmt_size(room_bytes - device->peak_bytes).text,
                          cmt_size(room_bytes).text);
    print_kinds(sheet, index, true, sums, NULL);
    if (!sheet->view->peak && ledger->in_use_bytes < device->peak_bytes)
        cmt_terminal_wrap(sheet->out, 2, CMT_STYLE_FAINT, "--peak shows who held it.");
}

void cmt_section_peaks(const struct cmt_sheet *sheet)
{
    bool is_healthy = sheet->report->verdict.cause == CMT_CAUSE_NONE;

    for (uint32_t i = 0; i < sheet->snapshot->device_count; i++) {
        if (is_healthy && sheet->snapshot->devices[i].peak_bytes)
            print_peak(sheet, i);
        if (is_healthy || (sheet->failure && sheet->failure->device == i))
            cmt_section_fit(sheet, i);
    }
}
