/*
 * A command of the reader: what it takes, its help, and the function that runs it. Each has a file
 * in tools/commands and a row in tools/main.c. Parsing, --help and suggestions come from this data.
 */
#ifndef CMT_CLI_COMMAND_H
#define CMT_CLI_COMMAND_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "lib/base/arena.h"
#include "tools/io/diagnostic.h"

enum cmt_option_type {
    CMT_OPTION_FLAG,
    CMT_OPTION_TEXT, /* not empty */
    CMT_OPTION_COUNT,
    CMT_OPTION_DURATION,
    CMT_OPTION_CHOICE, /* one of the words in `value`, which has "|" between them */
};

/* A table of options ends with a zeroed row. */
struct cmt_option {
    const char *name; /* without its dashes */
    enum cmt_option_type type;
    const char *value; /* for the help: "FILE", "N" */
    const char *help;
    char letter; /* the short form, if any */
    bool required;
    const char *idle_with; /* options, such as "json format=csv", beside which it does nothing */
};

struct cmt_arguments;

#define CMT_ANY_NUMBER SIZE_MAX

struct cmt_command {
    const char *name;
    const char *summary;                     /* one short line */
    const char *operands;                    /* for the help: "[PATH...]" */
    const char *description;                 /* a paragraph */
    const char *example;                     /* command lines, with "\n" between them */
    const struct cmt_option *options;        /* may be NULL */
    const struct cmt_option *shared_options; /* such as cmt_load_options; may be NULL */
    size_t least_operands;
    size_t most_operands;
    bool takes_program; /* the first operand ends the options */

    /* Returns the exit status. main() flushes stdout, and reports a failure to write it. */
    int (*run)(const struct cmt_arguments *arguments);
};

struct cmt_argument {
    const struct cmt_option *option;
    const char *value; /* valid for its type; "" for a flag */
};

/* Borrows from argv and from the arena given to cmt_arguments_parse. */
struct cmt_arguments {
    const struct cmt_command *command;
    struct cmt_arena *arena;    /* the command may use it too: it lasts until `run` returns */
    struct cmt_argument *given; /* in the order typed */
    size_t given_count;
    char **operands; /* ends with NULL */
    size_t operand_count;
    bool wants_help;
};

/* Parses what follows the command's name. Returns an exit status, having explained any misuse. */
int cmt_arguments_parse(const struct cmt_command *command, char **words, struct cmt_arena *arena,
                        struct cmt_arguments *arguments);

/* The value last given for an option; else false, NULL or `fallback`. */
bool cmt_arguments_flag(const struct cmt_arguments *arguments, const char *name);
const char *cmt_arguments_text(const struct cmt_arguments *arguments, const char *name);
unsigned cmt_arguments_count(const struct cmt_arguments *arguments, const char *name,
                             unsigned fallback);
uint64_t cmt_arguments_duration(const struct cmt_arguments *arguments, const char *name,
                                uint64_t fallback_ns);

/* The text of --help, on stdout. */
void cmt_help_overview(const struct cmt_command *const *commands, size_t count);
void cmt_help_command(const struct cmt_command *command);

/* Says what is wrong and where the help is, and returns CMT_EXIT_MISUSE. */
int cmt_misuse(const struct cmt_command *command, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

#endif
