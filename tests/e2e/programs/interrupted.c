/* A signal handler calls exit() in the middle of the tracer's work, and an exit handler uses CUDA.
 */
#include "cuda_test.h"

#include <pthread.h>
#include <signal.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

static __thread int is_clock_armed, locks_left;
static void *pointers[2];

/* The tracer reads the coarse clock for each event. */
int clock_gettime(clockid_t clock, struct timespec *time)
{
    if (is_clock_armed && clock == CLOCK_MONOTONIC_COARSE) {
        is_clock_armed = 0;
        raise(SIGINT);
    }
    return (int)syscall(SYS_clock_gettime, clock, time);
}

int pthread_mutex_trylock(pthread_mutex_t *mutex)
{
    static __thread pthread_mutex_t *previous;
    int result = pthread_mutex_timedlock(mutex, &(struct timespec){0});
    Dl_info owner;

    if (result == 0 && locks_left && mutex != previous && dladdr(mutex, &owner) &&
        strstr(owner.dli_fname, "libcumemtrace")) {
        previous = mutex;
        if (!--locks_left)
            raise(SIGINT);
    }
    return result;
}

static void *replace(void *pointer)
{
    OK(cudaFree(pointer));
    OK(cudaMalloc(&pointer, 2 * MiB));
    return NULL;
}

static void clean_up(void)
{
    pthread_t thread;

    pthread_create(&thread, NULL, replace, pointers[1]);
    pthread_join(thread, NULL);
}

static void leave(int number)
{
    exit(128 + number); /* NOLINT(bugprone-signal-handler,cert-sig30-c,cert-msc54-cpp) */
}

/* An allocation from a new place adds a stack, and a synchronisation looks at the recorder. */
static void take_locks(int count)
{
    locks_left = count;
    OK(cudaMalloc(&pointers[0], MiB));
    OK(cudaDeviceSynchronize());
}

static void first_lock(void)
{
    take_locks(1);
}

static void second_lock(void)
{
    take_locks(2);
}

static void event(void)
{
    is_clock_armed = 1;
    OK(cudaFree(pointers[0]));
}

int main(int count, char **arguments)
{
    static const struct scenario scenarios[] = {
        SCENARIO(first_lock), SCENARIO(second_lock), SCENARIO(event), {0}};

    (void)count;
    for (size_t i = 0; i < 2; i++)
        OK(cudaMalloc(&pointers[i], MiB));
    atexit(clean_up);
    signal(SIGINT, leave);
    return run_scenario(scenarios, arguments);
}
