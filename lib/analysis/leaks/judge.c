#include "lib/analysis/leaks/judge.h"

#include "lib/base/macros.h"
#include "lib/base/units.h"

/* How long a rise must last: */
#define LOOPING_NS (200 * CMT_MILLISECOND_NS) /* with many blocks kept in a working loop */
#define FATAL_NS (150 * CMT_MILLISECOND_NS)   /* if it ended in a failure */
#define PASS_NS (3 * CMT_SECOND_NS)           /* to be more than one pass through a model */
#define SEQUENCE_NS (5 * CMT_MINUTE_NS)       /* to be more than one sequence's key-value cache */
#define LATE_NS (10 * CMT_MINUTE_NS)          /* to count, however late in the run it began */

#define TICK_NS (4 * CMT_MILLISECOND_NS)   /* of the clock that dates blocks, usually */
#define STALL_NS (50 * CMT_MILLISECOND_NS) /* a failing allocator first empties its cache */

enum {
    LATE_INTERVALS = 16,
    MANY_BLOCKS = 32,
    MOST_LAYERS = 256,
    LAST_SECONDS_BLOCKS = 10, /* the fewest in a rise that only the blocks' ages show */
    LAST_SECONDS_CELLS = 32,
};

/* An owner's history, without what the program freed as it ended. */
struct history {
    uint64_t floors[CMT_MAX_INTERVALS];
    uint64_t peaks[CMT_MAX_INTERVALS];
    uint32_t count;
    uint32_t cliff; /* the interval in which that began, or `count` */
    cmt_intervals allocating;
};

static const struct cmt_snapshot *snapshot_of(const struct cmt_suspect *suspect)
{
    return suspect->activity->sites->snapshot;
}

static uint32_t interval_at(const struct cmt_snapshot *snapshot, uint64_t time_ns)
{
    return (uint32_t)CMT_MIN(time_ns / snapshot->timeline.interval_ns,
                             snapshot->timeline.interval_count - 1);
}

static bool ended_in_failure(const struct cmt_suspect *suspect)
{
    const struct cmt_snapshot *snapshot = snapshot_of(suspect);

    return snapshot->moment.reason == CMT_REASON_FAILURE &&
           snapshot->failure.memory == suspect->owner->memory &&
           (snapshot->failure.device == suspect->owner->device ||
            snapshot->failure.device == CMT_NONE || suspect->owner->device == CMT_NONE);
}

/* When main() returns, all that it kept is freed at once. A slow descent is part of the work. */
static uint32_t find_cliff(const struct cmt_suspect *suspect, const struct history *history)
{
    uint32_t last = cmt_intervals_end(history->allocating);
    uint32_t cliff = history->count, falls = 0;

    if (snapshot_of(suspect)->moment.reason != CMT_REASON_EXIT || last < 2)
        return cliff;
    for (uint32_t i = history->count - 1; i >= last - 1; i--) {
        if (suspect->points[i].end < suspect->points[i - 1].end) {
            cliff = i;
            falls++;
        }
    }
    return falls <= 2 + last / 4 ? cliff : history->count;
}

static void read_history(const struct cmt_suspect *suspect, struct history *history)
{
    history->count = snapshot_of(suspect)->timeline.interval_count;
    history->allocating = 0;
    for (size_t i = 0; i < suspect->owner->account_count; i++)
        history->allocating |= suspect->activity->allocating[suspect->owner->accounts[i]];
    history->cliff = find_cliff(suspect, history);
    for (uint32_t i = 0; i < history->count; i++) {
        const struct cmt_point *point = &suspect->points[CMT_MIN(i, history->cliff - 1)];

        history->floors[i] = point->floor;
        history->peaks[i] = point->peak;
    }
}

/* A fifth of the time for which the program, or the owner, has been at work. */
static uint32_t least_length(const struct cmt_suspect *suspect, const struct history *history,
                             uint32_t count)
{
    uint64_t late = CMT_MAX(LATE_NS / snapshot_of(suspect)->timeline.interval_ns, LATE_INTERVALS);
    uint32_t working = cmt_activity_working_length(suspect->activity, count);
    uint32_t own = count - CMT_MIN(count, cmt_intervals_start(history->allocating));

    return (uint32_t)CMT_MIN(CMT_MAX(working, own) / 5, late);
}

