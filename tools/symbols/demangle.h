/*
 * C++ names as people read them. Names are untrusted, so the work on each is bounded, in part by
 * SIGVTALRM. For one thread only.
 */
#ifndef CMT_SYMBOLS_DEMANGLE_H
#define CMT_SYMBOLS_DEMANGLE_H

#include "lib/base/arena.h"

/* The whole signature. Returns `name` itself if it is NULL, not mangled, or beyond reason. */
const char *cmt_demangle(struct cmt_arena *arena, const char *name);

/* The same without return type, template arguments and parameters: "at::native::empty_cuda". */
const char *cmt_demangle_brief(struct cmt_arena *arena, const char *name);

#endif
