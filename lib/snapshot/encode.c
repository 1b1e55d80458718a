#include <errno.h>
#include <string.h>

#define HASH_NONFATAL_OOM 1
#include <uthash.h>

#include "lib/snapshot/format.h"
#include "lib/snapshot/limits.h"
#include "lib/snapshot/schema.h"

struct string {
    uint32_t number; /* from 1 */
    UT_hash_handle hh;
};

struct encoder {
    struct cmt_arena arena;
    struct string *strings;
    struct cmt_buffer string_bytes;
    struct cmt_buffer sections;
};

static uint32_t intern(struct encoder *encoder, const char *text)
{
    size_t length = strnlen(text, CMT_MAX_STRING_BYTES);
    struct string *string;

    HASH_FIND(hh, encoder->strings, text, length, string);
    if (string)
        return string->number;
    string = CMT_ARENA_NEW(&encoder->arena, struct string, 1);
    if (!string)
        return 0;
    string->number = HASH_COUNT(encoder->strings) + 1;
    HASH_ADD_KEYPTR(hh, encoder->strings, text, length, string);
    encoder->arena.failed |= !string->hh.tbl;
    cmt_buffer_put(&encoder->string_bytes, text, length);
    cmt_buffer_put(&encoder->string_bytes, "", 1);
    return string->number;
}

/* Returns where the section starts. */
static size_t begin_section(struct cmt_buffer *buffer, const char *tag)
{
    size_t start = buffer->size;

    cmt_buffer_put(buffer, tag, CMT_TAG_BYTES);
    cmt_buffer_put_u32(buffer, 0);
    return start;
}

static void end_section(struct cmt_buffer *buffer, size_t start)
{
    size_t end = buffer->size;

    if (buffer->failed)
        return;
    buffer->size = start + CMT_TAG_BYTES;
    cmt_buffer_put_u32(buffer, (uint32_t)(end - buffer->size - sizeof(uint32_t)));
    buffer->size = end;
    cmt_buffer_put_u32(buffer, cmt_checksum(buffer->bytes + start, end - start));
}

static void put_field(struct encoder *encoder, const struct cmt_field *field, const char *record,
                      uint64_t *previous)
{
    struct cmt_buffer *buffer = &encoder->sections;
    const void *member = record + field->offset;

    if (field->type == CMT_FIELD_SERIES) {
        const struct cmt_series *series = member;

        cmt_buffer_put_varint(buffer, series->size);
        cmt_buffer_put(buffer, series->bytes, series->size);
    } else if (field->type == CMT_FIELD_STRING) {
        const char *text = *(const char *const *)member;

        if (!text && !(field->flags & CMT_FIELD_OPTIONAL))
            text = "";
        cmt_buffer_put_varint(buffer, text ? intern(encoder, text) : 0);
    } else {
        uint64_t value = cmt_field_get(field, record);

        cmt_buffer_put_amount(buffer, value - *previous);
        if (field->flags & CMT_FIELD_DELTA)
            *previous = value;
    }
}

/* Last fields that say nothing in any record are left out: most blocks have no description. */
static size_t count_fields(const struct cmt_section *section, const char *records, size_t count)
{
    size_t needed = section->field_count;

    while (section->count_offset && count && needed > 1 &&
           cmt_field_is_default_in_all(&section->fields[needed - 1], records, count,
                                       section->record_bytes))
        needed--;
    return needed;
}

static void put_section(struct encoder *encoder, const struct cmt_section *section,
                        const struct cmt_snapshot *snapshot)
{
    size_t count;
    const char *record = cmt_section_records(section, snapshot, &count);
    size_t start = begin_section(&encoder->sections, section->tag);
    uint64_t previous[CMT_MAX_FIELDS] = {0};
    size_t field_count = count_fields(section, record, count);

    cmt_buffer_put_varint(&encoder->sections, count);
    cmt_buffer_put_varint(&encoder->sections, field_count);
    for (; count; count--, record += section->record_bytes)
        for (size_t i = 0; i < field_count; i++)
            put_field(encoder, &section->fields[i], record, &previous[i]);
    end_section(&encoder->sections, start);
}

int cmt_snapshot_encode(const struct cmt_snapshot *snapshot, struct cmt_buffer *dump)
{
    struct encoder encoder = {0};

    for (size_t i = 0; i < cmt_section_count; i++)
        put_section(&encoder, &cmt_sections[i], snapshot);
    end_section(&encoder.sections, begin_section(&encoder.sections, CMT_TAG_END));

    cmt_buffer_put(dump, CMT_MAGIC, CMT_MAGIC_BYTES);
    cmt_buffer_put_u32(dump, CMT_FORMAT_VERSION);
    cmt_buffer_put_u32(dump, ~(uint32_t)CMT_FORMAT_VERSION);

    size_t start = begin_section(dump, CMT_TAG_STRINGS);

    cmt_buffer_put(dump, encoder.string_bytes.bytes, encoder.string_bytes.size);
    end_section(dump, start);
    cmt_buffer_put(dump, encoder.sections.bytes, encoder.sections.size);

    bool failed = encoder.arena.failed || encoder.string_bytes.failed || encoder.sections.failed;

    HASH_CLEAR(hh, encoder.strings);
    cmt_arena_release(&encoder.arena);
    cmt_buffer_release(&encoder.string_bytes);
    cmt_buffer_release(&encoder.sections);
    return failed || dump->failed ? -ENOMEM : 0;
}
