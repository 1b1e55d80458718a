/* Two runs or moments side by side: their totals, kinds, keepers and sites. */
#ifndef CMT_DIFF_COMPARISON_H
#define CMT_DIFF_COMPARISON_H

#include "lib/analysis/job/diff.h"
#include "tools/load/report.h"

/* What goes by one name on each side, summed over the processes. */
struct cmt_compared {
    const char *name;
    uint64_t bytes[2]; /* before and after */
};

enum cmt_total {
    CMT_TOTAL_IN_USE,
    CMT_TOTAL_CACHED,
    CMT_TOTAL_MANAGED,
    CMT_TOTAL_PINNED,
    CMT_TOTAL_COUNT,
};

struct cmt_comparison {
    struct cmt_report sides[2];
    bool peak; /* the sides' owners are those at their peaks */

    struct cmt_compared totals[CMT_TOTAL_COUNT];
    struct cmt_compared kinds[CMT_KIND_COUNT];
    bool has_keepers;             /* every process has had a walk of its heap */
    struct cmt_compared *keepers; /* those that changed, the largest change first */
    size_t keeper_count;
    struct cmt_diff sites;
};

/* Fills in what follows `peak`, which starts zeroed. */
void cmt_comparison_make(struct cmt_comparison *comparison);

#endif
