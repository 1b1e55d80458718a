/*
 * The part of a snapshot that says what blocks are, and what keeps them alive. In each of these
 * arrays record 0 means "not known", so none is ever empty. model.h has the conventions.
 */
#ifndef CMT_SNAPSHOT_OBJECTS_H
#define CMT_SNAPSHOT_OBJECTS_H

#include <stdbool.h>
#include <stdint.h>

struct cmt_shape {
    const char *dtype; /* "bfloat16" */
    const char *sizes; /* "4, 1024, 128256"; "" for a scalar */
};

/* One layer of a model. */
struct cmt_instance {
    const char *path;       /* "model.layers.3.mlp"; "" until a walk of the heap has named it */
    const char *class_name; /* "LlamaMLP" */
    bool has_run;           /* it has been the innermost one running when a block was taken */
    bool in_eval_mode;      /* when a walk last met it */
};

/* What a block, or a request that failed, is. A zeroed one says nothing. */
struct cmt_description {
    uint32_t shape;
    uint32_t instance; /* the innermost that was running; or, by a walk, whose parameter it is */
    uint32_t forward_stack; /* for one made in a backward pass: the forward line that it is of */
};

enum cmt_kind {
    CMT_KIND_OTHER,
    CMT_KIND_PARAMETERS,
    CMT_KIND_GRADIENTS,
    CMT_KIND_OPTIMIZER,
    CMT_KIND_BUFFERS,
    CMT_KIND_ACTIVATIONS,
    CMT_KIND_KV_CACHE,
    CMT_KIND_TEMPORARIES,
    CMT_KIND_COMMUNICATION,
    CMT_KIND_COUNT,
};

enum cmt_keeper_trait {
    /* The path leads to another tensor, whose autograd graph keeps the block. */
    CMT_KEEPER_THROUGH_GRAPH = 1 << 0,
    /* An activation that a graph has saved, whether or not the path leads through that graph. */
    CMT_KEEPER_SAVED = 1 << 1,
    /* All the tensors that were found in the block fill a quarter of it at most. */
    CMT_KEEPER_SMALL_VIEW = 1 << 2,
    CMT_KEEPER_CLOSURE = 1 << 3,
    /* Nothing leads to it but an exception or a traceback. */
    CMT_KEEPER_EXCEPTION = 1 << 4,
    /* And a thread is still in the `except` block of that exception. */
    CMT_KEEPER_BEING_HANDLED = 1 << 5,
    /* Garbage in a reference cycle. The path starts at the name of a class. */
    CMT_KEEPER_UNREACHABLE = 1 << 6,
    /* Likewise, but native code or an unfinished expression holds that object. */
    CMT_KEEPER_NATIVE = 1 << 7,
    /* A weight that is not frozen, and that a graph has used. */
    CMT_KEEPER_LEARNS = 1 << 8,
};

#define CMT_KEEPER_TRAIT_COUNT 9

/* A place in the program that keeps blocks alive. It may not be the only one that does. */
struct cmt_keeper {
    const char *path;      /* "self.outputs[*]['loss']" */
    const char *function;  /* whose local variable the path starts at or passes through; or "" */
    uint32_t kind;         /* enum cmt_kind, as far as the objects show it; else OTHER */
    uint32_t traits;       /* bits of enum cmt_keeper_trait */
    uint64_t tensor_count; /* how many tensors the path stood for, with its indices folded */
};

enum cmt_walk_outcome {
    CMT_WALK_NONE,     /* there has been none */
    CMT_WALK_COMPLETE, /* it looked for as long as there was something worth finding */
    CMT_WALK_OTHER,    /* it met a limit first, and a note says which */
    CMT_WALK_COUNT,
};

/* The latest walk of Python's heap. A block that was taken since then has no keeper. */
struct cmt_walk {
    uint32_t outcome; /* enum cmt_walk_outcome */
    uint64_t number;  /* how many walks the process has had */
    uint64_t time_ns;
    uint64_t duration_ns; /* for how long it held the GIL */
    uint64_t object_count;
    uint64_t optimizer_count; /* that it met */
};

#endif
