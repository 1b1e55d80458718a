/*
 * The page divides each account into groups of like blocks: of one kind, keeper, module and shape.
 * All of its views select by group. Its JSON follows tools/render/json.h.
 */
#ifndef CMT_HTML_GROUPS_H
#define CMT_HTML_GROUPS_H

#include "lib/analysis/memory/analysis.h"
#include "tools/render/stack_tree.h"

struct cmt_group {
    uint32_t account;
    enum cmt_kind kind;
    uint32_t kept; /* among the analysis's keepers, or CMT_NONE */
    uint32_t instance;
    uint32_t shape;
    struct cmt_amount amount; /* nothing, if only the log has such blocks */
};

struct cmt_groups {
    struct cmt_arena *arena;
    struct cmt_group *items;
    size_t count;
    uint32_t *of_block;
    uint32_t *plain; /* for each account and kind: 0, or the group that has no more, plus one */
};

/* With `peak`, the amounts are those at each GPU's peak. */
void cmt_groups_find(const struct cmt_analysis *analysis, bool peak, struct cmt_arena *arena,
                     struct cmt_groups *groups);

/* The group of an account's blocks of which only the kind is known. */
uint32_t cmt_groups_plain(struct cmt_groups *groups, uint32_t account, enum cmt_kind kind);

/* As columns. `owner_numbers` has the page's number for each of the analysis's owners. */
json_t *cmt_groups_json(const struct cmt_groups *groups, const struct cmt_analysis *analysis,
                        const uint32_t *owner_numbers, struct cmt_stack_tree *stacks);

#endif
