#include "lib/analysis/verdict/inquiry.h"

#include <string.h>

#include "lib/snapshot/codes.h"
#include "lib/snapshot/limits.h"

/* Real contexts cost from 100 MiB to over half a GiB, but never most of a small GPU. */
#define USUAL_CONTEXT_BYTES (640 * CMT_MIB)
#define CONTEXTS_TO_A_GPU 4
/* The driver may fail to hand out the last of what it calls free; less of it on a small GPU. */
#define LAST_FREE_BYTES (64 * CMT_MIB)
#define LAST_FREE_PARTS 256
/* A stream-ordered pool grows by this much at least; likewise less on a small GPU. */
#define POOL_GROWTH_BYTES (32 * CMT_MIB)
#define POOL_GROWTH_PARTS 16
/* With more than this free, a context or a module did not fail for want of room. */
#define AMPLE_BYTES (1536 * CMT_MIB)
/* Where nothing tells what is free, the rest may well be the context and the driver's. */
#define NEARLY_ALL_SHARE 0.75

/* The rest of a failed step is an estimate, which may be too high by this part. */
#define NEED_ERROR_PARTS 32

/* Finding the largest batch replays the log dozens of times, while the failing thread may wait. */
#define MOST_ENTRIES_FOR_BATCHES 200000

/* A long line is worse than a short list. */
#define OWNERS_NAMED 3
#define OWNERS_COLUMNS 70
#define SMALLEST_OWNER_PARTS 10 /* of the largest */

static void measure_request(struct cmt_inquiry *inquiry)
{
    const struct cmt_failure *failure = inquiry->failure;
    uint64_t taken_bytes, needed_bytes;

    if (failure->operation != CMT_OPERATION_ALLOCATE || !failure->has_request)
        return;
    inquiry->request_bytes = CMT_MIN(failure->requested_bytes, CMT_MAX_SIZE_BYTES);
    inquiry->holes = cmt_holes_find(&inquiry->analysis->sites, inquiry->fragmentation,
                                    failure->allocator, inquiry->request_bytes);
    /* An expandable segment grows a page at a time, and holds the pages so far when one fails. */
    taken_bytes = inquiry->holes.unmapped_bytes;
    inquiry->holes.idle_bytes -= CMT_MIN(taken_bytes, inquiry->holes.idle_bytes);
    if (!failure->reported_by_allocator)
        inquiry->request_bytes += taken_bytes;
    if (inquiry->free_bytes != CMT_UNKNOWN)
        inquiry->free_bytes += taken_bytes;
    needed_bytes = failure->has_driver_request ? failure->driver_requested_bytes : 0;
    inquiry->needed_bytes =
        CMT_MAX(inquiry->request_bytes, CMT_MIN(needed_bytes, CMT_MAX_SIZE_BYTES));
}

static bool is_full(const struct cmt_inquiry *inquiry)
{
    const struct cmt_failure *failure = inquiry->failure;
    uint64_t granule_bytes = CMT_DRIVER_PAGE_BYTES;
    uint64_t held_bytes = inquiry->ledger->in_use_bytes + inquiry->ledger->cached_bytes;

    if (failure->code != CMT_CODE_OUT_OF_MEMORY || failure->memory != CMT_MEMORY_DEVICE ||
        failure->operation == CMT_OPERATION_RESERVE || !inquiry->usable_bytes)
        return false;
    if (inquiry->free_bytes == CMT_UNKNOWN)
        return cmt_inquiry_share(inquiry, held_bytes + inquiry->needed_bytes) > NEARLY_ALL_SHARE;
    if (!inquiry->needed_bytes)
        return inquiry->free_bytes < CMT_MIN(AMPLE_BYTES, inquiry->usable_bytes / 2);
    /* Expandable segments and pools take more than they are asked for. */
    if (failure->allocator && failure->has_driver_request &&
        failure->driver_requested_bytes < inquiry->needed_bytes)
        granule_bytes = CMT_MAX(granule_bytes, failure->driver_requested_bytes);
    if (failure->kind == CMT_BLOCK_STREAM)
        granule_bytes = CMT_MIN(POOL_GROWTH_BYTES, inquiry->usable_bytes / POOL_GROWTH_PARTS);
    return inquiry->needed_bytes + granule_bytes +
               CMT_MIN(LAST_FREE_BYTES, inquiry->usable_bytes / LAST_FREE_PARTS) >
           inquiry->free_bytes;
}

