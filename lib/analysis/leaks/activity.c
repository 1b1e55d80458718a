#include "lib/analysis/leaks/activity.h"

#include <errno.h>
#include <string.h>

#include "lib/base/macros.h"
#include "lib/base/text.h"
#include "lib/snapshot/series.h"

_Static_assert(CMT_MAX_INTERVALS == 8 * sizeof(cmt_intervals), "a bit for each interval");

enum {
    REPEATED = 6,        /* an account with this many allocations is in a loop */
    LOSS_DEPTH = 64,     /* a loss function is among this many innermost frames */
    MOST_SAMPLES = 2048, /* of the accounts, for a question that is asked of each owner */
    LEAST_CHURN = 4,     /* intervals in which memory was freed */
};

uint32_t cmt_interval_at(const struct cmt_snapshot *snapshot, uint64_t time_ns)
{
    return (uint32_t)CMT_MIN(time_ns / snapshot->timeline.interval_ns,
                             snapshot->timeline.interval_count - 1);
}

cmt_intervals cmt_intervals_between(uint32_t from, uint32_t to)
{
    if (from >= to)
        return 0;
    return ~(cmt_intervals)0 >> (CMT_MAX_INTERVALS - (to - from)) << from;
}

uint32_t cmt_intervals_count(cmt_intervals intervals)
{
    return (uint32_t)(__builtin_popcountll((uint64_t)intervals) +
                      __builtin_popcountll((uint64_t)(intervals >> 64)));
}

uint32_t cmt_intervals_start(cmt_intervals intervals)
{
    return cmt_intervals_count((intervals & -intervals) - 1);
}

uint32_t cmt_intervals_end(cmt_intervals intervals)
{
    uint32_t end = 0;

    for (; intervals; intervals >>= 1)
        end++;
    return end;
}

static bool is_in_file(const struct cmt_frame *frame, const char *suffix)
{
    return frame->language == CMT_LANGUAGE_PYTHON && frame->file && frame->function &&
           cmt_text_ends_with(frame->file, suffix);
}

static bool computes_loss(const struct cmt_snapshot *snapshot, uint32_t stack)
{
    for (int depth = 0; stack && depth < LOSS_DEPTH; depth++) {
        const struct cmt_frame *frame = &snapshot->frames[snapshot->stacks[stack].frame];

        if (is_in_file(frame, "torch/nn/functional.py"))
            return strstr(frame->function, "_loss") || strstr(frame->function, "cross_entropy");
        stack = snapshot->stacks[stack].caller;
    }
    return false;
}

static void add_account(struct cmt_activity *activity, size_t index)
{
    const struct cmt_snapshot *snapshot = activity->sites->snapshot;
    const struct cmt_account *account = &snapshot->accounts[index];
    enum cmt_purpose purpose = activity->sites->origins[account->stack].purpose;
    struct cmt_point points[CMT_MAX_INTERVALS];
    cmt_intervals allocating = 0, freeing = 0;
    uint64_t level = 0;

    if (!cmt_series_unpack(account->history, points, snapshot->timeline.interval_count))
        return;
    for (uint32_t i = 0; i < snapshot->timeline.interval_count; level = points[i++].end) {
        if (points[i].peak > level || points[i].end > points[i].floor)
            allocating |= (cmt_intervals)1 << i;
        if (points[i].floor < level || points[i].end < points[i].peak)
            freeing |= (cmt_intervals)1 << i;
    }
    activity->allocating[index] = allocating;
    activity->freeing[index] = freeing;
    activity->any_allocating |= allocating;
    activity->any_freeing |= freeing;
    if (purpose == CMT_PURPOSE_PARAMETERS)
        activity->parameter_count += account->live.count;
    if (account->allocation_count < REPEATED)
        return;
    activity->by_purpose[purpose] |= allocating;
    if (computes_loss(snapshot, account->stack))
        activity->scoring |= allocating;
}

int cmt_activity_find(const struct cmt_sites *sites, struct cmt_arena *arena,
                      struct cmt_activity *activity)
{
    const struct cmt_snapshot *snapshot = sites->snapshot;

