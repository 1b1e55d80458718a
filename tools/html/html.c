/*
 * Fills the slots of page.html. The verdict is plain markup, which shows where scripts are blocked.
 * All else from a dump is deflated and in base64, so no name can end the element that holds it.
 */
#include "tools/html/html.h"

#include <assert.h>
#include <resolv.h>
#include <string.h>

#include "lib/base/macros.h"
#include "lib/base/order.h"
#include "lib/base/text.h"
#include "tools/html/detail.h"
#include "tools/io/deflate.h"
#include "tools/io/diagnostic.h"
#include "tools/render/words.h"

/* Once this much is written, the remaining processes keep only their summaries. */
#define DETAIL_BUDGET_BYTES (4 * CMT_MIB)
#define MOST_STATIC_OWNERS 20
#define BRIEF_OWNERS 5

extern const char cmt_html_template[], cmt_html_script[], cmt_html_style[];

struct page {
    const struct cmt_report *report;
    const struct cmt_report_view *view;
    FILE *stream;
    struct cmt_arena arena;
    size_t data_bytes;
};

static void write_element(struct page *page, const char *open, const char *text, const char *close)
{
    fputs(open, page->stream);
    for (text = cmt_text_printable(&page->arena, text); *text; text++)
        if (strchr("<>&", *text))
            fputs(*text == '<' ? "&lt;" : *text == '>' ? "&gt;" : "&amp;", page->stream);
        else
            fputc(*text, page->stream);
    fputs(close, page->stream);
}

static void write_list(struct page *page, const char *id, const char *title,
                       const char *const *items, size_t count)
{
    if (!count)
        return;
    fprintf(page->stream, "<div id=\"%s\"><h3>%s</h3><ul>\n", id, title);
    for (size_t i = 0; i < count; i++)
        write_element(page, "<li>", items[i], "</li>\n");
    fputs("</ul></div>\n", page->stream);
}

/* And not with a name such as train.py, which must keep its case. */
static bool starts_with_word(const char *text)
{
    return text[strspn(text, "abcdefghijklmnopqrstuvwxyz")] == ' ';
}

static void write_verdict(struct page *page)
{
    const struct cmt_verdict *verdict = &page->report->verdict;
    const char *cause = cmt_cause_name(verdict->cause);
    const char *fixes[CMT_COUNT(verdict->fixes)];

    fprintf(page->stream,
            "<section id=\"verdict\">\n<div class=\"heading\"><span class=\"label\">Cause</span>"
            "<span id=\"cause\" class=\"%s\">%s</span><span class=\"muted\">%s confidence",
            verdict->cause == CMT_CAUSE_NONE ? "none" : "", cause,
            cmt_confidence_name(verdict->confidence));
    for (size_t i = 0; i < verdict->also_count; i++)
        fprintf(page->stream, "%s%s",
                i ? ", " : " · also possible: ", cmt_cause_name(verdict->also[i]));
    fputs("</span></div>\n", page->stream);
    write_element(page, starts_with_word(verdict->summary) ? "<h1 class=\"prose\">" : "<h1>",
                  verdict->summary, "</h1>\n");
    if (verdict->failure)
        write_element(page, "<p id=\"failure\">", verdict->failure, "</p>\n");
    fputs("<div class=\"reasons\">\n", page->stream);
    write_list(page, "evidence", "Evidence", verdict->evidence, verdict->evidence_count);
    for (size_t i = 0; i < verdict->advice_count; i++)
        fixes[i] = verdict->fixes[i].effect
                       ? cmt_arena_printf(&page->arena, "%s (%s)", verdict->fixes[i].text,
                                          verdict->fixes[i].effect)
                       : verdict->fixes[i].text;
    write_list(page, "advice", "Try", fixes, verdict->advice_count);
    fputs("</div>\n</section>", page->stream);
}

static void write_owners(struct page *page)
{
    const struct cmt_analysis *analysis = &page->view->focus->analysis;

    fprintf(page->stream,
            "<table>\n<tr><th>Largest owners%s</th><th>Memory</th><th>Size</th></tr>\n",
            page->view->peak ? " at the peak" : "");
    for (size_t i = 0; i < CMT_MIN(analysis->owners.count, MOST_STATIC_OWNERS); i++) {
        const struct cmt_owner *owner = &analysis->owners.items[i];

        write_element(page, "<tr><td class=\"wide\">",
                      cmt_sites_describe(&analysis->sites, owner->site, owner->via, &page->arena),
                      "</td>");
        fprintf(page->stream, "<td>%s</td><td>%s</td></tr>\n",
                cmt_words_place(analysis->snapshot, owner->memory, owner->device).text,
                cmt_size(owner->amount.bytes).text);
    }
    fputs("</table>\n", page->stream);
}

