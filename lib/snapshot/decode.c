#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "lib/base/macros.h"
#include "lib/snapshot/format.h"
#include "lib/snapshot/limits.h"
#include "lib/snapshot/schema.h"

enum {
    /* With those that a later release may have added. */
    MOST_SECTIONS = 1024,
    MOST_FIELDS = 1024,
};

struct decoder {
    const char *path;
    struct cmt_error *error;
    enum cmt_extent extent;
    uint32_t version;
    struct cmt_snapshot *snapshot;
    const char **strings;
    size_t string_count;
    struct cmt_cursor payloads[CMT_MAX_SECTIONS]; /* no bytes for one that is absent, or not read */
};

/* What the records of a section so far have shown of one field. */
struct column {
    uint64_t previous;
    uint64_t sum;
    bool points_nowhere; /* it is an index into a section that is absent */
};

static int damaged(const struct decoder *decoder, const char *fault, const char *detail)
{
    return cmt_fail(decoder->error, -EINVAL, "%s: the dump is damaged: %s%s; copy it again",
                    decoder->path, fault, detail);
}

static int out_of_memory(const struct decoder *decoder)
{
    return cmt_fail(decoder->error, -ENOMEM, "%s: not enough memory to read it", decoder->path);
}

static int too_many(const struct decoder *decoder, const char *name, uint64_t count, uint64_t most)
{
    return cmt_fail(decoder->error, -EFBIG, "%s: it has %" PRIu64 " %s, over the limit of %" PRIu64,
                    decoder->path, count, name, most);
}

static int cut_short(const char *path, size_t size, struct cmt_error *error)
{
    return cmt_fail(error, -EINVAL,
                    "%s: the dump is truncated or damaged: it ends early, after %zu bytes; copy it "
                    "again",
                    path, size);
}

int cmt_snapshot_check_head(const uint8_t *bytes, size_t size, const char *path,
                            struct cmt_error *error)
{
    if (!size)
        return cmt_fail(error, -EINVAL, "%s: the file is empty, not a cumemtrace dump", path);
    if (memcmp(bytes, CMT_MAGIC, CMT_MIN(size, CMT_MAGIC_BYTES)) != 0) {
        /* The letters survive a change of line ends, a lost high bit and a change of encoding. */
        const uint8_t *letters = memmem(bytes, CMT_MIN(size, CMT_MAGIC_BYTES), "CMT", 3);

        if (letters && letters > bytes && letters + 3 < bytes + size &&
            (letters[3] == '\r' || letters[3] == '\n'))
            return cmt_fail(error, -EINVAL,
                            "%s: the dump was damaged by a text-mode transfer; copy it again as "
                            "binary",
                            path);
        return cmt_fail(error, -EINVAL, "%s: not a cumemtrace dump", path);
    }

    struct cmt_cursor cursor = {.bytes = bytes, .left = size};

    cmt_cursor_take(&cursor, CMT_MAGIC_BYTES);

    uint32_t version = cmt_cursor_u32(&cursor);
    uint32_t complement = cmt_cursor_u32(&cursor);

    if (cursor.failed)
        return cut_short(path, size, error);
    if (version > CMT_FORMAT_VERSION)
        return cmt_fail(error, -ENOTSUP, "%s: dump format %u, but this reader stops at %u; %s",
                        path, version, CMT_FORMAT_VERSION,
                        complement == ~version ? "upgrade it"
                                               : "the file is damaged, or needs a newer reader");
    if (!version || complement != ~version)
        return cmt_fail(error, -EINVAL, "%s: the dump's header is damaged; copy it again", path);
    return 0;
}

static int read_strings(struct decoder *decoder, struct cmt_cursor payload)
{
    struct cmt_arena *arena = &decoder->snapshot->arena;
    size_t count = 0;

    if (payload.left && payload.bytes[payload.left - 1] != '\0')
        return damaged(decoder, "its last string has no end", "");
    for (size_t at = 0, length; at < payload.left; at += length + 1) {
        length = strlen((const char *)payload.bytes + at);
        if (length > CMT_MAX_STRING_BYTES)
            return too_many(decoder, "bytes in one name", length, CMT_MAX_STRING_BYTES);
        if (++count > CMT_MAX_STRINGS)
            return too_many(decoder, "or more names", count, CMT_MAX_STRINGS);
    }

    /* A summary keeps few of the strings, so it copies each as it goes. */
    const char *text = decoder->extent == CMT_EXTENT_SUMMARY
                           ? (const char *)payload.bytes
                           : cmt_arena_copy(arena, payload.bytes, payload.left);

    decoder->strings = calloc(count + 1, sizeof(*decoder->strings));
    if (!text || !decoder->strings)
        return out_of_memory(decoder);
    for (; decoder->string_count < count; text += strlen(text) + 1)
        decoder->strings[++decoder->string_count] = text;
    return 0;
}

