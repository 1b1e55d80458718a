#include "lib/analysis/memory/owners.h"

#include <errno.h>
#include <string.h>

#include "lib/base/macros.h"
#include "lib/base/order.h"

/* Whether blocks that we cannot see may lie in what this library has from the driver. */
static bool hides_blocks(const struct cmt_sites *sites, const struct cmt_library *library,
                         const struct cmt_account *account)
{
    const char *value =
        library->variable ? cmt_snapshot_variable(sites->snapshot, library->variable) : NULL;

    if (account->memory == CMT_MEMORY_PINNED)
        return true;
    for (size_t i = 1; i < sites->snapshot->allocator_count; i++)
        if (!strcmp(sites->allocator_libraries[i]->name, library->name))
            return false;
    return account->kind != CMT_BLOCK_STREAM && !(value && !strcmp(value, library->value));
}

const struct cmt_library *cmt_owners_library(const struct cmt_sites *sites,
                                             const struct cmt_account *account)
{
    const struct cmt_library *library = sites->origins[account->stack].library;

    if (account->allocator != CMT_ALLOCATOR_DRIVER)
        return sites->allocator_libraries[account->allocator];
    return library->opaque && !hides_blocks(sites, library, account) ? library->undivided : library;
}

static struct cmt_amount amount_of(const struct cmt_account *account, enum cmt_measure measure)
{
    if (measure == CMT_MEASURE_AT_PEAK)
        return account->at_peak;
    return measure == CMT_MEASURE_AT_EXIT ? account->at_exit : account->live;
}

static void add(struct cmt_amount *sum, struct cmt_amount amount)
{
    sum->bytes += amount.bytes;
    sum->count += amount.count;
}

static int compare_amounts(struct cmt_amount a, struct cmt_amount b)
{
    return a.bytes != b.bytes ? CMT_COMPARE(b.bytes, a.bytes) : CMT_COMPARE(b.count, a.count);
}

static int by_library(const void *context, uint32_t left, uint32_t right)
{
    const struct cmt_owner *a = (const struct cmt_owner *)context + left;
    const struct cmt_owner *b = (const struct cmt_owner *)context + right;
    int order = CMT_COMPARE(a->memory, b->memory);

    order = order ? order : CMT_COMPARE(a->device, b->device);
    return order ? order : cmt_order_strings(a->library->name, b->library->name);
}

static int by_key(const void *context, uint32_t a, uint32_t b)
{
    const struct cmt_owner *owners = context;
    int order = CMT_COMPARE(owners[a].site, owners[b].site);

    order = order ? order : CMT_COMPARE(owners[a].via, owners[b].via);
    return order ? order : by_library(context, a, b);
}

static int by_amount(const void *context, uint32_t a, uint32_t b)
{
    const struct cmt_owner *owners = context;

    return compare_amounts(owners[a].amount, owners[b].amount);
}

/* Merges the owners that compare equal, and returns them largest first, or NULL. */
static struct cmt_owner *merge(const struct cmt_owner *parts, size_t part_count,
                               cmt_order_compare *compare, struct cmt_arena *arena, size_t *count)
{
    CMT_SCRATCH_ARENA(scratch);
    const uint32_t *order = cmt_order(part_count, compare, parts, arena);
    struct cmt_owner *merged = CMT_ARENA_NEW(&scratch, struct cmt_owner, part_count);
    struct cmt_owner *sorted;

    if (!order || !merged)
        return NULL;
    *count = 0;
    for (size_t start = 0, end; start < part_count; start = end) {
        const struct cmt_owner *heaviest = &parts[order[start]];
        struct cmt_owner *owner = &merged[(*count)++];

        end = cmt_order_group_end(order, part_count, start, compare, parts);
        *owner = *heaviest;
        for (size_t i = start + 1; i < end; i++) {
            add(&owner->amount, parts[order[i]].amount);
            if (parts[order[i]].amount.bytes > heaviest->amount.bytes)
                heaviest = &parts[order[i]];
        }
        owner->stack = heaviest->stack;
        owner->allocator = heaviest->allocator;
        owner->accounts = order + start;
        owner->account_count = end - start;
    }
    order = cmt_order(*count, by_amount, merged, &scratch);
    sorted = order ? CMT_ARENA_NEW(arena, struct cmt_owner, *count) : NULL;
    for (size_t i = 0; sorted && i < *count; i++)
        sorted[i] = merged[order[i]];
    return sorted;
}

static int find_libraries(struct cmt_owners *owners, struct cmt_arena *arena)
{
    CMT_SCRATCH_ARENA(scratch);
    size_t count;
    const struct cmt_owner *merged =
        merge(owners->items, owners->count, by_library, &scratch, &count);

    owners->libraries = merged ? CMT_ARENA_NEW(arena, struct cmt_library_share, count) : NULL;
    if (!owners->libraries)
        return -ENOMEM;
    for (size_t i = 0; i < count; i++)
        owners->libraries[i] = (struct cmt_library_share){merged[i].memory, merged[i].device,
                                                          merged[i].library, merged[i].amount};
    owners->library_count = count;
    return 0;
}

int cmt_owners_find(const struct cmt_sites *sites, enum cmt_measure measure,
                    struct cmt_arena *arena, struct cmt_owners *owners)
{
    CMT_SCRATCH_ARENA(scratch);
    const struct cmt_snapshot *snapshot = sites->snapshot;
    struct cmt_owner *parts = CMT_ARENA_NEW(&scratch, struct cmt_owner, snapshot->account_count);
    uint32_t *of_account = CMT_ARENA_NEW(arena, uint32_t, snapshot->account_count);

    *owners = (struct cmt_owners){.of_account = of_account};
    if (!parts || !of_account)
        return -ENOMEM;
    for (size_t i = 0; i < snapshot->account_count; i++) {
        const struct cmt_account *account = &snapshot->accounts[i];

        parts[i] = (struct cmt_owner){
            .memory = account->memory,
            .device = account->device,
            .allocator = account->allocator,
            .library = cmt_owners_library(sites, account),
            .site = sites->origins[account->stack].site,
            .via = sites->origins[account->stack].via,
            .stack = account->stack,
            .amount = amount_of(account, measure),
        };
    }
    owners->items = merge(parts, snapshot->account_count, by_key, arena, &owners->total_count);
    if (!owners->items)
        return -ENOMEM;
    for (size_t i = 0; i < owners->total_count; i++) {
        const struct cmt_owner *owner = &owners->items[i];

        owners->count += owner->amount.bytes || owner->amount.count;
        for (size_t j = 0; j < owner->account_count; j++)
            of_account[owner->accounts[j]] = (uint32_t)i;
    }
    return find_libraries(owners, arena);
}
