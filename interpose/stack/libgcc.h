/*
 * The tracer's own hidden copy of libgcc's unwinder, which remembers nothing between calls.
 * The caller is inside the gate.
 */
#ifndef CMT_STACK_LIBGCC_H
#define CMT_STACK_LIBGCC_H

#include "interpose/stack/unwind.h"

/* Adds the calling thread's frames. */
void cmt_libgcc_walk(struct cmt_trace *trace);

/* The .eh_frame entry that covers `address`, and the first address that it covers; or NULL. */
const uint8_t *cmt_libgcc_find_entry(uintptr_t address, uintptr_t *start);

#endif