/* Judges the first `count` levels; what was given back after them is given back all the same. */
static bool rises(const struct cmt_suspect *suspect, const struct history *history,
                  const uint64_t *levels, uint32_t count, struct cmt_trend *trend)
{
    uint32_t total = snapshot_of(suspect)->timeline.interval_count;
    uint64_t kept[CMT_MAX_INTERVALS], later = UINT64_MAX;

    for (uint32_t i = count; i < total; i++)
        later = CMT_MIN(later, levels[i]);
    for (uint32_t i = 0; i < count; i++)
        kept[i] = i + 1 < count ? levels[i] : CMT_MIN(levels[i], later);
    return cmt_trend_find(kept, count, least_length(suspect, history, count), trend);
}

/* A buffer that is freed and then made larger has no floor, but is there nearly all the time. */
static bool regrows(const struct cmt_suspect *suspect, const struct history *history,
                    uint32_t count, struct cmt_trend *trend)
{
    uint32_t held = 0, emptied = 0;
    bool held_last = false;

    if (!rises(suspect, history, history->peaks, count, trend))
        return false;

    uint32_t end = CMT_MIN(trend->last + 1, history->cliff);

    for (uint32_t i = trend->first; i < end; i++) {
        held_last = suspect->points[i].end >= history->peaks[i - 1] / 4 * 3;
        held += held_last;
        emptied += history->floors[i] < history->peaks[i - 1] / 2;
    }
    return emptied + 1 >= CMT_TREND_LEAST_RISES &&
           held * 10 >= (end - trend->first) * (held_last ? 5 : 8);
}

/*
 * Churn at the leaking line itself can bury the floor's rise. The ages of the live blocks still
 * show it: some are left from every part of the run. The youngest, which are mostly churn, are
 * left out; and a cache that replaces its entries has such ages too, so the floor must not object.
 */
static bool leaves_survivors(const struct cmt_suspect *suspect, const struct history *history,
                             uint32_t count, struct cmt_trend *trend)
{
    uint32_t start = cmt_intervals_start(history->allocating);
    uint64_t survivors[CMT_MAX_INTERVALS] = {0};

    if (start >= count)
        return false;
    for (size_t i = 0; i < suspect->birth_count; i++)
        survivors[interval_at(snapshot_of(suspect), suspect->births[i].time_ns)] +=
            suspect->births[i].size_bytes;
    for (uint32_t i = 1; i < count; i++)
        survivors[i] += survivors[i - 1];
    for (uint32_t fraction = 16; fraction >= 8; fraction /= 2) {
        uint32_t old = count - CMT_MIN(count - start, 1 + (count - start) / fraction);

        if (!cmt_trend_find(survivors, old, (old - start) * 4 / 5, trend) || trend->steps < 8 ||
            trend->bend > 1)
            continue;

        double gained = trend->per_interval * (count - trend->first);

        trend->last = count - 1;
        return (double)cmt_trend_deepest_fall(history->floors, trend->first, count) > gained / 8 &&
               cmt_trend_allows(history->floors, trend->first, count, trend->per_interval) &&
               cmt_trend_allows(history->floors, (trend->first + count) / 2, count,
                                trend->per_interval);
    }
    return false;
}

static bool find_trend(const struct cmt_suspect *suspect, const struct history *history,
                       uint32_t count, struct cmt_trend *trend)
{
    return leaves_survivors(suspect, history, count, trend) ||
           rises(suspect, history, history->floors, count, trend) ||
           regrows(suspect, history, count, trend);
}

/* Up to the end of the program's work, or of the loop that the owner was in, if little followed. */
static bool find_lasting_trend(const struct cmt_suspect *suspect, const struct history *history,
                               struct cmt_trend *trend)
{
    uint32_t busy = CMT_MIN(suspect->activity->busy_end + 1, history->count);
    uint32_t own = cmt_intervals_end(history->allocating);

    if (find_trend(suspect, history, busy, trend))
        return true;
    return own < busy && (busy - own) * 4 <= busy && find_trend(suspect, history, own, trend) &&
           cmt_activity_moves_on(suspect->activity, trend->first, own);
}

