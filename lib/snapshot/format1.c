/* What is particular to dumps of format 1. */
#include "lib/snapshot/schema.h"
#include "lib/snapshot/snapshot.h"

#include <string.h>

#include "lib/base/macros.h"

size_t cmt_format1_field_count(const char *tag)
{
    static const struct {
        char tag[5];
        uint8_t field_count;
    } sections[] = {
        {"PROC", 16}, {"MOMT", 13}, {"VARS", 2}, {"HOST", 10}, {"TIME", 2},
        {"MODS", 2},  {"FRAM", 6},  {"STAK", 2}, {"DEVS", 23}, {"FAIL", 17},
        {"TENT", 5},  {"OPEN", 4},  {"CTXS", 5}, {"ACCT", 12}, {"REGS", 7},
        {"BLKS", 4},  {"GAUG", 3},  {"LNCH", 6}, {"BADF", 9},  {"NOTE", 1},
    };

    for (size_t i = 0; i < CMT_COUNT(sections); i++)
        if (strcmp(tag, sections[i].tag) == 0)
            return sections[i].field_count;
    return 0;
}

/* The only allocator that its tracer could see into was PyTorch's. */
void cmt_format1_upgrade(struct cmt_snapshot *snapshot)
{
    static const char name[] = "pytorch";

    for (size_t i = 0; i < snapshot->account_count; i++)
        if (snapshot->accounts[i].kind == CMT_BLOCK_SUBALLOCATED)
            snapshot->accounts[i].allocator = cmt_snapshot_allocator(snapshot, name);
    for (size_t i = 0; i < snapshot->region_count; i++)
        snapshot->regions[i].allocator = cmt_snapshot_allocator(snapshot, name);
    if (snapshot->failure.kind == CMT_BLOCK_SUBALLOCATED)
        snapshot->failure.allocator = cmt_snapshot_allocator(snapshot, name);
}
