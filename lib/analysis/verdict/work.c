#include "lib/analysis/verdict/work.h"

#include <string.h>

#include "lib/analysis/sites/frame_names.h"
#include "lib/analysis/verdict/pipeline.h"
#include "lib/base/macros.h"

/* A loss makes this many copies of its logits: cast, shifted, normalised, and their gradients. */
#define MOST_COPIES 8
/* A result and its copies dwarf the rest of the batch's memory from this share of it. */
#define DWARFING_SHARE 0.6
/* No layer of a model is this wide, and nearly every vocabulary is. */
#define VOCABULARY_SIZE 30000
/* A batch of images has four dimensions, and these layers work on them. */
#define IMAGE_DIMENSIONS 4
#define IMAGE_LAYERS "Conv Upsample GroupNorm PixelShuffle SiLU ReLU"
/* These also take scratch space, which is a very wide matrix. */
#define CONVOLUTIONS "Conv1d Conv2d Conv3d ConvTranspose"
/* With these an optimizer computes its update. With others it makes its state. */
#define UPDATING_OPERATORS "_foreach sqrt div mul add pow"

bool cmt_work_holds(const struct cmt_work *work, uint64_t bytes, double share)
{
    return bytes && (double)bytes >= share * (double)work->total_bytes;
}

bool cmt_work_is_on_gpu(const struct cmt_snapshot *snapshot, const struct cmt_block *block)
{
    const struct cmt_account *account = &snapshot->accounts[block->account];

    return account->memory == CMT_MEMORY_DEVICE && account->device == snapshot->failure.device;
}

static bool has_model(const struct cmt_analysis *analysis)
{
    return analysis->kinds.devices[analysis->snapshot->failure.device].bytes[CMT_KIND_PARAMETERS];
}

static enum cmt_kind kind_of_request(const struct cmt_analysis *analysis, const char *operator_name)
{
    const struct cmt_snapshot *snapshot = analysis->snapshot;

    /* What has made weights so far is making one more, as a loop that casts them does. */
    for (size_t i = 0; i < snapshot->account_count; i++)
        if (snapshot->accounts[i].stack == snapshot->failure.stack &&
            analysis->kinds.of_account[i] == CMT_KIND_PARAMETERS)
            return CMT_KIND_PARAMETERS;
    switch (analysis->sites.origins[snapshot->failure.stack].purpose) {
    case CMT_PURPOSE_PARAMETERS:
        return CMT_KIND_PARAMETERS;
    case CMT_PURPOSE_CACHE:
        return CMT_KIND_KV_CACHE;
    case CMT_PURPOSE_OPTIMIZER:
        return operator_name && cmt_names_start_with_any(operator_name, UPDATING_OPERATORS)
                   ? CMT_KIND_TEMPORARIES
                   : CMT_KIND_OPTIMIZER;
    case CMT_PURPOSE_GRADIENTS:
    case CMT_PURPOSE_ACTIVATIONS:
        return CMT_KIND_ACTIVATIONS;
    default:
        return snapshot->failure.allocator && has_model(analysis) ? CMT_KIND_ACTIVATIONS
                                                                  : CMT_KIND_OTHER;
    }
}

static bool grows_with_batch(const struct cmt_analysis *analysis, size_t index)
{
    const struct cmt_snapshot *snapshot = analysis->snapshot;
    const struct cmt_block *block = &snapshot->blocks[index];
    const struct cmt_account *account = &snapshot->accounts[block->account];
    enum cmt_purpose purpose = analysis->sites.origins[account->stack].purpose;
    enum cmt_kind kind = analysis->kinds.of_block[index];

    if (!cmt_work_is_on_gpu(snapshot, block) || purpose == CMT_PURPOSE_OPTIMIZER)
        return false;
    return kind == CMT_KIND_ACTIVATIONS || kind == CMT_KIND_TEMPORARIES ||
           (kind == CMT_KIND_OTHER && purpose == CMT_PURPOSE_INPUTS && block->step &&
            block->step == snapshot->steps.count);
}

