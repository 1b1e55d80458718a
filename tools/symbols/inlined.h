/* Giving inlined calls frames of their own in a snapshot's tree of stacks. */
#ifndef CMT_SYMBOLS_INLINED_H
#define CMT_SYMBOLS_INLINED_H

#include "tools/symbols/binary.h"

/* What one frame turned out to be, innermost first. A count of 0 leaves the frame as it is. */
struct cmt_places {
    const struct cmt_place *items;
    size_t count;
};

/* `places` has an entry for each frame. Stays within lib/snapshot/limits.h. */
void cmt_inlined_expand(struct cmt_snapshot *snapshot, const struct cmt_places *places);

#endif
