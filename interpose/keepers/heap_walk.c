#include "interpose/keepers/heap_walk.h"

#include <stdlib.h>
#include <string.h>

#include "interpose/base/clock.h"
#include "lib/base/macros.h"
#include "lib/base/units.h"

/*
 * The search and the naming together take a second of CPU time at most, so that a busy machine
 * finds the same as an idle one. The wall clock bounds them too.
 */
#define SEARCH_CPU_NS (750 * CMT_MILLISECOND_NS)
#define NAMING_CPU_NS (250 * CMT_MILLISECOND_NS)
#define WALL_TIMES_CPU 30
#define STEPS_BETWEEN_CLOCKS 2048

/* A container with more children than this is likely a data set, and can wait. */
#define NEAR_CHILD_COUNT 4096

#define INDICES_BYTES (CMT_REACHED_MAX_COUNT * sizeof(uint32_t))

static void allow(struct cmt_heap_walk *walk, uint64_t cpu_ns)
{
    walk->limit = NULL;
    walk->cpu_deadline_ns = cmt_clock_cpu_ns() + cpu_ns;
    walk->deadline_ns = cmt_clock_now_ns() + WALL_TIMES_CPU * cpu_ns;
}

void cmt_heap_walk_begin_naming(struct cmt_heap_walk *walk)
{
    allow(walk, NAMING_CPU_NS);
}

bool cmt_heap_walk_must_stop(struct cmt_heap_walk *walk)
{
    if (++walk->step_count % STEPS_BETWEEN_CLOCKS == 0 &&
        (cmt_clock_cpu_ns() > walk->cpu_deadline_ns || cmt_clock_now_ns() > walk->deadline_ns))
        walk->limit = "time";
    return walk->limit;
}

static enum cmt_prospect prospect_of(const struct cmt_heap_walk *walk,
                                     const struct cmt_block *block)
{
    const struct cmt_account *account = &walk->snapshot->accounts[block->account];

    if (block->description.shape || (!walk->has_shapes && account->memory == CMT_MEMORY_DEVICE))
        return CMT_PROSPECT_TENSOR;
    return strcmp(walk->snapshot->allocators[account->allocator].name, walk->adapter->allocator) ==
                   0
               ? CMT_PROSPECT_SHAPELESS
               : CMT_PROSPECT_NONE;
}

struct cmt_heap_walk *cmt_heap_walk_new(const struct cmt_cpython *python,
                                        const struct cmt_objects_adapter *adapter,
                                        const struct cmt_snapshot *snapshot)
{
    struct cmt_heap_walk *walk = calloc(1, sizeof(*walk));

    if (!walk)
        return NULL;
    walk->python = python;
    walk->adapter = adapter;
    walk->snapshot = snapshot;
    allow(walk, SEARCH_CPU_NS);
    walk->peek = cmt_peek_open();
    walk->adapter_state = cmt_arena_array(&walk->arena, 1, adapter->state_bytes);
    walk->claims = CMT_ARENA_NEW(&walk->arena, struct cmt_claim, snapshot->block_count);
    walk->queue.items = cmt_reached_map(INDICES_BYTES);
    walk->graphs.items = cmt_reached_map(INDICES_BYTES);
    if (!walk->peek || walk->arena.failed || !walk->queue.items || !walk->graphs.items) {
        cmt_heap_walk_free(walk);
        return NULL;
    }
    for (size_t i = 0; i < snapshot->block_count; i++)
        walk->has_shapes |= snapshot->blocks[i].description.shape != 0;
    for (size_t i = 0; i < snapshot->block_count; i++)
        walk->unclaimed_bytes[prospect_of(walk, &snapshot->blocks[i])] +=
            snapshot->blocks[i].size_bytes;
    return walk;
}

void cmt_heap_walk_free(struct cmt_heap_walk *walk)
{
    if (walk->peek)
        cmt_peek_close(walk->peek);
    cmt_reached_unmap(walk->queue.items, INDICES_BYTES);
    cmt_reached_unmap(walk->graphs.items, INDICES_BYTES);
    cmt_reached_release(&walk->reached);
    cmt_arena_release(&walk->arena);
    free(walk);
}

