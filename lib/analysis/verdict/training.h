/* Whether the failing work trains, and whether a backward pass will use what it has saved. */
#ifndef CMT_ANALYSIS_VERDICT_TRAINING_H
#define CMT_ANALYSIS_VERDICT_TRAINING_H

#include "lib/analysis/memory/analysis.h"

struct cmt_training {
    bool trains;             /* the present loop has run a backward pass, or is about to */
    bool has_trained;        /* some backward pass has run */
    bool before_backward;    /* it trains, and the first of those is yet to come */
    bool needs_no_backward;  /* it saves activations, and will never use them */
    bool saves_in_eval;      /* most of what is saved was made by layers in evaluation mode */
    bool recomputes;         /* checkpointing is in effect */
    uint32_t doubtful_saver; /* a stack that saves activations and seems only to evaluate; or 0 */
};

/* The failure must have a device. `saver` is the stack that holds most of its activations. */
struct cmt_training cmt_training_find(const struct cmt_analysis *analysis, uint32_t saver,
                                      bool knows_keepers);

#endif
