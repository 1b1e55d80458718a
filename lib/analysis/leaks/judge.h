/* Whether one owner leaks: its trend, held against what the program was doing. */
#ifndef CMT_ANALYSIS_LEAKS_JUDGE_H
#define CMT_ANALYSIS_LEAKS_JUDGE_H

#include "lib/analysis/leaks.h"
#include "lib/analysis/leaks/activity.h"
#include "lib/analysis/leaks/trend.h"

/* A rise this long needs no other evidence. */
#define CMT_LEAK_SURE_NS CMT_SECOND_NS

struct cmt_birth {
    uint64_t time_ns;
    uint64_t size_bytes;
};

struct cmt_suspect {
    const struct cmt_activity *activity;
    const struct cmt_owner *owner;
    const struct cmt_birth *births; /* of its live blocks, in no order */
    size_t birth_count;
    const struct cmt_point *points;
};

enum cmt_judgement {
    CMT_JUDGED_HEALTHY,
    CMT_JUDGED_LEAK,
    CMT_JUDGED_BRIEF,    /* it rose, but not for long enough to tell from warm-up */
    CMT_JUDGED_IDLE,     /* it rose until the program stopped working, long ago */
    CMT_JUDGED_ONE_PASS, /* it rose, perhaps within one pass through a model */
};

/* Unless the owner is healthy, fills all of `leak` but its group, points and time until full. */
enum cmt_judgement cmt_suspect_judge(const struct cmt_suspect *suspect, struct cmt_leak *leak);

/* Fills the times and the rates. */
struct cmt_growth cmt_growth_of_trend(const struct cmt_snapshot *snapshot,
                                      const struct cmt_trend *trend);

#endif
