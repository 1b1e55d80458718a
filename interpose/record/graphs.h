/*
 * The allocations and frees in graphs. Making a node changes nothing; each launch then has the
 * graph's net effect: it frees some older addresses, and leaves some of its own live.
 */
#ifndef CMT_RECORD_GRAPHS_H
#define CMT_RECORD_GRAPHS_H

#include "interpose/record/event.h"

/* A node that allocates, or with a size of 0 frees. During a capture `graph` names that capture. */
void cmt_record_graph_node(uint64_t graph, const struct cmt_allocation *allocation);

/* Adds a capture's nodes to the graph that it made, or a graph's to its executable. */
void cmt_record_graph_copy(uint64_t to, uint64_t from);
void cmt_record_graph_run(uint64_t executable);
void cmt_record_graph_end(uint64_t graph_or_executable);

#endif
