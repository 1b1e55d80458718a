/* Folded stacks, for flamegraph.pl, inferno and speedscope: "GPU 0;main (a.c:3);f (a.c:9) 4096". */
#include <inttypes.h>

#include "tools/export/export_subject.h"
#include "tools/render/words.h"

/* The format has no quoting, so a semicolon is written as control characters are. */
static void write_name(const char *name, FILE *stream)
{
    for (; *name; name++)
        if (*name == ';')
            fputs("\\x3b", stream);
        else
            fputc_unlocked(*name, stream);
}

static void write_stack(const struct cmt_export_subject *subject, uint32_t stack, FILE *stream)
{
    size_t count = cmt_export_walk(subject, stack);

    if (!count)
        fputs(";" CMT_EXPORT_NO_STACK, stream);
    while (count) {
        const struct cmt_export_frame *frame = subject->walk[--count];

        /* Always the brackets: a name that ends in a number would be read as a second weight. */
        fputc(';', stream);
        write_name(frame->function, stream);
        fputs(" (", stream);
        write_name(frame->location[0] ? frame->location : "?", stream);
        fputc(')', stream);
    }
}

static void write_process(const struct cmt_export_subject *subject, void *context)
{
    const struct cmt_export *export = subject->export;
    const struct cmt_snapshot *snapshot = subject->snapshot;
    const char *name = cmt_job_process_name(subject->process, subject->arena);

    (void)context;
    for (size_t i = 0; i < snapshot->account_count; i++) {
        const struct cmt_account *account = &snapshot->accounts[i];

        if (!account->live.bytes)
            continue;
        if (export->report->job.process_count > 1)
            fprintf(export->stream, "%s;", name);
        fputs(cmt_words_place(snapshot, account->memory, account->device).text, export->stream);
        write_stack(subject, account->stack, export->stream);
        fprintf(export->stream, " %" PRIu64 "\n", account->live.bytes);
    }
}

void cmt_export_folded(const struct cmt_export *export)
{
    cmt_export_each_process(export, write_process, NULL);
}
