#include "lib/analysis/verdict/verdict.h"

#include <errno.h>
#include <string.h>

#include "lib/analysis/memory/host_room.h"
#include "lib/analysis/verdict/causes.h"
#include "lib/analysis/verdict/headline.h"
#include "lib/snapshot/codes.h"

#define STRAYS_NAMED 3

/* The first rule that concludes gives the verdict. */
static bool (*const rules[])(struct cmt_inquiry *) = {
    cmt_rule_device_fault,   cmt_rule_setup,         cmt_rule_oversized_request,
    cmt_rule_kernel_stack,   cmt_rule_host_memory,   cmt_rule_address_space,
    cmt_rule_full_allocator, cmt_rule_process_limit, cmt_rule_full_gpu,
    cmt_rule_raised_limit,
};

const char *cmt_cause_name(enum cmt_cause cause)
{
    static const char *const names[CMT_CAUSE_COUNT] = {
        [CMT_CAUSE_NONE] = "none",
        [CMT_CAUSE_DEVICE_FAULT] = "device_fault",
        [CMT_CAUSE_SETUP] = "setup",
        [CMT_CAUSE_KILLED] = "killed",
        [CMT_CAUSE_HOST_MEMORY] = "host_memory",
        [CMT_CAUSE_ADDRESS_SPACE] = "address_space",
        [CMT_CAUSE_OVERSIZED_REQUEST] = "oversized_request",
        [CMT_CAUSE_PROCESS_LIMIT] = "process_limit",
        [CMT_CAUSE_WRONG_DEVICE] = "wrong_device",
        [CMT_CAUSE_OTHER_PROCESS] = "other_process",
        [CMT_CAUSE_IDLE_CACHE] = "idle_cache",
        [CMT_CAUSE_DRIVER_OVERHEAD] = "driver_overhead",
        [CMT_CAUSE_LEAK] = "leak",
        [CMT_CAUSE_RETAINED] = "retained",
        [CMT_CAUSE_FRAGMENTATION] = "fragmentation",
        [CMT_CAUSE_CAPACITY] = "capacity",
        [CMT_CAUSE_UNKNOWN] = "unknown",
    };

    return names[cause];
}

const char *cmt_fix_code_name(enum cmt_fix_code code)
{
    static const char *const names[] = {
#define FIX(name, text) text,
#include "lib/frameworks/fixes.def"
#undef FIX
    };

    return names[code];
}

const char *cmt_confidence_name(enum cmt_confidence confidence)
{
    static const char *const names[] = {"low", "medium", "high"};

    return names[confidence];
}

static void conclude_unknown(struct cmt_inquiry *inquiry)
{
    const struct cmt_failure *failure = inquiry->failure;
    const char *host = cmt_host_describe(inquiry->snapshot, inquiry->arena);

    cmt_inquiry_conclude(inquiry, CMT_CAUSE_UNKNOWN, CMT_CONFIDENCE_LOW);
    if (failure->code != CMT_CODE_OUT_OF_MEMORY) {
        CMT_SUMMARIZE(inquiry, NOT_MEMORY, .name = failure->api,
                      .detail = cmt_code_name(failure->code));
        CMT_ADVISE(inquiry, CHECK_ARGUMENTS, .stack = inquiry->stack);
        return;
    }
    if (inquiry->device && inquiry->free_bytes != CMT_UNKNOWN) {
        CMT_SUMMARIZE(inquiry, REFUSED_WITH_ROOM, .bytes = inquiry->free_bytes);
        CMT_SHOW(inquiry, CANDIDATES, 0);
    } else {
        CMT_SUMMARIZE(inquiry, REFUSED_UNSEEN, 0);
        cmt_inquiry_also(inquiry, CMT_CAUSE_OTHER_PROCESS);
        CMT_ADVISE(inquiry, CHECK_NEIGHBOURS, 0);
    }
    if (host)
        cmt_inquiry_show(inquiry, host);
    cmt_inquiry_also(inquiry, CMT_CAUSE_HOST_MEMORY);
    cmt_inquiry_also(inquiry, CMT_CAUSE_ADDRESS_SPACE);
    if (failure->operation == CMT_OPERATION_LAUNCH || failure->operation == CMT_OPERATION_MODULE)
        cmt_inquiry_also(inquiry, CMT_CAUSE_DRIVER_OVERHEAD);
    CMT_ADVISE(inquiry, WATCH, 0);
}

