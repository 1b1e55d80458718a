#include "interpose/frameworks/pytorch/graph.h"

#include <string.h>

#include "interpose/frameworks/pytorch/cxx.h"
#include "lib/base/macros.h"
#include "lib/base/text.h"

#define GENERATED_PREFIX "N5torch8autograd9generated"
#define SAVED_PROPERTY_PREFIX "_raw_saved_"

/* In words. A node's edges come after a mutex, whose place and size vary. */
enum {
    NODE_FIRST_EDGES = 11,
    NODE_LAST_EDGES = 13,
    EDGES_TO_PYTHON = 3,
    EDGES_TO_END = 47, /* of the part that all nodes share; what a node saves comes after */
    MOST_OWN_WORDS = 128,
    CUSTOM_OWN_WORDS = 32,  /* a node that was written in C++ is longer than this */
    SAVED_LEAST_WORDS = 10, /* a SavedVariable begins with its tensor */
    SAVED_MOST_WORDS = 14,
    SAVED_FIRST_HOOKS = 6,
};

/* The word at `index` in `object`, if it points to a Python object; or else NULL. */
static const struct cmt_py_object *python_member(struct cmt_heap_walk *walk, uintptr_t object,
                                                 ptrdiff_t index)
{
    return cmt_collector_confirm(walk->peek, cmt_peek_word(walk->peek, object, index));
}

static void reach_python(struct cmt_heap_walk *walk, uint32_t parent,
                         const struct cmt_py_object *object)
{
    cmt_heap_walk_reach(walk, (struct cmt_reached_object){
                                  .address = object, .parent = parent, .use = CMT_USE_SAVED});
}

/* Under saved_tensors_hooks, as in checkpointing, Python objects stand in for the tensor. */
static void reach_hooks(struct cmt_heap_walk *walk, uint32_t holder, uintptr_t saved)
{
    uintptr_t hooks = cmt_cxx_member(walk, saved, SAVED_FIRST_HOOKS, CMT_CXX_PYTHON_HOOKS);

    if (!hooks)
        hooks = cmt_cxx_member(walk, saved, SAVED_FIRST_HOOKS + 1, CMT_CXX_PYTHON_HOOKS);

    /* It has the two hooks and what the first returned: a word each, or in later releases three. */
    ptrdiff_t words = python_member(walk, hooks, 2) ? 1 : 3;

    for (ptrdiff_t i = 0; hooks && i < 3; i++)
        reach_python(walk, holder, python_member(walk, hooks, 1 + i * words));
}

/* One that is empty still points to a tensor. */
bool cmt_graph_claim_saved(struct cmt_heap_walk *walk, uint32_t holder, uintptr_t saved)
{
    uintptr_t tensor = cmt_cxx_member(walk, saved, 0, CMT_CXX_TENSOR);

    if (tensor && !cmt_cxx_claim_tensor(walk, holder, CMT_USE_SAVED, tensor)) {
        reach_python(walk, holder, cmt_cxx_wrapper(walk, tensor));
        reach_hooks(walk, holder, saved);
    }
    return tensor;
}

static bool has_tensors_every(struct cmt_heap_walk *walk, struct cmt_cxx_vector vector,
                              size_t words)
{
    return vector.word_count && vector.word_count % words == 0 &&
           cmt_cxx_member(walk, vector.begin, 0, CMT_CXX_TENSOR) &&
           (vector.word_count == words ||
            cmt_cxx_member(walk, vector.begin, (ptrdiff_t)words, CMT_CXX_TENSOR));
}

/* Returns false if it is no vector of SavedVariable, or an empty one. */
static bool claim_saved_list(struct cmt_heap_walk *walk, uint32_t holder,
                             struct cmt_cxx_vector vector)
{
    size_t words = SAVED_LEAST_WORDS;

    while (words <= SAVED_MOST_WORDS && !has_tensors_every(walk, vector, words))
        words++;
    if (words > SAVED_MOST_WORDS)
        return false;
    for (size_t at = 0; at < vector.word_count && !cmt_heap_walk_must_stop(walk); at += words)
        cmt_graph_claim_saved(walk, holder, vector.begin + at * sizeof(uintptr_t));
    return true;
}

void cmt_graph_claim_context(struct cmt_heap_walk *walk, uint32_t index, size_t size_bytes)
{
    uintptr_t context = (uintptr_t)walk->reached.objects[index].address;

    for (size_t at = 0; at + 3 <= size_bytes / sizeof(uintptr_t); at++)
        if (claim_saved_list(walk, index, cmt_cxx_vector(walk, context, (ptrdiff_t)at)))
            return;
}

/*
 * Nothing in C++ says how long a node is, and what lies beyond it is another object's. But its
 * class in Python has a property for each thing that it saves, so the search can stop at the last.
 */
