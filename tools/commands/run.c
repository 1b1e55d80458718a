#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "lib/base/setting.h"
#include "lib/base/text.h"
#include "tools/commands/commands.h"
#include "tools/io/clock.h"
#include "tools/io/diagnostic.h"
#include "tools/launch/preload.h"
#include "tools/load/catalog.h"

/* As a shell has them. */
enum {
    EXIT_CANNOT_RUN = 126,
    EXIT_NOT_FOUND = 127
};

static const struct cmt_option options[] = {
    {.name = "dir",
     .letter = 'd',
     .type = CMT_OPTION_TEXT,
     .value = "DIR",
     .help = "Where dumps go (CUMEMTRACE_DIR; default: cumemtrace-dumps)"},
    {.name = "interval",
     .type = CMT_OPTION_DURATION,
     .value = "TIME",
     .help = "Time between checkpoints, the dumps that are written in case the program is killed; "
             "0 for none (CUMEMTRACE_INTERVAL; default: 10s)"},
    {.name = "keep",
     .type = CMT_OPTION_COUNT,
     .value = "N",
     .help = "Failure dumps to keep for each process (CUMEMTRACE_KEEP; default: 8)"},
    {.name = "stacks",
     .type = CMT_OPTION_CHOICE,
     .value = "all|python|native|none",
     .help = "Which frames to record (CUMEMTRACE_STACKS; default: all)"},
    {.name = "unwinder",
     .type = CMT_OPTION_CHOICE,
     .value = "auto|libunwind",
     .help = "With libunwind, only libunwind reads C and C++ stacks, which is much slower "
             "(CUMEMTRACE_UNWINDER; default: auto)"},
    {.name = "frameworks",
     .type = CMT_OPTION_TEXT,
     .value = "LIST",
     .help = "Whose allocators to look into: a list such as pytorch,jax, or none "
             "(CUMEMTRACE_FRAMEWORKS; default: all)"},
    {.name = "keepers",
     .type = CMT_OPTION_CHOICE,
     .value = "on|off",
     .help = "Walk Python's heap to find what keeps each tensor (CUMEMTRACE_KEEPERS; default: on)"},
    {.name = "packages",
     .type = CMT_OPTION_TEXT,
     .value = "DIR[:DIR...]",
     .help = "More directories that hold installed packages, not your code (CUMEMTRACE_PACKAGES)"},
    {.name = "signal",
     .type = CMT_OPTION_TEXT,
     .value = "SIGNAL",
     .help = "A signal that asks for a dump, such as USR2 (CUMEMTRACE_SIGNAL)"},
    {.name = "quiet", .letter = 'q', .help = "Print nothing on stderr (CUMEMTRACE_QUIET)"},
    {.name = "disable", .help = "Record nothing, and only pass each call on (CUMEMTRACE_DISABLE)"},
    {.name = "run",
     .type = CMT_OPTION_TEXT,
     .value = "NAME",
     .help = "A name shared by the processes of one run (CUMEMTRACE_RUN; default: a new one)"},
    {0},
};

/* Each option is named after its variable. */
static void export_option(const struct cmt_argument *argument)
{
    char name[64];

    snprintf(name, sizeof(name), "CUMEMTRACE_%s", argument->option->name);
    for (char *letter = name; *letter; letter++)
        *letter = (char)toupper((unsigned char)*letter);
    setenv(name, argument->option->type == CMT_OPTION_FLAG ? "1" : argument->value, true);
}

/* Absolute, so that the program's children share it wherever they start. */
static void export_directory(struct cmt_arena *arena)
{
    const char *directory = cmt_catalog_default_directory(arena);
    char current[PATH_MAX];

    if (directory[0] != '/' && getcwd(current, sizeof(current)))
        directory = cmt_arena_printf(arena, "%s/%s", current[1] ? current : "", directory);
    setenv("CUMEMTRACE_DIR", directory, true);
}

static void export_run(struct cmt_arena *arena)
{
    char given[PATH_MAX];

    if (cmt_setting_trim(getenv("CUMEMTRACE_RUN"), given, sizeof(given)) == -ENOENT)
        setenv(
            "CUMEMTRACE_RUN",
            cmt_arena_printf(arena, "%" PRIx64 "-%d", cmt_clock_read_ns(CLOCK_REALTIME), getpid()),
            true);
}

static int run(const struct cmt_arguments *arguments)
{
    const char *program = arguments->operands[0];
    const char *signal = cmt_arguments_text(arguments, "signal");
    struct cmt_error error;
    int number;

    if (signal && strcmp(signal, "none") != 0 && cmt_setting_signal(signal, &number) != 0)
        return cmt_misuse(arguments->command,
                          "--signal needs a signal that can be caught, such as USR2, not \"%s\"",
                          signal);
    if (!cmt_arguments_count(arguments, "keep", 1))
        return cmt_misuse(arguments->command, "--keep needs a whole number from 1 up");
    for (size_t i = 0; i < arguments->given_count; i++)
        export_option(&arguments->given[i]);
    export_directory(arguments->arena);
    export_run(arguments->arena);
    if (cmt_preload_export(arguments->arena, &error) != 0)
        return cmt_complain("%s", error.message);

    /* Becoming the program leaves its pid, signals and exit status exactly as without us. */
    execvp(program, arguments->operands);

    int code = errno;

    cmt_complain("cannot run %s: %s%s", program, strerror(code),
                 cmt_text_ends_with(program, ".py") ? "; put python before it" : "");
    return code == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN;
}

const struct cmt_command cmt_command_run = {
    .name = "run",
    .summary = "Run a program under the tracer",
    .operands = "-- CMD...",
    .description = "Runs CMD and its child processes under the tracer, and exits as CMD does. If "
                   "CMD runs out of GPU memory, the cause is printed on stderr. The tracer also "
                   "writes files, called dumps, for `cumemtrace report`. Each option sets a "
                   "variable, which also works if you set LD_PRELOAD=libcumemtrace.so yourself.",
    .example = "cumemtrace run -- python train.py\n"
               "cumemtrace run --dir /shared/dumps -- torchrun --nproc-per-node 4 train.py",
    .options = options,
    .least_operands = 1,
    .most_operands = CMT_ANY_NUMBER,
    .takes_program = true,
    .run = run,
};
