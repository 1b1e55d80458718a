#include "lib/analysis/memory/kinds.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "lib/analysis/memory/tensors.h"
#include "lib/analysis/sites/frame_names.h"
#include "lib/base/macros.h"
#include "lib/base/order.h"
#include "lib/base/units.h"

/* The operators with which an optimizer makes its state. All else that it makes is temporary. */
#define STATE_OPERATORS "zeros full ones empty clone to _to_copy new_ scalar_tensor"
#define COMMUNICATION_FILES \
    "torch/nn/parallel/distributed.py /distributed_c10d.py /_fsdp_collectives.py"
#define CACHE_NAMES \
    "kv_cache past_key_value past_kv key_cache value_cache .k_cache .v_cache .cache_k .cache_v"

/* More dtypes than this in one kind on one device are not told apart. */
#define MAX_DTYPES 8

static const struct {
    const char *code;
    const char *words;
} names[CMT_KIND_COUNT] = {
    [CMT_KIND_OTHER] = {"other", "other"},
    [CMT_KIND_PARAMETERS] = {"parameters", "parameters"},
    [CMT_KIND_GRADIENTS] = {"gradients", "gradients"},
    [CMT_KIND_OPTIMIZER] = {"optimizer", "optimizer state"},
    [CMT_KIND_BUFFERS] = {"buffers", "buffers"},
    [CMT_KIND_ACTIVATIONS] = {"activations", "activations"},
    [CMT_KIND_KV_CACHE] = {"kv_cache", "key-value cache"},
    [CMT_KIND_TEMPORARIES] = {"temporaries", "temporaries"},
    [CMT_KIND_COMMUNICATION] = {"communication", "communication"},
};

const char *cmt_kind_code(enum cmt_kind kind)
{
    return names[kind].code;
}

const char *cmt_kind_words(enum cmt_kind kind)
{
    return names[kind].words;
}

/* What an account's stack says. */
struct guess {
    enum cmt_kind kind;
    bool in_failing_call;
    uint64_t bytes[CMT_KIND_COUNT]; /* of its blocks, once they have their kinds */
};

struct dtype_tally {
    const char *dtype;
    uint64_t bytes;
};

struct sorting {
    const struct cmt_sites *sites;
    const struct cmt_snapshot *snapshot;
    struct cmt_arena *scratch;
    struct guess *guesses;     /* one for each account */
    bool *is_cache_path;       /* one for each keeper */
    uint64_t *parameter_sizes; /* sorted */
    size_t parameter_count;
    struct dtype_tally (*dtypes)[CMT_KIND_COUNT][MAX_DTYPES]; /* for each device */
};

/* The stack without the native frames inside its innermost Python frame. */
static uint32_t python_part(const struct cmt_snapshot *snapshot, uint32_t stack)
{
    while (stack && snapshot->frames[snapshot->stacks[stack].frame].language != CMT_LANGUAGE_PYTHON)
        stack = snapshot->stacks[stack].caller;
    return stack;
}

/* An optimizer's step may call back into the program, which then runs a whole forward pass. */
static enum cmt_kind kind_in_optimizer(struct sorting *sorting, uint32_t stack)
{
    const struct cmt_snapshot *snapshot = sorting->snapshot;
    uint32_t python = python_part(snapshot, stack);

    if (python && cmt_frame_classify(snapshot, snapshot->stacks[python].frame).purpose !=
                      CMT_PURPOSE_OPTIMIZER)
        return CMT_KIND_ACTIVATIONS;

    const char *operator_name = cmt_tensors_operator(snapshot, stack, sorting->scratch);

    return !operator_name || cmt_names_start_with_any(operator_name, STATE_OPERATORS)
               ? CMT_KIND_OPTIMIZER
               : CMT_KIND_TEMPORARIES;
}

static bool communicates(const struct sorting *sorting, uint32_t stack)
{
    const struct cmt_snapshot *snapshot = sorting->snapshot;
    uint32_t python = python_part(snapshot, stack);
    const char *file = python ? snapshot->frames[snapshot->stacks[python].frame].file : NULL;

    return strcmp(sorting->sites->origins[stack].library->name, "NCCL") == 0 ||
           (file && cmt_names_contain_any(file, COMMUNICATION_FILES));
}

static enum cmt_kind kind_of_stack(struct sorting *sorting, uint32_t stack)
{
    if (communicates(sorting, stack))
        return CMT_KIND_COMMUNICATION;
    switch (sorting->sites->origins[stack].purpose) {
    case CMT_PURPOSE_PARAMETERS:
        return CMT_KIND_PARAMETERS;
    case CMT_PURPOSE_ACTIVATIONS:
        return CMT_KIND_ACTIVATIONS;
    case CMT_PURPOSE_GRADIENTS:
        return CMT_KIND_GRADIENTS;
    case CMT_PURPOSE_OPTIMIZER:
        return kind_in_optimizer(sorting, stack);
    case CMT_PURPOSE_CACHE:
        return CMT_KIND_KV_CACHE;
    default:
        return CMT_KIND_OTHER;
    }
}

