#include "tests/unit/support/scene.h"

#define SECOND CMT_SECOND_NS
#define NOW (1000 * SECOND)

static struct cmt_sighting sightings[16];
static size_t sighting_count;
static struct cmt_run *runs;
static size_t run_count;

static int start(void **state)
{
    (void)state;
    sighting_count = 0;
    return 0;
}

/* A dump at second `at`, of a process that began at second `began` and is now dead. */
static struct cmt_snapshot *dump(uint32_t pid, unsigned began, unsigned at, enum cmt_reason reason)
{
    struct cmt_snapshot *scene = scene_new(0, 0);

    scene->process.pid = pid;
    scene->process.started_unix_ns = began * SECOND;
    scene->moment.reason = reason;
    scene->moment.sequence = sighting_count;
    scene->moment.time_ns = (at - began) * SECOND;
    scene->moment.next_checkpoint_ns = scene->moment.time_ns + 10 * SECOND;
    sightings[sighting_count++] = (struct cmt_sighting){scene, CMT_LIVENESS_DEAD, CMT_UNKNOWN};
    return scene;
}

static struct cmt_snapshot *rank(uint32_t number, uint32_t pid, unsigned began, unsigned at)
{
    struct cmt_snapshot *scene = dump(pid, began, at, CMT_REASON_CHECKPOINT);

    scene->process.rank = number;
    scene->process.world_size = 4;
    return scene;
}

/* "1 2|3": the pids of each run. */
static const char *split(void)
{
    struct cmt_card cards[CMT_COUNT(sightings)];
    const char *text = "";

    for (size_t i = 0; i < sighting_count; i++)
        cards[i] = cmt_runs_card(&sightings[i], NOW, &scene_arena);
    assert_int_equal(cmt_runs_split(cards, sighting_count, NOW, &scene_arena, &runs, &run_count),
                     0);
    for (size_t i = 0; i < run_count; i++)
        for (size_t j = 0; j < runs[i].member_count; j++)
            text = cmt_arena_printf(&scene_arena, "%s%s%u", text,
                                    j   ? " "
                                    : i ? "|"
                                        : "",
                                    sightings[runs[i].members[j].shown].snapshot->process.pid);
    return text;
}

static void successive_scripts_are_runs_and_overlapping_ones_a_job(void **state)
{
    (void)state;
    dump(3, 21, 30, CMT_REASON_EXIT);
    dump(1, 0, 10, CMT_REASON_EXIT);
    dump(2, 11, 22, CMT_REASON_EXIT);
    dump(1, 40, 50, CMT_REASON_EXIT);
    assert_string_equal(split(), "1|2 3|1");
}

static void a_tick_of_the_coarse_clock_is_no_overlap(void **state)
{
    (void)state;
    dump(1, 0, 10, CMT_REASON_EXIT)->moment.time_ns += 4 * CMT_MILLISECOND_NS;
    dump(2, 10, 20, CMT_REASON_EXIT);
    assert_string_equal(split(), "1|2");
}

static void a_restart_is_cut_at_the_pause_whichever_rank_comes_first(void **state)
{
    (void)state;
    rank(0, 1, 0, 0);
    rank(1, 2, 1, 1);
    rank(2, 3, 60, 60);
    rank(0, 4, 61, 61);
    rank(1, 5, 62, 62);
    assert_string_equal(split(), "1 2|3 4 5");
}

static void uneven_pauses_between_ranks_do_not_move_the_cut(void **state)
{
    (void)state;
    rank(0, 1, 0, 0);
    rank(1, 2, 2, 2);
    rank(0, 3, 3, 3);
    rank(1, 4, 5, 5);
    assert_string_equal(split(), "1 2|3 4");
}

static void launches_that_share_a_directory_stay_apart(void **state)
{
    (void)state;
    for (uint32_t i = 0; i < 4; i++)
        scene_variable(rank(i / 2, i + 1, i, 50), "SLURM_JOB_ID", i % 2 ? "8" : "7");
    assert_string_equal(split(), "1 3|2 4");
}

static void workers_that_inherit_a_rank_belong_to_their_parent(void **state)
{
    (void)state;
    rank(0, 1, 0, 50);
    rank(0, 2, 5, 10);
    rank(0, 3, 20, 30);
    assert_string_equal(split(), "1 2 3");
}

static void a_bystander_joins_the_latest_job_that_it_overlaps(void **state)
{
    (void)state;
    dump(9, 0, 100, CMT_REASON_CHECKPOINT);
    rank(0, 1, 10, 20);
    rank(0, 2, 30, 40);
    assert_string_equal(split(), "1|9 2");
}

static void a_process_that_nvml_still_listed_was_alive(void **state)
{
    struct cmt_snapshot *later;

    (void)state;
    dump(1, 0, 0, CMT_REASON_CHECKPOINT);
    later = dump(2, 3, 4, CMT_REASON_EXIT);
    assert_string_equal(split(), "1|2");
    scene_tenant(later, 0, CMT_TENANCY_NOW, 1, GiB);
    assert_string_equal(split(), "1 2");
}

/* In the next three tests, the processes are so brief that the clock alone cannot show an overlap.
 */
