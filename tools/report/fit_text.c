/* The section "Will it fit?" */
#include <inttypes.h>

#include "lib/base/macros.h"
#include "lib/base/order.h"
#include "tools/report/fit_findings.h"
#include "tools/report/sheet.h"

static void print_failed_peak(const struct cmt_sheet *sheet,
                              const struct cmt_fit_findings *findings)
{
    static const struct cmt_column columns[] = {{.right = true},
                                                {.shrinks = true, .cut = CMT_CUT_MIDDLE}};
    struct cmt_table table = {sheet->out, columns, .column_count = CMT_COUNT(columns)};
    const uint64_t *bytes = findings->fit.kind_bytes;
    const uint32_t *order = cmt_order(CMT_KIND_COUNT, cmt_order_largest, bytes, sheet->arena);
    const char *kinds = "";

    for (size_t i = 0; i < CMT_KIND_COUNT; i++)
        if (bytes[order[i]] > findings->fit.need_bytes / 100)
            kinds = cmt_arena_printf(sheet->arena, "%s%s%s %s", kinds, i ? ", " : "",
                                     cmt_kind_words(order[i]), cmt_size(bytes[order[i]]).text);
    cmt_terminal_wrap(sheet->out, 2, CMT_STYLE_PLAIN, "Its peak would hold: %s.", kinds);
    cmt_terminal_wrap(sheet->out, 2, CMT_STYLE_PLAIN, "The largest owners then:");
    for (size_t i = 0; i < findings->owner_count; i++)
        CMT_TABLE_ADD(&table, cmt_size(findings->owners[i].bytes).text,
                      cmt_sheet_site(sheet, findings->owners[i].owner->stack));
    cmt_table_print(&table);
}

void cmt_section_fit(const struct cmt_sheet *sheet, uint32_t device)
{
    const struct cmt_fit_findings findings =
        cmt_fit_findings(sheet->report, sheet->process, device, sheet->arena);
    const struct cmt_fit *fit = &findings.fit;

    /* A plain loop that did not fail has nothing to add to its peak. */
    if (!findings.sentence_count ||
        (sheet->failure ? !fit->failed : fit->fixed_bytes == CMT_UNKNOWN && !fit->trains))
        return;
    cmt_terminal_heading(sheet->out, "Will it fit on GPU %" PRIu32 "?",
                         sheet->snapshot->devices[device].ordinal);
    /* A healthy run's report has just given its peak and its room. */
    for (size_t i = !sheet->failure; i < findings.sentence_count; i++)
        cmt_terminal_wrap(sheet->out, 2, CMT_STYLE_PLAIN, "%s", findings.sentences[i]);
    if (findings.owner_count)
        print_failed_peak(sheet, &findings);
    if (!fit->batch.known && (!fit->failed || fit->need_is_lower_bound))
        return;
    cmt_terminal_wrap(sheet->out, 2, CMT_STYLE_FAINT, "This assumes that:");
    for (size_t i = 0; i < fit->assumption_count; i++) {
        cmt_terminal_print(sheet->out, CMT_STYLE_FAINT, "  - ");
        cmt_terminal_wrap(sheet->out, sheet->out->column, CMT_STYLE_FAINT, "%s",
                          fit->assumptions[i]);
    }
}
