#include "interpose/probe/neighbours.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "interpose/base/clock.h"
#include "interpose/base/files.h"
#include "interpose/base/thread.h"
#include "interpose/probe/proc.h"
#include "lib/base/setting.h"
#include "lib/base/text.h"
#include "lib/snapshot/limits.h"

#define LONGEST_SEARCH_NS (500 * CMT_MILLISECOND_NS)
#define SEARCH_LIFE_NS (2 * CMT_SECOND_NS)

#define INIT_PID 1
/* A launcher, a shell, a rank and its workers; a loop of reused pids also ends here. */
#define MOST_GENERATIONS 8

static bool descends_from(uint32_t pid, uint32_t ancestor)
{
    struct cmt_stat stat;

    for (int i = 0; i < MOST_GENERATIONS && pid > INIT_PID && cmt_proc_stat(pid, &stat); i++)
        if ((pid = stat.parent_pid) == ancestor)
            return true;
    return false;
}

/* Whether its link of that name leads where ours does. Another user's cannot be read. */
static bool shares(uint32_t pid, const char *link)
{
    char paths[2][48], targets[2][PATH_MAX];
    ssize_t lengths[2];

    snprintf(paths[0], sizeof(paths[0]), "/proc/self/%s", link);
    snprintf(paths[1], sizeof(paths[1]), "/proc/%u/%s", pid, link);
    for (int i = 0; i < 2; i++)
        lengths[i] = readlink(paths[i], targets[i], sizeof(targets[i]));
    return lengths[0] > 0 && lengths[0] == lengths[1] &&
           memcmp(targets[0], targets[1], (size_t)lengths[0]) == 0;
}

static uint32_t compare_programs(uint32_t pid, const struct cmt_stat *stat)
{
    struct cmt_cmdline ours, theirs;
    bool is_sibling = stat->parent_pid == (uint32_t)getppid();

    /* Reading the command line of a process that is stuck in the kernel could hang. */
    if (stat->state == 'D' || !shares(pid, "exe"))
        return 0;
    cmt_proc_cmdline(0, &ours);
    cmt_proc_cmdline(pid, &theirs);

    bool is_worker = cmt_proc_is_worker(pid);
    /* Workers of one parent often have no script, or give themselves titles. */
    bool is_same =
        (is_sibling && is_worker && cmt_proc_is_worker(0)) ||
        (!ours.is_nameless && !strcmp(ours.program, theirs.program) && shares(pid, "cwd"));

    return (is_same ? CMT_TIE_SAME_PROGRAM : 0) | (is_worker ? CMT_TIE_WORKER : 0);
}

/*
 * A worker that now has another program for its parent was adopted when its own parent died. A
 * daemon does that on purpose, and leaves its session: a worker stays in that of a live process.
 */
static bool is_abandoned(const struct cmt_stat *stat)
{
    struct cmt_stat parent, leader;

    if (!cmt_proc_stat(stat->parent_pid, &parent) || parent.state == 'D' ||
        compare_programs(stat->parent_pid, &parent) & CMT_TIE_SAME_PROGRAM)
        return false;
    return stat->session == (uint32_t)getsid(0) || !stat->session ||
           (cmt_proc_stat(stat->session, &leader) && !leader.is_fork);
}

/* Bits of enum cmt_tie; 0 for a process that /proc does not show. */
static uint32_t find_ties(uint32_t pid)
{
    uint32_t own_pid = (uint32_t)getpid(), ties;
    struct cmt_stat stat;

    if (!pid || pid == own_pid || !cmt_proc_stat(pid, &stat))
        return 0;
    ties = compare_programs(pid, &stat) | (stat.state == 'T' ? CMT_TIE_SUSPENDED : 0);
    if (descends_from(pid, own_pid) || descends_from(own_pid, pid))
        return ties | CMT_TIE_FAMILY;
    if (stat.parent_pid == (uint32_t)getppid() && stat.parent_pid > INIT_PID)
        ties |= CMT_TIE_SIBLING;
    if (ties & CMT_TIE_SAME_PROGRAM && stat.is_fork && is_abandoned(&stat))
        ties |= CMT_TIE_ABANDONED;
    return ties;
}

void cmt_neighbours_name_tenants(struct cmt_snapshot *snapshot)
{
    for (size_t i = 0; i < snapshot->tenant_count; i++) {
        struct cmt_tenant *tenant = &snapshot->tenants[i];
        struct cmt_stat stat;

        if (tenant->tenancy == CMT_TENANCY_NOW && tenant->pid && cmt_proc_stat(tenant->pid, &stat))
            tenant->name = cmt_arena_string(&snapshot->arena, stat.name);
    }
}

/* A search reads every descriptor on the machine, so failures in quick succession share one. */
static struct {
    struct cmt_arena arena;
    struct cmt_opener *openers;
    size_t count;
    bool is_partial;
    uint64_t expires_ns;
} found CMT_PROCESS_LOCAL;

static void add_opener(uint32_t pid, const char *path)
{
    struct cmt_arena *arena = &found.arena;
    struct cmt_stat stat;
    bool is_known = found.count && found.openers[found.count - 1].pid == pid;
    uint32_t ties = is_known ? found.openers[found.count - 1].ties : find_ties(pid);

    for (size_t i = found.count; i-- && found.openers[i].pid == pid;)
        if (strcmp(found.openers[i].path, path) == 0)
            return;
    if (found.count == CMT_MAX_OTHER_RECORDS || !cmt_proc_stat(pid, &stat))
        return;
    CMT_ARENA_PUSH(arena, found.openers, found.count,
                   {pid, stat.parent_pid, cmt_arena_string(arena, stat.name),
                    cmt_arena_string(arena, path), ties});
}

static void search_process(uint32_t pid, uint64_t deadline_ns)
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
            add_opener(pid, target);
    }
    closedir(descriptors);
}

static void search_all(void)
{
    uint64_t began_ns = cmt_clock_coarse_ns();
    DIR *processes = cmt_files_open_directory("/proc");

    cmt_arena_release(&found.arena);
    found.count = 0;
    found.is_partial = false;
    if (!processes)
        return;
    for (struct dirent *entry; !found.is_partial && (entry = readdir(processes));) {
        unsigned pid;

        if (cmt_setting_count(entry->d_name, &pid) == 0 && pid != (unsigned)getpid())
            search_process(pid, began_ns + LONGEST_SEARCH_NS);
        found.is_partial = cmt_clock_coarse_ns() >= began_ns + LONGEST_SEARCH_NS;
    }
    closedir(processes);
    found.expires_ns = cmt_clock_coarse_ns() + SEARCH_LIFE_NS;
}

void cmt_neighbours_find_openers(struct cmt_snapshot *snapshot)
{
    if (cmt_clock_coarse_ns() >= found.expires_ns)
        search_all();
    for (size_t i = 0; i < snapshot->tenant_count; i++)
        if (*snapshot->tenants[i].name)
            snapshot->tenants[i].ties = find_ties(snapshot->tenants[i].pid);
    /* Copied, since a failure's snapshot is kept for its walk, and may outlast the search. */
    for (size_t i = 0; i < found.count; i++) {
        struct cmt_opener opener = found.openers[i];

        opener.name = cmt_arena_string(&snapshot->arena, opener.name);
        opener.path = cmt_arena_string(&snapshot->arena, opener.path);
        CMT_ARENA_PUSH(&snapshot->arena, snapshot->openers, snapshot->opener_count, opener);
    }
    if (found.is_partial || found.arena.failed)
        cmt_snapshot_note(snapshot, "not every process could be searched for open GPU device "
                                    "files; `fuser -v /dev/nvidia*` searches them all");
}