static bool is_in_range(const struct decoder *decoder, const struct cmt_field *field,
                        uint64_t value, struct column *column)
{
    size_t count;

    if ((value == CMT_UNKNOWN && (field->flags & CMT_FIELD_OPTIONAL)) ||
        (value == CMT_UNLIMITED && (field->flags & CMT_FIELD_LIMIT)))
        return true;
    if (field->type == CMT_FIELD_NUMBER || field->type == CMT_FIELD_CHOICE)
        return value <= field->limit && (field->width == sizeof(value) || value <= UINT32_MAX);
    if (field->type == CMT_FIELD_INDEX) {
        memcpy(&count, (const char *)decoder->snapshot + field->limit, sizeof(count));
        return value < count;
    }
    if (field->type == CMT_FIELD_SIGNED_SIZE && value >> 63)
        value = -value;
    column->sum += value;
    return value <= CMT_MAX_SIZE_BYTES && column->sum <= CMT_MAX_SIZE_BYTES;
}

static bool read_string(struct decoder *decoder, struct cmt_cursor *cursor,
                        const struct cmt_field *field, const char **text)
{
    uint64_t number = cmt_cursor_varint(cursor);

    if (number > decoder->string_count || (!number && !(field->flags & CMT_FIELD_OPTIONAL)))
        return false;
    *text = decoder->strings[number];
    if (*text && decoder->extent == CMT_EXTENT_SUMMARY)
        *text = cmt_arena_string(&decoder->snapshot->arena, *text);
    return true;
}

static bool read_field(struct decoder *decoder, struct cmt_cursor *cursor,
                       const struct cmt_field *field, char *record, struct column *column)
{
    void *member = record + field->offset;

    if (field->type == CMT_FIELD_STRING)
        return read_string(decoder, cursor, field, member);
    if (field->type == CMT_FIELD_SERIES) {
        struct cmt_series *series = member;
        size_t size = cmt_cursor_varint(cursor);
        const uint8_t *bytes = cmt_cursor_take(cursor, size);

        if (bytes)
            *series =
                (struct cmt_series){cmt_arena_copy(&decoder->snapshot->arena, bytes, size), size};
        return bytes;
    }

    uint64_t value = column->previous + cmt_cursor_amount(cursor);

    if (field->flags & CMT_FIELD_DELTA)
        column->previous = value;
    if (column->points_nowhere)
        value = field->flags & CMT_FIELD_OPTIONAL ? CMT_UNKNOWN : 0;
    if (field->type == CMT_FIELD_CHOICE && value > field->limit)
        value = field->other;
    cmt_field_set(field, record, value);
    return is_in_range(decoder, field, value, column);
}

static bool is_absent(const struct decoder *decoder, uint64_t count_offset)
{
    for (size_t i = 0; i < cmt_section_count; i++)
        if (cmt_sections[i].count_offset == count_offset)
            return !decoder->payloads[i].bytes;
    return true;
}

static bool read_record(struct decoder *decoder, const struct cmt_section *section,
                        struct cmt_cursor *payload, size_t known_count, char *record,
                        struct column *columns)
{
    for (size_t i = 0; i < section->field_count; i++) {
        const struct cmt_field *field = &section->fields[i];

        if (i < known_count) {
            if (!read_field(decoder, payload, field, record, &columns[i]))
                return false;
        } else if (section->count_offset) {
            cmt_field_set_default(field, record);
            if (field->type == CMT_FIELD_INDEX &&
                !is_in_range(decoder, field, cmt_field_get(field, record), &columns[i]))
                return false;
        }
    }
    return true;
}

static size_t known_field_count(const struct decoder *decoder, const struct cmt_section *section)
{
    return decoder->version == 1 ? cmt_format1_field_count(section->tag) : section->field_count;
}

static int read_records(struct decoder *decoder, const struct cmt_section *section,
                        struct cmt_cursor payload)
{
    char *record = (char *)decoder->snapshot + section->offset;
    size_t count = cmt_cursor_varint(&payload);
    uint64_t field_count = cmt_cursor_varint(&payload);
    size_t known_count = CMT_MIN(field_count, known_field_count(decoder, section));
    struct column columns[CMT_MAX_FIELDS] = {0};

    if (count > section->most_records)
        return too_many(decoder, section->name, count, section->most_records);
    if (field_count > MOST_FIELDS || count * field_count > payload.left ||
        (count ? !field_count : !section->count_offset))
        return damaged(decoder, "a wrong count in its ", section->name);
    if (section->count_offset && count) {
        char *records = cmt_arena_array(&decoder->snapshot->arena, count, section->record_bytes);

        if (!records)
            return out_of_memory(decoder);
        memcpy(record, &records, sizeof(records));
        memcpy((char *)decoder->snapshot + section->count_offset, &count, sizeof(count));
        record = records;
    }
    for (size_t i = 0; i < known_count; i++)
        columns[i].points_nowhere = section->fields[i].type == CMT_FIELD_INDEX &&
                                    is_absent(decoder, section->fields[i].limit);
    for (; count; count--, record += section->record_bytes) {
        if (!read_record(decoder, section, &payload, known_count, record, columns))
            return damaged(decoder, "an impossible value in its ", section->name);
        /* A later release's fields are numbers or strings, which both end as varints do. */
        for (size_t i = known_count; i < field_count; i++)
            cmt_cursor_amount(&payload);
    }
    if (payload.failed || payload.left)
        return damaged(decoder, "a wrong length for its ", section->name);
    return 0;
}