struct cmt_growth cmt_growth_of_trend(const struct cmt_snapshot *snapshot,
                                      const struct cmt_trend *trend)
{
    uint64_t interval_ns = snapshot->timeline.interval_ns;
    double gained = trend->per_interval * (trend->last + 1 - trend->first);
    struct cmt_growth growth = {
        .end_ns = CMT_MIN((trend->last + 1) * interval_ns, snapshot->moment.time_ns),
        .gained_bytes = (uint64_t)CMT_MIN(gained, (double)INT64_MAX),
        .bytes_per_second = trend->per_interval * CMT_SECOND_NS / (double)interval_ns,
    };

    growth.start_ns = CMT_MIN((trend->first - 1) * interval_ns, growth.end_ns);
    return growth;
}

/* When the oldest of the live blocks were born, leaving out an eighth: a first step is slow. */
static uint64_t start_of_births(const struct cmt_suspect *suspect, uint64_t end_ns)
{
    uint64_t low = 0, high = end_ns;

    while (high - low > CMT_MILLISECOND_NS) {
        uint64_t middle = low + (high - low) / 2;
        size_t older = 0;

        for (size_t i = 0; i < suspect->birth_count; i++)
            older += suspect->births[i].time_ns < middle;
        if (older > suspect->birth_count / 8)
            high = middle;
        else
            low = middle;
    }
    return low;
}

/* In bytes a second, if the live blocks were born steadily between these times; else 0. */
static double steady_birth_rate(const struct cmt_suspect *suspect, uint64_t start_ns,
                                uint64_t end_ns)
{
    uint64_t span_ms = (end_ns - start_ns) / CMT_MILLISECOND_NS;
    uint64_t cell_ns = (span_ms / LAST_SECONDS_CELLS + 2) * CMT_MILLISECOND_NS;
    uint32_t count = (uint32_t)((end_ns - start_ns) / cell_ns) + 1;
    uint64_t levels[LAST_SECONDS_CELLS] = {0};
    struct cmt_trend trend;

    for (size_t i = 0; i < suspect->birth_count; i++) {
        uint64_t time_ns = CMT_MAX(suspect->births[i].time_ns, start_ns);

        levels[(time_ns - start_ns) / cell_ns] += suspect->births[i].size_bytes;
    }
    for (uint32_t i = 1; i < count; i++)
        levels[i] += levels[i - 1];
    if (!cmt_trend_find(levels, count, count / 2, &trend))
        return 0;
    return trend.per_interval * CMT_SECOND_NS / (double)cell_ns;
}

/* A leak can fill the GPU within an interval or two, and then only the blocks' ages show it. */
static bool piled_up_at_the_end(const struct cmt_suspect *suspect, struct cmt_growth *growth)
{
    const struct cmt_snapshot *snapshot = snapshot_of(suspect);
    uint64_t bytes = suspect->owner->amount.bytes, end_ns = 0;

    if (suspect->birth_count < LAST_SECONDS_BLOCKS)
        return false;
    for (size_t i = 0; i < suspect->birth_count; i++)
        end_ns = CMT_MAX(end_ns, suspect->births[i].time_ns);

    uint64_t start_ns = start_of_births(suspect, end_ns), span_ns = end_ns - start_ns;
    uint32_t first = interval_at(snapshot, start_ns);

    if (first + CMT_MAX_INTERVALS / 4 < snapshot->timeline.interval_count ||
        snapshot->failure.time_ns > end_ns + span_ns / 2 + STALL_NS)
        return false;
    /* A queue's blocks are all young too, but it held as much before them. */
    for (uint32_t i = 0; i < first; i++)
        if (suspect->points[i].peak > bytes / 2)
            return false;
    *growth = (struct cmt_growth){
        .start_ns = start_ns,
        .end_ns = end_ns,
        .gained_bytes = bytes - (first ? suspect->points[first - 1].end : 0),
        .bytes_per_second = steady_birth_rate(suspect, start_ns, end_ns),
    };
    /* A few ticks of the clock cannot look steady, but batch after batch is evidence enough. */
    if (growth->bytes_per_second <= 0 && span_ns < CMT_LEAK_SURE_NS &&
        cmt_activity_steps(suspect->activity, first, interval_at(snapshot, end_ns) + 1)) {
        growth->end_ns = CMT_MIN(end_ns + TICK_NS, snapshot->moment.time_ns);
        growth->bytes_per_second =
            (double)growth->gained_bytes * CMT_SECOND_NS / (double)(span_ns + TICK_NS);
    }
    return growth->bytes_per_second > 0;
}

