#include "tools/report/report.h"
#include "tools/commands/commands.h"
#include "tools/html/html.h"
#include "tools/io/diagnostic.h"
#include "tools/io/output.h"
#include "tools/render/json.h"

enum {
    DEFAULT_TOP = 10,
    DEFAULT_TOP_ELSEWHERE = 3,
    DEFAULT_JSON_TOP = 20,
};

static const struct cmt_option options[] = {
    {.name = "json", .help = "Print JSON instead of text"},
    {.name = "html",
     .type = CMT_OPTION_TEXT,
     .value = "FILE",
     .help = "Write one web page, which needs no network, instead of text"},
    {.name = "top",
     .type = CMT_OPTION_COUNT,
     .value = "N",
     .help =
         "How many owners, keepers and regions to list; 0 for all (default: 10, or 20 in JSON)"},
    {.name = "peak", .help = "Show who held the memory at each GPU's peak"},
    {.name = "batch",
     .type = CMT_OPTION_COUNT,
     .value = "N",
     .help = "The batch size of the traced run. The largest that fits is then given as a size"},
    {.name = "full-stacks", .help = "Hide no frames, and print a stack for each owner"},
    {.name = "rank",
     .type = CMT_OPTION_COUNT,
     .value = "N",
     .help = "Which rank of a job to show in detail (default: the first to fail)"},
    {.name = "pid", .type = CMT_OPTION_COUNT, .value = "N", .help = "The same, by process ID"},
    {0},
};

static int refuse_focus(const struct cmt_arguments *arguments, struct cmt_detail detail)
{
    return cmt_misuse(arguments->command, "this run has no process with %s %u",
                      detail.pid == CMT_NONE ? "rank" : "pid",
                      detail.pid == CMT_NONE ? detail.rank : detail.pid);
}

static int write_page(const char *path, const struct cmt_report *report,
                      const struct cmt_report_view *view)
{
    struct cmt_output output;

    if (cmt_output_open(&output, path) != CMT_EXIT_OK)
        return CMT_EXIT_FAILED;
    cmt_html_write(report, view, output.stream);
    return cmt_output_commit(&output);
}

static int run(const struct cmt_arguments *arguments)
{
    struct cmt_load_request request = cmt_load_request(arguments);
    const char *page = cmt_arguments_text(arguments, "html");
    bool json = cmt_arguments_flag(arguments, "json");
    struct cmt_report_view view = {
        .top = cmt_arguments_count(arguments, "top", json ? DEFAULT_JSON_TOP : DEFAULT_TOP),
        .top_elsewhere = cmt_arguments_count(arguments, "top", DEFAULT_TOP_ELSEWHERE),
        .peak = cmt_arguments_flag(arguments, "peak"),
        .whole_stacks = cmt_arguments_flag(arguments, "full-stacks"),
    };
    CMT_SCOPED(cmt_report_release) struct cmt_report report = {0};
    CMT_SCOPED(cmt_terminal_close) struct cmt_terminal out = cmt_terminal_open(stdout);

    request.detail = (struct cmt_detail){.is_limited = !json && !page,
                                         .rank = cmt_arguments_count(arguments, "rank", CMT_NONE),
                                         .pid = cmt_arguments_count(arguments, "pid", CMT_NONE)};
    request.traced_batch = cmt_arguments_count(arguments, "batch", 0);
    request.reads_second_run = true;
    if (!cmt_arguments_count(arguments, "batch", 1))
        return cmt_misuse(arguments->command, "--batch needs the run's batch size, which is not 0");

    int status = cmt_report_load(&request, &report);

    if (status != CMT_EXIT_OK)
        return status;
    if (!(view.focus = cmt_job_find(&report.job, request.detail.rank, request.detail.pid)))
        return refuse_focus(arguments, request.detail);
    if (view.peak)
        cmt_report_move_to_peak(&report);
    if (page && write_page(page, &report, &view) != CMT_EXIT_OK)
        return CMT_EXIT_FAILED;
    if (json)
        cmt_json_print(cmt_report_json(&report, &view), stdout);
    else if (!page)
        cmt_report_print(&out, &report, &view);
    return cmt_report_is_inconclusive(&report) ? CMT_EXIT_FAILED : CMT_EXIT_OK;
}

const struct cmt_command cmt_command_report = {
    .name = "report",
    .summary = "Say what failed, who holds the memory, and what to change",
    .operands = "[PATH...]",
    .description =
        "Says what failed, why, and what to try. Then it shows where each GPU's memory is, the "
        "variables that keep it (keepers), and the lines that allocated it (owners). After a "
        "healthy run it starts with the peak. PATH is a dump or a directory of them (default: "
        "CUMEMTRACE_DIR, or cumemtrace-dumps). For each process, it reads the latest failure from "
        "which that process did not recover, or else its latest dump.",
    .example = "cumemtrace report\n"
               "cumemtrace report --html report.html\n"
               "cumemtrace report --peak --top 20 /shared/dumps",
    .options = options,
    .shared_options = cmt_load_options,
    .most_operands = CMT_ANY_NUMBER,
    .run = run,
};
