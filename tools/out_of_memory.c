/*
 * The reader ends at the first allocation that fails, with the cause, and never prints a report
 * with a part missing. So nothing in tools checks for a lack of memory: not from malloc, jansson,
 * an arena or a buffer, nor as the -ENOMEM of a function in lib. malloc itself is replaced, because
 * libdw, regcomp and fts_open crash or go wrong when theirs fails.
 */
#include <dlfcn.h>
#include <errno.h>
#include <stdbool.h>
#include <stdlib.h>
#include <unistd.h>

#include "lib/base/arena.h"
#include "lib/base/units.h"
#include "tools/io/diagnostic.h"

void cmt_memory_ran_out(void)
{
    static const char message[] = "cumemtrace: not enough memory on this machine\n";

    while (write(STDERR_FILENO, message, sizeof(message) - 1) < 0 && errno == EINTR)
        continue;
    quick_exit(CMT_EXIT_FAILED);
}

/* A sanitizer brings its own, and calls it before this could work. */
#if !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)

#define VISIBLE __attribute__((visibility("default")))

/* libelf and libdw ask for more than this if a binary is damaged, and then refuse it themselves. */
#define ABSURD_BYTES (4 * CMT_GIB)

static struct {
    void *(*malloc)(size_t size);
    void *(*calloc)(size_t count, size_t size);
    void *(*realloc)(void *old, size_t size);
} next;

/* False while dlsym itself allocates, which an old glibc does, and can do without. */
static bool find_next(void)
{
    static bool has_begun;

    if (!has_begun) {
        has_begun = true;
        next.malloc = dlsym(RTLD_NEXT, "malloc");
        next.calloc = dlsym(RTLD_NEXT, "calloc");
        next.realloc = dlsym(RTLD_NEXT, "realloc");
    }
    return next.realloc;
}

static void *checked(void *memory, size_t size)
{
    if (!memory && size && size < ABSURD_BYTES)
        cmt_memory_ran_out();
    return memory;
}

VISIBLE void *malloc(size_t size)
{
    return find_next() ? checked(next.malloc(size), size) : NULL;
}

VISIBLE void *calloc(size_t count, size_t size)
{
    return find_next() ? checked(next.calloc(count, size), count * size) : NULL;
}

VISIBLE void *realloc(void *old, size_t size)
{
    return find_next() ? checked(next.realloc(old, size), size) : NULL;
}

#endif
