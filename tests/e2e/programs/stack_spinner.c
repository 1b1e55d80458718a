/* Threads that take stacks for ever, and that a timer stops for a while at any instruction. */
#include <assert.h>
#include <signal.h>
#include <stdatomic.h>
#include <time.h>
#include <unistd.h>

#include "tests/stack/probe.h"

static atomic_int spinners;

static __thread timer_t timer;

static void run_briefly(void)
{
    timer_settime(timer, 0, &(struct itimerspec){.it_value.tv_nsec = 50000}, NULL);
}

static void doze(int number)
{
    (void)number;
    usleep(5000);
    run_briefly();
}

void spin(void)
{
    struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID, .sigev_signo = SIGUSR1};

    event._sigev_un._tid = gettid();
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = doze}, NULL);
    assert(timer_create(CLOCK_MONOTONIC, &event, &timer) == 0);
    assert(probe_capture() && probe_capture_light());
    run_briefly();
    for (spinners++;;)
        probe_capture_light();
}

void wait_for_spinners(int count)
{
    while (spinners < count)
        usleep(1000);
    usleep(5000);
}

/* Gives the threads time to wake among what the interpreter has freed. */
__attribute__((destructor)) static void linger(void)
{
    assert(probe_python_is_finalizing());
    usleep(10000);
}
