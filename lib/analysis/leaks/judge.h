/* Whether one owner leaks: its rise, held against what the program was doing. */
#ifndef CMT_ANALYSIS_LEAKS_JUDGE_H
#define CMT_ANALYSIS_LEAKS_JUDGE_H

#include "lib/analysis/leaks/rise.h"

enum cmt_judgement {
    CMT_JUDGED_HEALTHY,
    CMT_JUDGED_LEAK,
    CMT_JUDGED_BRIEF,    /* it rose, but not for long enough to tell from warm-up */
    CMT_JUDGED_IDLE,     /* it rose until the program stopped working, long ago */
    CMT_JUDGED_ONE_PASS, /* it rose, perhaps within one pass through a model */
};

/* Unless the owner is healthy, fills all of `leak` but its group, points and time until full. */
enum cmt_judgement cmt_suspect_judge(const struct cmt_suspect *suspect, struct cmt_leak *leak);

#endif
