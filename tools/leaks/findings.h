/* The leaks of a whole job that are not suppressed, as text or as JSON. */
#ifndef CMT_LEAKS_FINDINGS_H
#define CMT_LEAKS_FINDINGS_H

#include "lib/analysis/leaks/leaks.h"
#include "tools/io/terminal.h"
#include "tools/leaks/suppressions.h"
#include "tools/load/report.h"
#include "tools/render/json.h"

struct cmt_finding {
    const struct cmt_job_process *process;
    struct cmt_leaks leaks;
};

struct cmt_findings {
    struct cmt_finding *items; /* one for each process */
    size_t count;
    size_t leak_count;
    size_t creep_count;
    size_t suppressed_count;
    bool too_short; /* every process's run was */
    const char **notes;
    size_t note_count;
};

/* Lives in the report's arena. `suppressions` may be NULL. */
struct cmt_findings cmt_findings_gather(struct cmt_report *report,
                                        struct cmt_suppressions *suppressions);

/* At most `top` leaks, and as many sites unfreed at exit; 0 for all. */
void cmt_findings_print(struct cmt_terminal *out, const struct cmt_findings *findings, size_t top);

json_t *cmt_findings_json(const struct cmt_findings *findings);

/* Plots the floors of its points in a few lines: by step, if it has steps. */
void cmt_plot_print(struct cmt_terminal *out, const struct cmt_snapshot *snapshot,
                    const struct cmt_growth *growth);

#endif
