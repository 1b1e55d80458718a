/* A signal handler calls exit() in the middle of the tracer's work, which reads the coarse clock.
 */
#include "cuda_test.h"

#include <pthread.h>
#include <signal.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

static __thread int is_armed;
static void *pointers[3];

int clock_gettime(clockid_t clock, struct timespec *time)
{
    if (is_armed && clock == CLOCK_MONOTONIC_COARSE) {
        is_armed = 0;
        raise(SIGINT);
    }
    return (int)syscall(SYS_clock_gettime, clock, time);
}

static void *release(void *pointer)
{
    OK(cudaFree(pointer));
    return NULL;
}

static void clean_up(void)
{
    pthread_t thread;

    release(pointers[1]);
    pthread_create(&thread, NULL, release, pointers[2]);
    pthread_join(thread, NULL);
}

static void leave(int number)
{
    exit(128 + number); /* NOLINT(bugprone-signal-handler,cert-sig30-c,cert-msc54-cpp) */
}

int main(void)
{
    for (size_t i = 0; i < 3; i++)
        OK(cudaMalloc(&pointers[i], MiB));
    atexit(clean_up);
    signal(SIGINT, leave);
    is_armed = 1;
    release(pointers[0]);
    return 0;
}
