#include "tools/leaks/findings.h"

#include "lib/base/macros.h"
#include "tools/render/frame.h"
#include "tools/render/table.h"
#include "tools/render/words.h"

struct printer {
    struct cmt_terminal *out;
    const struct cmt_findings *findings;
    size_t top;
    size_t leak_count; /* so far, printed or not */
    bool lacks_keeper; /* one that was printed does */
};

/* "rank 2: ", or nothing in a job of one process. */
static const char *prefix(const struct printer *printer, const struct cmt_finding *finding)
{
    struct cmt_arena *arena = &printer->out->arena;

    if (printer->findings->count == 1)
        return "";
    return cmt_arena_printf(arena, "%s: ", cmt_job_process_name(finding->process, arena));
}

static void print_summary(const struct printer *printer)
{
    const struct cmt_findings *findings = printer->findings;
    const struct cmt_snapshot *first = findings->items[0].process->analysis.snapshot;
    struct cmt_terminal *out = printer->out;
    uint64_t longest_ns = 0;

    for (size_t i = 0; i < findings->count; i++) {
        const struct cmt_moment *moment = &findings->items[i].process->analysis.snapshot->moment;

        longest_ns =
            CMT_MAX(longest_ns, moment->time_ns - CMT_MIN(moment->time_ns, moment->teardown_ns));
    }
    if (findings->leak_count)
        cmt_terminal_print(out, CMT_STYLE_BAD, "%zu leak%s", findings->leak_count,
                           cmt_words_plural(findings->leak_count));
    else if (findings->too_short)
        cmt_terminal_print(out, CMT_STYLE_WARNING, "Too short to judge: no leak shows");
    else if (findings->creep_count)
        cmt_terminal_print(out, CMT_STYLE_WARNING, "No site leaks, but other memory grows");
    else
        cmt_terminal_print(out, CMT_STYLE_GOOD, "No %sleak found",
                           findings->suppressed_count ? "other " : "");
    cmt_terminal_print(out, CMT_STYLE_PLAIN, " in %s ", cmt_duration(longest_ns).text);
    if (findings->count == 1 && first->steps.count)
        cmt_terminal_print(out, CMT_STYLE_PLAIN, "and %s step%s ",
                           cmt_words_count(first->steps.count).text,
                           cmt_words_plural(first->steps.count));
    cmt_terminal_print(out, CMT_STYLE_PLAIN, "of ");
    if (findings->count > 1)
        cmt_terminal_wrap(out, 2, CMT_STYLE_PLAIN, "%zu processes", findings->count);
    else
        cmt_terminal_wrap(out, 2, CMT_STYLE_PLAIN, "%s (pid %u, %s)",
                          first->process.command[0] ? first->process.command : "a process",
                          first->process.pid,
                          cmt_state_name(findings->items[0].process->fate.state));
}

static const char *span(const struct cmt_growth *growth, struct cmt_arena *arena)
{
    if (growth->last_step)
        return cmt_arena_printf(arena, "step %s to step %s",
                                cmt_words_count(growth->first_step).text,
                                cmt_words_count(growth->last_step).text);
    return cmt_arena_printf(arena, "%s to %s", cmt_duration(growth->start_ns).text,
                            cmt_duration(growth->end_ns).text);
}

static void print_amount(struct cmt_terminal *out, const struct cmt_snapshot *snapshot,
                         const struct cmt_leak *leak)
{
    const struct cmt_owner *owner = leak->owner;
    const char *blocks = leak->amount.count == CMT_UNKNOWN
                             ? ""
                             : cmt_arena_printf(&out->arena, " in %s block%s",
                                                cmt_words_count(leak->amount.count).text,
                                                cmt_words_plural(leak->amount.count));

    cmt_terminal_wrap(
        out, 2, CMT_STYLE_PLAIN, "%s%s (%s, %s)%s%s; rising from %s",
        cmt_size(leak->amount.bytes).text, blocks,
        cmt_words_place(snapshot, owner->memory, owner->device).text, owner->library->name,
        leak->shape == CMT_LEAK_REGROWN ? ", regrown again and again" : "",
        leak->freed ? ", until the program ended" : "", span(&leak->growth, &out->arena));
}

static void print_leaks(struct printer *printer, const struct cmt_finding *finding)
{
    const struct cmt_sites *sites = &finding->process->analysis.sites;
    struct cmt_terminal *out = printer->out;
    size_t first = printer->leak_count;

    printer->leak_count += finding->leaks.count;
    for (size_t i = 0; i < finding->leaks.count && first + i < printer->top; i++) {
        const struct cmt_leak *leak = &finding->leaks.items[i];

        cmt_terminal_heading(out, "%zu. %s%s", first + i + 1, prefix(printer, finding),
                             cmt_leak_describe(sites, leak, &out->arena));
        print_amount(out, sites->snapshot, leak);
        printer->lacks_keeper |= !leak->keeper;
        if (leak->group == i)
            cmt_plot_print(out, sites->snapshot, &leak->growth);
        else
            cmt_terminal_wrap(out, 2, CMT_STYLE_PLAIN,
                              "It grows in step with leak %zu: one reference may keep both",
                              first + leak->group + 1);
        cmt_render_stack(out, sites, leak->stack, 2, false);
    }
}

