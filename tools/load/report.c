#include "tools/load/report.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "lib/base/macros.h"
#include "lib/base/setting.h"
#include "lib/base/text.h"
#include "lib/snapshot/directory.h"
#include "tools/io/diagnostic.h"
#include "tools/io/input.h"
#include "tools/load/second_run.h"

enum {
    MOST_ATTEMPTS = 3,
    MOST_PROBLEMS_SHOWN = 5,
};

const struct cmt_option cmt_load_options[] = {
    {.name = "run",
     .type = CMT_OPTION_TEXT,
     .value = "N|all",
     .help = "Of several runs in a directory, the Nth from the oldest, or all as one job "
             "(default: the latest)"},
    {.name = "dump",
     .type = CMT_OPTION_TEXT,
     .value = "NAME",
     .help = "Show the dump whose file name ends in NAME.cmt, with the rest of its run"},
    {.name = "binaries",
     .type = CMT_OPTION_TEXT,
     .value = "DIR[:DIR...]",
     .help = "Where to look for binaries that have moved, and for their debug files",
     .idle_with = "symbols=none"},
    {.name = "packages",
     .type = CMT_OPTION_TEXT,
     .value = "DIR[:DIR...]",
     .help = "More directories that held installed packages, not your code, where the job ran"},
    {.name = "debuginfod",
     .help = "Fetch missing debug files from the servers in DEBUGINFOD_URLS",
     .idle_with = "symbols=none"},
    {.name = "symbols",
     .type = CMT_OPTION_CHOICE,
     .value = "own|all|none",
     .help = "Which binaries to read source lines from; own, the default, leaves out frameworks "
             "and the system's"},
    {0},
};

struct cmt_load_request cmt_load_request(const struct cmt_arguments *arguments)
{
    const char *scope = cmt_arguments_text(arguments, "symbols");
    struct cmt_load_request request = {
        .paths = arguments->operands,
        .path_count = arguments->operand_count,
        .run = cmt_arguments_text(arguments, "run"),
        .dump = cmt_arguments_text(arguments, "dump"),
        .symbols.search_path = cmt_arguments_text(arguments, "binaries"),
        .symbols.packages = cmt_arguments_text(arguments, "packages"),
        .symbols.debuginfod = cmt_arguments_flag(arguments, "debuginfod"),
    };

    if (scope && strcmp(scope, "own") != 0)
        request.symbols.scope = strcmp(scope, "all") == 0 ? CMT_SYMBOLS_ALL : CMT_SYMBOLS_NONE;
    return request;
}

const char *cmt_load_directory(const struct cmt_arguments *arguments)
{
    return arguments->operand_count ? arguments->operands[0]
                                    : cmt_catalog_default_directory(arguments->arena);
}

static void add_note(struct cmt_report *report, const char *text)
{
    CMT_ARENA_PUSH(&report->arena, report->notes, report->note_count, text);
}

static int explain_emptiness(const struct cmt_load_request *request, struct cmt_report *report)
{
    const char *path =
        request->path_count ? request->paths[0] : cmt_catalog_default_directory(&report->arena);

    if (!request->path_count && access(path, F_OK) != 0 && errno == ENOENT) {
        report->catalog.problem_count = 0;
        return cmt_fail(&report->error, -ENOENT,
                        "%s: no such directory; name a dump, or make one with `cumemtrace run -- "
                        "python train.py`",
                        path);
    }
    if (report->catalog.problem_count)
        return cmt_fail(&report->error, -EINVAL, "%s",
                        report->catalog.problems[--report->catalog.problem_count]);
    return cmt_fail(&report->error, -ENOENT,
                    "%s: no dumps here%s; a process writes them only once it has used CUDA", path,
                    request->path_count > 1 ? " or in the other paths" : "");
}

/* Whoever names each dump has already chosen: leaving one out could hide the failure. */
static bool names_each_dump(const struct cmt_load_request *request)
{
    for (size_t i = 0; i < request->path_count; i++)
        if (cmt_input_is_directory(request->paths[i]))
            return false;
    return request->path_count > 1;
}

/* Returns the run's number, 0 for all of them, or -ERANGE for one that is not there. */
static int pick_run(const char *choice, struct cmt_report *report)
{
    const struct cmt_catalog *catalog = &report->catalog;
    unsigned number = (unsigned)catalog->run_count;

    report->run = NULL;
    if (choice && strcmp(choice, "all") == 0)
        return 0;
    if (choice && (cmt_setting_count(choice, &number) || !number || number > catalog->run_count))
        return cmt_fail(&report->error, -ERANGE,
                        "there is no run \"%s\": --run needs a number from 1 to %zu, or all",
                        choice, catalog->run_count);
    report->run = &catalog->runs[number - 1];
    return (int)number;
}

