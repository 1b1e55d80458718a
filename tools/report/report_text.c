/* The text report's order, its first lines and its last. */
#include <ctype.h>
#include <inttypes.h>

#include "lib/base/macros.h"
#include "lib/snapshot/codes.h"
#include "tools/report/sheet.h"

static void print_item(struct cmt_terminal *out, enum cmt_style style, const char *text)
{
    cmt_terminal_print(out, CMT_STYLE_PLAIN, "  - ");
    cmt_terminal_wrap(out, out->column, style, "%s", text);
}

static void print_sentence(struct cmt_terminal *out, enum cmt_style style, const char *text)
{
    if (text && text[0])
        cmt_terminal_wrap(out, 0, style, "%c%s", toupper((unsigned char)text[0]), text + 1);
}

static void print_verdict(struct cmt_terminal *out, const struct cmt_verdict *verdict)
{
    const char *also = "";

    print_sentence(out, CMT_STYLE_BAD, verdict->failure);
    if (verdict->cause == CMT_CAUSE_NONE) {
        print_sentence(out, CMT_STYLE_STRONG, verdict->summary);
    } else {
        cmt_terminal_heading(out, "Cause: %s (%s confidence)", cmt_cause_name(verdict->cause),
                             cmt_confidence_name(verdict->confidence));
        cmt_terminal_wrap(out, 2, CMT_STYLE_STRONG, "%s", verdict->summary);
    }
    for (size_t i = 0; i < verdict->evidence_count; i++)
        print_item(out, CMT_STYLE_PLAIN, verdict->evidence[i]);
    for (size_t i = 0; i < verdict->also_count; i++)
        also = cmt_arena_printf(&out->arena, "%s%s%s", also, i ? ", " : "",
                                cmt_cause_name(verdict->also[i]));
    if (also[0])
        cmt_terminal_wrap(out, 2, CMT_STYLE_PLAIN, "Also possible: %s", also);
    if (verdict->advice_count)
        cmt_terminal_heading(out, "What to try");
    for (size_t i = 0; i < verdict->advice_count; i++) {
        print_item(out, i ? CMT_STYLE_PLAIN : CMT_STYLE_GOOD, verdict->fixes[i].text);
        if (verdict->fixes[i].effect)
            cmt_terminal_wrap(out, 4, CMT_STYLE_FAINT, "(%s)", verdict->fixes[i].effect);
    }
}

static const char *describe_fate(const struct cmt_sheet *sheet)
{
    const struct cmt_fate *fate = &sheet->process->fate;
    const char *exit =
        fate->exit_status == CMT_NONE
            ? "exited"
            : cmt_arena_printf(sheet->arena, "exited with status %" PRIu32, fate->exit_status);

    switch (fate->state) {
    case CMT_STATE_RUNNING:
        return fate->liveness == CMT_LIVENESS_ALIVE ? "It is running"
                                                    : "It was running when last seen";
    case CMT_STATE_EXITED:
        return cmt_arena_printf(sheet->arena, "It %s", exit);
    case CMT_STATE_FAILED:
        return fate->exit_status == CMT_NONE
                   ? "It failed"
                   : cmt_arena_printf(sheet->arena, "It failed, and %s", exit);
    default:
        return fate->oom_killed ? "It vanished, and its cgroup has counted an OOM kill since"
                                : "It vanished: it left no exit mark";
    }
}

static const char *describe_moment(const struct cmt_sheet *sheet)
{
    const struct cmt_moment *moment = &sheet->snapshot->moment;

    switch (moment->reason) {
    case CMT_REASON_CHECKPOINT:
        return "at a checkpoint";
    case CMT_REASON_FAILURE:
        return sheet->snapshot->failure.state_is_later ? "shortly after the failure"
                                                       : "at the failure";
    case CMT_REASON_REQUEST:
        return moment->label[0]
                   ? cmt_arena_printf(sheet->arena, "at the request \"%s\"", moment->label)
                   : "on request";
    case CMT_REASON_OTHER:
        return "at the time of the dump";
    default:
        return moment->before_teardown ? "before Python's teardown" : "at exit";
    }
}