static const struct cmt_section *section_named(const struct decoder *decoder, const uint8_t *tag)
{
    for (size_t i = 0; i < cmt_section_count; i++)
        if (memcmp(tag, cmt_sections[i].tag, CMT_TAG_BYTES) == 0)
            return known_field_count(decoder, &cmt_sections[i]) ? &cmt_sections[i] : NULL;
    return NULL;
}

/* Reads the strings, and notes where each other section is. */
static int find_sections(struct decoder *decoder, const uint8_t *bytes, size_t size)
{
    struct cmt_cursor file = {.bytes = bytes, .left = size};
    int result = 0;

    cmt_cursor_take(&file, CMT_MAGIC_BYTES);
    decoder->version = cmt_cursor_u32(&file);
    cmt_cursor_u32(&file);
    for (size_t seen = 0; !result; seen++) {
        const uint8_t *tag = cmt_cursor_take(&file, CMT_TAG_BYTES);
        struct cmt_cursor payload = {.left = cmt_cursor_u32(&file)};

        payload.bytes = cmt_cursor_take(&file, payload.left);

        uint32_t checksum = cmt_cursor_u32(&file);

        if (file.failed)
            return cut_short(decoder->path, size, decoder->error);
        if (seen == MOST_SECTIONS)
            return too_many(decoder, "or more sections", seen + 1, MOST_SECTIONS);

        const struct cmt_section *section = section_named(decoder, tag);

        if (section && decoder->extent == CMT_EXTENT_SUMMARY &&
            !(section->flags & CMT_SECTION_SUMMARY))
            continue;
        if (checksum != cmt_checksum(tag, (size_t)(payload.bytes - tag) + payload.left))
            return damaged(decoder, "a wrong checksum for its ", section ? section->name : "data");
        if (memcmp(tag, CMT_TAG_END, CMT_TAG_BYTES) == 0)
            break;
        if (memcmp(tag, CMT_TAG_STRINGS, CMT_TAG_BYTES) == 0 && !decoder->strings)
            result = read_strings(decoder, payload);
        else if (section && decoder->payloads[section - cmt_sections].bytes)
            result = damaged(decoder, "a second section of ", section->name);
        else if (section)
            decoder->payloads[section - cmt_sections] = payload;
    }
    if (!result && !decoder->strings)
        return damaged(decoder, "it lacks its strings", "");
    return result || !file.left ? result : damaged(decoder, "something follows its end", "");
}

static int read_sections(struct decoder *decoder, const uint8_t *bytes, size_t size)
{
    int result = find_sections(decoder, bytes, size);
    const char *fault = NULL;

    for (size_t i = 0; !result && i < cmt_section_count; i++) {
        if (decoder->extent == CMT_EXTENT_WITHOUT_BLOCKS &&
            cmt_sections[i].offset == offsetof(struct cmt_snapshot, blocks))
            continue;
        if (decoder->payloads[i].bytes)
            result = read_records(decoder, &cmt_sections[i], decoder->payloads[i]);
        else if (cmt_sections[i].flags & CMT_SECTION_REQUIRED)
            result = damaged(decoder, "it lacks its ", cmt_sections[i].name);
    }
    if (!result && decoder->version == 1)
        cmt_format1_upgrade(decoder->snapshot);
    if (decoder->snapshot->arena.failed ||
        (!result && cmt_snapshot_check(decoder->snapshot, &fault) == -ENOMEM))
        return out_of_memory(decoder);
    return fault ? damaged(decoder, fault, "") : result;
}

int cmt_snapshot_decode(const uint8_t *bytes, size_t size, const char *path, enum cmt_extent extent,
                        struct cmt_snapshot **snapshot, struct cmt_error *error)
{
    struct decoder decoder = {.path = path, .error = error, .extent = extent};
    int result = cmt_snapshot_check_head(bytes, size, path, error);

    if (result)
        return result;
    if (size > CMT_MAX_DUMP_BYTES)
        return too_many(&decoder, "bytes", size, CMT_MAX_DUMP_BYTES);
    decoder.snapshot = cmt_snapshot_new();
    if (!decoder.snapshot)
        return out_of_memory(&decoder);
    result = read_sections(&decoder, bytes, size);
    free(decoder.strings);
    if (result)
        cmt_snapshot_free(decoder.snapshot);
    else
        *snapshot = decoder.snapshot;
    return result;
}
