/* Where a call's memory or work goes, in the recorder's terms. */
#ifndef CMT_HOOKS_PLACES_H
#define CMT_HOOKS_PLACES_H

#include "interpose/hooks/call.h"

/* Sets the allocation's `memory` and `ordinal`. `type` is a CUmemAllocationType. */
void cmt_place_allocation(struct cmt_allocation *allocation, CUmemLocation location, int type);

/* A number for the stream that differs between threads' own default streams. */
uint64_t cmt_place_stream(const struct cmt_call *call, CUstream stream);

/* The stream's device, which need not be the current one. */
uint32_t cmt_place_stream_device(const struct cmt_call *call, CUstream stream);

/* What the recorder calls the stream's capture until it ends; 0 if it is not capturing. */
uint64_t cmt_place_capture(const struct cmt_call *call, CUstream stream);

#endif
