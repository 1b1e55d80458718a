#include "interpose/stack/python_frames.h"

#include "interpose/stack/bounds.h"
#include "interpose/stack/cache.h"
#include "interpose/stack/losses.h"
#include "interpose/stack/python_code.h"
#include "interpose/stack/tables.h"
#include "lib/base/macros.h"
#include "lib/snapshot/snapshot.h"

enum {
    OWNED_BY_GENERATOR = 1,
    THREAD_IS_ATTACHED = 1,
    LARGEST_STATE_BYTES = 512, /* up to 3.12 */
    CODE_TAG_BITS = 3,
    CODE_UNIT_BYTES = 2,
    /* How far above us, on a coroutine's own stack, a run of the evaluator is looked for. */
    COROUTINE_STACK_BYTES = 1 << 20,
    /* The compiler moves cold code out of a function's extent, to at most this far before it. */
    COLD_CODE_REACH = 8 << 20,
    /* Markers and unstarted frames are followed but not shown. */
    MAX_FOLLOWED = 3 * CMT_PYTHON_MAX_DEPTH,
};

/* In place of a frame that Python itself would not show. */
#define HIDDEN (CMT_NONE - 1)

struct link {
    const char *code;
    uint64_t position;
    const char *previous;
};

static struct cmt_cache frames;

/* The code_key of the function through which every layer is called, once it has been met. */
static _Atomic uint64_t layer_code_key = UINT64_MAX;
static CMT_THREAD_LOCAL struct cmt_layer_call layer;

static bool is_being_torn_down(const struct cmt_interpreter *interpreter)
{
    /* The flag must be read after the words that it vouches for. */
#ifdef __x86_64__
    atomic_signal_fence(memory_order_acquire);
#else
    atomic_thread_fence(memory_order_acquire);
#endif
    return interpreter->is_finalizing();
}

/*
 * A program may hand its thread state to another thread, and go on meanwhile. The frames in it are
 * then the other's, and change as we read. A thread that has been seen to do so is not trusted
 * again.
 */
static CMT_THREAD_LOCAL bool lends_state;

static const char *refuse_lent_state(void)
{
    lends_state = true;
    cmt_losses_add(CMT_LOSS_SHARED_STATE);
    return NULL;
}

static bool is_on_own_stack(const char *record)
{
    struct cmt_bounds own = cmt_bounds_own();
    uintptr_t here = (uintptr_t)__builtin_frame_address(0);

    return cmt_bounds_hold(own, (uintptr_t)record) ||
           (!cmt_bounds_hold(own, here) && (uintptr_t)record - here < COROUTINE_STACK_BYTES);
}

/* 3.10 to 3.12. The cframe is on the stack of whoever runs the frames, or else in the state. */
static const char *frame_by_cframe(const struct cmt_interpreter *interpreter, const char *thread)
{
    const struct cmt_python_layout *layout = interpreter->layout;
    const char *cframe = CMT_PYTHON_MEMBER(char *, thread, layout->thread_cframe);

    if (is_being_torn_down(interpreter) || (uintptr_t)(cframe - thread) < LARGEST_STATE_BYTES)
        return NULL;
    if (!is_on_own_stack(cframe))
        return refuse_lent_state();
    if (!layout->thread_frame)
        return CMT_PYTHON_MEMBER(char *, cframe, layout->cframe_frame);
    return lends_state ? NULL : CMT_PYTHON_MEMBER(char *, thread, layout->thread_frame);
}