static const struct cmt_account *fastest_account(const struct cmt_suspect *suspect, uint32_t from,
                                                 uint32_t to)
{
    const struct cmt_snapshot *snapshot = snapshot_of(suspect);
    const struct cmt_account *fastest = &snapshot->accounts[suspect->owner->accounts[0]];
    struct cmt_point points[CMT_MAX_INTERVALS];
    double most = 0;

    for (size_t i = 0; i < suspect->owner->account_count; i++) {
        const struct cmt_account *account = &snapshot->accounts[suspect->owner->accounts[i]];

        if (!cmt_series_unpack(account->history, points, snapshot->timeline.interval_count))
            continue;

        /* By the floor; but one that is freed and regrown has none. */
        double gained = (double)points[to].floor - (double)points[from].floor +
                        ((double)points[to].peak - (double)points[from].peak) / 1024;

        if (gained > most) {
            most = gained;
            fastest = account;
        }
    }
    return fastest;
}

/* What it held just before the cliff. Only at the device's peak were its blocks counted. */
static struct cmt_amount amount_before(const struct cmt_suspect *suspect,
                                       const struct history *history, const struct cmt_leak *leak)
{
    const struct cmt_snapshot *snapshot = snapshot_of(suspect);
    uint64_t held = suspect->points[history->cliff - 1].end;
    double most = (double)held + 2 * leak->growth.bytes_per_second *
                                     (double)snapshot->timeline.interval_ns / CMT_SECOND_NS;
    struct cmt_amount at_peak = {0};

    for (size_t i = 0; i < suspect->owner->account_count; i++) {
        at_peak.bytes += snapshot->accounts[suspect->owner->accounts[i]].at_peak.bytes;
        at_peak.count += snapshot->accounts[suspect->owner->accounts[i]].at_peak.count;
    }
    if ((double)suspect->points[history->cliff].peak <= most)
        held = suspect->points[history->cliff].peak;
    if (at_peak.bytes >= held - held / 32 && (double)at_peak.bytes <= most)
        return at_peak;
    return (struct cmt_amount){held, CMT_UNKNOWN};
}

static void fill_amount(const struct cmt_suspect *suspect, const struct history *history,
                        struct cmt_leak *leak)
{
    leak->amount = suspect->owner->amount;
    leak->freed = history->cliff < history->count &&
                  leak->amount.bytes < history->floors[history->cliff] / 2 + 1 &&
                  leak->amount.bytes < history->peaks[history->cliff] / 2;
    if (leak->freed)
        leak->amount = amount_before(suspect, history, leak);
}

/* Layers keep all of what one stack allocates, or none; a loop that keeps outputs, only some. */
static bool may_be_one_pass(const struct cmt_suspect *suspect, const struct cmt_account *account)
{
    const struct cmt_activity *activity = suspect->activity;
    bool computed = activity->sites->origins[account->stack].purpose == CMT_PURPOSE_ACTIVATIONS;

    return account->live.count <= MOST_LAYERS &&
           account->live.count * 10 >= account->allocation_count * 9 &&
           (cmt_activity_in_layers(activity->sites, account->stack) ||
            (computed && account->live.count <= activity->parameter_count));
}

/* Activations that the only backward pass freed were needed until then. */
static bool ends_in_backward(const struct cmt_activity *activity, const struct history *history,
                             uint32_t from, uint32_t to)
{
    cmt_intervals backward = activity->by_purpose[CMT_PURPOSE_GRADIENTS];

    return !(backward & cmt_intervals_between(from, (from + to) / 2)) &&
           backward & cmt_intervals_between(history->cliff, CMT_MAX_INTERVALS);
}

