#include "interpose/keepers/naming.h"

#include "interpose/keepers/descriptions.h"
#include "interpose/keepers/paths.h"
#include "lib/base/macros.h"
#include "lib/base/units.h"

/* Far below what a dump may hold, which leaves room for those that later results inherit. */
#define MAX_KEEPER_COUNT 65536

/* In a smaller block, the rounding alone could make a tensor look like a small view. */
#define LEAST_VIEWED_BLOCK_BYTES (64 * CMT_KIB)
#define SMALL_VIEW_DIVISOR 4

struct naming {
    struct cmt_heap_walk *walk;
    struct cmt_results *results;
    struct keeper_origin {
        const struct cmt_path *path;
        uint32_t next; /* another keeper that has this path; or 0 */
    } * origins;       /* one for each keeper */
};

static enum cmt_kind kind_of(const struct cmt_claim *claim)
{
    static const uint8_t kinds[] = {
        [CMT_USE_KV_CACHE] = CMT_KIND_KV_CACHE,    [CMT_USE_COMMUNICATION] = CMT_KIND_COMMUNICATION,
        [CMT_USE_OPTIMIZER] = CMT_KIND_OPTIMIZER,  [CMT_USE_BUFFER] = CMT_KIND_BUFFERS,
        [CMT_USE_GRADIENT] = CMT_KIND_GRADIENTS,   [CMT_USE_TRAINED] = CMT_KIND_PARAMETERS,
        [CMT_USE_PARAMETER] = CMT_KIND_PARAMETERS,
    };

    if (kinds[claim->use])
        return kinds[claim->use];
    return claim->is_saved || claim->is_computed ? CMT_KIND_ACTIVATIONS : CMT_KIND_OTHER;
}

static uint32_t traits_of(const struct cmt_claim *claim, const struct cmt_block *block)
{
    bool is_small_view = block->size_bytes >= LEAST_VIEWED_BLOCK_BYTES &&
                         claim->viewed_bytes <= block->size_bytes / SMALL_VIEW_DIVISOR &&
                         claim->use == CMT_USE_NONE;

    return (claim->is_saved && kind_of(claim) == CMT_KIND_ACTIVATIONS ? CMT_KEEPER_SAVED : 0) |
           (is_small_view ? CMT_KEEPER_SMALL_VIEW : 0) | (claim->learns ? CMT_KEEPER_LEARNS : 0);
}

/* Returns 0 if there is no room. */
static uint32_t keeper_of(struct naming *naming, struct cmt_path *path, enum cmt_kind kind,
                          uint32_t traits)
{
    struct cmt_results *results = naming->results;
    uint32_t number = path->keeper;

    while (number &&
           (results->keepers[number].kind != kind || results->keepers[number].traits != traits))
        number = naming->origins[number].next;
    if (number || results->keeper_count == MAX_KEEPER_COUNT)
        return number;

    struct cmt_keeper keeper = {cmt_arena_string(&results->arena, path->text),
                                cmt_arena_string(&results->arena, path->function), kind, traits, 0};

    if (!CMT_ARENA_PUSH(&results->arena, results->keepers, results->keeper_count, keeper))
        return 0;
    number = (uint32_t)results->keeper_count - 1;
    naming->origins[number] = (struct keeper_origin){path, path->keeper};
    path->keeper = number;
    return number;
}

static uint32_t instance_of(const struct cmt_heap_walk *walk, uint32_t index)
{
    const struct cmt_py_object *module = walk->reached.objects[index].address;

    return cmt_descriptions_instance(module, module->type->name, false);
}

/* The module whose parameter, gradient or buffer this is. */
static uint32_t owning_instance(const struct cmt_heap_walk *walk, uint32_t index)
{
    enum {
        MOST_STEPS = 6 /* a wrapper's attribute, in the gradient of a parameter */
    };
    const struct cmt_reached_object *objects = walk->reached.objects;

    for (size_t i = 0; i < MOST_STEPS && index != CMT_NONE; i++, index = objects[index].parent)
        if (objects[index].edge == CMT_EDGE_ATTRIBUTE &&
            (objects[index].use == CMT_USE_PARAMETER || objects[index].use == CMT_USE_BUFFER))
            return instance_of(walk, objects[index].parent);
    return 0;
}

