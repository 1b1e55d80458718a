/* What the writer does between its tasks, as start.c arranges it: checkpoints, orders and exit. */
#ifndef CMT_DUMP_CHORES_H
#define CMT_DUMP_CHORES_H

#include "lib/snapshot/snapshot.h"

void cmt_checkpoints_reset(void);

/* On the writer, between its tasks. Returns when to call it again. */
uint64_t cmt_checkpoints_tick(uint64_t resident_bytes);

/* Any thread: a context has been created, so the next few seconds matter. */
void cmt_checkpoints_hurry(void);

/* On a thread of the program's: installs the handler, if a signal was named. */
void cmt_orders_listen(void);

/* On the writer: answers the signal, and the file in the dump directory. */
void cmt_orders_tick(void);

/* Notes when Python begins its teardown, which may be seconds before it frees anything. */
void cmt_exit_tick(void);

/* After Ctrl-C, Python tears down and then kills itself, so a checkpoint is all that remains. */
void cmt_exit_hide_teardown(struct cmt_snapshot *checkpoint);

#endif
