/* What `cumemtrace report` prints. docs/reference.md describes the JSON. */
#ifndef CMT_REPORT_REPORT_H
#define CMT_REPORT_REPORT_H

#include <jansson.h>

#include "tools/io/terminal.h"
#include "tools/load/report.h"
#include "tools/render/stack_tree.h"

struct cmt_report_view {
    size_t top;           /* owners to list; 0 for all */
    size_t top_elsewhere; /* text: likewise, for memory other than that which ran out */
    bool peak;            /* the owners are those at each GPU's peak */
    bool brief;        /* JSON: no stacks, pins or calls, which a thousand ranks have too many of */
    bool whole_stacks; /* fold nothing, and give each owner's stack */
    const struct cmt_job_process *focus; /* the one to show in detail */
    const struct cmt_owners *owners;     /* JSON of one process: those to list, if not its own */
};

/* Makes each process's owners those at its GPUs' peaks. */
static inline void cmt_report_move_to_peak(struct cmt_report *report)
{
    for (size_t i = 0; i < report->job.process_count; i++) {
        struct cmt_analysis *analysis = &report->job.processes[i].analysis;

        if (report->job.processes[i].is_whole)
            cmt_owners_find(&analysis->sites, CMT_MEASURE_AT_PEAK, &report->arena,
                            &analysis->owners);
    }
}

/* A new reference. Its `processes` are in the order of the job's. */
json_t *cmt_report_json(const struct cmt_report *report, const struct cmt_report_view *view);

/* One of those `processes`. With a `tree`, each stack is its number there. */
json_t *cmt_report_process_json(const struct cmt_report *report,
                                const struct cmt_job_process *process,
                                const struct cmt_report_view *view, struct cmt_stack_tree *tree);

void cmt_report_print(struct cmt_terminal *out, const struct cmt_report *report,
                      const struct cmt_report_view *view);

#endif
