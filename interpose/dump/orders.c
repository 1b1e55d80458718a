/* Dumps that are asked for: by a failure, the program, a signal or `cumemtrace dump`. */
#include "interpose/dump/chores.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "interpose/base/clock.h"
#include "interpose/base/options.h"
#include "interpose/base/thread.h"
#include "interpose/dump/alarm.h"
#include "interpose/dump/dump.h"
#include "interpose/dump/life.h"
#include "interpose/dump/store.h"
#include "interpose/dump/walks.h"
#include "interpose/dump/writer.h"
#include "interpose/probe/gpus.h"
#include "interpose/record/record.h"

struct order {
    struct cmt_task task;
    struct cmt_snapshot *snapshot;
    struct cmt_walk_plan plan;
    int result;
};

static void write_order(struct cmt_task *task)
{
    struct order *order = (struct order *)task;
    struct cmt_snapshot *snapshot = order->snapshot;

    cmt_gpus_read(snapshot->moment.reason);
    order->result = cmt_writer_complete(snapshot);
    if (order->result) {
        cmt_snapshot_free(snapshot);
        return;
    }
    order->result = cmt_store_put(snapshot, true);
    if (snapshot->moment.reason == CMT_REASON_FAILURE)
        cmt_alarm_raise(snapshot, order->result, order->plan.hold_ns);
    cmt_walks_take_over(snapshot, &order->plan);
}

/* Has the snapshot written, waits for that, and frees it. */
static int place(struct cmt_snapshot *snapshot)
{
    struct order *order = malloc(sizeof(*order));
    struct cmt_failure failure =
        snapshot->moment.reason == CMT_REASON_FAILURE ? snapshot->failure : (struct cmt_failure){0};

    if (!order) {
        cmt_alarm_headline(&failure);
        cmt_snapshot_free(snapshot);
        return cmt_store_lost();
    }
    *order = (struct order){
        {.run = write_order, .release = free}, snapshot, cmt_walks_plan(snapshot), 0};

    int result = cmt_writer_await(&order->task) ? order->result : -ETIMEDOUT;

    if (!order->task.done || result == -ENOMEM)
        cmt_alarm_headline(&failure);
    else if (result != -ETIMEDOUT)
        cmt_walks_follow(&order->plan);
    cmt_task_drop(&order->task);
    return result;
}

/* The tables are copied here and now, before an exception can unwind what they show. */
static int copy_tables(enum cmt_reason reason, struct cmt_snapshot **snapshot)
{
    *snapshot = NULL;
    if (!cmt_life_is_here())
        return -ECHILD;
    /* Snapshots must not pile up behind a writer that is stuck. */
    if (cmt_worker_is_late(&cmt_writer) && cmt_writer.backlog > cmt_options()->keep_count)
        return -ETIMEDOUT;
    cmt_gpus_ask_driver();
    *snapshot = cmt_record_snapshot(reason, CMT_NONE);
    return *snapshot ? 0 : cmt_store_lost();
}

void cmt_dump_failure(const struct cmt_failure *failure)
{
    struct cmt_snapshot *snapshot;

    if (copy_tables(CMT_REASON_FAILURE, &snapshot) == 0)
        place(snapshot);
    else
        cmt_alarm_unrecorded(failure);
}

int cmt_dump_request(const char *label)
{
    struct cmt_snapshot *snapshot;
    int result = copy_tables(CMT_REASON_REQUEST, &snapshot);

    if (result)
        return result;
    snapshot->moment.label = cmt_arena_printf(&snapshot->arena, "%.1000s", label);
    return place(snapshot);
}

static struct {
    atomic_bool signalled;
    uint64_t poll_due_ns;
    char answered[CMT_REQUEST_TOKEN_BYTES + 1];
} requests CMT_PROCESS_LOCAL;

/* What the program had installed. A forked child keeps it, along with our handler. */
static struct sigaction displaced;

static void on_signal(int number, siginfo_t *info, void *context)
{
    requests.signalled = true;
    cmt_worker_wake(&cmt_writer);
    if (displaced.sa_handler == SIG_DFL || displaced.sa_handler == SIG_IGN)
        return;
    if (displaced.sa_flags & SA_SIGINFO)
        displaced.sa_sigaction(number, info, context);
    else
        displaced.sa_handler(number);
}

void cmt_orders_listen(void)
{
    int number = cmt_options()->signal_number;
    struct sigaction action;

    if (!number || sigaction(number, NULL, &action) != 0 || action.sa_sigaction == on_signal)
        return;
    displaced = action;
    if (action.sa_handler == SIG_DFL || action.sa_handler == SIG_IGN)
        action.sa_flags = SA_RESTART;
    action.sa_flags |= SA_SIGINFO;
    action.sa_sigaction = on_signal;
    sigaction(number, &action, NULL);
}

void cmt_orders_tick(void)
{
    char token[sizeof(requests.answered)];
    uint64_t now_ns = cmt_clock_now_ns();

    cmt_walks_tick(false);
    if (!cmt_walks_are_busy() && atomic_exchange(&requests.signalled, false))
        cmt_walks_answer("signal");
    if (!cmt_walks_are_busy() && cmt_store_take_request(token) &&
        strcmp(token, requests.answered) != 0) {
        memcpy(requests.answered, token, sizeof(token));
        cmt_walks_answer(token);
    }
    if (now_ns >= requests.poll_due_ns) {
        requests.poll_due_ns = now_ns + CMT_REQUEST_POLL_NS;
        cmt_store_look_for_request();
    }
}
