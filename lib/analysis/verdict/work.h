/* What the program was doing when it failed, as far as that decides which fixes can be followed. */
#ifndef CMT_ANALYSIS_VERDICT_WORK_H
#define CMT_ANALYSIS_VERDICT_WORK_H

#include "lib/analysis/memory/analysis.h"
#include "lib/analysis/memory/tensors.h"
#include "lib/analysis/verdict/larger_step.h"
#include "lib/analysis/verdict/training.h"

enum cmt_result_type {
    CMT_RESULT_OTHER,
    CMT_RESULT_LOGITS,
    CMT_RESULT_ATTENTION,
    CMT_RESULT_DECODED, /* an image or a video */
};

/* Shares of what is in use and asked for. */
#define CMT_WORK_MOST 0.5
#define CMT_WORK_MATTERS 0.2    /* halving less than this would free too little */
#define CMT_WORK_NOTICEABLE 0.1 /* worth a fix once the larger parts have theirs */

/* Sizes are of the failing GPU, with the request as if it had been granted. */
struct cmt_work {
    uint64_t total_bytes;
    uint64_t bytes[CMT_KIND_COUNT];
    uint32_t stacks[CMT_KIND_COUNT]; /* the one that holds most of each kind */
    uint32_t allocator;              /* that holds most */
    enum cmt_kind asked;             /* the request's kind */
    uint64_t batch_bytes;            /* what grows with the batch */
    uint64_t saved_bytes;            /* the part of that which waits for a backward pass */
    uint64_t yet_to_keep_bytes;      /* in a first pass: by the layers that have not run; a guess */
    uint64_t largest_weight_bytes;
    uint64_t idle_weight_bytes; /* in inference: of the models that are not running */
    const char *idle_keeper;    /* the path of the largest of those weights */

    bool knows_keepers;     /* a walk of the heap has finished, or has found most of the memory */
    bool computes_loss;     /* so the logits of every position are needed */
    bool joins_results;     /* the request is a line's first, and is for one copy of many tensors */
    bool has_growing_cache; /* of keys and values: each step needs more than the last */
    bool step_is_foreach;   /* the optimizer that failed copies all parameters at once */
    bool batch_is_one;
    bool has_float32_weights;
    bool has_float32_activations;

    /* The largest result of the step, if it and a few copies dwarf the rest; else 0 bytes. */
    struct cmt_result {
        uint64_t bytes;
        uint32_t stack;
        enum cmt_result_type type;
        struct cmt_tensor tensor;
    } result;

    struct cmt_training training;
    struct cmt_larger_step larger;
};

/* The snapshot's failure must have a device. If memory is short, sets the arena's `failed`. */
struct cmt_work cmt_work_find(const struct cmt_analysis *analysis, uint64_t request_bytes,
                              struct cmt_arena *arena);

/* Whether so much is at least that share of it. */
bool cmt_work_holds(const struct cmt_work *work, uint64_t bytes, double share);

/* Whether a block is device memory of the GPU that the process failed on. */
bool cmt_work_is_on_gpu(const struct cmt_snapshot *snapshot, const struct cmt_block *block);

#endif
