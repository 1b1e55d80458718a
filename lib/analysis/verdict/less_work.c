/* The fixes that make the work itself smaller, and the order in which they cost least. */
#include "lib/analysis/sites/frame_names.h"
#include "lib/analysis/verdict/causes.h"
#include "lib/analysis/verdict/holdings.h"

#define SET_ASIDE_NAMES                                                                            \
    "cache kvcache pool mempool arena workspace reserve reserved k_buffer v_buffer kv page paged " \
    "slab"
#define WEIGHT_NAMES "weight param parameter state_dict"

#define HOLDS(inquiry, bytes, share) cmt_work_holds(&(inquiry)->work, bytes, CMT_WORK_##share)

static uint32_t model_call(const struct cmt_inquiry *inquiry, uint32_t stack)
{
    return cmt_sites_model_call(&inquiry->analysis->sites, stack);
}

/* How much it saves depends on the part of the pass that never ran. */
void cmt_offer_no_grad(struct cmt_inquiry *inquiry)
{
    const struct cmt_work *work = &inquiry->work;

    if (work->training.needs_no_backward && HOLDS(inquiry, work->saved_bytes, NOTICEABLE) &&
        CMT_ADVISE(inquiry, NO_GRAD,
                   .stack = model_call(inquiry, work->stacks[CMT_KIND_ACTIVATIONS]),
                   .allocator = work->allocator))
        CMT_SHOW(inquiry, NEVER_BACKWARD, .bytes = work->saved_bytes);
}

static void offer_fused_optimizer(struct cmt_inquiry *inquiry)
{
    const struct cmt_work *work = &inquiry->work;
    struct cmt_saving saving = {0};

    if (work->asked != CMT_KIND_TEMPORARIES)
        return;
    if (inquiry->fit.failed)
        saving = inquiry->fit.fused_optimizer;
    /* A loop over the parameters still copies one at a time, twice over. */
    if (!saving.outlook &&
        work->bytes[CMT_KIND_TEMPORARIES] >= inquiry->short_bytes + 2 * work->largest_weight_bytes)
        saving.outlook = CMT_OUTLOOK_FITS;
    cmt_inquiry_foresee(
        cmt_inquiry_advise(inquiry, work->step_is_foreach ? CMT_ADVICE_FUSE : CMT_ADVICE_FUSE_ONLY,
                           CMT_FACTS(.stack = inquiry->stack, .allocator = work->allocator)),
        saving);
    CMT_SHOW(inquiry, OPTIMIZER_COPIES, .bytes = work->bytes[CMT_KIND_TEMPORARIES]);
}

static void offer_smaller_cache(struct cmt_inquiry *inquiry)
{
    const struct cmt_work *work = &inquiry->work;
    uint64_t bytes = work->bytes[CMT_KIND_KV_CACHE];
    uint32_t stack = work->stacks[CMT_KIND_KV_CACHE];
    bool is_set_aside = model_call(inquiry, stack) == stack && work->asked != CMT_KIND_KV_CACHE;

    if (HOLDS(inquiry, bytes, MATTERS) && bytes >= work->result.bytes &&
        bytes >= work->batch_bytes / 2)
        cmt_inquiry_advise(inquiry,
                           is_set_aside ? CMT_ADVICE_SHRINK_RESERVED : CMT_ADVICE_SHRINK_CACHE,
                           CMT_FACTS(.stack = stack));
}

static void offer_fewer_calls(struct cmt_inquiry *inquiry)
{
    const struct cmt_keepers *keepers = &inquiry->analysis->keepers;

    for (const struct cmt_kept *keeper = keepers->items;
         keeper < keepers->items + keepers->count && HOLDS(inquiry, keeper->amount.bytes, MATTERS);
         keeper++)
        if (keeper->device == inquiry->failure->device && cmt_holdings_is_of_many_calls(keeper))
            CMT_ADVISE(inquiry, FEWER_CALLS, .stack = keeper->stack, .name = keeper->function,
                       .count = keeper->tensor_count);
}

/* Nothing shows whether the steps read what was made before them. */
static void offer_to_move(struct cmt_inquiry *inquiry, const struct cmt_kept *keeper)
{
    CMT_ADVISE(inquiry, MOVE_TO_CPU, .stack = keeper->stack, .name = keeper->path);
    if (inquiry->verdict->cause == CMT_CAUSE_CAPACITY &&
        keeper->last_step < inquiry->snapshot->steps.count) {
        cmt_inquiry_doubt(inquiry);
        cmt_inquiry_also(inquiry, CMT_CAUSE_RETAINED);
    }
}