static void measure_gpu(struct cmt_inquiry *inquiry)
{
    uint32_t index = inquiry->failure->device;
    const struct cmt_device *device = &inquiry->snapshot->devices[index];
    const struct cmt_ledger *ledger = &inquiry->analysis->ledgers[index];
    uint64_t room_bytes;

    inquiry->device = device;
    inquiry->ledger = ledger;
    inquiry->fragmentation = &inquiry->analysis->fragmentation[index];
    if (ledger->total_bytes != CMT_UNKNOWN)
        inquiry->usable_bytes =
            ledger->driver_reserved_bytes == CMT_UNKNOWN
                ? CMT_MIN(ledger->total_bytes, device->cuda_total_bytes)
                : ledger->total_bytes - CMT_MIN(ledger->total_bytes, ledger->driver_reserved_bytes);
    /* CUDA's figure was read by the failing thread, before anyone else could free anything. */
    inquiry->free_bytes = CMT_MIN(ledger->free_bytes, device->cuda_free_bytes);
    measure_request(inquiry);
    room_bytes = inquiry->free_bytes;
    if (room_bytes == CMT_UNKNOWN)
        room_bytes = inquiry->usable_bytes -
                     CMT_MIN(inquiry->usable_bytes, ledger->in_use_bytes + ledger->cached_bytes);
    inquiry->short_bytes =
        inquiry->needed_bytes > room_bytes ? inquiry->needed_bytes - room_bytes : 1;
    inquiry->full = is_full(inquiry);
}

static bool is_users(const struct cmt_sites *sites, uint32_t stack)
{
    uint32_t site = sites->origins[stack].site;

    return site != CMT_NONE && sites->roles[site] == CMT_ROLE_USER;
}

/* A loader's threads have no line of the program. The line that waits for them allocated last. */
static uint32_t find_users_stack(const struct cmt_inquiry *inquiry)
{
    const struct cmt_snapshot *snapshot = inquiry->snapshot;
    const struct cmt_sites *sites = &inquiry->analysis->sites;
    uint32_t stack = inquiry->failure->stack;

    if (is_users(sites, stack) || sites->origins[stack].purpose != CMT_PURPOSE_PARAMETERS)
        return stack;
    for (size_t i = snapshot->account_count; i-- > 0;)
        if (is_users(sites, snapshot->accounts[i].stack))
            return snapshot->accounts[i].stack;
    return stack;
}

struct cmt_inquiry cmt_inquiry_open(const struct cmt_job *job, struct cmt_arena *arena,
                                    struct cmt_verdict *verdict)
{
    const struct cmt_analysis *analysis = &job->processes[0].analysis;
    struct cmt_inquiry inquiry = {
        .arena = arena,
        .verdict = verdict,
        .job = job,
        .process = job->processes,
        .analysis = analysis,
        .snapshot = analysis->snapshot,
        .failure = &analysis->snapshot->failure,
        .free_bytes = CMT_UNKNOWN,
    };

    inquiry.stack = find_users_stack(&inquiry);
    if (inquiry.process->fate.state == CMT_STATE_FAILED && inquiry.failure->device != CMT_NONE)
        measure_gpu(&inquiry);
    return inquiry;
}

/* The verdict does without it if memory is short. It keeps the figures, and none of the lists. */
static struct cmt_fit find_fit(const struct cmt_inquiry *inquiry)
{
    struct cmt_fit_request request = {inquiry->job->traced_batch, .other = inquiry->job->other_run};
    CMT_SCRATCH_ARENA(scratch);
    uint64_t entry_count = 0;
    struct cmt_fit fit;
    int result;

    for (size_t i = 0; i < inquiry->snapshot->log_part_count; i++)
        entry_count += inquiry->snapshot->log_parts[i].entry_count;
    request.skips_batches = !request.traced_batch && entry_count > MOST_ENTRIES_FOR_BATCHES;
    result = cmt_fit_find(inquiry->analysis, inquiry->failure->device, &request, &scratch, &fit);
    if (result || !fit.found || !fit.failed || fit.room_bytes == CMT_UNKNOWN)
        return (struct cmt_fit){0};
    fit.kind_bytes = fit.account_bytes = NULL;
    fit.obstacle = NULL;
    fit.assumptions = NULL;
    fit.rest = NULL;
    fit.assumption_count = fit.rest_count = 0;
    return fit;
}

