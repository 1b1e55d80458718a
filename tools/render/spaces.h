/*
 * A process's memory as spaces to draw: one for each GPU, in the snapshot's order, and then one for
 * each other kind of memory that it has used. Lives in the arena, and borrows from the analysis.
 */
#ifndef CMT_RENDER_SPACES_H
#define CMT_RENDER_SPACES_H

#include "lib/analysis/memory/analysis.h"

/*
 * A device's regions and pins, one fragmentation for each allocator. The driver's has its pages
 * under small blocks, if `with_pages` and enough is idle in them to matter.
 */
const struct cmt_fragmentation *cmt_spaces_by_allocator(const struct cmt_analysis *analysis,
                                                        uint32_t device, bool with_pages,
                                                        struct cmt_arena *arena);

struct cmt_space {
    const char *name;                             /* "GPU 0", "pinned" */
    uint32_t device;                              /* CMT_NONE unless it is a GPU's own memory */
    const struct cmt_fragmentation *by_allocator; /* all empty likewise */
    uint64_t bytes;                               /* live */
    uint32_t *loose_blocks;                       /* those in no region, by address */
    size_t loose_count;
    uint64_t levels[CMT_MAX_INTERVALS]; /* live bytes at the end of each interval */
};

struct cmt_spaces {
    const struct cmt_analysis *analysis;
    bool with_pages;
    struct cmt_space *items;
    size_t count;
    uint32_t memory_spaces[CMT_MEMORY_COUNT];
    const uint64_t *highest_bytes; /* for each owner, the most that an interval ended with */
    const uint32_t *by_highest;    /* all owners, also those that hold nothing now, highest first */
};

void cmt_spaces_find(const struct cmt_analysis *analysis, bool with_pages, struct cmt_arena *arena,
                     struct cmt_spaces *spaces);

/* Where memory of one kind and device is; CMT_NONE if the process never had any. */
uint32_t cmt_spaces_index(const struct cmt_spaces *spaces, uint32_t memory, uint32_t device);

#endif
