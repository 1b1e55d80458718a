/* The reader's entry point: picks a command and runs it. */
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "lib/base/macros.h"
#include "tools/cli/suggest.h"
#include "tools/commands/commands.h"
#include "tools/io/diagnostic.h"

static const struct cmt_command *const commands[] = {
    &cmt_command_run,   &cmt_command_report, &cmt_command_leaks,
    &cmt_command_diff,  &cmt_command_export, &cmt_command_dump,
    &cmt_command_watch, &cmt_command_prune,  &cmt_command_doctor,
};

static const struct cmt_command *find_command(const char *name)
{
    for (size_t i = 0; i < CMT_COUNT(commands); i++)
        if (strcmp(commands[i]->name, name) == 0)
            return commands[i];
    return NULL;
}

static int refuse_command(const char *name)
{
    struct cmt_suggestion suggestion = {.typed = name + strspn(name, "-")};

    for (size_t i = 0; i < CMT_COUNT(commands); i++)
        cmt_suggestion_offer(&suggestion, commands[i]->name);
    cmt_suggestion_offer(&suggestion, "help");
    cmt_suggestion_offer(&suggestion, "version");
    if (suggestion.best)
        return cmt_misuse(NULL, "\"%s\" is not a command; did you mean %s?", name, suggestion.best);
    if (strstr(name, "python") || strcmp(name, "torchrun") == 0 || strcmp(name, "--") == 0)
        return cmt_misuse(NULL, "\"%s\" is not a command; did you mean run %s?", name, name);
    if (access(name, F_OK) == 0)
        return cmt_misuse(NULL, "\"%s\" is not a command; did you mean report %s?", name, name);
    return cmt_misuse(NULL, "\"%s\" is not a command", name);
}

static int run_command(const char *name, char **words)
{
    const struct cmt_command *command = find_command(name);
    CMT_SCRATCH_ARENA(arena);
    struct cmt_arguments arguments;

    if (!command)
        return refuse_command(name);

    int status = cmt_arguments_parse(command, words, &arena, &arguments);

    if (status == CMT_EXIT_OK && arguments.wants_help)
        cmt_help_command(command);
    else if (status == CMT_EXIT_OK)
        status = command->run(&arguments);
    return status;
}

static bool is_word(const char *typed, const char *word, const char *letter)
{
    return strcmp(typed + strspn(typed, "-"), word) == 0 || strcmp(typed, letter) == 0;
}

static int dispatch(char **words)
{
    if (!words[0])
        return cmt_misuse(NULL, "name a command, such as run or report");
    if (is_word(words[0], "version", "-V")) {
        puts("cumemtrace " CMT_VERSION);
        return CMT_EXIT_OK;
    }
    if (!is_word(words[0], "help", "-h"))
        return run_command(words[0], words + 1);
    if (words[1] && !is_word(words[1], "help", "-h"))
        return run_command(words[1], (char *[]){"--help", NULL});
    cmt_help_overview(commands, CMT_COUNT(commands));
    return CMT_EXIT_OK;
}

int main(int argc, char **argv)
{
    int status = dispatch(argv + (argc > 0));

    if ((fflush(stdout) != 0 || ferror(stdout)) && status != CMT_EXIT_FAILED)
        return cmt_complain("cannot write to stdout: %s", strerror(errno ? errno : EIO));
    return status;
}
