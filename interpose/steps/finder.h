/*
 * Finds where a program's steps begin, and their phases, from the order of its events. It reads no
 * clock, allocates nothing and knows no framework. The caller keeps it from other threads.
 *
 * It learns as it goes. What seemed to be steps may prove to be the micro-batches of the first one,
 * or a loop in the set-up, and then it restarts. That can happen only in the first few hundred. So
 * the caller marks things with `mark`, which only rises, and asks later which step that was.
 */
#ifndef CMT_STEPS_FINDER_H
#define CMT_STEPS_FINDER_H

#include "interpose/steps/loop.h"
#include "lib/snapshot/steps.h"

/* What a stack shows that the program is doing. */
enum cmt_activity {
    CMT_ACTIVITY_PLAIN,
    CMT_ACTIVITY_SETUP, /* building, loading or moving a model */
    CMT_ACTIVITY_MODEL,
    CMT_ACTIVITY_BACKWARD,
    CMT_ACTIVITY_OPTIMIZER,
};

/* One stack that allocates. The caller zeroes it, sets the first two, and never moves it. */
struct cmt_step_place {
    uint8_t activity; /* enum cmt_activity */
    uint32_t call;    /* in a model: a number for the place that called the outermost layer */

    uint8_t opens;         /* if it has begun a step: the evidence at that time */
    bool trains;           /* it has begun a call that a backward pass followed */
    uint32_t order;        /* of its first allocation, among the places */
    uint64_t forward_part; /* the latest part in whose forward phase it allocated */
    uint64_t entry_pass;   /* the latest pass in which it was in the first layer of a call */
    struct cmt_loop_place loop;
};

enum {
    CMT_FINDER_CALLS = 16,    /* followed in one pass; later ones cannot begin a step */
    CMT_FINDER_LAUNCHES = 64, /* stacks that launch, by their low bits */
};

/* A zeroed one has seen nothing. Others may read the first four. */
struct cmt_finder {
    uint64_t mark;
    enum cmt_phase phase;
    uint64_t loop_mark;      /* where the present loop took over from another */
    uint64_t backward_count; /* of the whole run */

    enum cmt_evidence evidence;
    uint64_t setup_mark;   /* the last of the set-up */
    uint64_t merged_count; /* marks after the first step's own that proved to be part of it */
    uint32_t place_count;
    unsigned changes;

    /* A step is cut into parts where each backward pass begins. */
    uint64_t part;
    uint64_t first_part; /* of this step */
    uint64_t previous_first_part;

    /* A pass is one run through the step's models, and the backward pass that may follow. */
    uint64_t pass;
    struct cmt_finder_call {
        uint32_t call;
        uint64_t instance; /* the first layer that allocated */
        struct cmt_step_place *first;
        bool has_left;    /* that layer */
        bool amid_layers; /* an earlier call has since been made again, to another layer */
    } calls[CMT_FINDER_CALLS], *last_call;
    uint32_t call_count;
    bool has_backward;
    bool has_optimized;
    bool has_rebuilt;
    struct cmt_step_place *input; /* an old place that has allocated since the model last did */

    uint64_t unrolled_count; /* passes with no backward pass, in this step */
    uint64_t most_unrolled;
    uint64_t last_unrolled; /* before the latest backward pass, and the call that began them */
    uint32_t recurrent_call;
    uint64_t accumulated_count; /* backward passes since the optimizer ran */
    uint64_t most_accumulated;

    uint64_t event_count; /* in this step */
    uint64_t most_events;
    uint64_t plain_count; /* of those, since the last that was of a model or its training */

    struct cmt_loop loop;
    struct cmt_finder_launch {
        uint32_t stack;
        struct cmt_loop_place place;
    } launches[CMT_FINDER_LAUNCHES];
};

/* What an event changed. It belongs to the new step and phase. */
enum cmt_finder_change {
    CMT_FINDER_NEW_STEP = 1,
    CMT_FINDER_NEW_PHASE = 2,
    CMT_FINDER_RESTARTED = 4, /* before any new step: earlier marks have other numbers now */
};

/*
 * Each returns a set of cmt_finder_change. `instance` tells apart the layers of a model, and
 * `held_count` is how many blocks the place held before. `stack` is any number for where it is.
 */
unsigned cmt_finder_take(struct cmt_finder *finder, struct cmt_step_place *place, uint64_t instance,
                         uint64_t size_bytes, uint64_t held_count);
unsigned cmt_finder_launch(struct cmt_finder *finder, uint32_t stack, enum cmt_activity activity);

static inline void cmt_finder_give(struct cmt_finder *finder, uint64_t size_bytes)
{
    cmt_loop_give(&finder->loop, size_bytes);
}

/* CMT_EVIDENCE_NONE also while the turns that it has numbered may prove to be no steps. */
enum cmt_evidence cmt_finder_evidence(const struct cmt_finder *finder);

/* Whether stronger evidence could still show that the steps so far were not steps. */
bool cmt_finder_may_restart(const struct cmt_finder *finder);

/* The step that a mark was in, by all that is known now. */
static inline uint64_t cmt_finder_step(const struct cmt_finder *finder, uint64_t mark)
{
    return cmt_steps_number(finder->setup_mark, finder->merged_count, mark);
}

#endif