/* Releases `plain`. */
static void write_bytes(struct page *page, const char *id, struct cmt_buffer *plain)
{
    struct cmt_buffer packed = {0};

    cmt_deflate(plain, &packed);

    size_t size = packed.size / 3 * 4 + sizeof("AA==");
    char *text = CMT_ARENA_NEW(&page->arena, char, size);

    b64_ntop(packed.bytes, packed.size, text, size);
    fprintf(page->stream, "<script type=\"application/octet-stream\" id=\"%s\">%s</script>\n", id,
            text);
    page->data_bytes += size;
    cmt_buffer_release(&packed);
    cmt_buffer_release(plain);
}

/* Text as a terminal would show it, so that it cannot hide or reorder what is around it. */
static void make_printable(struct page *page, json_t *value)
{
    const char *text = json_string_value(value);
    const char *printable = text ? cmt_text_printable(&page->arena, text) : NULL;

    if (printable != text)
        json_string_set(value, printable);
    for (size_t i = 0; i < json_array_size(value); i++)
        make_printable(page, json_array_get(value, i));
    for (void *at = json_object_iter(value); at; at = json_object_iter_next(value, at))
        make_printable(page, json_object_iter_value(at));
}

/* Takes the reference. */
static void write_json(struct page *page, const char *id, json_t *document)
{
    make_printable(page, document);

    char *text = json_dumps(document, JSON_COMPACT);

    assert(text);
    json_decref(document);
    write_bytes(page, id, &(struct cmt_buffer){(uint8_t *)text, .size = strlen(text)});
}

static void write_process(struct page *page, uint32_t index)
{
    struct cmt_buffer pieces = {0};
    json_t *detail =
        cmt_html_detail(page->report, &page->report->job.processes[index], page->view, &pieces);

    write_json(page, cmt_arena_printf(&page->arena, "detail-%u", index), detail);
    write_bytes(page, cmt_arena_printf(&page->arena, "pieces-%u", index), &pieces);
}

/* Lower for a process that a reader is more likely to open. */
static int priority(const struct page *page, uint32_t index)
{
    const struct cmt_job *job = &page->report->job;
    const struct cmt_job_process *process = &job->processes[index];

    if (process == page->view->focus)
        return -1;
    if (index == 0)
        return 0;
    if (process->outlier_count || (job->stray_count && job->strays[0].process == index))
        return 1;
    return process->fate.state == CMT_STATE_FAILED && !process->fallout ? 2 : 3;
}

static int compare_priority(const void *page, uint32_t a, uint32_t b)
{
    return priority(page, a) - priority(page, b);
}

static void write_data(struct page *page)
{
    const struct cmt_job *job = &page->report->job;
    struct cmt_report_view brief = {BRIEF_OWNERS, .brief = true, .focus = page->view->focus};
    const uint32_t *order = cmt_order(job->process_count, compare_priority, page, &page->arena);
    json_t *rows = json_array();

    for (size_t i = 0; i < job->process_count && page->data_bytes < DETAIL_BUDGET_BYTES; i++) {
        cmt_progress("writing process %zu of %zu", i + 1, job->process_count);
        write_process(page, order[i]);
    }
    cmt_progress_end();
    for (const struct cmt_row_names *row = cmt_ledger_rows; row < cmt_ledger_rows + CMT_ROW_COUNT;
         row++)
        cmt_json_append(rows, json_pack("[sss]", row->key, row->label, row->meaning));
    write_json(page, "ledger-rows", rows);
    write_json(page, "job", cmt_report_json(page->report, &brief));
}

/* Writes the template from `rest` up to a slot, and returns what follows that. */
static const char *write_until(const char *slot, const char *rest, FILE *stream)
{
    const char *end = strstr(rest, slot);

    fwrite(rest, 1, (size_t)(end - rest), stream);
    return end + strlen(slot);
}

void cmt_html_write(const struct cmt_report *report, const struct cmt_report_view *view,
                    FILE *stream)
{
    struct page page = {.report = report, .view = view, .stream = stream};
    const char *rest = write_until("{{title}}", cmt_html_template, stream);

    fprintf(stream, "cumemtrace: %s", cmt_cause_name(report->verdict.cause));
    write_element(&page, " · ", report->job.processes[0].analysis.snapshot->process.command, "");
    rest = write_until("{{style}}", rest, stream);
    fputs(cmt_html_style, stream);
    rest = write_until("{{verdict}}", rest, stream);
    write_verdict(&page);
    rest = write_until("{{owners}}", rest, stream);
    write_owners(&page);
    rest = write_until("{{data}}", rest, stream);
    write_data(&page);
    rest = write_until("{{script}}", rest, stream);
    fprintf(stream, "\"use strict\";\n%s%s", cmt_html_script, rest);
    cmt_arena_release(&page.arena);
}
