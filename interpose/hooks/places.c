#include "interpose/hooks/places.h"

#include <pthread.h>

#include "interpose/probe/driver.h"

void cmt_place_allocation(struct cmt_allocation *allocation, CUmemLocation location, int type)
{
    bool is_device = location.type == CU_MEM_LOCATION_TYPE_DEVICE;

    allocation->ordinal = is_device ? (uint32_t)location.id : CMT_NONE;
    if (type == CU_MEM_ALLOCATION_TYPE_MANAGED)
        allocation->memory = CMT_MEMORY_MANAGED;
    else
        allocation->memory = is_device ? CMT_MEMORY_DEVICE : CMT_MEMORY_PINNED;
}

/* 0 is one default stream or the other, by the call's name. */
static CUstream meant_stream(const struct cmt_call *call, CUstream stream)
{
    if (stream)
        return stream;
    return cmt_functions[call->function].per_thread ? CU_STREAM_PER_THREAD : CU_STREAM_LEGACY;
}

uint64_t cmt_place_stream(const struct cmt_call *call, CUstream stream)
{
    stream = meant_stream(call, stream);
    if (stream == CU_STREAM_LEGACY)
        return 0;
    return stream == CU_STREAM_PER_THREAD ? (uintptr_t)pthread_self() : (uintptr_t)stream;
}

uint32_t cmt_place_stream_device(const struct cmt_call *call, CUstream stream)
{
    uint32_t ordinal = CMT_NONE;

    stream = meant_stream(call, stream);
    if (stream != CU_STREAM_LEGACY && stream != CU_STREAM_PER_THREAD)
        ordinal = cmt_probe_stream_ordinal(stream);
    return ordinal == CMT_NONE ? cmt_call_device() : ordinal;
}

uint64_t cmt_place_capture(const struct cmt_call *call, CUstream stream)
{
    CUstream meant = meant_stream(call, stream);
    uint64_t graph = meant == CU_STREAM_LEGACY ? 0 : cmt_probe_capture(meant);

    return graph == (uintptr_t)meant ? cmt_place_stream(call, stream) : graph;
}
