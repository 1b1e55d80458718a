/*
 * The sections of a dump and the fields of their records, listed once for the encoder and the
 * decoder. Private to lib/snapshot. docs/format.md says how they may change.
 */
#ifndef CMT_SNAPSHOT_SCHEMA_H
#define CMT_SNAPSHOT_SCHEMA_H

#include "lib/snapshot/model.h"

/* As in PNG, each of these bytes is one that some kind of text-mode transfer would change. */
#define CMT_MAGIC "\211CMT\r\n\032\n"
#define CMT_MAGIC_BYTES 8
#define CMT_TAG_BYTES 4
#define CMT_TAG_STRINGS "STRS"
#define CMT_TAG_END "END."

enum cmt_field_type {
    CMT_FIELD_NUMBER,      /* at most `limit` */
    CMT_FIELD_CHOICE,      /* the same, but a higher value is read as `other` */
    CMT_FIELD_SIZE,        /* at most CMT_MAX_SIZE_BYTES, as is the sum over all records */
    CMT_FIELD_SIGNED_SIZE, /* the same, either side of 0 */
    CMT_FIELD_INDEX,       /* into the array whose count is at offset `limit` of the snapshot */
    CMT_FIELD_STRING,
    CMT_FIELD_SERIES,
};

enum cmt_field_flag {
    CMT_FIELD_OPTIONAL = 1, /* may be CMT_NONE, CMT_UNKNOWN or NULL */
    CMT_FIELD_LIMIT = 2,    /* may be CMT_UNLIMITED */
    CMT_FIELD_DELTA = 4,    /* stored as its difference from the previous record's */
};

struct cmt_field {
    uint64_t limit;
    uint16_t offset;
    uint8_t width;
    uint8_t type;
    uint8_t flags;
    uint8_t other;
};

enum {
    CMT_MAX_FIELDS = 32,
    CMT_MAX_SECTIONS = 48,
};

enum cmt_section_flag {
    CMT_SECTION_REQUIRED = 1,
    CMT_SECTION_SUMMARY = 2,     /* read for CMT_EXTENT_SUMMARY */
    CMT_SECTION_BLANK_FIRST = 4, /* never empty: a new snapshot has a record 0 of defaults */
};

struct cmt_section {
    char tag[CMT_TAG_BYTES + 1];
    char name[19];
    uint8_t flags;
    uint16_t offset;       /* in the snapshot, of the record or of the pointer to the records */
    uint16_t count_offset; /* 0 for a single record */
    uint16_t record_bytes;
    uint32_t most_records;
    const struct cmt_field *fields;
    size_t field_count;
};

/* In the order of the file: a section refers only to itself and to those before it. */
extern const struct cmt_section cmt_sections[];
extern const size_t cmt_section_count;

/* The first of a section's records in a snapshot, and how many it has. */
char *cmt_section_records(const struct cmt_section *section, const struct cmt_snapshot *snapshot,
                          size_t *count);

/* A number of any width, with CMT_NONE widened to CMT_UNKNOWN if the field is optional. */
static inline uint64_t cmt_field_get(const struct cmt_field *field, const void *record)
{
    const void *member = (const char *)record + field->offset;

    if (field->width == sizeof(uint64_t))
        return *(const uint64_t *)member;
    if (field->width == sizeof(bool))
        return *(const bool *)member;

    uint32_t value = *(const uint32_t *)member;

    return value == CMT_NONE && (field->flags & CMT_FIELD_OPTIONAL) ? CMT_UNKNOWN : value;
}

void cmt_field_set(const struct cmt_field *field, void *record, uint64_t value);

/* What a field is when a dump lacks it: none or unknown if it may be; else 0, "" or empty. */
void cmt_field_set_default(const struct cmt_field *field, void *record);
bool cmt_field_is_default_in_all(const struct cmt_field *field, const char *records, size_t count,
                                 size_t record_bytes);

/* CRC-32, as in zlib, which the tracer may not link. */
uint32_t cmt_checksum(const uint8_t *bytes, size_t size);

/* How many fields a section's records had in format 1; 0 if there was no such section. */
size_t cmt_format1_field_count(const char *tag);

/* Fills in the fields that format 1 did not have. If memory is short, sets the arena's `failed`. */
void cmt_format1_upgrade(struct cmt_snapshot *snapshot);

#endif
