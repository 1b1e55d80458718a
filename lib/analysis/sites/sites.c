#include "lib/analysis/sites/sites.h"

#include <errno.h>
#include <string.h>

#include "lib/analysis/sites/frame_names.h"
#include "lib/base/order.h"
#include "lib/base/text.h"

struct finder {
    const struct cmt_snapshot *snapshot;
    struct cmt_frame_traits *traits;
    uint32_t *canonical;                  /* for each frame, the first that names the same place */
    struct cmt_library *module_libraries; /* for each module, for when it is not listed */
};

/* How good a site a frame is. An inner frame displaces an outer one that is no better. */
enum merit {
    NO_SITE,
    NATIVE_SITE,
    PACKAGE_SITE,
    ANONYMOUS_SITE, /* "<string>": the script of `python -c`, but also whatever exec() runs */
    USER_SITE,
};

static enum merit merit_of(const struct finder *finder, uint32_t index)
{
    const struct cmt_frame *frame;
    enum cmt_role role;

    if (index == CMT_NONE)
        return NO_SITE;
    frame = &finder->snapshot->frames[index];
    role = finder->traits[index].role;
    if (role != CMT_ROLE_USER && role != CMT_ROLE_PACKAGE)
        return NO_SITE;
    if (frame->language == CMT_LANGUAGE_NATIVE)
        return NATIVE_SITE;
    if (role == CMT_ROLE_PACKAGE)
        return PACKAGE_SITE;
    return frame->file && frame->file[0] == '<' && !strcmp(frame->file, "<string>") ? ANONYMOUS_SITE
                                                                                    : USER_SITE;
}

static int compare_frames(const void *snapshot, uint32_t a, uint32_t b)
{
    return cmt_frame_compare(snapshot, a, snapshot, b);
}

static int classify_frames(struct finder *finder, enum cmt_role *roles, struct cmt_arena *scratch)
{
    const struct cmt_snapshot *snapshot = finder->snapshot;
    const uint32_t *order = cmt_order(snapshot->frame_count, compare_frames, snapshot, scratch);

    if (!order)
        return -ENOMEM;
    for (size_t start = 0, end; start < snapshot->frame_count; start = end) {
        struct cmt_frame_traits traits = cmt_frame_classify(snapshot, order[start]);

        end = cmt_order_group_end(order, snapshot->frame_count, start, compare_frames, snapshot);
        for (size_t i = start; i < end; i++) {
            finder->canonical[order[i]] = order[start];
            finder->traits[order[i]] = traits;
            roles[order[i]] = traits.role;
        }
    }
    return 0;
}

static const struct cmt_library *library_at(const struct finder *finder,
                                            const struct cmt_stack *stack,
                                            const struct cmt_library *callers)
{
    const struct cmt_snapshot *snapshot = finder->snapshot;
    const struct cmt_frame *frame = &snapshot->frames[stack->frame];
    const struct cmt_frame_traits *traits = &finder->traits[stack->frame];
    uint32_t caller = snapshot->stacks[stack->caller].frame;

    if (traits->transparent)
        return callers;
    if (traits->library_by_name)
        return traits->library;
    /* A library that was linked into a module has nameless frames beneath its named entry. */
    if (stack->caller && frame->module != CMT_NONE && !finder->traits[caller].transparent &&
        snapshot->frames[caller].module == frame->module)
        return callers;
    if (traits->library)
        return traits->library;
    if (frame->language == CMT_LANGUAGE_PYTHON)
        return &cmt_library_python;
    return frame->module == CMT_NONE ? callers : &finder->module_libraries[frame->module];
}

static struct cmt_origin extend(const struct finder *finder, const struct cmt_stack *stack,
                                struct cmt_origin origin)
{
    uint32_t index = finder->canonical[stack->frame];
    const struct cmt_frame_traits *traits = &finder->traits[index];
    const struct cmt_frame *frame = &finder->snapshot->frames[index];
    enum merit merit = merit_of(finder, index);

    if (merit != NO_SITE) {
        enum merit best = merit_of(finder, origin.site);

        if (merit >= best)
            origin.site = index;
        if (merit >= PACKAGE_SITE && (merit != ANONYMOUS_SITE || merit >= best))
            origin.via = index;
    } else if (frame->language == CMT_LANGUAGE_PYTHON && frame->function &&
               !strcmp(frame->function, "spawn_main")) {
        /* multiprocessing starts its workers with a `python -c` of its own. */
        origin.site = origin.via = CMT_NONE;
    }
    /* An optimizer may call back into the program for a forward pass, as under Lightning. */
    if (merit >= PACKAGE_SITE && origin.purpose == CMT_PURPOSE_OPTIMIZER && frame->function &&
        cmt_names_contain_any(frame->function, "closure training_step"))
        origin.purpose = CMT_PURPOSE_OTHER;
    if (traits->autograd_node)
        origin.autograd = index;
    if (traits->purpose != CMT_PURPOSE_OTHER &&
        (!traits->purpose_is_guess || origin.purpose == CMT_PURPOSE_OTHER))
        origin.purpose = traits->purpose;
    origin.library = library_at(finder, stack, origin.library);
    return origin;
}

