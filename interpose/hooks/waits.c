/* Calls that wait for the GPU. One that succeeds clears the launches before it of any later fault.
 */
#include "interpose/hooks/places.h"

static uint64_t mark_before(const struct cmt_call *call)
{
    return cmt_call_is_recorded(call) ? cmt_record_mark() : 0;
}

static void record_span(enum cmt_event_kind kind, struct cmt_launch_span span)
{
    cmt_record(&(struct cmt_event){.kind = kind, .span = span});
}

static void finished(uint32_t ordinal, uint64_t stream, uint64_t mark)
{
    record_span(CMT_EVENT_FINISH,
                (struct cmt_launch_span){.stream = stream, .mark = mark, .ordinal = ordinal});
}

static CUresult end_wait(struct cmt_call *call, uint64_t stream, uint64_t mark)
{
    if (call->result == CUDA_SUCCESS && mark && cmt_call_is_recorded(call))
        finished(cmt_call_device(), stream, mark);
    return cmt_call_end(call);
}

static CUresult wait_for_device(struct cmt_call call)
{
    uint64_t mark = mark_before(&call);

    CMT_FORWARD(&call, cuCtxSynchronize);
    return end_wait(&call, CMT_ALL_STREAMS, mark);
}

CUresult cuCtxSynchronize(void)
{
    return wait_for_device(CMT_CALL(cuCtxSynchronize));
}

CUresult cudaDeviceSynchronize(void)
{
    return wait_for_device(CMT_CALL(cudaDeviceSynchronize));
}

CUresult cuCtxSynchronize_v2(CUcontext context)
{
    struct cmt_call call = CMT_CALL(cuCtxSynchronize_v2);
    uint64_t mark = mark_before(&call);

    if (!CMT_FORWARD(&call, cuCtxSynchronize_v2, context) || !context)
        return end_wait(&call, CMT_ALL_STREAMS, mark);
    finished(cmt_record_context_ordinal((uintptr_t)context), CMT_ALL_STREAMS, mark);
    return cmt_call_end(&call);
}

/* A query that succeeds has found the work finished, just as a wait has. */
static CUresult wait_for_stream(struct cmt_call call, CUstream stream)
{
    uint64_t mark = mark_before(&call);

    CMT_FORWARD(&call, cuStreamSynchronize, stream);
    return end_wait(&call, cmt_place_stream(&call, stream), mark);
}

CUresult cuStreamSynchronize(CUstream stream)
{
    return wait_for_stream(CMT_CALL(cuStreamSynchronize), stream);
}

CUresult cuStreamSynchronize_ptsz(CUstream stream)
{
    return wait_for_stream(CMT_CALL(cuStreamSynchronize_ptsz), stream);
}

CUresult cuStreamQuery(CUstream stream)
{
    return wait_for_stream(CMT_CALL(cuStreamQuery), stream);
}

CUresult cuStreamQuery_ptsz(CUstream stream)
{
    return wait_for_stream(CMT_CALL(cuStreamQuery_ptsz), stream);
}

CUresult cudaStreamSynchronize(CUstream stream)
{
    return wait_for_stream(CMT_CALL(cudaStreamSynchronize), stream);
}

CUresult cudaStreamSynchronize_ptsz(CUstream stream)
{
    return wait_for_stream(CMT_CALL(cudaStreamSynchronize_ptsz), stream);
}

static CUresult end_record(struct cmt_call *call, CUevent event, CUstream stream)
{
    if (call->result == CUDA_SUCCESS && cmt_call_is_recorded(call))
        record_span(CMT_EVENT_SPAN,
                    (struct cmt_launch_span){(uintptr_t)event, cmt_place_stream(call, stream),
                                             cmt_record_mark(), cmt_call_device()});
    return cmt_call_end(call);
}

static CUresult record(struct cmt_call call, CUevent event, CUstream stream)
{
    CMT_FORWARD(&call, cuEventRecord, event, stream);
    return end_record(&call, event, stream);
}

CUresult cuEventRecord(CUevent event, CUstream stream)
{
    return record(CMT_CALL(cuEventRecord), event, stream);
}

CUresult cuEventRecord_ptsz(CUevent event, CUstream stream)
{
    return record(CMT_CALL(cuEventRecord_ptsz), event, stream);
}

static CUresult record_with(struct cmt_call call, CUevent event, CUstream stream, unsigned flags)
{
    CMT_FORWARD(&call, cuEventRecordWithFlags, event, stream, flags);
    return end_record(&call, event, stream);
}

CUresult cuEventRecordWithFlags(CUevent event, CUstream stream, unsigned flags)
{
    return record_with(CMT_CALL(cuEventRecordWithFlags), event, stream, flags);
}

CUresult cuEventRecordWithFlags_ptsz(CUevent event, CUstream stream, unsigned flags)
{
    return record_with(CMT_CALL(cuEventRecordWithFlags_ptsz), event, stream, flags);
}

static CUresult wait_for_event(struct cmt_call call, CUevent event)
{
    if (CMT_FORWARD(&call, cuEventSynchronize, event))
        record_span(CMT_EVENT_FINISH, (struct cmt_launch_span){.handle = (uintptr_t)event});
    return cmt_call_end(&call);
}

CUresult cuEventSynchronize(CUevent event)
{
    return wait_for_event(CMT_CALL(cuEventSynchronize), event);
}

CUresult cuEventQuery(CUevent event)
{
    return wait_for_event(CMT_CALL(cuEventQuery), event);
}

/* A plain copy to the host waits for the default stream. Other copies need not. */
static CUresult copy_to_host(struct cmt_call call, void *to, CUdeviceptr from, size_t size)
{
    uint64_t mark = size ? mark_before(&call) : 0;

    CMT_FORWARD(&call, cuMemcpyDtoH_v2, to, from, size);
    return end_wait(&call, cmt_place_stream(&call, NULL), mark);
}

CUresult cuMemcpyDtoH_v2(void *to, CUdeviceptr from, size_t size)
{
    return copy_to_host(CMT_CALL(cuMemcpyDtoH_v2), to, from, size);
}

CUresult cuMemcpyDtoH_v2_ptds(void *to, CUdeviceptr from, size_t size)
{
    return copy_to_host(CMT_CALL(cuMemcpyDtoH_v2_ptds), to, from, size);
}

static CUresult copy(struct cmt_call call, void *to, const void *from, size_t size, int direction)
{
    uint64_t mark = size && direction == cudaMemcpyDeviceToHost ? mark_before(&call) : 0;

    CMT_FORWARD(&call, cudaMemcpy, to, from, size, direction);
    return end_wait(&call, cmt_place_stream(&call, NULL), mark);
}

CUresult cudaMemcpy(void *to, const void *from, size_t size, int direction)
{
    return copy(CMT_CALL(cudaMemcpy), to, from, size, direction);
}

CUresult cudaMemcpy_ptds(void *to, const void *from, size_t size, int direction)
{
    return copy(CMT_CALL(cudaMemcpy_ptds), to, from, size, direction);
}