/* For how many intervals, from `from` at the earliest, the program did nothing before its end. */
static uint32_t idle_length(const struct cmt_suspect *suspect, const struct history *history,
                            uint32_t from)
{
    const struct cmt_snapshot *snapshot = snapshot_of(suspect);
    uint64_t failure_ns = snapshot->failure.time_ns;
    uint32_t end = ended_in_failure(suspect)
                       ? interval_at(snapshot, failure_ns - CMT_MIN(failure_ns, STALL_NS))
                       : CMT_MIN(history->cliff, suspect->activity->run_end);

    return end - CMT_MIN(end, CMT_MAX(from, suspect->activity->busy_end));
}

static enum cmt_judgement weigh(const struct cmt_suspect *suspect, const struct history *history,
                                const struct cmt_account *account, const struct cmt_growth *growth)
{
    const struct cmt_activity *activity = suspect->activity;
    enum cmt_purpose purpose = activity->sites->origins[account->stack].purpose;
    uint32_t from = interval_at(snapshot_of(suspect), growth->start_ns);
    uint32_t to = interval_at(snapshot_of(suspect), growth->end_ns) + 1;
    uint32_t idle = idle_length(suspect, history, to);
    uint64_t span_ns = growth->end_ns - growth->start_ns;
    bool failed = ended_in_failure(suspect);
    bool churns = cmt_activity_churns(activity, from, to);
    bool computes = cmt_activity_serves(activity, CMT_PURPOSE_ACTIVATIONS, from, to);

    if (purpose == CMT_PURPOSE_PARAMETERS && !computes)
        return CMT_JUDGED_ONE_PASS;
    if (purpose == CMT_PURPOSE_CACHE && span_ns < SEQUENCE_NS)
        return CMT_JUDGED_ONE_PASS;
    /* If allocating was all that the program did, its stopping is what a plateau looks like. */
    if (idle * 10 > (to - from) * (churns ? 30 : 7))
        return CMT_JUDGED_IDLE;
    if (purpose == CMT_PURPOSE_GRADIENTS || purpose == CMT_PURPOSE_OPTIMIZER ||
        purpose == CMT_PURPOSE_PARAMETERS) {
        if (span_ns < (computes ? LOOPING_NS : PASS_NS))
            return CMT_JUDGED_ONE_PASS;
    }
    if (purpose == CMT_PURPOSE_ACTIVATIONS && ends_in_backward(activity, history, from, to))
        return CMT_JUDGED_HEALTHY;
    if (cmt_activity_steps(activity, from, to))
        return CMT_JUDGED_LEAK;
    if (span_ns < (failed ? PASS_NS : CMT_LEAK_SURE_NS) && may_be_one_pass(suspect, account))
        return CMT_JUDGED_ONE_PASS;
    if (span_ns >= (failed ? FATAL_NS : CMT_LEAK_SURE_NS) ||
        (churns && account->allocation_count >= MANY_BLOCKS && span_ns >= LOOPING_NS))
        return CMT_JUDGED_LEAK;
    return CMT_JUDGED_BRIEF;
}

enum cmt_judgement cmt_suspect_judge(const struct cmt_suspect *suspect, struct cmt_leak *leak)
{
    const struct cmt_snapshot *snapshot = snapshot_of(suspect);
    struct cmt_trend trend = {0};
    struct history history;

    read_history(suspect, &history);
    *leak = (struct cmt_leak){.owner = suspect->owner};
    if (find_lasting_trend(suspect, &history, &trend))
        leak->growth = cmt_growth_of_trend(snapshot, &trend);
    else if (!ended_in_failure(suspect) || !piled_up_at_the_end(suspect, &leak->growth))
        return CMT_JUDGED_HEALTHY;

    uint32_t last = CMT_MIN(interval_at(snapshot, leak->growth.end_ns), history.cliff - 1);
    const struct cmt_account *account =
        fastest_account(suspect, interval_at(snapshot, leak->growth.start_ns), last);

    leak->stack = account->stack;
    fill_amount(suspect, &history, leak);
    leak->shape = (double)leak->amount.count * 2 < trend.steps ? CMT_LEAK_REGROWN : CMT_LEAK_PILE;
    return weigh(suspect, &history, account, &leak->growth);
}
