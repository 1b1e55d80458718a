#include "lib/analysis/verdict/holdings.h"

#include <stdlib.h>
#include <string.h>

#include "lib/analysis/sites/frame_names.h"
#include "lib/analysis/verdict/pipeline.h"
#include "lib/base/order.h"
#include "lib/snapshot/log.h"

/* A keeper that has blocks from this many steps, and has dropped none, is growing. */
#define STEPS_OF_GROWTH 3

/* A copy of the weights with such a name is a moving average, which each step updates. */
#define AVERAGE_NAMES "ema shadow average averaged"

struct search {
    const struct cmt_inquiry *inquiry;
    bool *leaks;            /* for each owner */
    bool *piles;            /* for each keeper: garbage that comes again and again */
    uint64_t *weight_sizes; /* sorted */
    size_t weight_count;
    const char *model;   /* the path of the running model, or "" */
    uint32_t model_step; /* in which the running model's weights were made */
    bool is_own_error;   /* the exception is of the very call that failed */
};

/* The running model is the one whose layers made this step's blocks, or the one being made. */
static uint32_t find_model_step(const struct cmt_inquiry *inquiry, bool *is_running)
{
    const struct cmt_snapshot *snapshot = inquiry->snapshot;
    const uint8_t *kinds = inquiry->analysis->kinds.of_block;
    uint32_t step = CMT_NONE, newest_step = 0;

    if (inquiry->work.asked == CMT_KIND_PARAMETERS && !inquiry->failure->description.instance)
        return (uint32_t)snapshot->steps.count;
    is_running[inquiry->failure->description.instance] = true;
    for (size_t i = 0; i < snapshot->block_count; i++)
        if (kinds[i] == CMT_KIND_ACTIVATIONS && snapshot->blocks[i].step == snapshot->steps.count)
            is_running[snapshot->blocks[i].description.instance] = true;
    is_running[0] = false;
    for (size_t i = 0; i < snapshot->block_count; i++) {
        if (kinds[i] != CMT_KIND_PARAMETERS)
            continue;
        if (is_running[snapshot->blocks[i].description.instance])
            step = CMT_MIN(step, snapshot->blocks[i].step);
        /* A backward pass or an optimizer runs no layer, and is the newest model's. */
        if (snapshot->steps.phase > CMT_PHASE_FORWARD)
            newest_step = CMT_MAX(newest_step, snapshot->blocks[i].step);
    }
    return step == CMT_NONE ? newest_step : step;
}

/*
 * A loader's threads go on failing after the call that started them has raised. What its exception
 * keeps was then all taken since the program's own line last allocated.
 */
static bool is_own_error(const struct cmt_inquiry *inquiry, struct cmt_arena *scratch)
{
    const struct cmt_snapshot *snapshot = inquiry->snapshot;
    uint64_t bytes = 0;
    struct cmt_log log;

    if (inquiry->stack == inquiry->failure->stack || cmt_log_unpack(snapshot, scratch, &log))
        return false;
    for (size_t i = log.count; i-- > 0;) {
        const struct cmt_log_entry *entry = &log.entries[i];

        if (entry->kind != CMT_LOG_TAKE && entry->kind != CMT_LOG_REFUSE)
            continue;
        if (snapshot->accounts[entry->account].stack == inquiry->stack)
            break;
        bytes += entry->kind == CMT_LOG_TAKE ? entry->size_bytes : 0;
    }
    return bytes >= inquiry->analysis->kinds.devices[inquiry->failure->device].exception_bytes;
}

static const struct cmt_kept *keeper_of(const struct cmt_keepers *keepers, size_t block)
{
    return keepers->count && keepers->of_block[block] != CMT_NONE
               ? &keepers->items[keepers->of_block[block]]
               : NULL;
}

/* An outer loop may drop its object only once in many steps. Three of them, up to now, are a pile.
 */
