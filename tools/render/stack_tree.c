#include "tools/render/stack_tree.h"

#include "tools/render/frame.h"

void cmt_stack_tree_open(struct cmt_stack_tree *stacks, const struct cmt_sites *sites,
                         struct cmt_arena *arena)
{
    const struct cmt_snapshot *snapshot = sites->snapshot;

    *stacks = (struct cmt_stack_tree){
        .sites = sites,
        .arena = arena,
        .stack_numbers = CMT_ARENA_NEW(arena, uint32_t, snapshot->stack_count),
        .frame_numbers = CMT_ARENA_NEW(arena, uint32_t, snapshot->frame_count),
        .is_autograd = CMT_ARENA_NEW(arena, bool, snapshot->frame_count),
        .path = CMT_ARENA_NEW(arena, uint32_t, snapshot->stack_count),
        .frames = json_array(),
        .callers = json_pack("[i]", 0),
        .stack_frames = json_pack("[i]", -1),
    };
    for (size_t i = 1; i < snapshot->stack_count; i++)
        if (sites->origins[i].autograd != sites->origins[snapshot->stacks[i].caller].autograd)
            stacks->is_autograd[snapshot->stacks[i].frame] = true;
}

static json_t *build_frame(const struct cmt_stack_tree *stacks, uint32_t index)
{
    const struct cmt_snapshot *snapshot = stacks->sites->snapshot;
    const struct cmt_frame *frame = &snapshot->frames[index];
    bool is_python = frame->language == CMT_LANGUAGE_PYTHON;
    /* There is room here for generated code and the standard library, which a terminal folds. */
    bool is_noise = is_python ? stacks->sites->roles[index] == CMT_ROLE_PLUMBING
                              : cmt_sites_is_noise(stacks->sites, index);

    /* clang-format off */
    return json_pack("{so so sb sb sb sb sb}",
        "name", cmt_json_text(cmt_render_function(snapshot, index, stacks->arena)),
        "place", cmt_json_text(cmt_render_location(snapshot, index, stacks->arena)),
        "source", frame->file && frame->file[0],
        "python", is_python,
        "user", stacks->sites->roles[index] == CMT_ROLE_USER,
        "noise", is_noise,
        "autograd", stacks->is_autograd[index]);
    /* clang-format on */
}

static json_t *number_frame(struct cmt_stack_tree *stacks, uint32_t frame)
{
    if (!stacks->frame_numbers[frame]) {
        cmt_json_append(stacks->frames, build_frame(stacks, frame));
        stacks->frame_numbers[frame] = (uint32_t)json_array_size(stacks->frames);
    }
    return json_integer(stacks->frame_numbers[frame] - 1);
}

json_t *cmt_stack_tree_add(struct cmt_stack_tree *stacks, uint32_t stack)
{
    const struct cmt_stack *tree = stacks->sites->snapshot->stacks;
    uint32_t *numbers = stacks->stack_numbers;
    size_t depth = 0;

    for (uint32_t node = stack; node && !numbers[node]; node = tree[node].caller)
        stacks->path[depth++] = node;
    while (depth) {
        uint32_t node = stacks->path[--depth];

        numbers[node] = (uint32_t)json_array_size(stacks->callers);
        cmt_json_append(stacks->callers, json_integer(numbers[tree[node].caller]));
        cmt_json_append(stacks->stack_frames, number_frame(stacks, tree[node].frame));
    }
    return json_integer(numbers[stack]);
}
