/*
 * A report in the formats of other tools; docs/sharing.md says what each holds.
 * Every writer leaves write errors on the stream.
 */
#ifndef CMT_EXPORT_FORMATS_H
#define CMT_EXPORT_FORMATS_H

#include <stdio.h>

#include "tools/load/report.h"

struct cmt_export {
    const struct cmt_report *report;
    bool whole_stacks; /* keep the interpreter's frames, dispatchers and the like */
    FILE *stream;
};

void cmt_export_pytorch(const struct cmt_export *export); /* the first process only */
void cmt_export_pprof(const struct cmt_export *export);
void cmt_export_folded(const struct cmt_export *export);
void cmt_export_perfetto(const struct cmt_export *export);
void cmt_export_csv(const struct cmt_export *export);
void cmt_export_prometheus(const struct cmt_export *export);

#endif