static void conclude_none(struct cmt_inquiry *inquiry)
{
    const struct cmt_job *job = inquiry->job;
    uint64_t recovered = 0, vanished = 0, running = 0;
    uint32_t status = 0;

    for (size_t i = 0; i < job->process_count; i++) {
        const struct cmt_fate *fate = &job->processes[i].fate;

        /* The program never saw the refusals that its allocator got over. */
        recovered += fate->recovered_count - CMT_MIN(fate->recovered_count, fate->retried_count);
        vanished += fate->state == CMT_STATE_VANISHED;
        running += fate->state == CMT_STATE_RUNNING;
        if (!status && fate->exit_status != CMT_NONE)
            status = fate->exit_status;
    }
    cmt_inquiry_conclude(inquiry, CMT_CAUSE_NONE,
                         vanished ? CMT_CONFIDENCE_MEDIUM : CMT_CONFIDENCE_HIGH);
    /* A dump that was asked for may have been handed over without the exit dump that followed. */
    if (vanished && job->process_count == 1 &&
        inquiry->snapshot->moment.reason == CMT_REASON_REQUEST)
        CMT_SUMMARIZE(inquiry, ENDED_SINCE, 0);
    else if (vanished)
        CMT_SUMMARIZE(inquiry, VANISHED,
                      .name = job->process_count == 1
                                  ? CMT_WORDS(inquiry, IT, 0)
                                  : CMT_WORDS(inquiry, SOME_PROCESSES, .count = vanished,
                                              .other_count = job->process_count));
    else if (status)
        CMT_SUMMARIZE(inquiry, EXITED, .count = status);
    else if (recovered)
        CMT_SUMMARIZE(inquiry, RECOVERED, .count = recovered);
    else if (running)
        CMT_SUMMARIZE(inquiry, NOTHING_YET, 0);
    else
        CMT_SUMMARIZE(inquiry, NOTHING_FAILED, 0);
    for (size_t i = 0; i < CMT_MIN(job->stray_count, STRAYS_NAMED); i++)
        cmt_show_stray(inquiry, &job->strays[i]);
}

/* What is worth knowing whatever the cause. */
static void add_background(struct cmt_inquiry *inquiry)
{
    const struct cmt_job_process *process = inquiry->process;
    const struct cmt_outlier *outlier = process->outliers;
    size_t fallout = 0;

    /* A parent and its one child have no reason to be alike. */
    if (inquiry->full && process->outlier_count && outlier->bytes > outlier->median_bytes &&
        (inquiry->job->process_count > 2 || inquiry->snapshot->process.rank != CMT_NONE))
        CMT_SHOW(inquiry, OUTLIER, .bytes = outlier->bytes, .other_bytes = outlier->median_bytes,
                 .name = cmt_sites_describe(&process->analysis.sites, outlier->site, outlier->via,
                                            inquiry->arena));
    for (size_t i = 0; i < inquiry->job->process_count; i++)
        fallout += inquiry->job->processes[i].fallout;
    if (fallout)
        CMT_SHOW(inquiry, FALLOUT, .count = fallout);
    if (process->fate.invalid_free_count && inquiry->snapshot->invalid_free_count)
        CMT_SHOW(inquiry, INVALID_FREES, .count = process->fate.invalid_free_count,
                 .stack = inquiry->snapshot->invalid_frees[0].stack);
}

