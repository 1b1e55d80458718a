/* The live nodes as a snapshot's regions and blocks. */
#include <inttypes.h>

#include "interpose/record/state.h"
#include "lib/base/macros.h"

struct export
{
    struct cmt_snapshot *snapshot;
    const uint32_t *devices;
    size_t block_capacity;
    size_t left_out_count;
    struct cmt_amount unbacked;
    struct cmt_amount unplaced;
};

static void add_region(struct export *export, const struct cmt_node *node, uint64_t address)
{
    struct cmt_snapshot *snapshot = export->snapshot;
    const struct cmt_tally *tally = cmt_tally_of(node);
    const struct cmt_span *span = address ? cmt_ranges_find(&cmt_recorder.spans, address, 1) : NULL;
    bool is_mapping = span && span->reservation;
    struct cmt_region *region;

    if (tally->memory != CMT_MEMORY_DEVICE || tally->slot == CMT_NO_SLOT ||
        snapshot->region_count + 2 > CMT_MAX_REGIONS)
        return;
    /* What of its physical memory is not mapped is a region of its own, with no address. */
    for (uint64_t left = node->size_bytes; left; left -= region->size_bytes, span = NULL) {
        region = CMT_ARENA_APPEND(&snapshot->arena, snapshot->regions, snapshot->region_count);
        if (!region)
            return;
        *region = (struct cmt_region){
            .device = export->devices[tally->slot],
            .address = span ? span->address : 0,
            .size_bytes = span ? CMT_MIN(span->size_bytes, left) : left,
            .stack = tally->stack,
            .born_ms = node->born_ms,
            .reservation = span && is_mapping ? span->reservation->address : 0,
            .page_bytes = span && is_mapping ? span->size_bytes : 0,
        };
    }
}

static void add_node(struct export *export, const struct cmt_node *node, uint64_t address)
{
    struct cmt_snapshot *snapshot = export->snapshot;

    if (node->state == CMT_NODE_DIVIDED) {
        add_region(export, node, address);
    } else if (node->state == CMT_NODE_UNBACKED) {
        export->unbacked.bytes += node->size_bytes;
        export->unbacked.count++;
    } else if (snapshot->block_count < export->block_capacity) {
        snapshot->blocks[snapshot->block_count++] =
            (struct cmt_block){address, node->size_bytes, node->born_ms, node->account};
    } else {
        export->left_out_count++;
    }
}

static void add_notes(const struct export *export)
{
    if (export->unbacked.count)
        cmt_snapshot_note(export->snapshot,
                          "%" PRIu64 " tensors (%s) are unbacked: their memory was unmapped or "
                          "freed, so they are in no row",
                          export->unbacked.count, cmt_size(export->unbacked.bytes).text);
    if (export->unplaced.count)
        cmt_snapshot_note(export->snapshot,
                          "%" PRIu64 " tensors (%s) lie in memory whose allocation was not seen: "
                          "the idle cache around them is not known",
                          export->unplaced.count, cmt_size(export->unplaced.bytes).text);
    if (export->left_out_count)
        cmt_snapshot_note(export->snapshot,
                          "%zu blocks past the cap of %d are not listed: totals are exact, but the "
                          "map shows holes in their place",
                          export->left_out_count, CMT_MAX_BLOCKS);
}

void cmt_regions_export(struct cmt_snapshot *snapshot, const uint32_t *devices)
{
    size_t count = cmt_recorder.tensors.count + cmt_recorder.pointers.count +
                   cmt_recorder.registered.count + cmt_recorder.arrays.count +
                   cmt_recorder.physicals.count;
    struct export export = {snapshot, devices, .block_capacity = CMT_MIN(count, CMT_MAX_BLOCKS)};

    snapshot->blocks = CMT_ARENA_NEW(&snapshot->arena, struct cmt_block, export.block_capacity);
    if (!snapshot->blocks)
        return;
    CMT_TABLE_EACH (&cmt_recorder.tensors, struct cmt_node, tensor) {
        add_node(&export, tensor, tensor->entry.key);
        if (!tensor->span && tensor->state == CMT_NODE_CHARGED) {
            export.unplaced.bytes += tensor->size_bytes;
            export.unplaced.count++;
        }
    }
    CMT_TABLE_EACH (&cmt_recorder.pointers, struct cmt_node, node)
        add_node(&export, node, node->entry.key);
    CMT_TABLE_EACH (&cmt_recorder.registered, struct cmt_node, node)
        add_node(&export, node, node->entry.key);
    CMT_TABLE_EACH (&cmt_recorder.arrays, struct cmt_node, node)
        add_node(&export, node, 0);
    CMT_TABLE_EACH (&cmt_recorder.physicals, struct cmt_physical, physical)
        add_node(&export, &physical->node, physical->mapped_at);
    add_notes(&export);
}

static int compare_regions(const void *left, const void *right)
{
    const struct cmt_region *a = left, *b = right;

    return a->device != b->device ? CMT_COMPARE(a->device, b->device)
                                  : CMT_COMPARE(a->address, b->address);
}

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
 * In place, by the highest six bits in which the addresses differ, and so on within each group.
 * qsort would take most of a large dump's time, and a second array.
 */
static void sort_blocks(struct cmt_block *blocks, size_t count)
{
    enum {
        BITS = 6,
        GROUPS = 1 << BITS,
        FEW = 32
    };
    uint32_t next[GROUPS], ends[GROUPS] = {0};
    uint64_t differing = 0;

    for (size_t i = 1; i < count; i++)
        differing |= blocks[i].address ^ blocks[0].address;
    if (count <= FEW || !differing) {
        sort_few_blocks(blocks, count);
        return;
    }

    int shift = CMT_MAX(64 - __builtin_clzll(differing) - BITS, 0);

    for (size_t i = 0; i < count; i++)
        ends[(blocks[i].address >> shift) % GROUPS]++;
    for (uint32_t group = 0, start = 0; group < GROUPS; start = ends[group++] += start)
        next[group] = start;
    for (uint32_t group = 0, start = 0; group < GROUPS; start = ends[group++]) {
        while (next[group] < ends[group]) {
            struct cmt_block block = blocks[next[group]];
            uint32_t home = next[(block.address >> shift) % GROUPS]++;

            if (home < ends[group])
                continue;
            blocks[next[group]] = blocks[home];
            blocks[home] = block;
        }
        sort_blocks(blocks + start, ends[group] - start);
    }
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
              compare_regions);
    join_mappings(snapshot);
    sort_blocks(snapshot->blocks, snapshot->block_count);
}
