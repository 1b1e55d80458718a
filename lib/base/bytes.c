#include "lib/base/bytes.h"

#include <stdlib.h>
#include <string.h>

#include "lib/base/arena.h"
#include "lib/base/macros.h"

enum {
    LONGEST_VARINT = 10,
    /* An amount's first byte: 1 bit to continue, 5 of magnitude, then these two. */
    AMOUNT_NEGATIVE = 1,
    AMOUNT_SCALED = 2,
    AMOUNT_SCALE = 512,
};

static __attribute__((noinline)) bool grow(struct cmt_buffer *buffer, size_t size)
{
    size_t capacity = CMT_MAX(buffer->capacity + buffer->capacity / 2, buffer->size + size);
    uint8_t *bytes = realloc(buffer->bytes, capacity);

    if (!bytes) {
        cmt_memory_ran_out();
        buffer->failed = true;
        return false;
    }
    buffer->bytes = bytes;
    buffer->capacity = capacity;
    return true;
}

static bool make_room(struct cmt_buffer *buffer, size_t size)
{
    return !buffer->failed &&
           (CMT_LIKELY(buffer->capacity - buffer->size >= size) || grow(buffer, size));
}

void cmt_buffer_put(struct cmt_buffer *buffer, const void *bytes, size_t size)
{
    if (!size || !make_room(buffer, size))
        return;
    memcpy(buffer->bytes + buffer->size, bytes, size);
    buffer->size += size;
}

void cmt_buffer_put_u32(struct cmt_buffer *buffer, uint32_t value)
{
    uint8_t bytes[] = {value, value >> 8, value >> 16, value >> 24};

    cmt_buffer_put(buffer, bytes, sizeof(bytes));
}

void cmt_buffer_put_varint(struct cmt_buffer *buffer, uint64_t value)
{
    if (!make_room(buffer, LONGEST_VARINT))
        return;

    uint8_t *start = buffer->bytes, *at = start + buffer->size;

    for (; value >= 0x80; value >>= 7)
        *at++ = value | 0x80;
    *at++ = value;
    buffer->size = (size_t)(at - start);
}

void cmt_buffer_put_amount(struct cmt_buffer *buffer, uint64_t value)
{
    uint8_t first = value >> 63 ? AMOUNT_NEGATIVE : 0;
    uint64_t magnitude = first ? -value : value;

    if (magnitude && magnitude % AMOUNT_SCALE == 0) {
        first |= AMOUNT_SCALED;
        magnitude /= AMOUNT_SCALE;
    }
    if (!make_room(buffer, 1))
        return;
    buffer->bytes[buffer->size++] = first | (magnitude & 31) << 2 | (magnitude > 31 ? 0x80 : 0);
    if (magnitude > 31)
        cmt_buffer_put_varint(buffer, magnitude >> 5);
}

void cmt_buffer_release(struct cmt_buffer *buffer)
{
    free(buffer->bytes);
    *buffer = (struct cmt_buffer){0};
}

const uint8_t *cmt_cursor_take(struct cmt_cursor *cursor, size_t size)
{
    if (cursor->failed || size > cursor->left) {
        cursor->failed = true;
        return NULL;
    }
    cursor->bytes += size;
    cursor->left -= size;
    return cursor->bytes - size;
}

uint32_t cmt_cursor_u32(struct cmt_cursor *cursor)
{
    const uint8_t *bytes = cmt_cursor_take(cursor, 4);

    return bytes ? bytes[0] | bytes[1] << 8 | bytes[2] << 16 | (uint32_t)bytes[3] << 24 : 0;
}

uint64_t cmt_cursor_varint(struct cmt_cursor *cursor)
{
    uint64_t value = 0;

    for (unsigned shift = 0; shift < 64; shift += 7) {
        const uint8_t *byte = cmt_cursor_take(cursor, 1);

        if (!byte)
            break;
        value |= (uint64_t)(*byte & 0x7f) << shift;
        if (*byte < 0x80)
            return value;
    }
    cursor->failed = true;
    return 0;
}

uint64_t cmt_cursor_amount(struct cmt_cursor *cursor)
{
    const uint8_t *first = cmt_cursor_take(cursor, 1);

    if (!first)
        return 0;

    uint64_t magnitude = *first >> 2 & 31;

    if (*first & 0x80)
        magnitude |= cmt_cursor_varint(cursor) << 5;
    if (*first & AMOUNT_SCALED)
        magnitude *= AMOUNT_SCALE;
    return *first & AMOUNT_NEGATIVE ? -magnitude : magnitude;
}
