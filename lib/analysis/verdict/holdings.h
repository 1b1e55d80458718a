/* The failing GPU's live memory, by why it is still held. */
#ifndef CMT_ANALYSIS_VERDICT_HOLDINGS_H
#define CMT_ANALYSIS_VERDICT_HOLDINGS_H

#include "lib/analysis/verdict/inquiry.h"

enum cmt_held {
    CMT_HELD_IN_USE,        /* as far as can be told */
    CMT_HELD_GROWING,       /* earlier steps made it, and more comes with each */
    CMT_HELD_EXCEPTION,     /* only a traceback leads to it */
    CMT_HELD_GARBAGE,       /* nothing leads to it */
    CMT_HELD_CHECKPOINT,    /* weights that were loaded, and are in no model */
    CMT_HELD_COPY,          /* weights that were copied, likewise */
    CMT_HELD_OLD_MODEL,     /* made before the steps that came before the running model */
    CMT_HELD_PREVIOUS_STEP, /* a variable that this step has not yet assigned again */
    CMT_HELD_COUNT,
};

struct cmt_stock {
    uint64_t bytes;
    const struct cmt_kept *keeper; /* the largest that keeps any of it, or NULL */

    /* The part that the keeper's variable keeps; and the parts of that in graphs and under views.
     */
    uint64_t own_bytes;
    uint64_t graph_bytes;
    uint64_t view_bytes;
};

/* Its path, and the function whose local it is, if any. */
const char *cmt_holdings_name_keeper(const struct cmt_inquiry *inquiry,
                                     const struct cmt_kept *keeper);

/* The length of "checkpoint" in "checkpoint['model'][*]": what `del` takes. */
size_t cmt_holdings_variable_length(const struct cmt_kept *keeper);

/* Whether it is one local variable in many calls of its function, as in a server's threads or
 * tasks. */
bool cmt_holdings_is_of_many_calls(const struct cmt_kept *keeper);

/* Whether the request that failed is for one more part of a copy of a model's weights. */
bool cmt_holdings_is_copying_weights(const struct cmt_inquiry *inquiry);

void cmt_holdings_find(const struct cmt_inquiry *inquiry,
                       struct cmt_stock holdings[CMT_HELD_COUNT]);

#endif
