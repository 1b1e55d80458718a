/*
 * Each journal is a ring with one writer, its thread, and one reader, the holder of the lock.
 * Events take their numbers from one counter, so whatever the program did in a certain order, even
 * on several threads, is numbered in that order. Nobody ever waits for an event to be finished: one
 * that has a number and is not yet in its ring overlaps all later ones, and may follow them.
 */
#include "interpose/record/journal.h"

#include <sys/mman.h>

#include "interpose/base/clock.h"
#include "interpose/base/lock.h"
#include "interpose/base/signals.h"
#include "interpose/base/thread.h"
#include "interpose/base/warn.h"
#include "interpose/record/accounts.h"
#include "lib/base/macros.h"
#include "lib/base/units.h"

enum {
    JOURNAL_COUNT = 32, /* further threads take the lock for each event */
    /* About a training step: enough to find most records in the CPU's cache, and a short pause. */
    BATCH_SIZE = 2048,
    /* Enough for a tight loop while a million blocks are copied. Usually only a batch is touched.
     */
    RING_SIZE = 1 << 18,
    TRY_EVERY = 32,
    EVENTS_PER_CLOCK = 64,
    PREFETCH_DISTANCE = 8, /* events, which take about as long as a read from RAM */
};

/* A batch that makes the tables grow is slow, so it is applied in pieces of this length. */
#define LONGEST_BATCH_NS CMT_MILLISECOND_NS

/* If events took this long to gather, the program's own work has pushed our tables out of cache. */
#define COLD_AFTER_NS (6 * CMT_MILLISECOND_NS)

struct journal {
    _Alignas(64) _Atomic uint32_t written;
    _Atomic uint32_t applied;
    void *_Atomic owner; /* the address of its thread's `own`; NULL if it is free */
    pthread_t thread;
};

/* Each is mapped for its first owner. A forked child uses them again. */
static struct cmt_event *rings[JOURNAL_COUNT];

static CMT_PROCESS_LOCAL struct {
    struct cmt_lock lock;
    struct journal journals[JOURNAL_COUNT];
    _Alignas(64) _Atomic uint64_t next_number;

    /* Under the lock. */
    _Alignas(64) uint64_t applied_count;
    size_t journal_count; /* that have ever had an owner */
    cmt_apply *apply;
    cmt_prefetch *prefetch;
} books;

static pthread_key_t key;
static bool has_key;

static CMT_THREAD_LOCAL struct {
    struct journal *journal;
    bool goes_without;
} own;

void cmt_journal_start(cmt_apply *apply, cmt_prefetch *prefetch)
{
    books.prefetch = prefetch;
    books.apply = apply;
}

static enum cmt_outcome apply(const struct cmt_event *event, pthread_t thread)
{
    if (CMT_UNLIKELY(cmt_state.stopped))
        return CMT_OUTCOME_LOST;
    cmt_accounts_move_to(event->clock_ns);
    return books.apply(event, thread);
}

static struct cmt_event *event_of(const struct journal *journal, uint32_t position)
{
    return &rings[journal - books.journals][position % RING_SIZE];
}

struct cursor {
    struct journal *journal;
    uint32_t at;
    uint32_t end;
};

static const struct cmt_event *event_at(const struct cursor *cursor)
{
    return event_of(cursor->journal, cursor->at);
}

static bool is_due(const struct cursor *cursor, uint64_t limit)
{
    return cursor->at != cursor->end && event_at(cursor)->number < limit;
}

static size_t open_cursors(struct cursor *cursors, uint64_t limit)
{
    size_t count = 0;

    for (size_t i = 0; i < books.journal_count; i++) {
        struct journal *journal = &books.journals[i];

        cursors[count] = (struct cursor){journal, journal->applied, journal->written};
        count += is_due(&cursors[count], limit);
    }
    return count;
}

static bool is_cold(const struct cursor *cursor)
{
    return event_of(cursor->journal, cursor->end - 1)->clock_ns >=
           event_at(cursor)->clock_ns + COLD_AFTER_NS;
}

static void look_ahead(const struct cursor *cursor)
{
    if (cursor->end - cursor->at <= 2 * PREFETCH_DISTANCE)
        return;
    __builtin_prefetch(event_of(cursor->journal, cursor->at + 4 * PREFETCH_DISTANCE));
    books.prefetch(event_of(cursor->journal, cursor->at + 2 * PREFETCH_DISTANCE), false);
    books.prefetch(event_of(cursor->journal, cursor->at + PREFETCH_DISTANCE), true);
}

/* Applies the events that wait, oldest first, until none is left or it is `deadline_ns`. */
static void catch_up(uint64_t deadline_ns)
{
    /* An event from here on may follow one that is written in a ring after we have looked at it. */
    uint64_t limit = books.next_number;
    struct cursor cursors[JOURNAL_COUNT];
    size_t count = limit == books.applied_count ? 0 : open_cursors(cursors, limit);

    /* Once for a large batch, rather than round each malloc in it. */
    bool holds_signals = limit - books.applied_count >= BATCH_SIZE / 2;

    bool prefetches = false;

    for (size_t i = 0; i < count; i++)
        prefetches |= is_cold(&cursors[i]);
    if (holds_signals)
        cmt_signals_hold();
    while (count) {
        struct cursor *first = &cursors[0];

        for (size_t i = 1; i < count; i++)
            if (event_at(&cursors[i])->number < event_at(first)->number)
                first = &cursors[i];
        if (prefetches)
            look_ahead(first);
        apply(event_at(first), first->journal->thread);
        books.applied_count++;
        first->at++;
        if (!is_due(first, limit)) {
            atomic_store_explicit(&first->journal->applied, first->at, memory_order_release);
            *first = cursors[--count];
        }
        if (books.applied_count % EVENTS_PER_CLOCK == 0 && cmt_clock_now_ns() > deadline_ns)
            break;
    }
    while (count--)
        cursors[count].journal->applied = cursors[count].at;
    if (holds_signals)
        cmt_signals_release();
}

