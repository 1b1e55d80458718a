#include "lib/analysis/memory/keepers.h"

#include <errno.h>
#include <string.h>

#include "lib/base/macros.h"
#include "lib/base/order.h"

/* Keepers that differ in these call for different fixes, so they stay apart. */
#define SEPARATING_TRAITS (CMT_KEEPER_EXCEPTION | CMT_KEEPER_UNREACHABLE)

struct grouping {
    const struct cmt_snapshot *snapshot;
    const struct cmt_kinds *kinds;
    uint32_t *places; /* for each keeper, a number that those of one path share */
    uint32_t *blocks; /* those that have a keeper */
    size_t block_count;
};

static int by_path(const void *context, uint32_t left, uint32_t right)
{
    const struct cmt_keeper *a = (const struct cmt_keeper *)context + left;
    const struct cmt_keeper *b = (const struct cmt_keeper *)context + right;
    int order = strcmp(a->path, b->path);

    order = order ? order : strcmp(a->function, b->function);
    return order ? order
                 : CMT_COMPARE(a->traits & SEPARATING_TRAITS, b->traits & SEPARATING_TRAITS);
}

static int by_row(const void *context, uint32_t left, uint32_t right)
{
    const struct grouping *grouping = context;
    const struct cmt_snapshot *snapshot = grouping->snapshot;
    uint32_t a = grouping->blocks[left], b = grouping->blocks[right];
    int order = CMT_COMPARE(grouping->places[snapshot->blocks[a].keeper],
                            grouping->places[snapshot->blocks[b].keeper]);

    order = order ? order : CMT_COMPARE(grouping->kinds->of_block[a], grouping->kinds->of_block[b]);
    return order ? order
                 : CMT_COMPARE(snapshot->accounts[snapshot->blocks[a].account].device,
                               snapshot->accounts[snapshot->blocks[b].account].device);
}

static int by_bytes(const void *context, uint32_t a, uint32_t b)
{
    const struct cmt_kept *rows = context;

    return CMT_COMPARE(rows[b].amount.bytes, rows[a].amount.bytes);
}

static int select_blocks(struct grouping *grouping, struct cmt_arena *scratch)
{
    const struct cmt_snapshot *snapshot = grouping->snapshot;
    const uint32_t *order = cmt_order(snapshot->keeper_count, by_path, snapshot->keepers, scratch);

    grouping->places = CMT_ARENA_NEW(scratch, uint32_t, snapshot->keeper_count);
    grouping->blocks = CMT_ARENA_NEW(scratch, uint32_t, snapshot->block_count);
    if (!order || scratch->failed)
        return -ENOMEM;
    for (size_t i = 1; i < snapshot->keeper_count; i++)
        grouping->places[order[i]] = grouping->places[order[i - 1]] +
                                     (by_path(snapshot->keepers, order[i - 1], order[i]) != 0);
    for (size_t i = 0; i < snapshot->block_count; i++)
        if (snapshot->blocks[i].keeper &&
            snapshot->accounts[snapshot->blocks[i].account].device != CMT_NONE)
            grouping->blocks[grouping->block_count++] = (uint32_t)i;
    return 0;
}

static void add_block(struct cmt_kept *row, const struct cmt_snapshot *snapshot,
                      const struct cmt_block *block)
{
    const struct cmt_keeper *keeper = &snapshot->keepers[block->keeper];
    const char *dtype = snapshot->shapes[block->description.shape].dtype;

    row->amount.bytes += block->size_bytes;
    row->amount.count++;
    row->graph_bytes += keeper->traits & CMT_KEEPER_THROUGH_GRAPH ? block->size_bytes : 0;
    row->tensor_count = CMT_MAX(row->tensor_count, keeper->tensor_count);
    row->dtype = row->dtype && *dtype && strcmp(row->dtype, dtype) == 0 ? dtype : NULL;
    row->shape = row->shape == block->description.shape ? row->shape : 0;
    row->first_step = CMT_MIN(row->first_step, block->step);
    row->last_step = CMT_MAX(row->last_step, block->step);
}

