/*
 * A level through time, in bounded space: for each interval of a timeline, its floor, its peak and
 * its value at the end. An interval in which it did not move takes no space.
 *
 * When a run outgrows CMT_MAX_INTERVALS, its owner doubles the interval and coarsens every series.
 * Sums over series are exact for `end`; summed floors and peaks are only bounds.
 */
#ifndef CMT_SNAPSHOT_SERIES_H
#define CMT_SNAPSHOT_SERIES_H

#include "lib/base/bytes.h"
#include "lib/snapshot/snapshot.h"

struct cmt_point {
    uint64_t floor;
    uint64_t peak;
    uint64_t end;
};

/* Fills `count` points, at most CMT_MAX_INTERVALS. Returns false if the bytes are no such series.
 */
bool cmt_series_unpack(struct cmt_series series, struct cmt_point *points, uint32_t count);

/* A series being written. A zeroed one is level at 0. If memory is short, `buffer.failed` is set.
 */
struct cmt_series_writer {
    struct cmt_buffer buffer;
    uint64_t last_end;
    uint32_t next_interval;
};

/* Intervals must come in rising order; those skipped stay level at the previous end. */
void cmt_series_append(struct cmt_series_writer *writer, uint32_t interval, struct cmt_point point);

/* Merges intervals 2n and 2n+1 into interval n. */
void cmt_series_coarsen(struct cmt_series_writer *writer);

/* A copy in `arena`, with `point` added as interval `interval`, which is still open. */
struct cmt_series cmt_series_copy(const struct cmt_series_writer *writer, uint32_t interval,
                                  struct cmt_point point, struct cmt_arena *arena);

#endif
