#include "lib/snapshot/series.h"

#include <string.h>

#include "lib/base/macros.h"
#include "lib/snapshot/limits.h"

/* Four numbers of at most 11 bytes each. */
enum {
    LONGEST_ENTRY = 48
};

struct entry {
    uint64_t interval;
    struct cmt_point point;
};

/* An entry is: intervals skipped, end - previous end, end - floor, peak - end. */
static void read_entry(struct cmt_cursor *cursor, uint64_t next_interval, struct entry *entry)
{
    uint64_t skipped = cmt_cursor_varint(cursor);

    entry->interval = next_interval + CMT_MIN(skipped, CMT_MAX_INTERVALS);
    entry->point.end += cmt_cursor_amount(cursor);
    entry->point.floor = entry->point.end - cmt_cursor_amount(cursor);
    entry->point.peak = entry->point.end + cmt_cursor_amount(cursor);
}

static struct cmt_point level(uint64_t value)
{
    return (struct cmt_point){value, value, value};
}

bool cmt_series_unpack(struct cmt_series series, struct cmt_point *points, uint32_t count)
{
    struct cmt_cursor cursor = {.bytes = series.bytes, .left = series.size};
    struct entry entry = {0};
    uint32_t filled = 0;

    while (cursor.left) {
        uint64_t previous_end = entry.point.end;

        read_entry(&cursor, filled, &entry);
        if (cursor.failed || entry.interval >= count || entry.point.floor > entry.point.end ||
            entry.point.end > entry.point.peak || entry.point.peak > CMT_MAX_SIZE_BYTES)
            return false;
        while (filled < entry.interval)
            points[filled++] = level(previous_end);
        points[filled++] = entry.point;
    }
    while (filled < count)
        points[filled++] = level(entry.point.end);
    return true;
}

void cmt_series_append(struct cmt_series_writer *writer, uint32_t interval, struct cmt_point point)
{
    if (point.floor == writer->last_end && point.peak == writer->last_end)
        return;
    cmt_buffer_put_varint(&writer->buffer, interval - writer->next_interval);
    cmt_buffer_put_amount(&writer->buffer, point.end - writer->last_end);
    cmt_buffer_put_amount(&writer->buffer, point.end - point.floor);
    cmt_buffer_put_amount(&writer->buffer, point.peak - point.end);
    writer->last_end = point.end;
    writer->next_interval = interval + 1;
}

static struct cmt_point merge(struct cmt_point first, struct cmt_point second)
{
    return (struct cmt_point){CMT_MIN(first.floor, second.floor), CMT_MAX(first.peak, second.peak),
                              second.end};
}

/* Entry by entry, not through an array of points: this runs on the program's own small stacks. */
void cmt_series_coarsen(struct cmt_series_writer *writer)
{
    struct cmt_cursor cursor = {.bytes = writer->buffer.bytes, .left = writer->buffer.size};
    struct cmt_series_writer coarse = {0};
    struct cmt_point merged = {0};
    struct entry entry = {0};
    uint64_t next_interval = 0;

    if (!cursor.left || writer->buffer.failed)
        return;
    while (cursor.left) {
        uint64_t previous_end = entry.point.end;

        read_entry(&cursor, next_interval, &entry);
        if (!next_interval || entry.interval / 2 != (next_interval - 1) / 2) {
            if (next_interval)
                cmt_series_append(&coarse, (next_interval - 1) / 2, merged);
            merged = entry.interval % 2 ? level(previous_end) : entry.point;
        }
        merged = merge(merged, entry.point);
        next_interval = entry.interval + 1;
    }
    cmt_series_append(&coarse, (next_interval - 1) / 2, merged);
    cmt_buffer_release(&writer->buffer);
    *writer = coarse;
}

struct cmt_series cmt_series_copy(const struct cmt_series_writer *writer, uint32_t interval,
                                  struct cmt_point point, struct cmt_arena *arena)
{
    uint8_t last[LONGEST_ENTRY + 16];
    struct cmt_series_writer tail = *writer;

    tail.buffer = (struct cmt_buffer){.bytes = last, .capacity = sizeof(last)};
    cmt_series_append(&tail, interval, point);

    size_t size = writer->buffer.size + tail.buffer.size;
    uint8_t *bytes = cmt_arena_array(arena, size, 1);

    if (!bytes || writer->buffer.failed)
        return (struct cmt_series){0};
    if (writer->buffer.size)
        memcpy(bytes, writer->buffer.bytes, writer->buffer.size);
    memcpy(bytes + writer->buffer.size, last, tail.buffer.size);
    return (struct cmt_series){bytes, size};
}
