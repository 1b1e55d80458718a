#include "lib/analysis/memory/fragmentation.h"

#include <errno.h>
#include <stdlib.h>

#include "lib/base/macros.h"
#include "lib/base/units.h"

/* Where a site's pin is, among those of the device being mapped. */
struct slot {
    uint32_t device_plus_one;
    uint32_t pin;
    uint32_t last_region;
};

struct mapper {
    const struct cmt_sites *sites;
    const struct cmt_region *regions;
    struct cmt_arena *arena;
    struct cmt_span *next_span;
    struct slot *slots; /* one for each frame, and a last one for no site */
};

static enum cmt_size_class class_of(uint64_t bytes, uint64_t most_small_bytes)
{
    return most_small_bytes && bytes <= most_small_bytes ? CMT_SIZE_CLASS_SMALL
                                                         : CMT_SIZE_CLASS_LARGE;
}

static bool is_small_and_plain(const struct cmt_snapshot *snapshot, const struct cmt_block *block)
{
    const struct cmt_account *account = &snapshot->accounts[block->account];

    return account->kind == CMT_BLOCK_PLAIN && account->memory == CMT_MEMORY_DEVICE &&
           account->device != CMT_NONE && block->size_bytes <= CMT_DRIVER_PAGE_BYTES / 2;
}

