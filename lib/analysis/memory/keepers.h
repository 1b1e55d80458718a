/* What keeps the memory alive: blocks grouped by device, path and kind. Each counts once. */
#ifndef CMT_ANALYSIS_MEMORY_KEEPERS_H
#define CMT_ANALYSIS_MEMORY_KEEPERS_H

#include "lib/analysis/memory/kinds.h"

struct cmt_kept {
    uint32_t device;
    enum cmt_kind kind;
    const char *path;     /* not escaped */
    const char *function; /* whose local variable the path starts at; or "" */
    struct cmt_amount amount;
    uint32_t traits;       /* the bits of enum cmt_keeper_trait that most of its bytes have */
    uint64_t graph_bytes;  /* kept only through autograd's graph: what detach() would free */
    uint64_t tensor_count; /* how many tensors the folded path stands for, at least */
    const char *dtype;     /* NULL where they differ, or are not known */
    uint32_t shape;        /* an index into the snapshot's shapes; likewise 0 */
    uint32_t stack;        /* of its largest block */
    uint32_t first_step;   /* in which its oldest and its newest block were taken */
    uint32_t last_step;
};

struct cmt_keepers {
    bool walked;            /* if not, there are none; a note may say why */
    struct cmt_kept *items; /* largest first */
    size_t count;
    const uint32_t *of_block; /* for each block, an index into `items`, or CMT_NONE */
};

int cmt_keepers_find(const struct cmt_sites *sites, const struct cmt_kinds *kinds,
                     struct cmt_arena *arena, struct cmt_keepers *keepers);

#endif
