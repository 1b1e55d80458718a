/* Memory that piled up: at the program's sites, or in the driver with no call to show for it. */
#include "lib/analysis/rules/inquiry.h"
#include "lib/base/text.h"
#include "lib/snapshot/codes.h"

#define GRANULE_BYTES (2 * CMT_MIB)
#define LEAKS_NAMED 4
#define LOADING_NS (3 * CMT_SECOND_NS)

static bool is_on_failing_gpu(const struct cmt_inquiry *inquiry, const struct cmt_leak *leak)
{
    return leak->owner->memory == CMT_MEMORY_DEVICE &&
           leak->owner->device == inquiry->failure->device && !leak->freed;
}

/* Whether the program has launched a kernel or freed a block for every two that piled up. */
static bool has_worked(const struct cmt_inquiry *inquiry, const struct cmt_leak *leak)
{
    const struct cmt_device *device = inquiry->device;
    const struct cmt_owners *owners = &inquiry->analysis->owners;
    uint64_t work = device->launch_count + device->allocation_count;

    for (size_t i = 0; i < owners->library_count; i++)
        if (owners->libraries[i].device == inquiry->failure->device)
            work -= CMT_MIN(work, owners->libraries[i].amount.count);
    return work >= leak->amount.count / 2;
}

struct cmt_suspicion cmt_weigh_leak(const struct cmt_inquiry *inquiry)
{
    struct cmt_suspicion suspicion = {.ceiling = CMT_CONFIDENCE_HIGH};

    for (size_t i = 0; i < inquiry->leaks.count; i++) {
        const struct cmt_leak *leak = &inquiry->leaks.items[i];

        if (!is_on_failing_gpu(inquiry, leak))
            continue;
        suspicion.bytes += CMT_MIN(leak->growth.gained_bytes, leak->amount.bytes);
        /* An arena also grows when it is only badly packed, and so does data being loaded. */
        if (leak->owner->library->opaque ||
            (leak->growth.end_ns - leak->growth.start_ns < LOADING_NS &&
             !has_worked(inquiry, leak)))
            suspicion.ceiling = CMT_CONFIDENCE_MEDIUM;
    }
    if (inquiry->piles.likely_bytes > suspicion.bytes)
        suspicion.ceiling = CMT_CONFIDENCE_MEDIUM;
    suspicion.bytes += inquiry->piles.likely_bytes;
    return suspicion;
}

static void advise_on_leak(struct cmt_inquiry *inquiry, uint32_t stack,
                           const struct cmt_library *library)
{
    enum cmt_purpose purpose = inquiry->analysis->sites.origins[stack].purpose;
    const char *place = cmt_inquiry_place(inquiry, stack);

    cmt_evidence(inquiry,
                 "that is where the memory was allocated; what keeps it may be another line");
    if (purpose == CMT_PURPOSE_CACHE) {
        cmt_advise(inquiry, "bound the cache that grows at %s", place);
    } else if (library != &cmt_library_pytorch) {
        cmt_advise(inquiry, "free what %s allocates once it has been used, or reuse one buffer",
                   place);
    } else {
        cmt_advise(inquiry, "find the list or running total that keeps these tensors, and store "
                            "x.item() or x.detach().cpu()");
        if (purpose == CMT_PURPOSE_ACTIVATIONS)
            cmt_advise(
                inquiry,
                "evaluate under torch.no_grad(): a loss that is kept keeps all of its activations");
    }
}

static void explain_pile(struct cmt_inquiry *inquiry, uint64_t bytes)
{
    const struct cmt_account *account = inquiry->piles.largest;

    cmt_summarize(inquiry, "%s piled up, a block for each turn of a loop, and was never freed",
                  CMT_SIZE(bytes));
    cmt_evidence(inquiry,
                 "%s holds %s in %" PRIu64 " blocks, while the rest of the loop frees its own",
                 cmt_inquiry_place(inquiry, account->stack), CMT_SIZE(account->live.bytes),
                 account->live.count);
    advise_on_leak(inquiry, account->stack, cmt_owners_library(&inquiry->analysis->sites, account));
}

void cmt_explain_leak(struct cmt_inquiry *inquiry, uint64_t bytes)
{
    const struct cmt_leak *first = NULL;
    size_t count = 0;

    if (inquiry->piles.likely_bytes > bytes / 2) {
        explain_pile(inquiry, bytes);
        return;
    }
    for (size_t i = 0; i < inquiry->leaks.count && count < LEAKS_NAMED; i++) {
        const struct cmt_leak *leak = &inquiry->leaks.items[i];

        if (!is_on_failing_gpu(inquiry, leak))
            continue;
        first = first ? first : leak;
        count++;
        cmt_evidence(inquiry, "%s has grown to %s in %" PRIu64 " block%s%s",
                     cmt_inquiry_place(inquiry, leak->stack), CMT_SIZE(leak->amount.bytes),
                     leak->amount.count, cmt_plural(leak->amount.count),
                     leak != first && leak->group == first->group ? ", in step with it" : "");
    }
    if (!first)
        return;
    cmt_summarize(inquiry, "%s piled up steadily over %s and was never freed", CMT_SIZE(bytes),
                  cmt_duration(first->growth.end_ns - first->growth.start_ns).text);
    advise_on_leak(inquiry, first->stack, first->owner->library);
}

