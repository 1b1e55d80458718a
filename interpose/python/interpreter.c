#include "interpose/python/interpreter.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "interpose/base/clock.h"
#include "interpose/base/gate.h"
#include "interpose/base/thread.h"
#include "interpose/loader/dynamic.h"
#include "lib/base/macros.h"
#include "lib/base/units.h"

#define EVALUATOR "_PyEval_EvalFrameDefault"
#define LONGEST_WAIT_NS (2 * CMT_SECOND_NS)
#define POLL_NS 1000000

/* A PyTypeObject, after its PyObject. */
struct type {
    int64_t size;
    const char *name;
    int64_t basic_size;
    int64_t item_size;
    void (*deallocate)(void *object);
    void *other_slots[14];
    unsigned long flags;
};

/* Each death adds this, so that an address plus its counter is unlike any other. */
#define ONE_DEATH 0x9fb21c651e98df25

_Atomic uint64_t cmt_interpreter_deaths[CMT_INTERPRETER_DEATH_COUNTERS];

static atomic_bool reading_allowed;
static const struct cmt_interpreter *_Atomic current;
static _Atomic uint64_t checked_generation;
static _Atomic uint64_t searched_loads;
static void (*_Atomic death_watcher)(const char *code);

/* What is wrapped. The search, which the loader's lock serialises, writes it before the wrap. */
static struct {
    const struct type *code_type;
    int (*is_finalizing)(void);
    void (*deallocate_code)(void *code);
} wrapped;

/* Threads that are reading their frames, counted apart so that they seldom share a cache line. */
static struct {
    _Alignas(64) atomic_uint count;
} readers[32];
static atomic_uint reader_turn;
static CMT_THREAD_LOCAL atomic_uint *own_readers;

static void wait_for_readers(void)
{
    static atomic_bool gave_up;
    uint64_t deadline_ns = 0;

    if (CMT_LIKELY(!wrapped.is_finalizing()) || gave_up)
        return;
    /* Either a reader sees that flag, or its count is seen here. */
    reader_turn++;
    for (size_t i = 0; i < CMT_COUNT(readers); i++) {
        unsigned count;

        while ((count = readers[i].count) && !gave_up) {
            uint64_t now_ns = cmt_clock_now_ns();

            deadline_ns = deadline_ns ? deadline_ns : now_ns + LONGEST_WAIT_NS;
            gave_up = now_ns > deadline_ns;
            cmt_clock_wait(&readers[i].count, count, now_ns + POLL_NS);
        }
    }
}

void cmt_interpreter_watch_deaths(void (*watcher)(const char *code))
{
    death_watcher = watcher;
}

static void deallocate_code(void *code)
{
    if (death_watcher)
        death_watcher(code);
    wait_for_readers();
    atomic_fetch_add_explicit(cmt_interpreter_deaths_at(code), ONE_DEATH, memory_order_relaxed);
    wrapped.deallocate_code(code);
}

static void wrap(const struct cmt_interpreter *interpreter)
{
    struct type *type = (struct type *)(interpreter->code_type + interpreter->layout->object_size);

    /* Another tool may have wrapped ours since. Only a library loaded afresh needs it again. */
    if (type == wrapped.code_type && type->deallocate != wrapped.deallocate_code)
        return;
    for (size_t i = 0; wrapped.code_type && i < CMT_INTERPRETER_DEATH_COUNTERS; i++)
        cmt_interpreter_deaths[i] += ONE_DEATH;
    wrapped.code_type = type;
    wrapped.is_finalizing = interpreter->is_finalizing;
    wrapped.deallocate_code = type->deallocate;
    __atomic_store_n(&type->deallocate, deallocate_code, __ATOMIC_SEQ_CST);
}

/* Returns the minor number of a CPython 3 whose layout is final, or else 0. */
static unsigned read_version(const struct cmt_loaded_module *module, char *text, size_t size)
{
    enum {
        RELEASE_CANDIDATE = 0xc
    };
    const unsigned long *number = cmt_dynamic_address(module, "Py_Version");
    const char *(*get_version)(void) = cmt_dynamic_address(module, "Py_GetVersion");

    if (number) {
        snprintf(text, size, "%u.%u.%u", (uint8_t)(*number >> 24), (uint8_t)(*number >> 16),
                 (uint8_t)(*number >> 8));
        return *number >> 24 == 3 && (*number >> 4 & 15) >= RELEASE_CANDIDATE
                   ? (uint8_t)(*number >> 16)
                   : 0;
    }

    const char *words = get_version ? get_version() : "?";

    snprintf(text, size, "%.*s", (int)strcspn(words, " "), words);
    return strncmp(text, "3.", 2) == 0 && !strpbrk(text, "ab") ? strtoul(text + 2, NULL, 10) : 0;
}

/* A build with other options, such as Py_TRACE_REFS, or a patched one, fails this. */
static bool fits(const struct cmt_python_layout *layout, const char *code_type)
{
    const struct type *type = (const struct type *)(code_type + layout->object_size);

    return type->basic_size == layout->code_size && type->name && strcmp(type->name, "code") == 0;
}