static enum cmt_sort sort_of_builtin(const struct cmt_cpython *python,
                                     const struct cmt_py_type *type)
{
    static const struct {
        char name[20];
        uint8_t sort;
    } builtins[] = {
        {"list", CMT_SORT_SEQUENCE},       {"tuple", CMT_SORT_SEQUENCE},
        {"set", CMT_SORT_SEQUENCE},        {"frozenset", CMT_SORT_SEQUENCE},
        {"dict", CMT_SORT_DICT},           {"collections.deque", CMT_SORT_SEQUENCE},
        {"cell", CMT_SORT_CELL},           {"function", CMT_SORT_FUNCTION},
        {"generator", CMT_SORT_GENERATOR}, {"coroutine", CMT_SORT_GENERATOR},
        {"frame", CMT_SORT_FRAME},         {"async_generator", CMT_SORT_GENERATOR},
        {"traceback", CMT_SORT_TRACEBACK}, {"BaseException", CMT_SORT_EXCEPTION},
        {"module", CMT_SORT_MODULE},       {"type", CMT_SORT_CLASS},
    };

    /* A name with no dot may be anyone's. Cython has a "generator" that is laid out otherwise. */
    bool is_pythons = !(type->flags & CMT_PY_HEAP_TYPE) &&
                      (uintptr_t)type->traverse >= python->start &&
                      (uintptr_t)type->traverse < python->end;

    if (!is_pythons && strcmp(type->name, "collections.deque") != 0)
        return CMT_SORT_PLAIN;
    for (size_t i = 0; i < CMT_COUNT(builtins); i++)
        if (strcmp(type->name, builtins[i].name) == 0)
            return builtins[i].sort;
    return CMT_SORT_PLAIN;
}

struct cmt_class cmt_heap_walk_class(struct cmt_heap_walk *walk, const struct cmt_py_object *object)
{
    const struct cmt_py_type *type = object->type;
    struct cmt_class *class =
        &walk->classes[((uintptr_t)type * 0x9e3779b97f4a7c15 >> 32) % CMT_CLASS_SLOTS];

    if (CMT_LIKELY(class->type == type))
        return *class;

    const struct cmt_py_tuple *ancestors = (const struct cmt_py_tuple *)type->ancestors;

    *class = (struct cmt_class){.type = type};
    for (const struct cmt_py_type *base = type; base && !class->sort; base = base->base)
        class->sort = sort_of_builtin(walk->python, base);
    for (ssize_t i = 0; ancestors && i < ancestors->size && !class->family; i++) {
        const void *base = cmt_cpython_items(walk->python, type->ancestors)[i];

        walk->adapter->classify(((const struct cmt_py_type *)base)->name, class);
    }
    return *class;
}

void cmt_heap_walk_push(struct cmt_heap_walk *walk, struct cmt_indices *indices, uint32_t index)
{
    if (indices->done_count == indices->count)
        indices->done_count = indices->count = 0;
    if (indices->count < CMT_REACHED_MAX_COUNT)
        indices->items[indices->count++] = index;
    else
        walk->limit = "objects";
}

void cmt_heap_walk_queue(struct cmt_heap_walk *walk, uint32_t index)
{
    const struct cmt_reached_object *object = &walk->reached.objects[index];

    if (!object->is_native && !object->is_expanded && object->tier <= walk->tier)
        cmt_heap_walk_push(walk, &walk->queue, index);
}

static bool is_better_way(const struct cmt_heap_walk *walk, const struct cmt_reached_object *way,
                          uint32_t index)
{
    const struct cmt_reached_object *known = &walk->reached.objects[index];

    if (known->is_native != way->is_native)
        return false;
    if (known->tier == CMT_TIER_UNDECIDED)
        return !known->is_anchored || walk->tier == CMT_TIER_NATIVE || way->use == CMT_USE_SAVED;
    /* An orphan that was taken for the start of a path may turn out to hang from another. */
    return known->tier == way->tier && known->edge != CMT_EDGE_GLOBALS &&
           (way->use > known->use ||
            (known->edge == CMT_EDGE_ORPHAN && way->use != CMT_USE_SAVED)) &&
           cmt_reached_may_adopt(&walk->reached, way->parent, index);
}