static void find_piles(struct search *search)
{
    const struct cmt_snapshot *snapshot = search->inquiry->snapshot;
    const struct cmt_keepers *keepers = &search->inquiry->analysis->keepers;

    for (size_t i = 0; i < snapshot->block_count; i++) {
        const struct cmt_kept *keeper = keeper_of(keepers, i);
        uint32_t step = snapshot->blocks[i].step;

        if (keeper && keeper->traits & CMT_KEEPER_UNREACHABLE && step > keeper->first_step + 1 &&
            step + 1 < keeper->last_step &&
            snapshot->steps.count - keeper->last_step <= keeper->last_step - keeper->first_step)
            search->piles[keeper - keepers->items] = true;
    }
}

static bool prepare(struct search *search, struct cmt_arena *scratch)
{
    const struct cmt_inquiry *inquiry = search->inquiry;
    const struct cmt_snapshot *snapshot = inquiry->snapshot;
    const struct cmt_owners *owners = &inquiry->analysis->owners;
    bool *is_running = CMT_ARENA_NEW(scratch, bool, snapshot->instance_count);

    search->leaks = CMT_ARENA_NEW(scratch, bool, owners->total_count);
    search->weight_sizes = CMT_ARENA_NEW(scratch, uint64_t, snapshot->block_count);
    search->piles = CMT_ARENA_NEW(scratch, bool, inquiry->analysis->keepers.count);
    if (scratch->failed)
        return false;
    find_piles(search);
    for (size_t i = 0; i < inquiry->leaks.count; i++)
        search->leaks[inquiry->leaks.items[i].owner - owners->items] = true;
    for (size_t i = 0; i < snapshot->block_count; i++)
        if (inquiry->analysis->kinds.of_block[i] == CMT_KIND_PARAMETERS)
            search->weight_sizes[search->weight_count++] = snapshot->blocks[i].size_bytes;
    qsort(search->weight_sizes, search->weight_count, sizeof(uint64_t), cmt_order_sizes);
    search->model = cmt_pipeline_running_model(snapshot);
    search->model_step = find_model_step(inquiry, is_running);
    search->is_own_error = is_own_error(inquiry, scratch);
    return true;
}

static bool is_copy(const struct cmt_inquiry *inquiry, uint32_t stack)
{
    const char *operator_name = cmt_tensors_operator(inquiry->snapshot, stack, inquiry->arena);

    return (operator_name && !strcmp(operator_name, "clone")) ||
           cmt_sites_passes_through(&inquiry->analysis->sites, stack, "/copy.py");
}

/* A constructor may make all of a model's layers as copies of one. Those soon outweigh it. */
bool cmt_holdings_is_copying_weights(const struct cmt_inquiry *inquiry)
{
    const struct cmt_snapshot *snapshot = inquiry->snapshot;
    const struct cmt_origin *origins = inquiry->analysis->sites.origins;
    uint64_t copied_bytes = 0, original_bytes = 0;

    if (inquiry->failure->description.instance || inquiry->work.asked == CMT_KIND_OPTIMIZER ||
        !is_copy(inquiry, inquiry->stack))
        return false;
    for (size_t i = 0; i < snapshot->account_count; i++) {
        const struct cmt_account *account = &snapshot->accounts[i];

        if (origins[account->stack].site == origins[inquiry->stack].site)
            copied_bytes += account->live.bytes;
        else if (inquiry->analysis->kinds.of_account[i] == CMT_KIND_PARAMETERS)
            original_bytes += account->live.bytes;
    }
    return copied_bytes < original_bytes &&
           cmt_work_holds(&inquiry->work, copied_bytes, CMT_WORK_NOTICEABLE);
}

/* A data set is loaded like a checkpoint, but its tensors do not have the weights' sizes. */
static enum cmt_held judge_copy(const struct search *search, const struct cmt_block *block,
                                const struct cmt_kept *keeper)
{
    const struct cmt_inquiry *inquiry = search->inquiry;
    const struct cmt_sites *sites = &inquiry->analysis->sites;
    uint32_t stack = inquiry->snapshot->accounts[block->account].stack;
    bool is_like_weights = keeper->amount.count > 1 &&
                           bsearch(&block->size_bytes, search->weight_sizes, search->weight_count,
                                   sizeof(uint64_t), cmt_order_sizes);

    if (!cmt_sites_loads_checkpoint(sites, stack))
        return is_like_weights && block->step < inquiry->snapshot->steps.count &&
                       is_copy(inquiry, stack) &&
                       !cmt_names_mention_any(keeper->path, AVERAGE_NAMES)
                   ? CMT_HELD_COPY
                   : CMT_HELD_IN_USE;
    if (cmt_sites_loads_checkpoint(sites, inquiry->failure->stack))
        return CMT_HELD_IN_USE;
    return is_like_weights || inquiry->work.asked == CMT_KIND_PARAMETERS ? CMT_HELD_CHECKPOINT
                                                                         : CMT_HELD_IN_USE;
}

