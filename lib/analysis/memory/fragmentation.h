/* The holes inside regions, and the blocks that keep them. A gap between regions is not a hole. */
#ifndef CMT_ANALYSIS_MEMORY_FRAGMENTATION_H
#define CMT_ANALYSIS_MEMORY_FRAGMENTATION_H

#include "lib/analysis/sites/sites.h"

/* An allocator may serve small requests only from small regions, and others only from large. */
enum cmt_size_class {
    CMT_SIZE_CLASS_SMALL,
    CMT_SIZE_CLASS_LARGE,
};

/* A block or a hole. */
struct cmt_span {
    uint64_t offset_bytes; /* from the start of its region */
    uint64_t size_bytes;
    uint32_t block; /* CMT_NONE for a hole */
};

struct cmt_region_map {
    uint32_t region; /* among its fragmentation's `regions` */
    enum cmt_size_class size_class;
    const struct cmt_span *spans; /* in order; they cover the region exactly */
    size_t span_count;
    size_t block_count;
    uint64_t idle_bytes;
    uint64_t releasable_bytes; /* the part of that which its allocator could give back */
    uint64_t largest_hole_bytes;
    bool pinned; /* mostly idle, so that its blocks count toward pins */
};

/* A site whose few live blocks keep mostly idle regions from being released or reused. */
struct cmt_pin {
    uint32_t site; /* frames, or CMT_NONE */
    uint32_t via;
    uint32_t stack;
    uint32_t allocator;
    uint64_t bytes; /* what those blocks occupy */
    uint64_t count;
    uint64_t held_bytes; /* the idle memory that they hold; sites in one region share its own */
    uint64_t region_count;
    uint64_t age_ns; /* of the oldest */
};

/* The regions of every allocator on one device. */
struct cmt_fragmentation {
    const struct cmt_region *regions; /* the snapshot's, unless these are the driver's pages */
    struct cmt_region_map *maps;      /* in the order of the regions */
    size_t map_count;
    uint64_t region_bytes;
    uint64_t idle_bytes;
    uint64_t largest_hole_bytes; /* 0 if there is none */
    bool partial;                /* the dump lacks some blocks, so some holes may not be real */
    struct cmt_pin *pins;        /* most held first */
    size_t pin_count;
};

/* Fills one for each device. */
int cmt_fragmentation_find(const struct cmt_sites *sites, struct cmt_arena *arena,
                           struct cmt_fragmentation **devices);

/* The driver rounds plain allocations up to the first, and packs small ones into pages. */
#define CMT_DRIVER_UNIT_BYTES 512
#define CMT_DRIVER_PAGE_BYTES ((uint64_t)2 << 20)

/*
 * The same for those pages, each as a region of the driver's own. What is idle in them is part of
 * a ledger's overhead, since no call reports it.
 */
int cmt_fragmentation_find_pages(const struct cmt_sites *sites, struct cmt_arena *arena,
                                 struct cmt_fragmentation **devices);

/* One allocator's part of a fragmentation, as a request of some size meets it. */
struct cmt_holes {
    uint64_t region_bytes;
    uint64_t idle_bytes;
    uint64_t releasable_bytes;  /* idle in whole regions or pages */
    uint64_t unmapped_bytes;    /* idle because it is not mapped: no hole */
    uint64_t other_class_bytes; /* idle in regions that the request may not use */
    uint64_t best_hole_bytes;   /* the largest in the others */
    bool expandable;            /* some regions are mappings, which grow and shrink by pages */
};

struct cmt_holes cmt_holes_find(const struct cmt_sites *sites,
                                const struct cmt_fragmentation *fragmentation, uint32_t allocator,
                                uint64_t request_bytes);

#endif
