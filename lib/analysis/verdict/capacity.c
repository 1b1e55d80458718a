/* Live data fills the GPU: how much the step needs, and what kind of data that is. */
#include "lib/analysis/verdict/causes.h"
#include "lib/base/text.h"

/* A share of what is in use that is not worth a word. */
#define NEGLIGIBLE 0.01

static void show_kinds(struct cmt_inquiry *inquiry)
{
    struct cmt_device_kinds kinds = inquiry->analysis->kinds.devices[inquiry->failure->device];
    const char *list = "";

    if (kinds.bytes[CMT_KIND_OTHER] == inquiry->ledger->in_use_bytes)
        return;
    for (;;) {
        enum cmt_kind largest = 0;

        for (enum cmt_kind kind = 1; kind < CMT_KIND_COUNT; kind++)
            if (kinds.bytes[kind] > kinds.bytes[largest])
                largest = kind;
        if (!cmt_work_holds(&inquiry->work, kinds.bytes[largest], NEGLIGIBLE))
            break;
        list = cmt_phrases_join(list, ", ",
                                CMT_WORDS(inquiry, NAMED_SIZE, .name = cmt_kind_words(largest),
                                          .bytes = kinds.bytes[largest]),
                                inquiry->arena);
        kinds.bytes[largest] = 0;
    }
    if (*list && inquiry->work.knows_keepers)
        cmt_inquiry_show(inquiry, list);
    else if (*list)
        CMT_SHOW(inquiry, KINDS_GUESSED, .name = list);
}

void cmt_show_result(struct cmt_inquiry *inquiry)
{
    const struct cmt_result *result = &inquiry->work.result;
    const char *module = result->tensor.module;

    if (result->tensor.dtype && cmt_work_holds(&inquiry->work, result->bytes, CMT_WORK_NOTICEABLE))
        CMT_SHOW(inquiry, ONE_RESULT, .bytes = result->bytes, .name = result->tensor.text,
                 .stack = result->stack,
                 .detail = module ? CMT_WORDS(inquiry, IN_MODULE, .name = module) : "");
}

/* The user cannot find a local variable of a library's function in their own code. */
static bool is_in_library(const struct cmt_inquiry *inquiry, const struct cmt_kept *keeper)
{
    const struct cmt_snapshot *snapshot = inquiry->snapshot;

    for (uint32_t stack = inquiry->stack; *keeper->function && stack;
         stack = snapshot->stacks[stack].caller) {
        uint32_t frame = snapshot->stacks[stack].frame;
        const char *function = snapshot->frames[frame].function;

        if (function && cmt_text_ends_with(function, keeper->function))
            return inquiry->analysis->sites.roles[frame] != CMT_ROLE_USER;
    }
    return false;
}

static void show_largest_keeper(struct cmt_inquiry *inquiry)
{
    const struct cmt_kept *keeper = inquiry->analysis->keepers.items;

    if (inquiry->analysis->keepers.count && keeper->device == inquiry->failure->device &&
        cmt_work_holds(&inquiry->work, keeper->amount.bytes, CMT_WORK_MATTERS) &&
        !(keeper->kind == CMT_KIND_ACTIVATIONS && is_in_library(inquiry, keeper)))
        CMT_SHOW(inquiry, KEPT_FROM, .name = keeper->path, .bytes = keeper->amount.bytes,
                 .count = keeper->amount.count, .stack = keeper->stack);
}

static void show_larger_step(struct cmt_inquiry *inquiry, const struct cmt_larger_step *larger)
{
    if (larger->pass_count == 1) {
        /* That one may have been a warm-up, and this the usual size. */
        cmt_inquiry_doubt(inquiry);
        CMT_SHOW(inquiry, LARGER_SECOND, .ratio = larger->ratio);
    } else if (larger->earlier_count < 2) {
        CMT_SHOW(inquiry, LARGER_PASS, .ratio = larger->ratio);
    } else {
        CMT_SHOW(inquiry, LARGER_STEP, .count = inquiry->snapshot->steps.count,
                 .ratio = larger->ratio, .other_count = larger->earlier_count,
                 .bytes = larger->earlier_peak_bytes);
    }
    if (larger->batch)
        CMT_SHOW(inquiry, BATCH_RAISED, .count = larger->first_batch, .other_count = larger->batch);
}

static void summarize(struct cmt_inquiry *inquiry)
{
    const struct cmt_work *work = &inquiry->work;
    const struct cmt_fit *fit = &inquiry->fit;
    struct cmt_facts facts = {.bytes = inquiry->ledger->in_use_bytes};
    enum cmt_sentence sentence = CMT_SAY_DATA_FILLS;

    if (work->has_growing_cache) {
        sentence = CMT_SAY_CACHE_GROWS;
        facts.bytes = work->bytes[CMT_KIND_KV_CACHE];
    } else if (fit->failed && !fit->need_is_lower_bound) {
        sentence =
            fit->need_bytes > fit->room_bytes ? CMT_SAY_STEP_NEEDS : CMT_SAY_STEP_NEEDS_NEARLY_ALL;
        facts = (struct cmt_facts){.bytes = fit->need_bytes, .other_bytes = fit->room_bytes};
    } else if (inquiry->request_bytes > facts.bytes) {
        sentence = CMT_SAY_TOO_LARGE_BESIDE;
    } else if (work->asked == CMT_KIND_PARAMETERS &&
               cmt_work_holds(work, work->bytes[work->asked], CMT_WORK_MOST)) {
        sentence = CMT_SAY_WEIGHTS_FILL;
    }
    if (inquiry->short_bytes > 1)
        facts.detail = CMT_WORDS(inquiry, FELL_SHORT, .bytes = inquiry->short_bytes);
    inquiry->verdict->summary = cmt_inquiry_words(inquiry, sentence, &facts);
}

void cmt_explain_capacity(struct cmt_inquiry *inquiry)
{
    const struct cmt_work *work = &inquiry->work;
    const struct cmt_fit *fit = &inquiry->fit;

    summarize(inquiry);
    if (work->larger.ratio)
        show_larger_step(inquiry, &work->larger);
    cmt_show_result(inquiry);
    show_kinds(inquiry);
    if (inquiry->stack != inquiry->failure->stack)
        CMT_SHOW(inquiry, OTHER_THREAD, .stack = inquiry->stack);
    cmt_inquiry_name_owners(inquiry, CMT_MEMORY_DEVICE);
    show_largest_keeper(inquiry);
    if (fit->failed && !fit->need_is_lower_bound && fit->fixed_bytes < fit->need_bytes)
        CMT_SHOW(inquiry, FIXED_PART, .bytes = fit->fixed_bytes,
                 .other_bytes = fit->need_bytes - fit->fixed_bytes);
    cmt_offer_less_work(inquiry);
    if (inquiry->analysis->keepers.walked && !work->knows_keepers) {
        cmt_inquiry_doubt(inquiry);
        CMT_SHOW(inquiry, WALK_CUT_SHORT, 0);
    }
    /* A plain loop that loads layers may also be one that loads a model too often. */
    if (work->asked == CMT_KIND_PARAMETERS && inquiry->snapshot->steps.count &&
        inquiry->snapshot->steps.evidence == CMT_EVIDENCE_LOOP)
        cmt_inquiry_doubt(inquiry);
    if (inquiry->snapshot->steps.count || work->asked == CMT_KIND_PARAMETERS)
        return;
    cmt_inquiry_doubt(inquiry);
    CMT_SHOW(inquiry, NO_STEPS, 0);
}
