/*
 * growth SECONDS END HABIT...: 200 steps, in each of which every habit takes its turn. Over a
 * minute, the seconds are skipped, not slept. END is "exit"; "free", as when main() returns; or
 * "wait", which prints "waiting" and waits for the end of the input.
 */
#include "cuda_test.h"
#include "fast_clock.h"
#include "tests/sim/c10/c10.h"

enum {
    STEPS = 200
};

static CUdeviceptr kept[STEPS];

static void pile(int step)
{
    OK(cuMemAlloc_v2(&kept[step], MiB)); /* the pile's line */
}

static void pinned(int step)
{
    void *address;

    OK(cuMemHostAlloc(&address, 64 << 10, step & 0));
}

static void managed(int step)
{
    CUdeviceptr address;

    if (step % 10 == 0)
        OK(cuMemAllocManaged(&address, MiB, CU_MEM_ATTACH_GLOBAL));
}

static void stream_ordered(int step)
{
    void *address;

    if (step >= STEPS / 2)
        OK(cudaMallocAsync(&address, 2 * MiB, NULL));
}

static void regrown(int step)
{
    static void *buffer;

    OK(cudaFree(buffer));
    OK(cudaMalloc(&buffer, (size_t)(step + 1) * (256 << 10)));
}

/* Each step's 512 bytes come from the line that also makes up to 64 MiB of short-lived tensors. */
static void under_churn(int step)
{
    static void *recent[5];

    for (int i = 0; i < 2; i++) {
        void *tensor = c10_allocate(i ? 512 : MiB + (size_t)rand() % (12 * MiB));

        if (!i) {
            c10_free(recent[step % 5]);
            recent[step % 5] = tensor;
        }
    }
}

static void warm_up(int step)
{
    CUdeviceptr address;

    if (step < STEPS / 5)
        OK(cuMemAlloc_v2(&address, 4 * MiB));
}

static void queue(int step)
{
    static CUdeviceptr slots[STEPS / 4];
    CUdeviceptr *slot = &slots[step % (STEPS / 4)];

    if (*slot)
        OK(cuMemFree_v2(*slot));
    OK(cuMemAlloc_v2(slot, MiB));
}

static void sawtooth(int step)
{
    static CUdeviceptr epoch[STEPS / 5];

    for (int i = 0; step && step % (STEPS / 5) == 0 && i < STEPS / 5; i++)
        OK(cuMemFree_v2(epoch[i]));
    OK(cuMemAlloc_v2(&epoch[step % (STEPS / 5)], MiB));
}

static void one_step(int step)
{
    CUdeviceptr address;

    if (step == STEPS * 2 / 3)
        OK(cuMemAlloc_v2(&address, 256 * MiB));
}

/* Each stream gets a region of its own, which no other can reuse. */
static void idle_cache(int step)
{
    if (step % 4 == 0)
        c10_free(c10_allocate_on(12 * MiB, step));
}

/* Overhead is sampled, and so there must be dumps along the way. */
static void modules(int step)
{
    CUmodule module;

    OK(cuModuleLoadData(&module, ""));
    if (step % 10 == 0)
        mark_step();
}

static const struct {
    const char *name;
    void (*take_turn)(int step);
} habits[] = {
    SCENARIO(pile),     SCENARIO(pinned),      SCENARIO(managed),    SCENARIO(stream_ordered),
    SCENARIO(regrown),  SCENARIO(under_churn), SCENARIO(warm_up),    SCENARIO(queue),
    SCENARIO(sawtooth), SCENARIO(one_step),    SCENARIO(idle_cache), SCENARIO(modules),
};

int main(int count, char **arguments)
{
    double seconds = atof(arguments[1]);

    use_primary(0);

    uint64_t start_ns = now_ns();

    for (int step = 0; step < STEPS; step++) {
        uint64_t due_ns = start_ns + (uint64_t)(seconds * 1e9 * step / STEPS), at_ns = now_ns();

        if (at_ns < due_ns && seconds > 60)
            skipped_ns += due_ns - at_ns;
        else if (at_ns < due_ns)
            usleep((useconds_t)((due_ns - at_ns) / 1000));
        for (int i = 3; i < count; i++)
            for (size_t j = 0; j < sizeof(habits) / sizeof(*habits); j++)
                if (!strcmp(arguments[i], habits[j].name))
                    habits[j].take_turn(step);
    }
    for (int step = 0; step < STEPS && kept[step] && !strcmp(arguments[2], "free"); step++)
        OK(cuMemFree_v2(kept[step]));
    if (!strcmp(arguments[2], "wait")) {
        puts("waiting");
        fflush(stdout);
        while (getchar() != EOF)
            continue;
    }
    return 0;
}
