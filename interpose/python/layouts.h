/* Where each build of CPython keeps what we read: offsets and sizes in bytes, 64-bit only. */
#ifndef CMT_PYTHON_LAYOUTS_H
#define CMT_PYTHON_LAYOUTS_H

#include <stdbool.h>
#include <stdint.h>

struct cmt_python_layout {
    uint8_t minor;
    bool free_threaded;
    uint8_t object_size; /* of PyObject, whose last member is the type */

    uint8_t thread_frame;  /* 0 in 3.11 and 3.12, which reach the frame through the cframe */
    uint8_t thread_cframe; /* 3.10 to 3.12: a record on the C stack for each run of the evaluator */
    uint8_t thread_status; /* from 3.13: an int, which says whether any thread is running on it */
    uint8_t cframe_previous;
    uint8_t cframe_frame;

    uint8_t frame_previous;
    uint8_t frame_code;
    uint8_t frame_position; /* an int up to 3.10, then a pointer into the bytecode */
    uint8_t frame_owner;
    uint8_t frame_copy_index; /* with code_copies, where threads have their own bytecode */

    uint16_t code_copies;
    uint16_t code_file;
    uint16_t code_name;
    uint16_t code_first_line;
    uint16_t code_lines;
    uint16_t code_first_traceable;
    uint16_t code_size; /* the type's tp_basicsize; from 3.11 the bytecode follows */

    uint8_t text_kind_shift; /* in a str's state; the compact and ascii bits follow the kind */
    uint8_t text_ascii_size;
    uint8_t text_compact_size;

    uint16_t frame_locals;
    uint16_t code_local_names;  /* up to 3.10 the free and the cell variables' names come next */
    uint8_t frame_object_frame; /* from 3.11, where a frame is no longer itself an object */
    uint8_t generator_frame;
    uint16_t type_cached_keys;  /* the names of attributes that are stored without a dictionary */
    uint16_t thread_exceptions; /* a stack of those that are being handled */
    uint8_t exceptions_value;
    uint8_t exceptions_previous;
};

/* NULL if that build of CPython 3 is not known. */
const struct cmt_python_layout *cmt_python_layout(unsigned minor, bool free_threaded);

/* The member of the given type that is `offset` bytes into one of CPython's structures. */
#define CMT_PYTHON_MEMBER(type, object, offset) \
    __atomic_load_n((type const *)((const char *)(object) + (offset)), __ATOMIC_RELAXED)

#endif
