#include "tools/html/pieces.h"

enum column {
    COLUMN_GROUP,
    COLUMN_SIZE,
    COLUMN_BIRTH,
    COLUMN_ADDRESS,
    COLUMN_GAP,
    COLUMN_COUNT,
};

struct columns {
    const struct cmt_snapshot *snapshot;
    const uint32_t *group_of_block;
    struct cmt_buffer buffers[COLUMN_COUNT];
    uint64_t last_end;
    size_t count;
};

static void put_piece(struct columns *columns, uint64_t address, uint64_t size_bytes,
                      uint32_t index)
{
    const struct cmt_block *block = index == CMT_NONE ? NULL : &columns->snapshot->blocks[index];
    const uint64_t values[COLUMN_COUNT] = {
        [COLUMN_GROUP] = block ? columns->group_of_block[index] + 1 : 0,
        [COLUMN_SIZE] = size_bytes,
        [COLUMN_BIRTH] = block ? block->born_ms : 0,
        [COLUMN_ADDRESS] = address >> 32,
        [COLUMN_GAP] = (uint32_t)(address - columns->last_end),
    };

    for (size_t i = 0; i < COLUMN_COUNT; i++)
        cmt_buffer_put_varint(&columns->buffers[i], values[i]);
    columns->last_end = address + size_bytes;
    columns->count++;
}

static void put_regions(struct columns *columns, const struct cmt_fragmentation *part)
{
    for (size_t i = 0; i < part->map_count; i++) {
        const struct cmt_region_map *map = &part->maps[i];

        for (size_t j = 0; j < map->span_count; j++)
            put_piece(columns, part->regions[map->region].address + map->spans[j].offset_bytes,
                      map->spans[j].size_bytes, map->spans[j].block);
    }
}

size_t cmt_html_pieces(const struct cmt_snapshot *snapshot, const struct cmt_space *space,
                       const uint32_t *group_of_block, struct cmt_buffer *buffer)
{
    struct columns columns = {.snapshot = snapshot, .group_of_block = group_of_block};

    for (size_t i = 0; i < snapshot->allocator_count; i++)
        put_regions(&columns, &space->by_allocator[i]);
    for (size_t i = 0; i < space->loose_count; i++) {
        const struct cmt_block *block = &snapshot->blocks[space->loose_blocks[i]];

        put_piece(&columns, block->address, block->size_bytes, space->loose_blocks[i]);
    }
    for (size_t i = 0; i < COLUMN_COUNT; i++) {
        cmt_buffer_put(buffer, columns.buffers[i].bytes, columns.buffers[i].size);
        cmt_buffer_release(&columns.buffers[i]);
    }
    return columns.count;
}
