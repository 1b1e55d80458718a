/*
 * The pieces that all of the reader's JSON is made of. Each function returns a new reference.
 * jansson gives NULL for a value that JSON cannot hold, such as a NaN. That is a mistake in the
 * reader, so whatever is given a NULL here aborts, and no document is written with a part missing.
 */
#ifndef CMT_RENDER_JSON_H
#define CMT_RENDER_JSON_H

#include <jansson.h>
#include <stdio.h>

#include "lib/snapshot/snapshot.h"

#define CMT_JSON_SCHEMA 1

/* Any bytes, with U+FFFD for those that are not UTF-8. NULL gives null. */
json_t *cmt_json_text(const char *text);
json_t *cmt_json_known_text(const char *text); /* "" gives null too */
json_t *cmt_json_symbol(const char *name);     /* likewise, and demangled */
json_t *cmt_json_texts(const char *const *texts, size_t count);

json_t *cmt_json_size(uint64_t value);      /* null for CMT_UNKNOWN and CMT_UNLIMITED */
json_t *cmt_json_number(uint32_t value);    /* null for CMT_NONE */
json_t *cmt_json_index(uint32_t index);     /* -1 for CMT_NONE */
json_t *cmt_json_seconds(uint64_t time_ns); /* to the millisecond */
json_t *cmt_json_address(uint64_t address);
json_t *cmt_json_memory(uint32_t memory); /* "device", "managed" or "pinned" */

/* The ordinal of a device that is given by its index; null for CMT_NONE. */
json_t *cmt_json_device(const struct cmt_snapshot *snapshot, uint32_t device);

/* Each takes the reference to its last argument. */
void cmt_json_append(json_t *array, json_t *item);
void cmt_json_set(json_t *object, const char *key, json_t *value);
json_t *cmt_json_merge(json_t *object, json_t *more); /* returns `object` */

/* One snapshot's frames, each built once and shared. Set `snapshot`, zero the rest, and release. */
struct cmt_json_frames {
    const struct cmt_snapshot *snapshot;
    json_t **built;
};

json_t *cmt_json_frame(struct cmt_json_frames *frames, uint32_t frame); /* null for CMT_NONE */
json_t *cmt_json_stack(struct cmt_json_frames *frames, uint32_t stack); /* innermost first */
void cmt_json_frames_release(struct cmt_json_frames *frames);

/*
 * Writes a document with nothing in it that could steer a terminal, and takes its reference.
 * Write errors stay on the stream.
 */
void cmt_json_print(json_t *document, FILE *stream);

#endif
