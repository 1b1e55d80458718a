#include "lib/options/variables.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "lib/base/macros.h"
#include "lib/base/setting.h"
#include "lib/base/text.h"
#include "lib/base/units.h"
#include "lib/frameworks/frameworks.h"
#include "lib/snapshot/directory.h"

/* Below this the writer would do nothing else. */
#define SHORTEST_INTERVAL_NS (10 * CMT_MILLISECOND_NS)

static int read_directory(const char *text, struct cmt_options *options)
{
    const char *base = text[0] == '/' ? "" : options->starting_directory;

    /* No shell has expanded a tilde that came from a quoted value or a job file. */
    if (options->home[0] && cmt_text_starts_with(text, "~/")) {
        base = options->home;
        text += 2;
    }

    int length = snprintf(options->directory, sizeof(options->directory), "%s%s%s", base,
                          base[0] && !cmt_text_ends_with(base, "/") ? "/" : "", text);

    if (length >= (int)sizeof(options->directory))
        return -ENAMETOOLONG;
    /* With a slash at its end, lstat would follow a planted link. */
    while (length > 1 && options->directory[length - 1] == '/')
        options->directory[--length] = '\0';
    return 0;
}

static int read_interval(const char *text, struct cmt_options *options)
{
    int result = cmt_duration_parse(text, &options->interval_ns);

    if (options->interval_ns)
        options->interval_ns = CMT_MAX(options->interval_ns, SHORTEST_INTERVAL_NS);
    return result;
}

static int read_keep(const char *text, struct cmt_options *options)
{
    return cmt_setting_count(text, &options->keep_count) || !options->keep_count ? -EINVAL : 0;
}

static int read_stacks(const char *text, struct cmt_options *options)
{
    bool is_all = strcasecmp(text, "all") == 0;

    options->python_stacks = is_all || strcasecmp(text, "python") == 0;
    options->native_stacks = is_all || strcasecmp(text, "native") == 0;
    return options->python_stacks || options->native_stacks || !strcasecmp(text, "none") ? 0
                                                                                         : -EINVAL;
}

static int read_unwinder(const char *text, struct cmt_options *options)
{
    options->only_libunwind = strcasecmp(text, "libunwind") == 0;
    return options->only_libunwind || strcasecmp(text, "auto") == 0 ? 0 : -EINVAL;
}

static int read_signal(const char *text, struct cmt_options *options)
{
    options->signal_number = 0;
    if (strcasecmp(text, "none") == 0 || strcmp(text, "0") == 0)
        return 0;
    return cmt_setting_signal(text, &options->signal_number);
}

static int read_keepers(const char *text, struct cmt_options *options)
{
    return cmt_setting_switch(text, &options->keepers);
}

static int read_quiet(const char *text, struct cmt_options *options)
{
    return cmt_setting_switch(text, &options->quiet);
}

static int read_disable(const char *text, struct cmt_options *options)
{
    return cmt_setting_switch(text, &options->disabled);
}

static int read_frameworks(const char *text, struct cmt_options *options)
{
    return cmt_frameworks_left_out(text, &options->frameworks_left_out);
}

static int read_packages(const char *text, struct cmt_options *options)
{
    snprintf(options->packages, sizeof(options->packages), "%s", strcmp(text, "none") ? text : "");
    return 0;
}

static int read_anything(const char *text, struct cmt_options *options)
{
    (void)text, (void)options;
    return 0;
}

const struct cmt_known_variable cmt_known_variables[] = {
    {"CUMEMTRACE_DIR", read_directory, CMT_DEFAULT_DIRECTORY, "a shorter path"},
    {"CUMEMTRACE_INTERVAL", read_interval, "10s", "a time such as 30s, 500ms or 2min, or 0"},
    {"CUMEMTRACE_KEEP", read_keep, "8", "a whole number from 1 up"},
    {"CUMEMTRACE_STACKS", read_stacks, "all", "all, python, native or none"},
    {"CUMEMTRACE_UNWINDER", read_unwinder, "auto", "auto or libunwind"},
    {"CUMEMTRACE_FRAMEWORKS", read_frameworks, "all", "all, none, or a list such as pytorch,jax"},
    {"CUMEMTRACE_KEEPERS", read_keepers, "on", "on or off"},
    {"CUMEMTRACE_PACKAGES", read_packages, "none", "a shorter list"},
    {"CUMEMTRACE_SIGNAL", read_signal, "none", "a signal that can be caught, such as USR2"},
    {"CUMEMTRACE_QUIET", read_quiet, "off", "on or off"},
    {"CUMEMTRACE_DISABLE", read_disable, "off", "on or off"},
    {"CUMEMTRACE_RUN", read_anything, "none", "a shorter name"},
    {0},
};

void cmt_variables_read(const char *starting_directory, struct cmt_options *options)
{
    /* Static, since the thread that first uses CUDA may have a small stack. */
    static char text[PATH_MAX];

    options->starting_directory = starting_directory;
    snprintf(options->home, sizeof(options->home), "%s", getenv("HOME") ?: "");
    for (unsigned i = 0; cmt_known_variables[i].name; i++) {
        const struct cmt_known_variable *variable = &cmt_known_variables[i];
        int result = cmt_setting_trim(getenv(variable->name), text, sizeof(text));
        bool is_bad = result == 0 ? variable->read(text, options) != 0 : result != -ENOENT;

        if (result != 0 || is_bad)
            variable->read(variable->fallback, options);
        options->bad_values |= (uint32_t)is_bad << i;
    }
}