static int count_saved(const struct cmt_cpython *python, const char *mangled)
{
    char name[sizeof(((struct cmt_cxx_class *)0)->name)];
    const char *digits = mangled + strlen(GENERATED_PREFIX);
    const struct cmt_py_object *module = cmt_cpython_item(python, python->modules(), "torch._C");
    int count = 0;

    strcpy(name, digits + strspn(digits, "0123456789"));
    name[CMT_MAX(strlen(name), 1) - 1] = '\0';

    const struct cmt_py_object *class =
        cmt_cpython_attribute(python, cmt_cpython_attribute(python, module, "_functions"), name);

    if (!class || !(class->type->flags & CMT_PY_TYPE))
        return 0;
    for (const struct cmt_py_property *property = ((const struct cmt_py_type *)class)->properties;
         property && property->name; property++)
        count += cmt_text_starts_with(property->name, SAVED_PROPERTY_PREFIX);
    return count;
}

static void claim_members(struct cmt_heap_walk *walk, uint32_t index, uintptr_t own, int count,
                          ptrdiff_t word_count)
{
    for (ptrdiff_t at = 0; count > 0 && at < word_count; at++) {
        uintptr_t member = own + (size_t)at * sizeof(uintptr_t);

        if (!cmt_peek_word(walk->peek, member, 0))
            continue;
        if (cmt_graph_claim_saved(walk, index, member)) {
            count--;
            at += SAVED_LEAST_WORDS - 1;
            continue;
        }

        struct cmt_cxx_vector vector = cmt_cxx_vector(walk, member, 0);

        /* A list that has been released is empty, but keeps its room. */
        if (vector.begin) {
            count -= !vector.word_count || claim_saved_list(walk, index, vector);
            at += 2;
        } else if (cmt_cxx_class_of(walk, member)->family != CMT_CXX_NONE) {
            return;
        }
    }
}

static void claim_node(struct cmt_heap_walk *walk, uint32_t index, uintptr_t edges)
{
    struct cmt_cxx_class *class =
        cmt_cxx_class_of(walk, (uintptr_t)walk->reached.objects[index].address);
    uintptr_t own = edges + EDGES_TO_END * sizeof(uintptr_t);

    if (cmt_text_starts_with(class->name, GENERATED_PREFIX)) {
        if (class->saved_count < 0)
            class->saved_count = count_saved(walk->python, class->name);
        claim_members(walk, index, own, class->saved_count, MOST_OWN_WORDS);
    } else if (cmt_text_starts_with(class->name, "N5torch8autograd7CppNode")) {
        claim_members(walk, index, own, 1, CUSTOM_OWN_WORDS);
    } else if (strcmp(class->name, "N5torch8autograd6PyNodeE") == 0) {
        const struct cmt_py_object *context = python_member(walk, edges, EDGES_TO_PYTHON);

        reach_python(walk, index, context ? context : python_member(walk, own, 0));
    }
}

static uint32_t reach_node(struct cmt_heap_walk *walk, uint32_t tensor, uintptr_t node)
{
    return cmt_heap_walk_reach(walk, (struct cmt_reached_object){.address = (const void *)node,
                                                                 .parent = tensor,
                                                                 .edge = CMT_EDGE_GRAPH,
                                                                 .use = CMT_USE_SAVED,
                                                                 .is_native = true});
}

static void visit_node(struct cmt_heap_walk *walk, uint32_t index)
{
    const struct cmt_reached_object *reached = &walk->reached.objects[index];
    uintptr_t node = (uintptr_t)reached->address;

    for (ptrdiff_t at = NODE_FIRST_EDGES; at <= NODE_LAST_EDGES; at++) {
        struct cmt_cxx_vector edges = cmt_cxx_vector(walk, node, at);

        if (!edges.begin)
            continue;
        for (size_t i = 0; i < edges.word_count && !cmt_heap_walk_must_stop(walk); i++)
            reach_node(walk, reached->parent,
                       cmt_cxx_member(walk, edges.begin, (ptrdiff_t)i, CMT_CXX_NODE));
        claim_node(walk, index, node + (size_t)at * sizeof(uintptr_t));
        return;
    }
}

void cmt_graph_note(struct cmt_heap_walk *walk, uint32_t index, uintptr_t tensor)
{
    uint32_t node = reach_node(walk, index, cmt_cxx_node(walk, tensor));

    if (node != CMT_NONE)
        cmt_heap_walk_push(walk, &walk->graphs, node);
}

void cmt_graph_follow(struct cmt_heap_walk *walk, uint32_t index)
{
    const struct cmt_reached_object *objects = walk->reached.objects;
    uint32_t first = walk->reached.count;

    visit_node(walk, index);
    /* Nodes join the end of the table as they are reached, so it is their queue too. */
    for (uint32_t i = first; i < walk->reached.count && !cmt_heap_walk_must_stop(walk); i++)
        if (objects[i].edge == CMT_EDGE_GRAPH)
            visit_node(walk, i);
}
