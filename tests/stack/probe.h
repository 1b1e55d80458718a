/*
 * interpose/stack as a library of its own, so that tests can take a million stacks without a GPU
 * or a dump. Its frames count as the tracer's. Any thread may call these.
 */
#ifndef CMT_TESTS_STACK_PROBE_H
#define CMT_TESTS_STACK_PROBE_H

#include "lib/snapshot/snapshot.h"

#pragma GCC visibility push(default)

/* Returns whether libunwind was asked for and is in use. */
bool probe_start(bool python, bool native, bool libunwind);

uint32_t probe_capture(void);
uint32_t probe_capture_light(void);
unsigned probe_traits(uint32_t stack);
uint32_t probe_join_backward(uint32_t stack, uint32_t seed);
bool probe_python_is_finalizing(void);

/* Whether the fast path takes the calling thread's stack. */
bool probe_is_fast(void);

/* dlclose, as the tracer's hook does it. */
int probe_dlclose(void *handle);

/* The tables as they are, with no new names. Good until the thread's next call. */
const struct cmt_snapshot *probe_tables(void);

/*
 * Exports, then writes a line for each frame, innermost first, with tabs between the fields:
 * "python FUNCTION FILE LINE" or "native FUNCTION MODULE OFFSET BUILD_ID". After them come
 * "version PYTHON" and "note TEXT". The caller frees it.
 */
char *probe_describe(uint32_t stack);

#pragma GCC visibility pop

#endif
