/* The step that failed, against those before it in its loop. */
#ifndef CMT_ANALYSIS_VERDICT_LARGER_STEP_H
#define CMT_ANALYSIS_VERDICT_LARGER_STEP_H

#include "lib/snapshot/snapshot.h"

struct cmt_larger_step {
    double ratio;        /* how many times their size it is, if it is clearly larger; else 0 */
    bool is_outlier;     /* it is too large to be explained by anything that grows with each step */
    uint64_t pass_count; /* before this one; a step may have several */
    uint64_t earlier_count;
    uint64_t earlier_peak_bytes;
    uint64_t first_batch; /* these two are 0 unless it is larger because its batch is */
    uint64_t batch;
};

/* If memory is short, sets the arena's `failed`. */
struct cmt_larger_step cmt_larger_step_find(const struct cmt_snapshot *snapshot,
                                            uint64_t request_bytes, struct cmt_arena *arena);

#endif
