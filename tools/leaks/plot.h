/* A level through a run, in a few lines of plain characters. */
#ifndef CMT_LEAKS_PLOT_H
#define CMT_LEAKS_PLOT_H

#include "lib/snapshot/series.h"
#include "tools/render/terminal.h"

/* `points` has one for each interval of the snapshot. Draws their floors, or else their peaks. */
void cmt_plot_print(struct cmt_terminal *out, const struct cmt_snapshot *snapshot,
                    const struct cmt_point *points, bool peaks);

#endif