/* From 3.13. The first marker is on the stack of whoever runs the frames before it. */
static const char *frame_by_marker(const struct cmt_interpreter *interpreter, const char *thread)
{
    const struct cmt_python_layout *layout = interpreter->layout;
    const char *innermost = CMT_PYTHON_MEMBER(char *, thread, layout->thread_frame);
    const char *frame = innermost;

    if (CMT_PYTHON_MEMBER(int, thread, layout->thread_status) == THREAD_IS_ATTACHED)
        return interpreter->running_thread && interpreter->running_thread() == thread
                   ? innermost
                   : refuse_lent_state();
    if (lends_state || is_being_torn_down(interpreter))
        return NULL;
    for (unsigned left = MAX_FOLLOWED; frame && left; left--) {
        if (CMT_PYTHON_MEMBER(char, frame, layout->frame_owner) >= CMT_PYTHON_OWNED_BY_C_STACK) {
            if (is_on_own_stack(frame))
                return innermost;
            /* From 3.15 a state that runs nothing holds a marker of its own. */
            return frame == innermost ? NULL : refuse_lent_state();
        }
        frame = CMT_PYTHON_MEMBER(char *, frame, layout->frame_previous);
    }
    return innermost;
}

/* NULL unless the frames are this thread's own. Every walk starts here. */
static const char *innermost_frame(const struct cmt_interpreter *interpreter, const char *thread)
{
    const struct cmt_python_layout *layout = interpreter->layout;
    const char *frame = NULL;

    if (layout->thread_cframe)
        frame = frame_by_cframe(interpreter, thread);
    else if (layout->thread_status)
        frame = frame_by_marker(interpreter, thread);
    else if (!lends_state)
        frame = CMT_PYTHON_MEMBER(char *, thread, layout->thread_frame);
    return is_being_torn_down(interpreter) ? NULL : frame;
}

/* `is_object` up to 3.10. Returns false if what it read cannot be trusted. */
static inline bool read_link(const struct cmt_interpreter *interpreter,
                             const struct cmt_python_layout *layout, const char *frame,
                             bool is_object, struct link *link)
{
    uintptr_t code = CMT_PYTHON_MEMBER(uintptr_t, frame, layout->frame_code);

    link->code = (const char *)(code & ~(uintptr_t)CODE_TAG_BITS);
    link->previous = CMT_PYTHON_MEMBER(char *, frame, layout->frame_previous);
    link->position = is_object ? (uint32_t)CMT_PYTHON_MEMBER(int, frame, layout->frame_position)
                               : CMT_PYTHON_MEMBER(uint64_t, frame, layout->frame_position);
    return !is_object || !is_being_torn_down(interpreter);
}

/* The count of deaths tells this code object from earlier ones at its address. */
static inline uint64_t code_key(const char *code)
{
    return (uintptr_t)code +
           atomic_load_explicit(cmt_interpreter_deaths_at(code), memory_order_relaxed);
}

static inline uint64_t hash_link(const struct link *link)
{
    return cmt_cache_hash(code_key(link->code), link->position);
}

/* The layer is the frame's first variable, so it lives for as long as this thread is in the call.
 */
static void note_layer(const struct cmt_interpreter *interpreter, const char *frame)
{
    const struct cmt_python_layout *layout = interpreter->layout;
    const char *object = (const char *)(CMT_PYTHON_MEMBER(uintptr_t, frame, layout->frame_locals) &
                                        ~(uintptr_t)CODE_TAG_BITS);

    if (!object || is_being_torn_down(interpreter))
        return;

    const char *type = CMT_PYTHON_MEMBER(char *, object, layout->object_size - sizeof(void *));

    layer = (struct cmt_layer_call){
        object, CMT_PYTHON_MEMBER(char *, type, layout->object_size + sizeof(size_t))};
}

struct cmt_layer_call cmt_python_layer(void)
{
    return layer;
}

static inline __attribute__((always_inline)) uint64_t
hash_frames(const struct cmt_interpreter *interpreter, const char *frame, bool are_objects)
{
    const struct cmt_python_layout layout = *interpreter->layout;
    uint64_t hash = 0, wanted_key = atomic_load_explicit(&layer_code_key, memory_order_relaxed);
    const char *layer_frame = NULL;
    struct link link;

    for (unsigned left = MAX_FOLLOWED; frame && left; frame = link.previous, left--) {
        if (!read_link(interpreter, &layout, frame, are_objects, &link))
            return 0;

        uint64_t key = code_key(link.code);

        if (CMT_UNLIKELY(key == wanted_key)) {
            layer_frame = frame;
            wanted_key = UINT64_MAX;
        }
        /* No frame's product waits for that of the frame before, so the CPU overlaps them. */
        hash = hash * 5 + cmt_cache_fold(key, link.position ^ CMT_CACHE_SALT);
    }
    if (layer_frame)
        note_layer(interpreter, layer_frame);
    return hash;
}