uint32_t cmt_heap_walk_reach(struct cmt_heap_walk *walk, struct cmt_reached_object object)
{
    const struct cmt_py_object *address = object.address;
    enum cmt_sort sort =
        address && !object.is_native ? cmt_heap_walk_class(walk, address).sort : CMT_SORT_PLAIN;

    /* Anything else that the collector does not track holds no tensor, or is not yet whole. */
    if (!address ||
        (!object.is_native && sort != CMT_SORT_TENSOR && !walk->python->is_tracked(address)))
        return CMT_NONE;
    object.tier = walk->tier;
    if (sort == CMT_SORT_EXCEPTION || sort == CMT_SORT_TRACEBACK)
        object.tier = CMT_MAX(object.tier, CMT_TIER_EXCEPTIONS);

    uint32_t index = cmt_reached_find(&walk->reached, address);

    if (index == CMT_NONE) {
        index = cmt_reached_add(&walk->reached, &object);
        if (index == CMT_NONE) {
            walk->limit = walk->reached.count == CMT_REACHED_MAX_COUNT ? "objects" : "memory";
            return CMT_NONE;
        }
    } else if (is_better_way(walk, &object, index)) {
        object.is_handled = walk->reached.objects[index].is_handled;
        object.is_counted = walk->reached.objects[index].is_counted;
        walk->reached.objects[index] = object;
    } else {
        return CMT_NONE;
    }
    if (!walk->stays_near ||
        (sort != CMT_SORT_MODULE && sort != CMT_SORT_CLASS && object.edge != CMT_EDGE_GLOBALS))
        cmt_heap_walk_queue(walk, index);
    return index;
}

struct forwarded_visit {
    cmt_cpython_visitor *visit;
    void *context;
};

static int pass_on(const struct cmt_py_object *child, void *context)
{
    const struct forwarded_visit *visit = context;

    return child && visit->visit(NULL, child, visit->context);
}

static void visit_attributes(struct cmt_heap_walk *walk, const struct cmt_py_object *object,
                             cmt_cpython_visitor *visit, void *context)
{
    const struct cmt_py_object *dict = cmt_cpython_instance_dict(walk->python, object);

    cmt_cpython_visit_slots(object, visit, context);
    if (dict)
        visit(NULL, dict, context);
    else
        cmt_cpython_visit_inline(walk->python, object, visit, context);
}

void cmt_heap_walk_visit_references(struct cmt_heap_walk *walk, const struct cmt_py_object *object,
                                    cmt_cpython_visitor *visit, void *context)
{
    if (cmt_heap_walk_class(walk, object).sort == CMT_SORT_TENSOR)
        visit_attributes(walk, object, visit, context);
    else if (object->type->traverse)
        object->type->traverse(object, pass_on, &(struct forwarded_visit){visit, context});
}

struct expansion {
    struct cmt_heap_walk *walk;
    struct cmt_reached_object child;
    size_t room;
};

static bool reach_child(const struct cmt_py_object *name, const struct cmt_py_object *value,
                        void *context)
{
    struct expansion *expansion = context;

    expansion->child.address = value;
    expansion->child.name = name;
    cmt_heap_walk_reach(expansion->walk, expansion->child);
    expansion->room -= expansion->room > 0;
    return !expansion->room || cmt_heap_walk_must_stop(expansion->walk);
}

void cmt_heap_walk_reach_attributes(struct cmt_heap_walk *walk, uint32_t index, enum cmt_use use)
{
    struct expansion expansion = {walk, {.parent = index, .use = use}, SIZE_MAX};

    visit_attributes(walk, walk->reached.objects[index].address, reach_child, &expansion);
}

static void expand(struct cmt_heap_walk *walk, uint32_t index)
{
    struct cmt_reached_object *reached = &walk->reached.objects[index];
    const struct cmt_py_object *object = reached->address, *key, *value;
    struct cmt_class class = cmt_heap_walk_class(walk, object);
    /* A container passes its use on to its items. Only being saved passes through all else. */
    enum cmt_use other_use = CMT_MIN(reached->use, CMT_USE_NONE);
    struct expansion expansion = {walk,
                                  {.parent = index, .edge = CMT_EDGE_ITEM, .use = reached->use},
                                  walk->stays_near ? NEAR_CHILD_COUNT : SIZE_MAX};

    reached->is_expanded = true;
    if (class.family)
        walk->adapter->inspect(walk, index, class.family);
    if (class.sort == CMT_SORT_TENSOR)
        return;
    if (class.sort == CMT_SORT_DICT)
        for (ssize_t position = 0; walk->python->next_item(object, &position, &key, &value);)
            if (reach_child(key, value, &expansion))
                break;
    expansion.child.edge = CMT_EDGE_ANY;
    expansion.child.use = class.sort == CMT_SORT_SEQUENCE ? reached->use : other_use;
    if (expansion.room && !walk->limit)
        cmt_heap_walk_visit_references(walk, object, reach_child, &expansion);
    if (!expansion.room)
        reached->is_expanded = false;
}

