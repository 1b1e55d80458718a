/* Compression of bytes that are already in memory. */
#ifndef CMT_IO_DEFLATE_H
#define CMT_IO_DEFLATE_H

#include "lib/base/bytes.h"

/* Appends it to `packed` as gzip. */
void cmt_deflate(const struct cmt_buffer *plain, struct cmt_buffer *packed);

#endif