uint64_t cmt_python_identify(const struct cmt_interpreter *interpreter)
{
    const char *thread = cmt_interpreter_begin_reading(interpreter);

    layer.object = NULL;
    if (!thread)
        return 0;

    const char *frame = innermost_frame(interpreter, thread);
    uint64_t hash = interpreter->layout->minor <= 10 ? hash_frames(interpreter, frame, true)
                                                     : hash_frames(interpreter, frame, false);

    cmt_interpreter_end_reading();
    return hash;
}

static uintptr_t bytecode_of(const struct cmt_python_layout *layout, const char *frame,
                             const char *code)
{
    int copy = layout->code_copies ? CMT_PYTHON_MEMBER(int, frame, layout->frame_copy_index) : 0;

    if (!copy)
        return (uintptr_t)code + layout->code_size;
    /* An array of copies, after its length. Another thread may replace it with a longer one. */
    for (;;) {
        const char *copies = CMT_PYTHON_MEMBER(char *, code, layout->code_copies);
        uintptr_t bytecode = CMT_PYTHON_MEMBER(uintptr_t, copies, (1 + copy) * sizeof(uintptr_t));

        if (copies == CMT_PYTHON_MEMBER(char *, code, layout->code_copies))
            return bytecode;
    }
}

static uint32_t resolve(const struct cmt_interpreter *interpreter, const char *frame,
                        const struct link *link)
{
    const struct cmt_python_layout *layout = interpreter->layout;

    if (!link->code ||
        CMT_PYTHON_MEMBER(char *, link->code, layout->object_size - sizeof(void *)) !=
            interpreter->code_type)
        return HIDDEN;
    if (layout->minor <= 10)
        return cmt_python_code_frame(layout, link->code,
                                     (int64_t)(int32_t)link->position *
                                         (layout->minor == 10 ? CODE_UNIT_BYTES : 1));

    int64_t offset = (int64_t)(link->position - bytecode_of(layout, frame, link->code));
    int64_t first = CMT_PYTHON_MEMBER(int, link->code, layout->code_first_traceable);

    if (offset < first * CODE_UNIT_BYTES &&
        CMT_PYTHON_MEMBER(char, frame, layout->frame_owner) != OWNED_BY_GENERATOR)
        return HIDDEN;
    return cmt_python_code_frame(layout, link->code, offset);
}

static uint32_t frame_index(const struct cmt_interpreter *interpreter, const char *frame,
                            const struct link *link)
{
    uint64_t key = hash_link(link), index;

    if (cmt_cache_get(&frames, key, &index))
        return index;
    index = resolve(interpreter, frame, link);
    if (index == CMT_NONE || index == HIDDEN)
        return index;
    if (cmt_traits_calls_layer(cmt_tables_frame(index)->function, cmt_tables_frame(index)->file))
        layer_code_key = code_key(link->code);
    cmt_cache_put(&frames, key, index);
    return index;
}

/* The cframe of the evaluator that runs `frame`, given that of the frame which it called. */
static const char *cframe_of(const struct cmt_interpreter *interpreter, const char *frame,
                             const char *callee_cframe)
{
    const struct cmt_python_layout *layout = interpreter->layout;
    const char *outer = CMT_PYTHON_MEMBER(char *, callee_cframe, layout->cframe_previous);

    /* The outermost is part of the thread state. */
    if (is_being_torn_down(interpreter))
        return NULL;
    if (layout->minor == 10 || !outer)
        return outer;
    return CMT_PYTHON_MEMBER(char *, outer, layout->cframe_frame) == frame ? outer : callee_cframe;
}