void cmt_inquiry_study(struct cmt_inquiry *inquiry)
{
    const struct cmt_fit *fit = &inquiry->fit;
    uint64_t least_bytes;

    inquiry->work = cmt_work_find(inquiry->analysis, inquiry->request_bytes, inquiry->arena);
    if (cmt_leaks_find(inquiry->analysis, inquiry->arena, &inquiry->leaks)) {
        inquiry->arena->failed = true;
        inquiry->leaks = (struct cmt_leaks){0};
    }
    inquiry->fit = find_fit(inquiry);
    least_bytes = fit->need_bytes - fit->need_bytes / NEED_ERROR_PARTS;
    inquiry->lacking_bytes = least_bytes - CMT_MIN(least_bytes, fit->room_bytes);
}

const char *cmt_inquiry_words(const struct cmt_inquiry *inquiry, enum cmt_sentence sentence,
                              const struct cmt_facts *facts)
{
    return cmt_phrases_say(inquiry->job, sentence, facts, inquiry->arena);
}

void cmt_inquiry_conclude(struct cmt_inquiry *inquiry, enum cmt_cause cause,
                          enum cmt_confidence confidence)
{
    inquiry->verdict->cause = cause;
    inquiry->verdict->confidence = confidence;
}

void cmt_inquiry_doubt(struct cmt_inquiry *inquiry)
{
    inquiry->verdict->confidence = CMT_MIN(inquiry->verdict->confidence, CMT_CONFIDENCE_MEDIUM);
}

void cmt_inquiry_also(struct cmt_inquiry *inquiry, enum cmt_cause cause)
{
    struct cmt_verdict *verdict = inquiry->verdict;

    for (size_t i = 0; i < verdict->also_count; i++)
        if (verdict->also[i] == cause)
            return;
    if (cause != verdict->cause)
        verdict->also[verdict->also_count++] = cause;
}

void cmt_inquiry_show(struct cmt_inquiry *inquiry, const char *evidence)
{
    struct cmt_verdict *verdict = inquiry->verdict;

    for (size_t i = 0; i < verdict->evidence_count; i++)
        if (!strcmp(verdict->evidence[i], evidence))
            return;
    if (verdict->evidence_count < CMT_MAX_EVIDENCE)
        verdict->evidence[verdict->evidence_count++] = evidence;
}

void cmt_inquiry_foresee(struct cmt_fix *fix, struct cmt_saving saving)
{
    static const enum cmt_answer answers[] = {
        [CMT_OUTLOOK_UNSURE] = CMT_ANSWER_UNKNOWN,
        [CMT_OUTLOOK_FITS] = CMT_ANSWER_YES,
        [CMT_OUTLOOK_FAILS] = CMT_ANSWER_NO,
    };

    if (!fix)
        return;
    fix->saves_bytes = saving.bytes ? saving.bytes : CMT_UNKNOWN;
    fix->enough = answers[saving.outlook];
}

static enum cmt_outlook after_release(const struct cmt_inquiry *inquiry, uint64_t bytes)
{
    if (!bytes)
        return CMT_OUTLOOK_UNSURE;
    if (inquiry->fit.failed)
        return cmt_fit_after_release(&inquiry->fit, bytes);
    /* What is freed may join the holes beside it. */
    return bytes + inquiry->holes.idle_bytes < inquiry->short_bytes ? CMT_OUTLOOK_FAILS
                                                                    : CMT_OUTLOOK_UNSURE;
}

struct cmt_fix *cmt_inquiry_advise(struct cmt_inquiry *inquiry, enum cmt_advice advice,
                                   const struct cmt_facts *facts)
{
    static const enum cmt_fix_code codes[] = {
#define ADVICE(name, code, words) CMT_FIX_##code,
#include "lib/frameworks/advice.def"
#undef ADVICE
    };
    const struct cmt_analysis *analysis = &inquiry->job->processes[facts->process].analysis;
    const char *text = cmt_phrases_advise(inquiry->job, advice, facts, inquiry->arena);
    struct cmt_verdict *verdict = inquiry->verdict;

    for (size_t i = 0; text && i < verdict->advice_count; i++)
        if (!strcmp(verdict->fixes[i].text, text))
            return NULL;
    if (!text || verdict->advice_count == CMT_MAX_ADVICE)
        return NULL;
    verdict->fixes[verdict->advice_count] = (struct cmt_fix){
        .code = codes[advice],
        .text = text,
        .analysis = analysis,
        .site = analysis->sites.origins[facts->stack].site,
    };
    cmt_inquiry_foresee(&verdict->fixes[verdict->advice_count],
                        (struct cmt_saving){facts->bytes, after_release(inquiry, facts->bytes)});
    return &verdict->fixes[verdict->advice_count++];
}