/* Shapes vote by their bytes. A matrix has often lost its batch dimension, and has no vote. */
static int64_t vote_for_one(const struct cmt_snapshot *snapshot, uint32_t shape, uint64_t bytes)
{
    uint64_t sizes[CMT_TENSOR_MAX_DIMENSIONS];

    if (cmt_tensors_sizes(&snapshot->shapes[shape], sizes) <= 2)
        return 0;
    return sizes[0] == 1 ? (int64_t)bytes : -(int64_t)bytes;
}

static bool is_float32(const char *dtype)
{
    return dtype && !strcmp(dtype, "float32");
}

static void split_by_kind(const struct cmt_analysis *analysis, uint64_t request_bytes,
                          struct cmt_work *work)
{
    const struct cmt_snapshot *snapshot = analysis->snapshot;
    const struct cmt_failure *failure = &snapshot->failure;
    const struct cmt_device_kinds *kinds = &analysis->kinds.devices[failure->device];
    const char *asked_dtype = snapshot->shapes[failure->description.shape].dtype;
    uint64_t most_bytes[CMT_KIND_COUNT] = {0}, most_of_all_bytes = request_bytes;

    memcpy(work->bytes, kinds->bytes, sizeof(work->bytes));
    work->total_bytes = analysis->ledgers[failure->device].in_use_bytes + request_bytes;
    work->bytes[work->asked] += most_bytes[work->asked] = request_bytes;
    work->stacks[work->asked] = failure->stack;
    work->allocator = failure->allocator;
    for (size_t i = 0; i < snapshot->account_count; i++) {
        const struct cmt_account *account = &snapshot->accounts[i];
        enum cmt_kind kind = analysis->kinds.of_account[i];

        if (account->memory != CMT_MEMORY_DEVICE || account->device != failure->device ||
            account->live.bytes <= most_bytes[kind])
            continue;
        most_bytes[kind] = account->live.bytes;
        work->stacks[kind] = account->stack;
        if (account->live.bytes > most_of_all_bytes) {
            most_of_all_bytes = account->live.bytes;
            work->allocator = account->allocator;
        }
    }
    work->has_float32_weights =
        is_float32(kinds->dtypes[CMT_KIND_PARAMETERS] || work->asked != CMT_KIND_PARAMETERS
                       ? kinds->dtypes[CMT_KIND_PARAMETERS]
                       : asked_dtype);
    work->has_float32_activations =
        work->has_float32_weights && is_float32(kinds->dtypes[CMT_KIND_ACTIVATIONS]);
    work->saved_bytes = kinds->saved_bytes;
    work->knows_keepers = snapshot->walk.outcome == CMT_WALK_COMPLETE ||
                          kinds->kept_bytes > analysis->ledgers[failure->device].in_use_bytes / 2;
}

static enum cmt_result_type type_of_result(const struct cmt_sites *sites,
                                           const struct cmt_result *result)
{
    const struct cmt_tensor *tensor = &result->tensor;
    size_t count = tensor->dimension_count;
    const char *module = tensor->module ? tensor->module : "";
    const char *layer = tensor->module_class ? tensor->module_class : "";
    const char *operator_name = tensor->operator_name ? tensor->operator_name : "";
    bool is_square = count > 1 && tensor->sizes[count - 1] == tensor->sizes[count - 2];
    bool is_image = cmt_names_contain_any(layer, CONVOLUTIONS) ||
                    (count >= IMAGE_DIMENSIONS && cmt_names_contain_any(layer, IMAGE_LAYERS));

    if (cmt_sites_passes_through(sites, result->stack, "/autoencoders/ /vae.py /autoencoder.py"))
        return CMT_RESULT_DECODED;
    /* A program's own decoder shows by its name. One of text has no images among its results. */
    if (is_image)
        return cmt_names_contain_any(module, "decoder vae") ? CMT_RESULT_DECODED : CMT_RESULT_OTHER;
    if (is_square && count > 2 &&
        (cmt_names_contain_any(operator_name, "matmul bmm softmax attention einsum") ||
         strstr(layer, "Attention")))
        return CMT_RESULT_ATTENTION;
    if (strstr(module, "lm_head"))
        return CMT_RESULT_LOGITS;
    return count > 1 && !is_square && tensor->sizes[count - 1] >= VOCABULARY_SIZE &&
                   (*layer || tensor->forward_stack ||
                    cmt_names_contain_any(operator_name, "cross_entropy softmax logsumexp"))
               ? CMT_RESULT_LOGITS
               : CMT_RESULT_OTHER;
}

