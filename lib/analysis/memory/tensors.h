/* What a block is as a tensor, or what a request that failed would have been. */
#ifndef CMT_ANALYSIS_MEMORY_TENSORS_H
#define CMT_ANALYSIS_MEMORY_TENSORS_H

#include "lib/analysis/sites/sites.h"

/* A tensor with more dimensions is recorded without a shape. */
#define CMT_TENSOR_MAX_DIMENSIONS 8

/* A string is NULL where it is not known. None is escaped. */
struct cmt_tensor {
    const char *dtype; /* "bfloat16" */
    const char *text;  /* "bfloat16[4, 1024]"; known whenever the dtype is */
    uint64_t sizes[CMT_TENSOR_MAX_DIMENSIONS];
    size_t dimension_count;
    const char *operator_name; /* "linear" */
    const char *module;        /* "model.layers.3.mlp" */
    const char *module_class;  /* "LlamaMLP": known even without a walk */
    uint32_t forward_stack; /* if made in a backward pass, the forward line that it is of; or 0 */
};

struct cmt_tensor cmt_tensors_describe(const struct cmt_snapshot *snapshot,
                                       const struct cmt_description *description, uint32_t stack,
                                       struct cmt_arena *arena);

/* Fills in a shape's sizes, and returns how many it has. */
size_t cmt_tensors_sizes(const struct cmt_shape *shape, uint64_t sizes[CMT_TENSOR_MAX_DIMENSIONS]);

/* The operator that the innermost Python frame, or node of a backward pass, called; or NULL. */
const char *cmt_tensors_operator(const struct cmt_snapshot *snapshot, uint32_t stack,
                                 struct cmt_arena *arena);

#endif