/* The entry with that name. If a later failure has replaced it, any other of the same process. */
static size_t find_named(const struct cmt_catalog *catalog, const char *name, bool *is_exact)
{
    const char *reason = strstr(name, "-failure-");
    size_t found = SIZE_MAX;

    for (size_t i = 0; i < catalog->count; i++) {
        const char *file = cmt_text_basename(catalog->entries[i].path), *at = strstr(file, name);

        *is_exact = at && (cmt_text_starts_with(at + strlen(name), CMT_DUMP_SUFFIX) ||
                           !strcmp(file, cmt_text_basename(name)));
        if (*is_exact)
            return i;
        if (reason && reason > name && memmem(file, strlen(file), name, (size_t)(reason - name)))
            found = i;
    }
    return found;
}

/* Returns the number of the named dump's run, or -ENOENT. */
static int pick_named(const char *name, struct cmt_report *report)
{
    const struct cmt_catalog *catalog = &report->catalog;
    bool is_exact = false;
    size_t entry = find_named(catalog, name, &is_exact);

    for (size_t i = 0; entry != SIZE_MAX && i < catalog->run_count; i++)
        for (size_t j = 0; j < catalog->runs[i].member_count; j++)
            if (cmt_runs_is_same_process(&catalog->cards[catalog->runs[i].members[j].latest],
                                         &catalog->cards[entry])) {
                report->run = &catalog->runs[i];
                report->named = is_exact ? entry : catalog->runs[i].members[j].shown;
                return (int)i + 1;
            }
    return cmt_fail(&report->error, -ENOENT,
                    "no readable dump there has a name that ends in \"%s" CMT_DUMP_SUFFIX "\"",
                    name);
}

static void select_members(const struct cmt_run *run, bool latest, struct cmt_report *report,
                           struct cmt_selection *selection)
{
    const struct cmt_catalog *catalog = &report->catalog;

    for (size_t i = 0; i < run->member_count; i++) {
        const struct cmt_run_member *member = &run->members[i];
        size_t index = latest ? member->latest : member->shown;
        struct cmt_fate fate = member->fate;

        if (report->named != SIZE_MAX && report->named != index &&
            cmt_runs_is_same_process(&catalog->cards[index], &catalog->cards[report->named])) {
            index = report->named;
            fate = catalog->cards[index].fate;
            report->named_is_earlier = true;
        } else if (member->is_launcher && index != report->named) {
            continue;
        }
        report->paths[selection->count] = catalog->entries[index].path;
        selection->entries[selection->count] = index;
        selection->inputs[selection->count++].fate = fate;
    }
}

static int select_dumps(const struct cmt_load_request *request, struct cmt_report *report,
                        struct cmt_selection *selection)
{
    const struct cmt_catalog *catalog = &report->catalog;

    if (!catalog->count || catalog->lacks_named_path)
        return explain_emptiness(request, report);

    bool joins = !request->run && catalog->run_count > 1 && names_each_dump(request);

    report->named = SIZE_MAX;

    int number = request->dump ? pick_named(request->dump, report)
                               : pick_run(joins ? "all" : request->run, report);

    if (number < 0)
        return number;
    selection->count = 0;
    for (size_t i = 0; i < catalog->run_count; i++)
        if (!number || i + 1 == (size_t)number)
            select_members(&catalog->runs[i], request->latest, report, selection);
    return 0;
}

/* A dump whose summary was sound may prove damaged, and then another stands for its process. */
static int read_job(const struct cmt_load_request *request, struct cmt_source_lines *symbols,
                    struct cmt_report *report)
{
    struct cmt_catalog *catalog = &report->catalog;

    cmt_catalog_read(request->paths, request->path_count, catalog);

    struct cmt_selection selection = {
        .catalog = catalog,
        .symbols = symbols,
        .detail = request->detail,
        .sites.arena = &report->arena,
        .inputs = CMT_ARENA_NEW(&report->arena, struct cmt_job_input, catalog->count),
        .entries = CMT_ARENA_NEW(&report->arena, size_t, catalog->count),
    };

    report->paths = CMT_ARENA_NEW(&report->arena, const char *, catalog->count);
    /* Those that were named alone, or are pipes, have been read already. */
    for (size_t i = 0; i < catalog->count; i++)
        if (catalog->entries[i].snapshot)
            cmt_source_lines_resolve(symbols, catalog->entries[i].snapshot);
    for (;;) {
        int result = select_dumps(request, report, &selection);

        if (result || cmt_selection_join(&selection, &report->job_arena, &report->job))
            return result;
        cmt_catalog_split(catalog);
    }
}

