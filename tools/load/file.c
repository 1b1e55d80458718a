#include "tools/load/file.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#include "lib/snapshot/limits.h"
#include "tools/io/input.h"

enum {
    PIECE_BYTES = 64 * 1024
};

/* Past this, a compressed file is measured before any more of it is kept. */
#define UNMEASURED_BYTES (16 * CMT_MIB)

struct source {
    const char *path;
    gzFile file; /* which passes uncompressed bytes through */
    bool regular;
    struct cmt_error *error;
};

static int cannot_read(const char *path, int code, struct cmt_error *error)
{
    return cmt_fail(error, -code, "%s: cannot read it: %s", path, strerror(code));
}

static int too_large(const struct source *source)
{
    return cmt_fail(source->error, -EFBIG, "%s: it %s over the limit of %s for a dump",
                    source->path, gzdirect(source->file) ? "is" : "expands to",
                    cmt_size(CMT_MAX_DUMP_BYTES).text);
}

/* Returns how many bytes came, which is 0 at the end, or a negative errno. */
static int read_piece(const struct source *source, uint8_t *piece, unsigned size)
{
    int length = gzread(source->file, piece, size);
    int code = errno;
    int status;

    gzerror(source->file, &status);
    if (status == Z_OK)
        return length;
    if (status == Z_ERRNO)
        return cannot_read(source->path, code, source->error);
    return cmt_fail(source->error, -EINVAL, "%s: its gzip data is %s; copy it again as binary",
                    source->path, status == Z_BUF_ERROR ? "truncated" : "damaged");
}

/* Refuses a bomb without the memory that it asks for, and then goes back to where it was. */
static int measure_rest(const struct source *source, size_t offset)
{
    uint8_t piece[PIECE_BYTES];
    size_t size = offset;
    int length;

    while ((length = read_piece(source, piece, sizeof(piece))) > 0)
        if ((size += (size_t)length) > CMT_MAX_DUMP_BYTES)
            return too_large(source);
    if (!length && gzseek(source->file, (z_off_t)offset, SEEK_SET) < 0)
        return cannot_read(source->path, EIO, source->error);
    return length;
}

static int read_bytes(const struct source *source, off_t file_bytes, struct cmt_buffer *bytes)
{
    uint8_t piece[PIECE_BYTES];
    int length = read_piece(source, piece, CMT_FORMAT_HEAD_BYTES);
    int result = length < 0
                     ? length
                     : cmt_snapshot_check_head(piece, (size_t)length, source->path, source->error);
    bool needs_measuring = source->regular && !gzdirect(source->file);

    if (!result && (uint64_t)file_bytes > CMT_MAX_DUMP_BYTES)
        return too_large(source);
    while (!result && length > 0) {
        if (bytes->size + (size_t)length > CMT_MAX_DUMP_BYTES)
            return too_large(source);
        cmt_buffer_put(bytes, piece, (size_t)length);
        if (needs_measuring && bytes->size > UNMEASURED_BYTES) {
            needs_measuring = false;
            result = measure_rest(source, bytes->size);
        }
        length = result ? 0 : read_piece(source, piece, sizeof(piece));
    }
    return result ? result : length;
}

int cmt_file_read(const char *path, enum cmt_extent extent, struct cmt_snapshot **snapshot,
                  struct cmt_snapshot **summary, struct cmt_error *error)
{
    int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
    struct stat status = {0};

    if (descriptor < 0)
        return cannot_read(path, errno, error);
    fstat(descriptor, &status);

    struct source source = {path, gzdopen(descriptor, "rb"), S_ISREG(status.st_mode), error};
    struct cmt_buffer bytes = {0};
    int result = read_bytes(&source, status.st_size, &bytes);

    gzclose(source.file);
    if (!result)
        result = cmt_snapshot_decode(bytes.bytes, bytes.size, path, extent, snapshot, error);
    if (!result && summary) {
        result =
            cmt_snapshot_decode(bytes.bytes, bytes.size, path, CMT_EXTENT_SUMMARY, summary, error);
        if (result)
            cmt_snapshot_free(*snapshot);
    }
    cmt_buffer_release(&bytes);
    return result;
}

bool cmt_file_is_dump(const char *path)
{
    int descriptor = cmt_input_open_regular(path);
    gzFile file = descriptor < 0 ? NULL : gzdopen(descriptor, "rb");
    uint8_t head[CMT_FORMAT_HEAD_BYTES];
    struct cmt_error error;

    if (!file)
        return false;

    int length = gzread(file, head, sizeof(head));
    int result = length > 0 ? cmt_snapshot_check_head(head, (size_t)length, path, &error) : -EINVAL;

    gzclose(file);
    return result == 0 || result == -ENOTSUP;
}