static void print_creeps(const struct printer *printer)
{
    static const char *const meanings[] = {
        [CMT_CREEP_CACHE] = "This is not a leak: an allocator keeps memory that it cannot reuse, "
                            "as when sizes keep changing. `cumemtrace report` shows the holes.",
        [CMT_CREEP_OVERHEAD] = "No allocation explains it. Look for modules, graphs, streams or "
                               "library handles that are made and never destroyed.",
    };
    struct cmt_terminal *out = printer->out;
    size_t shown = 0;

    for (size_t i = 0; i < printer->findings->count; i++) {
        const struct cmt_finding *finding = &printer->findings->items[i];
        const struct cmt_sites *sites = &finding->process->analysis.sites;

        for (size_t j = 0; j < finding->leaks.creep_count && shown < printer->top; j++, shown++) {
            const struct cmt_creep *creep = &finding->leaks.creeps[j];

            cmt_terminal_heading(out, "%s%s", prefix(printer, finding),
                                 cmt_creep_describe(sites, creep, &out->arena));
            cmt_terminal_wrap(out, 2, CMT_STYLE_PLAIN, "%s", meanings[creep->kind]);
            cmt_plot_print(out, sites->snapshot, &creep->growth);
            if (creep->count)
                cmt_render_stack(out, sites, creep->stack, 2, false);
        }
    }
}

static void print_omitted(const struct printer *printer, size_t total, const char *what)
{
    if (total > printer->top)
        cmt_terminal_wrap(printer->out, 2, CMT_STYLE_FAINT, "and %zu more %s; --top 0 lists all",
                          total - printer->top, what);
}

static void print_unfreed(const struct printer *printer)
{
    static const struct cmt_column columns[] = {
        {.heading = "size", .right = true},
        {.heading = "blocks", .right = true},
        {.heading = "memory"},
        {.heading = "site", .shrinks = true, .cut = CMT_CUT_END},
    };
    struct cmt_terminal *out = printer->out;
    struct cmt_table table = {out, columns, .column_count = CMT_COUNT(columns)};
    size_t total = 0;

    for (size_t i = 0; i < printer->findings->count; i++) {
        const struct cmt_finding *finding = &printer->findings->items[i];
        const struct cmt_sites *sites = &finding->process->analysis.sites;

        for (size_t j = 0; j < finding->leaks.unfreed.count; j++) {
            const struct cmt_owner *owner = &finding->leaks.unfreed.items[j];

            if (total++ >= printer->top)
                continue;
            CMT_TABLE_ADD(&table, cmt_size(owner->amount.bytes).text,
                          cmt_words_count(owner->amount.count).text,
                          cmt_words_place(sites->snapshot, owner->memory, owner->device).text);
            cmt_table_cell(&table, CMT_STYLE_PLAIN, "%s%s", prefix(printer, finding),
                           cmt_sites_describe(sites, owner->site, owner->via, &out->arena));
        }
    }
    if (!total)
        return;
    cmt_terminal_heading(out, "Not freed at exit (harmless unless it grows)");
    cmt_table_print(&table);
    print_omitted(printer, total, "sites");
}

void cmt_findings_print(struct cmt_terminal *out, const struct cmt_findings *findings, size_t top)
{
    struct printer printer = {out, findings, .top = top ? top : SIZE_MAX};

    print_summary(&printer);
    for (size_t i = 0; i < findings->count; i++)
        print_leaks(&printer, &findings->items[i]);
    if (findings->leak_count) {
        cmt_terminal_end_line(out);
        print_omitted(&printer, findings->leak_count, "leaks");
    }
    if (printer.lacks_keeper) {
        cmt_terminal_wrap(out, 0, CMT_STYLE_PLAIN,
                          "A site is where memory was allocated. Look for what keeps it: a list, "
                          "a sum that carries its graph, a reference cycle, a missing free.");
    }
    print_creeps(&printer);
    print_omitted(&printer, findings->creep_count, "of these");
    print_unfreed(&printer);
    if (findings->note_count)
        cmt_terminal_heading(out, "Notes");
    for (size_t i = 0; i < findings->note_count; i++) {
        cmt_terminal_print(out, CMT_STYLE_PLAIN, "  - ");
        cmt_terminal_wrap(out, 4, CMT_STYLE_PLAIN, "%s", findings->notes[i]);
    }
}
