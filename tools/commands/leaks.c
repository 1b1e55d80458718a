/* cumemtrace leaks: the sites that keep growing. */
#include <string.h>

#include "tools/commands/commands.h"
#include "tools/io/diagnostic.h"
#include "tools/leaks/findings.h"

enum {
    DEFAULT_TOP = 10
};

static int read_suppressions(const struct cmt_arguments *arguments,
                             struct cmt_suppressions *suppressions)
{
    for (size_t i = 0; i < arguments->given_count; i++)
        if (strcmp(arguments->given[i].option->name, "suppressions") == 0 &&
            cmt_suppressions_read(arguments->given[i].value, arguments->arena, suppressions) !=
                CMT_EXIT_OK)
            return CMT_EXIT_FAILED;
    return CMT_EXIT_OK;
}

static int show(const struct cmt_arguments *arguments, struct cmt_report *report,
                struct cmt_suppressions *suppressions)
{
    struct cmt_findings findings = cmt_findings_gather(report, suppressions);
    CMT_SCOPED(cmt_terminal_close) struct cmt_terminal out = cmt_terminal_open(stdout);

    if (cmt_arguments_flag(arguments, "json"))
        cmt_json_print(cmt_findings_json(&findings), stdout);
    else
        cmt_findings_print(&out, &findings, cmt_arguments_count(arguments, "top", DEFAULT_TOP));
    if (!cmt_arguments_flag(arguments, "check"))
        return CMT_EXIT_OK;
    if (findings.too_short)
        cmt_complain("the check passes, but the run was too short to judge");
    return findings.leak_count ? CMT_EXIT_FOUND : CMT_EXIT_OK;
}

static int run(const struct cmt_arguments *arguments)
{
    struct cmt_load_request request = cmt_load_request(arguments);
    struct cmt_suppressions suppressions = {0};
    CMT_SCOPED(cmt_report_release) struct cmt_report report = {0};
    int status = read_suppressions(arguments, &suppressions);

    if (status == CMT_EXIT_OK)
        status = cmt_report_load(&request, &report);
    return status == CMT_EXIT_OK ? show(arguments, &report, &suppressions) : status;
}

static const struct cmt_option options[] = {
    {.name = "json", .help = "Print JSON"},
    {.name = "check", .help = "Exit with status 3 if there is a leak"},
    {.name = "suppressions",
     .letter = 's',
     .type = CMT_OPTION_TEXT,
     .value = "FILE",
     .help = "Leave out the leaks that FILE names. Each line of it is a NAME.py:LINE, a file, a "
             "function or a library. It may be given more than once"},
    {.name = "top",
     .type = CMT_OPTION_COUNT,
     .value = "N",
     .help = "How many leaks the text shows; 0 for all (default: 10)",
     .idle_with = "json"},
    {0},
};

const struct cmt_command cmt_command_leaks = {
    .name = "leaks",
    .summary = "Find the lines whose memory keeps growing",
    .operands = "[PATH...]",
    .description = "Lists the lines of code whose memory keeps rising from step to step. For each, "
                   "it shows how fast, when the GPU will be full, and the stack. One dump is "
                   "enough, since it has the history of the whole run. Growth of the idle cache or "
                   "the overhead, and memory that was not freed at exit, are listed separately.",
    .example = "cumemtrace leaks\n"
               "cumemtrace leaks --check --suppressions known-leaks.txt dumps/",
    .options = options,
    .shared_options = cmt_load_options,
    .most_operands = CMT_ANY_NUMBER,
    .run = run,
};
