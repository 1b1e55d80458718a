/* Linked into a copy of the runtime, this gives it the driver's own functions and not the tracer's.
 */
#include <dlfcn.h>

void *__real_dlsym(void *handle, const char *name);

void *__wrap_dlsym(void *handle, const char *name)
{
    void *(*libc_dlsym)(void *, const char *) =
        __real_dlsym(dlopen("libc.so.6", RTLD_NOW), "dlsym");

    return libc_dlsym(handle, name);
}
