/* One binary's symbol table and DWARF, indexed as far as the addresses that are asked for need. */
#ifndef CMT_SYMBOLS_BINARY_H
#define CMT_SYMBOLS_BINARY_H

#include "tools/symbols/locate.h"

#define CMT_MAX_INLINED 32

/* Either string may be NULL. */
struct cmt_place {
    const char *function;
    const char *file;
    uint32_t line;
};

/* Lives in the search's arena, as do the strings that it gives. NULL if nothing was found. */
struct cmt_binary *cmt_binary_open(struct cmt_search *search);

/* The calls that an address is in, innermost first: at least 1, at most CMT_MAX_INLINED. */
size_t cmt_binary_places(struct cmt_binary *binary, uint64_t address, struct cmt_place *places);

/* Accepts NULL. */
void cmt_binary_close(struct cmt_binary *binary);

/* What one frame turned out to be, innermost first. A count of 0 leaves the frame as it is. */
struct cmt_places {
    const struct cmt_place *items;
    size_t count;
};

/* Gives inlined calls frames, within lib/snapshot/limits.h. `places` has an entry for each frame.
 */
void cmt_inlined_expand(struct cmt_snapshot *snapshot, const struct cmt_places *places);

#endif
