/* Graphs: their nodes that allocate and free, and the launches at which those take effect. */
#include "interpose/hooks/failure.h"
#include "interpose/hooks/places.h"
#include "interpose/probe/driver.h"
#include "interpose/stack/stack.h"

static struct cmt_allocation allocation_of(const CUDA_MEM_ALLOC_NODE_PARAMS *node)
{
    struct cmt_allocation allocation = {
        .key = node->dptr, .size_bytes = node->bytesize, .kind = CMT_BLOCK_GRAPH};

    cmt_place_allocation(&allocation, node->poolProps.location, node->poolProps.allocType);
    return allocation;
}

static void added_allocation(CUgraph graph, const CUDA_MEM_ALLOC_NODE_PARAMS *node)
{
    struct cmt_allocation allocation = allocation_of(node);

    cmt_probe_identify(allocation.ordinal);
    allocation.stack = cmt_hooks_stack(allocation.size_bytes);
    cmt_record_graph_node((uintptr_t)graph, &allocation);
}

CUresult cuGraphAddMemAllocNode(void **node, CUgraph graph, void *const *after, size_t count,
                                CUDA_MEM_ALLOC_NODE_PARAMS *parameters)
{
    struct cmt_call call = CMT_CALL(cuGraphAddMemAllocNode);

    if (CMT_FORWARD(&call, cuGraphAddMemAllocNode, node, graph, after, count, parameters))
        added_allocation(graph, parameters);
    if (call.result != CUDA_ERROR_OUT_OF_MEMORY || !parameters)
        return cmt_call_end(&call);

    struct cmt_allocation request = allocation_of(parameters);

    return cmt_call_end_request(&call, &request);
}

CUresult cuGraphAddMemFreeNode(void **node, CUgraph graph, void *const *after, size_t count,
                               CUdeviceptr address)
{
    struct cmt_call call = CMT_CALL(cuGraphAddMemFreeNode);

    if (CMT_FORWARD(&call, cuGraphAddMemFreeNode, node, graph, after, count, address))
        cmt_record_graph_node((uintptr_t)graph, &(struct cmt_allocation){.key = address});
    return cmt_call_end(&call);
}

static void added_node(CUgraph graph, const CUgraphNodeParams *node)
{
    if (node->type == CU_GRAPH_NODE_TYPE_MEM_ALLOC)
        added_allocation(graph, &node->alloc);
    else if (node->type == CU_GRAPH_NODE_TYPE_MEM_FREE)
        cmt_record_graph_node((uintptr_t)graph, &(struct cmt_allocation){.key = node->free.dptr});
}

CUresult cuGraphAddNode(void **node, CUgraph graph, void *const *after, size_t count,
                        CUgraphNodeParams *parameters)
{
    struct cmt_call call = CMT_CALL(cuGraphAddNode);

    if (CMT_FORWARD(&call, cuGraphAddNode, node, graph, after, count, parameters))
        added_node(graph, parameters);
    return cmt_call_end(&call);
}

CUresult cuGraphAddNode_v2(void **node, CUgraph graph, void *const *after, const void *edges,
                           size_t count, CUgraphNodeParams *parameters)
{
    struct cmt_call call = CMT_CALL(cuGraphAddNode_v2);

    if (CMT_FORWARD(&call, cuGraphAddNode_v2, node, graph, after, edges, count, parameters))
        added_node(graph, parameters);
    return cmt_call_end(&call);
}

static CUresult end_capture(struct cmt_call call, CUstream stream, CUgraph *graph)
{
    uint64_t capture = cmt_call_is_recorded(&call) ? cmt_place_capture(&call, stream) : 0;
    bool done = CMT_FORWARD(&call, cuStreamEndCapture, stream, graph);

    capture = capture ? capture : cmt_place_stream(&call, stream);
    if (done && graph && *graph)
        cmt_record_graph_copy((uintptr_t)*graph, capture);
    if (cmt_call_is_recorded(&call))
        cmt_record_graph_end(capture);
    if (done)
        cmt_record_capture();
    return cmt_call_end(&call);
}

CUresult cuStreamEndCapture(CUstream stream, CUgraph *graph)
{
    return end_capture(CMT_CALL(cuStreamEndCapture), stream, graph);
}

CUresult cuStreamEndCapture_ptsz(CUstream stream, CUgraph *graph)
{
    return end_capture(CMT_CALL(cuStreamEndCapture_ptsz), stream, graph);
}

