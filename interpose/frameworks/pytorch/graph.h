/* The tensors that an autograd graph has saved for its backward pass. cxx.h says how it reads.
 */
#ifndef CMT_FRAMEWORKS_PYTORCH_GRAPH_H
#define CMT_FRAMEWORKS_PYTORCH_GRAPH_H

#include "interpose/keepers/heap_walk.h"

/*
 * Gives a reached tensor its own node, if it has one. No other tensor's graph then goes past that
 * node, so a recurrent state keeps the steps before it, and the loss that follows from it does not.
 */
void cmt_graph_note(struct cmt_heap_walk *walk, uint32_t index, uintptr_t tensor);

/* Claims, for a noted node's tensor, what its graph has saved and no other graph has claimed. */
void cmt_graph_follow(struct cmt_heap_walk *walk, uint32_t index);

/* The same for the `ctx` of an autograd.Function, whose built-in part has this size. */
void cmt_graph_claim_context(struct cmt_heap_walk *walk, uint32_t index, size_t size_bytes);

/* The same for one SavedVariable. Returns false if there is none at that address. */
bool cmt_graph_claim_saved(struct cmt_heap_walk *walk, uint32_t holder, uintptr_t saved);

#endif
