/*
 * The process's CPython, if it has one: finding it, and keeping it safe to read without the GIL.
 *
 * One word in the interpreter is written, atomically: the destructor of code objects is wrapped.
 * The wrapper counts their deaths, since nothing cheap to read tells a code object from the last
 * one at its address. In finalization it also waits for threads that are still reading their
 * frames, which keeps those mapped: code objects die long before the interpreter gives memory back.
 *
 * Any thread may call these, holding none of our locks. `generation` is cmt_modules_generation().
 */
#ifndef CMT_PYTHON_INTERPRETER_H
#define CMT_PYTHON_INTERPRETER_H

#include <stdatomic.h>

#include "interpose/python/layouts.h"

/* Never changed or freed once it has been returned. */
struct cmt_interpreter {
    char version[16];
    const struct cmt_python_layout *layout; /* NULL if its frames cannot or must not be read */
    char *code_type;
    uintptr_t evaluator_start; /* the extent of _PyEval_EvalFrameDefault */
    uintptr_t evaluator_end;
    char *(*own_thread)(void);
    char *(*running_thread)(void); /* from 3.13: the state that this thread is running on, if any */
    int (*is_finalizing)(void);
};

/* Without this the interpreter is only watched, and nothing in it is wrapped. */
void cmt_interpreter_allow_reading(void);

/* The one last found, if it is still loaded; or NULL. A few nanoseconds. */
const struct cmt_interpreter *cmt_interpreter_known(uint64_t generation);

/* The same, after a search if there is none and modules have been loaded since the last. */
const struct cmt_interpreter *cmt_interpreter_find(uint64_t generation);

/*
 * Between these two, what the thread's frames refer to stays mapped. If finalization begins
 * meanwhile, the thread state and, up to 3.10, the frames may be overwritten: check is_finalizing
 * after reading from those and before using what was read.
 * Returns the thread's state; or NULL, and then needs no end.
 */
const char *cmt_interpreter_begin_reading(const struct cmt_interpreter *interpreter);
void cmt_interpreter_end_reading(void);

/* The same beginning for a thread that has no state. If it returns false it needs no end. */
bool cmt_interpreter_delay_teardown(const struct cmt_interpreter *interpreter);

/* From 3.12, a frame with this owner or a higher one marks where C code entered the evaluator. */
#define CMT_PYTHON_OWNED_BY_C_STACK 3

#define CMT_INTERPRETER_DEATH_COUNTERS 16384
extern _Atomic uint64_t cmt_interpreter_deaths[CMT_INTERPRETER_DEATH_COUNTERS];

/* Changes in all its bits when a code object at this address is freed, and at some other times. */
static inline _Atomic uint64_t *cmt_interpreter_deaths_at(const void *code)
{
    return &cmt_interpreter_deaths[(uintptr_t)code / 64 % CMT_INTERPRETER_DEATH_COUNTERS];
}

/* The watcher is called before each code object is freed, by the thread that frees it. */
void cmt_interpreter_watch_deaths(void (*watcher)(const char *code));

void cmt_interpreter_reset_in_child(void);

#endif
