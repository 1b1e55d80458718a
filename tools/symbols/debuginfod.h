/* The only network access that the reader has. libdebuginfod is loaded when it is first asked for.
 */
#ifndef CMT_SYMBOLS_DEBUGINFOD_H
#define CMT_SYMBOLS_DEBUGINFOD_H

#include "lib/base/arena.h"

/* Why nothing can be fetched, or NULL. */
const char *cmt_debuginfod_obstacle(void);

/* The path of a debug file in libdebuginfod's cache, or "". `name` is for the progress line. */
const char *cmt_debuginfod_fetch(const char *build_id, const char *name, struct cmt_arena *arena);

#endif
