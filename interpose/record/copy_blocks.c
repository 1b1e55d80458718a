/* The live blocks as a snapshot's regions and blocks. */
#include "interpose/record/copy.h"

#include <inttypes.h>

#include "interpose/record/driver_blocks.h"
#include "interpose/record/journal.h"
#include "interpose/record/stepping.h"
#include "interpose/record/virtual.h"
#include "lib/base/macros.h"

struct copy {
    struct cmt_snapshot *snapshot;
    struct cmt_amount unbacked;
    struct cmt_amount unplaced;
};

/* Leaves out the parts on which other allocators sit. It recurses as deep as their tree is. */
static void add_pieces(struct cmt_snapshot *snapshot, /* NOLINT(misc-no-recursion) */
                       struct cmt_region region)
{
    const struct cmt_live_region *inner;

    while (region.size_bytes && region.address &&
           (inner = cmt_regions_find(region.allocator, region.address, region.size_bytes))) {
        uint64_t end = region.address + region.size_bytes;
        struct cmt_region before = region;

        before.is_piece = region.is_piece = true;
        before.size_bytes = CMT_MAX(inner->address, region.address) - region.address;
        add_pieces(snapshot, before);
        region.address = CMT_MIN(inner->address + inner->size_bytes, end);
        region.size_bytes = end - region.address;
    }
    if (region.size_bytes)
        CMT_ARENA_PUSH(&snapshot->arena, snapshot->regions, snapshot->region_count, region);
}

static void add_region(struct cmt_snapshot *snapshot, const struct cmt_live_block *block,
                       uint64_t address)
{
    const struct cmt_live_account *account = cmt_account_of(block);
    const struct cmt_live_region *live =
        address ? cmt_regions_find(account->allocator, address, 1) : NULL;
    struct cmt_region unmapped = {
        .device = cmt_state_device(account->slot),
        .size_bytes = block->size_bytes,
        .stack = account->stack,
        .born_ms = block->born_ms,
        .allocator = block->divider,
        .stream = CMT_UNKNOWN,
        .is_piece = account->allocator != CMT_ALLOCATOR_DRIVER,
    };

    if (account->memory != CMT_MEMORY_DEVICE || account->slot == CMT_NO_SLOT)
        return;
    if (live) {
        struct cmt_region region = unmapped;

        region.address = live->address;
        region.size_bytes = CMT_MIN(live->size_bytes, block->size_bytes);
        region.reservation = live->reservation ? live->reservation->address : 0;
        region.page_bytes = live->reservation ? live->size_bytes : 0;
        region.stream = (live->reservation ? live->reservation->holder : live->holder) - 1;
        unmapped.size_bytes -= region.size_bytes;
        add_pieces(snapshot, region);
    }
    /* What of its physical memory is not mapped is a region of its own, with no address. */
    add_pieces(snapshot, unmapped);
}

static void count(struct cmt_amount *amount, const struct cmt_live_block *block)
{
    amount->bytes += block->size_bytes;
    amount->count++;
}

static void add_block(struct copy *copy, const struct cmt_live_block *block, uint64_t address)
{
    struct cmt_snapshot *snapshot = copy->snapshot;

    if (block->state == CMT_STATE_DIVIDED)
        add_region(snapshot, block, address);
    else if (block->state == CMT_STATE_UNBACKED)
        count(&copy->unbacked, block);
    else
        snapshot->blocks[snapshot->block_count++] =
            (struct cmt_block){address,
                               block->size_bytes,
                               block->born_ms,
                               block->account,
                               cmt_stepping_step(block->step_mark),
                               .description = block->description};
    if (CMT_UNLIKELY(snapshot->block_count % (1 << 20) == 0))
        cmt_journal_show_progress();
}

static void add_notes(const struct copy *copy)
{
    size_t array_count = cmt_driver_blocks(CMT_BLOCK_ARRAY)->count;

    if (array_count)
        cmt_snapshot_note(copy->snapshot,
                          "the sizes of %zu CUDA arrays are estimates, without padding",
                          array_count);
    if (copy->unbacked.count)
        cmt_snapshot_note(copy->snapshot,
                          "%" PRIu64 " blocks (%s) lost their memory when it was unmapped or "
                          "freed, so they are not counted",
                          copy->unbacked.count, cmt_size(copy->unbacked.bytes).text);
    if (copy->unplaced.count)
        cmt_snapshot_note(copy->snapshot,
                          "%" PRIu64 " blocks (%s) lie in memory whose allocation was not seen: "
                          "the idle cache around them is not known",
                          copy->unplaced.count, cmt_size(copy->unplaced.bytes).text);
}

static size_t most_blocks(void)
{
    size_t most = cmt_driver_blocks(CMT_BLOCK_REGISTERED)->count +
                  cmt_driver_blocks(CMT_BLOCK_ARRAY)->count + cmt_physicals()->count;

    for (uint32_t i = 0; i < cmt_allocators_count(); i++)
        most += cmt_allocators[i].blocks.count;
    return most;
}

size_t cmt_copy_make_room(struct cmt_snapshot *snapshot)
{
    enum {
        SPARE_BLOCKS = 1024,
        BLOCKS_PER_PAGE = 4096 / sizeof(struct cmt_block)
    };

    if (!cmt_journal_enter_to_read())
        return 0;

    size_t expected = most_blocks() + SPARE_BLOCKS;

    cmt_journal_leave();
    /* What the program adds meanwhile gets room too, which costs nothing until it is touched. */
    size_t room = expected + expected / 4;

    snapshot->blocks = CMT_ARENA_NEW(&snapshot->arena, struct cmt_block, room);
    for (size_t i = 0; snapshot->blocks && i < expected; i += BLOCKS_PER_PAGE)
        snapshot->blocks[i].account = CMT_NONE;
    return room;
}

void cmt_copy_blocks(struct cmt_snapshot *snapshot, size_t room)
{
    struct copy copy = {.snapshot = snapshot};

    if (most_blocks() > room)
        snapshot->blocks = CMT_ARENA_NEW(&snapshot->arena, struct cmt_block, most_blocks());
    if (!snapshot->blocks)
        return;
    for (uint32_t i = 0; i < cmt_allocators_count(); i++)
        CMT_HASH_EACH (&cmt_allocators[i].blocks, struct cmt_live_block, block) {
            add_block(&copy, block, block->entry.key);
            if (i != CMT_ALLOCATOR_DRIVER && !block->region && block->state == CMT_STATE_CHARGED)
                count(&copy.unplaced, block);
        }
    CMT_HASH_EACH (cmt_driver_blocks(CMT_BLOCK_REGISTERED), struct cmt_live_block, block)
        add_block(&copy, block, block->entry.key);
    CMT_HASH_EACH (cmt_driver_blocks(CMT_BLOCK_ARRAY), struct cmt_live_block, block)
        add_block(&copy, block, 0);
    CMT_HASH_EACH (cmt_physicals(), struct cmt_physical, physical)
        add_block(&copy, &physical->block, physical->mapped_at);
    add_notes(&copy);
}
