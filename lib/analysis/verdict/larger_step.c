#include "lib/analysis/verdict/larger_step.h"

#include <string.h>

#include "lib/analysis/memory/tensors.h"
#include "lib/base/macros.h"
#include "lib/snapshot/log.h"

/* Rounding, and padding to a multiple, change the size of a step by less than this. */
#define LARGER_TIMES 1.2
/* What grows evenly with each step, such as a cache, stays under twice its average size so far. */
#define OUTLIER_TIMES 2.0
/* If the step before was itself this much larger than all before it, the sizes rise by plan. */
#define RAMP_TIMES 1.5

struct takes {
    uint64_t bytes;
    uint64_t count;
    uint64_t largest_bytes;
};

struct comparison {
    double now_bytes;
    double usual_bytes;
    bool has_record; /* a block is larger than any that its stack took before */
};

static void compare(struct comparison *sum, uint64_t size_bytes, const struct takes *earlier)
{
    if (!earlier->count)
        return;
    sum->now_bytes += (double)size_bytes;
    sum->usual_bytes += (double)earlier->bytes / (double)earlier->count;
    sum->has_record |= size_bytes > earlier->largest_bytes;
}

/* The entry at which the last step, or its last micro-batch, began. */
static size_t find_last_pass(const struct cmt_log *log)
{
    for (size_t i = log->count; i-- > 0;)
        if (log->entries[i].kind == CMT_LOG_STEP ||
            (log->entries[i].kind == CMT_LOG_PHASE && log->entries[i].value == CMT_PHASE_FORWARD))
            return i;
    return 0;
}

/* How much larger this pass's blocks are than those that the same stacks took in earlier ones. */
static double compare_with_log(const struct cmt_snapshot *snapshot, uint64_t request_bytes,
                               struct cmt_arena *scratch)
{
    struct takes *earlier = CMT_ARENA_NEW(scratch, struct takes, snapshot->account_count);
    struct comparison sum = {0};
    struct cmt_log log;
    uint64_t step = 0;

    if (!earlier || cmt_log_unpack(snapshot, scratch, &log))
        return 0;
    for (size_t i = 0, last_pass = find_last_pass(&log); i < log.count; i++) {
        const struct cmt_log_entry *entry = &log.entries[i];
        struct takes *takes = &earlier[entry->kind == CMT_LOG_TAKE ? entry->account : 0];

        step = entry->kind == CMT_LOG_STEP ? entry->value : step;
        if (entry->kind != CMT_LOG_TAKE || !step)
            continue;
        if (i < last_pass)
            *takes = (struct takes){takes->bytes + entry->size_bytes, takes->count + 1,
                                    CMT_MAX(takes->largest_bytes, entry->size_bytes)};
        else if (entry->partner == CMT_NONE)
            compare(&sum, entry->size_bytes, takes);
    }
    for (size_t i = 0; i < snapshot->account_count; i++)
        if (snapshot->accounts[i].stack == snapshot->failure.stack)
            compare(&sum, request_bytes, &earlier[i]);
    /* One stack may serve layers of many widths, so its widest are always above its average. */
    return sum.has_record && sum.usual_bytes > 0 ? sum.now_bytes / sum.usual_bytes : 0;
}

/*
 * A batch has been raised if this step's tensors differ from their lines' first ones only in their
 * first size. A sequence may come first too. But its length does not stay the same for many steps,
 * and is seldom less than the batch that follows it.
 */
static void compare_batches(const struct cmt_snapshot *snapshot, struct cmt_larger_step *found)
{
    uint64_t raised_bytes = 0, other_bytes = 0, first_batch = 0, batch = 0;
    size_t steady_count = 0;
    bool was_shorter = false;

    for (size_t i = 2; i < snapshot->recent_step_count; i++)
        steady_count += snapshot->recent_steps[i - 1].largest_bytes ==
                        snapshot->recent_steps[i - 2].largest_bytes;
    for (size_t i = 0; i < snapshot->block_count; i++) {
        const struct cmt_block *block = &snapshot->blocks[i];
        uint32_t first_shape = snapshot->accounts[block->account].first_shape;
        uint64_t now[CMT_TENSOR_MAX_DIMENSIONS], first[CMT_TENSOR_MAX_DIMENSIONS];
        size_t count = cmt_tensors_sizes(&snapshot->shapes[block->description.shape], now);

        if (block->step != snapshot->steps.count || count <= 2 ||
            cmt_tensors_sizes(&snapshot->shapes[first_shape], first) != count)
            continue;
        if (now[0] == first[0]) {
            other_bytes += block->size_bytes;
        } else if (now[0] > first[0] && !memcmp(now + 1, first + 1, (count - 1) * sizeof(*now))) {
            raised_bytes += block->size_bytes;
            first_batch = first[0];
            batch = now[0];
            was_shorter = first[0] < first[1];
        }
    }
    if (raised_bytes > other_bytes &&
        (was_shorter || 2 * steady_count + 2 >= snapshot->recent_step_count)) {
        found->first_batch = first_batch;
        found->batch = batch;
    }
}

struct cmt_larger_step cmt_larger_step_find(const struct cmt_snapshot *snapshot,
                                            uint64_t request_bytes, struct cmt_arena *arena)
{
    const struct cmt_recent_step *steps = snapshot->recent_steps;
    size_t count = snapshot->recent_step_count;
    struct cmt_larger_step found = {.pass_count = count ? steps[count - 1].backward_count : 0};
    CMT_SCRATCH_ARENA(scratch);
    uint64_t rise_bytes = 0, most_takes = 0;
    bool is_ramp = false;

    found.pass_count -= found.pass_count && snapshot->steps.phase != CMT_PHASE_FORWARD;
    for (size_t i = 0; i + 1 < count; i++) {
        if (steps[i].number < snapshot->steps.loop_start)
            continue;
        found.earlier_count++;
        if (steps[i].backward_count)
            most_takes = CMT_MAX(most_takes, steps[i].take_count);
        found.pass_count += CMT_MAX(steps[i].backward_count, 1u);
        found.earlier_peak_bytes = CMT_MAX(found.earlier_peak_bytes, steps[i].peak_bytes);
        /* The first step of a loop also makes what lasts, such as the optimizer's state. */
        if (found.earlier_count == 1 || steps[i].peak_bytes <= steps[i].start_bytes)
            continue;
        is_ramp = rise_bytes && (double)(steps[i].peak_bytes - steps[i].start_bytes) >
                                    RAMP_TIMES * (double)rise_bytes;
        rise_bytes = CMT_MAX(rise_bytes, steps[i].peak_bytes - steps[i].start_bytes);
    }
    if (!found.pass_count || is_ramp ||
        steps[count - 1].peak_bytes + request_bytes <= steps[count - 1].start_bytes + rise_bytes)
        return found;
    found.ratio = compare_with_log(snapshot, request_bytes, &scratch);
    /* A recurrent model takes more tensors for a longer sequence, not larger ones. */
    if (rise_bytes && most_takes && !steps[count - 1].backward_count &&
        steps[count - 1].take_count > most_takes)
        found.ratio = CMT_MAX(found.ratio,
                              (double)(steps[count - 1].peak_bytes - steps[count - 1].start_bytes) /
                                  (double)rise_bytes);
    found.is_outlier = found.ratio >= OUTLIER_TIMES;
    if (found.ratio < LARGER_TIMES)
        found.ratio = 0;
    else
        compare_batches(snapshot, &found);
    arena->failed |= scratch.failed;
    return found;
}
