/* What will fit on one GPU, in the sentences that the text, the JSON and the page share. */
#ifndef CMT_REPORT_FIT_FINDINGS_H
#define CMT_REPORT_FIT_FINDINGS_H

#include "lib/analysis/fit/fit.h"
#include "tools/load/report.h"

#define CMT_FIT_MOST_SENTENCES 8
#define CMT_FIT_MOST_OWNERS 5

struct cmt_fit_findings {
    struct cmt_fit fit;
    const char *sentences[CMT_FIT_MOST_SENTENCES];
    size_t sentence_count;

    /* Who would have held most at the peak of a failed step, largest first. */
    struct cmt_fit_owner {
        const struct cmt_owner *owner;
        uint64_t bytes;
    } owners[CMT_FIT_MOST_OWNERS];
    size_t owner_count;
};

struct cmt_fit_findings cmt_fit_findings(const struct cmt_report *report,
                                         const struct cmt_job_process *process, uint32_t device,
                                         struct cmt_arena *arena);

#endif