/* It is too soon for a trend where each step keeps so much that few fit. */
static bool has_every_step(const struct cmt_snapshot *snapshot, const struct cmt_kept *keeper)
{
    /* A queue begins in the middle of a loop. So does garbage, where the collector last ran. */
    uint64_t loop_start =
        keeper->first_step + 1 >= snapshot->steps.loop_start ? snapshot->steps.loop_start : 1;
    bool is_from_start =
        keeper->first_step <= loop_start + 1 || keeper->traits & CMT_KEEPER_UNREACHABLE;

    return is_from_start && keeper->last_step + 1 >= keeper->first_step + STEPS_OF_GROWTH &&
           keeper->last_step + 1 >= snapshot->steps.count &&
           keeper->amount.count >= STEPS_OF_GROWTH && keeper->first_step > snapshot->steps.warm_up;
}

/* The models that one object keeps side by side for inference take turns, whenever each came. */
static bool is_of_old_model(const struct search *search, const struct cmt_block *block,
                            enum cmt_kind kind)
{
    const struct cmt_inquiry *inquiry = search->inquiry;

    if (!inquiry->work.training.has_trained &&
        cmt_pipeline_is_beside(inquiry->snapshot, search->model, block->description.instance))
        return false;
    return search->model_step && block->step + (kind == CMT_KIND_PARAMETERS) <= search->model_step;
}

/* What is made once, such as a cache after a trial pass, belongs to no step. */
static bool is_made_again(const struct cmt_snapshot *snapshot, const struct cmt_block *block)
{
    const struct cmt_account *account = &snapshot->accounts[block->account];

    return account->allocation_count > account->live.count ||
           account->stack == snapshot->failure.stack;
}

static enum cmt_held judge_block(const struct search *search, size_t index,
                                 const struct cmt_kept *keeper)
{
    const struct cmt_analysis *analysis = search->inquiry->analysis;
    const struct cmt_snapshot *snapshot = analysis->snapshot;
    const struct cmt_block *block = &snapshot->blocks[index];
    uint32_t traits = snapshot->keepers[block->keeper].traits;
    enum cmt_kind kind = analysis->kinds.of_block[index];
    bool is_data = kind == CMT_KIND_ACTIVATIONS || kind == CMT_KIND_OTHER;
    bool is_earlier = block->step < snapshot->steps.count;

    if (is_earlier && (search->leaks[analysis->owners.of_account[block->account]] ||
                       (keeper && search->piles[keeper - analysis->keepers.items]) ||
                       (keeper && is_data && has_every_step(snapshot, keeper))))
        return CMT_HELD_GROWING;
    if (!keeper || (traits & CMT_KEEPER_EXCEPTION && search->is_own_error))
        return CMT_HELD_IN_USE;
    if (traits & (CMT_KEEPER_UNREACHABLE | CMT_KEEPER_EXCEPTION))
        return traits & CMT_KEEPER_UNREACHABLE ? CMT_HELD_GARBAGE : CMT_HELD_EXCEPTION;
    if (kind == CMT_KIND_PARAMETERS || kind == CMT_KIND_OPTIMIZER || kind == CMT_KIND_GRADIENTS)
        return is_of_old_model(search, block, kind) ? CMT_HELD_OLD_MODEL : CMT_HELD_IN_USE;

    enum cmt_held copy = is_data ? judge_copy(search, block, keeper) : CMT_HELD_IN_USE;

    if (copy != CMT_HELD_IN_USE)
        return copy;
    /* Before the first backward pass, each call of a model may seem to be a step. */
    if (search->inquiry->work.training.before_backward && traits & CMT_KEEPER_SAVED)
        return CMT_HELD_IN_USE;
    return is_data && is_earlier && keeper->first_step && !(traits & CMT_KEEPER_NATIVE) &&
                   keeper->first_step + 1 == snapshot->steps.count &&
                   (kind == CMT_KIND_ACTIVATIONS || is_made_again(snapshot, block))
               ? CMT_HELD_PREVIOUS_STEP
               : CMT_HELD_IN_USE;
}

