/* Starting the tracer, and giving the writer its chores. */
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "interpose/base/clock.h"
#include "interpose/base/options.h"
#include "interpose/base/warn.h"
#include "interpose/dump/alarm.h"
#include "interpose/dump/chores.h"
#include "interpose/dump/dump.h"
#include "interpose/dump/life.h"
#include "interpose/dump/store.h"
#include "interpose/dump/walks.h"
#include "interpose/dump/writer.h"
#include "interpose/loader/imports.h"
#include "interpose/probe/driver.h"
#include "interpose/probe/gpus.h"
#include "interpose/probe/proc.h"
#include "interpose/probe/self.h"
#include "interpose/record/record.h"
#include "interpose/stack/stack.h"

static void *call_exit(void *unused)
{
    (void)unused;
    exit(0);
}

/*
 * A process whose main thread called pthread_exit ends with its last thread, and ours must not be
 * what keeps it alive. exit() waits for the writer, so it needs yet another thread.
 */
static void end_if_alone(const struct cmt_stat *stat)
{
    pthread_t thread;

    if (stat->state == 'Z' && stat->thread_count == 1 + cmt_worker_count())
        pthread_create(&thread, NULL, call_exit, NULL);
}

static uint64_t tick(void)
{
    struct cmt_stat stat = {0};

    if (cmt_dump_is_exiting())
        return CMT_NEVER;
    cmt_exit_tick();
    cmt_alarm_tick();
    cmt_orders_tick();
    cmt_proc_stat(0, &stat);
    end_if_alone(&stat);
    return cmt_checkpoints_tick(stat.resident_bytes);
}

/* Not at the fork: most children never use CUDA, and need not copy a page on our account. */
static void abandon_parent(void)
{
    extern char __start_cmt_process_local[], __stop_cmt_process_local[];

    memset(__start_cmt_process_local, 0, __stop_cmt_process_local - __start_cmt_process_local);
    cmt_probe_forget_contexts();
}

/* For an exit() on another thread than the main one, which hooks/process.c does not see. */
static void begin_exit_late(void)
{
    cmt_imports_bypass_wrappers();
    cmt_dump_begin_exit(false);
}

static bool start(void)
{
    const struct cmt_options *options = cmt_options();

    if (options->disabled)
        return false;
    cmt_options_complain(cmt_warn);
    if (cmt_dump_is_inherited())
        abandon_parent();
    else
        cmt_stack_configure((struct cmt_stack_settings){
            options->python_stacks, options->native_stacks, options->only_libunwind});
    cmt_imports_plan();
    cmt_record_start();
    cmt_probe_environment();
    cmt_checkpoints_reset();
    cmt_writer.is_trusted = true;

    int result = cmt_gpus_start();

    result = result ? result : cmt_store_start();
    result = result ? result : cmt_worker_start(&cmt_writer, "cumemtrace", tick);
    if (result) {
        cmt_warn("cannot start a thread (%s), so nothing is traced", strerror(-result));
        return false;
    }
    cmt_orders_listen();
    cmt_walks_start();
    atexit(begin_exit_late);
    return true;
}

bool cmt_dump_start(void)
{
    return cmt_life_begin(start);
}

void cmt_dump_before_context(uint32_t ordinal)
{
    cmt_probe_environment();
    cmt_probe_driver_version();
    if (cmt_life_is_here())
        cmt_gpus_before_context(ordinal);
}

void cmt_dump_after_context(uint32_t ordinal)
{
    cmt_gpus_after_context(ordinal);
    cmt_checkpoints_hurry();
}