static int name_allocators(struct cmt_sites *sites, struct cmt_arena *arena)
{
    size_t count = sites->snapshot->allocator_count;
    const struct cmt_framework **frameworks =
        CMT_ARENA_NEW(arena, const struct cmt_framework *, count);
    const struct cmt_library **libraries = CMT_ARENA_NEW(arena, const struct cmt_library *, count);
    struct cmt_library *pools = CMT_ARENA_NEW(arena, struct cmt_library, count);

    if (!frameworks || !libraries || !pools)
        return -ENOMEM;
    for (size_t i = 0; i < count; i++) {
        frameworks[i] = cmt_framework_of(i ? sites->snapshot->allocators[i].name : "", arena);
        pools[i].name = frameworks[i]->name;
        libraries[i] = cmt_library_named(pools[i].name);
        /* A library is opaque only where no allocator of its own has been seen into. */
        if (!libraries[i] || libraries[i]->opaque)
            libraries[i] = &pools[i];
    }
    sites->frameworks = frameworks;
    sites->allocator_libraries = libraries;
    return arena->failed ? -ENOMEM : 0;
}

/* A pool reports from its own function, and the line that matters is the one that called it. */
static void look_past_pool(const struct cmt_sites *sites, struct cmt_origin *origins,
                           uint32_t stack, uint32_t allocator)
{
    const struct cmt_snapshot *snapshot = sites->snapshot;
    uint32_t reporter = stack;

    /* A report from Python comes through the native frames of ctypes. */
    while (reporter && sites->roles[snapshot->stacks[reporter].frame] == CMT_ROLE_SYSTEM)
        reporter = snapshot->stacks[reporter].caller;

    const struct cmt_origin *outer = &origins[snapshot->stacks[reporter].caller];

    for (size_t i = 0; cmt_frameworks[i]; i++)
        if (cmt_frameworks[i] == sites->frameworks[allocator] && !cmt_frameworks[i]->has_no_adapter)
            return;
    if (allocator != CMT_ALLOCATOR_DRIVER && outer->site != CMT_NONE) {
        origins[stack].site = outer->site;
        origins[stack].via = outer->via;
    }
}

int cmt_sites_find(const struct cmt_snapshot *snapshot, struct cmt_arena *arena,
                   struct cmt_sites *sites)
{
    CMT_SCRATCH_ARENA(scratch);
    struct finder finder = {
        .snapshot = snapshot,
        .traits = CMT_ARENA_NEW(&scratch, struct cmt_frame_traits, snapshot->frame_count),
        .canonical = CMT_ARENA_NEW(&scratch, uint32_t, snapshot->frame_count),
        .module_libraries = CMT_ARENA_NEW(arena, struct cmt_library, snapshot->module_count),
    };
    enum cmt_role *roles = CMT_ARENA_NEW(arena, enum cmt_role, snapshot->frame_count);
    struct cmt_origin *origins = CMT_ARENA_NEW(arena, struct cmt_origin, snapshot->stack_count);

    if (arena->failed || scratch.failed || classify_frames(&finder, roles, &scratch))
        return -ENOMEM;
    for (size_t i = 0; i < snapshot->module_count; i++)
        finder.module_libraries[i].name = cmt_text_basename(snapshot->modules[i].path);
    origins[CMT_STACK_EMPTY] =
        (struct cmt_origin){CMT_NONE, CMT_NONE, CMT_NONE, CMT_PURPOSE_OTHER, &cmt_library_unknown};
    for (size_t i = 1; i < snapshot->stack_count; i++)
        origins[i] = extend(&finder, &snapshot->stacks[i], origins[snapshot->stacks[i].caller]);
    *sites = (struct cmt_sites){.snapshot = snapshot, .roles = roles, .origins = origins};
    if (name_allocators(sites, arena))
        return -ENOMEM;
    for (size_t i = 0; i < snapshot->account_count; i++)
        look_past_pool(sites, origins, snapshot->accounts[i].stack,
                       snapshot->accounts[i].allocator);
    look_past_pool(sites, origins, snapshot->failure.stack, snapshot->failure.allocator);
    return 0;
}

bool cmt_sites_is_noise(const struct cmt_sites *sites, uint32_t frame)
{
    return sites->roles[frame] == CMT_ROLE_PLUMBING || sites->roles[frame] == CMT_ROLE_SYSTEM;
}

