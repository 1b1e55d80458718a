/*
 * Writes a Python pickle of plain data, in protocol 2 and with only the opcodes that PyTorch's web
 * viewer reads. It names no class or function, so loading it runs no code.
 * Write errors stay on the stream.
 */
#ifndef CMT_EXPORT_PICKLE_H
#define CMT_EXPORT_PICKLE_H

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

struct cmt_pickle {
    FILE *stream;
    uint32_t kept_count;
    const char *words[64]; /* with their places in the memo */
    uint32_t word_places[64];
    size_t word_count;
};

struct cmt_pickle cmt_pickle_begin(FILE *stream);
void cmt_pickle_end(struct cmt_pickle *pickle);

void cmt_pickle_number(struct cmt_pickle *pickle, uint64_t number);
void cmt_pickle_bool(struct cmt_pickle *pickle, bool value);
void cmt_pickle_text(struct cmt_pickle *pickle, const char *text); /* valid UTF-8 */

/* Text that recurs and outlives the pickle, such as a key: it is stored once. */
void cmt_pickle_word(struct cmt_pickle *pickle, const char *word);

/* Keys and values alternate between these two. */
void cmt_pickle_open_dict(struct cmt_pickle *pickle);
void cmt_pickle_close_dict(struct cmt_pickle *pickle);
void cmt_pickle_number_item(struct cmt_pickle *pickle, const char *key, uint64_t number);
void cmt_pickle_word_item(struct cmt_pickle *pickle, const char *key, const char *word);

/* An empty list, and the move of the latest value to the end of the list before it. */
void cmt_pickle_list(struct cmt_pickle *pickle);
void cmt_pickle_append(struct cmt_pickle *pickle);

/* Makes a tuple of the latest two values. */
void cmt_pickle_pair(struct cmt_pickle *pickle);

/* Remembers the latest value, and returns a place, never 0, by which to write it again. */
uint32_t cmt_pickle_keep(struct cmt_pickle *pickle);
void cmt_pickle_again(struct cmt_pickle *pickle, uint32_t place);

#endif
