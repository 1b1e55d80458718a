/*
 * The calling thread's return addresses, from libunwind or, without it, from libgcc.
 * This handles any stack, at about a microsecond and a few system calls for each frame.
 *
 * Any thread may call these, holding none of our locks. `generation` is cmt_modules_generation().
 */
#ifndef CMT_STACK_UNWIND_H
#define CMT_STACK_UNWIND_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define CMT_TRACE_MAX_DEPTH 1024

/* The addresses of a thread's own stack. Both are 0 if they are not known. */
struct cmt_bounds {
    uintptr_t low;
    uintptr_t high;
};

/* Innermost first, the tracer's own frames included. */
struct cmt_trace {
    size_t depth;
    bool cut; /* it goes on beyond the last frame here */
    struct cmt_trace_frame {
        uintptr_t return_address; /* into this frame's function */
        uintptr_t stack_pointer;  /* the frame's lowest address */
    } frames[CMT_TRACE_MAX_DEPTH];
};

/* Returns false, and marks the trace as cut, if it is full. */
static inline bool cmt_trace_add(struct cmt_trace *trace, uintptr_t return_address,
                                 uintptr_t stack_pointer)
{
    trace->cut = trace->depth == CMT_TRACE_MAX_DEPTH;
    if (!trace->cut)
        trace->frames[trace->depth++] = (struct cmt_trace_frame){return_address, stack_pointer};
    return !trace->cut;
}

/* Calls dlopen and dlsym. Returns whether libunwind will be used. */
bool cmt_unwind_load(void);

/* May read /proc, so keep the result. */
struct cmt_bounds cmt_unwind_bounds(void);

void cmt_unwind_walk(struct cmt_trace *trace, const struct cmt_bounds *bounds, uint64_t generation);

#endif
