/*
 * The recorder's one lock, and the journals that stand in front of it. A thread writes its events
 * in a journal of its own, and whoever takes the lock next applies them all, in the order in which
 * they happened. So nobody sees tables that are out of date, threads seldom wait for each other,
 * and the tables are fetched into a CPU's cache once for many events. While a snapshot is being
 * copied, the program goes on, and its events wait in the journals.
 */
#ifndef CMT_RECORD_JOURNAL_H
#define CMT_RECORD_JOURNAL_H

#include <pthread.h>

#include "interpose/record/event.h"

/* Changes the tables, under the lock. `thread` is the one to which the event happened. */
typedef enum cmt_outcome cmt_apply(const struct cmt_event *event, pthread_t thread);

/* Fetches what applying an event will read: first from far ahead of it, and then from near. */
typedef void cmt_prefetch(const struct cmt_event *event, bool is_near);

void cmt_journal_start(cmt_apply *apply, cmt_prefetch *prefetch);

/* The caller does not hold the lock. Only with `now` is there an outcome. */
enum cmt_outcome cmt_journal_add(struct cmt_event *event, bool now);

/* Takes the lock, to change the tables. Returns false, without it, if recording has stopped. */
bool cmt_journal_enter(void);

/* The same to read them, which fails only if they were left in the middle of a change. */
bool cmt_journal_enter_to_read(void);
void cmt_journal_leave(void);

/* Whether the tables were left in the middle of a change, so that nobody can read them any more. */
bool cmt_journal_is_torn(void);

/* For a holder of the lock with much work to do. */
void cmt_journal_show_progress(void);

#endif
