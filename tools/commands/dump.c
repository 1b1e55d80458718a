/* cumemtrace dump: asks running processes for a dump, as lib/snapshot/directory.h lays down. */
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <libgen.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "lib/base/text.h"
#include "lib/snapshot/directory.h"
#include "tools/commands/commands.h"
#include "tools/io/clock.h"
#include "tools/io/diagnostic.h"
#include "tools/io/input.h"
#include "tools/io/output.h"
#include "tools/load/report.h"

#define LOOK_NS (100 * CMT_MILLISECOND_NS)
#define DEFAULT_TIMEOUT_NS (30 * CMT_SECOND_NS)

/* A process that writes no checkpoints is unknown until it answers, so silence must last a while.
 */
#define FIRST_ANSWER_NS (3 * CMT_REQUEST_POLL_NS)
#define NEXT_ANSWER_NS (3 * CMT_REQUEST_POLL_NS / 2)

struct request {
    struct cmt_arena *arena;
    const char *directory;
    const char *path;
    const char *token;
    sigset_t interrupts; /* blocked, so that the file is always removed */
    int interrupt;       /* the one that came, or 0 */
};

/* Returns false if interrupted. */
static bool pause_briefly(struct request *request)
{
    int number = sigtimedwait(&request->interrupts, NULL, &(struct timespec){.tv_nsec = LOOK_NS});

    if (number > 0)
        request->interrupt = number;
    return !request->interrupt;
}

static const char *new_token(struct cmt_arena *arena)
{
    uint64_t number = cmt_clock_read_ns(CLOCK_REALTIME) ^ (uint64_t)getpid() << 32, noise = 0;

    if (getrandom(&noise, sizeof(noise), GRND_NONBLOCK) > 0)
        number ^= noise;
    return cmt_arena_printf(arena, "%012" PRIx64, number & 0xffffffffffff);
}

/* Whose request is there: "" if nobody's. */
static const char *posted_token(struct request *request)
{
    char text[CMT_REQUEST_TOKEN_BYTES + 2];

    if (cmt_input_read_text(request->path, text, sizeof(text)) != 0)
        return "";
    text[strcspn(text, "\n")] = '\0';
    return cmt_arena_string(request->arena, text);
}

static int post(struct request *request)
{
    struct cmt_output output;

    /* Somebody else is asking, or was killed while asking. */
    for (uint64_t waited = 0; posted_token(request)[0] && waited < FIRST_ANSWER_NS;
         waited += LOOK_NS)
        if (!pause_briefly(request))
            return CMT_EXIT_FAILED;
    /* Never write through whatever else may lie under that name. */
    unlink(request->path);
    if (cmt_output_open(&output, request->path) != CMT_EXIT_OK)
        return CMT_EXIT_FAILED;
    fprintf(output.stream, "%s\n", request->token);
    fchmod(fileno(output.stream), 0644); /* the job may be another user's */
    return cmt_output_commit(&output);
}

static bool is_answer(const struct request *request, const char *name)
{
    return cmt_text_ends_with(name, CMT_DUMP_SUFFIX) && strstr(name, request->token);
}

static size_t list_answers(const struct request *request, bool print)
{
    struct dirent **entries;
    int total = scandir(request->directory, &entries, NULL, versionsort);
    const char *slash = cmt_text_ends_with(request->directory, "/") ? "" : "/";
    size_t count = 0;

    for (int i = 0; i < total; i++) {
        const char *name = entries[i]->d_name;

        count += is_answer(request, name);
        if (print && is_answer(request, name))
            puts(cmt_text_printable(
                request->arena,
                cmt_arena_printf(request->arena, "%s%s%s", request->directory, slash, name)));
        free(entries[i]);
    }
    if (total >= 0)
        free(entries);
    return count;
}

static bool has_answered(const struct request *request, const struct cmt_catalog *catalog,
                         const struct cmt_run_member *member)
{
    for (size_t i = 0; i < member->dump_count; i++)
        if (!strcmp(catalog->cards[member->dumps[i]].label, request->token))
            return true;
    return false;
}

/* One that writes to a directory further down never sees the request. */
static bool is_listening(const struct request *request, const struct cmt_catalog *catalog,
                         const struct cmt_run_member *member)
{
    const char *below = catalog->entries[member->latest].path + strlen(request->directory);
    const struct cmt_card *latest = &catalog->cards[member->latest];

    if (strchr(below + strspn(below, "/"), '/') || latest->reason == CMT_REASON_EXIT)
        return false;
    return member->fate.liveness == CMT_LIVENESS_ALIVE || member->fate.state == CMT_STATE_RUNNING;
}

