/* Things that real programs do to a preloaded library, one scenario each. */
#include "cuda_test.h"

#include <dirent.h>
#include <fcntl.h>
#include <link.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "tests/sim/c10/c10.h"

#define CHECK(condition) RETURNS(1, !!(condition))

static atomic_bool stop;
static char **arguments;

static void *keep(size_t size)
{
    void *pointer;

    OK(cudaMalloc(&pointer, size));
    return pointer;
}

static void fail(void)
{
    void *pointer;

    RETURNS(cudaErrorMemoryAllocation, cudaMalloc(&pointer, 1024 * GiB));
}

/* New stacks keep the unwinder on its slow path. */
static void allocate_at_depth(unsigned path)
{
    if (path & 1)
        allocate_at_depth(path / 2);
    else if (path)
        allocate_at_depth(path >> 1);
    else
        c10_free(c10_allocate(4096));
}

static void *load(void *fails)
{
    for (unsigned round = 0; !stop; round++) {
        allocate_at_depth(round % 4096);
        OK(cudaFree(keep(MiB)));
        if (fails && round % 16 == 0)
            CHECK(!c10_allocate(1024 * GiB));
    }
    return NULL;
}

static void under_load(void (*work)(void), void *fails)
{
    pthread_t threads[2];

    keep(MiB);
    for (size_t i = 0; i < 2; i++)
        pthread_create(&threads[i], NULL, load, i ? fails : NULL);
    work();
    stop = 1;
    for (size_t i = 0; i < 2; i++)
        pthread_join(threads[i], NULL);
}

static int count_entries(const char *path)
{
    DIR *directory = opendir(path);
    int count = 0;

    for (struct dirent *entry; (entry = readdir(directory));)
        count += entry->d_name[0] != '.';
    closedir(directory);
    return count;
}

static int visit_module(struct dl_phdr_info *module, size_t size, void *unused)
{
    (void)module, (void)size, (void)unused;
    return 0;
}

/* As a DataLoader's worker: it uses the loader, frees an inherited tensor, and stays alone. */
static void be_worker(int round)
{
    int thread_count = count_entries("/proc/self/task");

    dl_iterate_phdr(visit_module, NULL);
    CHECK(dlsym(RTLD_DEFAULT, "cuInit") && dlopen("libm.so.6", RTLD_NOW));
    c10_report_usage(&round, -512, 0, 0, (struct c10_device){1, 0});
    cuInit(0);
    CHECK(count_entries("/proc/self/task") == thread_count);
    if (round % 2)
        _exit(0);
    exit(0);
}

static void fork_often(void)
{
    for (int round = 0; round < atoi(arguments[2]); round++) {
        int status;
        pid_t child = fork();

        if (!child)
            be_worker(round);
        CHECK(waitpid(child, &status, 0) == child && status == 0);
    }
}

static void forks(void)
{
    under_load(fork_often, NULL);
}

static void vforks(void)
{
    keep(MiB);
    if (vfork() == 0) /* NOLINT(clang-analyzer-security.insecureAPI.vfork) */
        _exit(0);
    CHECK(wait(NULL) > 0 && system("true") == 0); /* NOLINT(cert-env33-c) */
    keep(2 * MiB);
}

static void execs(void)
{
    keep(MiB);
    if (!arguments[2])
        execv(arguments[0], (char *[]){arguments[0], "execs", "again", NULL});
    keep(2 * MiB);
}

static void load_and_unload(void)
{
    for (int round = 0; round < 300; round++) {
        void *plugin = dlopen(arguments[2], RTLD_NOW | RTLD_LOCAL);

        CHECK(plugin && dlclose(plugin) == 0);
    }
}

static void churns(void)
{
    under_load(load_and_unload, "fails");
    c10_empty_cache();
}

/* The plugin's constructor is the first use of CUDA in the process. */
static void loads_once(void)
{
    CHECK(dlopen(arguments[2], RTLD_NOW | RTLD_LOCAL));
    exit(1);
}

static void *freed_late;

static void at_exit(void)
{
    OK(cudaFree(freed_late));
    keep(8 * MiB);
}

static void exits_slowly(void)
{
    atexit(at_exit);
    freed_late = keep(MiB);
}

static void *on_small_stack(void *unused)
{
    keep(MiB);
    mark("small");
    fail();
    CHECK(!c10_allocate(1024 * GiB));
    exit(1);
    return unused;
}

