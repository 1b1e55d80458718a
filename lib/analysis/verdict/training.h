/* Whether the failing work trains, and whether a backward pass will use what it has saved. */
#ifndef CMT_ANALYSIS_VERDICT_TRAINING_H
#define CMT_ANALYSIS_VERDICT_TRAINING_H

#include "lib/analysis/verdict/work.h"

/* Fills in what `work` says of that. Its sizes and stacks by kind must be there already. */
void cmt_training_find(const struct cmt_analysis *analysis, struct cmt_work *work);

#endif
