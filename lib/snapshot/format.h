/*
 * A snapshot as the bytes of a dump, and back. docs/format.md specifies them.
 * Nothing here touches a file.
 */
#ifndef CMT_SNAPSHOT_FORMAT_H
#define CMT_SNAPSHOT_FORMAT_H

#include "lib/base/bytes.h"
#include "lib/base/error.h"
#include "lib/snapshot/snapshot.h"

#define CMT_FORMAT_VERSION 2

/* Appends the dump to an empty buffer, which the caller releases. Returns 0 or -ENOMEM. */
int cmt_snapshot_encode(const struct cmt_snapshot *snapshot, struct cmt_buffer *dump);

/*
 * The same, within limits.h and `most_bytes`. It leaves out the log, then the smallest blocks, then
 * the histories, as far as it must, and adds a note for each. Returns -EFBIG if that is not enough.
 */
int cmt_snapshot_encode_within(const struct cmt_snapshot *snapshot, size_t most_bytes,
                               struct cmt_buffer *dump);

/* How much of a dump to read. */
enum cmt_extent {
    CMT_EXTENT_SUMMARY,        /* only the sections that schema.c marks SUMMARY, and so no stacks */
    CMT_EXTENT_WITHOUT_BLOCKS, /* in half the time; the blocks' checksum is still tested */
    CMT_EXTENT_WHOLE,
};

/*
 * Reads a dump, or refuses it with a message that starts with `path` and names the cause.
 * On success the caller frees `*snapshot`, which borrows nothing; its indices and enums are valid,
 * its series unpack, its arrays are in their stated order, and it is within limits.h.
 */
int cmt_snapshot_decode(const uint8_t *bytes, size_t size, const char *path, enum cmt_extent extent,
                        struct cmt_snapshot **snapshot, struct cmt_error *error);

/*
 * Refuses, as the above would, a file whose first bytes already show that it cannot be read.
 * Give it CMT_FORMAT_HEAD_BYTES, or the whole file if that is shorter.
 */
int cmt_snapshot_check_head(const uint8_t *bytes, size_t size, const char *path,
                            struct cmt_error *error);

#define CMT_FORMAT_HEAD_BYTES 16

/*
 * Whether the parts agree with each other, as model.h promises; each field is taken to be in range.
 * Returns 0, -ENOMEM, or -EINVAL with `*fault` set to a static phrase.
 */
int cmt_snapshot_check(const struct cmt_snapshot *snapshot, const char **fault);

#endif
