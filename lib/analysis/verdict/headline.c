#include "lib/analysis/verdict/headline.h"

#include <string.h>

#include "lib/base/order.h"
#include "lib/base/text.h"
#include "lib/snapshot/codes.h"

#define APPEND(inquiry, text, ...) \
    ((text) = cmt_phrases_join(text, "", CMT_WORDS(inquiry, __VA_ARGS__), (inquiry)->arena))

const char *cmt_headline_ledger(const struct cmt_inquiry *inquiry)
{
    const struct cmt_ledger *ledger = inquiry->ledger;
    const char *line = "";
    int64_t bytes;

    if (!ledger || inquiry->failure->memory == CMT_MEMORY_PINNED ||
        inquiry->failure->code != CMT_CODE_OUT_OF_MEMORY || ledger->total_bytes == CMT_UNKNOWN ||
        ledger->free_bytes == CMT_UNKNOWN)
        return NULL;
    for (enum cmt_ledger_row row = 0; row < CMT_ROW_COUNT; row++)
        if (cmt_ledger_row(ledger, row, &bytes) &&
            (bytes || row == CMT_ROW_IN_USE || row == CMT_ROW_FREE))
            line = cmt_phrases_join(line, " | ",
                                    cmt_phrases_join(cmt_ledger_rows[row].label, " ",
                                                     cmt_signed_size(bytes).text, inquiry->arena),
                                    inquiry->arena);
    return CMT_WORDS(inquiry, LEDGER, .name = line, .bytes = ledger->total_bytes);
}

static const char *describe_request(const struct cmt_inquiry *inquiry, const char *tensor)
{
    const struct cmt_failure *failure = inquiry->failure;
    const struct cmt_sites *sites = &inquiry->analysis->sites;
    const struct cmt_library *library = sites->origins[failure->stack].library;
    struct cmt_quantity size = cmt_signed_size((int64_t)failure->requested_bytes);
    enum cmt_sentence sentence = failure->operation == CMT_OPERATION_RESERVE
                                     ? CMT_SAY_ASKED_ADDRESSES
                                 : failure->memory == CMT_MEMORY_PINNED  ? CMT_SAY_ASKED_PINNED
                                 : failure->memory == CMT_MEMORY_MANAGED ? CMT_SAY_ASKED_MANAGED
                                 : tensor                                ? CMT_SAY_ASKED_TENSOR
                                                                         : CMT_SAY_ASKED;
    const char *text =
        cmt_inquiry_words(inquiry, sentence, CMT_FACTS(.name = size.text, .detail = tensor));

    /* Of a block that its allocator has not reported, we know only the pages taken so far. */
    if (inquiry->request_bytes > failure->requested_bytes)
        return CMT_WORDS(inquiry, ASKED_AT_LEAST, .bytes = inquiry->request_bytes);
    /* Most programs are PyTorch's, and their users need not be told so. */
    if (failure->allocator && sites->frameworks[failure->allocator] != &cmt_framework_pytorch)
        APPEND(inquiry, text, OF_ALLOCATOR, .allocator = failure->allocator);
    else if (!failure->allocator && library != &cmt_library_pytorch &&
             cmt_library_named(library->name))
        APPEND(inquiry, text, BY_LIBRARY, .name = library->name);
    return text;
}

static const char *describe_attempt(const struct cmt_inquiry *inquiry, const char *tensor)
{
    static const enum cmt_sentence attempts[CMT_OPERATION_COUNT] = {
        [CMT_OPERATION_INIT] = CMT_SAY_INIT_FAILED,
        [CMT_OPERATION_CONTEXT] = CMT_SAY_CONTEXT_FAILED,
        [CMT_OPERATION_POOL] = CMT_SAY_POOL_FAILED,
        [CMT_OPERATION_MODULE] = CMT_SAY_MODULE_FAILED,
        [CMT_OPERATION_LIMIT] = CMT_SAY_LIMIT_FAILED,
        [CMT_OPERATION_LAUNCH] = CMT_SAY_LAUNCH_FAILED,
    };
    const struct cmt_failure *failure = inquiry->failure;

    if (cmt_code_is_sticky(failure->code))
        return CMT_WORDS(inquiry, NOTICED_BY, .name = failure->api);
    if (attempts[failure->operation])
        return cmt_inquiry_words(inquiry, attempts[failure->operation],
                                 CMT_FACTS(.name = failure->api));
    return failure->has_request ? describe_request(inquiry, tensor)
                                : CMT_WORDS(inquiry, CALL_FAILED, .name = failure->api);
}

