#include "tools/html/detail.h"

#include "lib/analysis/leaks/leaks.h"
#include "lib/base/macros.h"
#include "lib/base/units.h"
#include "tools/html/pieces.h"
#include "tools/html/timeline.h"
#include "tools/render/contents.h"

enum {
    MOST_HISTORIES = 256
};

struct builder {
    const struct cmt_report_view *view;
    struct cmt_spaces spaces;
    const struct cmt_analysis *analysis;
    const struct cmt_snapshot *snapshot;
    struct cmt_arena arena;
    struct cmt_stack_tree stacks;
    struct cmt_groups groups;
    uint32_t *owner_numbers; /* on the page, which does not list them all */
};

static json_t *build_levels(const struct builder *builder, const uint64_t *levels)
{
    json_t *array = json_array();

    for (uint32_t i = 0; i < builder->snapshot->timeline.interval_count; i++)
        cmt_json_append(array, json_real((double)levels[i]));
    return array;
}

static json_t *build_history(const struct builder *builder, const struct cmt_owner *owner)
{
    struct cmt_point points[CMT_MAX_INTERVALS];
    uint64_t levels[CMT_MAX_INTERVALS] = {0};

    cmt_leaks_history(builder->snapshot, owner, points);
    for (uint32_t i = 0; i < builder->snapshot->timeline.interval_count; i++)
        levels[i] = points[i].end;
    return build_levels(builder, levels);
}

static json_t *build_peaks(const struct builder *builder, uint32_t kind, uint32_t device)
{
    const struct cmt_snapshot *snapshot = builder->snapshot;
    struct cmt_point points[CMT_MAX_INTERVALS];
    uint64_t levels[CMT_MAX_INTERVALS] = {0};

    for (size_t i = 0; i < snapshot->gauge_count; i++) {
        const struct cmt_gauge *gauge = &snapshot->gauges[i];

        if (gauge->kind != kind || gauge->device != device ||
            !cmt_series_unpack(gauge->history, points, snapshot->timeline.interval_count))
            continue;
        for (uint32_t j = 0; j < snapshot->timeline.interval_count; j++)
            levels[j] = points[j].peak;
        return build_levels(builder, levels);
    }
    return json_null();
}

static json_t *build_owner(struct builder *builder, const struct cmt_owner *owner, bool has_history,
                           const struct cmt_leak *leak)
{
    const char *growth = leak ? cmt_growth_describe_rate(&leak->growth, &builder->arena) : NULL;

    return json_pack(
        "{so so so}", "space",
        cmt_json_index(cmt_spaces_index(&builder->spaces, owner->memory, owner->device)), "history",
        has_history ? build_history(builder, owner) : json_null(), "growth", cmt_json_text(growth));
}

/* The live owners, which keep their numbers, and then those that are plotted. */
static json_t *build_owners(struct builder *builder, struct cmt_owners *listed)
{
    const struct cmt_owners *owners = &builder->analysis->owners;
    bool *has_history = CMT_ARENA_NEW(&builder->arena, bool, owners->total_count);
    const struct cmt_leak **leak_of =
        CMT_ARENA_NEW(&builder->arena, const struct cmt_leak *, owners->total_count);
    struct cmt_leaks leaks = {0};

    *listed = (struct cmt_owners){0};
    listed->items = CMT_ARENA_NEW(&builder->arena, struct cmt_owner, owners->total_count);
    if (!builder->view->peak)
        cmt_leaks_find(builder->analysis, &builder->arena, &leaks);
    for (size_t i = 0; i < CMT_MIN(owners->total_count, MOST_HISTORIES); i++) {
        uint32_t owner = builder->spaces.by_highest[i];

        has_history[owner] = builder->spaces.highest_bytes[owner] > 0;
    }
    for (size_t i = 0; i < leaks.count; i++)
        leak_of[owners->of_account[leaks.items[i].owner->accounts[0]]] = &leaks.items[i];
    for (size_t i = 0; i < builder->groups.count; i++)
        builder->owner_numbers[owners->of_account[builder->groups.items[i].account]] = 1;

    json_t *array = json_array();

    for (size_t i = 0; i < owners->total_count; i++) {
        bool is_plotted = has_history[i] || leak_of[i];

        if (i >= owners->count && !is_plotted && !builder->owner_numbers[i])
            continue;
        builder->owner_numbers[i] = (uint32_t)listed->count;
        listed->items[listed->count++] = owners->items[i];
        cmt_json_append(array, build_owner(builder, &owners->items[i], is_plotted, leak_of[i]));
    }
    return array;
}

