/* The tracer's history against a plain list of every change, over seconds to weeks. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <stdlib.h>

#include "interpose/record/history.h"
#include "lib/base/macros.h"
#include "lib/base/units.h"

enum {
    CHANGE_COUNT = 600
};

struct change {
    uint64_t time_ns;
    uint64_t value;
};

static struct cmt_point expected_point(const struct change *changes, uint64_t start_ns,
                                       uint64_t end_ns)
{
    struct cmt_point point = {0};

    for (const struct change *change = changes;
         change < changes + CHANGE_COUNT && change->time_ns < end_ns; change++) {
        bool is_before = change->time_ns < start_ns;

        point.floor = is_before ? change->value : CMT_MIN(point.floor, change->value);
        point.peak = is_before ? change->value : CMT_MAX(point.peak, change->value);
        point.end = change->value;
    }
    return point;
}

static void check_seed(unsigned seed)
{
    uint64_t step_ns = CMT_MILLISECOND_NS << seed % 20;
    struct change changes[CHANGE_COUNT];
    struct cmt_point points[CMT_MAX_INTERVALS];
    struct cmt_history history = {0};
    struct cmt_level level = {0};
    struct cmt_arena arena = {0};
    uint64_t now_ns = 0;

    cmt_history_start(&history);
    for (size_t i = 0; i < CHANGE_COUNT; i++) {
        /* Now and then a silence, long enough to coarsen the timeline more than once. */
        now_ns += step_ns * (rand_r(&seed) % 200 ? rand_r(&seed) % 4 : rand_r(&seed) % 3000);
        changes[i] = (struct change){now_ns, (uint64_t)(rand_r(&seed) % 9) << rand_r(&seed) % 36};
        if (now_ns >= history.closes_ns)
            assert_int_equal(cmt_history_advance(&history, now_ns), 0);
        cmt_history_set(&history, &level, changes[i].value);
    }
    assert_true(cmt_series_unpack(cmt_history_copy(&history, &level, 0, &arena), points,
                                  history.interval + 1));
    for (uint64_t i = 0; i <= history.interval; i++) {
        struct cmt_point expected =
            expected_point(changes, i * history.interval_ns, (i + 1) * history.interval_ns);

        assert_memory_equal(&points[i], &expected, sizeof(expected));
    }
    cmt_buffer_release(&level.past.buffer);
    cmt_arena_release(&arena);
}

static void floors_peaks_and_ends_survive_any_coarsening(void **state)
{
    (void)state;
    for (unsigned seed = 0; seed < 400; seed++)
        check_seed(seed);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(floors_peaks_and_ends_survive_any_coarsening),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
