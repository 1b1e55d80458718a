/* When to write a checkpoint. */
#include "interpose/dump/chores.h"

#include <stdlib.h>
#include <string.h>

#include "interpose/base/clock.h"
#include "interpose/base/options.h"
#include "interpose/dump/alarm.h"
#include "interpose/dump/store.h"
#include "interpose/dump/walks.h"
#include "interpose/dump/writer.h"
#include "interpose/record/record.h"
#include "lib/analysis/memory/host_room.h"
#include "lib/base/macros.h"

#define TICK_NS (100 * CMT_MILLISECOND_NS)
#define FIRST_NS (200 * CMT_MILLISECOND_NS)
#define PEAK_GAP_NS (200 * CMT_MILLISECOND_NS)

/* A rank that fills another's GPU is killed moments later, so a new context is watched closely. */
#define HURRY_NS (3 * CMT_SECOND_NS)
#define HURRIED_TICK_NS (10 * CMT_MILLISECOND_NS)

/* Readers elsewhere judge by the wall clock whether we live, so its steps call for a checkpoint. */
#define CLOCK_STEP_NS (4 * CMT_SECOND_NS)

enum {
    MOST_IDLE_INTERVALS = 8,
    REST_PER_WORK = 20, /* so that checkpoints take a twentieth of one core at most */
};

static struct {
    _Atomic uint64_t hurry_until_ns;
    uint64_t last_ns; /* when the last was written; 0 before the first */
    uint64_t cost_ns; /* what it took */
    uint64_t due_ns;  /* the next, if anything has changed */
    uint64_t last_unix_ns;
    unsigned idle_intervals;

    struct cmt_pulse high; /* the most that any checkpoint has shown */
    uint64_t change_count;
    uint64_t resident_bytes;
    uint64_t high_resident_bytes;
    uint64_t host_room_bytes;
} plan;

void cmt_checkpoints_reset(void)
{
    uint64_t interval_ns = cmt_options()->interval_ns;

    memset(&plan, 0, sizeof(plan));
    plan.due_ns = cmt_writer_promised_ns =
        interval_ns ? cmt_clock_now_ns() + CMT_MIN(interval_ns, FIRST_NS) : CMT_NEVER;
    plan.host_room_bytes = CMT_UNKNOWN;
}

void cmt_checkpoints_hurry(void)
{
    plan.hurry_until_ns = cmt_clock_now_ns() + HURRY_NS;
    cmt_worker_wake(&cmt_writer);
}

static bool is_marked(uint64_t bytes, uint64_t high_bytes)
{
    return bytes > high_bytes + high_bytes / 10 + CMT_MIB;
}

static bool has_new_peak(const struct cmt_pulse *pulse, uint64_t resident_bytes)
{
    /* The first context is no news; a second device is. */
    if (pulse->device_mask != plan.high.device_mask && __builtin_popcountll(pulse->device_mask) > 1)
        return true;
    for (size_t i = 0; i < CMT_MAX_DEVICES; i++)
        if (is_marked(pulse->in_use_bytes[i], plan.high.in_use_bytes[i]) ||
            is_marked(pulse->held_bytes[i], plan.high.held_bytes[i]))
            return true;
    if (is_marked(pulse->pinned_bytes, plan.high.pinned_bytes))
        return true;
    /* Near its limit the host can kill us at any moment, and the last checkpoint must show why. */
    return plan.last_ns &&
           (resident_bytes > plan.high_resident_bytes * 11 / 10 + 64 * CMT_MIB ||
            resident_bytes > plan.resident_bytes + CMT_MIB + plan.host_room_bytes / 4);
}