static CUresult end_instantiation(struct cmt_call *call, const CUgraphExec *executable,
                                  CUgraph graph)
{
    if (call->result == CUDA_SUCCESS && cmt_call_is_recorded(call)) {
        cmt_record_graph_end((uintptr_t)*executable);
        cmt_record_graph_copy((uintptr_t)*executable, (uintptr_t)graph);
        cmt_record_handle(CMT_SUBJECT_GRAPHS, (uintptr_t)*executable, cmt_call_device(),
                          cmt_hooks_stack(0));
    }
    return cmt_call_end(call);
}

static CUresult instantiate_with_log(struct cmt_call call, CUgraphExec *executable, CUgraph graph,
                                     void **bad_node, char *log, size_t log_size)
{
    CMT_FORWARD(&call, cuGraphInstantiate, executable, graph, bad_node, log, log_size);
    return end_instantiation(&call, executable, graph);
}

CUresult cuGraphInstantiate(CUgraphExec *executable, CUgraph graph, void **bad_node, char *log,
                            size_t log_size)
{
    return instantiate_with_log(CMT_CALL(cuGraphInstantiate), executable, graph, bad_node, log,
                                log_size);
}

CUresult cuGraphInstantiate_v2(CUgraphExec *executable, CUgraph graph, void **bad_node, char *log,
                               size_t log_size)
{
    return instantiate_with_log(CMT_CALL(cuGraphInstantiate_v2), executable, graph, bad_node, log,
                                log_size);
}

CUresult cuGraphInstantiateWithFlags(CUgraphExec *executable, CUgraph graph,
                                     unsigned long long flags)
{
    struct cmt_call call = CMT_CALL(cuGraphInstantiateWithFlags);

    CMT_FORWARD(&call, cuGraphInstantiateWithFlags, executable, graph, flags);
    return end_instantiation(&call, executable, graph);
}

static CUresult instantiate_with(struct cmt_call call, CUgraphExec *executable, CUgraph graph,
                                 void *parameters)
{
    CMT_FORWARD(&call, cuGraphInstantiateWithParams, executable, graph, parameters);
    return end_instantiation(&call, executable, graph);
}

CUresult cuGraphInstantiateWithParams(CUgraphExec *executable, CUgraph graph, void *parameters)
{
    return instantiate_with(CMT_CALL(cuGraphInstantiateWithParams), executable, graph, parameters);
}

CUresult cuGraphInstantiateWithParams_ptsz(CUgraphExec *executable, CUgraph graph, void *parameters)
{
    return instantiate_with(CMT_CALL(cuGraphInstantiateWithParams_ptsz), executable, graph,
                            parameters);
}

/* A launch into a capturing stream only adds a node, and such a graph cannot allocate. */
static CUresult launch(struct cmt_call call, CUgraphExec executable, CUstream stream)
{
    if (CMT_FORWARD(&call, cuGraphLaunch, executable, stream)) {
        cmt_record_graph_run((uintptr_t)executable);
        cmt_record(&(struct cmt_event){.kind = CMT_EVENT_LAUNCH,
                                       .launch = {.stream = cmt_place_stream(&call, stream),
                                                  .ordinal = cmt_call_device(),
                                                  .stack = cmt_stack_capture_light(call.caller)}});
    }
    return cmt_call_end(&call);
}

CUresult cuGraphLaunch(CUgraphExec executable, CUstream stream)
{
    return launch(CMT_CALL(cuGraphLaunch), executable, stream);
}

CUresult cuGraphLaunch_ptsz(CUgraphExec executable, CUstream stream)
{
    return launch(CMT_CALL(cuGraphLaunch_ptsz), executable, stream);
}

/* What a graph's launches left live stays so. Forget it first, before its handle is reused. */
static CUresult destroy(struct cmt_call call, void *handle)
{
    if (cmt_call_is_recorded(&call)) {
        cmt_record_graph_end((uintptr_t)handle);
        cmt_record_handle_end((uintptr_t)handle);
    }
    CMT_FORWARD(&call, cuGraphDestroy, handle);
    return cmt_call_end(&call);
}

CUresult cuGraphExecDestroy(CUgraphExec executable)
{
    return destroy(CMT_CALL(cuGraphExecDestroy), executable);
}

CUresult cuGraphDestroy(CUgraph graph)
{
    return destroy(CMT_CALL(cuGraphDestroy), graph);
}
