#include "tools/launch/preload.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/base/macros.h"
#include "lib/base/text.h"

/* The loader splits LD_PRELOAD at these, with no way to escape them. */
#define SEPARATORS " :"

const char *cmt_preload_find(struct cmt_arena *arena, struct cmt_error *error)
{
    static const char *const places[] = {".", "../lib", "../lib64"};
    char directory[PATH_MAX];
    char path[PATH_MAX];

    if (!realpath("/proc/self/exe", directory)) {
        cmt_fail(error, -errno, "cannot tell where it is installed: /proc/self/exe: %s",
                 strerror(errno));
        return NULL;
    }
    *strrchr(directory, '/') = '\0';
    for (size_t i = 0; i < CMT_COUNT(places); i++)
        if (realpath(cmt_arena_printf(arena, "%s/%s/" CMT_TRACER_NAME, directory, places[i]), path))
            return cmt_arena_string(arena, path);
    cmt_fail(error, -ENOENT, "cannot find " CMT_TRACER_NAME " in %s or in ../lib; install it again",
             directory);
    return NULL;
}

static bool is_preloadable(const char *path)
{
    /* The loader also expands $ORIGIN, $LIB and $PLATFORM. */
    return !strpbrk(path, SEPARATORS "$");
}

/* A directory that nobody else could have planted a library in. */
static bool make_private_directory(const char *path)
{
    struct stat status;

    mkdir(path, 0700);
    return lstat(path, &status) == 0 && S_ISDIR(status.st_mode) && status.st_uid == geteuid() &&
           !(status.st_mode & 022);
}

/*
 * Another name for the tracer, through a link to its directory, so that it still finds what is
 * beside it. The link must outlast every child of the program, so it stays, and is used again.
 */
static const char *make_alias(const char *tracer, const char *base, struct cmt_arena *arena)
{
    const char *name = cmt_text_basename(tracer);
    const char *directory = cmt_arena_printf(arena, "%.*s", (int)(name - tracer), tracer);
    const char *links = cmt_arena_printf(arena, "%s/cumemtrace-links-%u", base, geteuid());
    char target[PATH_MAX];

    if (base[0] != '/' || !is_preloadable(base) || !make_private_directory(links))
        return NULL;
    for (unsigned number = 0;; number++) {
        const char *link = cmt_arena_printf(arena, "%s/%u", links, number);
        const char *alias = cmt_arena_printf(arena, "%s/%s", link, name);
        bool is_new = symlink(directory, link) == 0;

        if (!is_new && errno != EEXIST)
            return NULL;
        if (realpath(alias, target) && strcmp(target, tracer) == 0)
            return alias;
        if (is_new)
            return NULL;
    }
}

static const char *preloadable_name(const char *tracer, struct cmt_arena *arena)
{
    const char *bases[] = {getenv("TMPDIR"), "/tmp", "/dev/shm"};
    const char *name = is_preloadable(tracer) ? tracer : NULL;

    for (size_t i = 0; !name && i < CMT_COUNT(bases); i++)
        name = bases[i] ? make_alias(tracer, bases[i], arena) : NULL;
    return name;
}

static bool is_sanitizer(const char *name)
{
    static const char *const runtimes[] = {"libasan.", "libtsan.", "libhwasan.", "libclang_rt."};

    for (size_t i = 0; i < CMT_COUNT(runtimes); i++)
        if (cmt_text_starts_with(name, runtimes[i]))
            return true;
    return false;
}

/*
 * The tracer must come before a preloaded CUDA library, and a sanitizer insists on being first.
 * Another tracer is dropped, since two would count everything twice.
 */
static const char *join_preloads(const char *tracer, struct cmt_arena *arena)
{
    const char *before = "";
    const char *after = "";
    const char *rest = getenv("LD_PRELOAD");

    for (const char *entry; (entry = cmt_text_next_item(arena, &rest, SEPARATORS));)

        if (is_sanitizer(cmt_text_basename(entry)))
            before = cmt_arena_printf(arena, "%s%s:", before, entry);
        else if (strcmp(cmt_text_basename(entry), CMT_TRACER_NAME) != 0)
            after = cmt_arena_printf(arena, "%s:%s", after, entry);
    return cmt_arena_printf(arena, "%s%s%s", before, tracer, after);
}

int cmt_preload_export(struct cmt_arena *arena, struct cmt_error *error)
{
    const char *tracer = cmt_preload_find(arena, error);

    if (!tracer)
        return -ENOENT;

    const char *name = preloadable_name(tracer, arena);

    if (!name)
        return cmt_fail(error, -EINVAL,
                        "LD_PRELOAD cannot hold %s, and no link to it could be made; set TMPDIR to "
                        "a writable directory with no space or colon in its path",
                        tracer);

    setenv("LD_PRELOAD", join_preloads(name, arena), true);
    /* The tracer gives AddressSanitizer this default too, but a program's own defaults hide it. */
    setenv("ASAN_OPTIONS",
           cmt_arena_printf(arena, "verify_asan_link_order=0:%s", getenv("ASAN_OPTIONS") ?: ""),
           true);
    return 0;
}
