/*
 * A space's blocks and holes, of which there may be millions, in a form that compresses well and
 * that the script reads straight into arrays: those of each allocator's regions in order, and then
 * the blocks that stand alone. They are five columns of LEB128 numbers, one after another:
 *
 *     group     its number (groups.h), plus one; 0 for a hole
 *     size      in bytes
 *     birth     in milliseconds
 *     address   its upper 32 bits
 *     gap       the address, less where the piece before it ended, modulo 2^32
 */
#ifndef CMT_HTML_PIECES_H
#define CMT_HTML_PIECES_H

#include "lib/base/bytes.h"
#include "tools/render/spaces.h"

/* Returns how many there are. */
size_t cmt_html_pieces(const struct cmt_snapshot *snapshot, const struct cmt_space *space,
                       const uint32_t *group_of_block, struct cmt_buffer *buffer);

#endif
