/* Memory that the program keeps from earlier work, and that grows: a leak. */
#include <string.h>

#include "lib/analysis/verdict/causes.h"
#include "lib/analysis/verdict/holdings.h"
#include "lib/base/text.h"
#include "lib/snapshot/log.h"

#define LEAKS_NAMED 3

/* A network's layers may widen a few times in a row, but not this often. */
#define LEAST_OUTGROWN 6

/* PyTorch's smallest block, which a single number takes. */
#define SCALAR_BYTES 512

/* A buffer that is large only because this step is large has not leaked. */
static bool counts(const struct cmt_inquiry *inquiry, const struct cmt_leak *leak)
{
    return leak->owner->memory == CMT_MEMORY_DEVICE &&
           leak->owner->device == inquiry->failure->device && !leak->freed &&
           !(leak->shape == CMT_LEAK_REGROWN && inquiry->work.larger.is_outlier);
}

/* "models[*]" for "models[*].head.weight". */
static const char *name_entries(const struct cmt_inquiry *inquiry, const struct cmt_kept *keeper)
{
    const char *end = strrchr(keeper->path, ']');

    return end ? cmt_arena_printf(inquiry->arena, "%.*s", (int)(end + 1 - keeper->path),
                                  keeper->path)
               : keeper->path;
}

/* Whether all that the keeper's path leads to, apart from graphs, is single numbers. */
static bool keeps_scalars(const struct cmt_inquiry *inquiry, const struct cmt_kept *keeper)
{
    const struct cmt_snapshot *snapshot = inquiry->snapshot;

    for (size_t i = 0; i < snapshot->block_count; i++) {
        const struct cmt_keeper *own = &snapshot->keepers[snapshot->blocks[i].keeper];

        if (snapshot->blocks[i].size_bytes > SCALAR_BYTES &&
            !(own->traits & CMT_KEEPER_THROUGH_GRAPH) && !strcmp(own->path, keeper->path))
            return false;
    }
    return true;
}

static bool keeps_graphs(const struct cmt_stock *holding)
{
    return holding->graph_bytes > holding->own_bytes / 2;
}

/* Whether it is mostly graphs, and the first backward pass of a training may yet use them. */
static bool awaits_backward(const struct cmt_inquiry *inquiry, const struct cmt_stock *holding)
{
    return keeps_graphs(holding) && inquiry->work.training.before_backward;
}

/* One value that each call of a model takes and returns, as a sampler's or a cell's state is. */
static bool is_unrolled_pass(const struct cmt_inquiry *inquiry, const struct cmt_stock *holding)
{
    return awaits_backward(inquiry, holding) && inquiry->snapshot->walk.optimizer_count &&
           !inquiry->work.training.saves_in_eval && !strchr(holding->keeper->path, '*') &&
           !keeps_scalars(inquiry, holding->keeper);
}

/* Returns whether small values keep most of it. */
static bool advise_on_small_values(struct cmt_inquiry *inquiry, const struct cmt_stock *holding)
{
    const struct cmt_kept *keeper = holding->keeper;

    if (keeps_graphs(holding)) {
        CMT_SHOW(inquiry, KEEPS_GRAPHS, .bytes = holding->graph_bytes);
        if (cmt_text_ends_with(keeper->path, ".grad"))
            return CMT_ADVISE(inquiry, CLEAR_GRADIENTS, .stack = keeper->stack,
                              .bytes = holding->graph_bytes);
        if (awaits_backward(inquiry, holding)) {
            cmt_inquiry_doubt(inquiry);
            CMT_SHOW(inquiry, NOT_YET_BACKWARD, 0);
        }
        /* A loss wants .item(). Any other value should have had no graph in the first place. */
        if (!keeps_scalars(inquiry, keeper))
            cmt_offer_no_grad(inquiry);
        else if (awaits_backward(inquiry, holding))
            return CMT_ADVISE(inquiry, BACKWARD_EACH, .name = keeper->path, .stack = keeper->stack,
                              .bytes = holding->graph_bytes);
        return CMT_ADVISE(inquiry, DETACH, .name = keeper->path, .stack = keeper->stack,
                          .bytes = holding->graph_bytes);
    }
    if (holding->view_bytes <= holding->own_bytes / 2)
        return false;
    /* How much of each block its view takes is not recorded, so neither is the saving. */
    CMT_SHOW(inquiry, KEEPS_VIEWS, .bytes = holding->view_bytes);
    return CMT_ADVISE(inquiry, CLONE, .name = keeper->path, .stack = keeper->stack);
}

/* What the trends found, summed; and the leak that keeps most. */
struct growth {
    uint64_t bytes;
    uint64_t sure_bytes;
    double bytes_per_step;
    const struct cmt_leak *largest;
    bool is_asking; /* the request is for the next, larger copy of a buffer */
};