static const char *describe_step(const struct cmt_sheet *sheet)
{
    const struct cmt_snapshot *snapshot = sheet->snapshot;

    if (!snapshot->steps.count)
        return "";
    return cmt_arena_printf(sheet->arena, ", %s step %s",
                            snapshot->moment.reason == CMT_REASON_EXIT ? "after" : "in",
                            cmt_words_count(snapshot->steps.count).text);
}

static const char *describe_recoveries(const struct cmt_sheet *sheet)
{
    const struct cmt_fate *fate = &sheet->process->fate;
    uint64_t caught = fate->recovered_count - CMT_MIN(fate->retried_count, fate->recovered_count);
    const char *text = "";

    if (caught)
        text = cmt_arena_printf(sheet->arena, " It recovered from %s %sfailure%s.",
                                cmt_words_count(caught).text, sheet->failure ? "other " : "",
                                cmt_words_plural(caught));
    if (fate->retried_count)
        text = cmt_arena_printf(
            sheet->arena,
            "%s Its allocator got over %s refusal%s by itself, which the program never saw.", text,
            cmt_words_count(fate->retried_count).text, cmt_words_plural(fate->retried_count));
    return text;
}

static void print_process(const struct cmt_sheet *sheet)
{
    const struct cmt_process *process = &sheet->snapshot->process;
    uint64_t time_ns = sheet->snapshot->moment.time_ns;

    const char *rank = process->rank == CMT_NONE
                           ? "Process"
                           : cmt_arena_printf(sheet->arena, "Rank %" PRIu32 ", pid", process->rank);

    cmt_terminal_heading(sheet->out, "%s %" PRIu32 "%s%s%s%s", rank, process->pid,
                         process->host[0] ? " on " : "", process->host,
                         process->command[0] ? ": " : "", process->command);
    cmt_terminal_wrap(sheet->out, 2, CMT_STYLE_PLAIN,
                      "%s.%s Shown as it was %s%s, %s after its first use of CUDA (%s).",
                      describe_fate(sheet), describe_recoveries(sheet), describe_moment(sheet),
                      describe_step(sheet), cmt_duration(time_ns).text,
                      cmt_words_date(process->started_unix_ns + time_ns).text);
    cmt_terminal_line(sheet->out, CMT_STYLE_FAINT, "  %s",
                      sheet->report->paths[sheet->process->input]);
}

static void print_notes(const struct cmt_sheet *sheet)
{
    if (sheet->report->note_count || sheet->analysis->note_count)
        cmt_terminal_heading(sheet->out, "Notes");
    for (size_t i = 0; i < sheet->analysis->note_count; i++)
        print_item(sheet->out, CMT_STYLE_PLAIN, sheet->analysis->notes[i]);
    for (size_t i = 0; i < sheet->report->note_count; i++)
        print_item(sheet->out, CMT_STYLE_PLAIN, sheet->report->notes[i]);
}

void cmt_report_print(struct cmt_terminal *out, const struct cmt_report *report,
                      const struct cmt_report_view *view)
{
    static void (*const sections[])(const struct cmt_sheet *) = {
        cmt_section_peaks,         cmt_section_job,      print_process,
        cmt_section_last_moments,  cmt_section_failure,  cmt_section_launches,
        cmt_section_invalid_frees, cmt_section_ledgers,  cmt_section_neighbours,
        cmt_section_owners,        cmt_section_contexts, cmt_section_host,
        cmt_section_runs,          print_notes,
    };
    const struct cmt_analysis *analysis = &view->focus->analysis;
    const struct cmt_failure *failure = &analysis->snapshot->failure;
    bool failed = failure->number && !view->focus->fate.recovered;
    const struct cmt_sheet sheet = {
        .out = out,
        .arena = &out->arena,
        .report = report,
        .view = view,
        .process = view->focus,
        .analysis = analysis,
        .snapshot = analysis->snapshot,
        .failure = failed ? failure : NULL,
        .memory_matters =
            !failed || !(cmt_code_is_sticky(failure->code) || cmt_code_is_setup(failure->code)),
        .owners = &analysis->owners,
    };

    print_verdict(out, &report->verdict);
    for (size_t i = 0; i < CMT_COUNT(sections); i++)
        sections[i](&sheet);
}