const char *cmt_sites_autograd_node(const struct cmt_sites *sites, uint32_t stack,
                                    struct cmt_arena *arena)
{
    uint32_t frame = sites->origins[stack].autograd;
    struct cmt_plain_name name;

    if (frame == CMT_NONE)
        return NULL;
    /* Its name is torch::autograd::...NODE::apply. */
    name = cmt_names_plain(sites->snapshot->frames[frame].function);
    name.text[strlen(name.text) - strlen("::apply")] = '\0';
    return cmt_arena_string(arena, strrchr(name.text, ':') + 1);
}

static uint32_t next_of_users(const struct cmt_sites *sites, uint32_t stack)
{
    while (stack && sites->roles[sites->snapshot->stacks[stack].frame] != CMT_ROLE_USER)
        stack = sites->snapshot->stacks[stack].caller;
    return stack;
}

bool cmt_sites_same_path(const struct cmt_sites *sites, uint32_t stack_a, uint32_t stack_b)
{
    const struct cmt_snapshot *snapshot = sites->snapshot;

    if (sites->origins[stack_a].site != sites->origins[stack_b].site)
        return false;
    for (;;) {
        stack_a = next_of_users(sites, stack_a);
        stack_b = next_of_users(sites, stack_b);
        if (stack_a == stack_b || !stack_a || !stack_b)
            return stack_a == stack_b;
        if (cmt_frame_compare(snapshot, snapshot->stacks[stack_a].frame, snapshot,
                              snapshot->stacks[stack_b].frame))
            return false;
        stack_a = snapshot->stacks[stack_a].caller;
        stack_b = snapshot->stacks[stack_b].caller;
    }
}

bool cmt_sites_passes_through(const struct cmt_sites *sites, uint32_t stack, const char *parts)
{
    const struct cmt_snapshot *snapshot = sites->snapshot;

    for (; stack; stack = snapshot->stacks[stack].caller) {
        const struct cmt_frame *frame = &snapshot->frames[snapshot->stacks[stack].frame];
        const char *path = frame->language == CMT_LANGUAGE_PYTHON
                               ? frame->file
                               : cmt_names_module(snapshot, frame);

        /* The user's script may lie in a folder with any name. */
        if (path &&
            (frame->language != CMT_LANGUAGE_PYTHON ||
             sites->roles[snapshot->stacks[stack].frame] != CMT_ROLE_USER) &&
            cmt_names_contain_any(path, parts))
            return true;
    }
    return false;
}

bool cmt_sites_loads_checkpoint(const struct cmt_sites *sites, uint32_t stack)
{
    return cmt_sites_passes_through(sites, stack, "torch/serialization.py");
}

uint32_t cmt_sites_model_call(const struct cmt_sites *sites, uint32_t stack)
{
    const struct cmt_snapshot *snapshot = sites->snapshot;
    uint32_t call = stack;

    for (; stack; stack = snapshot->stacks[stack].caller) {
        uint32_t frame = snapshot->stacks[stack].frame, caller = snapshot->stacks[stack].caller;

        if (snapshot->frames[frame].language == CMT_LANGUAGE_PYTHON &&
            sites->origins[caller].site != CMT_NONE &&
            cmt_frame_classify(snapshot, frame).purpose == CMT_PURPOSE_ACTIVATIONS)
            call = caller;
    }
    return call;
}

static uint32_t outside_site(const struct cmt_sites *sites, uint32_t stack)
{
    uint32_t site = sites->origins[stack].site;

    while (stack && sites->origins[stack].site == site)
        stack = sites->snapshot->stacks[stack].caller;
    return stack;
}

uint32_t cmt_sites_wrappers_caller(const struct cmt_sites *sites, uint32_t stack)
{
    const struct cmt_snapshot *snapshot = sites->snapshot;
    uint32_t site = sites->origins[stack].site, caller = outside_site(sites, stack);

    if (site == CMT_NONE || sites->origins[caller].site == CMT_NONE ||
        snapshot->frames[site].language != CMT_LANGUAGE_NATIVE)
        return CMT_STACK_EMPTY;
    for (size_t i = 0; i < snapshot->account_count; i++) {
        uint32_t other = snapshot->accounts[i].stack;

        if (sites->origins[other].site == site &&
            sites->origins[outside_site(sites, other)].site != sites->origins[caller].site)
            return caller;
    }
    return CMT_STACK_EMPTY;
}

const char *cmt_sites_describe(const struct cmt_sites *sites, uint32_t site, uint32_t via,
                               struct cmt_arena *arena)
{
    const char *place = cmt_frame_describe(sites->snapshot, site, arena);

    if (via == CMT_NONE || via == site)
        return place;
    return cmt_arena_printf(arena, "%s via %s", place,
                            cmt_frame_describe(sites->snapshot, via, arena));
}
