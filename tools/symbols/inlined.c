/* Giving inlined calls frames of their own in a snapshot's tree of stacks. */
#include "tools/symbols/binary.h"

#include "lib/snapshot/limits.h"

/* The frames that one frame's inlined callers were given, innermost first. */
struct callers {
    uint32_t first;
    uint32_t count;
};

static struct cmt_frame placed(struct cmt_frame frame, const struct cmt_place *place,
                               bool outermost)
{
    if (place->function || !outermost)
        frame.function = place->function;
    if (place->file) {
        frame.file = place->file;
        frame.line = place->line;
    }
    return frame;
}

static void add_frames(struct cmt_snapshot *snapshot, const struct cmt_places *places,
                       struct callers *callers)
{
    size_t count = snapshot->frame_count;

    for (size_t i = 0; i < snapshot->frame_count; i++)
        if (places[i].count > 1 && count + places[i].count <= CMT_MAX_FRAMES) {
            callers[i] = (struct callers){(uint32_t)count, (uint32_t)places[i].count - 1};
            count += callers[i].count;
        }

    struct cmt_frame *frames = count == snapshot->frame_count
                                   ? snapshot->frames
                                   : CMT_ARENA_NEW(&snapshot->arena, struct cmt_frame, count);

    for (size_t i = 0; i < snapshot->frame_count; i++) {
        struct cmt_frame frame = snapshot->frames[i];

        frames[i] = places[i].count ? placed(frame, places[i].items, places[i].count == 1) : frame;
        for (size_t j = 1; j <= callers[i].count; j++)
            frames[callers[i].first + j - 1] =
                placed(frame, &places[i].items[j], j == callers[i].count);
    }
    snapshot->frames = frames;
    snapshot->frame_count = count;
}

/* How many nodes the tree would have, or 0 if it would break a limit. `depths` is scratch space. */
static size_t count_stacks(const struct cmt_snapshot *snapshot, const struct callers *callers,
                           uint32_t *depths)
{
    size_t count = 1;

    for (size_t i = 1; i < snapshot->stack_count; i++) {
        uint32_t added = 1 + callers[snapshot->stacks[i].frame].count;

        depths[i] = depths[snapshot->stacks[i].caller] + added;
        count += added;
        if (depths[i] > CMT_MAX_STACK_DEPTH || count > CMT_MAX_STACKS)
            return 0;
    }
    return count;
}

static void add_stacks(struct cmt_snapshot *snapshot, const struct callers *callers,
                       uint32_t *numbers)
{
    size_t count = count_stacks(snapshot, callers, numbers);

    if (count <= snapshot->stack_count)
        return;

    struct cmt_stack *stacks = CMT_ARENA_NEW(&snapshot->arena, struct cmt_stack, count);
    uint32_t next = 1;

    stacks[0] = snapshot->stacks[0];
    for (size_t i = 1; i < snapshot->stack_count; i++) {
        const struct cmt_stack *old = &snapshot->stacks[i];
        uint32_t caller = numbers[old->caller];

        for (uint32_t j = callers[old->frame].count; j--; caller = next++)
            stacks[next] = (struct cmt_stack){caller, callers[old->frame].first + j};
        stacks[next] = (struct cmt_stack){caller, old->frame};
        numbers[i] = next++;
    }
    cmt_snapshot_renumber_stacks(snapshot, numbers);
    snapshot->stacks = stacks;
    snapshot->stack_count = count;
}

void cmt_inlined_expand(struct cmt_snapshot *snapshot, const struct cmt_places *places)
{
    CMT_SCRATCH_ARENA(scratch);
    struct callers *callers = CMT_ARENA_NEW(&scratch, struct callers, snapshot->frame_count);
    uint32_t *numbers = CMT_ARENA_NEW(&scratch, uint32_t, snapshot->stack_count);

    add_frames(snapshot, places, callers);
    add_stacks(snapshot, callers, numbers);
}
