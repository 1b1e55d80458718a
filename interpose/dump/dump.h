/*
 * What the hooks tell the tracer. From the top, each file here uses only those after it: start,
 * checkpoints, orders, exit, walks, alarm, writer, store, disk, life.
 *
 * It is dormant, with no thread, file or message, until the first use of CUDA starts it.
 * Any thread may call these, holding none of our locks; the caller saves errno. Each wait has a
 * limit, which docs/safety.md gives.
 */
#ifndef CMT_DUMP_DUMP_H
#define CMT_DUMP_DUMP_H

#include <stdbool.h>
#include <stdint.h>

struct cmt_failure;

/* Whether it has started. One atomic load. */
bool cmt_dump_is_active(void);

/* Starts it, if need be. Returns false if it is disabled, or could not start. */
bool cmt_dump_start(void);

/*
 * Whether this is the fork of a process that had started it. CUDA does not work in such a child, so
 * its errors there are not worth reporting, and only a successful call starts the tracer again.
 */
bool cmt_dump_is_inherited(void);
void cmt_dump_reset_in_child(void);

/* Around the creation of a context. */
void cmt_dump_before_context(uint32_t ordinal);
void cmt_dump_after_context(uint32_t ordinal);

/*
 * The recorder has a failure that deserves a dump. It is on disk when this returns. If it cannot
 * be, `failure` gives the one line that is printed instead.
 */
void cmt_dump_failure(const struct cmt_failure *failure);

/* This thread may have left the lock of an allocator that refused it. A few nanoseconds if not. */
void cmt_dump_after_unlocking(void);

/* Once it has started. Returns 0 or a negative errno. */
int cmt_dump_request(const char *label);

/* Before any release: keeps the state from just before Python's teardown. A few nanoseconds. */
void cmt_dump_before_release(void);

/*
 * exit() has been called. Reads the GPUs while their libraries still work. The driver must not be
 * asked on a thread that may be inside it already, as one is whose signal handler calls exit().
 */
void cmt_dump_begin_exit(bool may_ask_driver);
bool cmt_dump_is_exiting(void);

/* Call it last, as the process ends. Async-signal-safe, and does nothing in a child of vfork. */
void cmt_dump_exit(int status);

#endif
