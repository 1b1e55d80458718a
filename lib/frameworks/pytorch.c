/* PyTorch and its caching allocator. */
#include <string.h>

#include "lib/base/text.h"
#include "lib/base/units.h"
#include "lib/frameworks/frameworks.h"

/* The older name wins where both are set. */
static const char *variable_name(const struct cmt_snapshot *snapshot)
{
    return !cmt_snapshot_variable(snapshot, "PYTORCH_CUDA_ALLOC_CONF") &&
                   cmt_snapshot_variable(snapshot, "PYTORCH_ALLOC_CONF")
               ? "PYTORCH_ALLOC_CONF"
               : "PYTORCH_CUDA_ALLOC_CONF";
}

/* The user's options, each with a comma after it, and without the spaces that PyTorch ignores. */
static const char *read_options(const struct cmt_snapshot *snapshot, struct cmt_arena *arena)
{
    const char *value = cmt_snapshot_variable(snapshot, variable_name(snapshot));
    char *options = value ? CMT_ARENA_NEW(arena, char, strlen(value) + sizeof(",")) : NULL;
    size_t length = 0;

    for (; options && *value; value++)
        if (!strchr(" \t\r\n", *value))
            options[length++] = *value;
    if (length && options[length - 1] != ',')
        options[length] = ',';
    return options ? options : "";
}

/* An assignment to paste into a shell: `options` without `key`, and then `added`. */
static const char *assignment(const struct cmt_snapshot *snapshot, const char *options,
                              const char *key, const char *added, struct cmt_arena *arena)
{
    const char *old = strstr(options, key);
    const char *value = old ? cmt_arena_printf(arena, "%.*s%s%s", (int)(old - options), options,
                                               strchr(old, ',') + 1, added)
                            : cmt_arena_printf(arena, "%s%s", options, added);

    return cmt_arena_printf(arena, "%s=%s", variable_name(snapshot),
                            cmt_text_shell_word(arena, value));
}

static const char *setting(enum cmt_advice advice, const struct cmt_snapshot *snapshot,
                           struct cmt_arena *arena)
{
    const char *options = read_options(snapshot, arena);
    bool expandable = strstr(options, "expandable_segments:True");

    if (advice != CMT_ADVICE_RAISE_LIMIT)
        return expandable || strstr(options, "backend:cudaMallocAsync")
                   ? NULL
                   : assignment(snapshot, options,
                                "expandable_segments:", "expandable_segments:True", arena);
    if (expandable && strstr(options, "expandable_segments_reserve"))
        return cmt_arena_printf(arena,
                                "raise or remove expandable_segments_reserve in %s: it limits how "
                                "far a segment can grow",
                                variable_name(snapshot));
    if (strstr(options, "per_process_memory_fraction"))
        return cmt_arena_printf(arena, "raise or remove per_process_memory_fraction in %s",
                                variable_name(snapshot));
    return "raise or remove the limit: torch.cuda.set_per_process_memory_fraction(1.0)";
}

const struct cmt_framework cmt_framework_pytorch = {
    .name = "PyTorch",
    .allocator = "pytorch",
    .block = "tensor",
    .cache = "PyTorch's cache",
    .small_request_bytes = CMT_MIB,
    .small_region_bytes = 2 * CMT_MIB,
    .page_bytes = 20 * CMT_MIB,
    .has_no_size = true,
    .setting = setting,
    .advice[CMT_ADVICE_EXPAND] = "{setting}",
    .advice[CMT_ADVICE_EXPAND_AND_EMPTY] =
        "set {setting} and call torch.cuda.empty_cache() before {place}",
    .advice[CMT_ADVICE_RAISE_LIMIT] = "{setting}",
    .advice[CMT_ADVICE_EMPTY_CACHE] = "call torch.cuda.empty_cache() before {place}",
    .advice[CMT_ADVICE_EMPTY_IN_PEER] =
        "call torch.cuda.empty_cache() in {process} before it leaves the GPU to the others",
    .advice[CMT_ADVICE_FREE] = "find what keeps the tensors from {place}, such as a list or a "
                               "running total, and store x.item() or x.detach().cpu()",
    .advice[CMT_ADVICE_LOAD_ON_CPU] = "add map_location=\"cpu\" to the torch.load at {place}, so "
                                      "that the checkpoint takes no GPU memory",
    .advice[CMT_ADVICE_NO_GRAD] = "run {place} under torch.no_grad(): no backward pass follows it",
    .advice[CMT_ADVICE_NO_GRAD_IF] =
        "if no backward() needs gradients from {place}, run it under torch.no_grad()",
    .advice[CMT_ADVICE_FUSE] =
        "give the optimizer fused=True or foreach=False, so that its step makes no more copies",
    .advice[CMT_ADVICE_FUSE_ONLY] =
        "give the optimizer fused=True, so that its step makes no copies",
    .advice[CMT_ADVICE_CHECKPOINT] =
        "recompute each layer's activations with torch.utils.checkpoint",
    .advice[CMT_ADVICE_CHECKPOINT_IN_EVAL] =
        "turn on gradient checkpointing for the layers at {line}, and call train() on their model: "
        "they are in eval mode, in which many models skip it",
    .advice[CMT_ADVICE_CHUNK_ATTENTION] =
        "use torch.nn.functional.scaled_dot_product_attention at {place}, which does not store the "
        "whole matrix",
    .advice[CMT_ADVICE_HALVE_WEIGHTS] =
        "use torch.bfloat16 for the weights at {line}: they are float32",
    .advice[CMT_ADVICE_MIX_PRECISION] =
        "run the forward pass under torch.autocast(\"cuda\", torch.bfloat16): the activations are "
        "float32",
    .advice[CMT_ADVICE_SET_DEVICE] =
        "call torch.cuda.set_device(local_rank) before {place}, and name no other GPU there",
    .advice[CMT_ADVICE_CHECK_SIZE] =
        "check the shapes (a mistaken broadcast?) at {place}; if that much is meant, work on it in "
        "pieces",
    .advice[CMT_ADVICE_PIN_LESS] = "pin less at {place}; in a DataLoader, pin_memory=False",
};