static json_t *build_regions(struct builder *builder, const struct cmt_space *space)
{
    json_t *regions = json_array();

    for (uint32_t allocator = 0; allocator < builder->snapshot->allocator_count; allocator++)
        for (size_t i = 0; i < space->by_allocator[allocator].map_count; i++) {
            const struct cmt_region_map *map = &space->by_allocator[allocator].maps[i];
            const struct cmt_region *region = &space->by_allocator[allocator].regions[map->region];

            /* clang-format off */
            cmt_json_append(regions, json_pack("{so so so sb sb sb}",
                "allocator", json_integer(allocator),
                "pieces", cmt_json_size(map->span_count),
                "stack", cmt_stack_tree_add(&builder->stacks, region->stack),
                "small", map->size_class == CMT_SIZE_CLASS_SMALL,
                "mapped", region->address != 0,
                "pinned", map->pinned));
            /* clang-format on */
        }
    return regions;
}

static json_t *build_allocators(const struct builder *builder)
{
    json_t *allocators = json_array();

    for (uint32_t i = 0; i < builder->snapshot->allocator_count; i++) {
        const struct cmt_framework *framework = builder->analysis->sites.frameworks[i];

        cmt_json_append(allocators,
                        json_pack("{so so so}", "name",
                                  cmt_json_text(cmt_contents_allocator(builder->snapshot, i)),
                                  "cache", cmt_json_text(framework->cache), "smallBytes",
                                  cmt_json_size(framework->small_request_bytes)));
    }
    return allocators;
}

/* What the numbers in the groups' columns stand for. */
static json_t *build_names(struct builder *builder)
{
    const struct cmt_snapshot *snapshot = builder->snapshot;
    json_t *kinds = json_array(), *modules = json_array(), *shapes = json_array();

    for (enum cmt_kind kind = 0; kind < CMT_KIND_COUNT; kind++)
        cmt_json_append(kinds, json_pack("[ss]", cmt_kind_code(kind), cmt_kind_words(kind)));
    for (size_t i = 0; i < snapshot->instance_count; i++)
        cmt_json_append(modules, json_pack("[oo]", cmt_json_text(snapshot->instances[i].path),
                                           cmt_json_text(snapshot->instances[i].class_name)));
    for (size_t i = 0; i < snapshot->shape_count; i++)
        cmt_json_append(shapes, cmt_json_text(cmt_arena_printf(&builder->arena, "%s[%s]",
                                                               snapshot->shapes[i].dtype,
                                                               snapshot->shapes[i].sizes)));
    return json_pack("{so so so}", "kinds", kinds, "modules", modules, "shapes", shapes);
}

static json_t *build_space(struct builder *builder, const struct cmt_space *space,
                           struct cmt_buffer *pieces)
{
    const struct cmt_fragmentation *all =
        space->device == CMT_NONE ? NULL : &builder->analysis->fragmentation[space->device];
    /* Where the blocks lay at the peak is not known. */
    bool has_map = !builder->view->peak;
    size_t piece_count =
        has_map ? cmt_html_pieces(builder->snapshot, space, builder->groups.of_block, pieces) : 0;
    uint64_t reserve_bytes =
        space->device == CMT_NONE ? 0 : builder->analysis->ledgers[space->device].reserve_bytes;