uint64_t cmt_record_mark(void)
{
    return books.next_number;
}

bool cmt_journal_enter_to_read(void)
{
    if (!cmt_lock_take(&books.lock))
        return false;
    catch_up(UINT64_MAX);
    return true;
}

void cmt_journal_leave(void)
{
    bool stopped = cmt_state.stopped;

    cmt_lock_release(&books.lock);
    if (CMT_UNLIKELY(stopped))
        CMT_WARN_ONCE("the host has no memory for the tracer's tables, so recording stops here; "
                      "the program is not affected");
}

bool cmt_journal_enter(void)
{
    if (!cmt_journal_enter_to_read())
        return false;
    if (CMT_UNLIKELY(cmt_state.stopped)) {
        cmt_journal_leave();
        return false;
    }
    cmt_accounts_move_to(cmt_clock_coarse_ns());
    return true;
}

bool cmt_journal_is_torn(void)
{
    return books.lock.torn;
}

void cmt_journal_show_progress(void)
{
    cmt_lock_show_progress(&books.lock);
}

/* In a forked child that has started afresh, `own` may still point to a journal. */
static bool owns(const struct journal *journal)
{
    return journal && atomic_load_explicit(&journal->owner, memory_order_relaxed) == &own;
}

/* At a thread's end. What it wrote is applied before the next owner has the lock. */
static void give_up(void *journal)
{
    if (owns(journal))
        ((struct journal *)journal)->owner = NULL;
    own.journal = NULL;
    own.goes_without = true;
}

static bool map_ring(size_t index)
{
    size_t size = RING_SIZE * sizeof(struct cmt_event);

    if (rings[index])
        return true;

    void *ring = mmap(NULL, size, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

    if (ring == MAP_FAILED)
        return false;
    madvise(ring, size, MADV_NOHUGEPAGE);
    rings[index] = ring;
    return true;
}

static __attribute__((noinline)) struct journal *claim(void)
{
    size_t index = 0;

    if (own.goes_without || !cmt_journal_enter_to_read())
        return NULL;
    has_key = has_key || pthread_key_create(&key, give_up) == 0;
    while (index < JOURNAL_COUNT && books.journals[index].owner)
        index++;
    own.goes_without = index == JOURNAL_COUNT || !has_key || !map_ring(index) ||
                       pthread_setspecific(key, &books.journals[index]) != 0;
    own.journal = own.goes_without ? NULL : &books.journals[index];
    if (own.journal) {
        /* Its last owner may have written, and ended, since we took the lock. */
        catch_up(UINT64_MAX);
        own.journal->owner = &own;
        own.journal->thread = pthread_self();
        books.journal_count = CMT_MAX(books.journal_count, index + 1);
    }
    cmt_journal_leave();
    return own.journal;
}

static __attribute__((noinline)) enum cmt_outcome apply_now(struct cmt_event *event)
{
    if (!cmt_journal_enter_to_read())
        return CMT_OUTCOME_LOST;
    event->number = books.next_number++;
    books.applied_count++;
    event->clock_ns = event->kind == CMT_EVENT_REFUSE ? cmt_clock_now_ns() : cmt_clock_coarse_ns();

    enum cmt_outcome outcome = apply(event, pthread_self());

    cmt_journal_leave();
    return outcome;
}

/* Under the lock, by the owner of an empty ring: going back to its start keeps the rest untouched.
 */
static void rewind_ring(struct journal *journal)
{
    if (journal->written > 4 * BATCH_SIZE)
        madvise(event_of(journal, 0), RING_SIZE * sizeof(struct cmt_event), MADV_DONTNEED);
    journal->applied = journal->written = 0;
}

/* Returns whether there is room for the next event. Until the ring is full, that needs no wait. */
static __attribute__((noinline)) bool make_room(struct journal *journal)
{
    do {
        bool is_full = journal->written - journal->applied == RING_SIZE;

        if (!(is_full ? cmt_lock_take(&books.lock) : cmt_lock_try(&books.lock)))
            return !is_full;
        catch_up(cmt_clock_now_ns() + LONGEST_BATCH_NS);
        if (journal->applied == journal->written)
            rewind_ring(journal);
        cmt_journal_leave();
    } while (journal->written - journal->applied == RING_SIZE);
    return true;
}

enum cmt_outcome cmt_journal_add(struct cmt_event *event, bool now)
{
    struct journal *journal = now ? NULL : CMT_LIKELY(owns(own.journal)) ? own.journal : claim();

    if (CMT_UNLIKELY(!journal))
        return apply_now(event);

    uint32_t written = atomic_load_explicit(&journal->written, memory_order_relaxed);

    if (CMT_UNLIKELY(written % TRY_EVERY == 0 && written >= BATCH_SIZE) ||
        CMT_UNLIKELY(written - journal->applied == RING_SIZE)) {
        if (!make_room(journal))
            return CMT_OUTCOME_QUIET;
        written = journal->written;
    }

    struct cmt_event *slot = event_of(journal, written);
    uint64_t number = books.next_number++;

    __builtin_prefetch(slot + 2, 1);
    *slot = *event;
    slot->number = number;
    slot->clock_ns = cmt_clock_coarse_ns();
    atomic_store_explicit(&journal->written, written + 1, memory_order_release);
    return CMT_OUTCOME_QUIET;
}
