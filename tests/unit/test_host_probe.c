/* The host's figures, from made-up files: this test takes the place of cmt_files_read. */
#include <errno.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

#include <cmocka.h>

#include "interpose/base/files.h"
#include "interpose/probe/self.h"

#define V1 "/sys/fs/cgroup/memory"
#define V2 "/sys/fs/cgroup"

struct file {
    const char *path, *text;
};

static const struct file *files;

int cmt_files_read(const char *path, char *text, size_t size)
{
    text[0] = '\0';
    for (const struct file *file = files; file->path; file++)
        if (strcmp(file->path, path) == 0)
            return snprintf(text, size, "%s", file->text);
    return -ENOENT;
}

static void expect_cgroup(const struct file *given, uint64_t limit_bytes, uint64_t used_bytes,
                          uint64_t kills)
{
    struct cmt_snapshot *snapshot = cmt_snapshot_new();

    files = given;
    cmt_probe_host(&snapshot->host, &snapshot->arena);
    assert_int_equal(snapshot->host.cgroup_limit_bytes, limit_bytes);
    assert_int_equal(snapshot->host.cgroup_used_bytes, used_bytes);
    assert_int_equal(snapshot->host.cgroup_oom_kills, kills);
    cmt_snapshot_free(snapshot);
}

static void v2_takes_the_ancestor_with_least_room(void **state)
{
    static const struct file given[] = {
        {"/proc/self/cgroup", "0::/slurm/job/task\n"},
        {V2 "/slurm/job/task/memory.max", "max\n"},
        {V2 "/slurm/job/task/memory.current", "1000\n"},
        {V2 "/slurm/job/memory.max", "8000\n"},
        {V2 "/slurm/job/memory.current", "7000\n"},
        {V2 "/slurm/job/memory.stat", "anon 6000\nactive_file 300\ninactive_file 700\n"},
        {V2 "/slurm/job/memory.events", "oom 9\noom_kill 2\noom_group_kill 5\n"},
        {V2 "/slurm/memory.max", "20000\n"},
        {V2 "/slurm/memory.current", "9000\n"},
        {0},
    };

    (void)state;
    expect_cgroup(given, 8000, 6000, 2);
}

static void v1_in_a_container_has_the_hosts_path(void **state)
{
    static const struct file given[] = {
        {"/proc/self/cgroup", "5:cpu,cpuacct:/docker/1f\n4:memory:/docker/1f\n0::/docker/1f\n"},
        {V1 "/memory.limit_in_bytes", "4096\n"},
        {V1 "/memory.usage_in_bytes", "3000\n"},
        {V1 "/memory.stat", "inactive_file 1\ntotal_inactive_file 400\ntotal_active_file 100\n"},
        {V1 "/memory.oom_control", "oom_kill_disable 0\nunder_oom 0\noom_kill 1\n"},
        {0},
    };

    (void)state;
    expect_cgroup(given, 4096, 2500, 1);
}

static void v1_counts_a_kill_only_in_the_victims_own_cgroup(void **state)
{
    static const struct file given[] = {
        {"/proc/self/cgroup", "4:memory:/job/task\n"},
        {V1 "/job/task/memory.limit_in_bytes", "9223372036854771712\n"},
        {V1 "/job/task/memory.oom_control", "oom_kill 3\n"},
        {V1 "/job/memory.limit_in_bytes", "4096\n"},
        {V1 "/job/memory.usage_in_bytes", "3000\n"},
        {V1 "/job/memory.oom_control", "oom_kill 0\n"},
        {0},
    };

    (void)state;
    expect_cgroup(given, 4096, 3000, 3);
}

static void v1_writes_no_limit_as_a_huge_one(void **state)
{
    static const struct file given[] = {
        {"/proc/self/cgroup", "4:memory:/\n"},
        {V1 "/memory.limit_in_bytes", "9223372036854771712\n"},
        {V1 "/memory.usage_in_bytes", "3000\n"},
        {0},
    };

    (void)state;
    expect_cgroup(given, CMT_UNLIMITED, 3000, CMT_UNKNOWN);
}

static void with_no_files_nothing_is_known(void **state)
{
    (void)state;
    expect_cgroup((struct file[]){{0}}, CMT_UNKNOWN, CMT_UNKNOWN, CMT_UNKNOWN);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(v2_takes_the_ancestor_with_least_room),
        cmocka_unit_test(v1_in_a_container_has_the_hosts_path),
        cmocka_unit_test(v1_counts_a_kill_only_in_the_victims_own_cgroup),
        cmocka_unit_test(v1_writes_no_limit_as_a_huge_one),
        cmocka_unit_test(with_no_files_nothing_is_known),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