struct cmt_suspicion cmt_weigh_driver_overhead(const struct cmt_inquiry *inquiry)
{
    uint64_t bytes = inquiry->ledger->overhead_bytes;

    if (cmt_inquiry_unexplained_is_ours(inquiry))
        return (struct cmt_suspicion){cmt_inquiry_unlisted_bytes(inquiry), CMT_CONFIDENCE_MEDIUM,
                                      false};
    if (bytes == CMT_UNKNOWN)
        return (struct cmt_suspicion){0};
    /* Managed memory that has moved to the GPU is in NVML's figure, and is the program's data. */
    bytes -= CMT_MIN(bytes, cmt_inquiry_context_bytes(inquiry) + inquiry->analysis->managed_bytes);
    return (struct cmt_suspicion){
        bytes, inquiry->ledger->reserve_is_partial ? CMT_CONFIDENCE_MEDIUM : CMT_CONFIDENCE_HIGH,
        false};
}

/* An estimate: the driver rounds larger allocations up to whole granules. */
static uint64_t rounding_bytes(const struct cmt_inquiry *inquiry)
{
    const struct cmt_snapshot *snapshot = inquiry->snapshot;
    uint64_t bytes = 0;

    for (size_t i = 0; i < snapshot->block_count; i++) {
        const struct cmt_block *block = &snapshot->blocks[i];
        const struct cmt_account *account = &snapshot->accounts[block->account];

        if (account->kind == CMT_BLOCK_PLAIN && account->memory == CMT_MEMORY_DEVICE &&
            account->device == inquiry->failure->device && block->size_bytes > GRANULE_BYTES / 2)
            bytes += (GRANULE_BYTES - block->size_bytes % GRANULE_BYTES) % GRANULE_BYTES;
    }
    return bytes;
}

static size_t name_contexts(struct cmt_inquiry *inquiry, uint32_t *last_stack)
{
    size_t count = 0;

    for (size_t i = 0; i < inquiry->snapshot->context_count; i++) {
        const struct cmt_context *context = &inquiry->snapshot->contexts[i];

        if (context->live && context->device == inquiry->failure->device) {
            *last_stack = context->stack;
            count++;
        }
    }
    if (count > 1)
        cmt_evidence(inquiry, "the process has %zu contexts on this GPU, the latest from %s", count,
                     cmt_inquiry_place(inquiry, *last_stack));
    return count;
}

bool cmt_rule_raised_limit(struct cmt_inquiry *inquiry)
{
    if (inquiry->failure->code != CMT_CODE_OUT_OF_MEMORY ||
        inquiry->failure->operation != CMT_OPERATION_LIMIT)
        return false;
    cmt_conclude(inquiry, CMT_CAUSE_DRIVER_OVERHEAD, CMT_CONFIDENCE_MEDIUM,
                 "the stack or heap asked for needs more memory than the GPU has free");
    cmt_evidence(
        inquiry,
        "the driver sets aside a whole stack for every thread that the GPU can run at once");
    cmt_advise(inquiry, "ask for a lower limit at %s",
               cmt_inquiry_place(inquiry, inquiry->failure->stack));
    return true;
}

void cmt_explain_driver_overhead(struct cmt_inquiry *inquiry, uint64_t bytes)
{
    const char *loading = cmt_snapshot_variable(inquiry->snapshot, "CUDA_MODULE_LOADING");
    uint64_t rounding = rounding_bytes(inquiry);
    uint32_t context_stack = CMT_STACK_EMPTY;

    cmt_summarize(
        inquiry,
        "the driver uses %s more for this process than its allocations and a context explain",
        CMT_SIZE(bytes));
    if (name_contexts(inquiry, &context_stack) > 2)
        cmt_advise(inquiry, "reuse one context, or destroy those made at %s",
                   cmt_inquiry_place(inquiry, context_stack));
    if (rounding > bytes / 2) {
        cmt_evidence(inquiry, "rounding each allocation up to 2 MiB would account for %s",
                     CMT_SIZE(rounding));
        cmt_advise(inquiry, "make fewer, larger allocations, or take them from a pool");
    }
    for (size_t i = 0; i < inquiry->leaks.creep_count; i++) {
        const struct cmt_creep *creep = &inquiry->leaks.creeps[i];

        if (creep->kind == CMT_CREEP_OVERHEAD && creep->device == inquiry->failure->device)
            cmt_evidence(inquiry, "it grew steadily, by %s",
                         cmt_growth_describe_rate(&creep->growth, inquiry->arena));
    }
    cmt_evidence(
        inquiry,
        "such memory holds kernels' code, their stacks and local arrays, graphs and contexts");
    if (loading && cmt_text_starts_with(loading, "EAGER"))
        cmt_advise(inquiry, "CUDA_MODULE_LOADING=LAZY, so that only the kernels in use are loaded");
    cmt_advise(
        inquiry,
        "unload modules and graphs that are no longer used, and do not compile kernels in a loop");
    cmt_advise(
        inquiry,
        "lower the stack and heap sizes given to cudaDeviceSetLimit, and avoid large local arrays");
}
