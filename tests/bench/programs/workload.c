/*
 * Allocations under 32 native frames, from up to 100,000 stacks. Stack N asks for N + 16 bytes.
 *
 *   workload pairs cuda|malloc STACKS THREADS PAIRS   allocates and frees, in a random order
 *   workload hold STACKS BLOCKS                       keeps blocks, then dumps
 *   workload churn STACKS BLOCKS                      the same, and allocates during the dump
 *
 * The last two print what they measured as lines of a name and a number.
 */
#include <cuda.h>
#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum {
    STEPS = 26,          /* the other 6 are _start, two of libc's, main, the loop and the leaf */
    STEPS_PER_DIGIT = 5, /* every fifth step is chosen by a digit of the stack's number */
    SMALLEST_BYTES = 16,
    MAX_THREADS = 8,
};

struct request {
    unsigned char steps[STEPS];
    size_t size_bytes;
    bool keep;
};

static bool with_malloc;
static atomic_bool dumping;
static long stack_count, pair_count;

static int descend(const struct request *request, int level);

static __attribute__((noinline)) int allocate(const struct request *request)
{
    CUdeviceptr address;

    if (with_malloc) {
        void *volatile memory = malloc(request->size_bytes);

        free(memory);
        return 0;
    }
    if (cuMemAlloc(&address, request->size_bytes) || (!request->keep && cuMemFree(address)))
        abort();
    return 0;
}

#define EACH_DIGIT(X) X(0) X(1) X(2) X(3) X(4) X(5) X(6) X(7) X(8) X(9)
#define DEFINE_STEP(digit)                                                                      \
    static __attribute__((noinline)) int step_##digit(const struct request *request, int level) \
    {                                                                                           \
        return descend(request, level + 1) + (digit) + 1;                                       \
    }
#define LIST_STEP(digit) step_##digit,
EACH_DIGIT(DEFINE_STEP)

static inline __attribute__((always_inline)) int descend(const struct request *request, int level)
{
    static int (*const steps[])(const struct request *, int) = {EACH_DIGIT(LIST_STEP)};

    return level == STEPS ? allocate(request) : steps[request->steps[level]](request, level);
}

static struct request request_for(long stack, bool keep)
{
    struct request request = {.size_bytes = stack + SMALLEST_BYTES, .keep = keep};

    for (int level = 0; level < STEPS; level++)
        request.steps[level] = level % 10;
    for (int level = STEPS_PER_DIGIT - 1; level < STEPS; level += STEPS_PER_DIGIT, stack /= 10)
        request.steps[level] = stack % 10;
    return request;
}

static void use_gpu(void)
{
    CUcontext context;

    if (cuInit(0) || cuDevicePrimaryCtxRetain(&context, 0) || cuCtxSetCurrent(context))
        abort();
}

static __attribute__((noinline)) void *run_pairs(void *seed)
{
    unsigned state = (size_t)seed;

    if (!with_malloc)
        use_gpu();
    for (long i = 0; i < pair_count; i++) {
        struct request request = request_for(rand_r(&state) % stack_count, false);

        descend(&request, 0);
    }
    return NULL;
}

static long now_ns(clockid_t clock)
{
    struct timespec time;

    clock_gettime(clock, &time);
    return time.tv_sec * 1000000000 + time.tv_nsec;
}

static void print_resident_size(void)
{
    FILE *file = fopen("/proc/self/statm", "r");
    char line[128], *resident;

    if (!file || !fgets(line, sizeof(line), file) || !(resident = strchr(line, ' ')))
        abort();
    printf("resident_bytes %ld\n", strtol(resident, NULL, 10) * getpagesize());
    fclose(file);
}

/* Makes `count` allocations, and more while a dump is under way. Prints the longest that one took.
 */
static __attribute__((noinline)) void time_each(const char *name, long count, bool keep)
{
    long longest_ns = 0, before_ns = now_ns(CLOCK_MONOTONIC);

    for (long i = 0; i < count || dumping; i++) {
        struct request request = request_for(i % stack_count, keep);

        descend(&request, 0);

        long after_ns = now_ns(CLOCK_MONOTONIC);

        /* The very first starts the tracer. */
        if (i && after_ns - before_ns > longest_ns)
            longest_ns = after_ns - before_ns;
        before_ns = after_ns;
    }
    printf("%s %ld\n", name, longest_ns);
}

static void time_dump(void)
{
    int (*dump)(const char *label) = dlsym(RTLD_DEFAULT, "cumemtrace_dump");
    long start_ns = now_ns(CLOCK_PROCESS_CPUTIME_ID);
    int result = dump ? dump("held") : 0;

    /* A busy machine may not finish writing in time, but the pause comes before that. */
    if (result != 0 && !(dumping && result == -ETIMEDOUT))
        abort();
    printf("dump_ns %ld\n", now_ns(CLOCK_PROCESS_CPUTIME_ID) - start_ns);
}

static void *dump_meanwhile(void *unused)
{
    usleep(50000);
    time_dump();
    usleep(50000);
    dumping = false;
    return unused;
}

static long number(const char *text)
{
    return strtol(text, NULL, 10);
}

int main(int argc, char **argv)
{
    pthread_t threads[MAX_THREADS] = {0};

    if (argc == 4) {
        stack_count = number(argv[2]);
        use_gpu();
        time_each("growth_pause_ns", number(argv[3]), true);
        print_resident_size();
        dumping = strcmp(argv[1], "churn") == 0;
        if (!dumping) {
            time_dump();
            return 0;
        }
        pthread_create(&threads[0], NULL, dump_meanwhile, NULL);
        time_each("dump_pause_ns", 0, false);
        return pthread_join(threads[0], NULL);
    }
    if (argc != 6 || strcmp(argv[1], "pairs") != 0 || number(argv[4]) > MAX_THREADS)
        return 2;
    with_malloc = strcmp(argv[2], "malloc") == 0;
    stack_count = number(argv[3]);
    pair_count = number(argv[5]) / number(argv[4]);
    for (long i = 1; i < number(argv[4]); i++)
        pthread_create(&threads[i], NULL, run_pairs, (void *)i);
    run_pairs(NULL);
    for (long i = 1; i < number(argv[4]); i++)
        pthread_join(threads[i], NULL);
    return 0;
}