static bool is_in_failing_call(const struct cmt_sites *sites, uint32_t stack)
{
    const struct cmt_snapshot *snapshot = sites->snapshot;
    const struct cmt_failure *failure = &snapshot->failure;
    uint32_t python = python_part(snapshot, stack);

    if (!failure->number || failure->state_is_later || !python ||
        sites->origins[stack].purpose == CMT_PURPOSE_WORKSPACE)
        return false;
    return python == python_part(snapshot, failure->stack) ||
           (sites->origins[stack].purpose == CMT_PURPOSE_GRADIENTS &&
            sites->origins[failure->stack].purpose == CMT_PURPOSE_GRADIENTS);
}

static int prepare(struct sorting *sorting)
{
    const struct cmt_snapshot *snapshot = sorting->snapshot;
    struct cmt_arena *scratch = sorting->scratch;

    sorting->guesses = CMT_ARENA_NEW(scratch, struct guess, snapshot->account_count);
    sorting->is_cache_path = CMT_ARENA_NEW(scratch, bool, snapshot->keeper_count);
    sorting->parameter_sizes = CMT_ARENA_NEW(scratch, uint64_t, snapshot->block_count);
    sorting->dtypes = cmt_arena_array(scratch, snapshot->device_count, sizeof(*sorting->dtypes));
    if (scratch->failed)
        return -ENOMEM;
    for (size_t i = 0; i < snapshot->account_count; i++) {
        uint32_t stack = snapshot->accounts[i].stack;

        sorting->guesses[i].kind = kind_of_stack(sorting, stack);
        sorting->guesses[i].in_failing_call = is_in_failing_call(sorting->sites, stack);
    }
    for (size_t i = 0; i < snapshot->keeper_count; i++)
        sorting->is_cache_path[i] = cmt_names_contain_any(snapshot->keepers[i].path, CACHE_NAMES);
    for (size_t i = 0; i < snapshot->block_count; i++)
        if (sorting->guesses[snapshot->blocks[i].account].kind == CMT_KIND_PARAMETERS)
            sorting->parameter_sizes[sorting->parameter_count++] = snapshot->blocks[i].size_bytes;
    qsort(sorting->parameter_sizes, sorting->parameter_count, sizeof(uint64_t), cmt_order_sizes);
    return 0;
}

/* Whether a walk would have given this block a keeper, if any object of Python's kept it. */
static bool was_looked_for(const struct cmt_snapshot *snapshot, const struct cmt_block *block)
{
    return snapshot->walk.outcome == CMT_WALK_COMPLETE &&
           block->born_ms <= snapshot->walk.time_ns / CMT_MILLISECOND_NS;
}

/*
 * Until a backward pass ends, the gradients that will stay are mixed with those on their way
 * between layers. One that stays has the size of a parameter.
 */
static enum cmt_kind guess_kind(const struct sorting *sorting, const struct cmt_block *block)
{
    const struct guess *guess = &sorting->guesses[block->account];

    if (guess->kind == CMT_KIND_GRADIENTS && guess->in_failing_call &&
        !bsearch(&block->size_bytes, sorting->parameter_sizes, sorting->parameter_count,
                 sizeof(uint64_t), cmt_order_sizes))
        return CMT_KIND_TEMPORARIES;
    return guess->kind;
}

static enum cmt_kind kind_of_block(const struct sorting *sorting, const struct cmt_block *block)
{
    const struct guess *guess = &sorting->guesses[block->account];
    enum cmt_kind kind = sorting->snapshot->keepers[block->keeper].kind;

    if (sorting->is_cache_path[block->keeper] && kind != CMT_KIND_PARAMETERS &&
        !(sorting->snapshot->keepers[block->keeper].traits & CMT_KEEPER_THROUGH_GRAPH))
        return CMT_KIND_KV_CACHE;
    if (kind != CMT_KIND_OTHER)
        return kind;
    if (!block->keeper && !was_looked_for(sorting->snapshot, block))
        return guess_kind(sorting, block);
    if (!block->keeper && guess->in_failing_call && guess->kind != CMT_KIND_COMMUNICATION)
        return CMT_KIND_TEMPORARIES;
    /* Where tensors have shapes, a block with neither a shape nor a keeper is some workspace. */
    if (!block->keeper && !block->description.shape && sorting->snapshot->shape_count > 1 &&
        guess->kind == CMT_KIND_ACTIVATIONS)
        return CMT_KIND_OTHER;
    /* No module or optimizer holds it, whatever its stack suggests. */
    if (guess->kind == CMT_KIND_GRADIENTS || guess->kind == CMT_KIND_OPTIMIZER)
        return guess->in_failing_call ? CMT_KIND_TEMPORARIES : CMT_KIND_OTHER;
    return guess->kind == CMT_KIND_PARAMETERS ? CMT_KIND_OTHER : guess->kind;
}