/* Data that is no part of a model or of this step, such as a whole data set or a server's pool. */
static void offer_for_standing_data(struct cmt_inquiry *inquiry)
{
    const struct cmt_kept *keeper = inquiry->analysis->keepers.items;

    if (!inquiry->analysis->keepers.count || keeper->device != inquiry->failure->device ||
        keeper->kind != CMT_KIND_OTHER || !HOLDS(inquiry, keeper->amount.bytes, MATTERS) ||
        !HOLDS(inquiry, inquiry->work.bytes[CMT_KIND_OTHER], MOST) ||
        (keeper->traits & (CMT_KEEPER_EXCEPTION | CMT_KEEPER_UNREACHABLE)))
        return;
    if (cmt_names_mention_any(keeper->path, SET_ASIDE_NAMES))
        CMT_ADVISE(inquiry, SHRINK_RESERVED, .stack = keeper->stack);
    else if (keeper->amount.count > 1 && cmt_names_mention_any(keeper->path, WEIGHT_NAMES))
        CMT_ADVISE(inquiry, OFFLOAD, .stack = keeper->stack);
    else if (keeper->amount.bytes > inquiry->work.batch_bytes &&
             keeper->amount.bytes > inquiry->work.result.bytes)
        offer_to_move(inquiry, keeper);
}

static bool is_loss(const struct cmt_work *work)
{
    return work->result.type == CMT_RESULT_LOGITS && work->computes_loss;
}

static void offer_chunks(struct cmt_inquiry *inquiry)
{
    static const enum cmt_advice advice[] = {
        [CMT_RESULT_OTHER] = CMT_ADVICE_CHUNK,
        [CMT_RESULT_LOGITS] = CMT_ADVICE_CHUNK_LOGITS,
        [CMT_RESULT_ATTENTION] = CMT_ADVICE_CHUNK_ATTENTION,
        [CMT_RESULT_DECODED] = CMT_ADVICE_CHUNK_DECODE,
    };
    const struct cmt_work *work = &inquiry->work;
    const struct cmt_result *result = &work->result;

    /* An ordinary layer's output is large only because its input is. */
    if (!HOLDS(inquiry, result->bytes, NOTICEABLE) ||
        (result->type == CMT_RESULT_OTHER && result->tensor.module_class))
        return;
    cmt_inquiry_advise(inquiry, is_loss(work) ? CMT_ADVICE_CHUNK_LOSS : advice[result->type],
                       CMT_FACTS(.stack = result->stack, .allocator = work->allocator));
}

static void offer_smaller_batch(struct cmt_inquiry *inquiry)
{
    const struct cmt_work *work = &inquiry->work;
    const struct cmt_fitting_batch *batch = &inquiry->fit.batch;
    struct cmt_facts facts = {.stack = model_call(inquiry, inquiry->stack),
                              .allocator = work->allocator};
    struct cmt_saving saving = {0};

    if (work->batch_is_one) {
        if (!work->larger.ratio)
            cmt_inquiry_advise(inquiry, CMT_ADVICE_SHORTEN_INPUT, &facts);
        return;
    }
    facts.name = CMT_WORDS(inquiry, A_SMALLER_BATCH, 0);
    if (batch->known && batch->factor < 1 && !work->has_growing_cache) {
        saving.outlook = batch->factor > 0 ? CMT_OUTLOOK_FITS : CMT_OUTLOOK_FAILS;
        if (batch->size)
            facts.name = CMT_WORDS(inquiry, BATCH_OF, .count = batch->size);
        else if (batch->factor > 0)
            facts.name =
                CMT_WORDS(inquiry, BATCH_TIMES, .name = cmt_fit_factor(batch->factor).text);
    }
    cmt_inquiry_foresee(cmt_inquiry_advise(inquiry,
                                           work->training.trains ? CMT_ADVICE_SMALLER_BATCH
                                                                 : CMT_ADVICE_SMALLER_EVAL_BATCH,
                                           &facts),
                        saving);
}

