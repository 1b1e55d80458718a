#include "interpose/base/options.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "interpose/base/signals.h"
#include "lib/base/macros.h"
#include "lib/base/text.h"

static struct cmt_options options;
static char starting_directory[PATH_MAX];

static void read_all(void)
{
    cmt_variables_read(cmt_options_starting_directory(), &options);
}

const struct cmt_options *cmt_options(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    static atomic_bool is_read;

    if (!is_read) {
        cmt_signals_hold();
        pthread_once(&once, read_all);
        is_read = true;
        cmt_signals_release();
    }
    return &options;
}

static void check_name(const char *variable, cmt_complainer *warn)
{
    size_t length = strcspn(variable, "=");

    for (const struct cmt_known_variable *known = cmt_known_variables; known->name; known++)
        if (strlen(known->name) == length && strncmp(known->name, variable, length) == 0)
            return;
    warn("%.*s is not a known variable, and is ignored; `cumemtrace run --help` lists them",
         (int)CMT_MIN(length, 100), variable);
}

void cmt_options_complain(cmt_complainer *warn)
{
    for (unsigned i = 0; cmt_known_variables[i].name; i++) {
        const struct cmt_known_variable *known = &cmt_known_variables[i];

        if (cmt_options()->bad_values >> i & 1)
            warn("%s is \"%.100s\", but needs %s; using %s", known->name, getenv(known->name) ?: "",
                 known->expected, known->fallback);
    }
    for (char **variable = environ; variable && *variable; variable++)
        if (cmt_text_starts_with(*variable, "CUMEMTRACE_"))
            check_name(*variable, warn);
}

static void remember_directory(void)
{
    if (!getcwd(starting_directory, sizeof(starting_directory)))
        starting_directory[0] = '\0';
}

const char *cmt_options_starting_directory(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;

    pthread_once(&once, remember_directory);
    return starting_directory;
}
