/*
 * What the rules share while they look into a job's first failure. Private to the verdict.
 * Running out of memory shows only in the arena's `failed`, which the verdict checks at its end.
 */
#ifndef CMT_ANALYSIS_VERDICT_INQUIRY_H
#define CMT_ANALYSIS_VERDICT_INQUIRY_H

#include "lib/analysis/fit/fit.h"
#include "lib/analysis/leaks/leaks.h"
#include "lib/analysis/verdict/outcome.h"
#include "lib/analysis/verdict/phrases.h"
#include "lib/analysis/verdict/work.h"
#include "lib/base/macros.h"
#include "lib/base/units.h"

struct cmt_inquiry {
    struct cmt_arena *arena;
    struct cmt_verdict *verdict;
    const struct cmt_job *job;
    const struct cmt_job_process *process; /* the first to fail */
    const struct cmt_analysis *analysis;
    const struct cmt_snapshot *snapshot;
    const struct cmt_failure *failure;
    uint32_t stack; /* the failure's; on a library's own thread, the program's last one */

    /* The GPU that it failed on. All of these are NULL or 0 if that is not known. */
    const struct cmt_device *device;
    const struct cmt_ledger *ledger;
    const struct cmt_fragmentation *fragmentation;
    struct cmt_holes holes; /* of the allocator that was asked */
    uint64_t usable_bytes;  /* what an empty GPU offers; 0 if unknown */
    uint64_t free_bytes;    /* or CMT_UNKNOWN */
    uint64_t request_bytes; /* 0 for a call that names no size */
    uint64_t needed_bytes;  /* what the driver had to find for it */
    uint64_t short_bytes;   /* by how much that was more than was free; at least 1 */
    bool full;              /* there was indeed no room for it */

    /* Filled only where there was no room, on the GPU or in an allocator of a fixed size. */
    struct cmt_leaks leaks;
    struct cmt_work work;
    struct cmt_fit fit;     /* zeroed unless it is of the step that failed */
    uint64_t lacking_bytes; /* the least that must go for all of that step to fit; or 0 */
};

/* Begins with the job's first process, and measures the GPU that it failed on. */
struct cmt_inquiry cmt_inquiry_open(const struct cmt_job *job, struct cmt_arena *arena,
                                    struct cmt_verdict *verdict);

/* Fills in the work, the leaks and the fit. The failure must have a device. */
void cmt_inquiry_study(struct cmt_inquiry *inquiry);

/*
 * Each of these takes the name of a row in sentences.def or advice.def, and then members of a
 * struct cmt_facts: CMT_SHOW(inquiry, PINNED, .bytes = pinned_bytes).
 */
#define CMT_FACTS(...) (&(struct cmt_facts){__VA_ARGS__})
#define CMT_WORDS(inquiry, row, ...) \
    cmt_inquiry_words(inquiry, CMT_SAY_##row, CMT_FACTS(__VA_ARGS__))
#define CMT_SUMMARIZE(inquiry, ...) ((inquiry)->verdict->summary = CMT_WORDS(inquiry, __VA_ARGS__))
#define CMT_SHOW(inquiry, ...) cmt_inquiry_show(inquiry, CMT_WORDS(inquiry, __VA_ARGS__))
#define CMT_ADVISE(inquiry, row, ...) \
    cmt_inquiry_advise(inquiry, CMT_ADVICE_##row, CMT_FACTS(__VA_ARGS__))

const char *cmt_inquiry_words(const struct cmt_inquiry *inquiry, enum cmt_sentence sentence,
                              const struct cmt_facts *facts);
void cmt_inquiry_conclude(struct cmt_inquiry *inquiry, enum cmt_cause cause,
                          enum cmt_confidence confidence);
void cmt_inquiry_doubt(struct cmt_inquiry *inquiry); /* lowers `high` to `medium` */
void cmt_inquiry_also(struct cmt_inquiry *inquiry, enum cmt_cause cause);
void cmt_inquiry_show(struct cmt_inquiry *inquiry, const char *evidence);

/*
 * Adds a fix, after those that are there. The `bytes` of its facts, if not 0, is what it would
 * free. Returns NULL if it is in force or cannot be followed, or if the verdict has no room for it.
 */
struct cmt_fix *cmt_inquiry_advise(struct cmt_inquiry *inquiry, enum cmt_advice advice,
                                   const struct cmt_facts *facts);

/* Sets what a fix, which may be NULL, would free and whether that is enough. */
void cmt_inquiry_foresee(struct cmt_fix *fix, struct cmt_saving saving);

/* Evidence that names the largest owners of one kind of memory, on the failing GPU if it has one.
 */
void cmt_inquiry_name_owners(struct cmt_inquiry *inquiry, enum cmt_memory memory);

/* Whether a device of any process of the job, which may be CMT_NONE, is the GPU that failed. */
bool cmt_inquiry_is_failing_gpu(const struct cmt_inquiry *inquiry,
                                const struct cmt_job_process *process, uint32_t device);

/* A fraction of the GPU; 0 if its size is unknown. */
double cmt_inquiry_share(const struct cmt_inquiry *inquiry, uint64_t bytes);

/* The part of our overhead that any process would have. */
uint64_t cmt_inquiry_context_bytes(const struct cmt_inquiry *inquiry);

/* What is used by nobody listed, less what our own context must account for. */
uint64_t cmt_inquiry_unlisted_bytes(const struct cmt_inquiry *inquiry);

/* Whether NVML shows that the memory of no one listed must be our own overhead. */
bool cmt_inquiry_unexplained_is_ours(const struct cmt_inquiry *inquiry);

/* What other processes hold, listed or not. */
uint64_t cmt_inquiry_foreign_bytes(const struct cmt_inquiry *inquiry);

#endif
