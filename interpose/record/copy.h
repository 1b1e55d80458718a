/* The tables as a snapshot. The lock is held for the copying alone. */
#ifndef CMT_RECORD_COPY_H
#define CMT_RECORD_COPY_H

#include "interpose/record/event.h"

/*
 * Its stacks, process and probed figures are left for others to fill, and its blocks are not yet in
 * order. NULL if memory is short. `exit_status` is CMT_NONE but at exit.
 */
struct cmt_snapshot *cmt_record_snapshot(enum cmt_reason reason, uint32_t exit_status);

/* Puts its regions and blocks in address order. That is slow enough to leave to the writer. */
void cmt_record_sort(struct cmt_snapshot *snapshot);

/* For the recorder. */

/*
 * Without the lock: gives the snapshot its array of blocks, and returns how many fit. The page
 * faults would otherwise be most of the pause that a checkpoint gives the program.
 */
size_t cmt_copy_make_room(struct cmt_snapshot *snapshot);

/* Under the lock: the live blocks, as the snapshot's regions and blocks. */
void cmt_copy_blocks(struct cmt_snapshot *snapshot, size_t room);

#endif
