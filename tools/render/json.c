#include "tools/render/json.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "lib/analysis/sites/frame_names.h"
#include "lib/base/bytes.h"
#include "lib/base/text.h"
#include "tools/render/words.h"
#include "tools/symbols/demangle.h"

#define REPLACEMENT_CHARACTER "\xef\xbf\xbd"

static void require(bool succeeded)
{
    if (!succeeded)
        abort();
}

static json_t *repair(const char *text)
{
    struct cmt_buffer valid = {0};
    uint32_t character;

    while (*text) {
        size_t length = cmt_text_decode(text, &character);

        cmt_buffer_put(&valid, length ? text : REPLACEMENT_CHARACTER,
                       length ? length : strlen(REPLACEMENT_CHARACTER));
        text += length ? length : 1;
    }

    json_t *string = json_stringn((const char *)valid.bytes, valid.size);

    cmt_buffer_release(&valid);
    return string;
}

json_t *cmt_json_text(const char *text)
{
    if (!text)
        return json_null();

    json_t *string = json_string(text);

    return string ? string : repair(text);
}

json_t *cmt_json_known_text(const char *text)
{
    return cmt_json_text(text && text[0] ? text : NULL);
}

json_t *cmt_json_symbol(const char *name)
{
    CMT_SCRATCH_ARENA(arena);

    return cmt_json_known_text(cmt_demangle(&arena, name));
}

json_t *cmt_json_texts(const char *const *texts, size_t count)
{
    json_t *array = json_array();

    for (size_t i = 0; i < count; i++)
        cmt_json_append(array, cmt_json_text(texts[i]));
    return array;
}

json_t *cmt_json_size(uint64_t value)
{
    return value >= CMT_UNLIMITED ? json_null() : json_integer((json_int_t)value);
}

json_t *cmt_json_number(uint32_t value)
{
    return value == CMT_NONE ? json_null() : json_integer(value);
}

json_t *cmt_json_index(uint32_t index)
{
    return json_integer(index == CMT_NONE ? -1 : (json_int_t)index);
}

json_t *cmt_json_seconds(uint64_t time_ns)
{
    uint64_t time_ms = time_ns / CMT_MILLISECOND_NS;

    return json_real((double)time_ms / 1000);
}

json_t *cmt_json_address(uint64_t address)
{
    return json_sprintf("0x%" PRIx64, address);
}

json_t *cmt_json_memory(uint32_t memory)
{
    return json_string(cmt_words_memory(memory));
}

json_t *cmt_json_device(const struct cmt_snapshot *snapshot, uint32_t device)
{
    return cmt_json_number(cmt_snapshot_ordinal(snapshot, device));
}

void cmt_json_append(json_t *array, json_t *item)
{
    require(json_array_append_new(array, item) == 0);
}

void cmt_json_set(json_t *object, const char *key, json_t *value)
{
    require(json_object_set_new(object, key, value) == 0);
}

json_t *cmt_json_merge(json_t *object, json_t *more)
{
    require(json_object_update(object, more) == 0);
    json_decref(more);
    return object;
}

static json_t *build_frame(const struct cmt_snapshot *snapshot, const struct cmt_frame *frame)
{
    bool native = frame->language == CMT_LANGUAGE_NATIVE;
    const char *module = cmt_names_module(snapshot, frame);
    json_t *function =
        native ? cmt_json_symbol(frame->function) : cmt_json_known_text(frame->function);

    return json_pack("{ss so so so so so}", "language", native ? "native" : "python", "function",
                     function, "file", cmt_json_known_text(frame->file), "line",
                     cmt_json_number(frame->line ? frame->line : CMT_NONE), "module",
                     cmt_json_known_text(module), "offset",
                     native ? cmt_json_address(frame->offset) : json_null());
}

json_t *cmt_json_frame(struct cmt_json_frames *frames, uint32_t frame)
{
    if (frame == CMT_NONE)
        return json_null();
    if (!frames->built)
        frames->built = calloc(frames->snapshot->frame_count, sizeof(json_t *));
    if (!frames->built[frame])
        frames->built[frame] = build_frame(frames->snapshot, &frames->snapshot->frames[frame]);
    return json_incref(frames->built[frame]);
}

json_t *cmt_json_stack(struct cmt_json_frames *frames, uint32_t stack)
{
    const struct cmt_stack *stacks = frames->snapshot->stacks;
    json_t *array = json_array();

    for (; stack; stack = stacks[stack].caller)
        cmt_json_append(array, cmt_json_frame(frames, stacks[stack].frame));
    return array;
}

void cmt_json_frames_release(struct cmt_json_frames *frames)
{
    for (size_t i = 0; frames->built && i < frames->snapshot->frame_count; i++)
        json_decref(frames->built[i]);
    free(frames->built);
    frames->built = NULL;
}

/* Even as ASCII, jansson leaves DEL as it is. */
static int write_piece(const char *piece, size_t size, void *stream)
{
    for (const char *end; (end = memchr(piece, '\x7f', size)); piece = end + 1) {
        fprintf(stream, "%.*s\\u007F", (int)(end - piece), piece);
        size -= (size_t)(end - piece) + 1;
    }
    fwrite_unlocked(piece, 1, size, stream);
    return 0;
}

void cmt_json_print(json_t *document, FILE *stream)
{
    require(json_dump_callback(document, write_piece, stream,
                               JSON_INDENT(1) | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(15)) == 0);
    json_decref(document);
    fputc('\n', stream);
}