static void a_listed_process_may_have_started_in_the_same_tick(void **state)
{
    struct cmt_snapshot *witness = dump(1, 5, 5, CMT_REASON_EXIT);

    (void)state;
    dump(2, 5, 5, CMT_REASON_EXIT);
    scene_tenant(witness, 0, CMT_TENANCY_NOW, 2, GiB);
    assert_string_equal(split(), "1 2");
}

static void a_listed_process_may_have_started_after_the_one_that_lists_it(void **state)
{
    struct cmt_snapshot *witness = dump(1, 0, 5, CMT_REASON_EXIT);

    (void)state;
    dump(2, 5, 5, CMT_REASON_EXIT);
    assert_string_equal(split(), "1|2");
    scene_tenant(witness, 0, CMT_TENANCY_NOW, 2, GiB);
    assert_string_equal(split(), "1 2");
}

static void a_parent_may_have_started_in_the_same_tick_as_its_child(void **state)
{
    (void)state;
    dump(1, 5, 5, CMT_REASON_EXIT);
    dump(2, 5, 5, CMT_REASON_EXIT)->process.parent_pid = 1;
    assert_string_equal(split(), "1 2");
}

static void a_listed_pid_is_not_the_process_that_got_it_afterwards(void **state)
{
    struct cmt_snapshot *witness = dump(1, 0, 5, CMT_REASON_EXIT);

    (void)state;
    dump(2, 6, 7, CMT_REASON_EXIT);
    scene_tenant(witness, 0, CMT_TENANCY_NOW, 2, GiB);
    assert_string_equal(split(), "1|2");
}

static void one_command_may_run_several_programs_but_a_retry_is_a_new_run(void **state)
{
    static const char *const commands[] = {"prepare.py", "train.py", "train.py"};

    (void)state;
    for (uint32_t i = 0; i < CMT_COUNT(commands); i++) {
        struct cmt_snapshot *scene = dump(i + 1, 10 * i, 10 * i + 5, CMT_REASON_EXIT);

        scene->process.command = commands[i];
        scene_variable(scene, "CUMEMTRACE_RUN", "a1");
    }
    assert_string_equal(split(), "1 2|3");
}

static void a_failure_is_shown_until_a_later_dump_says_that_it_recovered(void **state)
{
    struct cmt_snapshot *last;

    (void)state;
    dump(1, 0, 5, CMT_REASON_FAILURE)->failure.number = 1;
    dump(1, 0, 6, CMT_REASON_FAILURE)->failure.number = 2;
    last = dump(1, 0, 7, CMT_REASON_EXIT);
    last->failure.number = 2;
    split();
    assert_int_equal(runs[0].members[0].shown, 1);
    assert_int_equal(runs[0].members[0].fate.state, CMT_STATE_FAILED);

    last->moment.recovered_through = 2;
    split();
    assert_int_equal(runs[0].members[0].shown, 2);
    assert_int_equal(runs[0].members[0].fate.state, CMT_STATE_EXITED);
    assert_true(runs[0].members[0].fate.recovered);
}

static void a_process_elsewhere_vanishes_when_its_checkpoint_is_overdue(void **state)
{
    struct cmt_snapshot *scene = dump(1, 0, 100, CMT_REASON_CHECKPOINT);
    struct cmt_sighting sighting = {scene, CMT_LIVENESS_UNKNOWN, 4};

    (void)state;
    scene->host.cgroup_oom_kills = 3;
    assert_int_equal(cmt_runs_fate(&sighting, 112 * SECOND).state, CMT_STATE_RUNNING);
    assert_int_equal(cmt_runs_fate(&sighting, NOW).state, CMT_STATE_VANISHED);
    assert_true(cmt_runs_fate(&sighting, NOW).oom_killed);
    scene->moment.next_checkpoint_ns = CMT_UNKNOWN;
    assert_int_equal(cmt_runs_fate(&sighting, NOW).state, CMT_STATE_RUNNING);
}

#define TEST(function) cmocka_unit_test_setup_teardown(function, start, scene_teardown)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(successive_scripts_are_runs_and_overlapping_ones_a_job),
        TEST(a_tick_of_the_coarse_clock_is_no_overlap),
        TEST(a_restart_is_cut_at_the_pause_whichever_rank_comes_first),
        TEST(uneven_pauses_between_ranks_do_not_move_the_cut),
        TEST(launches_that_share_a_directory_stay_apart),
        TEST(workers_that_inherit_a_rank_belong_to_their_parent),
        TEST(a_bystander_joins_the_latest_job_that_it_overlaps),
        TEST(a_process_that_nvml_still_listed_was_alive),
        TEST(a_listed_process_may_have_started_in_the_same_tick),
        TEST(a_listed_process_may_have_started_after_the_one_that_lists_it),
        TEST(a_parent_may_have_started_in_the_same_tick_as_its_child),
        TEST(a_listed_pid_is_not_the_process_that_got_it_afterwards),
        TEST(one_command_may_run_several_programs_but_a_retry_is_a_new_run),
        TEST(a_failure_is_shown_until_a_later_dump_says_that_it_recovered),
        TEST(a_process_elsewhere_vanishes_when_its_checkpoint_is_overdue),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