/* Copies in another precision are half the size. */
static void find_result(const struct cmt_analysis *analysis, uint64_t request_bytes,
                        struct cmt_work *work, struct cmt_arena *arena)
{
    const struct cmt_snapshot *snapshot = analysis->snapshot;
    const struct cmt_description *description = &snapshot->failure.description;
    uint64_t largest_bytes = request_bytes, bytes = 0, count = 0;
    uint32_t stack = snapshot->failure.stack;

    for (size_t i = 0; i < snapshot->block_count; i++) {
        const struct cmt_block *block = &snapshot->blocks[i];

        if (block->size_bytes / 2 > largest_bytes && grows_with_batch(analysis, i)) {
            largest_bytes = block->size_bytes;
            description = &block->description;
            stack = snapshot->accounts[block->account].stack;
        }
    }
    for (size_t i = 0; i < snapshot->block_count; i++) {
        if (snapshot->blocks[i].size_bytes > largest_bytes / 3 && grows_with_batch(analysis, i)) {
            bytes += snapshot->blocks[i].size_bytes;
            count++;
        }
    }
    bytes += request_bytes;
    /* A gradient is as large as the result that it is of, and that is the line to change. */
    stack = description->forward_stack ? description->forward_stack : stack;
    if (count > MOST_COPIES || (double)bytes < DWARFING_SHARE * (double)work->batch_bytes)
        return;
    work->result = (struct cmt_result){bytes, stack, CMT_RESULT_OTHER,
                                       cmt_tensors_describe(snapshot, description, stack, arena)};
    work->result.type = type_of_result(&analysis->sites, &work->result);
    /* Many blocks of one size inside a model are the outputs of like layers. */
    if (work->result.type == CMT_RESULT_OTHER && work->result.tensor.module_class &&
        count > MOST_COPIES / 2)
        work->result = (struct cmt_result){0};
}

/* Layers fold the batch into other dimensions, but the largest input of the step still shows it. */
static bool input_is_one(const struct cmt_analysis *analysis)
{
    const struct cmt_snapshot *snapshot = analysis->snapshot;
    uint64_t sizes[CMT_TENSOR_MAX_DIMENSIONS], most_bytes = 0;
    bool is_one = false;

    for (size_t i = 0; i < snapshot->block_count; i++) {
        const struct cmt_block *block = &snapshot->blocks[i];
        enum cmt_kind kind = analysis->kinds.of_block[i];

        if (block->size_bytes > most_bytes && block->step + 1 >= snapshot->steps.count &&
            (kind == CMT_KIND_OTHER || kind == CMT_KIND_ACTIVATIONS) &&
            analysis->sites.origins[snapshot->accounts[block->account].stack].purpose ==
                CMT_PURPOSE_INPUTS &&
            cmt_tensors_sizes(&snapshot->shapes[block->description.shape], sizes) > 1) {
            most_bytes = block->size_bytes;
            is_one = sizes[0] == 1;
        }
    }
    return is_one;
}

static void measure_batch(const struct cmt_analysis *analysis, uint64_t request_bytes,
                          struct cmt_work *work, struct cmt_arena *arena)
{
    const struct cmt_snapshot *snapshot = analysis->snapshot;
    uint64_t asked_bytes = work->asked == CMT_KIND_ACTIVATIONS ? request_bytes : 0;
    int64_t votes = vote_for_one(snapshot, snapshot->failure.description.shape, asked_bytes);

    work->batch_bytes = asked_bytes;
    for (size_t i = 0; i < snapshot->block_count; i++) {
        const struct cmt_block *block = &snapshot->blocks[i];

        if (analysis->kinds.of_block[i] == CMT_KIND_PARAMETERS)
            work->largest_weight_bytes = CMT_MAX(work->largest_weight_bytes, block->size_bytes);
        if (!grows_with_batch(analysis, i))
            continue;
        work->batch_bytes += block->size_bytes;
        votes += vote_for_one(snapshot, block->description.shape, block->size_bytes);
    }
    work->batch_is_one = votes > 0 || input_is_one(analysis);
    find_result(analysis, asked_bytes, work, arena);
}

