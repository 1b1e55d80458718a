/* The rules of the verdict, which docs/causes.md describes. Private to it. */
#ifndef CMT_ANALYSIS_VERDICT_CAUSES_H
#define CMT_ANALYSIS_VERDICT_CAUSES_H

#include "lib/analysis/verdict/inquiry.h"

struct cmt_stock;

/* Rules that settle the matter by themselves: each returns whether it has concluded. */
bool cmt_rule_device_fault(struct cmt_inquiry *inquiry);
bool cmt_rule_setup(struct cmt_inquiry *inquiry);
bool cmt_rule_killed(struct cmt_inquiry *inquiry);
bool cmt_rule_oversized_request(struct cmt_inquiry *inquiry);
bool cmt_rule_host_memory(struct cmt_inquiry *inquiry);
bool cmt_rule_address_space(struct cmt_inquiry *inquiry);
bool cmt_rule_process_limit(struct cmt_inquiry *inquiry);
bool cmt_rule_kernel_stack(struct cmt_inquiry *inquiry);
bool cmt_rule_full_gpu(struct cmt_inquiry *inquiry);
bool cmt_rule_full_allocator(struct cmt_inquiry *inquiry);
bool cmt_rule_raised_limit(struct cmt_inquiry *inquiry);

/* Memory that something other than the failing work's own data holds. */
struct cmt_suspicion {
    uint64_t bytes;
    enum cmt_confidence ceiling; /* how sure we can be that it is what it seems */
    bool regardless;             /* a mistake in itself, however small */
    bool is_doubtful; /* it may be the work's own data: a runner-up, and never the cause */
};

/* The suspects for a full GPU: each is weighed, and the heaviest is explained. */
struct cmt_suspicion cmt_weigh_wrong_device(const struct cmt_inquiry *inquiry);
struct cmt_suspicion cmt_weigh_other_process(const struct cmt_inquiry *inquiry);
struct cmt_suspicion cmt_weigh_idle_cache(const struct cmt_inquiry *inquiry);
struct cmt_suspicion cmt_weigh_driver_overhead(const struct cmt_inquiry *inquiry);
struct cmt_suspicion cmt_weigh_leak(const struct cmt_inquiry *inquiry);
struct cmt_suspicion cmt_weigh_retained(const struct cmt_inquiry *inquiry);
struct cmt_suspicion cmt_weigh_fragmentation(const struct cmt_inquiry *inquiry);
void cmt_explain_wrong_device(struct cmt_inquiry *inquiry, uint64_t bytes);
void cmt_explain_other_process(struct cmt_inquiry *inquiry, uint64_t bytes);
void cmt_explain_idle_cache(struct cmt_inquiry *inquiry, uint64_t bytes);
void cmt_explain_driver_overhead(struct cmt_inquiry *inquiry, uint64_t bytes);
void cmt_explain_leak(struct cmt_inquiry *inquiry, uint64_t bytes);
void cmt_explain_retained(struct cmt_inquiry *inquiry, uint64_t bytes);
void cmt_explain_fragmentation(struct cmt_inquiry *inquiry, uint64_t bytes);
void cmt_explain_capacity(struct cmt_inquiry *inquiry);

/* What is idle in the driver's pages, as far as the overhead bears that out. */
uint64_t cmt_sparse_page_bytes(const struct cmt_inquiry *inquiry);

/* Where NVML has no figure for us: the part of what it lists nobody for that must be ours. */
uint64_t cmt_own_unlisted_bytes(const struct cmt_inquiry *inquiry);

/* Fixes that more than one cause offers. Each adds nothing unless its condition holds. */
void cmt_offer_less_work(struct cmt_inquiry *inquiry);
void cmt_offer_no_grad(struct cmt_inquiry *inquiry);
void cmt_offer_release(struct cmt_inquiry *inquiry);
void cmt_offer_expandable_segments(struct cmt_inquiry *inquiry);

/* Returns whether the way in which it is kept, such as by an exception, has a fix of its own. */
bool cmt_offer_by_traits(struct cmt_inquiry *inquiry, const struct cmt_stock *holding);

/* Evidence: the one result that dwarfs the rest of the step, if there is one. */
void cmt_show_result(struct cmt_inquiry *inquiry);

/* Evidence, from one rank's dump alone, that other ranks are on its GPU. */
void cmt_show_other_ranks(struct cmt_inquiry *inquiry);

/* "rank 1 belongs on GPU 1 but allocated on GPU 0 at train.py:30". */
void cmt_show_stray(struct cmt_inquiry *inquiry, const struct cmt_stray *stray);

#endif
