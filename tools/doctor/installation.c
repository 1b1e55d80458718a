/* Checks of what is ours: the tracer, its unwinder, its directory and its settings. */
#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <linux/magic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "lib/analysis/sites/frame_names.h"
#include "lib/base/macros.h"
#include "lib/base/setting.h"
#include "lib/base/text.h"
#include "lib/base/units.h"
#include "lib/options/variables.h"
#include "tools/cli/suggest.h"
#include "tools/doctor/checks.h"
#include "tools/launch/preload.h"
#include "tools/load/catalog.h"

#define UNWINDER "libunwind.so.8"
#define LEAST_ROOM_BYTES (64 * CMT_MIB)

void cmt_doctor_find(struct cmt_examination *examination, enum cmt_health health,
                     const char *remedy, const char *format, ...)
{
    if (examination->count == CMT_COUNT(examination->diagnoses))
        return;

    struct cmt_diagnosis *diagnosis = &examination->diagnoses[examination->count];
    va_list values;

    *diagnosis = (struct cmt_diagnosis){examination->subject, health, .remedy = remedy};
    va_start(values, format);
    vsnprintf(diagnosis->text, sizeof(diagnosis->text), format, values);
    va_end(values);
    examination->count++;
}

void cmt_doctor_tracer(struct cmt_examination *examination)
{
    struct cmt_error error;
    const char *path = cmt_preload_find(&examination->arena, &error);
    void *library = path ? dlopen(path, RTLD_NOW | RTLD_LOCAL) : NULL;

    if (!path)
        cmt_doctor_find(examination, CMT_HEALTH_BROKEN, NULL, "%s", error.message);
    else if (!library || !dlsym(library, "cumemtrace_dump"))
        cmt_doctor_find(examination, CMT_HEALTH_BROKEN, "build or install it again on this machine",
                        "it does not load: %s", dlerror());
    else
        cmt_doctor_find(examination, CMT_HEALTH_OK, NULL, "%s", path);
}

void cmt_doctor_unwinder(struct cmt_examination *examination)
{
    struct cmt_error error;
    const char *tracer = cmt_preload_find(&examination->arena, &error) ?: "";
    const char *bundled = cmt_arena_printf(&examination->arena, "%.*scumemtrace.libs/" UNWINDER,
                                           (int)(cmt_text_basename(tracer) - tracer), tracer);

    if (dlopen(UNWINDER, RTLD_NOW | RTLD_LOCAL) ||
        (tracer[0] && dlopen(bundled, RTLD_NOW | RTLD_LOCAL)))
        cmt_doctor_find(examination, CMT_HEALTH_OK, NULL, UNWINDER " loads");
    else
        cmt_doctor_find(examination, CMT_HEALTH_OK, NULL,
                        UNWINDER " is missing, so stacks end early at code with unusual frames");
}

/* The tracer creates the rest, and the doctor is to leave nothing behind. */
static const char *nearest_existing(const char *path, struct cmt_arena *arena)
{
    while (access(path, F_OK) != 0 && errno == ENOENT) {
        const char *slash = strrchr(path, '/');

        if (!slash)
            return ".";
        path = slash == path ? "/" : cmt_arena_printf(arena, "%.*s", (int)(slash - path), path);
    }
    return path;
}

void cmt_doctor_directory(struct cmt_examination *examination)
{
    const char *directory = cmt_catalog_default_directory(&examination->arena);
    const char *existing = nearest_existing(directory, &examination->arena);
    char trial[PATH_MAX];
    struct statfs disk;

    snprintf(trial, sizeof(trial), "%s/.cumemtrace-XXXXXX", existing);
    if (mkstemp(trial) < 0 || unlink(trial) != 0 || statfs(existing, &disk) != 0) {
        cmt_doctor_find(
            examination, CMT_HEALTH_LIMITED, "set CUMEMTRACE_DIR to a writable directory",
            "%s cannot be written (%s), so dumps will go under TMPDIR", directory, strerror(errno));
        return;
    }

    uint64_t room_bytes = (uint64_t)disk.f_bavail * (uint64_t)disk.f_bsize;

    if (disk.f_blocks && room_bytes < LEAST_ROOM_BYTES)
        cmt_doctor_find(examination, CMT_HEALTH_LIMITED, "make room, or set CUMEMTRACE_DIR",
                        "%s has only %s free", directory, cmt_size(room_bytes).text);
    else
        cmt_doctor_find(examination, CMT_HEALTH_OK, NULL, "%s can be written%s", directory,
                        disk.f_type == OVERLAYFS_SUPER_MAGIC
                            ? ", but is inside a container: mount a volume if dumps must outlive it"
                            : "");
}