static void survey_weights(const struct cmt_analysis *analysis, struct cmt_work *work)
{
    const struct cmt_snapshot *snapshot = analysis->snapshot;
    const char *running = cmt_pipeline_running_model(snapshot);
    const struct cmt_block *largest = NULL;
    uint64_t counts[2] = {0}; /* in the running model, by whether their layer has run */

    for (size_t i = 0; i < snapshot->block_count; i++) {
        const struct cmt_block *block = &snapshot->blocks[i];

        if (analysis->kinds.of_block[i] != CMT_KIND_PARAMETERS ||
            !cmt_work_is_on_gpu(snapshot, block) || !block->description.instance)
            continue;
        if (!cmt_pipeline_is_idle(snapshot, running, block->description.instance)) {
            counts[snapshot->instances[block->description.instance].has_run]++;
        } else if (!work->training.trains) {
            work->idle_weight_bytes += block->size_bytes;
            if (!largest || block->size_bytes > largest->size_bytes)
                largest = block;
        }
    }
    work->idle_keeper = largest ? snapshot->keepers[largest->keeper].path : "";
    if (*running && counts[true] && snapshot->steps.count == 1)
        work->yet_to_keep_bytes =
            (work->saved_bytes + work->bytes[CMT_KIND_KV_CACHE]) / counts[true] * counts[false];
}

/* A cache that grows is copied to a larger one at each step. A server's is made once. */
static bool remakes_cache(const struct cmt_analysis *analysis)
{
    const struct cmt_snapshot *snapshot = analysis->snapshot;

    for (size_t i = 0; i < snapshot->block_count; i++)
        if (analysis->kinds.of_block[i] == CMT_KIND_KV_CACHE &&
            snapshot->blocks[i].step + 1 >= snapshot->steps.count)
            return true;
    return false;
}

/* A buffer that grows by joining has been through that line before. */
static bool joins_results(const struct cmt_analysis *analysis, const char *operator_name)
{
    const struct cmt_snapshot *snapshot = analysis->snapshot;

    if (!operator_name || snapshot->failure.description.instance ||
        !cmt_names_start_with_any(operator_name, "cat concat stack vstack hstack"))
        return false;
    for (size_t i = 0; i < snapshot->account_count; i++)
        if (snapshot->accounts[i].allocation_count &&
            cmt_sites_same_path(&analysis->sites, snapshot->accounts[i].stack,
                                snapshot->failure.stack))
            return false;
    return true;
}

struct cmt_work cmt_work_find(const struct cmt_analysis *analysis, uint64_t request_bytes,
                              struct cmt_arena *arena)
{
    const struct cmt_snapshot *snapshot = analysis->snapshot;
    const char *operator_name = cmt_tensors_operator(snapshot, snapshot->failure.stack, arena);
    struct cmt_work work = {.asked = kind_of_request(analysis, operator_name)};

    split_by_kind(analysis, request_bytes, &work);
    measure_batch(analysis, request_bytes, &work, arena);
    work.training =
        cmt_training_find(analysis, work.stacks[CMT_KIND_ACTIVATIONS], work.knows_keepers);
    survey_weights(analysis, &work);
    /* Until the first backward pass, two calls of a model may well be parts of one step. */
    if (!work.training.before_backward || !snapshot->walk.optimizer_count)
        work.larger = cmt_larger_step_find(snapshot, request_bytes, arena);
    work.joins_results = joins_results(analysis, operator_name);
    work.computes_loss =
        work.training.trains ||
        (operator_name && cmt_names_contain_any(operator_name, "loss cross_entropy")) ||
        cmt_sites_passes_through(&analysis->sites, snapshot->failure.stack, "/transformers/loss/");
    work.step_is_foreach = operator_name && strstr(operator_name, "_foreach");
    work.has_growing_cache =
        !work.training.trains && snapshot->steps.count > snapshot->steps.loop_start + 1 &&
        !work.larger.is_outlier &&
        cmt_work_holds(&work, work.bytes[CMT_KIND_KV_CACHE], CMT_WORK_MATTERS) &&
        remakes_cache(analysis);
    /* Each step of generation is larger than the last, whatever its input. */
    if (work.has_growing_cache)
        work.larger.ratio = 0;
    return work;
}