    /* clang-format off */
    return json_pack("{ss so so so so so sb so so so}",
        "name", space->name,
        "device", cmt_json_index(space->device),
        "bytes", cmt_json_size(space->bytes),
        "pieceCount", cmt_json_size(piece_count),
        "regions", has_map ? build_regions(builder, space) : json_array(),
        "reserve", cmt_json_size(reserve_bytes),
        "partial", all && all->partial,
        "inUse", build_levels(builder, space->levels),
        "peak", build_peaks(builder, CMT_GAUGE_IN_USE, space->device),
        "held", all && all->map_count
            ? build_peaks(builder, CMT_GAUGE_HELD, space->device) : json_null());
    /* clang-format on */
}

static json_t *build_failure(struct builder *builder)
{
    const struct cmt_failure *failure = &builder->snapshot->failure;
    uint32_t space = cmt_spaces_index(&builder->spaces, failure->memory, failure->device);
    uint64_t class_hole_bytes = CMT_UNKNOWN;

    if (space != CMT_NONE && failure->device != CMT_NONE && failure->allocator &&
        failure->reported_by_allocator)
        class_hole_bytes = cmt_holes_find(&builder->analysis->sites,
                                          &builder->analysis->fragmentation[failure->device],
                                          failure->allocator, failure->requested_bytes)
                               .best_hole_bytes;
    return json_pack("{so so}", "space", cmt_json_index(space), "classHole",
                     cmt_json_size(class_hole_bytes));
}

/* The order matters: the timeline adds groups, groups add owners, and all add stacks. */
static json_t *build_detail(struct builder *builder, const struct cmt_report *report,
                            const struct cmt_job_process *process, struct cmt_buffer *pieces)
{
    struct cmt_owners listed;
    struct cmt_report_view view = {.peak = builder->view->peak, .owners = &listed};
    json_t *timeline = cmt_html_timeline(builder->analysis, &builder->groups, pieces);
    json_t *owners = build_owners(builder, &listed);
    json_t *groups = cmt_groups_json(&builder->groups, builder->analysis, builder->owner_numbers,
                                     &builder->stacks);
    json_t *facts = cmt_report_process_json(report, process, &view, &builder->stacks);
    json_t *spaces = json_array();

    for (size_t i = 0; i < builder->spaces.count; i++)
        cmt_json_append(spaces, build_space(builder, &builder->spaces.items[i], pieces));

    /* clang-format off */
    return json_pack("{so s{sb sb so} so so so s{so so} so so so so so so so}",
        "process", facts,
        "options", "peak", builder->view->peak, "wholeStacks", builder->view->whole_stacks,
            "top", cmt_json_size(builder->view->top),
        "time", cmt_json_seconds(builder->snapshot->moment.time_ns),
        "interval", json_real((double)builder->snapshot->timeline.interval_ns / CMT_SECOND_NS),
        "frames", builder->stacks.frames,
        "stacks", "caller", builder->stacks.callers, "frame", builder->stacks.stack_frames,
        "allocators", build_allocators(builder),
        "names", build_names(builder),
        "groups", groups,
        "timeline", timeline,
        "owners", owners,
        "spaces", spaces,
        "failure", build_failure(builder));
    /* clang-format on */
}

json_t *cmt_html_detail(const struct cmt_report *report, const struct cmt_job_process *process,
                        const struct cmt_report_view *view, struct cmt_buffer *pieces)
{
    const struct cmt_analysis *analysis = &process->analysis;
    struct builder builder = {.view = view, .analysis = analysis, .snapshot = analysis->snapshot};

    builder.owner_numbers = CMT_ARENA_NEW(&builder.arena, uint32_t, analysis->owners.total_count);
    cmt_groups_find(analysis, view->peak, &builder.arena, &builder.groups);
    cmt_spaces_find(analysis, true, &builder.arena, &builder.spaces);
    cmt_stack_tree_open(&builder.stacks, &analysis->sites, &builder.arena);

    json_t *detail = build_detail(&builder, report, process, pieces);

    cmt_arena_release(&builder.arena);
    return detail;
}
