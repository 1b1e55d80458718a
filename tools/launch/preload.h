/* Finding the tracer that belongs to this reader, and putting it into the environment. */
#ifndef CMT_LAUNCH_PRELOAD_H
#define CMT_LAUNCH_PRELOAD_H

#include "lib/base/arena.h"
#include "lib/base/error.h"

#define CMT_TRACER_NAME "libcumemtrace.so"

/* Its absolute path, in `arena`; or NULL, with a message. */
const char *cmt_preload_find(struct cmt_arena *arena, struct cmt_error *error);

/* Adds it to what LD_PRELOAD has. Returns 0, or a negative errno with a message. */
int cmt_preload_export(struct cmt_arena *arena, struct cmt_error *error);

#endif
