#include "tools/html/groups.h"

#include <stdio.h>

#include "lib/base/macros.h"

static uint32_t add(struct cmt_groups *groups, struct cmt_group group)
{
    CMT_ARENA_PUSH(groups->arena, groups->items, groups->count, group);
    return (uint32_t)groups->count - 1;
}

uint32_t cmt_groups_plain(struct cmt_groups *groups, uint32_t account, enum cmt_kind kind)
{
    uint32_t *known = &groups->plain[(size_t)account * CMT_KIND_COUNT + kind];

    if (!*known)
        *known = 1 + add(groups, (struct cmt_group){account, kind, .kept = CMT_NONE});
    return *known - 1;
}

/* `known` is an object that serves as a hash table. */
static uint32_t group_of(struct cmt_groups *groups, json_t *known, struct cmt_group group)
{
    char key[64];

    if (group.kept == CMT_NONE && !group.instance && !group.shape)
        return cmt_groups_plain(groups, group.account, group.kind);
    snprintf(key, sizeof(key), "%x %x %x %x %x", group.account, group.kind, group.kept,
             group.instance, group.shape);
    if (!json_object_get(known, key))
        cmt_json_set(known, key, json_integer(add(groups, group)));
    return (uint32_t)json_integer_value(json_object_get(known, key));
}

static void give(struct cmt_groups *groups, uint32_t group, struct cmt_amount amount,
                 struct cmt_amount *left)
{
    groups->items[group].amount.bytes += amount.bytes;
    groups->items[group].amount.count += amount.count;
    left->bytes -= CMT_MIN(left->bytes, amount.bytes);
    left->count -= CMT_MIN(left->count, amount.count);
}

void cmt_groups_find(const struct cmt_analysis *analysis, bool peak, struct cmt_arena *arena,
                     struct cmt_groups *groups)
{
    const struct cmt_snapshot *snapshot = analysis->snapshot;
    struct cmt_amount *left = CMT_ARENA_NEW(arena, struct cmt_amount, snapshot->account_count);

    *groups = (struct cmt_groups){
        .arena = arena,
        .of_block = CMT_ARENA_NEW(arena, uint32_t, snapshot->block_count),
        .plain = CMT_ARENA_NEW(arena, uint32_t, snapshot->account_count * CMT_KIND_COUNT),
    };

    json_t *known = json_object();

    for (size_t i = 0; i < snapshot->account_count; i++)
        left[i] = peak ? snapshot->accounts[i].at_peak : snapshot->accounts[i].live;
    for (size_t i = 0; i < snapshot->block_count; i++) {
        const struct cmt_block *block = &snapshot->blocks[i];
        struct cmt_group group = {block->account, analysis->kinds.of_block[i],
                                  analysis->keepers.count ? analysis->keepers.of_block[i]
                                                          : CMT_NONE,
                                  block->description.instance, .shape = block->description.shape};

        groups->of_block[i] = group_of(groups, known, group);
        if (!peak)
            give(groups, groups->of_block[i], (struct cmt_amount){block->size_bytes, 1},
                 &left[block->account]);
    }
    json_decref(known);
    for (uint32_t i = 0; i < snapshot->account_count; i++)
        if (left[i].bytes || left[i].count)
            give(groups, cmt_groups_plain(groups, i, analysis->kinds.of_account[i]), left[i],
                 &left[i]);
}

json_t *cmt_groups_json(const struct cmt_groups *groups, const struct cmt_analysis *analysis,
                        const uint32_t *owner_numbers, struct cmt_stack_tree *stacks)
{
    static const char *const names[] = {"owner", "stack",  "bytes",  "count",
                                        "kind",  "keeper", "module", "shape"};
    json_t *columns[CMT_COUNT(names)], *object = json_object();

    for (size_t i = 0; i < CMT_COUNT(names); i++)
        cmt_json_set(object, names[i], columns[i] = json_array());
    for (size_t row = 0; row < groups->count; row++) {
        const struct cmt_group *group = &groups->items[row];
        json_t *values[CMT_COUNT(names)] = {
            json_integer(owner_numbers[analysis->owners.of_account[group->account]]),
            cmt_stack_tree_add(stacks, analysis->snapshot->accounts[group->account].stack),
            cmt_json_size(group->amount.bytes),
            cmt_json_size(group->amount.count),
            json_integer(group->kind),
            cmt_json_index(group->kept),
            json_integer(group->instance),
            json_integer(group->shape),
        };

        for (size_t i = 0; i < CMT_COUNT(names); i++)
            cmt_json_append(columns[i], values[i]);
    }
    return object;
}
