/* The host's memory, from /proc, the cgroup and the process's limits. */
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

#include "interpose/base/files.h"
#include "interpose/probe/proc.h"
#include "interpose/probe/self.h"
#include "lib/base/macros.h"
#include "lib/base/text.h"
#include "lib/snapshot/limits.h"

/* The two versions of cgroups keep the same figures under different names. */
static const struct cgroup_layout {
    const char *marker; /* in /proc/self/cgroup, before the path */
    const char *root;
    const char *limit;
    const char *usage;
    const char *cache[2]; /* lines of memory.stat: Linux drops these pages before it kills */
    const char *events;
    bool counts_descendants; /* whether its count of kills includes the cgroups below it */
} layouts[] = {
    {"memory:",
     "/sys/fs/cgroup/memory",
     "memory.limit_in_bytes",
     "memory.usage_in_bytes",
     {"total_inactive_file ", "total_active_file "},
     "memory.oom_control",
     false},
    {"0::",
     "/sys/fs/cgroup",
     "memory.max",
     "memory.current",
     {"inactive_file ", "active_file "},
     "memory.events",
     true},
};

/* The number after `key` at the start of a line. Cgroups say "max", or a huge one, for no limit. */
static uint64_t number_after(const char *text, const char *key)
{
    for (const char *line = text; line; line = strchr(line, '\n'), line += !!line) {
        char *end;

        if (!cmt_text_starts_with(line, key))
            continue;
        line += strlen(key);

        uint64_t number = strtoull(line, &end, 10);

        if (cmt_text_starts_with(line, "max") || number > CMT_MAX_SIZE_BYTES)
            return CMT_UNLIMITED;
        return end == line ? CMT_UNKNOWN : number;
    }
    return CMT_UNKNOWN;
}

static uint64_t figure_in(const char *directory, const char *file, const char *key)
{
    char path[PATH_MAX + 32];
    char text[8192];

    snprintf(path, sizeof(path), "%s/%s", directory, file);
    cmt_files_read(path, text, sizeof(text));
    return number_after(text, key);
}

static bool is_figure(uint64_t number)
{
    return number <= CMT_MAX_SIZE_BYTES;
}

static uint64_t room(uint64_t limit_bytes, uint64_t used_bytes)
{
    if (!is_figure(limit_bytes))
        return limit_bytes;
    return limit_bytes > used_bytes ? limit_bytes - used_bytes : 0;
}

static void consider_cgroup(const struct cgroup_layout *layout, const char *directory,
                            struct cmt_host *host, struct cmt_arena *arena)
{
    uint64_t limit_bytes = figure_in(directory, layout->limit, "");

    if (limit_bytes == CMT_UNKNOWN ||
        (limit_bytes == CMT_UNLIMITED && host->cgroup_limit_bytes != CMT_UNKNOWN))
        return;

    uint64_t used_bytes = figure_in(directory, layout->usage, "");

    if (!is_figure(used_bytes))
        used_bytes = CMT_UNKNOWN;
    for (size_t i = 0; used_bytes != CMT_UNKNOWN && i < CMT_COUNT(layout->cache); i++) {
        uint64_t cache_bytes = figure_in(directory, "memory.stat", layout->cache[i]);

        if (is_figure(cache_bytes))
            used_bytes -= CMT_MIN(cache_bytes, used_bytes);
    }
    if (room(limit_bytes, used_bytes) >= room(host->cgroup_limit_bytes, host->cgroup_used_bytes))
        return;
    host->cgroup_limit_bytes = limit_bytes;
    host->cgroup_used_bytes = used_bytes;
    if (!layout->counts_descendants && host->cgroup_oom_kills != CMT_UNKNOWN)
        return;

    uint64_t kills = figure_in(directory, layout->events, "oom_kill ");

    host->cgroup_oom_kills = is_figure(kills) ? kills : CMT_UNKNOWN;
    host->cgroup_events_path = cmt_arena_printf(arena, "%s/%s", directory, layout->events);
}

/*
 * Any ancestor may set the tightest limit. The walk also ends at the mount's root, which is the
 * container's own cgroup where the path is the host's and does not exist here.
 */
static void read_cgroup(struct cmt_host *host, struct cmt_arena *arena)
{
    char text[8192];
    char directory[PATH_MAX];

    cmt_files_read("/proc/self/cgroup", text, sizeof(text));
    for (size_t i = 0; i < CMT_COUNT(layouts) && host->cgroup_limit_bytes == CMT_UNKNOWN; i++) {
        const char *path = strstr(text, layouts[i].marker);

        if (!path)
            continue;
        path += strlen(layouts[i].marker);
        snprintf(directory, sizeof(directory), "%s%.*s", layouts[i].root, (int)strcspn(path, "\n"),
                 path);
        for (char *end = strchr(directory, '\0'); end >= directory + strlen(layouts[i].root);
             end = strrchr(directory, '/')) {
            *end = '\0';
            if (end[-1] != '/')
                consider_cgroup(&layouts[i], directory, host, arena);
        }
    }
}

static uint64_t limit_of(int resource)
{
    struct rlimit limit;

    if (getrlimit(resource, &limit) != 0)
        return CMT_UNKNOWN;
    return is_figure(limit.rlim_cur) ? limit.rlim_cur : CMT_UNLIMITED;
}

static uint64_t from_kib(uint64_t kib)
{
    return kib <= CMT_MAX_SIZE_BYTES / CMT_KIB ? kib * CMT_KIB : CMT_UNKNOWN;
}

void cmt_probe_host(struct cmt_host *host, struct cmt_arena *arena)
{
    char text[1024];
    struct cmt_stat stat;

    cmt_files_read("/proc/meminfo", text, sizeof(text));
    host->total_bytes = from_kib(number_after(text, "MemTotal:"));
    host->available_bytes = from_kib(number_after(text, "MemAvailable:"));
    if (cmt_proc_stat(0, &stat) && is_figure(stat.virtual_bytes)) {
        host->resident_bytes = stat.resident_bytes;
        host->virtual_bytes = stat.virtual_bytes;
    }
    host->address_limit_bytes = limit_of(RLIMIT_AS);
    host->lock_limit_bytes = limit_of(RLIMIT_MEMLOCK);
    read_cgroup(host, arena);
}
