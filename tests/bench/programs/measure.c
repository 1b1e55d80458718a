/*
 * measure COUNT PRELOAD COMMAND...: runs COMMAND that many times, and then prints the mean elapsed
 * and CPU time of it and its children in nanoseconds, and their largest resident size in bytes. It
 * is in C because a child's size is never given as less than its parent's.
 */
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static double nanoseconds(struct timeval time)
{
    return (double)time.tv_sec * 1e9 + (double)time.tv_usec * 1e3;
}

int main(int argc, char **argv)
{
    struct timespec start, end;
    long count = argc > 3 ? strtol(argv[1], NULL, 10) : 0;
    struct rusage usage;

    if (count < 1 || setenv("LD_PRELOAD", argv[2], 1) != 0)
        return 2;
    clock_gettime(CLOCK_MONOTONIC, &start);
    for (long i = 0; i < count; i++) {
        pid_t child;
        int status;

        if (posix_spawnp(&child, argv[3], NULL, NULL, argv + 3, environ) != 0 ||
            waitpid(child, &status, 0) != child || status != 0) {
            fprintf(stderr, "measure: %s is missing or failed\n", argv[3]);
            return 1;
        }
    }
    clock_gettime(CLOCK_MONOTONIC, &end);
    printf("elapsed_ns %ld\n",
           ((end.tv_sec - start.tv_sec) * 1000000000 + end.tv_nsec - start.tv_nsec) / count);
    getrusage(RUSAGE_CHILDREN, &usage);
    printf("cpu_ns %f\n",
           (nanoseconds(usage.ru_utime) + nanoseconds(usage.ru_stime)) / (double)count);
    printf("peak_bytes %ld\n", usage.ru_maxrss * 1024);
    return 0;
}
