#include "lib/base/arena.h"

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "lib/base/macros.h"

enum {
    FIRST_CHUNK_BYTES = 512, /* a reader may hold a small arena for each of 100,000 dumps */
    CHUNK_BYTES = 64 * 1024,
    ALIGNMENT = _Alignof(max_align_t),
};

struct cmt_arena_chunk {
    struct cmt_arena_chunk *next;
    size_t used_bytes;
    size_t size_bytes;
    _Alignas(max_align_t) char bytes[];
};

__attribute__((weak)) void cmt_memory_ran_out(void)
{
}

static void *fail(struct cmt_arena *arena)
{
    cmt_memory_ran_out();
    arena->failed = true;
    return NULL;
}

static struct cmt_arena_chunk *add_chunk(struct cmt_arena *arena, size_t size_bytes)
{
    /* A large array gets a chunk of its own, behind the one that is being filled. */
    size_t usual_bytes =
        arena->chunks ? CMT_MIN(2 * arena->chunks->size_bytes, CHUNK_BYTES) : FIRST_CHUNK_BYTES;
    bool alone = size_bytes > CHUNK_BYTES / 4;
    size_t chunk_bytes = alone ? size_bytes : CMT_MAX(usual_bytes, size_bytes);
    struct cmt_arena_chunk *chunk = calloc(1, sizeof(*chunk) + chunk_bytes);
    struct cmt_arena_chunk **link = alone && arena->chunks ? &arena->chunks->next : &arena->chunks;

    if (!chunk)
        return NULL;
    chunk->size_bytes = chunk_bytes;
    chunk->next = *link;
    *link = chunk;
    return chunk;
}

void *cmt_arena_array(struct cmt_arena *arena, size_t count, size_t item_size)
{
    struct cmt_arena_chunk *chunk = arena->chunks;
    size_t size_bytes;

    if (__builtin_mul_overflow(count, item_size, &size_bytes) || size_bytes > SIZE_MAX / 4)
        return fail(arena);
    size_bytes = (size_bytes + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
    if (!chunk || chunk->size_bytes - chunk->used_bytes < size_bytes)
        chunk = add_chunk(arena, size_bytes);
    if (!chunk)
        return fail(arena);
    chunk->used_bytes += size_bytes;
    return chunk->bytes + chunk->used_bytes - size_bytes;
}

void *cmt_arena_copy(struct cmt_arena *arena, const void *bytes, size_t size)
{
    void *copy = cmt_arena_array(arena, size, 1);

    if (copy && size)
        memcpy(copy, bytes, size);
    return copy;
}

const char *cmt_arena_string(struct cmt_arena *arena, const char *text)
{
    const char *copy = cmt_arena_copy(arena, text, strlen(text) + 1);

    return copy ? copy : "";
}

const char *cmt_arena_vprintf(struct cmt_arena *arena, const char *format, va_list arguments)
{
    va_list again;

    va_copy(again, arguments);
    int length = vsnprintf(NULL, 0, format, again);
    va_end(again);

    char *text = cmt_arena_array(arena, length < 0 ? SIZE_MAX : (size_t)length + 1, 1);

    if (!text)
        return "";
    vsnprintf(text, (size_t)length + 1, format, arguments);
    return text;
}

const char *cmt_arena_printf(struct cmt_arena *arena, const char *format, ...)
{
    return CMT_ARENA_FORMAT(arena, format);
}

void *cmt_arena_append(struct cmt_arena *arena, void *items, size_t *count, size_t item_size)
{
    char *array;

    memcpy(&array, items, sizeof(array));
    /* The capacity is the next power of two, so it need not be stored. */
    if ((*count & (*count - 1)) == 0) {
        char *larger = cmt_arena_array(arena, *count ? *count * 2 : 1, item_size);

        if (!larger)
            return NULL;
        if (*count)
            memcpy(larger, array, *count * item_size);
        array = larger;
        memcpy(items, &array, sizeof(array));
    }
    return memset(array + (*count)++ * item_size, 0, item_size);
}

void cmt_arena_release(struct cmt_arena *arena)
{
    while (arena->chunks) {
        struct cmt_arena_chunk *chunk = arena->chunks;

        arena->chunks = chunk->next;
        free(chunk);
    }
    arena->failed = false;
}