    *activity = (struct cmt_activity){
        .sites = sites,
        .allocating = CMT_ARENA_NEW(arena, cmt_intervals, snapshot->account_count),
        .freeing = CMT_ARENA_NEW(arena, cmt_intervals, snapshot->account_count),
    };
    if (!activity->allocating || !activity->freeing)
        return -ENOMEM;
    for (size_t i = 0; i < snapshot->account_count; i++)
        add_account(activity, i);
    activity->busy_end = cmt_intervals_end(activity->any_allocating);

    uint64_t tearing_down = snapshot->moment.teardown_ns / snapshot->timeline.interval_ns;

    activity->run_end = snapshot->timeline.interval_count -
                        (uint32_t)CMT_MIN(tearing_down, snapshot->timeline.interval_count - 1);

    /* A use that came after the last free as well was a launch. */
    uint32_t changes_end = cmt_intervals_end(activity->any_allocating | activity->any_freeing);

    for (size_t i = 0; i < snapshot->device_count; i++) {
        const struct cmt_device *device = &snapshot->devices[i];
        uint64_t used = device->last_use_ns / snapshot->timeline.interval_ns;

        if (device->launch_count && used > changes_end && used < snapshot->timeline.interval_count)
            activity->busy_end = CMT_MAX(activity->busy_end, (uint32_t)used + 1);
    }
    return 0;
}

uint32_t cmt_activity_working_length(const struct cmt_activity *activity, uint32_t to)
{
    uint32_t length = 0, pause = 0;

    for (uint32_t i = 0; i < to; i++) {
        pause++;
        if (activity->any_allocating >> i & 1) {
            length += pause > to / 8 ? 1 : pause;
            pause = 0;
        }
    }
    return length;
}

static bool spans(cmt_intervals intervals, uint32_t from, uint32_t to)
{
    uint32_t middle = (from + to) / 2;

    return cmt_intervals_count(intervals & cmt_intervals_between(from, middle)) >=
               LEAST_CHURN / 2 &&
           cmt_intervals_count(intervals & cmt_intervals_between(middle, to)) >= LEAST_CHURN / 2;
}

bool cmt_activity_churns(const struct cmt_activity *activity, uint32_t from, uint32_t to)
{
    return spans(activity->any_freeing, from, to);
}

/* The last interval may hold nothing but the failure, so the half reaches back past it. */
static cmt_intervals later_half(uint32_t from, uint32_t to)
{
    return cmt_intervals_between((from + to - 1) / 2, to);
}

bool cmt_activity_serves(const struct cmt_activity *activity, enum cmt_purpose purpose,
                         uint32_t from, uint32_t to)
{
    return activity->by_purpose[purpose] & later_half(from, to);
}

bool cmt_activity_steps(const struct cmt_activity *activity, uint32_t from, uint32_t to)
{
    bool fed = cmt_activity_serves(activity, CMT_PURPOSE_INPUTS, from, to);
    bool scored = activity->scoring & later_half(from, to);

    return (fed || scored) && cmt_activity_serves(activity, CMT_PURPOSE_ACTIVATIONS, from, to);
}

bool cmt_activity_moves_on(const struct cmt_activity *activity, uint32_t from, uint32_t to)
{
    cmt_intervals later = cmt_intervals_between(to + 1, CMT_MAX_INTERVALS);
    size_t stopped = 0, going = 0;
    size_t count = activity->sites->snapshot->account_count;

    for (size_t i = 0; i < count; i += count / MOST_SAMPLES + 1) {
        if (!spans(activity->freeing[i], from, to))
            continue;
        if (activity->allocating[i] & later)
            going++;
        else
            stopped++;
    }
    return stopped > going;
}

bool cmt_activity_in_layers(const struct cmt_sites *sites, uint32_t stack)
{
    const struct cmt_snapshot *snapshot = sites->snapshot;
    bool could_loop = false;

    for (; stack; stack = snapshot->stacks[stack].caller) {
        uint32_t index = snapshot->stacks[stack].frame;
        const struct cmt_frame *frame = &snapshot->frames[index];

        if (is_in_file(frame, "torch/nn/modules/module.py") &&
            !strcmp(frame->function, "_call_impl")) {
            if (could_loop)
                return true;
            could_loop = true;
        } else if (frame->language == CMT_LANGUAGE_PYTHON &&
                   sites->roles[index] <= CMT_ROLE_PACKAGE) {
            could_loop = true;
        }
    }
    return false;
}
