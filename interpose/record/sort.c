/* A snapshot's regions and blocks in address order, outside the recorder's lock. */
#include "interpose/record/copy.h"

#include <stdlib.h>

#include "lib/base/macros.h"

static void sort_few_blocks(struct cmt_block *blocks, size_t count)
{
    for (size_t i = 1; i < count; i++) {
        struct cmt_block block = blocks[i];
        size_t at = i;

        for (; at && blocks[at - 1].address > block.address; at--)
            blocks[at] = blocks[at - 1];
        blocks[at] = block;
    }
}

/*
 * In place, by the highest eight bits in which the addresses differ, and so on within each group.
 * qsort would take most of a large dump's time, and a second array.
 */
static void sort_blocks(struct cmt_block *blocks, size_t count)
{
    enum {
        BITS = 8,
        GROUPS = 1 << BITS,
        FEW = 32
    };
    uint64_t differing = 0;

    for (size_t i = 1; count > FEW && i < count; i++)
        differing |= blocks[i].address ^ blocks[0].address;
    if (!differing) {
        sort_few_blocks(blocks, count);
        return;
    }

    uint32_t next[GROUPS], ends[GROUPS] = {0};
    int shift = CMT_MAX(64 - __builtin_clzll(differing) - BITS, 0);

    for (size_t i = 0; i < count; i++)
        ends[(blocks[i].address >> shift) % GROUPS]++;
    for (uint32_t group = 0, start = 0; group < GROUPS; start = ends[group++] += start)
        next[group] = start;
    /* Each swap puts one block in its group. The other waits for a later round, so swaps overlap.
     */
    for (size_t left = count; left;)
        for (uint32_t group = 0; group < GROUPS; group++)
            for (uint32_t i = next[group]; i < ends[group]; i++, left--) {
                struct cmt_block block = blocks[i];
                uint32_t home = next[(block.address >> shift) % GROUPS]++;

                blocks[i] = blocks[home];
                blocks[home] = block;
            }
    for (uint32_t group = 0, start = 0; group < GROUPS; start = ends[group++])
        sort_blocks(blocks + start, ends[group] - start);
}

/* Adjacent mappings within one reservation are one region. */
static void join_mappings(struct cmt_snapshot *snapshot)
{
    size_t count = 0;

    for (size_t i = 0; i < snapshot->region_count; i++) {
        const struct cmt_region *region = &snapshot->regions[i];
        struct cmt_region *last = count ? &snapshot->regions[count - 1] : NULL;

        if (last && region->reservation && region->reservation == last->reservation &&
            region->device == last->device && region->address == last->address + last->size_bytes) {
            last->size_bytes += region->size_bytes;
            last->born_ms = CMT_MIN(last->born_ms, region->born_ms);
            last->page_bytes = CMT_MIN(last->page_bytes, region->page_bytes);
        } else {
            snapshot->regions[count++] = *region;
        }
    }
    snapshot->region_count = count;
}

void cmt_record_sort(struct cmt_snapshot *snapshot)
{
    if (snapshot->region_count)
        qsort(snapshot->regions, snapshot->region_count, sizeof(struct cmt_region),
              cmt_region_compare);
    join_mappings(snapshot);
    sort_blocks(snapshot->blocks, snapshot->block_count);
}
