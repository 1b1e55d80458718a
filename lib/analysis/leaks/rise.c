#include "lib/analysis/leaks/rise.h"

#include "lib/base/macros.h"

#define LATE_NS (10 * CMT_MINUTE_NS)     /* a rise this long counts, however late it began */
#define TICK_NS (4 * CMT_MILLISECOND_NS) /* of the clock that dates blocks, usually */

enum {
    LATE_INTERVALS = 16,
    LAST_SECONDS_BLOCKS = 10, /* the fewest in a rise that only the blocks' ages show */
    LAST_SECONDS_CELLS = 32,
};

/* When main() returns, all that it kept is freed at once. A slow descent is part of the work. */
static uint32_t find_cliff(const struct cmt_suspect *suspect,
                           const struct cmt_owner_history *history)
{
    uint32_t last = cmt_intervals_end(history->allocating);
    uint32_t cliff = history->count, falls = 0;

    if (suspect->snapshot->moment.reason != CMT_REASON_EXIT || last < 2)
        return cliff;
    for (uint32_t i = history->count - 1; i >= last - 1; i--) {
        if (suspect->points[i].end < suspect->points[i - 1].end) {
            cliff = i;
            falls++;
        }
    }
    return falls <= 2 + last / 4 ? cliff : history->count;
}

void cmt_rise_read_history(const struct cmt_suspect *suspect, struct cmt_owner_history *history)
{
    *history = (struct cmt_owner_history){.count = suspect->snapshot->timeline.interval_count};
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
static uint32_t least_length(const struct cmt_suspect *suspect,
                             const struct cmt_owner_history *history, uint32_t count)
{
    uint64_t late = CMT_MAX(LATE_NS / suspect->snapshot->timeline.interval_ns, LATE_INTERVALS);
    uint32_t working = cmt_activity_working_length(suspect->activity, count);
    uint32_t own = count - CMT_MIN(count, cmt_intervals_start(history->allocating));

    return (uint32_t)CMT_MIN(CMT_MAX(working, own) / 5, late);
}

/* Judges the first `count` levels; what was given back after them is given back all the same. */
static bool rises(const struct cmt_suspect *suspect, const struct cmt_owner_history *history,
                  const uint64_t *levels, uint32_t count, struct cmt_trend *trend)
{
    uint32_t total = suspect->snapshot->timeline.interval_count;
    uint64_t kept[CMT_MAX_INTERVALS], later = UINT64_MAX;

    for (uint32_t i = count; i < total; i++)
        later = CMT_MIN(later, levels[i]);
    for (uint32_t i = 0; i < count; i++)
        kept[i] = i + 1 < count ? levels[i] : CMT_MIN(levels[i], later);
    return cmt_trend_find(kept, count, least_length(suspect, history, count), trend);
}

/* A buffer that is freed and then made larger has no floor, but is there nearly all the time. */
static bool regrows(const struct cmt_suspect *suspect, const struct cmt_owner_history *history,
                    uint32_t count, struct cmt_trend *trend)
{
    uint32_t held = 0, emptied = 0;
    bool held_last = false;

    if (!rises(suspect, history, history->peaks, count, trend))
        return false;

    uint32_t end = CMT_MIN(trend->last + 1, history->cliff);

    for (uint32_t i = CMT_MAX(trend->first, 1); i < end; i++) {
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
static bool leaves_survivors(const struct cmt_suspect *suspect,
                             const struct cmt_owner_history *history, uint32_t count,
                             struct cmt_trend *trend)
{
    uint32_t start = cmt_intervals_start(history->allocating);
    uint64_t survivors[CMT_MAX_INTERVALS] = {0};

    if (start >= count)
        return false;
    for (size_t i = 0; i < suspect->birth_count; i++)
        survivors[cmt_interval_at(suspect->snapshot, suspect->births[i].time_ns)] +=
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

static bool find_trend(const struct cmt_suspect *suspect, const struct cmt_owner_history *history,
                       uint32_t count, struct cmt_trend *trend)
{
    return leaves_survivors(suspect, history, count, trend) ||
           rises(suspect, history, history->floors, count, trend) ||
           regrows(suspect, history, count, trend);
}

/* Up to the end of the program's work, or of the loop that the owner was in, if little followed. */
static bool find_lasting_trend(const struct cmt_suspect *suspect,
                               const struct cmt_owner_history *history, struct cmt_trend *trend)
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
    const struct cmt_snapshot *snapshot = suspect->snapshot;
    uint64_t bytes = suspect->owner->amount.bytes, end_ns = 0;

    if (suspect->birth_count < LAST_SECONDS_BLOCKS)
        return false;
    for (size_t i = 0; i < suspect->birth_count; i++)
        end_ns = CMT_MAX(end_ns, suspect->births[i].time_ns);

    uint64_t start_ns = start_of_births(suspect, end_ns), span_ns = end_ns - start_ns;
    uint32_t first = cmt_interval_at(snapshot, start_ns);

    if (first + CMT_MAX_INTERVALS / 4 < snapshot->timeline.interval_count ||
        snapshot->failure.time_ns > end_ns + span_ns / 2 + CMT_RISE_STALL_NS)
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
    if (growth->bytes_per_second <= 0 && span_ns < CMT_RISE_SURE_NS &&
        cmt_activity_steps(suspect->activity, first, cmt_interval_at(snapshot, end_ns) + 1)) {
        growth->end_ns = CMT_MIN(end_ns + TICK_NS, snapshot->moment.time_ns);
        growth->bytes_per_second =
            (double)growth->gained_bytes * CMT_SECOND_NS / (double)(span_ns + TICK_NS);
    }
    return growth->bytes_per_second > 0;
}

bool cmt_rise_find(const struct cmt_suspect *suspect, const struct cmt_owner_history *history,
                   struct cmt_growth *growth, double *steps)
{
    struct cmt_trend trend;

    *steps = 0;
    if (!find_lasting_trend(suspect, history, &trend))
        return suspect->failed && piled_up_at_the_end(suspect, growth);
    *growth = cmt_growth_of_trend(suspect->snapshot, &trend);
    *steps = trend.steps;
    return true;
}
