/* Another run of the same command, from which the fit may learn how memory follows the batch. */
#ifndef CMT_LOAD_SECOND_RUN_H
#define CMT_LOAD_SECOND_RUN_H

#include "tools/load/catalog.h"
#include "tools/symbols/source_lines.h"

/*
 * The process of the nearest other run, earlier ones first, that has the command and rank of
 * `shown`. NULL if there is none.
 */
const struct cmt_analysis *cmt_second_run_read(struct cmt_catalog *catalog,
                                               const struct cmt_run *run,
                                               const struct cmt_snapshot *shown,
                                               struct cmt_source_lines *symbols,
                                               struct cmt_arena *arena);

#endif
