/* A fuzzer's input is up to MOST_DUMPS dumps, one after another: the processes of a job. */
#ifndef CMT_FUZZ_DUMPS_H
#define CMT_FUZZ_DUMPS_H

#include <string.h>

#include "lib/snapshot/schema.h"

#define MOST_DUMPS 4

struct piece {
    const uint8_t *bytes;
    size_t size;
};

/* Returns at least 1. */
static inline size_t split_dumps(const uint8_t *bytes, size_t size, struct piece *pieces)
{
    for (size_t count = 1;; count++) {
        const uint8_t *next = size && count < MOST_DUMPS
                                  ? memmem(bytes + 1, size - 1, CMT_MAGIC, CMT_MAGIC_BYTES)
                                  : NULL;

        pieces[count - 1] = (struct piece){bytes, next ? (size_t)(next - bytes) : size};
        if (!next)
            return count;
        size -= (size_t)(next - bytes);
        bytes = next;
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);
size_t LLVMFuzzerMutate(uint8_t *bytes, size_t size, size_t most);
size_t LLVMFuzzerCustomMutator(uint8_t *bytes, size_t size, size_t most, unsigned seed);
size_t LLVMFuzzerCustomCrossOver(const uint8_t *first, size_t first_size, const uint8_t *second,
                                 size_t second_size, uint8_t *out, size_t most, unsigned seed);

#endif