void cmt_heap_walk_spread(struct cmt_heap_walk *walk, size_t most)
{
    struct cmt_indices *queue = &walk->queue;

    for (; most && queue->done_count < queue->count && !cmt_heap_walk_must_stop(walk); most--) {
        uint32_t index = queue->items[queue->done_count++];

        if (!walk->reached.objects[index].is_expanded)
            expand(walk, index);
    }
    queue->done_count = queue->count = 0;
}

void cmt_heap_walk_follow_graphs(struct cmt_heap_walk *walk, size_t most)
{
    struct cmt_indices *graphs = &walk->graphs;

    while (graphs->done_count < graphs->count && !cmt_heap_walk_must_stop(walk)) {
        walk->adapter->follow_graph(walk, graphs->items[graphs->done_count++]);
        cmt_heap_walk_spread(walk, most);
    }
}

/* Blocks are sorted by address. A storage may begin inside one, as when a pool is carved up. */
static const struct cmt_block *block_at(const struct cmt_snapshot *snapshot, uint64_t address)
{
    size_t low = 0, high = snapshot->block_count;

    while (low < high) {
        size_t middle = low + (high - low) / 2;

        if (snapshot->blocks[middle].address <= address)
            low = middle + 1;
        else
            high = middle;
    }

    const struct cmt_block *block = low ? &snapshot->blocks[low - 1] : NULL;

    return block && block->address && address - block->address < block->size_bytes ? block : NULL;
}

/* An allocator rounds a request up, but to less than twice its size or to this. */
#define SMALLEST_BLOCK_BYTES 512

bool cmt_heap_walk_claim(struct cmt_heap_walk *walk, uint32_t holder, enum cmt_use use,
                         const struct cmt_tensor_view *view)
{
    const struct cmt_block *block = block_at(walk->snapshot, view->address);

    if (!block)
        return false;

    struct cmt_reached_object *objects = walk->reached.objects;
    struct cmt_claim *claim = &walk->claims[block - walk->snapshot->blocks];
    bool fills =
        block->size_bytes <= SMALLEST_BLOCK_BYTES || view->size_bytes > block->size_bytes / 2;

    if (claim->holder && objects[claim->holder - 1].tier != objects[holder].tier)
        return true;
    if ((use == CMT_USE_SAVED || !objects[holder].is_counted) &&
        __builtin_add_overflow(claim->viewed_bytes, view->size_bytes, &claim->viewed_bytes))
        claim->viewed_bytes = CMT_UNKNOWN;
    objects[holder].is_counted = use != CMT_USE_COMMUNICATION;
    claim->is_saved |= use == CMT_USE_SAVED && (fills || !claim->holder);
    claim->learns |= view->learns;
    claim->is_computed |= view->is_computed && fills;
    /* A tensor that only native code holds has no name to give. */
    if (objects[holder].edge == CMT_EDGE_ORPHAN && walk->tier == CMT_TIER_NATIVE &&
        use == CMT_USE_NONE)
        return true;
    if (claim->holder && (use == claim->use ? claim->is_filled || !fills : use < claim->use))
        return true;
    if (!claim->holder)
        walk->unclaimed_bytes[prospect_of(walk, block)] -= block->size_bytes;
    claim->holder = holder + 1;
    claim->use = use;
    claim->is_filled = fills;
    if (view->dtype && cmt_descriptions_fit(view->size_bytes, block->size_bytes))
        claim->shape =
            cmt_descriptions_shape(view->dtype, view->sizes, view->dimension_count, false);
    return true;
}

void cmt_heap_walk_note_module(struct cmt_heap_walk *walk, uint32_t index, bool in_eval_mode)
{
    if (walk->reached.objects[index].is_counted)
        return;
    walk->reached.objects[index].is_counted = true;
    CMT_ARENA_PUSH(&walk->arena, walk->modules, walk->module_count, {index, in_eval_mode});
}
