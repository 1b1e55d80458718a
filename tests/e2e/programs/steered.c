/*
 * Takes 1 MiB, prints "ready TIME" with the time just before it first used CUDA, and obeys lines:
 * "take MIB"; "churn" and "rest", which start and stop a thread that keeps 2,000 blocks turning
 * over; "mark LABEL". It prints "done N" after the Nth.
 */
#include "cuda_test.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <time.h>
#include <unistd.h>

static atomic_bool churning;

static void *churn(void *unused)
{
    static CUdeviceptr blocks[2000];

    use_primary(0);
    for (size_t i = 0; churning; i++) {
        CUdeviceptr *block = &blocks[i % (sizeof(blocks) / sizeof(*blocks))];

        if (*block)
            OK(cuMemFree_v2(*block));
        OK(cuMemAlloc_v2(block, 4096));
        if (i >= sizeof(blocks) / sizeof(*blocks))
            usleep(2000);
    }
    return unused;
}

static void take(size_t bytes)
{
    CUdeviceptr address;

    OK(cuMemAlloc_v2(&address, bytes));
}

int main(void)
{
    struct timespec start;
    pthread_t thread = 0;
    char line[64], label[64];
    size_t size;

    setlinebuf(stdout);
    clock_gettime(CLOCK_REALTIME, &start);
    use_primary(0);
    take(MiB);
    printf("ready %ld.%09ld\n", (long)start.tv_sec, start.tv_nsec);
    for (int count = 1; fgets(line, sizeof(line), stdin); count++) {
        if (sscanf(line, "take %zu", &size) == 1) {
            take(size * MiB);
        } else if (sscanf(line, "mark %63s", label) == 1) {
            mark(label);
        } else if (!strcmp(line, "churn\n")) {
            churning = true;
            pthread_create(&thread, NULL, churn, NULL);
        } else if (atomic_exchange(&churning, false)) {
            pthread_join(thread, NULL);
        }
        printf("done %d\n", count);
    }
    if (atomic_exchange(&churning, false))
        pthread_join(thread, NULL);
    return 0;
}
