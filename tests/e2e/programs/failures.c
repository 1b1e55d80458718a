/* Failures in numbers, and what follows them. */
#include "cuda_test.h"

#include <pthread.h>

#include "tests/sim/c10/c10.h"

static void *pointer;

#define FAIL(size) RETURNS(cudaErrorMemoryAllocation, cudaMalloc(&pointer, size))

static void succeed(void)
{
    OK(cudaMalloc(&pointer, MiB));
    OK(cudaFree(pointer));
}

static __attribute__((noinline)) void the_fatal_one(void)
{
    FAIL(77 * GiB);
    abort();
}

static void storm(void)
{
    for (size_t i = 0; i < 100000; i++) {
        FAIL(64 * GiB + i * 4096);
        succeed();
    }
    the_fatal_one();
}

static void storm_of_tensors(void)
{
    for (size_t i = 0; i < 100000; i++) {
        RETURNS(1, c10_allocate(64 * GiB) == NULL);
        c10_free(c10_allocate(MiB));
    }
    the_fatal_one();
}

static void fail_at_depth(int depth, size_t size)
{
    if (depth)
        fail_at_depth(depth - 1, size);
    else
        FAIL(size);
}

static void from_many_sites(void)
{
    for (int site = 1; site <= 20; site++) {
        fail_at_depth(site, (100 + site) * GiB);
        succeed();
    }
    exit(1);
}

static void then_carries_on(void)
{
    FAIL(64 * GiB);
    succeed();
}

static void then_cleans_up(void)
{
    then_carries_on();
    exit(1);
}

/* The same line fails again once the files already say that all is well. */
static void again_after_recovery(void)
{
    for (int i = 0; i <= 100; i++) {
        FAIL(64 * GiB);
        if (i == 100)
            abort();
        succeed();
        if (i == 99)
            mark("well");
    }
}

static void three_times(void)
{
    OK(cudaMalloc(&pointer, MiB));
    for (int site = 0; site < 3; site++)
        fail_at_depth(site, (100 + site) * GiB);
    exit(1);
}

static void on_cue(void)
{
    OK(cudaMalloc(&pointer, MiB));
    mark("ready");
    fflush(stdout);
    getchar();
    FAIL(64 * GiB);
    exit(1);
}

static void holds(void)
{
    OK(cudaMalloc(&pointer, MiB));
    getchar();
}

static void labelled(void)
{
    OK(cudaMalloc(&pointer, MiB));
    OK(((int (*)(const char *))dlsym(RTLD_DEFAULT, "cumemtrace_dump"))(getenv("LABEL")));
}

static void offers_code_for_other_gpus(void)
{
    static const int refusals[] = {CUDA_ERROR_NO_BINARY_FOR_GPU,
                                   CUDA_ERROR_UNSUPPORTED_PTX_VERSION};
    CUmodule module;

    use_primary(0);
    for (size_t i = 0; i < 2; i++) {
        cusim_fail_next("cuModuleLoadData", refusals[i]);
        RETURNS(refusals[i], cuModuleLoadData(&module, "code"));
    }
}

static void after_a_fault_and_a_new_context(void)
{
    CUcontext context;
    CUdeviceptr address;

    OK(cuInit(0));
    OK(cuCtxCreate_v2(&context, 0, 0));
    cusim_fail_next("cuCtxSynchronize", CUDA_ERROR_ILLEGAL_ADDRESS);
    RETURNS(CUDA_ERROR_ILLEGAL_ADDRESS, cuCtxSynchronize());
    OK(cuCtxDestroy_v2(context));
    OK(cuCtxCreate_v2(&context, 0, 0));
    OK(cuMemAlloc_v2(&address, MiB));
    RETURNS(CUDA_ERROR_OUT_OF_MEMORY, cuMemAlloc_v2(&address, 77 * GiB));
    abort();
}

static void storm_between_two_alike(void)
{
    for (int round = 0; round < 2; round++) {
        for (int i = 0; i < 100 * round; i++)
            FAIL(16 * GiB);
        FAIL(77 * GiB);
    }
    abort();
}

/* Two sites take turns until repeats get no dump, and then the first site fails once more. */
static void last_without_a_dump(void)
{
    for (int i = 0; i < 41; i++)
        fail_at_depth(i == 0 || i == 40 ? 0 : 1 + i % 2, (i == 40 ? 78 : 77) * GiB);
    exit(1);
}

static void *allocate_in_a_library(void *size)
{
    if (cudaMalloc(&pointer, (size_t)size) != cudaSuccess)
        abort();
    return NULL;
}

/* Another thread allocates between a segment and the report of its first tensor. */
static void beside_a_new_segment(void)
{
    pthread_t thread;
    void *segment;

    OK(cudaMalloc(&segment, 2 * MiB));
    pthread_create(&thread, NULL, allocate_in_a_library, (void *)MiB);
    pthread_join(thread, NULL);
    c10_report_usage(segment, 512, 512, 2 * MiB, (struct c10_device){1, 0});
    allocate_in_a_library((void *)(77 * GiB));
}

int main(int count, char **arguments)
{
    static const struct scenario scenarios[] = {
        SCENARIO(storm),
        SCENARIO(storm_of_tensors),
        SCENARIO(from_many_sites),
        SCENARIO(then_carries_on),
        SCENARIO(then_cleans_up),
        SCENARIO(again_after_recovery),
        SCENARIO(three_times),
        SCENARIO(on_cue),
        SCENARIO(holds),
        SCENARIO(labelled),
        SCENARIO(offers_code_for_other_gpus),
        SCENARIO(after_a_fault_and_a_new_context),
        SCENARIO(storm_between_two_alike),
        SCENARIO(last_without_a_dump),
        SCENARIO(beside_a_new_segment),
        {0},
    };

    (void)count;
    return run_scenario(scenarios, arguments);
}
