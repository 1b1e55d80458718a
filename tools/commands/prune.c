/* cumemtrace prune: removes the dumps of old runs. When in doubt, it leaves a file alone. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/base/text.h"
#include "lib/snapshot/directory.h"
#include "tools/commands/commands.h"
#include "tools/load/report.h"

#define DEFAULT_AGE_NS (7 * 24 * 60 * CMT_MINUTE_NS)

/* A process on another machine that has missed its checkpoints may only be suspended. */
#define SILENCE_NS (60 * CMT_MINUTE_NS)

struct pruning {
    struct cmt_catalog *catalog;
    const char *directory;
    uint64_t age_ns;
    bool takes_failed;
    bool is_dry;
    int status;
};

static bool is_older(const struct pruning *pruning, uint64_t unix_ns, uint64_t age_ns)
{
    uint64_t now_ns = pruning->catalog->now_unix_ns;

    return !age_ns || (now_ns > unix_ns && now_ns - unix_ns > age_ns);
}

/* What the tracer puts in the name of each dump of that process. */
static const char *pid_in_name(struct pruning *pruning, size_t entry)
{
    return cmt_arena_printf(&pruning->catalog->arena, "-pid%u-",
                            pruning->catalog->cards[entry].pid);
}

/* Long after, or from another machine, nothing tells whether Linux killed a process for its RAM. */
static bool may_have_failed(const struct cmt_fate *fate, const struct cmt_card *latest)
{
    return fate->state == CMT_STATE_FAILED || fate->oom_killed ||
           (fate->state == CMT_STATE_VANISHED && latest->host_was_tight && !fate->oom_ruled_out);
}

static bool is_spared(struct pruning *pruning, const struct cmt_run_member *member)
{
    const struct cmt_catalog *catalog = pruning->catalog;
    const struct cmt_card *latest = &catalog->cards[member->latest];
    const char *pid = pid_in_name(pruning, member->latest);
    uint64_t seen_ns =
        latest->taken_unix_ns ? latest->taken_unix_ns : member->fate.last_seen_unix_ns;

    if (member->fate.may_be_alive || !is_older(pruning, seen_ns, pruning->age_ns) ||
        (member->fate.liveness == CMT_LIVENESS_UNKNOWN && latest->reason != CMT_REASON_EXIT &&
         !is_older(pruning, seen_ns, SILENCE_NS)))
        return true;
    /* A dump that cannot be read may be a later one, or a failure. */
    for (size_t i = 0; i < catalog->problem_count; i++)
        if (strstr(catalog->problems[i], pid))
            return true;
    return !pruning->takes_failed && may_have_failed(&member->fate, latest);
}

/* Opens the directory that holds `*name`, by no link, and moves `*name` to the last component. */
static int open_parent(const char *root, char **name)
{
    int directory = open(root, O_PATH | O_DIRECTORY | O_CLOEXEC);

    for (*name += strspn(*name, "/"); directory >= 0 && strchr(*name, '/');) {
        int inner =
            openat(directory, strsep(name, "/"), O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);

        close(directory);
        directory = inner;
    }
    return directory;
}

/* A dump that was renamed, compressed or linked here is one that somebody means to keep. */
static void remove_dump(struct pruning *pruning, size_t entry)
{
    struct cmt_arena *arena = &pruning->catalog->arena;
    const char *path = pruning->catalog->entries[entry].path;
    char *name = (char *)cmt_arena_string(arena, path + strlen(pruning->directory));
    int directory = open_parent(pruning->directory, &name);
    struct stat status;

    if (directory < 0)
        return;
    if (cmt_text_ends_with(name, CMT_DUMP_SUFFIX) && strstr(name, pid_in_name(pruning, entry)) &&
        fstatat(directory, name, &status, AT_SYMLINK_NOFOLLOW) == 0 && S_ISREG(status.st_mode)) {
        if (pruning->is_dry || unlinkat(directory, name, 0) == 0)
            puts(cmt_text_printable(arena, path));
        else if (errno != ENOENT)
            pruning->status = cmt_complain("%s: cannot remove it: %s", path, strerror(errno));
        /* What a process was writing when it was killed. */
        if (!pruning->is_dry)
            unlinkat(directory, cmt_arena_printf(arena, "%s.tmp", name), 0);
    }
    close(directory);
}

/* The latest dump goes last, so that an interruption cannot change what became of a process. */
static void prune_run(struct pruning *pruning, const struct cmt_run *run)
{
    for (size_t i = 0; i < run->member_count; i++)
        if (is_spared(pruning, &run->members[i]))
            return;
    for (size_t i = 0; i < run->member_count; i++) {
        const struct cmt_run_member *member = &run->members[i];

        for (size_t j = 0; j < member->dump_count; j++)
            if (member->dumps[j] != member->latest)
                remove_dump(pruning, member->dumps[j]);
        remove_dump(pruning, member->latest);
    }
}

static int run(const struct cmt_arguments *arguments)
{
    CMT_SCOPED(cmt_catalog_release) struct cmt_catalog catalog = {0};
    size_t keep_count = cmt_arguments_count(arguments, "keep", 0);
    struct pruning pruning = {
        .catalog = &catalog,
        .directory = cmt_load_directory(arguments),
        .age_ns = cmt_arguments_duration(
            arguments, "older-than", cmt_arguments_text(arguments, "keep") ? 0 : DEFAULT_AGE_NS),
        .takes_failed = cmt_arguments_flag(arguments, "failed"),
        .is_dry = cmt_arguments_flag(arguments, "dry-run"),
    };
    struct stat status;

    if (stat(pruning.directory, &status) != 0)
        return cmt_complain("%s: cannot read it: %s", pruning.directory, strerror(errno));
    if (!S_ISDIR(status.st_mode))
        return cmt_complain("%s: not a directory", pruning.directory);
    cmt_catalog_read((char *[]){(char *)pruning.directory}, 1, &catalog);
    if (catalog.shortage)
        return cmt_complain("cannot read all the dumps: %s", strerror(catalog.shortage));
    for (size_t i = 0; i < catalog.problem_count; i++)
        cmt_complain("left alone, with its run: %s", catalog.problems[i]);
    for (size_t i = 0; i + keep_count < catalog.run_count; i++)
        prune_run(&pruning, &catalog.runs[i]);
    return pruning.status;
}

static const struct cmt_option options[] = {
    {.name = "older-than",
     .type = CMT_OPTION_DURATION,
     .value = "TIME",
     .help =
         "Remove only runs that ended longer ago than this (default: 7d, unless --keep is given)"},
    {.name = "keep",
     .type = CMT_OPTION_COUNT,
     .value = "N",
     .help = "Keep the latest N runs, however old"},
    {.name = "failed", .help = "Remove runs that failed too"},
    {.name = "dry-run", .help = "List the files, and remove none"},
    {0},
};

const struct cmt_command cmt_command_prune = {
    .name = "prune",
    .summary = "Remove the dumps of old runs",
    .operands = "[DIR]",
    .description =
        "Removes whole runs from DIR and the directories in it, and lists the files. It keeps "
        "running jobs, and failed ones unless you give --failed. It removes only dumps that still "
        "have the name that the tracer gave them. It follows no link inside DIR.",
    .example = "cumemtrace prune --older-than 30d /shared/dumps\n"
               "cumemtrace prune --keep 10 --failed --dry-run",
    .options = options,
    .most_operands = 1,
    .run = run,
};
