/* One process in full: its part of `report --json`, and the arrays that the page draws from. */
#ifndef CMT_HTML_DETAIL_H
#define CMT_HTML_DETAIL_H

#include "lib/base/bytes.h"
#include "tools/report/report.h"

/*
 * A new reference. script/types.d.ts gives its shape.
 * `pieces` gets the columns of timeline.h, and then those of pieces.h for each space.
 */
json_t *cmt_html_detail(const struct cmt_report *report, const struct cmt_job_process *process,
                        const struct cmt_report_view *view, struct cmt_buffer *pieces);

#endif
