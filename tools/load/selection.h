/*
 * The dumps that a report is made of, one for each process. Each is read once and, where the report
 * will not show it in detail, only its outline is kept. So memory follows the number of processes,
 * and not what they hold.
 */
#ifndef CMT_LOAD_SELECTION_H
#define CMT_LOAD_SELECTION_H

#include "tools/load/catalog.h"
#include "tools/symbols/source_lines.h"

/* Which processes are whole: all, or else those that the verdict may speak of, and one more. */
struct cmt_detail {
    bool is_limited;
    uint32_t rank; /* of that one, as for cmt_job_find */
    uint32_t pid;
};

/* Of `sites`, set only the arena, which must outlive the job. */
struct cmt_selection {
    struct cmt_catalog *catalog;
    struct cmt_source_lines *symbols;
    struct cmt_detail detail;
    struct cmt_job_sites sites;

    struct cmt_job_input *inputs; /* the caller adds these, with their fates alone */
    size_t *entries;              /* and for each, its entry in the catalog */
    size_t count;
};

/*
 * Reads the dumps and joins them in `arena`, which it empties first. Returns false if one proved
 * damaged, and the caller must choose again.
 */
bool cmt_selection_join(struct cmt_selection *selection, struct cmt_arena *arena,
                        struct cmt_job *job);

#endif
