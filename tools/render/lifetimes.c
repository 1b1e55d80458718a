#include "tools/render/lifetimes.h"

#include <stdlib.h>

#include "lib/base/macros.h"
#include "tools/render/words.h"

struct finder {
    const struct cmt_analysis *analysis;
    const struct cmt_snapshot *snapshot;
    struct cmt_arena *arena;
    struct cmt_lifetimes *found;
    bool *is_logged;       /* for each block: its take is in the tail */
    uint64_t *ended_bytes; /* for each account: in lifetimes that reach the end of the log */
};

static void add(struct finder *finder, struct cmt_lifetime lifetime)
{
    struct cmt_lifetimes *found = finder->found;

    if (lifetime.block != CMT_NONE)
        lifetime.kind = finder->analysis->kinds.of_block[lifetime.block];
    if (lifetime.end == found->log.count)
        finder->ended_bytes[lifetime.account] += lifetime.size_bytes;
    CMT_ARENA_PUSH(finder->arena, found->items, found->count, lifetime);
}

static int compare_address(const void *address, const void *block)
{
    return CMT_COMPARE(*(const uint64_t *)address, ((const struct cmt_block *)block)->address);
}

static uint32_t claim_block(struct finder *finder, const struct cmt_log_entry *take)
{
    const struct cmt_snapshot *snapshot = finder->snapshot;
    const struct cmt_block *block =
        snapshot->block_count ? bsearch(&take->address, snapshot->blocks, snapshot->block_count,
                                        sizeof(*block), compare_address)
                              : NULL;

    if (!block || block->account != take->account || block->size_bytes != take->size_bytes ||
        finder->is_logged[block - snapshot->blocks])
        return CMT_NONE;
    finder->is_logged[block - snapshot->blocks] = true;
    return (uint32_t)(block - snapshot->blocks);
}

static bool trains(const struct cmt_snapshot *snapshot)
{
    return snapshot->steps.evidence == CMT_EVIDENCE_BACKWARD ||
           snapshot->steps.evidence == CMT_EVIDENCE_OPTIMIZER;
}

/* In training, a stack alone cannot tell what outlasts a pass from what is gone before it ends. */
static enum cmt_kind kind_by_lifetime(enum cmt_kind kind, uint64_t phase, bool is_brief)
{
    if (kind != CMT_KIND_ACTIVATIONS && kind != CMT_KIND_GRADIENTS &&
        kind != CMT_KIND_TEMPORARIES && kind != CMT_KIND_OPTIMIZER)
        return kind;
    if (is_brief)
        return CMT_KIND_TEMPORARIES;
    if (phase == CMT_PHASE_FORWARD && kind == CMT_KIND_TEMPORARIES)
        return CMT_KIND_ACTIVATIONS;
    return phase == CMT_PHASE_BACKWARD && kind == CMT_KIND_TEMPORARIES ? CMT_KIND_GRADIENTS : kind;
}

static uint32_t next_mark(const struct cmt_log *log, uint32_t from, uint32_t end)
{
    while (from < end && log->entries[from].kind != CMT_LOG_STEP &&
           log->entries[from].kind != CMT_LOG_PHASE)
        from++;
    return from;
}

static struct cmt_lifetime of_take(struct finder *finder, uint32_t index, uint32_t end)
{
    const struct cmt_log *log = &finder->found->log;
    const struct cmt_log_entry *take = &log->entries[index];

    end = CMT_MIN(take->partner, end);
    return (struct cmt_lifetime){take->size_bytes,
                                 take->account,
                                 end == log->count ? claim_block(finder, take) : CMT_NONE,
                                 index,
                                 end,
                                 finder->analysis->kinds.of_account[take->account]};
}

static void add_stretch(struct finder *finder, uint32_t start, uint32_t end)
{
    struct cmt_lifetimes *found = finder->found;
    const struct cmt_log *log = &found->log;

    uint32_t phase_end = next_mark(log, start, end);
    uint64_t phase = CMT_PHASE_OTHER;

    for (uint32_t i = start; i < end; i++) {
        const struct cmt_log_entry *entry = &log->entries[i];

        if (i == phase_end) {
            phase = entry->kind == CMT_LOG_STEP ? CMT_PHASE_FORWARD : entry->value;
            phase_end = next_mark(log, i + 1, end);
        }
        found->of_entry[i] = (uint32_t)found->count;
        if (entry->kind == CMT_LOG_TAKE) {
            struct cmt_lifetime lifetime = of_take(finder, i, end);

            if (trains(finder->snapshot))
                lifetime.kind = kind_by_lifetime(lifetime.kind, phase, lifetime.end < phase_end);
            add(finder, lifetime);
        } else if (entry->kind == CMT_LOG_GIVE && entry->partner >= start && entry->partner < i) {
            found->of_entry[i] = found->of_entry[entry->partner];
        } else if (entry->kind == CMT_LOG_GIVE) {
            add(finder, (struct cmt_lifetime){entry->size_bytes, entry->account, CMT_NONE, start, i,
                                              finder->analysis->kinds.of_account[entry->account]});
        }
    }
}