static void remember(const struct cmt_pulse *pulse, uint64_t resident_bytes)
{
    for (size_t i = 0; i < CMT_MAX_DEVICES; i++) {
        plan.high.in_use_bytes[i] = CMT_MAX(plan.high.in_use_bytes[i], pulse->in_use_bytes[i]);
        plan.high.held_bytes[i] = CMT_MAX(plan.high.held_bytes[i], pulse->held_bytes[i]);
    }
    plan.high.pinned_bytes = CMT_MAX(plan.high.pinned_bytes, pulse->pinned_bytes);
    plan.high.overdue_mark = pulse->overdue_mark;
    plan.high.device_mask = pulse->device_mask;
    plan.change_count = pulse->change_count;
    plan.resident_bytes = resident_bytes;
    plan.high_resident_bytes = CMT_MAX(plan.high_resident_bytes, resident_bytes);
}

static void checkpoint(uint64_t now_ns, bool changed)
{
    uint64_t rest_ns = REST_PER_WORK * plan.cost_ns + 4 * cmt_store_cost_ns();
    uint64_t interval_ns = CMT_MAX(cmt_options()->interval_ns, rest_ns);
    uint64_t began_ns = cmt_clock_cpu_ns();

    plan.idle_intervals = changed ? 1 : CMT_MIN(2 * plan.idle_intervals, MOST_IDLE_INTERVALS);
    plan.last_ns = now_ns;
    plan.last_unix_ns = cmt_store_unix_ns();
    plan.due_ns = now_ns + interval_ns;
    cmt_writer_promised_ns =
        now_ns + CMT_MIN(interval_ns, CMT_MAX_TIME_NS / 16) * plan.idle_intervals;

    struct cmt_snapshot *snapshot = cmt_writer_take(CMT_REASON_CHECKPOINT, CMT_NONE);

    if (!snapshot)
        return;

    struct cmt_host_room room = cmt_host_room(snapshot);

    plan.host_room_bytes = room.known ? room.left_bytes : CMT_UNKNOWN;
    cmt_exit_hide_teardown(snapshot);
    cmt_store_put(snapshot, false);
    /* The warning waits for the name of what keeps the leak. */
    if (!cmt_walks_follow_leak(snapshot))
        cmt_alarm_leaks(snapshot);
    cmt_snapshot_free(snapshot);
    plan.cost_ns = cmt_clock_cpu_ns() - began_ns;
}

static bool has_clock_stepped(uint64_t now_ns)
{
    int64_t step_ns = (int64_t)(cmt_store_unix_ns() - plan.last_unix_ns - (now_ns - plan.last_ns));

    return plan.last_ns && (uint64_t)llabs(step_ns) > CLOCK_STEP_NS;
}

static void consider(uint64_t now_ns, uint64_t resident_bytes)
{
    bool hurried = now_ns < plan.hurry_until_ns;
    uint64_t gap_ns = hurried ? 0 : CMT_MAX(PEAK_GAP_NS, REST_PER_WORK / 2 * plan.cost_ns);
    struct cmt_pulse pulse;

    cmt_record_pulse(&pulse);

    bool changed = !plan.last_ns || pulse.change_count != plan.change_count ||
                   resident_bytes > plan.resident_bytes + plan.resident_bytes / 20 + CMT_MIB;

    if (cmt_walks_take_news() || now_ns >= cmt_writer_promised_ns ||
        (changed && now_ns >= plan.due_ns) || pulse.overdue_mark != plan.high.overdue_mark ||
        (now_ns >= plan.last_ns + gap_ns &&
         (has_new_peak(&pulse, resident_bytes) || has_clock_stepped(now_ns)))) {
        remember(&pulse, resident_bytes);
        checkpoint(now_ns, changed);
    }
}

uint64_t cmt_checkpoints_tick(uint64_t resident_bytes)
{
    if (cmt_options()->interval_ns && cmt_store_is_ready())
        consider(cmt_clock_now_ns(), resident_bytes);

    uint64_t now_ns = cmt_clock_now_ns();
    uint64_t next_ns = now_ns + (now_ns < plan.hurry_until_ns ? HURRIED_TICK_NS : TICK_NS);

    return plan.due_ns > now_ns ? CMT_MIN(next_ns, plan.due_ns) : next_ns;
}