static void has_small_stacks(void)
{
    pthread_attr_t attributes;
    pthread_t thread;
    long least = sysconf(_SC_THREAD_STACK_MIN);

    pthread_attr_init(&attributes);
    OK(pthread_attr_setstacksize(&attributes, least > 32768 ? least : 32768));
    OK(pthread_create(&thread, &attributes, on_small_stack, NULL));
    pthread_join(thread, NULL);
}

static void reuse_descriptors(int first)
{
    int files[8];
    char name[32], text[64];

    closefrom(first);
    for (int i = 0; i < 8; i++) {
        snprintf(name, sizeof(name), "data-%d", i);
        files[i] = open(name, O_RDWR | O_CREAT | O_TRUNC, 0600);
        CHECK(write(files[i], "mine", 4) == 4 && lseek(files[i], 1, SEEK_SET) == 1);
    }
    OK(cudaFree(keep(MiB)));
    if (first == 0)
        fail();
    usleep(500);
    for (int i = 0; i < 8; i++)
        CHECK(lseek(files[i], 0, SEEK_CUR) == 1 && pread(files[i], text, sizeof(text), 0) == 4);
}

static void closes_descriptors(void)
{
    keep(MiB);
    for (int round = 0; round < 1000; round++)
        reuse_descriptors(3);
    reuse_descriptors(0);
    _exit(3);
}

static void changes_directory(void)
{
    CHECK(mkdir("elsewhere", 0700) == 0 && chdir("elsewhere") == 0);
    keep(MiB);
    fail();
    exit(1);
}

static void ends_by_its_last_thread(void)
{
    keep(MiB);
    printf("buffered");
    pthread_exit(NULL);
}

static void leave(int number)
{
    _exit(number);
}

static void exits_in_a_handler(void)
{
    keep(MiB);
    signal(SIGALRM, leave);
    ualarm(50000, 0);
    load(NULL);
}

static void has_a_closed_pipe_for_stderr(void)
{
    int ends[2];

    CHECK(pipe(ends) == 0 && dup2(ends[1], 2) == 2 && close(ends[0]) == 0);
    keep(MiB);
    fail();
    exit(5);
}

static void has_a_full_pipe_for_stderr(void)
{
    int ends[2];

    CHECK(pipe2(ends, O_NONBLOCK) == 0 && dup2(ends[1], 2) == 2);
    while (write(2, arguments[1], 1) == 1)
        continue;
    fcntl(2, F_SETFL, 0);
    keep(MiB);
    fail();
    exit(5);
}

static void await_next_reading(void (*cause)(void))
{
    atomic_int *begun = dlsym(RTLD_DEFAULT, "slow_nvml_readings_begun");
    int before = *begun;

    if (cause)
        cause();
    while (*begun == before)
        usleep(1000);
}

static void forks_during_a_reading(void)
{
    int (*init)(void) = (int (*)(void))dlsym(RTLD_DEFAULT, "nvmlInit_v2");
    int status;

    keep(MiB);
    await_next_reading(NULL);
    if (fork() == 0) {
        alarm(10);
        _exit(init());
    }
    CHECK(wait(&status) > 0 && status == 0);
}

static void *end_at_once(void *unused)
{
    (void)unused;
    _exit(7);
}

static void start_watchdog(void)
{
    pthread_t thread;

    pthread_create(&thread, NULL, end_at_once, NULL);
    pthread_detach(thread);
}

/* The main thread goes on only because the watchdog's _exit waits for our dump. */
static void is_ended_by_a_watchdog(void)
{
    keep(MiB);
    mark("quiet");
    await_next_reading(start_watchdog);
}

int main(int count, char **words)
{
    static const struct scenario scenarios[] = {
        SCENARIO(forks),
        SCENARIO(vforks),
        SCENARIO(execs),
        SCENARIO(churns),
        SCENARIO(loads_once),
        SCENARIO(exits_slowly),
        SCENARIO(has_small_stacks),
        SCENARIO(closes_descriptors),
        SCENARIO(changes_directory),
        SCENARIO(ends_by_its_last_thread),
        SCENARIO(exits_in_a_handler),
        SCENARIO(has_a_closed_pipe_for_stderr),
        SCENARIO(has_a_full_pipe_for_stderr),
        SCENARIO(forks_during_a_reading),
        SCENARIO(is_ended_by_a_watchdog),
        {0},
    };

    (void)count;
    arguments = words;
    return run_scenario(scenarios, words);
}