/*
 * A site may be in a helper or a model that many programs share. Returns the innermost part of the
 * stack that is in another file, in the folder of the program's script; or else the empty stack.
 */
static uint32_t find_own_caller(const struct cmt_sites *sites, uint32_t stack)
{
    const struct cmt_snapshot *snapshot = sites->snapshot;
    const char *script = NULL;

    for (uint32_t at = stack; at; at = snapshot->stacks[at].caller) {
        const struct cmt_frame *frame = &snapshot->frames[snapshot->stacks[at].frame];

        if (sites->roles[snapshot->stacks[at].frame] == CMT_ROLE_USER &&
            frame->language == CMT_LANGUAGE_PYTHON && frame->file && *frame->file == '/')
            script = frame->file;
    }
    for (uint32_t at = stack; script && at; at = snapshot->stacks[at].caller) {
        uint32_t site = sites->origins[at].site;
        const char *file = site == CMT_NONE ? NULL : snapshot->frames[site].file;

        if (file && !strncmp(file, script, (size_t)(cmt_text_basename(script) - script)) &&
            cmt_order_strings(file, snapshot->frames[sites->origins[stack].site].file))
            return at;
    }
    return CMT_STACK_EMPTY;
}

const char *cmt_headline_failure(const struct cmt_inquiry *inquiry)
{
    const struct cmt_failure *failure = inquiry->failure;
    const struct cmt_snapshot *snapshot = inquiry->snapshot;
    const struct cmt_sites *sites = &inquiry->analysis->sites;
    struct cmt_arena *arena = inquiry->arena;
    struct cmt_tensor tensor =
        cmt_tensors_describe(snapshot, &failure->description, failure->stack, arena);
    const char *node = cmt_sites_autograd_node(sites, failure->stack, arena);
    uint32_t caller = find_own_caller(sites, failure->stack);
    const char *text = cmt_code_name(failure->code);

    if (failure->code != CMT_CODE_OUT_OF_MEMORY)
        text = CMT_WORDS(inquiry, ERROR, .name = text, .count = failure->code);
    if (inquiry->device && failure->memory != CMT_MEMORY_PINNED)
        APPEND(inquiry, text, ON_GPU, .count = inquiry->device->ordinal);
    if (inquiry->job->process_count > 1 ||
        (snapshot->process.rank != CMT_NONE && snapshot->process.world_size != 1))
        APPEND(inquiry, text, IN_PROCESS, .name = cmt_job_process_name(inquiry->process, arena));
    if (snapshot->steps.count && !failure->state_is_later)
        APPEND(inquiry, text, IN_STEP, .count = snapshot->steps.count);
    text = cmt_phrases_join(text, ": ", describe_attempt(inquiry, tensor.text), arena);
    if (sites->origins[failure->stack].site != CMT_NONE)
        APPEND(inquiry, text, AT_PLACE, .stack = failure->stack);
    if (caller)
        APPEND(inquiry, text, CALLED_FROM, .stack = caller);
    if (tensor.module)
        APPEND(inquiry, text, IN_MODULE, .name = tensor.module);
    if (node && tensor.forward_stack &&
        sites->origins[tensor.forward_stack].site != sites->origins[failure->stack].site)
        APPEND(inquiry, text, IN_BACKWARD_OF, .name = node, .stack = tensor.forward_stack);
    else if (node)
        APPEND(inquiry, text, IN_BACKWARD, .name = node);
    return text;
}
