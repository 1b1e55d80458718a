#include "interpose/frameworks/pytorch/cxx.h"

#include <string.h>

#include "interpose/frameworks/pytorch/dtypes.h"
#include "lib/base/macros.h"

/* Where members are, in words. They are the same from PyTorch 2.8 to 2.16, or both are tried. */
enum {
    TENSOR_STORAGE = 2,
    TENSOR_AUTOGRAD_META = 3,
    TENSOR_FIRST_PYTHON = 6, /* its Python object is here or in the next, and its sizes follow */
    TENSOR_FIRST_SIZES = 7,
    SIZES_INLINE_COUNT = 5,
    SIZES_TO_ELEMENT_COUNT = 12, /* past their count, the sizes, the strides and the offset */
    STORAGE_DATA = 2,
    META_GRADIENT = 5,
    META_NODE = 6,
    META_FIRST_ACCUMULATOR = 7,
    WRAPPER_FIRST_NATIVE = 2,
};

#define MAX_BASE_COUNT 12
#define MAX_VECTOR_BYTES (1 << 24)
/* Linux maps nothing below this, so a smaller word is a count or a flag. */
#define LOWEST_ADDRESS 4096

static const struct {
    char name[48];
    enum cmt_cxx_family family;
} families[] = {
    {"N3c1010TensorImplE", CMT_CXX_TENSOR},
    {"N3c1011StorageImplE", CMT_CXX_STORAGE},
    {"N5torch8autograd12AutogradMetaE", CMT_CXX_AUTOGRAD_META},
    {"N5torch8autograd4NodeE", CMT_CXX_NODE},
    {"N5torch8autograd20PySavedVariableHooksE", CMT_CXX_PYTHON_HOOKS},
};

/* The Itanium C++ ABI: a vtable follows its type_info, which has a name and may have bases. */
static uintptr_t type_of(struct cmt_peek *peek, uintptr_t vtable)
{
    return cmt_peek_word(peek, vtable, -2) == 0 ? cmt_peek_word(peek, vtable, -1) : 0;
}

static void read_name(struct cmt_peek *peek, uintptr_t type, char *name, size_t size)
{
    cmt_peek_bytes(peek, cmt_peek_word(peek, type, 1), name, size - 1);
    name[size - 1] = '\0';
}

/* Returns false if it is no type_info of a class. */
static bool read_first_base(struct cmt_peek *peek, uintptr_t type, uintptr_t *base)
{
    char kind[48];

    read_name(peek, type_of(peek, cmt_peek_word(peek, type, 0)), kind, sizeof(kind));
    *base = 0;
    if (strcmp(kind, "N10__cxxabiv120__si_class_type_infoE") == 0)
        *base = cmt_peek_word(peek, type, 2);
    else if (strcmp(kind, "N10__cxxabiv121__vmi_class_type_infoE") == 0)
        *base = cmt_peek_word(peek, type, 3);
    return *base || strcmp(kind, "N10__cxxabiv117__class_type_infoE") == 0;
}

static enum cmt_cxx_family family_of(struct cmt_peek *peek, uintptr_t type)
{
    char name[sizeof(families[0].name)];
    uintptr_t base;
    size_t depth = 0;

    for (; depth < MAX_BASE_COUNT && read_first_base(peek, type, &base); depth++, type = base) {
        read_name(peek, type, name, sizeof(name));
        for (size_t i = 0; i < CMT_COUNT(families); i++)
            if (strcmp(name, families[i].name) == 0)
                return families[i].family;
    }
    return depth ? CMT_CXX_OTHER : CMT_CXX_NONE;
}

struct cmt_cxx_class *cmt_cxx_class_of(struct cmt_heap_walk *walk, uintptr_t object)
{
    struct cmt_cxx_classes *classes = walk->adapter_state;
    uintptr_t vtable = cmt_peek_word(walk->peek, object, 0);
    uintptr_t type = type_of(walk->peek, vtable);

    /* Most words are no vtable, and must not push out those that are. Slot 0 is theirs. */
    if (!type)
        return &classes->known[0];

    struct cmt_cxx_class *class =
        &classes->known[1 + vtable / sizeof(vtable) % (CMT_COUNT(classes->known) - 1)];

    if (class->vtable != vtable) {
        *class = (struct cmt_cxx_class){vtable, family_of(walk->peek, type), -1, ""};
        read_name(walk->peek, type, class->name, sizeof(class->name));
    }
    return class;
}

uintptr_t cmt_cxx_member(struct cmt_heap_walk *walk, uintptr_t object, ptrdiff_t index,
                         enum cmt_cxx_family family)
{
    uintptr_t member = cmt_peek_word(walk->peek, object, index);

    return member && cmt_cxx_class_of(walk, member)->family == family ? member : 0;
}

struct cmt_cxx_vector cmt_cxx_vector(struct cmt_heap_walk *walk, uintptr_t object, ptrdiff_t index)
{
    uintptr_t begin = cmt_peek_word(walk->peek, object, index);
    uintptr_t end = cmt_peek_word(walk->peek, object, index + 1);
    uintptr_t limit = cmt_peek_word(walk->peek, object, index + 2);

    if (begin < LOWEST_ADDRESS || begin > end || end > limit || begin == limit ||
        limit - begin > MAX_VECTOR_BYTES || (begin | end | limit) % sizeof(uintptr_t))
        return (struct cmt_cxx_vector){0};
    return (struct cmt_cxx_vector){begin, (end - begin) / sizeof(uintptr_t)};
}

