/* Compression of bytes that are already in memory. */
#ifndef CMT_IO_DEFLATE_H
#define CMT_IO_DEFLATE_H

#include "lib/base/bytes.h"

enum cmt_wrapper {
    CMT_WRAPPER_ZLIB,
    CMT_WRAPPER_GZIP,
};

/* Appends to `packed`. Returns 0, or -ENOMEM, as it does if `plain` has failed. */
int cmt_deflate(const struct cmt_buffer *plain, enum cmt_wrapper wrapper,
                struct cmt_buffer *packed);

#endif