static void tally_dtype(struct dtype_tally *tallies, const char *dtype, uint64_t bytes)
{
    for (size_t i = 0; *dtype && i < MAX_DTYPES; i++) {
        if (!tallies[i].dtype || strcmp(tallies[i].dtype, dtype) == 0) {
            tallies[i] = (struct dtype_tally){dtype, tallies[i].bytes + bytes};
            return;
        }
    }
}

static const char *main_dtype(const struct dtype_tally *tallies, uint64_t total_bytes)
{
    const struct dtype_tally *heaviest = tallies;

    for (size_t i = 1; i < MAX_DTYPES; i++)
        heaviest = tallies[i].bytes > heaviest->bytes ? &tallies[i] : heaviest;
    return heaviest->bytes > total_bytes / 2 ? heaviest->dtype : NULL;
}

static bool is_on_device(const struct cmt_account *account)
{
    return account->memory == CMT_MEMORY_DEVICE && account->device != CMT_NONE;
}

static void add_block(struct sorting *sorting, const struct cmt_block *block, enum cmt_kind kind,
                      struct cmt_device_kinds *devices)
{
    const struct cmt_snapshot *snapshot = sorting->snapshot;
    const struct cmt_account *account = &snapshot->accounts[block->account];
    uint32_t traits = snapshot->keepers[block->keeper].traits;
    uint64_t bytes = block->size_bytes;

    sorting->guesses[block->account].bytes[kind] += bytes;
    if (!is_on_device(account))
        return;

    struct cmt_device_kinds *device = &devices[account->device];

    tally_dtype(sorting->dtypes[account->device][kind],
                snapshot->shapes[block->description.shape].dtype, bytes);
    if (block->keeper)
        device->kept_bytes += bytes;
    else if (was_looked_for(snapshot, block) && sorting->guesses[block->account].in_failing_call)
        device->own_work_bytes += bytes;
    if ((traits & CMT_KEEPER_EXCEPTION) && !(traits & CMT_KEEPER_UNREACHABLE))
        device->exception_bytes += bytes;
    device->saved_bytes += traits & CMT_KEEPER_SAVED ? bytes : 0;
}

/* Returns its heaviest kind. Blocks that the dump has left out go by their stack. */
static enum cmt_kind add_account(const struct cmt_account *account, struct guess *guess,
                                 struct cmt_device_kinds *devices)
{
    enum cmt_kind heaviest = guess->kind;
    uint64_t listed_bytes = 0;

    for (size_t kind = 0; kind < CMT_KIND_COUNT; kind++)
        listed_bytes += guess->bytes[kind];
    guess->bytes[guess->kind] += account->live.bytes - CMT_MIN(listed_bytes, account->live.bytes);
    for (size_t kind = 0; kind < CMT_KIND_COUNT; kind++) {
        heaviest = guess->bytes[kind] > guess->bytes[heaviest] ? kind : heaviest;
        if (is_on_device(account))
            devices[account->device].bytes[kind] += guess->bytes[kind];
    }
    return heaviest;
}

int cmt_kinds_find(const struct cmt_sites *sites, struct cmt_arena *arena, struct cmt_kinds *kinds)
{
    CMT_SCRATCH_ARENA(scratch);
    const struct cmt_snapshot *snapshot = sites->snapshot;
    struct sorting sorting = {.sites = sites, .snapshot = snapshot, .scratch = &scratch};
    uint8_t *of_block = CMT_ARENA_NEW(arena, uint8_t, snapshot->block_count);
    uint8_t *of_account = CMT_ARENA_NEW(arena, uint8_t, snapshot->account_count);
    struct cmt_device_kinds *devices =
        CMT_ARENA_NEW(arena, struct cmt_device_kinds, snapshot->device_count);

    if (!of_block || !of_account || !devices || prepare(&sorting))
        return -ENOMEM;
    for (size_t i = 0; i < snapshot->block_count; i++) {
        of_block[i] = kind_of_block(&sorting, &snapshot->blocks[i]);
        add_block(&sorting, &snapshot->blocks[i], of_block[i], devices);
    }
    for (size_t i = 0; i < snapshot->account_count; i++)
        of_account[i] = add_account(&snapshot->accounts[i], &sorting.guesses[i], devices);
    for (size_t i = 0; i < snapshot->device_count; i++)
        for (size_t kind = 0; kind < CMT_KIND_COUNT; kind++)
            devices[i].dtypes[kind] = main_dtype(sorting.dtypes[i][kind], devices[i].bytes[kind]);
    *kinds =
        (struct cmt_kinds){snapshot->walk.outcome != CMT_WALK_NONE, of_block, of_account, devices};
    return scratch.failed ? -ENOMEM : 0;
}
