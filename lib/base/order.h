/* Sorting by index, which is how the analysis groups things: no input can make it quadratic. */
#ifndef CMT_BASE_ORDER_H
#define CMT_BASE_ORDER_H

#include <stdint.h>

#include "lib/base/arena.h"

typedef int cmt_order_compare(const void *context, uint32_t a, uint32_t b);

/* The numbers below `count`, sorted; those that compare equal stay in order. NULL on failure. */
uint32_t *cmt_order(size_t count, cmt_order_compare *compare, const void *context,
                    struct cmt_arena *arena);

/* Where the group of equals that begins at `order[start]` ends. */
size_t cmt_order_group_end(const uint32_t *order, size_t count, size_t start,
                           cmt_order_compare *compare, const void *context);

/* A comparison whose context is an array of uint64_t. It puts the largest first. */
cmt_order_compare cmt_order_largest;

/* For qsort and bsearch, on an array of uint64_t. It puts the smallest first. */
int cmt_order_sizes(const void *a, const void *b);

/* Like strcmp, with NULL before every string. */
int cmt_order_strings(const char *a, const char *b);

#endif
