/* What a walk of Python's heap needs to know of PyTorch's classes. */
#include <string.h>

#include "interpose/frameworks/pytorch/births.h"
#include "interpose/frameworks/pytorch/blocks.h"
#include "interpose/frameworks/pytorch/cxx.h"
#include "interpose/frameworks/pytorch/graph.h"
#include "interpose/keepers/keepers.h"
#include "lib/base/macros.h"

enum family {
    TENSOR = 1,
    PARAMETER,
    STORAGE,
    SAVED_TENSOR,
    CONTEXT,
    MODULE,
    OPTIMIZER,
    KV_CACHE,
};

#define CONTEXT_CLASS "torch._C._FunctionBase"

/* The word in which pybind11 keeps the address of a C++ object. */
#define BOUND_OBJECT 2

/* DDP's reducer has its buckets within this many words of its start. */
#define REDUCER_WORDS 96

static const struct {
    char name[32];
    uint8_t family;
} classes[] = {
    {"torch._C.TensorBase", TENSOR},
    {"torch._C._TensorBase", TENSOR},
    {"Parameter", PARAMETER},
    {"torch._C._autograd.SavedTensor", SAVED_TENSOR},
    {"torch._C.StorageBase", STORAGE},
    {CONTEXT_CLASS, CONTEXT},
    {"Module", MODULE},
    {"Optimizer", OPTIMIZER},
    {"CacheLayerMixin", KV_CACHE},
    {"DynamicCache", KV_CACHE},
    {"StaticCache", KV_CACHE},
};

static bool derives_from(const struct cmt_py_type *type, const char *name, size_t *size_bytes)
{
    while (type && strcmp(type->name, name) != 0)
        type = type->base;
    if (type && size_bytes)
        *size_bytes = (size_t)type->basic_size;
    return type;
}

static void classify(const char *class_name, struct cmt_class *class)
{
    for (size_t i = 0; i < CMT_COUNT(classes); i++)
        if (strcmp(class_name, classes[i].name) == 0)
            class->family = classes[i].family;
    /* Many libraries have a class of this name. */
    if (class->family == PARAMETER && !derives_from(class->type, classes[0].name, NULL) &&
        !derives_from(class->type, classes[1].name, NULL))
        class->family = 0;
    if (class->family && class->family <= CONTEXT)
        class->sort = CMT_SORT_TENSOR;
}

static void reach_gradient(struct cmt_heap_walk *walk, uint32_t index, uintptr_t gradient)
{
    const struct cmt_py_object *wrapper = cmt_cxx_wrapper(walk, gradient);
    struct cmt_reached_object child = {.address = wrapper ? wrapper : (const void *)gradient,
                                       .name = "grad",
                                       .parent = index,
                                       .edge = CMT_EDGE_MEMBER,
                                       .use = CMT_USE_GRADIENT,
                                       .is_native = !wrapper};
    uint32_t added = cmt_heap_walk_reach(walk, child);

    if (added == CMT_NONE || wrapper)
        return;
    cmt_cxx_claim_tensor(walk, added, CMT_USE_GRADIENT, gradient);
    cmt_graph_note(walk, added, gradient);
}

static void inspect_tensor(struct cmt_heap_walk *walk, uint32_t index, bool is_parameter)
{
    const struct cmt_reached_object *reached = &walk->reached.objects[index];
    uintptr_t tensor = cmt_cxx_unwrap(walk, reached->address, CMT_CXX_TENSOR);
    enum cmt_use use = is_parameter ? CMT_MAX(reached->use, CMT_USE_TRAINED) : reached->use;

    walk->tensor_count += tensor != 0;
    walk->misread_count += !tensor;
    /* A wrapper such as a DTensor keeps its memory in its attributes. */
    if (cmt_cxx_claim_tensor(walk, index, use, tensor))
        use = CMT_MIN(use, CMT_USE_NONE);
    cmt_heap_walk_reach_attributes(walk, index, use);
    reach_gradient(walk, index, cmt_cxx_gradient(walk, tensor));
    cmt_graph_note(walk, index, tensor);
}

/* A module keeps these in dictionaries, and shows them as its attributes. */
static void reach_registered(struct cmt_heap_walk *walk, uint32_t index, const char *attribute,
                             enum cmt_use use)
{
    const struct cmt_py_object *dict =
        cmt_cpython_attribute(walk->python, walk->reached.objects[index].address, attribute);
    const struct cmt_py_object *name, *value;

    for (ssize_t position = 0; dict && walk->python->next_item(dict, &position, &name, &value) &&
                               !cmt_heap_walk_must_stop(walk);) {
        /* What DDP and torch.compile wrap is better known by the user's own name for it. */
        bool is_wrapped = cmt_cpython_is_text(walk->python, name, "module") ||
                          cmt_cpython_is_text(walk->python, name, "_orig_mod");

        cmt_heap_walk_reach(walk,
                            (struct cmt_reached_object){.address = value,
                                                        .name = name,
                                                        .parent = index,
                                                        .edge = CMT_EDGE_ATTRIBUTE,
                                                        .use = is_wrapped ? CMT_USE_NONE : use});
    }
}