/* `members` are indices into the grouping's blocks. */
static struct cmt_kept make_row(const struct cmt_sites *sites, const struct grouping *grouping,
                                const uint32_t *members, size_t count)
{
    const struct cmt_snapshot *snapshot = sites->snapshot;
    const struct cmt_block *largest = &snapshot->blocks[grouping->blocks[members[0]]];
    uint64_t trait_bytes[CMT_KEEPER_TRAIT_COUNT] = {0};
    struct cmt_kept row = {
        .device = snapshot->accounts[largest->account].device,
        .kind = grouping->kinds->of_block[grouping->blocks[members[0]]],
        .path = snapshot->keepers[largest->keeper].path,
        .function = snapshot->keepers[largest->keeper].function,
        .dtype = snapshot->shapes[largest->description.shape].dtype,
        .shape = largest->description.shape,
        .first_step = largest->step,
    };

    for (size_t i = 0; i < count; i++) {
        const struct cmt_block *block = &snapshot->blocks[grouping->blocks[members[i]]];

        add_block(&row, snapshot, block);
        largest = block->size_bytes > largest->size_bytes ? block : largest;
        for (size_t bit = 0; bit < CMT_KEEPER_TRAIT_COUNT; bit++)
            trait_bytes[bit] +=
                snapshot->keepers[block->keeper].traits >> bit & 1 ? block->size_bytes : 0;
    }
    for (size_t bit = 0; bit < CMT_KEEPER_TRAIT_COUNT; bit++)
        row.traits |= (uint32_t)(trait_bytes[bit] > row.amount.bytes / 2) << bit;
    row.stack = snapshot->accounts[largest->account].stack;
    return row;
}

/* Puts the rows largest first, and makes `of_block` follow them. */
static int sort_rows(const struct cmt_kept *rows, uint32_t *of_block, size_t block_count,
                     struct cmt_arena *arena, struct cmt_arena *scratch,
                     struct cmt_keepers *keepers)
{
    const uint32_t *order = cmt_order(keepers->count, by_bytes, rows, scratch);
    uint32_t *ranks = CMT_ARENA_NEW(scratch, uint32_t, keepers->count);

    keepers->items = CMT_ARENA_NEW(arena, struct cmt_kept, keepers->count);
    if (!order || !ranks || !keepers->items)
        return -ENOMEM;
    for (size_t i = 0; i < keepers->count; i++) {
        keepers->items[i] = rows[order[i]];
        ranks[order[i]] = (uint32_t)i;
    }
    for (size_t i = 0; i < block_count; i++)
        of_block[i] = of_block[i] == CMT_NONE ? CMT_NONE : ranks[of_block[i]];
    keepers->of_block = of_block;
    return 0;
}

int cmt_keepers_find(const struct cmt_sites *sites, const struct cmt_kinds *kinds,
                     struct cmt_arena *arena, struct cmt_keepers *keepers)
{
    CMT_SCRATCH_ARENA(scratch);
    const struct cmt_snapshot *snapshot = sites->snapshot;
    struct grouping grouping = {.snapshot = snapshot, .kinds = kinds};
    uint32_t *of_block = CMT_ARENA_NEW(arena, uint32_t, snapshot->block_count);
    struct cmt_kept *rows = CMT_ARENA_NEW(&scratch, struct cmt_kept, 0);

    *keepers = (struct cmt_keepers){.walked = snapshot->walk.outcome != CMT_WALK_NONE};
    if (!of_block || !rows || select_blocks(&grouping, &scratch))
        return -ENOMEM;

    const uint32_t *order = cmt_order(grouping.block_count, by_row, &grouping, &scratch);

    if (!order)
        return -ENOMEM;
    for (size_t i = 0; i < snapshot->block_count; i++)
        of_block[i] = CMT_NONE;
    for (size_t start = 0, end; start < grouping.block_count; start = end) {
        struct cmt_kept *row = CMT_ARENA_APPEND(&scratch, rows, keepers->count);

        if (!row)
            return -ENOMEM;
        end = cmt_order_group_end(order, grouping.block_count, start, by_row, &grouping);
        *row = make_row(sites, &grouping, order + start, end - start);
        for (size_t i = start; i < end; i++)
            of_block[grouping.blocks[order[i]]] = (uint32_t)(keepers->count - 1);
    }
    return sort_rows(rows, of_block, snapshot->block_count, arena, &scratch, keepers);
}
