#include "tools/io/deflate.h"

#include <limits.h>
#include <zlib.h>

#include "lib/base/macros.h"

enum {
    GZIP_WINDOW_FLAG = 16,
    MEMORY_LEVEL = 8,
};

void cmt_deflate(const struct cmt_buffer *plain, struct cmt_buffer *packed)
{
    z_stream stream = {.next_in = plain->bytes};
    size_t left = plain->size;
    uint8_t piece[16384];
    int result;

    deflateInit2(&stream, Z_DEFAULT_COMPRESSION, Z_DEFLATED, MAX_WBITS + GZIP_WINDOW_FLAG,
                 MEMORY_LEVEL, Z_DEFAULT_STRATEGY);
    do {
        if (!stream.avail_in) {
            stream.avail_in = (uInt)CMT_MIN(left, UINT_MAX);
            left -= stream.avail_in;
        }
        stream.next_out = piece;
        stream.avail_out = sizeof(piece);
        result = deflate(&stream, left ? Z_NO_FLUSH : Z_FINISH);
        cmt_buffer_put(packed, piece, sizeof(piece) - stream.avail_out);
    } while (result == Z_OK);
    deflateEnd(&stream);
}