static struct growth sum_leaks(const struct cmt_inquiry *inquiry)
{
    struct growth sum = {0};

    for (size_t i = 0; i < inquiry->leaks.count; i++) {
        const struct cmt_leak *leak = &inquiry->leaks.items[i];

        if (!counts(inquiry, leak))
            continue;
        sum.bytes += leak->kept_bytes;
        sum.is_asking |=
            leak->shape == CMT_LEAK_REGROWN &&
            cmt_sites_same_path(&inquiry->analysis->sites, leak->stack, inquiry->failure->stack);
        sum.sure_bytes += leak->sure ? leak->kept_bytes : 0;
        sum.bytes_per_step += leak->growth.bytes_per_step;
        if (!sum.largest || leak->kept_bytes > sum.largest->kept_bytes)
            sum.largest = leak;
    }
    return sum;
}

/* A loop that has launched nothing and freed nothing is filling the GPU with data, not working. */
static bool only_loads(const struct cmt_inquiry *inquiry)
{
    const struct cmt_snapshot *snapshot = inquiry->snapshot;
    const struct cmt_recent_step *steps = snapshot->recent_steps;
    size_t count = snapshot->recent_step_count;

    return snapshot->steps.evidence == CMT_EVIDENCE_LOOP && !inquiry->device->launch_count &&
           count > 1 &&
           steps[count - 2].start_bytes + steps[count - 2].taken_bytes ==
               steps[count - 1].start_bytes;
}

/*
 * A buffer that is outgrown only now and then shows no steps. But a model's weights are not each
 * larger than the last. Returns what the failing line holds, if all its blocks were.
 */
static struct cmt_amount find_outgrown(const struct cmt_inquiry *inquiry)
{
    const struct cmt_snapshot *snapshot = inquiry->snapshot;
    struct cmt_amount held = {0};
    CMT_SCRATCH_ARENA(scratch);
    uint64_t last_bytes = 0;
    struct cmt_log log;
    bool grows = !snapshot->steps.count && !cmt_log_unpack(snapshot, &scratch, &log);

    for (size_t i = 0; grows && i < log.count; i++) {
        const struct cmt_log_entry *entry = &log.entries[i];

        if (entry->kind != CMT_LOG_TAKE ||
            snapshot->accounts[entry->account].stack != inquiry->failure->stack)
            continue;
        grows = entry->size_bytes > last_bytes && entry->partner == CMT_NONE;
        last_bytes = entry->size_bytes;
        held = (struct cmt_amount){held.bytes + last_bytes, held.count + 1};
    }
    inquiry->arena->failed |= scratch.failed;
    return grows && held.count >= LEAST_OUTGROWN && inquiry->request_bytes > last_bytes
               ? held
               : (struct cmt_amount){0};
}

struct cmt_suspicion cmt_weigh_leak(const struct cmt_inquiry *inquiry)
{
    struct growth sum = sum_leaks(inquiry);
    struct cmt_stock holdings[CMT_HELD_COUNT];
    const struct cmt_kept *keeper;

    if (!sum.bytes && (sum.bytes = find_outgrown(inquiry).bytes))
        return (struct cmt_suspicion){.bytes = sum.bytes, .ceiling = CMT_CONFIDENCE_MEDIUM};
    if (sum.is_asking)
        sum.bytes += inquiry->request_bytes;
    cmt_holdings_find(inquiry, holdings);
    keeper = holdings[CMT_HELD_GROWING].keeper;
    if ((!sum.sure_bytes && only_loads(inquiry)) ||
        (keeper && (cmt_holdings_is_of_many_calls(keeper) ||
                    is_unrolled_pass(inquiry, &holdings[CMT_HELD_GROWING]))))
        return (struct cmt_suspicion){.bytes = sum.bytes, .is_doubtful = true};
    return (struct cmt_suspicion){
        .bytes = sum.bytes || !keeper ? sum.bytes : holdings[CMT_HELD_GROWING].bytes,
        .ceiling = sum.sure_bytes > sum.bytes / 2 ? CMT_CONFIDENCE_HIGH : CMT_CONFIDENCE_MEDIUM,
        /* Steps like this one have finished, and only the growth is new. */
        .regardless = sum.sure_bytes > sum.bytes / 2 && !inquiry->work.larger.is_outlier,
    };
}

static void name_leaks(struct cmt_inquiry *inquiry)
{
    for (size_t i = 0, named = 0; i < inquiry->leaks.count && named < LEAKS_NAMED; i++) {
        const struct cmt_leak *leak = &inquiry->leaks.items[i];

        if (counts(inquiry, leak) && ++named)
            CMT_SHOW(inquiry, HAS_GROWN, .stack = leak->stack, .bytes = leak->amount.bytes,
                     .count = leak->amount.count);
    }
}

