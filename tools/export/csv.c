/* One row for each owner and process, as RFC 4180 has it. What is not known is an empty cell. */
#include <inttypes.h>
#include <string.h>
#include <time.h>

#include "lib/base/text.h"
#include "tools/export/export_subject.h"
#include "tools/render/contents.h"
#include "tools/render/frame.h"
#include "tools/render/words.h"

#define HEADER                                                                                \
    "time,host,pid,rank,state,memory,device,gpu_uuid,library,bytes,count,site,site_function," \
    "site_file,site_line,via_function,via_file,via_line,dump,allocator,kind,keeper\r\n"

/* Quotes keep a newline in its cell; other control characters are written as \xNN. */
static void write_text(const struct cmt_export_subject *subject, const char *text)
{
    FILE *stream = subject->export->stream;
    char *rest = text && text[0] ? cmt_arena_copy(subject->arena, text, strlen(text) + 1) : NULL;
    char first = rest ? rest[strspn(rest, " \n")] : '\0';

    fputc(',', stream);
    if (!rest)
        return;
    /* A spreadsheet would run a cell that starts like a formula, even a quoted one. */
    fputs(first && strchr("=+-@", first) ? "\"'" : "\"", stream);
    while (rest) {
        for (const char *at = cmt_text_printable(subject->arena, strsep(&rest, "\n")); *at; at++) {
            if (*at == '"')
                fputc('"', stream);
            fputc_unlocked(*at, stream);
        }
        fputc(rest ? '\n' : '"', stream);
    }
}

static void write_number(const struct cmt_export_subject *subject, uint32_t number)
{
    fprintf(subject->export->stream, ",%s", cmt_words_number(number).text);
}

static void write_frame(const struct cmt_export_subject *subject, uint32_t index)
{
    const struct cmt_snapshot *snapshot = subject->snapshot;
    const struct cmt_frame *frame = index == CMT_NONE ? NULL : &snapshot->frames[index];

    write_text(subject, frame ? cmt_render_function(snapshot, index, subject->arena) : NULL);
    write_text(subject, frame ? frame->file : NULL);
    write_number(subject, frame && frame->line ? frame->line : CMT_NONE);
}

static struct cmt_quantity time_taken(const struct cmt_snapshot *snapshot)
{
    uint64_t unix_ns = snapshot->process.started_unix_ns + snapshot->moment.time_ns;
    time_t seconds = (time_t)(unix_ns / CMT_SECOND_NS);
    struct cmt_quantity words = {0};
    struct tm utc;

    if (gmtime_r(&seconds, &utc))
        strftime(words.text, sizeof(words.text), "%Y-%m-%dT%H:%M:%SZ", &utc);
    return words;
}

static void write_process(const struct cmt_export_subject *subject, void *context)
{
    const struct cmt_analysis *analysis = subject->analysis;
    const struct cmt_snapshot *snapshot = subject->snapshot;
    const struct cmt_quantity time = time_taken(snapshot);
    FILE *stream = subject->export->stream;

    (void)context;
    for (size_t i = 0; i < analysis->owners.count; i++) {
        const struct cmt_owner *owner = &analysis->owners.items[i];
        struct cmt_owner_contents contents = cmt_contents_of_owner(analysis, owner, false);

        fputs(time.text, stream);
        write_text(subject, snapshot->process.host);
        write_number(subject, snapshot->process.pid);
        write_number(subject, snapshot->process.rank);
        fprintf(stream, ",%s,%s", cmt_state_name(subject->process->fate.state),
                cmt_words_memory(owner->memory));
        write_number(subject, cmt_snapshot_ordinal(snapshot, owner->device));
        write_text(subject,
                   owner->device == CMT_NONE ? NULL : snapshot->devices[owner->device].uuid);
        write_text(subject, owner->library->name);
        fprintf(stream, ",%" PRIu64 ",%" PRIu64, owner->amount.bytes, owner->amount.count);
        write_text(subject, cmt_frame_describe(snapshot, owner->site, subject->arena));
        write_frame(subject, owner->site);
        write_frame(subject, owner->via);
        write_text(subject, subject->export->report->paths[subject->process->input]);
        write_text(subject, contents.allocator);
        fprintf(stream, ",%s", cmt_kind_code(contents.kind));
        write_text(subject, contents.keeper);
        fputs("\r\n", stream);
    }
}

void cmt_export_csv(const struct cmt_export *export)
{
    fputs(HEADER, export->stream);
    cmt_export_each_process(export, write_process, NULL);
}
