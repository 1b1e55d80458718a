/* What the exports share: each process in turn, with its stacks as they give them. */
#ifndef CMT_EXPORT_EXPORT_SUBJECT_H
#define CMT_EXPORT_EXPORT_SUBJECT_H

#include "tools/export/formats.h"

/* Its text is valid UTF-8 without control characters. */
struct cmt_export_frame {
    const char *function;
    const char *file;     /* its source, else its module, else "" */
    const char *location; /* the same in short, with the line */
    uint32_t line;
    uint32_t mark; /* the writer's own; starts as 0 */
};

/* The process being written. All of this lasts until its writer returns. */
struct cmt_export_subject {
    const struct cmt_export *export;
    const struct cmt_job_process *process;
    const struct cmt_analysis *analysis;
    const struct cmt_snapshot *snapshot;
    struct cmt_arena *arena;
    struct cmt_export_frame *frames; /* one for each of the snapshot's, filled when first used */
    struct cmt_export_frame **walk;  /* the stack last walked, innermost first */
};

typedef void cmt_export_writer(const struct cmt_export_subject *subject, void *context);
void cmt_export_process(const struct cmt_export *export, size_t index, cmt_export_writer *write,
                        void *context);
void cmt_export_each_process(const struct cmt_export *export, cmt_export_writer *write,
                             void *context);

/* Fills `walk` and returns its length. Unless `whole_stacks`, leaves out native noise. */
size_t cmt_export_walk(const struct cmt_export_subject *subject, uint32_t stack);

/* What stands for a stack that has no frames. */
#define CMT_EXPORT_NO_STACK "[no stack]"

#endif
