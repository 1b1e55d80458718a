/*
 * Threads take turns, and each frees what another allocated, so that addresses are reused at once.
 * In any other order these events would give another total, or another peak. Three sets of threads
 * run one after the other, and each thread makes one free that fails.
 */
#include "cuda_test.h"

#include <pthread.h>
#include <semaphore.h>

enum {
    MOST_THREADS = 64,
    TURN_COUNT = 3000,
};

static sem_t batons[MOST_THREADS];
static int thread_count;
static unsigned seed = 1;
static void *buffers[4];

static void replace_a_buffer(void)
{
    void **buffer = &buffers[rand_r(&seed) % 4];

    OK(cudaFree(*buffer));
    OK(cudaMalloc(buffer, (1 + (size_t)rand_r(&seed) % 1000) * MiB));
}

static void *run(void *argument)
{
    int number = (int)(intptr_t)argument, turn_count = TURN_COUNT / thread_count;

    for (int turn = 0; turn < turn_count; turn++) {
        sem_wait(&batons[number]);
        for (int left = rand_r(&seed) % 3; left >= 0; left--)
            replace_a_buffer();
        if (turn == turn_count / 2)
            RETURNS(cudaErrorInvalidValue, cudaFreeHost(buffers[0]));
        sem_post(&batons[(number + 1) % thread_count]);
    }
    return NULL;
}

int main(int count, char **arguments)
{
    pthread_t threads[MOST_THREADS];

    thread_count = count > 1 ? atoi(arguments[1]) : 2;
    for (int i = 0; i < thread_count; i++)
        sem_init(&batons[i], 0, i == 0);
    for (int set = 0; set < 3; set++) {
        for (intptr_t i = 0; i < thread_count; i++)
            OK(pthread_create(&threads[i], NULL, run, (void *)i));
        for (int i = 0; i < thread_count; i++)
            pthread_join(threads[i], NULL);
        if (set)
            mark_step();
    }
    return 0;
}