void cmt_inquiry_name_owners(struct cmt_inquiry *inquiry, enum cmt_memory memory)
{
    const struct cmt_owners *owners = &inquiry->analysis->owners;
    uint64_t largest_bytes = 0;
    const char *list = "";

    for (size_t i = 0, named = 0; i < owners->count && named < OWNERS_NAMED; i++) {
        const struct cmt_owner *owner = &owners->items[i];

        if (owner->memory != memory ||
            (memory == CMT_MEMORY_DEVICE && owner->device != inquiry->failure->device))
            continue;
        largest_bytes = CMT_MAX(largest_bytes, owner->amount.bytes);
        if (owner->amount.bytes < largest_bytes / SMALLEST_OWNER_PARTS ||
            strlen(list) > OWNERS_COLUMNS)
            break;
        list = cmt_phrases_join(
            list, ", ",
            CMT_WORDS(inquiry, OWNER, .bytes = owner->amount.bytes, .stack = owner->stack),
            inquiry->arena);
        named++;
    }
    if (*list && memory == CMT_MEMORY_PINNED)
        CMT_SHOW(inquiry, MOST_PINNED, .name = list);
    else if (*list)
        CMT_SHOW(inquiry, LARGEST, .name = list);
}

bool cmt_inquiry_is_failing_gpu(const struct cmt_inquiry *inquiry,
                                const struct cmt_job_process *process, uint32_t device)
{
    return device != CMT_NONE &&
           process->gpus[device] == inquiry->process->gpus[inquiry->failure->device];
}

double cmt_inquiry_share(const struct cmt_inquiry *inquiry, uint64_t bytes)
{
    return inquiry->usable_bytes ? (double)bytes / (double)inquiry->usable_bytes : 0;
}

uint64_t cmt_inquiry_context_bytes(const struct cmt_inquiry *inquiry)
{
    const struct cmt_ledger *ledger = inquiry->ledger;

    if (ledger->context_bytes != CMT_UNKNOWN)
        return CMT_MIN(ledger->context_bytes, USUAL_CONTEXT_BYTES);
    if (inquiry->failure->operation == CMT_OPERATION_CONTEXT && !ledger->in_use_bytes)
        return 0;
    return CMT_MIN(CMT_MIN(USUAL_CONTEXT_BYTES, inquiry->usable_bytes / CONTEXTS_TO_A_GPU),
                   ledger->overhead_bytes);
}

uint64_t cmt_inquiry_unlisted_bytes(const struct cmt_inquiry *inquiry)
{
    const struct cmt_ledger *ledger = inquiry->ledger;
    int64_t bytes = ledger->unexplained_bytes;
    uint64_t before_us;

    if (!ledger->has_unexplained || ledger->free_bytes == CMT_UNKNOWN)
        return 0;
    if (ledger->driver_reserved_bytes == CMT_UNKNOWN)
        bytes -= (int64_t)(ledger->total_bytes - inquiry->usable_bytes);
    if (bytes <= 0 || ledger->overhead_bytes != CMT_UNKNOWN)
        return (uint64_t)CMT_MAX(bytes, 0);
    /* What was there before we came is not ours, whatever our context may have cost. */
    before_us = ledger->baseline_unlisted_bytes == CMT_UNKNOWN
                    ? 0
                    : CMT_MIN(ledger->baseline_unlisted_bytes, (uint64_t)bytes);
    bytes -= (int64_t)cmt_inquiry_context_bytes(inquiry);
    return CMT_MAX(before_us, (uint64_t)CMT_MAX(bytes, 0));
}

bool cmt_inquiry_unexplained_is_ours(const struct cmt_inquiry *inquiry)
{
    const struct cmt_ledger *ledger = inquiry->ledger;

    return ledger->overhead_bytes == CMT_UNKNOWN && ledger->own_pid != CMT_NONE &&
           !ledger->neighbour_count && ledger->baseline_used_bytes != CMT_UNKNOWN &&
           ledger->baseline_used_bytes < cmt_inquiry_unlisted_bytes(inquiry) / 2;
}

uint64_t cmt_inquiry_foreign_bytes(const struct cmt_inquiry *inquiry)
{
    uint64_t listed_bytes = inquiry->ledger->other_processes_bytes;

    if (cmt_inquiry_unexplained_is_ours(inquiry))
        return 0;
    return (listed_bytes == CMT_UNKNOWN ? 0 : listed_bytes) + cmt_inquiry_unlisted_bytes(inquiry);
}
