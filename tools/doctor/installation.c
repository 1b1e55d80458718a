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

#include "lib/base/macros.h"
#include "lib/base/setting.h"
#include "lib/base/text.h"
#include "lib/base/units.h"
#include "lib/frameworks/frameworks.h"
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

/* Each of these says what a value costs the user, "" for nothing, or NULL if it is not valid. */

static const char *judge_interval(const char *text)
{
    uint64_t time_ns;

    if (cmt_duration_parse(text, &time_ns) != 0)
        return NULL;
    return time_ns ? "" : "a process that is killed will leave no dump";
}

static const char *judge_keep(const char *text)
{
    unsigned count;

    return cmt_setting_count(text, &count) == 0 && count ? "" : NULL;
}

static const char *judge_stacks(const char *text)
{
    bool python, native;

    if (cmt_setting_stacks(text, &python, &native) != 0)
        return NULL;
    return !python  ? "no Python lines will be recorded"
           : native ? ""
                    : "no native frames will be recorded";
}

static const char *judge_unwinder(const char *text)
{
    return !strcasecmp(text, "auto")        ? ""
           : !strcasecmp(text, "libunwind") ? "recording a stack is much slower"
                                            : NULL;
}

static const char *judge_frameworks(const char *text)
{
    uint64_t left_out;

    if (cmt_frameworks_left_out(text, &left_out) != 0)
        return NULL;
    return left_out ? "some frameworks' memory may be shown as whole regions" : "";
}

static const char *judge_keepers(const char *text)
{
    bool on;

    return cmt_setting_switch(text, &on) != 0 ? NULL : on ? "" : "no variable will be named";
}

static const char *judge_signal(const char *text)
{
    int number;

    return !strcasecmp(text, "none") || !strcmp(text, "0") || !cmt_setting_signal(text, &number)
               ? ""
               : NULL;
}

static const char *judge_quiet(const char *text)
{
    bool on;

    return cmt_setting_switch(text, &on) != 0 ? NULL : on ? "no verdict will appear on stderr" : "";
}

static const char *judge_disable(const char *text)
{
    bool on;

    return cmt_setting_switch(text, &on) != 0 ? NULL : on ? "nothing will be recorded" : "";
}

static const char *judge_allocator(const char *text)
{
    return strstr(text, "cudaMallocAsync")
               ? "the driver places PyTorch's tensors, so there will be no fragmentation map"
               : "";
}

static const struct {
    const char *name;
    const char *(*judge)(const char *text); /* NULL if any value will do */
} settings[] = {
    {"CUMEMTRACE_DIR", NULL},
    {"CUMEMTRACE_INTERVAL", judge_interval},
    {"CUMEMTRACE_KEEP", judge_keep},
    {"CUMEMTRACE_STACKS", judge_stacks},
    {"CUMEMTRACE_SIGNAL", judge_signal},
    {"CUMEMTRACE_QUIET", judge_quiet},
    {"CUMEMTRACE_DISABLE", judge_disable},
    {"CUMEMTRACE_RUN", NULL},
    {"CUMEMTRACE_UNWINDER", judge_unwinder},
    {"CUMEMTRACE_FRAMEWORKS", judge_frameworks},
    {"CUMEMTRACE_KEEPERS", judge_keepers},
    {"CUMEMTRACE_PACKAGES", NULL},
    {"PYTORCH_ALLOC_CONF", judge_allocator},
    {"PYTORCH_CUDA_ALLOC_CONF", judge_allocator},
};

static void check_setting(struct cmt_examination *examination, const char *name, const char *value)
{
    struct cmt_suggestion suggestion = {.typed = name};
    char text[PATH_MAX];

    for (size_t i = 0; i < CMT_COUNT(settings); i++) {
        cmt_suggestion_offer(&suggestion, settings[i].name);
        if (strcmp(name, settings[i].name) != 0)
            continue;

        const char *cost = !settings[i].judge || cmt_setting_trim(value, text, sizeof(text))
                               ? ""
                               : settings[i].judge(text);

        if (!cost)
            cmt_doctor_find(examination, CMT_HEALTH_LIMITED,
                            "`cumemtrace run --help` lists the values",
                            "%s=%s is not valid, so the default will be used", name, text);
        else if (cost[0])
            cmt_doctor_find(
                examination,
                settings[i].judge == judge_disable ? CMT_HEALTH_BROKEN : CMT_HEALTH_LIMITED,
                "unset it, if that is not what you want", "with %s=%s, %s", name, text, cost);
        return;
    }
    if (cmt_text_starts_with(name, "CUMEMTRACE_"))
        cmt_doctor_find(examination, CMT_HEALTH_LIMITED, NULL,
                        "%s is not a known variable, and is ignored%s", name,
                        suggestion.best ? cmt_arena_printf(&examination->arena,
                                                           "; did you mean %s?", suggestion.best)
                                        : "");
}

void cmt_doctor_settings(struct cmt_examination *examination)
{
    for (char **variable = environ; *variable; variable++) {
        const char *equals = strchr(*variable, '=');

        if (equals)
            check_setting(
                examination,
                cmt_arena_printf(&examination->arena, "%.*s", (int)(equals - *variable), *variable),
                equals + 1);
    }
    if (!examination->count)
        cmt_doctor_find(examination, CMT_HEALTH_OK, NULL, "no variable limits tracing");
}