static size_t first_block_from(const struct cmt_snapshot *snapshot, uint64_t address)
{
    size_t low = 0, high = snapshot->block_count;

    while (low < high) {
        size_t middle = low + (high - low) / 2;

        if (snapshot->blocks[middle].address < address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static void add_span(struct mapper *mapper, struct cmt_region_map *map, uint64_t from, uint64_t to,
                     uint32_t block)
{
    if (from >= to)
        return;
    *mapper->next_span++ = (struct cmt_span){from, to - from, block};
    map->span_count++;
    if (block != CMT_NONE) {
        map->block_count++;
        return;
    }
    map->idle_bytes += to - from;
    map->largest_hole_bytes = CMT_MAX(map->largest_hole_bytes, to - from);
}

static struct cmt_region_map map_region(struct mapper *mapper, uint32_t index)
{
    const struct cmt_snapshot *snapshot = mapper->sites->snapshot;
    const struct cmt_region *region = &mapper->regions[index];
    uint64_t unit_bytes = region->page_bytes ? region->page_bytes : region->size_bytes;
    struct cmt_region_map map = {
        .region = index,
        .size_class =
            class_of(unit_bytes, mapper->sites->frameworks[region->allocator]->small_region_bytes),
        .spans = mapper->next_span,
    };
    uint64_t grain_bytes = region->allocator ? 1 : CMT_DRIVER_UNIT_BYTES;
    uint64_t covered = 0;

    for (size_t i = first_block_from(snapshot, region->address);
         region->address && i < snapshot->block_count; i++) {
        const struct cmt_block *block = &snapshot->blocks[i];
        const struct cmt_account *account = &snapshot->accounts[block->account];
        uint64_t start = block->address - region->address;
        uint64_t size_bytes = (block->size_bytes + grain_bytes - 1) / grain_bytes * grain_bytes;
        uint64_t end = CMT_MIN(start + size_bytes, region->size_bytes);

        if (start >= region->size_bytes)
            break;
        if (account->allocator != region->allocator || account->device != region->device)
            continue;
        add_span(mapper, &map, covered, start, CMT_NONE);
        add_span(mapper, &map, CMT_MAX(start, covered), end, (uint32_t)i);
        covered = CMT_MAX(covered, end);
    }
    add_span(mapper, &map, covered, region->size_bytes, CMT_NONE);
    if (!region->address)
        map.largest_hole_bytes = 0;
    return map;
}

/* What emptying the cache would give back: the region if it is empty, or its empty pages. */
static uint64_t releasable_bytes(const struct cmt_region_map *map, const struct cmt_region *region)
{
    uint64_t page_bytes = region->page_bytes, bytes = 0;

    if (!region->address || region->is_piece)
        return 0;
    if (!map->block_count)
        return map->idle_bytes;
    for (size_t i = 0; page_bytes && i < map->span_count; i++) {
        const struct cmt_span *span = &map->spans[i];
        uint64_t first = (span->offset_bytes + page_bytes - 1) / page_bytes;
        uint64_t last = (span->offset_bytes + span->size_bytes) / page_bytes;

        if (span->block == CMT_NONE && last > first)
            bytes += (last - first) * page_bytes;
    }
    return bytes;
}

static struct cmt_pin *pin_of(struct mapper *mapper, struct cmt_fragmentation *device,
                              uint32_t region, uint32_t stack)
{
    const struct cmt_snapshot *snapshot = mapper->sites->snapshot;
    const struct cmt_origin *origin = &mapper->sites->origins[stack];
    struct slot *slot =
        &mapper->slots[origin->site == CMT_NONE ? snapshot->frame_count : origin->site];
    uint32_t device_plus_one = mapper->regions[region].device + 1;

    if (slot->device_plus_one != device_plus_one) {
        struct cmt_pin pin = {.site = origin->site,
                              .via = origin->via,
                              .stack = stack,
                              .allocator = mapper->regions[region].allocator};

        if (!CMT_ARENA_PUSH(mapper->arena, device->pins, device->pin_count, pin))
            return NULL;
        *slot = (struct slot){device_plus_one, (uint32_t)device->pin_count - 1, CMT_NONE};
    }
    device->pins[slot->pin].region_count += slot->last_region != region;
    slot->last_region = region;
    return &device->pins[slot->pin];
}

/* A block keeps its region alive whatever its size, so each gets an equal share of the blame. */
static void blame(struct mapper *mapper, struct cmt_fragmentation *device,
                  const struct cmt_region_map *map, uint64_t held_bytes)
{
    const struct cmt_snapshot *snapshot = mapper->sites->snapshot;
    uint64_t now_ms = snapshot->moment.time_ns / CMT_MILLISECOND_NS;
    size_t blocks_left = map->block_count;

    for (size_t i = 0; blocks_left; i++) {
        const struct cmt_block *block;
        struct cmt_pin *pin;
        uint64_t share_bytes = held_bytes / blocks_left;

        if (map->spans[i].block == CMT_NONE)
            continue;
        block = &snapshot->blocks[map->spans[i].block];
        pin = pin_of(mapper, device, map->region, snapshot->accounts[block->account].stack);
        if (!pin)
            return;
        pin->bytes += map->spans[i].size_bytes;
        pin->count++;
        pin->held_bytes += share_bytes;
        if (block->born_ms < now_ms)
            pin->age_ns = CMT_MAX(pin->age_ns, (now_ms - block->born_ms) * CMT_MILLISECOND_NS);
        held_bytes -= share_bytes;
        blocks_left--;
    }
}

static void add_region(struct mapper *mapper, struct cmt_fragmentation *device,
                       struct cmt_region_map *map)
{
    const struct cmt_region *region = &mapper->regions[map->region];
    uint64_t held_bytes;

    map->releasable_bytes = releasable_bytes(map, region);
    held_bytes = map->idle_bytes - map->releasable_bytes;
    device->map_count++;
    device->region_bytes += region->size_bytes;
    device->idle_bytes += map->idle_bytes;
    device->largest_hole_bytes = CMT_MAX(device->largest_hole_bytes, map->largest_hole_bytes);
    map->pinned = map->block_count &&
                  !mapper->sites->frameworks[region->allocator]->keeps_regions &&
                  held_bytes >= region->size_bytes - map->idle_bytes;
    if (map->pinned)
        blame(mapper, device, map, held_bytes);
}

/* Blocks that are counted but not listed sit in what looks like holes. */
static void discount_unlisted(const struct cmt_snapshot *snapshot, enum cmt_block_kind kind,
                              uint64_t *listed_bytes, struct cmt_fragmentation *devices)
{
    for (size_t i = 0; i < snapshot->block_count; i++)
        listed_bytes[snapshot->blocks[i].account] += snapshot->blocks[i].size_bytes;
    for (size_t i = 0; i < snapshot->account_count; i++) {
        const struct cmt_account *account = &snapshot->accounts[i];
        struct cmt_fragmentation *device;

        if (account->kind != kind || account->memory != CMT_MEMORY_DEVICE ||
            account->device == CMT_NONE || account->live.bytes <= listed_bytes[i])
            continue;
        device = &devices[account->device];
        device->partial = true;
        device->idle_bytes -= CMT_MIN(device->idle_bytes, account->live.bytes - listed_bytes[i]);
    }
}

static int compare_pins(const void *left, const void *right)
{
    const struct cmt_pin *a = left, *b = right;

    return a->held_bytes != b->held_bytes ? CMT_COMPARE(b->held_bytes, a->held_bytes)
                                          : CMT_COMPARE(a->site, b->site);
}

static int map_all(const struct cmt_sites *sites, enum cmt_block_kind kind,
                   const struct cmt_region *regions, size_t region_count, struct cmt_arena *arena,
                   struct cmt_fragmentation **found)
{
    const struct cmt_snapshot *snapshot = sites->snapshot;
    CMT_SCRATCH_ARENA(scratch);
    struct mapper mapper = {
        .sites = sites,
        .regions = regions,
        .arena = arena,
        .next_span = CMT_ARENA_NEW(arena, struct cmt_span,
                                   region_count ? 2 * snapshot->block_count + region_count : 0),
        .slots = CMT_ARENA_NEW(&scratch, struct slot, snapshot->frame_count + 1),
    };
    struct cmt_region_map *maps = CMT_ARENA_NEW(arena, struct cmt_region_map, region_count);
    struct cmt_fragmentation *devices =
        CMT_ARENA_NEW(arena, struct cmt_fragmentation, snapshot->device_count);
    uint64_t *listed_bytes = CMT_ARENA_NEW(&scratch, uint64_t, snapshot->account_count);

    if (arena->failed || scratch.failed)
        return -ENOMEM;
    for (uint32_t i = 0; i < region_count; i++) {
        struct cmt_fragmentation *device = &devices[regions[i].device];

        if (!device->maps)
            device->maps = &maps[i];
        maps[i] = map_region(&mapper, i);
        add_region(&mapper, device, &maps[i]);
    }
    discount_unlisted(snapshot, kind, listed_bytes, devices);
    for (size_t i = 0; i < snapshot->device_count; i++) {
        devices[i].regions = regions;
        if (devices[i].pin_count)
            qsort(devices[i].pins, devices[i].pin_count, sizeof(struct cmt_pin), compare_pins);
    }
    *found = devices;
    return arena->failed ? -ENOMEM : 0;
}

int cmt_fragmentation_find(const struct cmt_sites *sites, struct cmt_arena *arena,
                           struct cmt_fragmentation **found)
{
    return map_all(sites, CMT_BLOCK_SUBALLOCATED, sites->snapshot->regions,
                   sites->snapshot->region_count, arena, found);
}

int cmt_fragmentation_find_pages(const struct cmt_sites *sites, struct cmt_arena *arena,
                                 struct cmt_fragmentation **found)
{
    const struct cmt_snapshot *snapshot = sites->snapshot;
    struct cmt_region *pages = NULL;
    uint64_t covered_to = 1; /* by a page or a larger block; address 0 means none */
    size_t count = 0;

    for (size_t i = 0; i < snapshot->block_count; i++) {
        const struct cmt_block *block = &snapshot->blocks[i];
        const struct cmt_account *account = &snapshot->accounts[block->account];
        uint64_t address = block->address - block->address % CMT_DRIVER_PAGE_BYTES;

        if (address >= covered_to && is_small_and_plain(snapshot, block)) {
            CMT_ARENA_PUSH(arena, pages, count,
                           {.device = account->device,
                            .address = address,
                            .size_bytes = CMT_DRIVER_PAGE_BYTES,
                            .stack = account->stack,
                            .born_ms = block->born_ms});
            covered_to = address + CMT_DRIVER_PAGE_BYTES;
        }
        covered_to = CMT_MAX(covered_to, block->address + block->size_bytes);
    }
    if (count)
        qsort(pages, count, sizeof(*pages), cmt_region_compare);
    return map_all(sites, CMT_BLOCK_PLAIN, pages, count, arena, found);
}

struct cmt_holes cmt_holes_find(const struct cmt_sites *sites,
                                const struct cmt_fragmentation *fragmentation, uint32_t allocator,
                                uint64_t request_bytes)
{
    enum cmt_size_class class =
        class_of(request_bytes, sites->frameworks[allocator]->small_request_bytes);
    struct cmt_holes holes = {0};

    for (size_t i = 0; i < fragmentation->map_count; i++) {
        const struct cmt_region_map *map = &fragmentation->maps[i];
        const struct cmt_region *region = &fragmentation->regions[map->region];

        if (region->allocator != allocator)
            continue;
        holes.region_bytes += region->size_bytes;
        holes.idle_bytes += map->idle_bytes;
        holes.releasable_bytes += map->releasable_bytes;
        holes.expandable |= region->reservation || !region->address;
        if (!region->address)
            holes.unmapped_bytes += region->size_bytes;
        else if (map->size_class != class)
            holes.other_class_bytes += map->idle_bytes;
        else
            holes.best_hole_bytes = CMT_MAX(holes.best_hole_bytes, map->largest_hole_bytes);
    }
    holes.idle_bytes = CMT_MIN(holes.idle_bytes, fragmentation->idle_bytes);
    return holes;
}
