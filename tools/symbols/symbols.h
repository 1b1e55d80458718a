/*
 * Source lines for native frames, from the binaries on this machine. A binary is used only if its
 * build ID is the one in the dump. Each is opened once, however many processes loaded it.
 */
#ifndef CMT_SYMBOLS_SYMBOLS_H
#define CMT_SYMBOLS_SYMBOLS_H

#include "lib/snapshot/snapshot.h"

enum cmt_symbol_scope {
    CMT_SYMBOLS_OWN, /* binaries that may hold a site: not frameworks, NVIDIA's or the system's */
    CMT_SYMBOLS_ALL,
    CMT_SYMBOLS_NONE,
};

struct cmt_symbol_options {
    enum cmt_symbol_scope scope;
    const char *search_path; /* directories with ":" between them, or NULL */
    bool debuginfod;
};

/* Lives in `arena`, as do its notes. NULL if memory is short. */
struct cmt_symbols *cmt_symbols_open(const struct cmt_symbol_options *options,
                                     struct cmt_arena *arena);

/*
 * Fills in functions, files and lines, and gives inlined calls frames of their own, which renumbers
 * the snapshot's stacks. The snapshot borrows from the arena afterwards. Returns 0 or -ENOMEM.
 */
int cmt_symbols_resolve(struct cmt_symbols *symbols, struct cmt_snapshot *snapshot);

/* What the user should know of binaries that were not used; NULL past the last. */
const char *cmt_symbols_note(const struct cmt_symbols *symbols, size_t index);

void cmt_symbols_close(struct cmt_symbols *symbols);

#endif
