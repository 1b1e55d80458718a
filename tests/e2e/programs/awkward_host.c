/* Hosts that fork, jump and exit at the tracer's worst moments. Each also runs untraced. */
#include "cuda_test.h"

#include <link.h>
#include <locale.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "awkward_library.h"

static CUcontext context;

static void fork_and_wait(void)
{
    pid_t child = fork();

    if (!child)
        _exit(0);
    while (waitpid(child, NULL, 0) != child)
        continue;
}

static void fork_in_handler(int number)
{
    (void)number;
    fork_and_wait();
}

static void forks_on_top_of_a_fork(void)
{
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = fork_in_handler}, NULL);
    library_raise_in_next_fork(SIGUSR1);
    fork_and_wait();
    fork_and_wait();
}

static CUresult allocate_at_depth(int depth, size_t size)
{
    CUdeviceptr address;

    return depth ? allocate_at_depth(depth - 1, size) : cuMemAlloc_v2(&address, size);
}

static void allocate_from_new_stacks(void)
{
    OK(cuCtxSetCurrent(context));
    for (int depth = 0; depth < 200; depth++)
        OK(allocate_at_depth(depth, 2 * MiB));
}

static void *allocate_under_its_lock(void *unused)
{
    library_call_during_next_fork(allocate_from_new_stacks);
    return unused;
}

static void forks_while_a_library_allocates(void)
{
    pthread_t thread;

    context = use_primary(0);
    pthread_create(&thread, NULL, allocate_under_its_lock, NULL);
    library_await_locked();
    fork_and_wait();
    pthread_join(thread, NULL);
}

static int pause_in_the_list(struct dl_phdr_info *module, size_t size, void *barrier)
{
    (void)module, (void)size;
    pthread_barrier_wait(barrier);
    pthread_barrier_wait(barrier);
    return 1;
}

static void *list_modules(void *barrier)
{
    dl_iterate_phdr(pause_in_the_list, barrier);
    return NULL;
}

static void forks_while_the_loader_is_locked(void)
{
    pthread_barrier_t barrier;
    pthread_t thread;
    int status;

    OK(cuInit(0));
    pthread_barrier_init(&barrier, NULL, 2);
    pthread_create(&thread, NULL, list_modules, &barrier);
    pthread_barrier_wait(&barrier);
    if (!fork()) {
        RETURNS(CUDA_ERROR_NOT_INITIALIZED, allocate_at_depth(0, MiB));
        _exit(dlsym(RTLD_DEFAULT, "cuMemFree_v2") ? 0 : 1);
    }
    pthread_barrier_wait(&barrier);
    pthread_join(thread, NULL);
    wait(&status);
    RETURNS(0, status);
}

static sigjmp_buf escape;

static void jump(void)
{
    siglongjmp(escape, 1);
}

/* The buffer leaves what the abandoned call had on the stack as it was. */
static void fail_further_down(void)
{
    volatile char untouched[1 << 16];
    void *pointer;

    untouched[0] = 0;
    OK(cudaMalloc(&pointer, 4 * MiB + untouched[0]));
    RETURNS(CUDA_ERROR_OUT_OF_MEMORY, allocate_at_depth(0, 1024 * GiB));
    exit(1);
}

static void jumps_out_of_the_driver(void)
{
    CUdeviceptr address;

    use_primary(0);
    library_call_in_next_allocation(jump);
    if (!sigsetjmp(escape, 1))
        cuMemAlloc_v2(&address, MiB);
    fail_further_down();
}

static void jump_in_handler(int number)
{
    (void)number;
    jump();
}

/* The handler runs wherever the tracer next allocates, or as soon after as the tracer allows. */
static void jumps_out_of_a_malloc(void)
{
    use_primary(0);
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = jump_in_handler}, NULL);
    if (!sigsetjmp(escape, 1)) {
        library_raise_in_next_malloc(SIGALRM);
        for (int depth = 0; depth < 900; depth++)
            OK(allocate_at_depth(depth, 512));
        exit(2);
    }
    fail_further_down();
}

static void prints_and_fails(void)
{
    use_primary(0);
    OK(allocate_at_depth(3, 2 * MiB));
    RETURNS(CUDA_ERROR_OUT_OF_MEMORY, allocate_at_depth(0, 1024 * GiB));
    OK(allocate_at_depth(5, 2 * MiB));
    printf("buffered");
}

static void *call_exit(void *unused)
{
    (void)unused;
    exit(0);
}

static void exits_on_another_thread(void)
{
    pthread_t thread;

    prints_and_fails();
    pthread_create(&thread, NULL, call_exit, NULL);
    pthread_join(thread, NULL);
}

/* To any other thread, this is how the environment looks while setenv moves it. */
static void moves_its_environment(void)
{
    static char *freed[] = {(char *)16, NULL};

    if (!setlocale(LC_ALL, "C.UTF-8"))
        abort();
    use_primary(0);
    environ = freed;
    OK(allocate_at_depth(3, 2 * MiB));
    RETURNS(CUDA_ERROR_OUT_OF_MEMORY, allocate_at_depth(0, 1024 * GiB));
}

int main(int count, char **arguments)
{
    static const struct scenario scenarios[] = {SCENARIO(forks_on_top_of_a_fork),
                                                SCENARIO(forks_while_a_library_allocates),
                                                SCENARIO(forks_while_the_loader_is_locked),
                                                SCENARIO(jumps_out_of_the_driver),
                                                SCENARIO(jumps_out_of_a_malloc),
                                                SCENARIO(prints_and_fails),
                                                SCENARIO(exits_on_another_thread),
                                                SCENARIO(moves_its_environment),
                                                {0}};

    (void)count;
    return run_scenario(scenarios, arguments);
}
