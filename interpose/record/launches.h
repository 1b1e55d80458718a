/* A ring of the latest launches. Those since the last good synchronisation are the suspects. */
#ifndef CMT_RECORD_LAUNCHES_H
#define CMT_RECORD_LAUNCHES_H

#include "interpose/record/event.h"

/* Whether cmt_record_kernel has yet to be told of the function. Usually takes no lock. */
bool cmt_record_needs_name(uint64_t function);

/* Copies `name`, which may be NULL. */
void cmt_record_kernel(uint64_t function, const char *name);

/* Some code was unloaded, so a function's handle may now mean another. */
void cmt_record_forget_kernels(void);

/* For the recorder, under its lock. */

void cmt_launches_add(const struct cmt_launch_event *launch, uint64_t number);
void cmt_launches_name_span(const struct cmt_launch_span *span);
void cmt_launches_finish(const struct cmt_launch_span *span);
void cmt_launches_copy(struct cmt_snapshot *snapshot);

#endif
