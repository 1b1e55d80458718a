#include "interpose/record/graphs.h"

#include "interpose/base/thread.h"
#include "interpose/record/driver_blocks.h"
#include "interpose/record/journal.h"
#include "interpose/record/pools.h"

/* Graphs and executables share the table. Those without such nodes are never in it. */
struct graph {
    struct cmt_hash_entry entry;
    struct cmt_buffer nodes; /* of struct cmt_allocation; a size of 0 frees */
};

static CMT_PROCESS_LOCAL struct cmt_hash graphs;

static struct cmt_allocation *nodes_of(const struct graph *graph, size_t *count)
{
    *count = graph ? graph->nodes.size / sizeof(struct cmt_allocation) : 0;
    return graph ? (struct cmt_allocation *)graph->nodes.bytes : NULL;
}

static void add_node(uint64_t handle, const struct cmt_allocation *node)
{
    struct graph *graph = cmt_hash_find(&graphs, handle);

    if (!graph)
        graph = cmt_state_need(CMT_HASH_ADD(&graphs, handle, struct graph));
    if (!graph)
        return;

    size_t count;
    struct cmt_allocation *nodes = nodes_of(graph, &count);

    /* What a graph frees itself is never live outside it. */
    for (size_t i = count; !node->size_bytes && i--;)
        if (nodes[i].key == node->key && nodes[i].size_bytes) {
            memmove(&nodes[i], &nodes[i + 1], (count - i - 1) * sizeof(*nodes));
            graph->nodes.size -= sizeof(*nodes);
            return;
        }
    cmt_buffer_put(&graph->nodes, node, sizeof(*node));
    cmt_state.stopped |= graph->nodes.failed;
}

void cmt_record_graph_node(uint64_t graph, const struct cmt_allocation *allocation)
{
    if (allocation->size_bytes > CMT_MAX_SIZE_BYTES || !cmt_journal_enter())
        return;
    if (allocation->size_bytes)
        cmt_pools_add_graph(cmt_state_slot(allocation->ordinal));
    add_node(graph, allocation);
    cmt_journal_leave();
}

void cmt_record_graph_copy(uint64_t to, uint64_t from)
{
    if (to == from || !cmt_journal_enter())
        return;

    size_t count;
    const struct cmt_allocation *nodes = nodes_of(cmt_hash_find(&graphs, from), &count);

    for (size_t i = 0; i < count; i++)
        add_node(to, &nodes[i]);
    cmt_journal_leave();
}

void cmt_record_graph_run(uint64_t executable)
{
    if (!cmt_journal_enter())
        return;

    size_t count;
    const struct cmt_allocation *nodes = nodes_of(cmt_hash_find(&graphs, executable), &count);

    for (size_t i = 0; i < count; i++) {
        struct cmt_live_block *block =
            cmt_hash_find(cmt_driver_blocks(CMT_BLOCK_GRAPH), nodes[i].key);

        if (nodes[i].size_bytes)
            cmt_driver_blocks_add(&nodes[i], pthread_self());
        else if (block)
            cmt_driver_blocks_remove(block);
    }
    cmt_journal_leave();
}

void cmt_record_graph_end(uint64_t graph_or_executable)
{
    if (!cmt_journal_enter())
        return;

    struct graph *graph = cmt_hash_find(&graphs, graph_or_executable);

    if (graph) {
        cmt_buffer_release(&graph->nodes);
        cmt_hash_remove(&graphs, graph);
    }
    cmt_journal_leave();
}
