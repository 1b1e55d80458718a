/*
 * Source lines for native frames, from the binaries on this machine. A binary is used only if its
 * build ID is the one in the dump. Each is opened once, however many processes loaded it.
 */
#ifndef CMT_SYMBOLS_SOURCE_LINES_H
#define CMT_SYMBOLS_SOURCE_LINES_H

#include "lib/snapshot/snapshot.h"
#include "tools/symbols/locate.h"

/* Lives in `arena`, as do its notes. */
struct cmt_source_lines *cmt_source_lines_open(const struct cmt_symbol_options *options,
                                               struct cmt_arena *arena);

/*
 * Fills in functions, files and lines, and gives inlined calls frames of their own, which renumbers
 * the snapshot's stacks. The snapshot borrows from the arena afterwards.
 */
void cmt_source_lines_resolve(struct cmt_source_lines *symbols, struct cmt_snapshot *snapshot);

/* What the user should know of binaries that were not used; NULL past the last. */
const char *cmt_source_lines_note(const struct cmt_source_lines *symbols, size_t index);

void cmt_source_lines_close(struct cmt_source_lines *symbols);

#endif
