#include <string.h>
#include <unistd.h>

#include "lib/base/macros.h"
#include "tools/commands/commands.h"
#include "tools/export/formats.h"
#include "tools/io/diagnostic.h"
#include "tools/io/output.h"

static const struct format {
    const char *name;
    void (*write)(const struct cmt_export *export);
    bool is_binary;
    bool holds_one_process;
} formats[] = {
    {"pytorch", cmt_export_pytorch, .is_binary = true, .holds_one_process = true},
    {"pprof", cmt_export_pprof, .is_binary = true},
    {"folded", cmt_export_folded, .is_binary = false},
    {"perfetto", cmt_export_perfetto, .is_binary = false},
    {"csv", cmt_export_csv, .is_binary = false},
    {"prometheus", cmt_export_prometheus, .is_binary = false},
};

static const struct cmt_option options[] = {
    {.name = "format",
     .type = CMT_OPTION_CHOICE,
     .value = "pytorch|pprof|folded|perfetto|csv|prometheus",
     .help = "What to write",
     .letter = 'f',
     .required = true},
    {.name = "output",
     .type = CMT_OPTION_TEXT,
     .value = "FILE",
     .help = "Where to write it; - for stdout",
     .letter = 'o',
     .required = true},
    {.name = "full-stacks",
     .help = "Keep the native frames of the interpreter, dispatchers and the like",
     .idle_with = "format=csv format=prometheus"},
    {0},
};

static int write_file(const struct cmt_arguments *arguments, const struct format *format,
                      const struct cmt_report *report)
{
    const struct cmt_job *job = &report->job;
    struct cmt_export export = {report,
                                .whole_stacks = cmt_arguments_flag(arguments, "full-stacks")};
    struct cmt_output output;

    if (cmt_output_open(&output, cmt_arguments_text(arguments, "output")) != CMT_EXIT_OK)
        return CMT_EXIT_FAILED;
    if (format->is_binary && isatty(fileno(output.stream))) {
        cmt_output_discard(&output);
        return cmt_misuse(arguments->command, "%s is a binary format; name a file with -o",
                          format->name);
    }
    export.stream = output.stream;
    format->write(&export);
    if (cmt_output_commit(&output) != CMT_EXIT_OK)
        return CMT_EXIT_FAILED;
    /* These formats have no place for notes that their readers would show. */
    for (size_t i = 0; i < report->note_count; i++)
        cmt_complain("%s", report->notes[i]);
    if (format->holds_one_process && job->process_count > 1)
        cmt_complain("this format holds one process, so of %zu it has %s; name another dump to "
                     "export that",
                     job->process_count, report->paths[job->processes[0].input]);
    return CMT_EXIT_OK;
}

static int run(const struct cmt_arguments *arguments)
{
    const char *name = cmt_arguments_text(arguments, "format");
    const struct format *format = formats;
    struct cmt_load_request request = cmt_load_request(arguments);
    CMT_SCOPED(cmt_report_release) struct cmt_report report;
    int status = cmt_report_load(&request, &report);

    while (format + 1 < formats + CMT_COUNT(formats) && strcmp(format->name, name) != 0)
        format++;
    return status == CMT_EXIT_OK ? write_file(arguments, format, &report) : status;
}

const struct cmt_command cmt_command_export = {
    .name = "export",
    .summary = "Write dumps in the format of another viewer",
    .operands = "[PATH...]",
    .description =
        "pytorch is a snapshot for PyTorch's memory viewer, of one process: the first to fail. "
        "The others hold the whole job: a pprof profile; folded stacks, in bytes, for flame "
        "graphs; a trace of memory over time for Perfetto; and CSV with a row for each owner and "
        "process. prometheus is the text format of node_exporter's textfile collector. PATH is as "
        "for report.",
    .example = "cumemtrace export --format pytorch -o snapshot.pickle\n"
               "cumemtrace export --format csv -o owners.csv /shared/dumps",
    .options = options,
    .shared_options = cmt_load_options,
    .most_operands = CMT_ANY_NUMBER,
    .run = run,
};
