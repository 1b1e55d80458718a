#include "lib/analysis/memory/tensors.h"

#include <stdlib.h>
#include <string.h>

#include "lib/analysis/sites/frame_names.h"
#include "lib/base/text.h"

#define OPERATOR_NAMESPACE "at::_ops::"

/* The C++ name of an operator is followed by that of its overload: add_Tensor, sum_dim_IntList. */
#define OVERLOADS                                                                              \
    "_Tensor _Scalar _List _dim _memory_format _dtype _device _other _int _self _stable _out " \
    "_default _correction _vec _input _start _low _generator"

size_t cmt_tensors_sizes(const struct cmt_shape *shape, uint64_t sizes[CMT_TENSOR_MAX_DIMENSIONS])
{
    size_t count = 0;

    for (const char *at = shape->sizes; *at && count < CMT_TENSOR_MAX_DIMENSIONS;) {
        char *end;

        sizes[count] = strtoull(at, &end, 10);
        if (end == at)
            break;
        count++;
        at = end + strspn(end, ", ");
    }
    return count;
}

static const char *without_overload(char *name, struct cmt_arena *arena)
{
    name[strcspn(name, ":")] = '\0';
    for (char *at = name; *at && (at = strchr(at + 1, '_'));)
        if (cmt_names_start_with_any(at, OVERLOADS))
            *at = '\0';
    return cmt_arena_string(arena, name);
}

const char *cmt_tensors_operator(const struct cmt_snapshot *snapshot, uint32_t stack,
                                 struct cmt_arena *arena)
{
    const char *outermost = NULL;

    for (; stack; stack = snapshot->stacks[stack].caller) {
        const struct cmt_frame *frame = &snapshot->frames[snapshot->stacks[stack].frame];

        if (frame->language == CMT_LANGUAGE_PYTHON)
            break;
        if (frame->function && strstr(frame->function, "_ops") &&
            cmt_text_starts_with(cmt_names_plain(frame->function).text, OPERATOR_NAMESPACE))
            outermost = frame->function;
    }
    if (!outermost)
        return NULL;

    struct cmt_plain_name plain = cmt_names_plain(outermost);

    return without_overload(plain.text + strlen(OPERATOR_NAMESPACE), arena);
}

static const char *if_known(const char *text)
{
    return *text ? text : NULL;
}

struct cmt_tensor cmt_tensors_describe(const struct cmt_snapshot *snapshot,
                                       const struct cmt_description *description, uint32_t stack,
                                       struct cmt_arena *arena)
{
    const struct cmt_shape *shape = &snapshot->shapes[description->shape];
    const struct cmt_instance *instance = &snapshot->instances[description->instance];
    struct cmt_tensor tensor = {
        .dtype = if_known(shape->dtype),
        .operator_name = cmt_tensors_operator(snapshot, stack, arena),
        .module = if_known(instance->path),
        .module_class = if_known(instance->class_name),
        .forward_stack = description->forward_stack,
    };

    if (tensor.dtype) {
        tensor.text = cmt_arena_printf(arena, "%s[%s]", shape->dtype, shape->sizes);
        tensor.dimension_count = cmt_tensors_sizes(shape, tensor.sizes);
    }
    return tensor;
}