const char *cmt_holdings_name_keeper(const struct cmt_inquiry *inquiry,
                                     const struct cmt_kept *keeper)
{
    return *keeper->function
               ? CMT_WORDS(inquiry, LOCAL_OF, .name = keeper->path, .detail = keeper->function)
               : keeper->path;
}

size_t cmt_holdings_variable_length(const struct cmt_kept *keeper)
{
    size_t skipped = strncmp(keeper->path, "self.", strlen("self.")) ? 0 : strlen("self.");

    /* A model's weights are its attributes. */
    return skipped +
           strcspn(keeper->path + skipped, keeper->kind == CMT_KIND_PARAMETERS ? ".[" : "[");
}

bool cmt_holdings_is_of_many_calls(const struct cmt_kept *keeper)
{
    uint32_t has_ended = CMT_KEEPER_CLOSURE | CMT_KEEPER_EXCEPTION | CMT_KEEPER_UNREACHABLE;
    const char *in_task = strstr(keeper->path, ".gi_frame.");

    return *keeper->function && !strchr(in_task ? in_task : keeper->path, '*') &&
           !keeper->graph_bytes && !(keeper->traits & has_ended) &&
           keeper->tensor_count >= STEPS_OF_GROWTH &&
           keeper->last_step + 1 >= keeper->first_step + STEPS_OF_GROWTH;
}

static void add_own_part(struct cmt_stock *holding, const struct cmt_kept *keeper, uint32_t traits,
                         uint64_t bytes)
{
    size_t length = cmt_holdings_variable_length(holding->keeper);

    if (strncmp(keeper->path, holding->keeper->path, length) != 0 ||
        !strchr(".[", keeper->path[length]))
        return;
    holding->own_bytes += bytes;
    holding->graph_bytes += traits & CMT_KEEPER_THROUGH_GRAPH ? bytes : 0;
    holding->view_bytes += traits & CMT_KEEPER_SMALL_VIEW ? bytes : 0;
}

void cmt_holdings_find(const struct cmt_inquiry *inquiry, struct cmt_stock holdings[CMT_HELD_COUNT])
{
    const struct cmt_snapshot *snapshot = inquiry->snapshot;
    const struct cmt_keepers *keepers = &inquiry->analysis->keepers;
    struct search search = {.inquiry = inquiry};
    CMT_SCRATCH_ARENA(scratch);
    uint8_t *reasons = CMT_ARENA_NEW(&scratch, uint8_t, snapshot->block_count);
    size_t count = prepare(&search, &scratch) ? snapshot->block_count : 0;

    memset(holdings, 0, CMT_HELD_COUNT * sizeof(*holdings));
    for (size_t i = 0; i < count; i++) {
        const struct cmt_kept *keeper = keeper_of(keepers, i);
        struct cmt_stock *holding;

        if (!cmt_work_is_on_gpu(snapshot, &snapshot->blocks[i]))
            continue;
        holding = &holdings[reasons[i] = judge_block(&search, i, keeper)];
        holding->bytes += snapshot->blocks[i].size_bytes;
        /* They are listed largest first. */
        if (keeper && (!holding->keeper || keeper < holding->keeper))
            holding->keeper = keeper;
    }
    for (size_t i = 0; i < count; i++)
        if (reasons[i] && keeper_of(keepers, i))
            add_own_part(&holdings[reasons[i]], keeper_of(keepers, i),
                         snapshot->keepers[snapshot->blocks[i].keeper].traits,
                         snapshot->blocks[i].size_bytes);
    inquiry->arena->failed |= scratch.failed;
}