/* What is in use now, and was taken before the tail begins. */
static void add_older(struct finder *finder)
{
    const struct cmt_snapshot *snapshot = finder->snapshot;
    uint32_t start = (uint32_t)finder->found->log.tail_start;
    uint32_t end = (uint32_t)finder->found->log.count;

    for (uint32_t i = 0; i < snapshot->block_count; i++) {
        const struct cmt_block *block = &snapshot->blocks[i];

        /* A block that the log has under another address, such as none, is counted already. */
        if (!finder->is_logged[i] && finder->ended_bytes[block->account] + block->size_bytes <=
                                         snapshot->accounts[block->account].live.bytes)
            add(finder,
                (struct cmt_lifetime){block->size_bytes, block->account, i, start, .end = end});
    }
    for (uint32_t i = 0; i < snapshot->account_count; i++)
        if (finder->ended_bytes[i] < snapshot->accounts[i].live.bytes)
            add(finder,
                (struct cmt_lifetime){snapshot->accounts[i].live.bytes - finder->ended_bytes[i], i,
                                      CMT_NONE, start, end, finder->analysis->kinds.of_account[i]});
}

struct cmt_lifetimes cmt_lifetimes_find(const struct cmt_analysis *analysis,
                                        struct cmt_arena *arena)
{
    const struct cmt_snapshot *snapshot = analysis->snapshot;
    struct cmt_lifetimes lifetimes = {.snapshot = snapshot};
    struct cmt_log *log = &lifetimes.log;
    struct finder finder = {analysis,
                            snapshot,
                            arena,
                            &lifetimes,
                            CMT_ARENA_NEW(arena, bool, snapshot->block_count),
                            CMT_ARENA_NEW(arena, uint64_t, snapshot->account_count)};

    if (cmt_log_unpack(snapshot, arena, log) != 0)
        *log = (struct cmt_log){0};
    lifetimes.of_entry = CMT_ARENA_NEW(arena, uint32_t, log->count);
    if (log->count) {
        add_stretch(&finder, 0, (uint32_t)CMT_MIN(log->head_count, log->tail_start));
        add_stretch(&finder, (uint32_t)log->tail_start, (uint32_t)log->count);
        add_older(&finder);
    }
    return lifetimes;
}

static void change_level(struct cmt_levels *levels, const struct cmt_lifetime *item, bool rises)
{
    const struct cmt_account *account = &levels->lifetimes->snapshot->accounts[item->account];
    uint64_t bytes = rises ? item->size_bytes : -item->size_bytes;

    if (account->memory != CMT_MEMORY_DEVICE || account->device != levels->device)
        return;
    levels->bytes[item->kind] += bytes;
    levels->total_bytes += bytes;
}

bool cmt_levels_advance(struct cmt_levels *levels)
{
    const struct cmt_lifetimes *lifetimes = levels->lifetimes;
    const struct cmt_log *log = &lifetimes->log;
    uint32_t moment = levels->passed < log->head_count
                          ? levels->passed
                          : CMT_MAX(levels->passed, (uint32_t)log->tail_start);

    if (moment >= log->count)
        return false;

    unsigned kind = log->entries[moment].kind;

    if (moment == log->tail_start) {
        *levels = (struct cmt_levels){lifetimes, .device = levels->device};
        for (size_t i = 0; i < lifetimes->count; i++)
            if (lifetimes->items[i].start == moment && lifetimes->items[i].end > moment)
                change_level(levels, &lifetimes->items[i], true);
    } else if (kind == CMT_LOG_TAKE || kind == CMT_LOG_GIVE) {
        change_level(levels, &lifetimes->items[lifetimes->of_entry[moment]], kind == CMT_LOG_TAKE);
    }
    levels->passed = moment + 1;
    return true;
}

uint32_t cmt_levels_find_peak(struct cmt_levels *levels)
{
    while (cmt_levels_advance(levels))
        if (levels->total_bytes == levels->lifetimes->snapshot->devices[levels->device].peak_bytes)
            return levels->passed - 1;
    return CMT_NONE;
}

const char *cmt_lifetimes_phase(const struct cmt_lifetimes *lifetimes,
                                const struct cmt_log_entry *entry)
{
    static const char *const names[CMT_PHASE_COUNT] = {
        [CMT_PHASE_SETUP] = "set-up",
        [CMT_PHASE_FORWARD] = "forward pass",
        [CMT_PHASE_BACKWARD] = "backward pass",
        [CMT_PHASE_OPTIMIZER] = "optimizer",
        [CMT_PHASE_OTHER] = "other",
    };

    if (!trains(lifetimes->snapshot) ||
        (entry->kind != CMT_LOG_STEP && entry->kind != CMT_LOG_PHASE))
        return NULL;
    return names[entry->kind == CMT_LOG_STEP ? CMT_PHASE_FORWARD
                                             : CMT_MIN(entry->value, CMT_PHASE_OTHER)];
}

const char *cmt_lifetimes_describe(const struct cmt_lifetimes *lifetimes, uint32_t moment,
                                   struct cmt_arena *arena)
{
    const struct cmt_log *log = &lifetimes->log;
    uint32_t first = moment < log->tail_start ? 0 : (uint32_t)log->tail_start;
    const char *phase = NULL;

    for (uint32_t i = moment + 1; i-- > first;) {
        const struct cmt_log_entry *entry = &log->entries[i];

        phase = phase ? phase : cmt_lifetimes_phase(lifetimes, entry);
        if (entry->kind == CMT_LOG_STEP)
            return cmt_arena_printf(arena, "step %s%s%s", cmt_words_count(entry->value).text,
                                    phase ? ", " : "", phase ? phase : "");
    }
    return "";
}