static void note_omissions(struct cmt_report *report)
{
    const struct cmt_catalog *catalog = &report->catalog;
    struct cmt_arena *arena = &report->arena;

    if (report->run && catalog->run_count > 1)
        add_note(report,
                 cmt_arena_printf(arena,
                                  "this is run %zu of %zu found; --run N picks another, "
                                  "and --run all joins them",
                                  (size_t)(report->run - catalog->runs) + 1, catalog->run_count));
    else if (catalog->run_count > 1)
        add_note(report, cmt_arena_printf(arena, "%zu runs are joined here; --run N picks one",
                                          catalog->run_count));
    for (size_t i = 0; i < catalog->problem_count && i < MOST_PROBLEMS_SHOWN; i++)
        add_note(report, cmt_arena_printf(arena, "this report is partial, since it leaves out %s",
                                          catalog->problems[i]));
    if (catalog->problem_count > MOST_PROBLEMS_SHOWN)
        add_note(report, cmt_arena_printf(arena, "%zu more files could not be read",
                                          catalog->problem_count - MOST_PROBLEMS_SHOWN));
}

void cmt_report_analyse(const struct cmt_job_input *inputs, const char **paths, size_t count,
                        struct cmt_report *report)
{
    report->paths = paths;
    cmt_job_join(inputs, count, &report->arena, &report->job);
    cmt_verdict_reach(&report->job, &report->arena, &report->verdict);
}

/* The verdict knows one run. That nothing failed in it is not the news, if something did here. */
static void qualify_good_news(struct cmt_report *report)
{
    const struct cmt_catalog *catalog = &report->catalog;
    const char **summary = &report->verdict.summary;
    size_t failed_count = 0, last_failed = 0;

    for (size_t i = 0; report->run && i < catalog->run_count; i++)
        if (catalog->runs[i].failed && &catalog->runs[i] != report->run) {
            failed_count++;
            last_failed = i + 1;
        }
    if (failed_count)
        *summary = cmt_arena_printf(
            &report->arena, "%zu of the %zu runs here failed (see --run %zu); in run %zu, %s",
            failed_count, catalog->run_count, last_failed,
            (size_t)(report->run - catalog->runs) + 1, *summary);
    if (catalog->problem_count) {
        *summary = cmt_arena_printf(
            &report->arena, "%zu file%s could not be read, and may hold a failure; by the rest, %s",
            catalog->problem_count, catalog->problem_count == 1 ? "" : "s", *summary);
        report->verdict.confidence = CMT_CONFIDENCE_LOW;
    }
}

static int finish(const struct cmt_source_lines *symbols, struct cmt_report *report)
{
    if (report->catalog.shortage)
        return cmt_fail(&report->error, -report->catalog.shortage, "cannot read all the dumps: %s",
                        strerror(report->catalog.shortage));
    note_omissions(report);
    if (report->named_is_earlier)
        add_note(
            report,
            "the process ran on after the dump that --dump chose; what became of it is not shown");
    for (size_t i = 0; cmt_source_lines_note(symbols, i); i++)
        add_note(report, cmt_source_lines_note(symbols, i));
    cmt_verdict_reach(&report->job, &report->arena, &report->verdict);
    if (report->verdict.cause == CMT_CAUSE_NONE)
        qualify_good_news(report);
    return 0;
}

static int load(const struct cmt_load_request *request, struct cmt_report *report)
{
    *report = (struct cmt_report){0};

    struct cmt_source_lines *symbols = cmt_source_lines_open(&request->symbols, &report->arena);
    int result = read_job(request, symbols, report);

    report->job.traced_batch = request->traced_batch;
    if (!result && request->reads_second_run)
        report->job.other_run =
            cmt_second_run_read(&report->catalog, report->run,
                                report->job.processes->analysis.snapshot, symbols, &report->arena);
    result = result ? result : finish(symbols, report);
    cmt_source_lines_close(symbols);
    return result;
}

/* A log gets every one. On a terminal they would push the report off the screen. */
static void complain_of_files(const struct cmt_catalog *catalog)
{
    size_t count = catalog->problem_count;
    size_t shown = isatty(STDERR_FILENO) ? CMT_MIN(count, MOST_PROBLEMS_SHOWN) : count;

    for (size_t i = 0; i < shown; i++)
        cmt_complain("%s", catalog->problems[i]);
    if (shown < count)
        cmt_complain("and %zu more that cannot be read; redirect stderr to list them",
                     count - shown);
}

int cmt_report_load(const struct cmt_load_request *request, struct cmt_report *report)
{
    int result = load(request, report);

    for (unsigned attempt = 1; report->catalog.raced && attempt < MOST_ATTEMPTS; attempt++) {
        cmt_report_release(report);
        result = load(request, report);
    }
    cmt_progress_end();
    if (!request->quiet)
        complain_of_files(&report->catalog);
    if (result && !request->quiet)
        cmt_complain("%s", report->error.message);
    return !result ? CMT_EXIT_OK : result == -ERANGE ? CMT_EXIT_MISUSE : CMT_EXIT_FAILED;
}

bool cmt_report_is_inconclusive(const struct cmt_report *report)
{
    return report->verdict.cause == CMT_CAUSE_NONE && report->catalog.may_lack_failure;
}

void cmt_report_release(struct cmt_report *report)
{
    cmt_catalog_release(&report->catalog);
    cmt_arena_release(&report->job_arena);
    cmt_arena_release(&report->arena);
}