static void offer_checkpointing(struct cmt_inquiry *inquiry)
{
    const struct cmt_work *work = &inquiry->work;
    uint64_t bytes = inquiry->work.knows_keepers ? work->saved_bytes : work->batch_bytes;

    if (work->training.trains && !work->training.recomputes &&
        HOLDS(inquiry, bytes - CMT_MIN(bytes, work->result.bytes), MATTERS))
        cmt_inquiry_foresee(
            cmt_inquiry_advise(inquiry,
                               work->training.saves_in_eval ? CMT_ADVICE_CHECKPOINT_IN_EVAL
                                                            : CMT_ADVICE_CHECKPOINT,
                               CMT_FACTS(.stack = work->stacks[CMT_KIND_ACTIVATIONS],
                                         .allocator = work->allocator)),
            inquiry->fit.checkpointing);
}

/* A loader's threads have no line of the program. */
static uint32_t weights_stack(const struct cmt_inquiry *inquiry)
{
    return inquiry->stack != inquiry->failure->stack ? inquiry->stack
                                                     : inquiry->work.stacks[CMT_KIND_PARAMETERS];
}

static void offer_halved_weights(struct cmt_inquiry *inquiry)
{
    if (inquiry->work.has_float32_weights)
        CMT_ADVISE(inquiry, HALVE_WEIGHTS, .stack = weights_stack(inquiry),
                   .allocator = inquiry->work.allocator);
}

/* Moving them changes no result. It comes first if they outweigh all that the work itself holds. */
static void offer_for_idle_weights(struct cmt_inquiry *inquiry)
{
    const struct cmt_work *work = &inquiry->work;

    if (!HOLDS(inquiry, work->idle_weight_bytes, MATTERS) ||
        work->idle_weight_bytes < work->batch_bytes)
        return;
    CMT_SHOW(inquiry, IDLE_WEIGHTS, .bytes = work->idle_weight_bytes, .name = work->idle_keeper);
    offer_halved_weights(inquiry);
    CMT_ADVISE(inquiry, OFFLOAD_IDLE, .stack = inquiry->stack, .bytes = work->idle_weight_bytes);
}

/* If the logits of each sample matter by themselves, the batch is too small to give much. */
static bool batch_is_nearly_one(const struct cmt_work *work)
{
    const struct cmt_result *result = &work->result;

    return work->batch_is_one ||
           (result->type == CMT_RESULT_LOGITS && result->tensor.dimension_count > 2 &&
            cmt_work_holds(work, result->bytes / CMT_MAX(result->tensor.sizes[0], 1),
                           CMT_WORK_MATTERS));
}

/*
 * In training a smaller batch is the least change, unless evaluation mode may have turned off the
 * checkpointing that the user counts on. So it is in evaluating a loss, which needs all of its
 * logits. Otherwise keep the input, and the result.
 */
static void offer_for_activations(struct cmt_inquiry *inquiry)
{
    const struct cmt_work *work = &inquiry->work;
    bool may_only_infer = !inquiry->snapshot->walk.optimizer_count && !work->training.has_trained;

    if (work->training.doubtful_saver)
        CMT_ADVISE(inquiry, NO_GRAD_IF, .allocator = work->allocator,
                   .stack = model_call(inquiry, work->training.doubtful_saver));
    if (work->training.saves_in_eval)
        offer_checkpointing(inquiry);
    if (work->training.trains ? !batch_is_nearly_one(work) : is_loss(work) && !work->batch_is_one)
        offer_smaller_batch(inquiry);
    offer_chunks(inquiry);
    offer_checkpointing(inquiry);
    if (!work->training.trains &&
        (work->batch_is_one || !HOLDS(inquiry, work->batch_bytes, MATTERS)) &&
        HOLDS(inquiry, work->bytes[CMT_KIND_PARAMETERS], MOST))
        offer_halved_weights(inquiry);
    offer_smaller_batch(inquiry);
    if (may_only_infer && !work->training.needs_no_backward &&
        (work->saved_bytes || !inquiry->work.knows_keepers))
        CMT_ADVISE(inquiry, NO_GRAD_IF, .allocator = work->allocator,
                   .stack = model_call(inquiry, inquiry->stack));
    if (work->has_float32_activations)
        CMT_ADVISE(inquiry, MIX_PRECISION, .stack = inquiry->stack, .allocator = work->allocator);
}

