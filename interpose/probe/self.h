/*
 * Who this process is, and the host's memory. Of its environment and command line, only what cannot
 * be a secret.
 */
#ifndef CMT_PROBE_SELF_H
#define CMT_PROBE_SELF_H

#include "lib/snapshot/snapshot.h"

/*
 * On a thread of the program's, since setenv may race with any other. Scripts often set their rank
 * after they first ask for CUDA, so call it again at the first context; later calls do nothing.
 */
void cmt_probe_environment(void);

/* One of the variables that a dump lists, as it was then; or NULL. Any thread may ask. */
const char *cmt_probe_variable(const char *name);

/* On the writer: fills in `process` and `variables`. */
void cmt_probe_process(struct cmt_snapshot *snapshot);

/* Likewise for `host`. Leaves alone what cannot be read. `arena` takes the one string. */
void cmt_probe_host(struct cmt_host *host, struct cmt_arena *arena);

#endif
