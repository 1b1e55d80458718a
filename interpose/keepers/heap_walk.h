/*
 * The state of one walk of Python's heap, and the step that it repeats: from an object to its
 * children. It knows a framework's objects only through that framework's adapter.
 * All of it runs on one thread, which holds the GIL throughout.
 */
#ifndef CMT_KEEPERS_HEAP_WALK_H
#define CMT_KEEPERS_HEAP_WALK_H

#include "interpose/keepers/collector.h"
#include "interpose/keepers/descriptions.h"
#include "interpose/keepers/reached.h"

struct cmt_heap_walk;

/* What the walk makes of an object, by its class. */
enum cmt_sort {
    CMT_SORT_PLAIN,
    CMT_SORT_SEQUENCE,
    CMT_SORT_DICT,
    CMT_SORT_CELL,
    CMT_SORT_FUNCTION,
    CMT_SORT_GENERATOR,
    CMT_SORT_FRAME,
    CMT_SORT_TRACEBACK,
    CMT_SORT_EXCEPTION,
    CMT_SORT_MODULE,
    CMT_SORT_CLASS,
    CMT_SORT_TENSOR, /* or anything else that native threads share: it is never traversed */
};

struct cmt_class {
    const struct cmt_py_type *type;
    uint8_t sort;   /* enum cmt_sort */
    uint8_t family; /* the adapter's own number for it, or 0 */
};

/* What a framework knows of its own objects. */
struct cmt_objects_adapter {
    const char *name; /* "PyTorch" */

    /* Whether the process uses the framework from Python. Needs no GIL. */
    bool (*is_present)(void);

    /*
     * This allocator refuses under a lock, and a thread that waited for the GIL there could wait in
     * vain. The adapter calls cmt_dump_after_unlocking when the lock has been released.
     */
    const char *allocator;

    size_t state_bytes; /* zeroed for each walk, at `adapter_state` */

    /* Called with a class's name and then its bases', until it has set a family. */
    void (*classify)(const char *class_name, struct cmt_class *class);

    /* Claims the blocks of an object that has a family, and reaches the children that it knows. */
    void (*inspect)(struct cmt_heap_walk *walk, uint32_t index, uint8_t family);

    /* Follows the autograd graph from a node that it has pushed on `graphs`. */
    void (*follow_graph)(struct cmt_heap_walk *walk, uint32_t index);
};

/* What the walk has found out about one block. */
struct cmt_claim {
    uint32_t holder;       /* the index of a reached object, plus one; 0 if there is none */
    uint32_t shape;        /* of a tensor that fills the block; or 0 */
    uint64_t viewed_bytes; /* of all the tensors in it; CMT_UNKNOWN if any size is */
    uint8_t use;           /* enum cmt_use */
    bool is_computed;      /* a graph leads from it */
    bool is_saved;
    bool learns;
    bool is_filled; /* by the holder's tensor, which is so a better keeper than a view */
};

/* A list of indices of reached objects. */
struct cmt_indices {
    uint32_t *items;
    size_t count;
    size_t done_count;
};

struct cmt_met_module {
    uint32_t index;
    bool in_eval_mode;
};

/* How likely it is that some object keeps a block. */
enum cmt_prospect {
    CMT_PROSPECT_NONE,
    CMT_PROSPECT_SHAPELESS, /* it may be a workspace, or a storage that was loaded from a file */
    CMT_PROSPECT_TENSOR,
    CMT_PROSPECT_COUNT,
};

#define CMT_CLASS_SLOTS 4096

struct cmt_heap_walk {
    const struct cmt_cpython *python;
    const struct cmt_objects_adapter *adapter;
    void *adapter_state;
    struct cmt_peek *peek;
    struct cmt_arena arena;

    const struct cmt_snapshot *snapshot;
    struct cmt_claim *claims; /* one for each block */
    bool has_shapes;
    uint64_t unclaimed_bytes[CMT_PROSPECT_COUNT];

    struct cmt_reached reached;
    struct cmt_indices queue;
    struct cmt_indices graphs;
    struct cmt_met_module *modules;
    size_t module_count;
    uint64_t optimizer_count;
    uint64_t tensor_count; /* that the adapter could read, on any device */
    uint64_t misread_count;

    enum cmt_tier tier;
    bool stays_near; /* it puts off modules, classes and most of a large container */
    uint64_t step_count;
    uint64_t cpu_deadline_ns;
    uint64_t deadline_ns;
    const char *limit; /* the one that has stopped it; or NULL */

    struct cmt_class classes[CMT_CLASS_SLOTS];
};

/* NULL if memory is short. The clock starts now. */
struct cmt_heap_walk *cmt_heap_walk_new(const struct cmt_cpython *python,
                                        const struct cmt_objects_adapter *adapter,
                                        const struct cmt_snapshot *snapshot);
void cmt_heap_walk_free(struct cmt_heap_walk *walk);

/* Counts a step of work. Every loop whose length the program decides asks this. */
bool cmt_heap_walk_must_stop(struct cmt_heap_walk *walk);

/* Lets a walk that has met a limit go on for a little, to name what it has found. */
void cmt_heap_walk_begin_naming(struct cmt_heap_walk *walk);

struct cmt_class cmt_heap_walk_class(struct cmt_heap_walk *walk,
                                     const struct cmt_py_object *object);

/*
 * Notes that `object.parent` leads to `object.address`, which may be NULL, and queues it.
 * Returns its index if that is news, and otherwise CMT_NONE.
 */
uint32_t cmt_heap_walk_reach(struct cmt_heap_walk *walk, struct cmt_reached_object object);

/* Queues one that has been reached, unless it must wait for a later stage. */
void cmt_heap_walk_queue(struct cmt_heap_walk *walk, uint32_t index);
void cmt_heap_walk_push(struct cmt_heap_walk *walk, struct cmt_indices *indices, uint32_t index);

/* Expands what is queued and what that leads to, but at most so many objects. */
void cmt_heap_walk_spread(struct cmt_heap_walk *walk, size_t most);

/* Follows the graphs that have been noted, and spreads from what they hold. */
void cmt_heap_walk_follow_graphs(struct cmt_heap_walk *walk, size_t most);

/* Each reference of an object's that the collector would count. */
void cmt_heap_walk_visit_references(struct cmt_heap_walk *walk, const struct cmt_py_object *object,
                                    cmt_cpython_visitor *visit, void *context);

/* The rest is for adapters. */

struct cmt_tensor_view {
    uint64_t address;    /* of its storage */
    uint64_t size_bytes; /* or CMT_UNKNOWN */
    const char *dtype;   /* NULL if its shape is not known; else it lives for ever */
    const int64_t *sizes;
    size_t dimension_count;
    bool is_computed;
    bool learns; /* as CMT_KEEPER_LEARNS */
};

/* Says that the object holds this tensor. Returns whether that is in a live block. */
bool cmt_heap_walk_claim(struct cmt_heap_walk *walk, uint32_t holder, enum cmt_use use,
                         const struct cmt_tensor_view *view);

/* Reaches an object's slots and attributes, which are all that a tensor's children are. */
void cmt_heap_walk_reach_attributes(struct cmt_heap_walk *walk, uint32_t index, enum cmt_use use);

void cmt_heap_walk_note_module(struct cmt_heap_walk *walk, uint32_t index, bool in_eval_mode);

#endif
