/*
 * Whether a level keeps rising. This is the one rule behind every leak, and it knows nothing of
 * memory, steps or seconds: only a row of levels at equal distances.
 *
 * What counts is the level's envelope: at each place, the least that it will ever be again. A
 * leak's envelope climbs to the end. That of a warm-up or a cache flattens out, and that of a list
 * which is emptied now and then is flat until the last time.
 */
#ifndef CMT_ANALYSIS_LEAKS_TREND_H
#define CMT_ANALYSIS_LEAKS_TREND_H

#include "lib/snapshot/snapshot.h"

#define CMT_TREND_MOST_LEVELS (CMT_MAX_INTERVALS + 1)

/* Fewer rises than this are separate events, such as the start of training and of evaluation. */
#define CMT_TREND_LEAST_RISES 5

/* A level that falls by more than this share of its gain may have risen by chance. */
#define CMT_TREND_DEEPEST_FALL_SHARE 0.2

/* Places are indices of levels. A rise is at the place that it leads to. */
struct cmt_trend {
    uint32_t first; /* the first rise and the last */
    uint32_t last;
    uint32_t rise_count;
    uint64_t gain;
    double own_gain; /* without a sudden jump, which is something else */
    bool quickens;

    /* For its rate: the gain from `steady_first` to `last`, without a warm-up or a sudden jump. */
    uint32_t steady_first;
    double steady_gain;
};

/* Finds a rise that goes on to the last level, and takes it well above all that came before. */
bool cmt_trend_find(const uint64_t *levels, uint32_t count, uint32_t least_rises,
                    struct cmt_trend *trend);

#endif
