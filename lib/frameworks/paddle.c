/* PaddlePaddle, whose arena by default grows by what is asked for. */
#include <string.h>

#include "lib/frameworks/frameworks.h"

static const char *setting(enum cmt_advice advice, const struct cmt_snapshot *snapshot,
                           struct cmt_arena *arena)
{
    const char *strategy = cmt_snapshot_variable(snapshot, "FLAGS_allocator_strategy");
    const char *limit = cmt_snapshot_variable(snapshot, "FLAGS_gpu_memory_limit_mb");

    if (advice == CMT_ADVICE_RAISE_LIMIT)
        return limit ? cmt_arena_printf(arena, ", which is %s", limit) : "";
    return strategy && strcmp(strategy, "auto_growth") != 0 ? "FLAGS_allocator_strategy=auto_growth"
                                                            : NULL;
}

const struct cmt_framework cmt_framework_paddle = {
    .name = "Paddle",
    .files = "/paddle/ libpaddle libphi",
    .allocator = "paddle",
    .block = "tensor",
    .cache = "Paddle's cache",
    .setting = setting,
    .advice[CMT_ADVICE_RAISE_LIMIT] = "raise or remove FLAGS_gpu_memory_limit_mb{setting}",
    .advice[CMT_ADVICE_TAKE_LESS] = "set {setting} so that Paddle takes memory only as it needs it",
    .advice[CMT_ADVICE_EMPTY_CACHE] = "call paddle.device.cuda.empty_cache() before {place}",
    .advice[CMT_ADVICE_FREE] = "find what keeps the tensors from {place}, such as a list or a "
                               "running total, and store x.item() or x.numpy()",
    .advice[CMT_ADVICE_NO_GRAD] = "run {place} under paddle.no_grad(): no backward pass follows it",
    .advice[CMT_ADVICE_NO_GRAD_IF] =
        "if no backward() needs gradients from {place}, run it under paddle.no_grad()",
    .advice[CMT_ADVICE_CHECKPOINT] =
        "recompute each layer's activations with paddle.distributed.fleet.utils.recompute",
    .advice[CMT_ADVICE_SET_DEVICE] =
        "call paddle.set_device(\"gpu:%d\" % local_rank) before {place}, and name no other GPU",
};
