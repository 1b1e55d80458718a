/* Whether a snapshot's parts agree with each other, as model.h promises that they do. */
#include "lib/snapshot/format.h"

#include <errno.h>
#include <string.h>

#include "lib/snapshot/limits.h"
#include "lib/snapshot/series.h"

#define TEXT(number) #number
#define NUMBER_TEXT(macro) TEXT(macro)

/* Each of these returns what is wrong, or NULL. */

static const char *check_stacks(const struct cmt_snapshot *snapshot, uint16_t *depths)
{
    if (!snapshot->stack_count || snapshot->stacks[0].caller || snapshot->stacks[0].frame)
        return "it lacks the empty stack";
    for (size_t i = 1; i < snapshot->stack_count; i++) {
        const struct cmt_stack *stack = &snapshot->stacks[i];

        if (stack->caller >= i || stack->frame >= snapshot->frame_count)
            return "a stack has a caller or a frame that does not exist";
        depths[i] = depths[stack->caller] + 1;
        if (depths[i] > CMT_MAX_STACK_DEPTH)
            return "a stack is deeper than the limit of " NUMBER_TEXT(CMT_MAX_STACK_DEPTH);
    }
    return NULL;
}

/* Frames share their names, so a small file could otherwise stand for more text than can be read.
 */
static const char *check_names(const struct cmt_snapshot *snapshot)
{
    uint64_t total_bytes = 0;

    for (size_t i = 0; i < snapshot->frame_count && total_bytes <= CMT_MAX_FRAME_TEXT_BYTES; i++) {
        const struct cmt_frame *frame = &snapshot->frames[i];

        total_bytes += frame->function ? strlen(frame->function) : 0;
        total_bytes += frame->file ? strlen(frame->file) : 0;
        total_bytes +=
            frame->module == CMT_NONE ? 0 : strlen(snapshot->modules[frame->module].path);
    }
    return total_bytes > CMT_MAX_FRAME_TEXT_BYTES
               ? "its frames' names are over the limit of 512 MiB"
               : NULL;
}

static const char *check_history(const struct cmt_snapshot *snapshot)
{
    struct cmt_point points[CMT_MAX_INTERVALS];
    uint32_t count = snapshot->timeline.interval_count;

    if (!count || !snapshot->timeline.interval_ns)
        return "its timeline is empty";
    for (size_t i = 0; i < snapshot->account_count; i++)
        if (!cmt_series_unpack(snapshot->accounts[i].history, points, count))
            return "an account's history does not fit the timeline";
    for (size_t i = 0; i < snapshot->gauge_count; i++)
        if (!cmt_series_unpack(snapshot->gauges[i].history, points, count))
            return "a gauge's history does not fit the timeline";
    return NULL;
}

static const char *check_steps(const struct cmt_snapshot *snapshot)
{
    struct cmt_point points[CMT_MAX_INTERVALS];
    uint32_t count = (uint32_t)snapshot->period_count;

    for (size_t i = 0; count && i < snapshot->step_history_count; i++)
        if (!cmt_series_unpack(snapshot->step_histories[i].levels, points, count))
            return "a history by step does not fit its periods";
    return NULL;
}

static const char *check_regions(const struct cmt_snapshot *snapshot)
{
    for (size_t i = 1; i < snapshot->device_count; i++)
        if (snapshot->devices[i].ordinal <= snapshot->devices[i - 1].ordinal)
            return "its devices are out of order";
    for (size_t i = 0; i < snapshot->region_count; i++) {
        const struct cmt_region *region = &snapshot->regions[i];
        const struct cmt_region *before = i ? region - 1 : NULL;

        if (region->size_bytes > UINT64_MAX - region->address)
            return "a region runs past the last address";
        if (!before || before->device < region->device)
            continue;
        if (before->device > region->device ||
            (before->address && before->address + before->size_bytes > region->address))
            return "its regions overlap or are out of order";
    }
    return NULL;
}

static const char *check_blocks(const struct cmt_snapshot *snapshot, struct cmt_amount *sums)
{
    for (size_t i = 0; i < snapshot->block_count; i++) {
        const struct cmt_block *block = &snapshot->blocks[i];
        const struct cmt_amount *live = &snapshot->accounts[block->account].live;
        struct cmt_amount *sum = &sums[block->account];

        if (i && block[-1].address > block->address)
            return "its blocks are out of order";
        if (block->size_bytes > UINT64_MAX - block->address)
            return "a block runs past the last address";
        sum->bytes += block->size_bytes;
        sum->count++;
        if (sum->bytes > live->bytes || sum->count > live->count)
            return "its blocks add up to more than their account";
    }
    return NULL;
}

static const char *check_allocators(const struct cmt_snapshot *snapshot)
{
    const struct cmt_failure *failure = &snapshot->failure;
    bool agree = !failure->number || failure->kind != CMT_BLOCK_SUBALLOCATED || failure->allocator;

    for (size_t i = 0; i < snapshot->account_count; i++)
        agree &=
            snapshot->accounts[i].kind != CMT_BLOCK_SUBALLOCATED || snapshot->accounts[i].allocator;
    for (size_t i = 0; i < snapshot->region_count; i++)
        agree &= snapshot->regions[i].allocator != 0;
    return agree ? NULL : "a region, a block or its failure lacks an allocator";
}

int cmt_snapshot_check(const struct cmt_snapshot *snapshot, const char **fault)
{
    CMT_SCRATCH_ARENA(scratch);
    uint16_t *depths = CMT_ARENA_NEW(&scratch, uint16_t, snapshot->stack_count);
    struct cmt_amount *sums = CMT_ARENA_NEW(&scratch, struct cmt_amount, snapshot->account_count);

    if (scratch.failed)
        return -ENOMEM;
    *fault = check_stacks(snapshot, depths);
    *fault = *fault ? *fault : check_names(snapshot);
    *fault = *fault ? *fault : check_history(snapshot);
    *fault = *fault ? *fault : check_steps(snapshot);
    *fault = *fault ? *fault : check_regions(snapshot);
    *fault = *fault ? *fault : check_allocators(snapshot);
    *fault = *fault ? *fault : check_blocks(snapshot, sums);
    return *fault ? -EINVAL : 0;
}