/*
 * The loader lists a library before it has relocated it, when none of its functions may be called.
 * Once Py_Initialize has readied this type, that is past.
 */
static bool has_started(const char *code_type)
{
    enum {
        TYPE_IS_READY = 1 << 12,
        LARGEST_CODE_BYTES = 4096
    };

    for (size_t object_size = 16; object_size <= 32; object_size += 16) {
        const struct type *type = (const struct type *)(code_type + object_size);

        if (type->basic_size > 0 && type->basic_size < LARGEST_CODE_BYTES &&
            (type->flags & TYPE_IS_READY || type->deallocate == deallocate_code))
            return true;
    }
    return false;
}

struct python_search {
    struct cmt_interpreter *spare;
    char *code_type;
    bool too_early;
};

static bool adopt_if_python(const struct cmt_loaded_module *module, void *context)
{
    struct python_search *search = context;
    struct cmt_interpreter *found = search->spare;
    const struct cmt_interpreter *before = current;

    /* A program that embeds Python may hold the copy of this that the library uses. */
    if (!search->code_type)
        search->code_type = cmt_dynamic_address(module, "PyCode_Type");
    found->own_thread = cmt_dynamic_address(module, "PyGILState_GetThisThreadState");
    if (!search->code_type || !found->own_thread)
        return false;
    if (!has_started(search->code_type)) {
        search->too_early = true;
        search->code_type = NULL;
        return false;
    }

    const ElfW(Sym) *evaluator = cmt_dynamic_find(module, EVALUATOR);
    const struct cmt_python_layout *layout =
        cmt_python_layout(read_version(module, found->version, sizeof(found->version)),
                          cmt_dynamic_find(module, "_Py_MergeZeroLocalRefcount"));

    found->code_type = search->code_type;
    found->running_thread = cmt_dynamic_address(module, "PyThreadState_GetUnchecked");
    found->is_finalizing = cmt_dynamic_address(module, "Py_IsFinalizing");
    if (!found->is_finalizing)
        found->is_finalizing = cmt_dynamic_address(module, "_Py_IsFinalizing");
    if (evaluator) {
        found->evaluator_start = module->bias + evaluator->st_value;
        found->evaluator_end = found->evaluator_start + evaluator->st_size;
    }
    if (reading_allowed && layout && found->is_finalizing && fits(layout, found->code_type)) {
        found->layout = layout;
        wrap(found);
    }
    if (!before || memcmp(before, found, sizeof(*found)) != 0) {
        current = found;
        search->spare = NULL;
    }
    return true;
}

/* Returns whether the answer holds until modules are loaded or unloaded. */
static bool search_modules(void)
{
    struct python_search search = {.spare = calloc(1, sizeof(*search.spare))};

    if (!search.spare)
        return false;

    bool found = cmt_modules_visit(adopt_if_python, &search);

    if (!found)
        current = NULL;
    free(search.spare);
    return found || !search.too_early;
}

void cmt_interpreter_allow_reading(void)
{
    reading_allowed = true;
    current = NULL;
    searched_loads = 0;
}

const struct cmt_interpreter *cmt_interpreter_known(uint64_t generation)
{
    if (!current)
        return NULL;
    if (CMT_UNLIKELY(generation != checked_generation || generation == CMT_MODULES_UNLOADING)) {
        if (!search_modules())
            return NULL;
        checked_generation = generation;
    }
    return current;
}

static int read_loads(struct dl_phdr_info *info, size_t size, void *loads)
{
    (void)size;
    *(uint64_t *)loads = info->dlpi_adds;
    return 1;
}

const struct cmt_interpreter *cmt_interpreter_find(uint64_t generation)
{
    const struct cmt_interpreter *known = cmt_interpreter_known(generation);
    uint64_t loads = 0;

    if (known)
        return known;
    cmt_gate_enter();
    dl_iterate_phdr(read_loads, &loads);
    cmt_gate_leave();
    if (loads != searched_loads && search_modules())
        searched_loads = loads;
    return cmt_interpreter_known(generation);
}

bool cmt_interpreter_delay_teardown(const struct cmt_interpreter *interpreter)
{
    if (CMT_UNLIKELY(!own_readers))
        own_readers = &readers[reader_turn++ % CMT_COUNT(readers)].count;
    ++*own_readers;
    if (CMT_LIKELY(!interpreter->is_finalizing()))
        return true;
    cmt_interpreter_end_reading();
    return false;
}

const char *cmt_interpreter_begin_reading(const struct cmt_interpreter *interpreter)
{
    /* Checked before counting too, or busy threads would keep the finalizer waiting. */
    const char *thread = interpreter->is_finalizing() ? NULL : interpreter->own_thread();

    return thread && cmt_interpreter_delay_teardown(interpreter) ? thread : NULL;
}

void cmt_interpreter_end_reading(void)
{
    atomic_fetch_sub_explicit(own_readers, 1, memory_order_release);
}

void cmt_interpreter_reset_in_child(void)
{
    for (size_t i = 0; i < CMT_COUNT(readers); i++)
        readers[i].count = 0;
}
