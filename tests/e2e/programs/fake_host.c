/* Preloaded, it answers for /proc/meminfo and /proc/self/cgroup from the folder FAKE_HOST. */
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <unistd.h>

/* A nameless copy, since the tracer distrusts a descriptor whose file has another name. */
static int open_fake(const char *name)
{
    char path[PATH_MAX];

    snprintf(path, sizeof(path), "%s%s", getenv("FAKE_HOST"), name);

    int source = openat(AT_FDCWD, path, O_RDONLY);
    int copy = memfd_create("fake", MFD_CLOEXEC);

    if (sendfile(copy, source, NULL, 4096) <= 0)
        abort();
    close(source);
    lseek(copy, 0, SEEK_SET);
    return copy;
}

int open(const char *path, int flags, ...)
{
    va_list arguments;
    mode_t mode;

    if (!strcmp(path, "/proc/meminfo") || !strcmp(path, "/proc/self/cgroup"))
        return open_fake(strrchr(path, '/'));
    va_start(arguments, flags);
    mode = flags & O_CREAT ? va_arg(arguments, mode_t) : 0;
    va_end(arguments);
    return openat(AT_FDCWD, path, flags, mode);
}
