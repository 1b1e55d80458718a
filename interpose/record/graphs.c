/*
 * The allocations and frees in graphs. Making a node changes nothing; each launch then has the
 * graph's net effect: it frees some older addresses, and leaves some of its own live.
 */
#include "interpose/record/state.h"

/* Graphs and executables share the table. Those without such nodes are never in it. */
struct graph {
    struct cmt_entry entry;
    struct cmt_buffer steps; /* of struct cmt_allocation; a size of 0 frees */
};

static struct cmt_table graphs;

void cmt_graphs_reset(void)
{
    graphs = (struct cmt_table){0};
}

static struct cmt_allocation *steps_of(const struct graph *graph, size_t *count)
{
    *count = graph ? graph->steps.size / sizeof(struct cmt_allocation) : 0;
    return graph ? (struct cmt_allocation *)graph->steps.bytes : NULL;
}

static void remove_graph(uint64_t handle)
{
    struct graph *graph = cmt_table_find(&graphs, handle);

    if (!graph)
        return;
    cmt_buffer_release(&graph->steps);
    cmt_table_remove(&graphs, graph);
}

static void add_step(uint64_t handle, const struct cmt_allocation *step)
{
    struct graph *graph = cmt_table_find(&graphs, handle);

    if (!graph)
        graph = cmt_recorder_need(CMT_TABLE_ADD(&graphs, handle, struct graph));
    if (!graph)
        return;

    size_t count;
    struct cmt_allocation *steps = steps_of(graph, &count);

    /* What a graph frees itself is never live outside it. */
    for (size_t i = count; !step->size_bytes && i--;)
        if (steps[i].key == step->key && steps[i].size_bytes) {
            memmove(&steps[i], &steps[i + 1], (count - i - 1) * sizeof(*steps));
            graph->steps.size -= sizeof(*steps);
            return;
        }
    cmt_buffer_put(&graph->steps, step, sizeof(*step));
    cmt_recorder.stopped |= graph->steps.failed;
}

void cmt_record_graph_node(uint64_t graph, const struct cmt_allocation *allocation)
{
    if (allocation->size_bytes > CMT_MAX_SIZE_BYTES || !cmt_recorder_enter())
        return;
    if (allocation->size_bytes) {
        struct cmt_device_state *device =
            &cmt_recorder.devices[cmt_recorder_slot(allocation->ordinal)];

        if (!device->has_graphs)
            device->graph_reserved_bytes = CMT_UNKNOWN;
        device->has_graphs = true;
    }
    add_step(graph, allocation);
    cmt_recorder_unlock();
}

static void copy_steps(uint64_t to, uint64_t from)
{
    size_t count;
    const struct cmt_allocation *steps = steps_of(cmt_table_find(&graphs, from), &count);

    for (size_t i = 0; to != from && i < count; i++)
        add_step(to, &steps[i]);
}

void cmt_record_graph_rename(uint64_t capture, uint64_t graph)
{
    if (capture == graph || !cmt_recorder_enter())
        return;
    if (graph)
        copy_steps(graph, capture);
    remove_graph(capture);
    cmt_recorder_unlock();
}

void cmt_record_graph_instantiate(uint64_t executable, uint64_t graph)
{
    if (executable == graph || !cmt_recorder_enter())
        return;
    remove_graph(executable);
    copy_steps(executable, graph);
    cmt_recorder_unlock();
}

void cmt_record_graph_run(uint64_t executable)
{
    if (!cmt_recorder_enter())
        return;

    size_t count;
    const struct cmt_allocation *steps = steps_of(cmt_table_find(&graphs, executable), &count);

    cmt_recorder_tick();
    for (size_t i = 0; i < count; i++) {
        struct cmt_node *node = cmt_table_find(&cmt_recorder.pointers, steps[i].key);

        if (steps[i].size_bytes)
            cmt_regions_add(&steps[i], pthread_self());
        else if (node)
            cmt_regions_remove(node);
    }
    cmt_recorder_unlock();
}

void cmt_record_graph_end(uint64_t graph_or_executable)
{
    if (!cmt_recorder_enter())
        return;
    remove_graph(graph_or_executable);
    cmt_recorder_unlock();
}