static void explain_unkept_leak(struct cmt_inquiry *inquiry, struct growth sum)
{
    const struct cmt_leak *leak = sum.largest;
    struct cmt_facts facts = {
        .stack = leak->stack, .allocator = leak->owner->allocator, .bytes = sum.bytes};

    if (leak->shape == CMT_LEAK_REGROWN)
        CMT_SUMMARIZE(inquiry, REGROWN, .bytes = leak->amount.bytes);
    else if (leak->growth.last_step)
        CMT_SUMMARIZE(inquiry, PILED_BY_STEP, .bytes = sum.bytes,
                      .count = leak->growth.last_step - leak->growth.first_step + 1,
                      .other_bytes = (uint64_t)sum.bytes_per_step);
    else
        CMT_SUMMARIZE(inquiry, PILED_UP, .bytes = sum.bytes);
    name_leaks(inquiry);
    CMT_SHOW(inquiry, ONLY_ALLOCATION, 0);
    if (!leak->growth.last_step)
        CMT_SHOW(inquiry, JUDGED_BY_TIME, 0);
    cmt_inquiry_advise(inquiry,
                       leak->shape == CMT_LEAK_REGROWN ? CMT_ADVICE_BOUND_BUFFER : CMT_ADVICE_FREE,
                       &facts);
    if (inquiry->analysis->sites.origins[leak->stack].purpose == CMT_PURPOSE_ACTIVATIONS &&
        !inquiry->work.knows_keepers)
        CMT_ADVISE(inquiry, NO_GRAD_IF, .allocator = facts.allocator,
                   .stack = cmt_sites_model_call(&inquiry->analysis->sites, leak->stack));
}

static void explain_outgrown(struct cmt_inquiry *inquiry, uint64_t bytes)
{
    CMT_SUMMARIZE(inquiry, OUTGROWN, .stack = inquiry->stack, .bytes = bytes,
                  .count = find_outgrown(inquiry).count);
    cmt_inquiry_name_owners(inquiry, CMT_MEMORY_DEVICE);
    CMT_ADVISE(inquiry, FREE_OUTGROWN, .stack = inquiry->stack, .bytes = bytes);
}

void cmt_explain_leak(struct cmt_inquiry *inquiry, uint64_t bytes)
{
    struct growth sum = sum_leaks(inquiry);
    struct cmt_stock holdings[CMT_HELD_COUNT], *holding = &holdings[CMT_HELD_GROWING];
    const struct cmt_kept *keeper;
    double gain_bytes;

    cmt_holdings_find(inquiry, holdings);
    if (!(keeper = holding->keeper)) {
        if (sum.largest)
            explain_unkept_leak(inquiry, sum);
        else
            explain_outgrown(inquiry, bytes);
        return;
    }
    if (sum.largest && (sum.largest->shape == CMT_LEAK_REGROWN || !keeper->first_step))
        gain_bytes =
            sum.bytes_per_step * (double)holding->own_bytes / (double)CMT_MAX(holding->bytes, 1);
    else
        gain_bytes = (double)holding->own_bytes /
                     (double)CMT_MAX(inquiry->snapshot->steps.count - keeper->first_step, 1);
    inquiry->verdict->summary = cmt_inquiry_words(
        inquiry, gain_bytes > 0 ? CMT_SAY_KEEPER_GROWS : CMT_SAY_KEEPER_GREW,
        CMT_FACTS(.name = cmt_holdings_name_keeper(inquiry, keeper), .bytes = holding->own_bytes,
                  .other_bytes = (uint64_t)gain_bytes));
    if (keeper->traits & CMT_KEEPER_UNREACHABLE)
        CMT_SHOW(inquiry, GARBAGE, .bytes = holding->bytes, .name = keeper->path);
    if (!cmt_offer_by_traits(inquiry, holding) && !advise_on_small_values(inquiry, holding))
        cmt_inquiry_advise(
            inquiry, inquiry->work.training.trains ? CMT_ADVICE_BOUND : CMT_ADVICE_BOUND_RESULTS,
            CMT_FACTS(.name = name_entries(inquiry, keeper), .stack = keeper->stack,
                      .bytes = holding->own_bytes));
    name_leaks(inquiry);
    if (!sum.largest)
        CMT_SHOW(inquiry, KEPT_FROM, .name = keeper->path, .bytes = keeper->amount.bytes,
                 .count = keeper->amount.count, .stack = keeper->stack);
    cmt_offer_no_grad(inquiry);
}
