/*
 * The way in for the events that come by the million. A thread writes each in a journal of its own,
 * without the recorder's lock, and whoever takes that lock next applies them all, in the order in
 * which they happened. So nobody sees the tables behind the times, threads seldom meet, and the
 * tables are fetched into a CPU's cache once for many events. Private to record/.
 */
#ifndef CMT_RECORD_JOURNAL_H
#define CMT_RECORD_JOURNAL_H

#include <pthread.h>

#include "interpose/record/record.h"

enum cmt_event_kind {
    CMT_EVENT_ALLOCATION,
    CMT_EVENT_RELEASE,
    CMT_EVENT_TENSOR,
    CMT_EVENT_TENSOR_FREE,
    CMT_EVENT_LAUNCH,
};

struct cmt_event {
    uint64_t number : 56; /* this and the clock are the journal's to fill in */
    uint64_t kind : 8;
    uint64_t clock_ns;
    union {
        struct cmt_allocation allocation; /* for a release or a tensor, as much as applies */
        struct cmt_launch_event launch;
    };
};

/* The caller does not hold the recorder's lock. */
void cmt_journal_add(struct cmt_event *event);

/* The same, for an event whose effect other threads read without the lock. */
void cmt_journal_add_now(struct cmt_event *event);

/*
 * Whether the calling thread has a journal. If so, and once the lock is taken, this gives what came
 * of its latest CMT_EVENT_RELEASE.
 */
bool cmt_journal_is_kept(void);
const struct cmt_release *cmt_journal_last_release(void);

/* For the thread that has just taken the lock. */
void cmt_journal_catch_up(void);

void cmt_journal_reset(void);

/* What applies each kind, under the lock. `thread` is the one to which it happened. */

void cmt_apply_allocation(const struct cmt_event *event, pthread_t thread);
void cmt_apply_release(const struct cmt_event *event, struct cmt_release *outcome);
void cmt_apply_tensor(const struct cmt_event *event, pthread_t thread);
void cmt_apply_tensor_free(const struct cmt_event *event);
void cmt_apply_launch(const struct cmt_event *event);

#endif
