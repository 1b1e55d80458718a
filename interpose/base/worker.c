#include "interpose/base/worker.h"

#include <errno.h>
#include <link.h>
#include <locale.h>
#include <pthread.h>
#include <signal.h>

#include "interpose/base/clock.h"
#include "interpose/base/gate.h"
#include "interpose/base/thread.h"
#include "lib/base/macros.h"
#include "lib/base/units.h"

/* A task that ends within this shows that a stall is over; and so does a long time without a task.
 */
#define QUICK_NS CMT_SECOND_NS
#define LATE_FOR_NS CMT_MINUTE_NS

/* Well below the usual 8 MiB, for programs that run close to `ulimit -v`. */
#define STACK_BYTES CMT_MIB

/* More CPU time than a thread spends on waking up and going back to sleep. */
#define PROGRESS_NS (CMT_MILLISECOND_NS / 2)
#define LONGEST_WORK_NS (2 * CMT_MINUTE_NS)

static atomic_uint progress_count;
static atomic_uint worker_count CMT_PROCESS_LOCAL;

static struct cmt_task *take_oldest_first(struct cmt_worker *worker)
{
    struct cmt_task *newest = atomic_exchange(&worker->inbox, NULL);
    struct cmt_task *oldest = NULL;

    while (newest) {
        struct cmt_task *task = newest;

        newest = task->next;
        task->next = oldest;
        oldest = task;
    }
    return oldest;
}

static void run_task(struct cmt_worker *worker, struct cmt_task *task)
{
    worker->busy_since_ns = cmt_clock_now_ns();
    task->run(task);
    if (cmt_worker_busy_ns(worker) < QUICK_NS)
        worker->missed_ns = 0;
    worker->busy_since_ns = 0;
    worker->backlog--;
    task->done = true;
    cmt_clock_wake(&task->done);
    cmt_task_drop(task);
}

static void *work(void *argument)
{
    struct cmt_worker *worker = argument;

    pthread_setname_np(pthread_self(), worker->name);
    /* In any other locale strerror reads the environment, which setenv may be moving. */
    uselocale(newlocale(LC_ALL_MASK, "C", 0));
    for (;;) {
        unsigned bell = worker->bell;

        for (struct cmt_task *task = take_oldest_first(worker), *next; task; task = next) {
            next = task->next;
            run_task(worker, task);
        }
        cmt_clock_wait(&worker->bell, bell, worker->tick ? worker->tick() : CMT_NEVER);
    }
    return NULL;
}

/* The program's thread-local variables come out of every thread's stack. */
static int add_thread_storage(struct dl_phdr_info *module, size_t size, void *stack_bytes)
{
    (void)size;
    for (size_t i = 0; i < module->dlpi_phnum; i++)
        if (module->dlpi_phdr[i].p_type == PT_TLS)
            *(size_t *)stack_bytes += module->dlpi_phdr[i].p_memsz + module->dlpi_phdr[i].p_align;
    return 0;
}

int cmt_worker_start(struct cmt_worker *worker, const char *name, uint64_t (*tick)(void))
{
    pthread_attr_t attributes;
    pthread_t thread;
    sigset_t all, mask;
    size_t stack_bytes = STACK_BYTES;

    cmt_gate_enter();
    dl_iterate_phdr(add_thread_storage, &stack_bytes);
    cmt_gate_leave();
    worker->name = name;
    worker->tick = tick;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, stack_bytes);
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &mask);

    int error = pthread_create(&thread, &attributes, work, worker);

    /* A tunable can make glibc set aside more still. */
    if (error == EINVAL)
        error = pthread_create(&thread, NULL, work, worker);
    pthread_sigmask(SIG_SETMASK, &mask, NULL);
    pthread_attr_destroy(&attributes);
    if (error)
        return -error;
    pthread_getcpuclockid(thread, &worker->cpu_clock);
    pthread_detach(thread);
    worker->started = true;
    worker_count++;
    return 0;
}

unsigned cmt_worker_count(void)
{
    return worker_count;
}

void cmt_worker_wake(struct cmt_worker *worker)
{
    worker->bell++;
    cmt_clock_wake(&worker->bell);
}

void cmt_worker_submit(struct cmt_worker *worker, struct cmt_task *task)
{
    task->holders = 2;
    task->done = false;
    task->next = worker->inbox;
    worker->backlog++;
    while (!atomic_compare_exchange_weak(&worker->inbox, &task->next, task))
        continue;
    cmt_worker_wake(worker);
}

bool cmt_worker_is_late(const struct cmt_worker *worker)
{
    uint64_t missed_ns = worker->missed_ns;

    return missed_ns &&
           (cmt_clock_now_ns() - missed_ns < LATE_FOR_NS || cmt_worker_busy_ns(worker) > QUICK_NS);
}

void cmt_worker_show_progress(void)
{
    progress_count++;
}

static uint64_t work_done_ns(const struct cmt_worker *worker)
{
    struct timespec time = {0};

    if (!worker->is_trusted)
        return 0;
    clock_gettime(worker->cpu_clock, &time);
    return (uint64_t)time.tv_sec * CMT_SECOND_NS + (uint64_t)time.tv_nsec +
           progress_count * PROGRESS_NS;
}

static bool is_done_within(const struct cmt_worker *worker, struct cmt_task *task,
                           uint64_t patience_ns)
{
    uint64_t left_ns = patience_ns, waited_ns = 0;

    while (!task->done) {
        uint64_t work_ns = work_done_ns(worker), before_ns = left_ns;

        if (!cmt_clock_wait_running(&task->done, false, &left_ns))
            return false;
        waited_ns += before_ns - left_ns;
        if (waited_ns < LONGEST_WORK_NS && work_done_ns(worker) - work_ns >= PROGRESS_NS)
            left_ns = patience_ns;
    }
    return true;
}

bool cmt_worker_is_stuck(struct cmt_worker *worker, uint64_t limit_ns)
{
    uint64_t since_ns = worker->busy_since_ns, patience_ns = QUICK_NS;
    atomic_uint never = 0;

    if (cmt_worker_busy_ns(worker) <= limit_ns)
        return false;
    while (worker->stuck_since_ns != since_ns && worker->busy_since_ns == since_ns &&
           cmt_clock_wait_running(&never, 0, &patience_ns))
        continue;
    worker->stuck_since_ns = since_ns;
    return worker->busy_since_ns == since_ns;
}

bool cmt_worker_wait(struct cmt_worker *worker, struct cmt_task *task, uint64_t patience_ns)
{
    /* This long shows whether a stall is over. */
    uint64_t trial_ns = QUICK_NS - CMT_MIN(cmt_worker_busy_ns(worker), QUICK_NS);

    trial_ns = CMT_MIN(trial_ns, patience_ns);
    if (worker->started &&
        (is_done_within(worker, task, trial_ns) ||
         (!cmt_worker_is_late(worker) && is_done_within(worker, task, patience_ns - trial_ns))))
        return true;
    worker->missed_ns = cmt_clock_now_ns();
    return false;
}

void cmt_task_drop(struct cmt_task *task)
{
    if (--task->holders == 0 && task->release)
        task->release(task);
}

uint64_t cmt_worker_busy_ns(const struct cmt_worker *worker)
{
    uint64_t since_ns = worker->busy_since_ns;

    return since_ns ? cmt_clock_now_ns() - since_ns : 0;
}
