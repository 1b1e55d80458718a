/* What the writer does for the exit dump before the process leaves. */
/*
 * The exit dump, in up to three steps: the state before Python's teardown, which frees every
 * tensor; a last reading of the GPUs, before their libraries shut down; and, after every
 * destructor, what was never freed.
 */
#include "interpose/dump/chores.h"

#include "interpose/base/clock.h"
#include "interpose/base/lock.h"
#include "interpose/base/thread.h"
#include "interpose/dump/alarm.h"
#include "interpose/dump/dump.h"
#include "interpose/dump/life.h"
#include "interpose/dump/store.h"
#include "interpose/dump/walks.h"
#include "interpose/dump/writer.h"
#include "interpose/probe/gpus.h"
#include "interpose/record/record.h"
#include "interpose/stack/stack.h"
#include "lib/base/macros.h"

/* A program that runs on for this long after Python has gone only embedded it. */
#define LONGEST_TEARDOWN_NS (5 * CMT_MINUTE_NS)

/* The tasks are static, since _exit may be called from a signal handler. */
static struct {
    atomic_bool tearing_down;
    atomic_bool ending;
    struct cmt_task keep_task, close_task, write_task;
    struct cmt_snapshot *before_teardown; /* the writer's */
    uint64_t finalizing_ns; /* the writer's too: when it first saw the teardown, or 0 */
    uint32_t status;
} leaving CMT_PROCESS_LOCAL;

void cmt_exit_tick(void)
{
    if (!leaving.finalizing_ns && cmt_stack_python_is_finalizing())
        leaving.finalizing_ns = cmt_clock_now_ns();
}

static struct cmt_snapshot *take(uint32_t status)
{
    uint64_t teardown_ns = leaving.finalizing_ns ? cmt_clock_now_ns() - leaving.finalizing_ns : 0;
    struct cmt_snapshot *snapshot = cmt_writer_take(CMT_REASON_EXIT, status);

    if (snapshot && teardown_ns < LONGEST_TEARDOWN_NS)
        snapshot->moment.teardown_ns = CMT_MIN(teardown_ns, snapshot->moment.time_ns);
    return snapshot;
}

static void keep_state(struct cmt_task *task)
{
    (void)task;
    leaving.before_teardown = take(CMT_NONE);
}

void cmt_dump_before_release(void)
{
    if (CMT_LIKELY(!cmt_stack_python_is_finalizing()) || leaving.tearing_down ||
        !cmt_life_is_here() || atomic_exchange(&leaving.tearing_down, true))
        return;
    cmt_gpus_ask_driver();
    leaving.keep_task.run = keep_state;
    cmt_writer_await(&leaving.keep_task);
}

static void close_gpus(struct cmt_task *task)
{
    (void)task;
    cmt_gpus_close();
}

/* A signal handler that leaves may have interrupted a change to our tables. Then the checkpoint
 * stays. */
static bool can_dump(void)
{
    if (cmt_life_is_here() && cmt_lock_abandon_interrupted())
        cmt_life_stop();
    return cmt_life_is_here();
}

void cmt_dump_begin_exit(bool may_ask_driver)
{
    if (!can_dump() || !cmt_life_begin_exit())
        return;
    if (may_ask_driver)
        cmt_gpus_ask_driver();
    leaving.close_task.run = close_gpus;
    cmt_writer_await(&leaving.close_task);
}

static bool is_same_run(const struct cmt_snapshot *before, const struct cmt_snapshot *last)
{
    return before && before->device_count == last->device_count &&
           before->failure.number == last->failure.number &&
           last->moment.time_ns - before->moment.time_ns < LONGEST_TEARDOWN_NS;
}

/*
 * Makes `last` show the earlier state, keeping its own stacks, its word on recovery, and what
 * remained. Accounts only ever grow in number, so their indices agree. It borrows from `before`.
 */
static void show_earlier(struct cmt_snapshot *last, const struct cmt_snapshot *before)
{
    for (size_t i = 0; i < last->account_count; i++) {
        struct cmt_account *account = &last->accounts[i];
        const struct cmt_account *earlier =
            i < before->account_count ? &before->accounts[i] : &(struct cmt_account){0};

        account->live = earlier->live;
        account->at_peak = earlier->at_peak;
        account->history = earlier->history;
        account->keeper = earlier->keeper;
    }
    last->moment.before_teardown = true;
    last->moment.time_ns = before->moment.time_ns;
    last->moment.teardown_ns = before->moment.teardown_ns;
    last->timeline = before->timeline;
    last->host = before->host;
    last->walk = before->walk;
    last->failure.description.shape = before->failure.description.shape;
    last->devices = before->devices;
#define BORROW(plural, singular) \
    (last->plural = before->plural, last->singular##_count = before->singular##_count)
    BORROW(tenants, tenant);
    BORROW(contexts, context);
    BORROW(regions, region);
    BORROW(blocks, block);
    BORROW(shapes, shape);
    BORROW(keepers, keeper);
    BORROW(gauges, gauge);
    BORROW(notes, note);
    if (last->log_part_count)
        BORROW(log_parts, log_part);
#undef BORROW
}

void cmt_exit_hide_teardown(struct cmt_snapshot *checkpoint)
{
    const struct cmt_snapshot *before = leaving.before_teardown;

    if (!is_same_run(before, checkpoint))
        return;
    /* A program that goes on allocating only embedded Python. */
    for (size_t i = 0; i < before->device_count; i++)
        if (checkpoint->devices[i].allocation_count != before->devices[i].allocation_count)
            return;
    show_earlier(checkpoint, before);
}

static void write_exit(struct cmt_task *task)
{
    cmt_walks_tick(true);

    struct cmt_snapshot *last = take(leaving.status);

    (void)task;
    if (!last)
        return;
    for (size_t i = 0; i < last->account_count; i++)
        last->accounts[i].at_exit = last->accounts[i].live;
    if (is_same_run(leaving.before_teardown, last))
        show_earlier(last, leaving.before_teardown);
    cmt_alarm_at_exit(last, cmt_store_put(last, true));
    cmt_snapshot_free(last);
}

/* But for our dump the first to leave would have ended the process, so its status must stand. */
static void let_the_first_leave(void)
{
    uint64_t deadline_ns = cmt_clock_now_ns() + 5 * CMT_SECOND_NS;
    atomic_uint never = 0;

    while (cmt_clock_wait(&never, 0, deadline_ns))
        continue;
}

void cmt_dump_exit(int status)
{
    static CMT_THREAD_LOCAL bool is_first;

    if (!can_dump() || is_first)
        return;
    if (atomic_exchange(&leaving.ending, true)) {
        let_the_first_leave();
        return;
    }
    is_first = true;
    cmt_life_begin_exit();
    leaving.status = status & 0xff;
    leaving.write_task.run = write_exit;
    cmt_writer_await(&leaving.write_task);
}
