/* The process itself: loading, unloading, forking and leaving; and the one public function. */
#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "interpose/base/gate.h"
#include "interpose/base/options.h"
#include "interpose/base/warn.h"
#include "interpose/cumemtrace.h"
#include "interpose/dump/dump.h"
#include "interpose/hooks/call.h"
#include "interpose/loader/imports.h"
#include "interpose/loader/modules.h"
#include "interpose/stack/stack.h"

/* glibc's way to destroy a C++ thread_local. */
int __cxa_thread_atexit_impl(void (*destructor)(void *), void *object, void *module);

static void (*real_exit)(int status);
static int (*real_dlclose)(void *handle);

CMT_EXPORT int cumemtrace_dump(const char *label)
{
    int saved_errno = errno;
    int result = cmt_dump_start() ? cmt_dump_request(label ? label : "") : -ENOTSUP;

    errno = saved_errno;
    return result;
}

/* Another library may then be loaded at the same address, so what we know of addresses expires. */
CMT_EXPORT int dlclose(void *handle)
{
    int (*real)(void *handle) = real_dlclose;

    if (!real)
        real = cmt_functions_next("dlclose");

    cmt_modules_unload_begin();

    int result = real(handle);

    cmt_modules_unload_end();
    return result;
}

/* multiprocessing's workers leave this way. */
CMT_EXPORT void _exit(int status)
{
    cmt_dump_exit(status);
    if (real_exit)
        real_exit(status);
    for (;;)
        syscall(SYS_exit_group, status);
}

CMT_EXPORT void _Exit(int status)
{
    _exit(status);
}

/*
 * AddressSanitizer will not start behind any other preload, in case that one replaces malloc.
 * We do not. Its runtime asks this before it is ready for instrumented code.
 */
CMT_EXPORT const char *__asan_default_options(void);
__attribute__((no_sanitize("address", "thread"))) const char *__asan_default_options(void)
{
    return "verify_asan_link_order=0";
}

/* No lock of ours is held across a fork: the handlers of other libraries take locks too. */
static void in_child(void)
{
    cmt_modules_reset_in_child();
    cmt_stack_reset_in_child();
    cmt_gate_reset_in_child();
    cmt_dump_reset_in_child();
}

static void first_at_exit(void *unused)
{
    (void)unused;
    cmt_imports_bypass_wrappers();
    cmt_dump_begin_exit(!cmt_call_is_under_way());
}

static void last_at_exit(int status, void *unused)
{
    (void)unused;
    cmt_imports_bypass_wrappers();
    /*
     * The program's output must not wait for our dump. In glibc this closes nothing: it is the
     * flush that exit() would do next.
     */
    if (cmt_dump_is_active())
        fcloseall();
    cmt_dump_exit(status);
}

/* Every process that inherits the preload runs this, so it starts and reads nothing. */
__attribute__((constructor)) static void load(void)
{
    int saved_errno = errno;

    cmt_options_starting_directory();
    cmt_warn_remember_stderr();
    cmt_functions_note_startup();
    real_exit = cmt_functions_next("_exit");
    real_dlclose = cmt_functions_next("dlclose");
    pthread_atfork(cmt_gate_close, cmt_gate_open, in_child);
    /*
     * exit() destroys its thread's thread_locals before it runs any handler, CUDA's among them.
     * A handler registered this early runs after every other, and after all destructors.
     */
    if (syscall(SYS_gettid) == getpid())
        __cxa_thread_atexit_impl(first_at_exit, NULL, &real_exit);
    on_exit(last_at_exit, NULL);
    errno = saved_errno;
}
