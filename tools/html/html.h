/* A report as one page that needs nothing else. docs/sharing.md describes it. */
#ifndef CMT_HTML_HTML_H
#define CMT_HTML_HTML_H

#include <stdio.h>

#include "tools/report/report.h"

/* Write errors stay on the stream. */
void cmt_html_write(const struct cmt_report *report, const struct cmt_report_view *view,
                    FILE *stream);

#endif
