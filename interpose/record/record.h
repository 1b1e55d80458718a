/*
 * The recorder: what this process holds, has held and has failed to get. It knows no CUDA function
 * and no framework. Memory is taken, given back and refused through cmt_record alone. The headers
 * below have the rarer verbs, whose names also start with cmt_record_.
 *
 * Any thread may call any verb. Each may take the recorder's one lock, under which nothing is
 * called but malloc; the caller holds none of our locks, and saves errno. If malloc fails the
 * recorder says so once and stops, and every verb then does nothing.
 */
#ifndef CMT_RECORD_RECORD_H
#define CMT_RECORD_RECORD_H

#include "interpose/record/backward.h"
#include "interpose/record/contexts.h"
#include "interpose/record/copy.h"
#include "interpose/record/driver_blocks.h"
#include "interpose/record/failures.h"
#include "interpose/record/graphs.h"
#include "interpose/record/handles.h"
#include "interpose/record/launches.h"
#include "interpose/record/pools.h"
#include "interpose/record/releases.h"
#include "interpose/record/virtual.h"

/* Starts the clock. Once, before any other verb. */
void cmt_record_start(void);

/* When that was, on the monotonic clock: time 0 of every snapshot. */
uint64_t cmt_record_origin_ns(void);

/* Updates the tables and appends to the log. Record a give before the memory can be reused. */
enum cmt_outcome cmt_record(struct cmt_event *event);

/* A level that the probes read. `ordinal` is CMT_NONE for the host. */
void cmt_record_sample(enum cmt_gauge_kind kind, uint32_t ordinal, uint64_t bytes);

struct cmt_pulse {
    uint64_t change_count; /* rises whenever the tables change */
    uint64_t device_mask;  /* by ordinal */
    uint64_t in_use_bytes[CMT_MAX_DEVICES];
    uint64_t held_bytes[CMT_MAX_DEVICES];
    uint64_t reserve_bytes[CMT_MAX_DEVICES]; /* the part of that in pools and graphs, idle */
    uint64_t pinned_bytes;
    uint64_t overdue_mark; /* when it changes, a checkpoint should follow at once */
    bool faulted;          /* a sticky error has been seen */
};

void cmt_record_pulse(struct cmt_pulse *pulse);

#endif
