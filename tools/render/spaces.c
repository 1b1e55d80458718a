#include "tools/render/spaces.h"

#include "lib/analysis/leaks/leaks.h"
#include "lib/base/macros.h"
#include "lib/base/order.h"
#include "tools/render/words.h"

/* Pages are not worth a map until a hundredth of the GPU is idle in them. */
#define PAGES_MATTER_AT 100

const struct cmt_fragmentation *cmt_spaces_by_allocator(const struct cmt_analysis *analysis,
                                                        uint32_t device, bool with_pages,
                                                        struct cmt_arena *arena)
{
    struct cmt_fragmentation *parts =
        CMT_ARENA_NEW(arena, struct cmt_fragmentation, analysis->snapshot->allocator_count);

    if (device == CMT_NONE)
        return parts;

    const struct cmt_fragmentation *all = &analysis->fragmentation[device];

    if (with_pages && analysis->pages[device].idle_bytes >
                          analysis->ledgers[device].total_bytes / PAGES_MATTER_AT)
        parts[CMT_ALLOCATOR_DRIVER] = analysis->pages[device];
    for (size_t i = 0; i < all->map_count; i++) {
        const struct cmt_region *region = &all->regions[all->maps[i].region];
        struct cmt_fragmentation *part = &parts[region->allocator];
        const struct cmt_region_map *map = &all->maps[i];

        if (!region->allocator)
            continue;
        CMT_ARENA_PUSH(arena, part->maps, part->map_count, *map);
        part->regions = all->regions;
        part->partial = all->partial;
        part->region_bytes += region->size_bytes;
        part->idle_bytes = CMT_MIN(part->idle_bytes + map->idle_bytes, all->idle_bytes);
        part->largest_hole_bytes = CMT_MAX(part->largest_hole_bytes, map->largest_hole_bytes);
    }
    for (size_t i = 0; i < all->pin_count; i++) {
        struct cmt_fragmentation *part = &parts[all->pins[i].allocator];

        if (all->pins[i].allocator)
            CMT_ARENA_PUSH(arena, part->pins, part->pin_count, all->pins[i]);
    }
    return parts;
}

uint32_t cmt_spaces_index(const struct cmt_spaces *spaces, uint32_t memory, uint32_t device)
{
    return memory == CMT_MEMORY_DEVICE && device != CMT_NONE ? device
                                                             : spaces->memory_spaces[memory];
}

static struct cmt_space *add_space(struct cmt_spaces *spaces, uint32_t memory, uint32_t device,
                                   struct cmt_arena *arena)
{
    const struct cmt_analysis *analysis = spaces->analysis;
    struct cmt_space *space = &spaces->items[spaces->count];

    space->name = cmt_arena_string(arena, cmt_words_place(analysis->snapshot, memory, device).text);
    space->device = device;
    space->by_allocator = cmt_spaces_by_allocator(analysis, device, spaces->with_pages, arena);
    if (device == CMT_NONE)
        spaces->memory_spaces[memory] = (uint32_t)spaces->count;
    spaces->count++;
    return space;
}

static void add_owners(struct cmt_spaces *spaces, uint64_t *highest_bytes, struct cmt_arena *arena)
{
    const struct cmt_snapshot *snapshot = spaces->analysis->snapshot;
    const struct cmt_owners *owners = &spaces->analysis->owners;
    struct cmt_point points[CMT_MAX_INTERVALS];

    for (size_t i = 0; i < owners->total_count; i++) {
        const struct cmt_owner *owner = &owners->items[i];
        uint32_t index = cmt_spaces_index(spaces, owner->memory, owner->device);
        struct cmt_space *space = index == CMT_NONE
                                      ? add_space(spaces, owner->memory, CMT_NONE, arena)
                                      : &spaces->items[index];

        space->bytes += owner->amount.bytes;
        cmt_leaks_history(snapshot, owner, points);
        for (uint32_t j = 0; j < snapshot->timeline.interval_count; j++) {
            space->levels[j] += points[j].end;
            highest_bytes[i] = CMT_MAX(highest_bytes[i], points[j].end);
        }
    }
}

static void mark_mapped(const struct cmt_fragmentation *part, bool *is_mapped)
{
    for (size_t map = 0; map < part->map_count; map++)
        for (size_t span = 0; span < part->maps[map].span_count; span++)
            if (part->maps[map].spans[span].block != CMT_NONE)
                is_mapped[part->maps[map].spans[span].block] = true;
}

static void add_loose_blocks(struct cmt_spaces *spaces, bool *is_mapped, struct cmt_arena *arena)
{
    const struct cmt_snapshot *snapshot = spaces->analysis->snapshot;

    for (size_t i = 0; i < snapshot->device_count; i++)
        for (size_t allocator = 0; allocator < snapshot->allocator_count; allocator++)
            mark_mapped(&spaces->items[i].by_allocator[allocator], is_mapped);
    for (uint32_t i = 0; i < snapshot->block_count; i++) {
        const struct cmt_account *account = &snapshot->accounts[snapshot->blocks[i].account];
        struct cmt_space *space =
            &spaces->items[cmt_spaces_index(spaces, account->memory, account->device)];

        if (!is_mapped[i])
            CMT_ARENA_PUSH(arena, space->loose_blocks, space->loose_count, i);
    }
}

void cmt_spaces_find(const struct cmt_analysis *analysis, bool with_pages, struct cmt_arena *arena,
                     struct cmt_spaces *spaces)
{
    const struct cmt_snapshot *snapshot = analysis->snapshot;
    uint64_t *highest_bytes = CMT_ARENA_NEW(arena, uint64_t, analysis->owners.total_count);
    bool *is_mapped = CMT_ARENA_NEW(arena, bool, snapshot->block_count);

    *spaces = (struct cmt_spaces){
        .analysis = analysis,
        .with_pages = with_pages,
        .items = CMT_ARENA_NEW(arena, struct cmt_space, snapshot->device_count + CMT_MEMORY_COUNT),
        .highest_bytes = highest_bytes,
    };
    for (size_t i = 0; i < CMT_MEMORY_COUNT; i++)
        spaces->memory_spaces[i] = CMT_NONE;
    for (uint32_t i = 0; i < snapshot->device_count; i++)
        add_space(spaces, CMT_MEMORY_DEVICE, i, arena);
    add_owners(spaces, highest_bytes, arena);
    add_loose_blocks(spaces, is_mapped, arena);
    spaces->by_highest =
        cmt_order(analysis->owners.total_count, cmt_order_largest, highest_bytes, arena);
}
