/*
 * Memory that is released all at once: a snapshot, or the results of analysing one.
 * A zeroed arena is ready for use. It is not thread-safe.
 *
 * A failed allocation returns NULL and sets `failed`, which stays set, so code that builds many
 * strings may check once at its end.
 */
#ifndef CMT_BASE_ARENA_H
#define CMT_BASE_ARENA_H

#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>

struct cmt_arena {
    struct cmt_arena_chunk *chunks;
    bool failed;
};

/* Called when an arena or a buffer cannot grow. It does nothing, unless the program has its own. */
void cmt_memory_ran_out(void);

/* Zeroed and aligned for any type. A count of 0 gives a valid pointer. */
void *cmt_arena_array(struct cmt_arena *arena, size_t count, size_t item_size);
#define CMT_ARENA_NEW(arena, type, count) ((type *)cmt_arena_array(arena, count, sizeof(type)))

void *cmt_arena_copy(struct cmt_arena *arena, const void *bytes, size_t size);

/* These three never return NULL: on failure they set `failed` and return "". */
const char *cmt_arena_string(struct cmt_arena *arena, const char *text);
const char *cmt_arena_printf(struct cmt_arena *arena, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
const char *cmt_arena_vprintf(struct cmt_arena *arena, const char *format, va_list arguments)
    __attribute__((format(printf, 2, 0)));

/* In a function like printf, whose last named parameter is `format`: the text that it was given. */
#define CMT_ARENA_FORMAT(arena, format)                                \
    ({                                                                 \
        va_list values_;                                               \
        va_start(values_, format);                                     \
        const char *text_ = cmt_arena_vprintf(arena, format, values_); \
        va_end(values_);                                               \
        text_;                                                         \
    })

/*
 * Adds a zeroed item to an array that only this function has grown, and returns it, or NULL.
 * `items` is the address of the array's pointer, which may move.
 */
void *cmt_arena_append(struct cmt_arena *arena, void *items, size_t *count, size_t item_size);
#define CMT_ARENA_APPEND(arena, items, count) \
    ((__typeof__(items))cmt_arena_append(arena, &(items), &(count), sizeof(*(items))))

/* The same, with a value for the new item. Returns whether it was added. */
#define CMT_ARENA_PUSH(arena, items, count, ...)                          \
    ({                                                                    \
        __typeof__(*(items)) value_ = __VA_ARGS__;                        \
        __typeof__(items) added_ = CMT_ARENA_APPEND(arena, items, count); \
        if (added_)                                                       \
            *added_ = value_;                                             \
        added_ != NULL;                                                   \
    })

/* Leaves the arena empty and ready for use again. */
void cmt_arena_release(struct cmt_arena *arena);

/* For a variable that is handed to `release` when it goes out of scope. */
#define CMT_SCOPED(release) __attribute__((cleanup(release)))
#define CMT_SCRATCH_ARENA(name) CMT_SCOPED(cmt_arena_release) struct cmt_arena name = {0}

#endif