/* A bucket begins with its flat tensor, and a list of views of that comes next. */
static bool claim_buckets(struct cmt_heap_walk *walk, uint32_t holder,
                          struct cmt_cxx_vector buckets)
{
    for (ptrdiff_t at = 0; (size_t)at < buckets.word_count && !cmt_heap_walk_must_stop(walk);
         at++) {
        uintptr_t tensor = cmt_cxx_member(walk, buckets.begin, at, CMT_CXX_TENSOR);
        struct cmt_cxx_vector views = cmt_cxx_vector(walk, buckets.begin, at + 1);

        if (tensor && cmt_cxx_member(walk, views.begin, 0, CMT_CXX_TENSOR))
            cmt_cxx_claim_tensor(walk, holder, CMT_USE_COMMUNICATION, tensor);
        else if (at == 0)
            return false;
    }
    return buckets.word_count;
}

static void reach_reducer(struct cmt_heap_walk *walk, uint32_t index)
{
    const struct cmt_py_object *object =
        cmt_cpython_attribute(walk->python, walk->reached.objects[index].address, "reducer");

    if (!object || strcmp(object->type->name, "torch._C._distributed_c10d.Reducer") != 0)
        return;

    uintptr_t reducer = cmt_peek_word(walk->peek, (uintptr_t)object, BOUND_OBJECT);
    uint32_t holder =
        cmt_heap_walk_reach(walk, (struct cmt_reached_object){.address = (const void *)reducer,
                                                              .name = "reducer",
                                                              .parent = index,
                                                              .edge = CMT_EDGE_MEMBER,
                                                              .is_native = true});

    for (ptrdiff_t at = 0; holder != CMT_NONE && at < REDUCER_WORDS; at++)
        if (claim_buckets(walk, holder, cmt_cxx_vector(walk, reducer, at)))
            return;
}

static void inspect_module(struct cmt_heap_walk *walk, uint32_t index)
{
    const struct cmt_py_object *module = walk->reached.objects[index].address;
    const struct cmt_py_object *training = cmt_cpython_attribute(walk->python, module, "training");

    /* Python's own `ast` has a class of this name too. */
    if (!training)
        return;
    cmt_heap_walk_note_module(walk, index, training == walk->python->false_object);
    reach_registered(walk, index, "_parameters", CMT_USE_PARAMETER);
    reach_registered(walk, index, "_buffers", CMT_USE_BUFFER);
    reach_registered(walk, index, "_modules", CMT_USE_SUBMODULE);
    reach_reducer(walk, index);
}

static bool reach_member(struct cmt_heap_walk *walk, uint32_t index, const char *name,
                         enum cmt_use use)
{
    const struct cmt_py_object *value =
        cmt_cpython_attribute(walk->python, walk->reached.objects[index].address, name);

    return cmt_heap_walk_reach(walk, (struct cmt_reached_object){.address = value,
                                                                 .name = name,
                                                                 .parent = index,
                                                                 .edge = CMT_EDGE_MEMBER,
                                                                 .use = use}) != CMT_NONE;
}

static void inspect(struct cmt_heap_walk *walk, uint32_t index, uint8_t family)
{
    const struct cmt_reached_object *reached = &walk->reached.objects[index];
    const struct cmt_py_object *object = reached->address;
    size_t size_bytes = 0;

    if (family == TENSOR || family == PARAMETER) {
        inspect_tensor(walk, index, family == PARAMETER);
    } else if (family == STORAGE) {
        cmt_cxx_claim_storage(walk, index, reached->use,
                              cmt_cxx_unwrap(walk, object, CMT_CXX_STORAGE));
    } else if (family == SAVED_TENSOR) {
        cmt_graph_claim_saved(walk, index,
                              cmt_peek_word(walk->peek, (uintptr_t)object, BOUND_OBJECT));
    } else if (family == CONTEXT && derives_from(object->type, CONTEXT_CLASS, &size_bytes)) {
        cmt_graph_claim_context(walk, index, size_bytes);
        cmt_heap_walk_reach_attributes(walk, index, CMT_MIN(reached->use, CMT_USE_NONE));
    } else if (family == MODULE) {
        inspect_module(walk, index);
    } else if (family == OPTIMIZER) {
        walk->optimizer_count += reach_member(walk, index, "param_groups", CMT_USE_TRAINED);
        reach_member(walk, index, "state", CMT_USE_OPTIMIZER);
    } else if (family == KV_CACHE) {
        cmt_heap_walk_reach_attributes(walk, index, CMT_USE_KV_CACHE);
    }
}

static bool is_present(void)
{
    return cmt_births_have_begun() && cmt_adapter_is_wanted(&cmt_pytorch) &&
           cmt_cpython_symbol("THPVariableClass");
}

static const struct cmt_objects_adapter objects_adapter = {
    .name = "PyTorch",
    .is_present = is_present,
    .allocator = "pytorch",
    .state_bytes = sizeof(struct cmt_cxx_classes),
    .classify = classify,
    .inspect = inspect,
    .follow_graph = cmt_graph_follow,
};

static __attribute__((constructor)) void offer_adapter(void)
{
    cmt_keepers_set_adapter(&objects_adapter);
}