static void follow(const struct cmt_interpreter *interpreter, const char *thread,
                   struct cmt_python_trace *trace)
{
    const struct cmt_python_layout *layout = interpreter->layout;
    const char *cframe =
        layout->thread_cframe ? CMT_PYTHON_MEMBER(char *, thread, layout->thread_cframe) : NULL;
    const char *frame = innermost_frame(interpreter, thread);
    size_t anchored = 0;
    struct link link;

    for (unsigned followed = 0; frame && !trace->cut; frame = link.previous, followed++) {
        if (!read_link(interpreter, layout, frame, layout->minor <= 10, &link)) {
            trace->depth = 0;
            return;
        }
        if (cframe && followed)
            cframe = cframe_of(interpreter, frame, cframe);
        if (layout->minor >= 12 &&
            CMT_PYTHON_MEMBER(char, frame, layout->frame_owner) >= CMT_PYTHON_OWNED_BY_C_STACK) {
            while (anchored < trace->depth)
                trace->frames[anchored++].anchor = (uintptr_t)frame;
            continue;
        }
        trace->cut = trace->depth == CMT_PYTHON_MAX_DEPTH || followed >= MAX_FOLLOWED;

        uint32_t index = trace->cut ? HIDDEN : frame_index(interpreter, frame, &link);

        if (index != HIDDEN)
            trace->frames[trace->depth++] = (struct cmt_python_frame){index, (uintptr_t)cframe};
    }
}

static bool is_in_evaluator(const struct cmt_interpreter *interpreter, uintptr_t return_address)
{
    return return_address > interpreter->evaluator_start &&
           return_address <= interpreter->evaluator_end;
}

/* Up to 3.9 each Python frame has its own run of the evaluator, but nothing that points to it. */
static void anchor_by_counting(const struct cmt_interpreter *interpreter,
                               const struct cmt_trace *native, struct cmt_python_trace *trace)
{
    /* A frame in the evaluator's cold code has the same size as the others. */
    size_t runs = 0, frame_size = 0, anchored = 0;

    for (size_t i = 0; i + 1 < native->depth; i++) {
        if (is_in_evaluator(interpreter, native->frames[i].return_address)) {
            frame_size = native->frames[i + 1].stack_pointer - native->frames[i].stack_pointer;
            runs++;
        }
    }
    for (size_t i = 0; i + 1 < native->depth && anchored < trace->depth; i++) {
        const struct cmt_trace_frame *frame = &native->frames[i];
        bool is_cold_run = runs < trace->depth && !native->cut &&
                           frame[1].stack_pointer - frame->stack_pointer == frame_size &&
                           interpreter->evaluator_start - frame->return_address < COLD_CODE_REACH;

        runs += is_cold_run;
        if (is_cold_run || is_in_evaluator(interpreter, frame->return_address))
            trace->frames[anchored++].anchor = frame->stack_pointer;
    }
}

/* Up to 3.9 only the native stack can show that the frames are another thread's. */
static bool runs_no_python(const struct cmt_interpreter *interpreter,
                           const struct cmt_trace *native)
{
    for (size_t i = 0; i < native->depth; i++)
        if (interpreter->evaluator_end - native->frames[i].return_address <
            interpreter->evaluator_end - interpreter->evaluator_start + COLD_CODE_REACH)
            return false;
    return native->depth && native->is_whole && interpreter->evaluator_start;
}

void cmt_python_walk(const struct cmt_interpreter *interpreter, const struct cmt_trace *native,
                     struct cmt_python_trace *trace)
{
    const char *thread = cmt_interpreter_begin_reading(interpreter);

    trace->depth = 0;
    trace->cut = false;
    if (!thread)
        return;
    if (interpreter->layout->minor <= 9 && innermost_frame(interpreter, thread) &&
        runs_no_python(interpreter, native))
        refuse_lent_state();
    follow(interpreter, thread, trace);
    cmt_interpreter_end_reading();
    /* This may have been the first sight of a layer's call. */
    if (!layer.object)
        cmt_python_identify(interpreter);
    if (interpreter->layout->minor <= 9)
        anchor_by_counting(interpreter, native, trace);
}
