#include "tools/export/pickle.h"

#include <string.h>

#include "lib/base/macros.h"

/* Named as in Python's pickletools. */
enum opcode {
    PROTO = 0x80,
    STOP = '.',
    MARK = '(',
    NEWTRUE = 0x88,
    NEWFALSE = 0x89,
    BININT = 'J',
    BININT1 = 'K',
    LONG1 = 0x8a,
    BINUNICODE = 'X',
    EMPTY_LIST = ']',
    APPEND = 'a',
    EMPTY_DICT = '}',
    SETITEMS = 'u',
    TUPLE2 = 0x86,
    LONG_BINPUT = 'r',
    BINGET = 'h',
    LONG_BINGET = 'j',
};

/* Little-endian, with zeros past the eighth byte. */
static void put_bytes(struct cmt_pickle *pickle, uint64_t value, size_t count)
{
    for (; count; count--, value >>= 8)
        fputc_unlocked((int)(value & 0xff), pickle->stream);
}

static void put(struct cmt_pickle *pickle, enum opcode opcode, uint64_t argument, size_t size)
{
    put_bytes(pickle, opcode, 1);
    put_bytes(pickle, argument, size);
}

struct cmt_pickle cmt_pickle_begin(FILE *stream)
{
    struct cmt_pickle pickle = {.stream = stream};

    put(&pickle, PROTO, 2, 1);
    return pickle;
}

void cmt_pickle_end(struct cmt_pickle *pickle)
{
    put(pickle, STOP, 0, 0);
}

void cmt_pickle_number(struct cmt_pickle *pickle, uint64_t number)
{
    if (number <= UINT8_MAX) {
        put(pickle, BININT1, number, 1);
    } else if (number <= INT32_MAX) {
        put(pickle, BININT, number, 4);
    } else {
        /* It is signed, so its top bit must be clear. */
        size_t size = (size_t)(64 - __builtin_clzll(number)) / 8 + 1;

        put(pickle, LONG1, size, 1);
        put_bytes(pickle, number, size);
    }
}

void cmt_pickle_bool(struct cmt_pickle *pickle, bool value)
{
    put(pickle, value ? NEWTRUE : NEWFALSE, 0, 0);
}

void cmt_pickle_text(struct cmt_pickle *pickle, const char *text)
{
    put(pickle, BINUNICODE, strlen(text), 4);
    fputs(text, pickle->stream);
}

void cmt_pickle_word(struct cmt_pickle *pickle, const char *word)
{
    for (size_t i = 0; i < pickle->word_count; i++)
        if (pickle->words[i] == word) {
            cmt_pickle_again(pickle, pickle->word_places[i]);
            return;
        }
    cmt_pickle_text(pickle, word);
    if (pickle->word_count < CMT_COUNT(pickle->words)) {
        pickle->words[pickle->word_count] = word;
        pickle->word_places[pickle->word_count++] = cmt_pickle_keep(pickle);
    }
}

void cmt_pickle_open_dict(struct cmt_pickle *pickle)
{
    put(pickle, EMPTY_DICT, 0, 0);
    put(pickle, MARK, 0, 0);
}

void cmt_pickle_close_dict(struct cmt_pickle *pickle)
{
    put(pickle, SETITEMS, 0, 0);
}

void cmt_pickle_number_item(struct cmt_pickle *pickle, const char *key, uint64_t number)
{
    cmt_pickle_word(pickle, key);
    cmt_pickle_number(pickle, number);
}

void cmt_pickle_word_item(struct cmt_pickle *pickle, const char *key, const char *word)
{
    cmt_pickle_word(pickle, key);
    cmt_pickle_word(pickle, word);
}

void cmt_pickle_list(struct cmt_pickle *pickle)
{
    put(pickle, EMPTY_LIST, 0, 0);
}

void cmt_pickle_append(struct cmt_pickle *pickle)
{
    put(pickle, APPEND, 0, 0);
}

void cmt_pickle_pair(struct cmt_pickle *pickle)
{
    put(pickle, TUPLE2, 0, 0);
}

uint32_t cmt_pickle_keep(struct cmt_pickle *pickle)
{
    put(pickle, LONG_BINPUT, ++pickle->kept_count, 4);
    return pickle->kept_count;
}

void cmt_pickle_again(struct cmt_pickle *pickle, uint32_t place)
{
    if (place <= UINT8_MAX)
        put(pickle, BINGET, place, 1);
    else
        put(pickle, LONG_BINGET, place, 4);
}
