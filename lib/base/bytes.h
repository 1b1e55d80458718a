/*
 * A growing buffer to write bytes into, and a bounded cursor to read them back.
 * Both remember a failure and then do nothing, so the caller checks `failed` once, at the end.
 */
#ifndef CMT_BASE_BYTES_H
#define CMT_BASE_BYTES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* A zeroed buffer is empty. It owns `bytes`. */
struct cmt_buffer {
    uint8_t *bytes;
    size_t size;
    size_t capacity;
    bool failed;
};

void cmt_buffer_put(struct cmt_buffer *buffer, const void *bytes, size_t size);
void cmt_buffer_put_u32(struct cmt_buffer *buffer, uint32_t value);    /* little-endian */
void cmt_buffer_put_varint(struct cmt_buffer *buffer, uint64_t value); /* LEB128 */

/* A number, or a difference modulo 2^64, that is short when near 0 or a multiple of 512. */
void cmt_buffer_put_amount(struct cmt_buffer *buffer, uint64_t value);
void cmt_buffer_release(struct cmt_buffer *buffer);

/* Borrows the bytes. Past their end, a read gives 0 or NULL. */
struct cmt_cursor {
    const uint8_t *bytes;
    size_t left;
    bool failed;
};

const uint8_t *cmt_cursor_take(struct cmt_cursor *cursor, size_t size);
uint32_t cmt_cursor_u32(struct cmt_cursor *cursor);
uint64_t cmt_cursor_varint(struct cmt_cursor *cursor);
uint64_t cmt_cursor_amount(struct cmt_cursor *cursor);

#endif
