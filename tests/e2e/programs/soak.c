/*
 * soak training EVENTS: allocates and frees tensors as a training job would, from 256 stacks and
 * over three simulated weeks. At each tenth of the way it dumps, and prints its resident bytes.
 * soak stacks COUNT: allocates from that many different stacks, keeping every 64th block.
 */
#include "cuda_test.h"
#include "fast_clock.h"
#include "tests/sim/c10/c10.h"

enum {
    PATH_BITS = 8,
    WEIGHTS = 2048,
    ACTIVATIONS = 512,
    MARKS = 10,
};

#define RUN_NS (21 * 86400 * 1000000000ull)

/* Each `path` of `bits` is a stack of its own. */
static void *allocate_from(unsigned path, int bits, size_t bytes)
{
    void *tensor;

    if (!bits)
        tensor = c10_allocate(bytes);
    else if (path & 1)
        tensor = allocate_from(path >> 1, bits - 1, bytes);
    else
        tensor = allocate_from(path / 2, bits - 1, bytes);
    OK(!tensor);
    return tensor;
}

static void report(int number)
{
    FILE *file = fopen("/proc/self/statm", "r");
    size_t pages = 0;
    char label[32];

    snprintf(label, sizeof(label), "mark-%02d", number);
    mark(label);
    OK(fscanf(file, "%*u %zu", &pages) != 1);
    fclose(file);
    printf("resident %zu allocated %zu\n", pages * (size_t)getpagesize(), c10_allocated_bytes(0));
}

static void train(uint64_t events)
{
    uint64_t steps = events / (2 * ACTIVATIONS) / MARKS + 1;
    void *activations[ACTIVATIONS];

    for (unsigned i = 0; i < WEIGHTS; i++)
        allocate_from(i, 2, 2 * MiB);
    for (int number = 1; number <= MARKS; number++) {
        for (uint64_t step = 0; step < steps; step++) {
            size_t length = 1 + (size_t)rand() % 8;

            for (unsigned i = 0; i < ACTIVATIONS; i++)
                activations[i] = allocate_from(i, PATH_BITS, length * (i % 16 + 1) * 4096);
            skipped_ns += RUN_NS / MARKS / steps;
            for (unsigned i = ACTIVATIONS; i--;)
                c10_free(activations[i]);
        }
        report(number);
    }
}

static void wander(unsigned count)
{
    for (unsigned path = 0; path < count; path++) {
        void *tensor = allocate_from(path * 2654435761u, 21, 512);

        if (path % 64)
            c10_free(tensor);
        if ((path + 1) % (count / 4) == 0)
            report((int)((path + 1) / (count / 4)));
    }
}

int main(int count, char **arguments)
{
    if (count != 3)
        return 2;
    if (!strcmp(arguments[1], "training"))
        train(strtoull(arguments[2], NULL, 10));
    else
        wander((unsigned)atoi(arguments[2]));
    printf("events %ld\n", c10_reports_received());
    return 0;
}
