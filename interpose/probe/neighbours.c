#include "interpose/probe/neighbours.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "interpose/host/clock.h"
#include "interpose/host/files.h"
#include "interpose/probe/stat.h"
#include "lib/base/setting.h"
#include "lib/base/text.h"
#include "lib/snapshot/limits.h"

#define LONGEST_SEARCH_NS (500 * CMT_MILLISECOND_NS)

void cmt_neighbours_name_tenants(struct cmt_snapshot *snapshot)
{
    for (size_t i = 0; i < snapshot->tenant_count; i++) {
        struct cmt_tenant *tenant = &snapshot->tenants[i];
        struct cmt_stat stat;

        if (tenant->tenancy == CMT_TENANCY_NOW && tenant->pid && cmt_stat_read(tenant->pid, &stat))
            tenant->name = cmt_arena_string(&snapshot->arena, stat.name);
    }
}

static void add_opener(struct cmt_snapshot *snapshot, uint32_t pid, const char *path)
{
    struct cmt_arena *arena = &snapshot->arena;
    struct cmt_opener *opener;
    struct cmt_stat stat;

    for (size_t i = snapshot->opener_count; i-- && snapshot->openers[i].pid == pid;)
        if (strcmp(snapshot->openers[i].path, path) == 0)
            return;
    if (snapshot->opener_count == CMT_MAX_OTHER_RECORDS || !cmt_stat_read(pid, &stat))
        return;
    opener = CMT_ARENA_APPEND(arena, snapshot->openers, snapshot->opener_count);
    if (opener)
        *opener = (struct cmt_opener){pid, stat.parent_pid, cmt_arena_string(arena, stat.name),
                                      cmt_arena_string(arena, path)};
}

static void search_process(struct cmt_snapshot *snapshot, uint32_t pid, uint64_t deadline_ns)
{
    char path[32];

    snprintf(path, sizeof(path), "/proc/%u/fd", pid);

    DIR *descriptors = cmt_files_open_directory(path);

    if (!descriptors)
        return;
    for (struct dirent *entry;
         cmt_clock_coarse_ns() < deadline_ns && (entry = readdir(descriptors));) {
        char target[PATH_MAX];
        ssize_t length = readlinkat(dirfd(descriptors), entry->d_name, target, sizeof(target) - 1);

        target[length < 0 ? 0 : length] = '\0';
        /* Not only at the root: a container's device files show under its own root's path. */
        if (strstr(target, "/dev/nvidia") &&
            cmt_text_starts_with(cmt_text_basename(target), "nvidia"))
            add_opener(snapshot, pid, target);
    }
    closedir(descriptors);
}

void cmt_neighbours_find_openers(struct cmt_snapshot *snapshot)
{
    uint64_t deadline_ns = cmt_clock_coarse_ns() + LONGEST_SEARCH_NS;
    DIR *processes = cmt_files_open_directory("/proc");

    if (!processes)
        return;
    for (struct dirent *entry; (entry = readdir(processes));) {
        unsigned pid;

        if (cmt_clock_coarse_ns() >= deadline_ns) {
            cmt_snapshot_note(snapshot, "there was no time to search every process for open GPU "
                                        "device files; `fuser -v /dev/nvidia*` does");
            break;
        }
        if (cmt_setting_count(entry->d_name, &pid) == 0 && pid != (unsigned)getpid())
            search_process(snapshot, pid, deadline_ns);
    }
    closedir(processes);
}