/* The processes that seem to be running, and have not answered. */
static size_t count_silent(const struct request *request, bool complain)
{
    CMT_SCOPED(cmt_catalog_release) struct cmt_catalog catalog;
    size_t count = 0;

    cmt_catalog_read((char *[]){(char *)request->directory}, 1, &catalog);
    for (size_t i = 0; i < catalog.run_count; i++) {
        for (size_t j = 0; j < catalog.runs[i].member_count; j++) {
            const struct cmt_run_member *member = &catalog.runs[i].members[j];
            const struct cmt_card *latest = &catalog.cards[member->latest];

            if (!is_listening(request, &catalog, member) || has_answered(request, &catalog, member))
                continue;
            count++;
            if (complain)
                cmt_complain("pid %u on %s has not answered; it may be stopped, or gone. "
                             "--timeout waits longer",
                             latest->pid, latest->host);
        }
    }
    return count;
}

static void wait_for_answers(struct request *request, uint64_t timeout_ns, bool patient)
{
    uint64_t start_ns = cmt_clock_read_ns(CLOCK_MONOTONIC);
    uint64_t check_ns = patient ? timeout_ns : FIRST_ANSWER_NS;
    size_t answered = 0;

    while (pause_briefly(request)) {
        size_t count = list_answers(request, false);
        uint64_t waited_ns = cmt_clock_read_ns(CLOCK_MONOTONIC) - start_ns;

        utimensat(AT_FDCWD, request->path, NULL, AT_SYMLINK_NOFOLLOW);
        if (count > answered)
            check_ns = waited_ns + NEXT_ANSWER_NS;
        answered = count;
        cmt_progress("%zu answered", answered);
        if (waited_ns >= timeout_ns)
            break;
        if (waited_ns < check_ns)
            continue;
        if (!count_silent(request, false))
            break;
        check_ns = waited_ns + NEXT_ANSWER_NS;
    }
    cmt_progress_end();
}

static int ask(struct request *request, const struct cmt_arguments *arguments)
{
    int status = post(request);

    if (status != CMT_EXIT_OK)
        return status;
    wait_for_answers(request, cmt_arguments_duration(arguments, "timeout", DEFAULT_TIMEOUT_NS),
                     cmt_arguments_text(arguments, "timeout"));
    if (!strcmp(posted_token(request), request->token))
        unlink(request->path);

    size_t answered = list_answers(request, true);

    fflush(stdout);
    if (request->interrupt || count_silent(request, true) || answered)
        return answered ? CMT_EXIT_OK : CMT_EXIT_FAILED;
    return cmt_complain("%s: nobody answered: no running process that has used CUDA writes its "
                        "dumps there",
                        request->directory);
}

/* A process that has written nothing yet has made no directory. Returns how many were made. */
static size_t make_directories(char *path)
{
    size_t made = 0;

    for (char *slash = path; (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        made += mkdir(path, 0777) == 0;
        *slash = '/';
    }
    return made + (mkdir(path, 0777) == 0);
}

static int ask_in_directory(struct request *request, const struct cmt_arguments *arguments)
{
    char *path = cmt_arena_copy(request->arena, request->directory, strlen(request->directory) + 1);
    struct stat status;
    size_t made = make_directories(path);
    int reason = errno;

    if (stat(path, &status) != 0)
        return cmt_complain("%s: no such directory, and it cannot be made: %s", path,
                            strerror(reason));
    if (!S_ISDIR(status.st_mode))
        return cmt_complain("%s: not a directory; name the one that the job writes to", path);

    int result = ask(request, arguments);

    for (; made && rmdir(path) == 0; made--)
        path = dirname(path);
    return result;
}

static int run(const struct cmt_arguments *arguments)
{
    struct request request = {arguments->arena, .directory = cmt_load_directory(arguments)};
    sigset_t blocked;

    if (arguments->operand_count && !arguments->operands[0][0])
        return cmt_misuse(arguments->command, "the directory's name is empty");
    request.path = cmt_arena_printf(request.arena, "%s/" CMT_REQUEST_FILE, request.directory);
    request.token = new_token(request.arena);
    sigemptyset(&request.interrupts);
    sigaddset(&request.interrupts, SIGINT);
    sigaddset(&request.interrupts, SIGTERM);
    sigprocmask(SIG_BLOCK, &request.interrupts, &blocked);

    int status = ask_in_directory(&request, arguments);

    sigprocmask(SIG_SETMASK, &blocked, NULL);
    if (request.interrupt)
        raise(request.interrupt);
    return status;
}

static const struct cmt_option options[] = {
    {.name = "timeout",
     .type = CMT_OPTION_DURATION,
     .value = "TIME",
     .help = "How long to wait, as on a network file system that shows new files late (default: "
             "3s for a first answer, and 30s for processes that are known to be running)"},
    {0},
};

const struct cmt_command cmt_command_dump = {
    .name = "dump",
    .summary = "Ask running processes for a dump",
    .operands = "[DIR]",
    .description = "Asks every running process that writes to DIR for a dump, and prints the paths "
                   "of those dumps. It asks through a file in DIR, so it works from any machine "
                   "that shares DIR. It exits with status 1 if no process answers.",
    .example = "cumemtrace dump\n"
               "cumemtrace report $(cumemtrace dump /shared/job-42)",
    .options = options,
    .most_operands = 1,
    .run = run,
};
