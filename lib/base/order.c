#include "lib/base/order.h"

#include <stdlib.h>
#include <string.h>

#include "lib/base/macros.h"

struct ordering {
    cmt_order_compare *compare;
    const void *context;
};

static int compare_indices(const void *left, const void *right, void *data)
{
    const struct ordering *ordering = data;
    uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;
    int order = ordering->compare(ordering->context, a, b);

    return order ? order : CMT_COMPARE(a, b);
}

uint32_t *cmt_order(size_t count, cmt_order_compare *compare, const void *context,
                    struct cmt_arena *arena)
{
    struct ordering ordering = {compare, context};
    uint32_t *order = CMT_ARENA_NEW(arena, uint32_t, count);

    if (!order)
        return NULL;
    for (size_t i = 0; i < count; i++)
        order[i] = (uint32_t)i;
    qsort_r(order, count, sizeof(*order), compare_indices, &ordering);
    return order;
}

size_t cmt_order_group_end(const uint32_t *order, size_t count, size_t start,
                           cmt_order_compare *compare, const void *context)
{
    size_t end = start + 1;

    while (end < count && !compare(context, order[start], order[end]))
        end++;
    return end;
}

int cmt_order_largest(const void *context, uint32_t a, uint32_t b)
{
    const uint64_t *values = context;

    return CMT_COMPARE(values[b], values[a]);
}

int cmt_order_sizes(const void *a, const void *b)
{
    return CMT_COMPARE(*(const uint64_t *)a, *(const uint64_t *)b);
}

int cmt_order_strings(const char *a, const char *b)
{
    if (a == b)
        return 0;
    if (!a || !b)
        return a ? 1 : -1;
    return strcmp(a, b);
}
