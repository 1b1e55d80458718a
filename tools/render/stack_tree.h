/*
 * The stacks and frames that a page refers to, renumbered as they are asked for: a long run has
 * seen many more than are live. Its JSON follows json.h.
 */
#ifndef CMT_RENDER_STACK_TREE_H
#define CMT_RENDER_STACK_TREE_H

#include "lib/analysis/sites/sites.h"
#include "tools/render/json.h"

struct cmt_stack_tree {
    const struct cmt_sites *sites;
    struct cmt_arena *arena;
    uint32_t *stack_numbers; /* for each of the snapshot's: 0, or its number on the page */
    uint32_t *frame_numbers; /* likewise, but plus one */
    bool *is_autograd;       /* for each of the snapshot's frames */
    uint32_t *path;
    json_t *frames; /* the caller takes these three */
    json_t *callers;
    json_t *stack_frames;
};

void cmt_stack_tree_open(struct cmt_stack_tree *stacks, const struct cmt_sites *sites,
                         struct cmt_arena *arena);

/* The page's number for a stack of the snapshot. */
json_t *cmt_stack_tree_add(struct cmt_stack_tree *stacks, uint32_t stack);

#endif
