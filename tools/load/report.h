/*
 * One run, read in full and analysed: what every command that takes PATHs works from.
 *
 *     struct cmt_load_request request = cmt_load_request(arguments);
 *     CMT_SCOPED(cmt_report_release) struct cmt_report report;
 *     int status = cmt_report_load(&request, &report);
 *
 * Native frames have their source lines and inlined callers by then, where binaries were found.
 * Their names stay mangled: tools/symbols/demangle.h and tools/render/frame.h make them readable.
 */
#ifndef CMT_LOAD_REPORT_H
#define CMT_LOAD_REPORT_H

#include "lib/analysis/verdict/verdict.h"
#include "tools/cli/command.h"
#include "tools/load/selection.h"

/* For a command's `shared_options`. */
extern const struct cmt_option cmt_load_options[];

struct cmt_load_request {
    char *const *paths; /* with none, the default directory */
    size_t path_count;
    const char *run;  /* a number from 1, oldest first; "all"; or NULL for the latest */
    const char *dump; /* part of a dump's name: that dump is shown, with its run; or NULL */
    bool latest;      /* each process's latest dump, even if it has failed in an earlier one */
    bool quiet;       /* print nothing, and leave the reason for a failure in `error` */
    struct cmt_symbol_options symbols;
    struct cmt_detail detail;
    uint32_t traced_batch; /* or 0 */
    bool reads_second_run; /* for the job's `other_run` */
};

/* From cmt_load_options, with the operands as paths. Borrows from the arguments. */
struct cmt_load_request cmt_load_request(const struct cmt_arguments *arguments);

/* For a command that takes one DIR: that, or else the default directory. */
const char *cmt_load_directory(const struct cmt_arguments *arguments);

struct cmt_report {
    struct cmt_arena arena; /* the caller may use it too */
    struct cmt_arena job_arena;
    struct cmt_job job; /* at least one process */
    struct cmt_verdict verdict;
    const char **paths; /* of the dumps, by a process's `input` */

    const char **notes; /* on the run as a whole: other runs, unreadable files, wrong binaries */
    size_t note_count;

    struct cmt_catalog catalog;
    const struct cmt_run *run; /* the one shown, among the catalog's; NULL if all are */
    size_t named;              /* the entry that `dump` chose, or SIZE_MAX */
    bool named_is_earlier;     /* than the dump that its process is judged by */
    struct cmt_error error;
};

/*
 * Returns an exit status, having named on stderr each file that it could not read, and why it
 * failed if it did. Either way, release the report.
 */
int cmt_report_load(const struct cmt_load_request *request, struct cmt_report *report);

/* A report, which starts zeroed, on snapshots that are in memory. Borrows all that it is given. */
void cmt_report_analyse(const struct cmt_job_input *inputs, const char **paths, size_t count,
                        struct cmt_report *report);

/* Whether it found no failure, though a file that it could not read may well hold one. */
bool cmt_report_is_inconclusive(const struct cmt_report *report);

void cmt_report_release(struct cmt_report *report);

#endif
