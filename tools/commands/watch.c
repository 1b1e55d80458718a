/* cumemtrace watch: a live view of a directory's latest dumps. */
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "lib/base/macros.h"
#include "tools/commands/commands.h"
#include "tools/io/diagnostic.h"
#include "tools/io/input.h"
#include "tools/render/words.h"
#include "tools/watch/screen.h"
#include "tools/watch/view.h"

#define DEFAULT_INTERVAL_NS CMT_SECOND_NS
#define LEAST_INTERVAL_NS (10 * CMT_MILLISECOND_NS)
#define REST_PER_WORK 4

struct picture {
    char *text;
    size_t height;  /* of the terminal that it was drawn for */
    uint64_t state; /* differs when a dump or a process's state does */
    bool over;      /* there were processes, and none is left */
    int status;     /* of reading the dumps */
};

/* Whether the process may write more dumps. */
static bool is_alive(const struct cmt_job_process *process)
{
    if (process->fate.state != CMT_STATE_FAILED ||
        process->analysis.snapshot->moment.reason == CMT_REASON_EXIT)
        return process->fate.state == CMT_STATE_RUNNING;
    /* It may have caught its failure, and be working still. */
    return process->fate.liveness == CMT_LIVENESS_ALIVE;
}

static void draw_job(struct cmt_terminal *out, struct cmt_report *report, struct picture *picture)
{
    struct cmt_findings findings = cmt_findings_gather(report, NULL);

    picture->over = true;
    for (size_t i = 0; i < report->job.process_count; i++) {
        const struct cmt_job_process *process = &report->job.processes[i];

        picture->state =
            picture->state * 31 + process->fate.last_seen_unix_ns + process->fate.state;
        picture->over &= !is_alive(process);
    }
    cmt_view_print(out, report, &findings);
}

/* Drawn in memory, so that a terminal never shows half of one. */
static void draw(const struct cmt_load_request *request, bool in_place, struct picture *picture)
{
    CMT_SCOPED(cmt_terminal_close) struct cmt_terminal out = cmt_terminal_open(stdout);
    CMT_SCOPED(cmt_report_release) struct cmt_report report;
    size_t size;

    *picture = (struct picture){.height = out.height};
    if (!in_place)
        out.height = 0;
    out.stream = open_memstream(&picture->text, &size);
    picture->status = cmt_report_load(request, &report);
    cmt_terminal_print(&out, CMT_STYLE_STRONG, "%s",
                       cmt_width_fit(&out.arena, request->paths[0], out.width / 2, CMT_CUT_START));
    cmt_terminal_line(&out, CMT_STYLE_FAINT, "  %s%s",
                      cmt_words_date(report.catalog.now_unix_ns).text, in_place ? "  q quits" : "");
    if (picture->status == CMT_EXIT_OK)
        draw_job(&out, &report, picture);
    else
        cmt_terminal_wrap(&out, 0, CMT_STYLE_PLAIN, "Waiting. %s", report.error.message);
    fclose(out.stream);
}

static int draw_once(struct cmt_load_request *request)
{
    struct picture picture;

    request->quiet = false;
    draw(request, false, &picture);
    if (picture.status == CMT_EXIT_OK)
        fputs(picture.text, stdout);
    free(picture.text);
    return picture.status;
}

/* A pipe gets a picture only when there is news, and its end when the job is over. */
static void follow(const struct cmt_load_request *request, struct cmt_screen *screen,
                   uint64_t interval_ns)
{
    uint64_t shown_state = 0, rest_ns;
    bool first = true, over = false;

    do {
        clock_t began = clock();
        struct picture picture;

        draw(request, screen->in_place, &picture);
        if (screen->in_place || first || picture.state != shown_state) {
            if (!screen->in_place && !first)
                putchar('\n');
            cmt_screen_show(screen, picture.text, picture.height);
        }
        free(picture.text);
        /* The dumps of a thousand ranks take a while to read, and the job needs the cores. */
        rest_ns = REST_PER_WORK * (uint64_t)(clock() - began) * (CMT_SECOND_NS / CLOCKS_PER_SEC);
        first = false;
        shown_state = picture.state;
        over = ferror(stdout) || (picture.over && !screen->in_place);
    } while (!over && cmt_screen_wait(screen, CMT_MAX(interval_ns, rest_ns)));
}

static int run(const struct cmt_arguments *arguments)
{
    char *directory = (char *)cmt_load_directory(arguments);
    uint64_t interval_ns = cmt_arguments_duration(arguments, "interval", DEFAULT_INTERVAL_NS);
    struct cmt_load_request request = {
        .paths = &directory, .path_count = 1, .latest = true, .quiet = true};
    bool in_place = cmt_terminal_open(stdout).interactive;
    struct cmt_screen screen;

    if (interval_ns < LEAST_INTERVAL_NS)
        return cmt_misuse(arguments->command, "--interval must be at least %s",
                          cmt_duration(LEAST_INTERVAL_NS).text);
    /* With nobody looking, a mistyped name must not be waited on for ever. */
    if (cmt_arguments_flag(arguments, "once") || (!in_place && !cmt_input_is_directory(directory)))
        return draw_once(&request);

    int result = cmt_screen_open(&screen, in_place);

    if (result)
        return cmt_complain("cannot watch for signals: %s", strerror(-result));
    follow(&request, &screen, interval_ns);
    cmt_screen_close(&screen);
    return CMT_EXIT_OK;
}

static const struct cmt_option options[] = {
    {.name = "interval",
     .letter = 'n',
     .type = CMT_OPTION_DURATION,
     .value = "TIME",
     .help = "How often to look (default: 1s). The figures change only as often as the job's "
             "CUMEMTRACE_INTERVAL",
     .idle_with = "once"},
    {.name = "once", .help = "Print the view once, and exit"},
    {0},
};

const struct cmt_command cmt_command_watch = {
    .name = "watch",
    .summary = "Follow a running job in the terminal",
    .operands = "[DIR]",
    .description = "Shows the GPUs, the processes, what is growing and the largest owners, from "
                   "the latest checkpoints in DIR. A terminal is refreshed in place until q or "
                   "Ctrl-C. A pipe or a file gets plain text whenever something changes, until no "
                   "process is running.",
    .example = "cumemtrace watch /shared/job-42\n"
               "cumemtrace watch --interval 1min > memory.log",
    .options = options,
    .most_operands = 1,
    .run = run,
};