/* The sizes are believed if they multiply to the count of elements that follows them. */
static bool read_shape(struct cmt_peek *peek, uintptr_t tensor, ptrdiff_t at,
                       int64_t sizes[CMT_SHAPE_MAX_DIMENSIONS], struct cmt_tensor_view *view)
{
    size_t count = cmt_peek_word(peek, tensor, at);
    uintptr_t first = count <= SIZES_INLINE_COUNT ? tensor + (size_t)(at + 1) * sizeof(uintptr_t)
                                                  : cmt_peek_word(peek, tensor, at + 1);
    const struct cmt_dtype *dtype =
        cmt_dtypes_find((uint16_t)cmt_peek_word(peek, tensor, at + SIZES_TO_ELEMENT_COUNT + 1));

    if (count > CMT_SHAPE_MAX_DIMENSIONS || !dtype)
        return false;
    cmt_peek_bytes(peek, first, sizes, count * sizeof(*sizes));

    uint64_t size_bytes = cmt_dtypes_tensor_bytes(dtype, sizes, count);

    if (size_bytes != dtype->size_bytes * cmt_peek_word(peek, tensor, at + SIZES_TO_ELEMENT_COUNT))
        return false;
    view->size_bytes = size_bytes;
    view->dtype = dtype->name;
    view->sizes = sizes;
    view->dimension_count = count;
    return true;
}

static uintptr_t data_of(struct cmt_heap_walk *walk, uintptr_t tensor)
{
    return cmt_peek_word(walk->peek, cmt_cxx_member(walk, tensor, TENSOR_STORAGE, CMT_CXX_STORAGE),
                         STORAGE_DATA);
}

static uintptr_t meta_of(struct cmt_heap_walk *walk, uintptr_t tensor)
{
    return cmt_cxx_member(walk, tensor, TENSOR_AUTOGRAD_META, CMT_CXX_AUTOGRAD_META);
}

/* A weight gets a node that sums its gradient when a graph first uses it, unless it is frozen. */
static bool has_accumulator(struct cmt_heap_walk *walk, uintptr_t tensor)
{
    uintptr_t meta = meta_of(walk, tensor);

    return cmt_cxx_member(walk, meta, META_FIRST_ACCUMULATOR, CMT_CXX_NODE) ||
           cmt_cxx_member(walk, meta, META_FIRST_ACCUMULATOR + 1, CMT_CXX_NODE);
}

bool cmt_cxx_claim_tensor(struct cmt_heap_walk *walk, uint32_t holder, enum cmt_use use,
                          uintptr_t tensor)
{
    int64_t sizes[CMT_SHAPE_MAX_DIMENSIONS];
    struct cmt_tensor_view view = {.address = data_of(walk, tensor),
                                   .size_bytes = CMT_UNKNOWN,
                                   .is_computed = cmt_cxx_node(walk, tensor),
                                   .learns =
                                       use >= CMT_USE_TRAINED && has_accumulator(walk, tensor)};

    if (!read_shape(walk->peek, tensor, TENSOR_FIRST_SIZES, sizes, &view))
        read_shape(walk->peek, tensor, TENSOR_FIRST_SIZES + 1, sizes, &view);
    return cmt_heap_walk_claim(walk, holder, use, &view);
}

bool cmt_cxx_claim_storage(struct cmt_heap_walk *walk, uint32_t holder, enum cmt_use use,
                           uintptr_t storage)
{
    struct cmt_tensor_view view = {.address = cmt_peek_word(walk->peek, storage, STORAGE_DATA),
                                   .size_bytes = CMT_UNKNOWN};

    return cmt_heap_walk_claim(walk, holder, use, &view);
}

uintptr_t cmt_cxx_gradient(struct cmt_heap_walk *walk, uintptr_t tensor)
{
    uintptr_t gradient = cmt_cxx_member(walk, meta_of(walk, tensor), META_GRADIENT, CMT_CXX_TENSOR);

    /* A tensor that is not there is one shared object, which has no storage. */
    return cmt_peek_word(walk->peek, gradient, TENSOR_STORAGE) ? gradient : 0;
}

uintptr_t cmt_cxx_node(struct cmt_heap_walk *walk, uintptr_t tensor)
{
    return cmt_cxx_member(walk, meta_of(walk, tensor), META_NODE, CMT_CXX_NODE);
}

uintptr_t cmt_cxx_unwrap(struct cmt_heap_walk *walk, const void *object, enum cmt_cxx_family family)
{
    uintptr_t native = cmt_cxx_member(walk, (uintptr_t)object, WRAPPER_FIRST_NATIVE, family);

    return native ? native
                  : cmt_cxx_member(walk, (uintptr_t)object, WRAPPER_FIRST_NATIVE + 1, family);
}

const struct cmt_py_object *cmt_cxx_wrapper(struct cmt_heap_walk *walk, uintptr_t tensor)
{
    for (ptrdiff_t i = 0; i < 2 && !data_of(walk, tensor); i++) {
        /* The lowest bit may say which of the two owns the other. */
        uintptr_t word = cmt_peek_word(walk->peek, tensor, TENSOR_FIRST_PYTHON + i) & ~(uintptr_t)1;
        const struct cmt_py_object *object = cmt_collector_confirm(walk->peek, word);

        if (object && cmt_cxx_unwrap(walk, object, CMT_CXX_TENSOR) == tensor)
            return object;
    }
    return NULL;
}
