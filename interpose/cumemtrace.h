/*
 * cumemtrace's one public function.
 *
 * A program need not link the library. Declare the function weak, or look it up with
 * dlsym(RTLD_DEFAULT, "cumemtrace_dump"), and call it only if the library was preloaded.
 */
#ifndef CUMEMTRACE_H
#define CUMEMTRACE_H

#ifdef __cplusplus
extern "C" {
#endif

/*
 * Writes a dump before it returns, with `label`, which may be NULL, in the file's name. Any thread
 * may call it; it waits for 5 seconds at most, and leaves errno alone.
 *
 * Returns 0, or a negative errno: -ENOTSUP if the tracer is disabled, -ETIMEDOUT if the disk has
 * stalled, or whatever kept the file from being written.
 */
int cumemtrace_dump(const char *label);

#ifdef __cplusplus
}
#endif

#endif
