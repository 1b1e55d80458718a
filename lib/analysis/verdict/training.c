#include "lib/analysis/verdict/training.h"

#include "lib/analysis/sites/frame_names.h"

/* A second model matters if what it saves is this part of all that is in use. */
#define TEACHER_ONE_IN 5

struct saved {
    uint64_t bytes;
    uint64_t largest_bytes;
    uint32_t stack; /* of the largest block */
};

/* What layers in evaluation mode, or those in training mode, have saved for a backward pass. */
static struct saved sum_saved(const struct cmt_snapshot *snapshot, bool in_eval_mode)
{
    struct saved sum = {0};

    for (size_t i = 0; i < snapshot->block_count; i++) {
        const struct cmt_block *block = &snapshot->blocks[i];

        if (!(snapshot->keepers[block->keeper].traits & CMT_KEEPER_SAVED) ||
            !block->description.instance ||
            snapshot->instances[block->description.instance].in_eval_mode != in_eval_mode)
            continue;
        sum.bytes += block->size_bytes;
        if (block->size_bytes > sum.largest_bytes)
            sum = (struct saved){sum.bytes, block->size_bytes,
                                 snapshot->accounts[block->account].stack};
    }
    return sum;
}

/* Frozen layers save activations only if a gradient has to pass through them. */
static bool learns_in_eval_mode(const struct cmt_analysis *analysis)
{
    const struct cmt_snapshot *snapshot = analysis->snapshot;
    uint64_t bytes[2] = {0};

    for (size_t i = 0; i < snapshot->block_count; i++) {
        const struct cmt_block *block = &snapshot->blocks[i];
        const struct cmt_instance *layer = &snapshot->instances[block->description.instance];

        if (analysis->kinds.of_block[i] == CMT_KIND_PARAMETERS && layer->has_run &&
            layer->in_eval_mode)
            bytes[!!(snapshot->keepers[block->keeper].traits & CMT_KEEPER_LEARNS)] +=
                block->size_bytes;
    }
    return bytes[true] > bytes[false];
}

/* Whether the code that holds the activations has ever let go of any, as a backward pass does. */
static bool has_run_before(const struct cmt_snapshot *snapshot, uint32_t stack)
{
    for (size_t i = 0; i < snapshot->account_count; i++)
        if (snapshot->accounts[i].stack == stack &&
            snapshot->accounts[i].allocation_count > snapshot->accounts[i].live.count)
            return true;
    return false;
}

/* Whether the line that called the model has also been reached in another way. */
static bool has_other_callers(const struct cmt_sites *sites, uint32_t stack)
{
    uint32_t call = cmt_sites_model_call(sites, stack);

    for (size_t i = 0; i < sites->snapshot->account_count; i++) {
        uint32_t own = sites->snapshot->accounts[i].stack, other = cmt_sites_model_call(sites, own);

        if (other != own && other != call &&
            sites->origins[other].site == sites->origins[call].site)
            return true;
    }
    return false;
}

static bool has_any_backward(const struct cmt_sites *sites)
{
    for (size_t i = 0; i < sites->snapshot->account_count; i++)
        if (sites->origins[sites->snapshot->accounts[i].stack].purpose == CMT_PURPOSE_GRADIENTS)
            return true;
    return false;
}

static bool has_checkpointing(const struct cmt_sites *sites)
{
    const struct cmt_snapshot *snapshot = sites->snapshot;

    for (size_t i = 0; i < snapshot->frame_count; i++)
        if (snapshot->frames[i].file && sites->roles[i] != CMT_ROLE_USER &&
            cmt_names_contain_any(snapshot->frames[i].file, "/checkpoint.py"))
            return true;
    return false;
}

/* Some programs train in evaluation mode, and some evaluate in training mode. */
static void judge_saved(const struct cmt_analysis *analysis, uint32_t saver,
                        struct cmt_training *training)
{
    const struct cmt_snapshot *snapshot = analysis->snapshot;
    size_t count = snapshot->recent_step_count;
    const struct cmt_recent_step *last = count > 1 ? &snapshot->recent_steps[count - 2] : NULL;
    struct saved in_training = sum_saved(snapshot, false), in_eval = sum_saved(snapshot, true);
    bool has_optimizer = snapshot->walk.optimizer_count, is_new = !has_run_before(snapshot, saver);
    bool last_had_none = last && !last->backward_count &&
                         last->number >= snapshot->steps.loop_start &&
                         snapshot->steps.evidence != CMT_EVIDENCE_LOOP;

    training->needs_no_backward =
        training->saves_in_eval ? last_had_none || (training->has_trained ? is_new : !has_optimizer)
                                : last_had_none && (training->has_trained || !has_optimizer);
    if (training->needs_no_backward)
        return;
    /* A teacher, or a model for reference, has only been put in evaluation mode. */
    if (in_training.bytes &&
        in_eval.bytes >=
            analysis->ledgers[snapshot->failure.device].in_use_bytes / TEACHER_ONE_IN &&
        learns_in_eval_mode(analysis))
        training->doubtful_saver = in_eval.stack;
    /* No layer is in training mode; or training went well, and now a new line calls the model. */
    else if (is_new &&
             ((in_eval.bytes && !in_training.bytes) ||
              (last && last->backward_count && !has_other_callers(&analysis->sites, saver))))
        training->doubtful_saver = saver;
}

struct cmt_training cmt_training_find(const struct cmt_analysis *analysis, uint32_t saver,
                                      bool knows_keepers)
{
    const struct cmt_snapshot *snapshot = analysis->snapshot;
    const struct cmt_device_kinds *kinds = &analysis->kinds.devices[snapshot->failure.device];
    size_t count = snapshot->recent_step_count;
    bool in_backward =
        analysis->sites.origins[snapshot->failure.stack].purpose == CMT_PURPOSE_GRADIENTS ||
        (count && snapshot->recent_steps[count - 1].backward_count);
    struct cmt_training training = {
        .has_trained = has_any_backward(&analysis->sites),
        .recomputes = has_checkpointing(&analysis->sites),
        .saves_in_eval = sum_saved(snapshot, true).bytes > sum_saved(snapshot, false).bytes,
    };

    /* A pass that ended in an exception says nothing of what would have followed it. */
    if (!in_backward && kinds->saved_bytes > kinds->exception_bytes)
        judge_saved(analysis, saver, &training);
    training.trains = !training.needs_no_backward &&
                      (in_backward || (knows_keepers ? kinds->saved_bytes : training.has_trained));
    training.before_backward = training.trains && !training.has_trained;
    return training;
}