static void name_blocks(struct naming *naming, struct cmt_paths *paths)
{
    struct cmt_heap_walk *walk = naming->walk;
    struct cmt_results *results = naming->results;

    for (size_t i = 0; i < walk->snapshot->block_count; i++) {
        const struct cmt_claim *claim = &walk->claims[i];
        struct cmt_path *path = claim->holder ? cmt_paths_of(paths, claim->holder - 1) : NULL;
        struct cmt_block block = walk->snapshot->blocks[i];

        if (!path)
            continue;
        block.keeper =
            keeper_of(naming, path, kind_of(claim), path->traits | traits_of(claim, &block));
        block.description = (struct cmt_description){
            .shape = claim->shape,
            .instance = claim->use >= CMT_USE_BUFFER ? owning_instance(walk, claim->holder - 1) : 0,
        };
        if (block.keeper)
            results->blocks[results->block_count++] = block;
    }
    for (size_t i = 1; i < results->keeper_count; i++)
        results->keepers[i].tensor_count = naming->origins[i].path->object_count;
}

/* A vote in one pass: a keeper that has most of an account's bytes is the one left standing. */
static void name_accounts(struct cmt_results *results, uint64_t *leads)
{
    for (size_t i = 0; i < results->block_count; i++) {
        const struct cmt_block *block = &results->blocks[i];
        uint32_t *keeper = &results->account_keepers[block->account];
        uint64_t *lead = &leads[block->account];

        if (*keeper == block->keeper) {
            *lead += block->size_bytes;
        } else if (*lead >= block->size_bytes) {
            *lead -= block->size_bytes;
        } else {
            *keeper = block->keeper;
            *lead = block->size_bytes - *lead;
        }
    }
}

static void name_instances(struct cmt_heap_walk *walk, struct cmt_paths *paths,
                           struct cmt_results *results)
{
    for (size_t i = 0; i < walk->module_count; i++) {
        const struct cmt_met_module *module = &walk->modules[i];
        const struct cmt_path *path = cmt_paths_of(paths, module->index);
        uint32_t number = instance_of(walk, module->index);

        while (path && number >= results->instance_count)
            if (!CMT_ARENA_APPEND(&results->arena, results->instances, results->instance_count))
                return;
        if (path && number)
            results->instances[number] =
                (struct cmt_instance){.path = cmt_arena_string(&results->arena, path->text),
                                      .in_eval_mode = module->in_eval_mode};
    }
}

bool cmt_naming_run(struct cmt_heap_walk *walk, struct cmt_results *results)
{
    const struct cmt_snapshot *snapshot = walk->snapshot;
    struct cmt_arena *arena = &results->arena;
    struct naming naming = {walk, results,
                            CMT_ARENA_NEW(&walk->arena, struct keeper_origin,
                                          CMT_MIN(snapshot->block_count + 1, MAX_KEEPER_COUNT))};
    uint64_t *leads = CMT_ARENA_NEW(&walk->arena, uint64_t, snapshot->account_count);
    struct cmt_paths *paths;

    CMT_ARENA_PUSH(arena, results->keepers, results->keeper_count, {.path = "", .function = ""});
    results->blocks = CMT_ARENA_NEW(arena, struct cmt_block, snapshot->block_count);
    results->account_keepers = CMT_ARENA_NEW(arena, uint32_t, snapshot->account_count);
    results->account_count = snapshot->account_count;
    if (arena->failed || walk->arena.failed || !(paths = cmt_paths_new(walk, true)))
        return false;
    name_blocks(&naming, paths);
    cmt_paths_free(paths);
    name_accounts(results, leads);
    if (!(paths = cmt_paths_new(walk, false)))
        return false;
    name_instances(walk, paths, results);
    cmt_paths_free(paths);
    return !arena->failed;
}