/* Says what a valid value costs the user, if anything. */
static void check_cost(struct cmt_examination *examination, const struct cmt_options *options,
                       const char *name, const char *text)
{
    const struct {
        const char *names;
        bool applies;
        const char *cost;
    } costs[] = {
        {"CUMEMTRACE_INTERVAL", !options->interval_ns,
         "a process that is killed will leave no dump"},
        {"CUMEMTRACE_STACKS", !options->python_stacks, "no Python lines will be recorded"},
        {"CUMEMTRACE_STACKS", options->python_stacks && !options->native_stacks,
         "no native frames will be recorded"},
        {"CUMEMTRACE_UNWINDER", options->only_libunwind, "recording a stack is much slower"},
        {"CUMEMTRACE_FRAMEWORKS", options->frameworks_left_out,
         "some frameworks' memory may be shown as whole regions"},
        {"CUMEMTRACE_KEEPERS", !options->keepers, "no variable will be named"},
        {"CUMEMTRACE_QUIET", options->quiet, "no verdict will appear on stderr"},
        {"CUMEMTRACE_DISABLE", options->disabled, "nothing will be recorded"},
        {"PYTORCH_ALLOC_CONF PYTORCH_CUDA_ALLOC_CONF", strstr(text, "cudaMallocAsync"),
         "the driver places PyTorch's tensors, so there will be no fragmentation map"},
    };

    for (size_t i = 0; i < CMT_COUNT(costs); i++)
        if (costs[i].applies && cmt_names_equal_any(name, costs[i].names))
            cmt_doctor_find(examination,
                            strcmp(name, "CUMEMTRACE_DISABLE") ? CMT_HEALTH_LIMITED
                                                               : CMT_HEALTH_BROKEN,
                            "unset it, if that is not what you want", "with %s=%s, %s", name, text,
                            costs[i].cost);
}

static void check_setting(struct cmt_examination *examination, const struct cmt_options *options,
                          const char *name, const char *value)
{
    struct cmt_suggestion suggestion = {.typed = name};
    char trimmed[PATH_MAX];
    const char *text = cmt_setting_trim(value, trimmed, sizeof(trimmed)) ? value : trimmed;
    unsigned row = 0;

    for (; cmt_known_variables[row].name && strcmp(name, cmt_known_variables[row].name) != 0; row++)
        cmt_suggestion_offer(&suggestion, cmt_known_variables[row].name);
    if (options->bad_values >> row & 1)
        cmt_doctor_find(examination, CMT_HEALTH_LIMITED, "`cumemtrace run --help` lists the values",
                        "%s=%.100s is not valid, so the default will be used", name, text);
    else if (!cmt_known_variables[row].name && cmt_text_starts_with(name, "CUMEMTRACE_"))
        cmt_doctor_find(examination, CMT_HEALTH_LIMITED, NULL,
                        "%s is not a known variable, and is ignored%s", name,
                        suggestion.best ? cmt_arena_printf(&examination->arena,
                                                           "; did you mean %s?", suggestion.best)
                                        : "");
    else
        check_cost(examination, options, name, text);
}

void cmt_doctor_settings(struct cmt_examination *examination)
{
    struct cmt_options options = {0};

    cmt_variables_read("", &options);
    for (char **variable = environ; *variable; variable++) {
        const char *equals = strchr(*variable, '=');

        if (equals)
            check_setting(
                examination, &options,
                cmt_arena_printf(&examination->arena, "%.*s", (int)(equals - *variable), *variable),
                equals + 1);
    }
    if (!examination->count)
        cmt_doctor_find(examination, CMT_HEALTH_OK, NULL, "no variable limits tracing");
}
