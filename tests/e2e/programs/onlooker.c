/*
 * Prints all that a program can see of the loader, errno and signals. It links no CUDA. The
 * arguments are two builds of chain_link.c: one that links another, and a plugin that links the
 * driver.
 */
#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* A weak reference, as programs use to probe for CUDA. */
extern int cuDeviceGet(int *device, int ordinal) __attribute__((weak));

static void look_up(const char *where, void *handle, const char *name)
{
    errno = 4242;

    void *found = dlsym(handle, name);
    int after = errno;
    const char *error = dlerror();

    printf("%s %s: %s, %s, errno %d\n", where, name, found ? "found" : "absent",
           !error                ? "no error"
           : strstr(error, name) ? "error names it"
                                 : error,
           after);
}

static void look_everywhere(const char *when, void *driver)
{
    static const char *const names[] = {"cuInit",
                                        "cuMemAlloc_v2",
                                        "cuMemAlloc_v9",
                                        "cuMemAllocAsync_ptsz",
                                        "cudaMalloc",
                                        "cudnnCreate",
                                        "curl_easy_init",
                                        "cuGetProcAddress_v2",
                                        "cuserid",
                                        "malloc",
                                        "_ZN3c1027reportOutOfMemoryToProfilerElmmNS_6DeviceE"};

    printf("-- %s\n", when);
    for (size_t i = 0; i < sizeof(names) / sizeof(names[0]); i++) {
        look_up("default", RTLD_DEFAULT, names[i]);
        look_up("next", RTLD_NEXT, names[i]);
        look_up("program", dlopen(NULL, RTLD_NOW), names[i]);
        if (driver)
            look_up("driver", driver, names[i]);
    }
}

static void *repeat_look_ups(void *driver)
{
    void *first = dlsym(driver, "cuMemAlloc_v2");

    for (int i = 0; i < 2000; i++)
        if (!first || dlsym(driver, "cuMemAlloc_v2") != first || dlerror())
            return "differed";
    return "same";
}

static void show_signals(void)
{
    sigset_t mask;

    sigprocmask(SIG_SETMASK, NULL, &mask);
    for (int number = 1; number <= SIGRTMAX; number++) {
        struct sigaction action;

        if (sigaction(number, NULL, &action) == 0 &&
            (action.sa_handler != SIG_DFL || sigismember(&mask, number)))
            printf("signal %d is taken or blocked\n", number);
    }
}

/* Each call is made with a dlerror pending, which must still be there afterwards. */
#define CALL(name, ...)                                                     \
    do {                                                                    \
        int (*function)() = (int (*)())dlsym(driver, #name);                \
                                                                            \
        (void)dlsym(driver, "no_such_name");                                \
        errno = 1234;                                                       \
        int result = function(__VA_ARGS__);                                 \
        int after = errno;                                                  \
        const char *error = dlerror();                                      \
        printf(#name ": %d, errno %d, %s\n", result, after,                 \
               error &&strstr(error, "no_such_name") ? "pending" : "lost"); \
    } while (0)

static void use_driver(void *driver)
{
    unsigned long long address = 0;
    void *context = NULL;

    CALL(cuMemAlloc_v2, &address, (size_t)1);
    CALL(cuInit, 0);
    CALL(cuDevicePrimaryCtxRetain, &context, 0);
    CALL(cuCtxSetCurrent, context);
    CALL(cuMemAlloc_v2, &address, (size_t)1 << 20);
    CALL(cuMemFree_v2, address);
    CALL(cuMemFree_v2, address);
    CALL(cuMemAlloc_v2, &address, (size_t)0);
    CALL(cuMemAlloc_v2, NULL, (size_t)1);
    CALL(cuMemAlloc_v2, &address, (size_t)1 << 45);
    CALL(cuCtxSynchronize);
}

int main(int count, char **arguments)
{
    pthread_t threads[8];
    int device;

    if (count != 3 || (cuDeviceGet && cuDeviceGet(&device, 0) == 0))
        return 2;
    look_everywhere("no CUDA", NULL);

    void *first = dlopen(arguments[1], RTLD_NOW | RTLD_GLOBAL);
    void *plugin = dlopen(arguments[2], RTLD_NOW | RTLD_LOCAL);
    void *driver = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);

    ((void (*)(void))dlsym(first, "pass_on"))();
    ((void (*)(void))dlsym(plugin, "look_around"))();
    look_everywhere("a local driver", driver);
    for (size_t i = 0; i < 8; i++)
        pthread_create(&threads[i], NULL, repeat_look_ups, driver);
    for (size_t i = 0; i < 8; i++) {
        void *said;

        pthread_join(threads[i], &said);
        puts(said);
    }
    use_driver(driver);
    dlopen("libcuda.so.1", RTLD_NOW | RTLD_GLOBAL);
    look_everywhere("a global driver", driver);
    show_signals();
    return 42;
}