static void judge_failure(struct cmt_inquiry *inquiry)
{
    struct cmt_verdict *verdict = inquiry->verdict;
    size_t rule = 0;

    verdict->failure = cmt_headline_failure(inquiry);
    verdict->ledger = cmt_headline_ledger(inquiry);
    while (rule < CMT_COUNT(rules) && !rules[rule](inquiry))
        rule++;
    if (rule == CMT_COUNT(rules))
        conclude_unknown(inquiry);
    else if (!verdict->evidence_count)
        CMT_SHOW(inquiry, ERROR_FROM, .name = inquiry->failure->api,
                 .count = inquiry->failure->code);
    if (inquiry->failure->state_is_later && verdict->ledger) {
        cmt_inquiry_doubt(inquiry);
        CMT_SHOW(inquiry, TAKEN_LATER, 0);
    }
    if (inquiry->snapshot->moment.incomplete)
        verdict->confidence = CMT_CONFIDENCE_LOW;
}

/* The rules offer the cheapest first. Those that are known to be too little go last. */
static void order_fixes(struct cmt_verdict *verdict)
{
    for (size_t i = 1; i < verdict->advice_count; i++) {
        struct cmt_fix fix = verdict->fixes[i];
        size_t at = i;

        for (; at && fix.enough != CMT_ANSWER_NO && verdict->fixes[at - 1].enough == CMT_ANSWER_NO;
             at--)
            verdict->fixes[at] = verdict->fixes[at - 1];
        verdict->fixes[at] = fix;
    }
}

static void word_effects(struct cmt_inquiry *inquiry)
{
    static const enum cmt_sentence effects[] = {
        [CMT_ANSWER_UNKNOWN] = CMT_SAY_SAVES,
        [CMT_ANSWER_YES] = CMT_SAY_SAVES_ENOUGH,
        [CMT_ANSWER_NO] = CMT_SAY_SAVES_TOO_LITTLE,
    };
    struct cmt_verdict *verdict = inquiry->verdict;

    for (size_t i = 0; i < verdict->advice_count; i++) {
        struct cmt_fix *fix = &verdict->fixes[i];

        verdict->advice[i] = fix->text;
        if (fix->saves_bytes != CMT_UNKNOWN)
            fix->effect = cmt_inquiry_words(inquiry, effects[fix->enough],
                                            CMT_FACTS(.bytes = fix->saves_bytes));
        else if (fix->enough == CMT_ANSWER_YES)
            fix->effect = CMT_WORDS(inquiry, ENOUGH, 0);
        else if (fix->enough == CMT_ANSWER_NO)
            fix->effect = CMT_WORDS(inquiry, TOO_LITTLE, 0);
        /* Scripts take this fix's text as NAME=VALUE, so its verb must go beside it. */
        if (fix->code == CMT_FIX_EXPANDABLE_SEGMENTS && !strchr(fix->text, ' '))
            fix->effect = fix->effect ? CMT_WORDS(inquiry, SET_IT_AND, .name = fix->effect)
                                      : CMT_WORDS(inquiry, SET_IT, 0);
    }
}

int cmt_verdict_reach(const struct cmt_job *job, struct cmt_arena *arena,
                      struct cmt_verdict *verdict)
{
    struct cmt_inquiry inquiry;

    memset(verdict, 0, sizeof(*verdict));
    if (!job->process_count) {
        verdict->summary = cmt_phrases_say(job, CMT_SAY_NO_PROCESS, CMT_FACTS(0), arena);
        return arena->failed ? -ENOMEM : 0;
    }
    inquiry = cmt_inquiry_open(job, arena, verdict);
    if (inquiry.process->fate.state == CMT_STATE_FAILED)
        judge_failure(&inquiry);
    else if (!cmt_rule_killed(&inquiry))
        conclude_none(&inquiry);
    add_background(&inquiry);
    order_fixes(verdict);
    word_effects(&inquiry);
    return arena->failed ? -ENOMEM : 0;
}
