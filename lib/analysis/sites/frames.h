/* Single frames: whose code each is, what it is doing, and how to name and compare it. */
#ifndef CMT_ANALYSIS_SITES_FRAMES_H
#define CMT_ANALYSIS_SITES_FRAMES_H

#include "lib/analysis/sites/libraries.h"

enum cmt_role {
    CMT_ROLE_USER,      /* code that the user would edit */
    CMT_ROLE_PACKAGE,   /* an installed package other than a framework, such as transformers */
    CMT_ROLE_FRAMEWORK, /* PyTorch and its like; NVIDIA's libraries; C++ templates */
    CMT_ROLE_PLUMBING,  /* a framework's dispatchers and wrappers, and the driver's insides */
    CMT_ROLE_SYSTEM,    /* interpreter, standard library, libc, launchers and generated code */
};

/* What memory is for, as far as a stack shows. */
enum cmt_purpose {
    CMT_PURPOSE_OTHER,
    CMT_PURPOSE_PARAMETERS,  /* made or moved by a module, or loaded from a checkpoint */
    CMT_PURPOSE_INPUTS,      /* made or copied to the GPU outside a forward pass */
    CMT_PURPOSE_ACTIVATIONS, /* computed in a forward pass, or from other tensors */
    CMT_PURPOSE_GRADIENTS,
    CMT_PURPOSE_OPTIMIZER,
    CMT_PURPOSE_CACHE,     /* a model's key-value cache */
    CMT_PURPOSE_WORKSPACE, /* cuBLAS's and cuDNN's scratch memory */
};

struct cmt_frame_traits {
    enum cmt_role role;
    enum cmt_purpose purpose;          /* of what is allocated beneath it; OTHER says nothing */
    bool purpose_is_guess;             /* it holds only where no outer frame has given one */
    const struct cmt_library *library; /* NULL if it is in none that is listed */
    bool library_by_name;              /* known from its function, not from its module */
    bool transparent;                  /* it only passes on its caller's request */
    bool autograd_node;
};

struct cmt_frame_traits cmt_frame_classify(const struct cmt_snapshot *snapshot, uint32_t frame);

/*
 * A total order on frames, also of different snapshots: 0 if they name the same place.
 * Either frame may be CMT_NONE.
 */
int cmt_frame_compare(const struct cmt_snapshot *a, uint32_t frame_a, const struct cmt_snapshot *b,
                      uint32_t frame_b);

/* Equal for frames that compare equal. Accepts CMT_NONE. */
uint64_t cmt_frame_hash(const struct cmt_snapshot *snapshot, uint32_t frame);

/* "train.py:12 (main)", "load_weights (libmodel.so)" or "app+0x1a2b"; "an unknown place". */
const char *cmt_frame_describe(const struct cmt_snapshot *snapshot, uint32_t frame,
                               struct cmt_arena *arena);

/* The qualified name in a mangled one, without arguments; any other name as it is. */
const char *cmt_frame_plain_name(const char *symbol, struct cmt_arena *arena);

#endif
