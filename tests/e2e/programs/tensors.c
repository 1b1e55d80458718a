/* Tensors from the stand-in allocator. It prints its own totals at each mark. */
#include "cuda_test.h"

#include "tests/sim/c10/c10.h"

static void mark_totals(void)
{
    mark_step();
    printf("%zu %zu %ld\n", c10_allocated_bytes(0), c10_reserved_bytes(0), c10_reports_received());
}

static void churn(void)
{
    static void *tensors[200];
    unsigned seed = 1;

    for (int step = 1; step <= 4000; step++) {
        void **tensor = &tensors[rand_r(&seed) % 200];
        size_t limit_bytes = (size_t)512 << rand_r(&seed) % 18;

        c10_free(*tensor);
        *tensor = c10_allocate_on(1 + rand_r(&seed) % limit_bytes, step % 3);
        if (step % 700 == 0)
            c10_empty_cache();
        if (step % 500 == 0)
            mark_totals();
    }
}

/* On a GPU with room for one of the two, the second fits once the cache is dropped. */
static void retry(void)
{
    c10_free(c10_allocate_on(600 * MiB, 1));
    RETURNS(1, c10_allocate(620 * MiB) != NULL);
    mark_totals();
}

static void cpu_tensor(void)
{
    static char memory[4096];

    c10_allocate(MiB);
    c10_report_usage(memory, sizeof(memory), sizeof(memory), 0, (struct c10_device){0, -1});
    mark_totals();
}

int main(int count, char **arguments)
{
    static const struct scenario scenarios[] = {
        SCENARIO(churn), SCENARIO(retry), SCENARIO(cpu_tensor), {0}};

    return run_scenario(scenarios, arguments);
}
