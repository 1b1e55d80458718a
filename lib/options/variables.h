/* The CUMEMTRACE_ variables: what the tracer obeys, and what `cumemtrace doctor` checks. */
#ifndef CMT_OPTIONS_VARIABLES_H
#define CMT_OPTIONS_VARIABLES_H

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>

struct cmt_options {
    uint64_t interval_ns;         /* 0: no checkpoints */
    uint64_t frameworks_left_out; /* a bit for each row of cmt_frameworks */
    uint32_t bad_values;          /* a bit for each row of cmt_known_variables */
    unsigned keep_count;
    int signal_number; /* 0: none */
    bool python_stacks;
    bool native_stacks;
    bool only_libunwind;
    bool keepers;
    bool quiet;
    bool disabled;
    const char *starting_directory;
    char home[PATH_MAX];      /* or "" */
    char packages[PATH_MAX];  /* a list, as it was typed */
    char directory[PATH_MAX]; /* absolute, unless the starting directory was gone */
};

/* It ends with a zeroed row. */
extern const struct cmt_known_variable {
    const char *name;
    int (*read)(const char *text, struct cmt_options *options);
    const char *fallback;
    const char *expected;
} cmt_known_variables[];

/* Fills zeroed options from the environment. A bad value gets its default. Not thread-safe. */
void cmt_variables_read(const char *starting_directory, struct cmt_options *options);

#endif
