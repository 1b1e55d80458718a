/*
 * What a neighbour that is traced too was holding when our process failed. Its dump is from another
 * moment, often its exit, so this comes from its history. Private to the verdict.
 */
#ifndef CMT_ANALYSIS_VERDICT_PEERS_H
#define CMT_ANALYSIS_VERDICT_PEERS_H

#include "lib/analysis/verdict/inquiry.h"

/* "it is traced too, and 6 GiB of that is from serve.py:20". `index` is the job's. */
const char *cmt_peers_describe(const struct cmt_inquiry *inquiry, uint32_t index,
                               const struct cmt_neighbour *neighbour);

/* Each of these adds nothing unless its condition holds. `index` may be CMT_NONE. */
void cmt_peers_offer_idle_cache(struct cmt_inquiry *inquiry, uint32_t index);
void cmt_peers_offer_smaller_reserve(struct cmt_inquiry *inquiry, uint32_t index,
                                     const struct cmt_neighbour *neighbour);

#endif