static void offer_for_model(struct cmt_inquiry *inquiry)
{
    const struct cmt_work *work = &inquiry->work;
    bool has_state = HOLDS(inquiry, work->bytes[CMT_KIND_OPTIMIZER], NOTICEABLE) ||
                     work->asked == CMT_KIND_OPTIMIZER;

    if (has_state)
        CMT_ADVISE(inquiry, LESS_STATE, .stack = work->stacks[CMT_KIND_OPTIMIZER]);
    if (has_state || HOLDS(inquiry, work->bytes[CMT_KIND_GRADIENTS], NOTICEABLE))
        CMT_ADVISE(inquiry, TRAIN_FEWER, .stack = work->stacks[CMT_KIND_OPTIMIZER]);
    offer_halved_weights(inquiry);
    if (HOLDS(inquiry, work->bytes[CMT_KIND_PARAMETERS] - work->idle_weight_bytes, MATTERS))
        CMT_ADVISE(inquiry, OFFLOAD, .stack = weights_stack(inquiry));
}

static void offer_for_largest_owner(struct cmt_inquiry *inquiry)
{
    const struct cmt_owners *owners = &inquiry->analysis->owners;
    struct cmt_facts facts = {.stack = inquiry->stack, .allocator = inquiry->failure->allocator};

    for (size_t i = 0; i < owners->count; i++) {
        const struct cmt_owner *owner = &owners->items[i];

        if (owner->memory != CMT_MEMORY_DEVICE || owner->device != inquiry->failure->device)
            continue;
        if (owner->amount.bytes >= inquiry->request_bytes)
            facts = (struct cmt_facts){.stack = owner->stack, .allocator = owner->allocator};
        if (owner->library->opaque) {
            cmt_inquiry_doubt(inquiry);
            CMT_SHOW(inquiry, ARENA_HIDDEN, .name = owner->library->name,
                     .bytes = owner->amount.bytes);
        }
        break;
    }
    cmt_inquiry_advise(inquiry, CMT_ADVICE_ALLOCATE_LESS, &facts);
}

/* Beside a large model, a small share of activations may still be all that has to go. */
static bool batch_matters(const struct cmt_inquiry *inquiry)
{
    const struct cmt_work *work = &inquiry->work;
    const struct cmt_fitting_batch *batch = &inquiry->fit.batch;

    if (work->asked == CMT_KIND_OPTIMIZER || work->asked == CMT_KIND_PARAMETERS)
        return false;
    if (HOLDS(inquiry, work->batch_bytes, MATTERS))
        return true;
    return HOLDS(inquiry, work->batch_bytes, NOTICEABLE) &&
           (batch->known ? batch->factor > 0
                         : !work->training.trains && work->batch_bytes / 2 >= inquiry->short_bytes);
}

/* Those that change no result come first; then those for whatever holds most. */
void cmt_offer_less_work(struct cmt_inquiry *inquiry)
{
    const struct cmt_work *work = &inquiry->work;
    const uint64_t *bytes = work->bytes;
    bool is_model = HOLDS(inquiry,
                          bytes[CMT_KIND_PARAMETERS] + bytes[CMT_KIND_BUFFERS] +
                              bytes[CMT_KIND_GRADIENTS] + bytes[CMT_KIND_OPTIMIZER],
                          MOST);
    bool is_batch = batch_matters(inquiry);

    if (cmt_sites_loads_checkpoint(&inquiry->analysis->sites, inquiry->failure->stack))
        CMT_ADVISE(inquiry, LOAD_ON_CPU, .stack = inquiry->stack, .allocator = work->allocator);
    else if (is_model && cmt_holdings_is_copying_weights(inquiry))
        CMT_ADVISE(inquiry, COPY_ON_CPU, .stack = inquiry->stack);
    offer_fused_optimizer(inquiry);
    cmt_offer_no_grad(inquiry);
    offer_fewer_calls(inquiry);
    cmt_offer_release(inquiry);
    if (!work->larger.is_outlier)
        offer_smaller_cache(inquiry);
    cmt_offer_expandable_segments(inquiry);
    offer_for_standing_data(inquiry);
    if (work->larger.batch)
        offer_smaller_batch(inquiry);
    else if (work->larger.ratio)
        CMT_ADVISE(inquiry, CAP_INPUT, .stack = model_call(inquiry, inquiry->stack));
    if (work->larger.ratio)
        offer_smaller_cache(inquiry);
    offer_for_idle_weights(inquiry);
    if (is_batch)
        offer_for_activations(inquiry);
    if (is_model)
        offer_for_model(inquiry);
    if (!is_batch && work->asked == CMT_KIND_ACTIVATIONS &&
        HOLDS(inquiry, work->batch_bytes, NOTICEABLE))
        offer_for_activations(inquiry);
    if (!is_model && !is_batch && !HOLDS(inquiry, bytes[CMT_KIND_KV_CACHE], MATTERS))
        offer_for_largest_owner(inquiry);
}
