#include "lib/analysis/verdict/training.h"

#include "lib/analysis/sites/frame_names.h"

/* What layers in evaluation mode, or those in training mode, have saved for a backward pass. */
static uint64_t sum_saved(const struct cmt_snapshot *snapshot, bool in_eval_mode)
{
    uint64_t bytes = 0;

    for (size_t i = 0; i < snapshot->block_count; i++) {
        const struct cmt_block *block = &snapshot->blocks[i];

        if (snapshot->keepers[block->keeper].traits & CMT_KEEPER_SAVED &&
            block->description.instance &&
            snapshot->instances[block->description.instance].in_eval_mode == in_eval_mode)
            bytes += block->size_bytes;
    }
    return bytes;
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

/* Some programs train in evaluation mode, and some evaluate in training mode. */
void cmt_training_find(const struct cmt_analysis *analysis, struct cmt_work *work)
{
    const struct cmt_snapshot *snapshot = analysis->snapshot;
    size_t count = snapshot->recent_step_count;
    const struct cmt_recent_step *now = count ? &snapshot->recent_steps[count - 1] : NULL;
    const struct cmt_recent_step *last = count > 1 ? &snapshot->recent_steps[count - 2] : NULL;
    uint64_t training_bytes = sum_saved(snapshot, false);
    uint32_t saver = work->stacks[CMT_KIND_ACTIVATIONS];
    bool has_trained = false, in_backward, last_had_none;

    for (size_t i = 0; i < snapshot->account_count; i++)
        has_trained |=
            analysis->sites.origins[snapshot->accounts[i].stack].purpose == CMT_PURPOSE_GRADIENTS;
    in_backward =
        analysis->sites.origins[snapshot->failure.stack].purpose == CMT_PURPOSE_GRADIENTS ||
        (now && now->backward_count);
    last_had_none = last && !last->backward_count && last->number >= snapshot->steps.loop_start &&
                    snapshot->steps.evidence != CMT_EVIDENCE_LOOP;
    work->saves_in_eval = sum_saved(snapshot, true) > training_bytes;
    if (work->saved_bytes && !in_backward)
        work->needs_no_backward =
            work->saves_in_eval ? last_had_none || (has_trained ? !has_run_before(snapshot, saver)
                                                                : !snapshot->walk.optimizer_count)
                                : last_had_none && (has_trained || !snapshot->walk.optimizer_count);
    /*
     * No layer is in training mode; or a teacher has only been put in evaluation mode; or training
     * went well, and now a new line calls the model.
     */
    if (work->saved_bytes && !in_backward && !work->needs_no_backward &&
        !has_run_before(snapshot, saver))
        work->may_need_no_backward =
            (work->saves_in_eval && (!training_bytes || learns_in_eval_mode(analysis))) ||
            (last && last->backward_count && !has_other_callers(&analysis->sites, saver));
    work->has_trained = has_trained;
    work->trains = !work->needs_no_backward &&
                   (in_backward || (work->knows_keepers ? work->saved_bytes : has_trained));
    for (size_t i = 0; i < snapshot->frame_count; i++)
        work->recomputes |= snapshot->frames[i].file &&
                            cmt_names_contain_any(snapshot->frames[i].file, "/checkpoint.py") &&
                            analysis->sites.roles[i] != CMT_ROLE_USER;
}
