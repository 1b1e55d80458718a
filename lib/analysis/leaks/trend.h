/*
 * Whether a level keeps rising. This knows nothing of memory or of seconds: only a row of levels,
 * one for each of at most CMT_MAX_INTERVALS equal intervals.
 *
 * What counts is the level's envelope: at each interval, the least that it will ever be again. A
 * leak's envelope climbs to the end. That of a sawtooth, or of noise, is flat until its last tooth;
 * that of a warm-up or a cache flattens out; that of a step has one rise.
 */
#ifndef CMT_ANALYSIS_LEAKS_TREND_H
#define CMT_ANALYSIS_LEAKS_TREND_H

#include "lib/snapshot/snapshot.h"

/* Fewer rises than this are steps, not a trend. */
#define CMT_TREND_LEAST_RISES 5

struct cmt_trend {
    uint32_t first; /* the intervals of the first rise and the last */
    uint32_t last;
    double per_interval;
    double steps; /* how many equal rises would be as smooth */
    double bend;  /* the rate at the end less that at the start, as a share of the mean rate */
};

/* Finds the longest steady rise that reaches the end, of at least `least_length` intervals. */
bool cmt_trend_find(const uint64_t *levels, uint32_t count, uint32_t least_length,
                    struct cmt_trend *trend);

/* The furthest that the level fell, from any interval in [first, count) to a later one. */
uint64_t cmt_trend_deepest_fall(const uint64_t *levels, uint32_t first, uint32_t count);

/* Whether noisy levels in [first, count) may be rising at this rate, for all that they show. */
bool cmt_trend_allows(const uint64_t *levels, uint32_t first, uint32_t count, double per_interval);

#endif
